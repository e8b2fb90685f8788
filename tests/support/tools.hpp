// For cases that need a tool which a machine may lack. Such a case carries the tag [needs-TOOL], which makes it part of
// the ctest test FOLDER.TOOL, and returns at once without the tool. ctest then shows that test as skipped.
#pragma once

#include <string>

namespace kv::test {

// The program then ends with ctest's code for a skipped test, unless a case fails.
void skip(const std::string& reason);

// Whether the program is on the PATH. If not, skips.
bool has_program(const std::string& name);

}  // namespace kv::test
