// The kernels that come with the tool, for `import "linalg";`.
#pragma once

#include <string>

namespace kv::pipeline {

// Found from the running program, whether that is installed or in its build folder. Empty if it is not there.
const std::string& library_folder();

// The library's file, if `path` is its bare name and no file of the user's. Otherwise `path`.
std::string resolve_library_name(const std::string& path);

}  // namespace kv::pipeline
