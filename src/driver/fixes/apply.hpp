// `--fix`: makes the edits that a run has offered.
#pragma once

#include <set>

#include "base/diagnostics/results.hpp"

namespace kv::fixes {

struct EditedFile {
  std::string path;
  std::string before, after;           // the bytes of the file
  std::vector<std::string> made = {};  // a line for each fix: "k.cu:12: `scale`: add `requires n >= 1`"
  std::set<std::string> readers = {};  // the inputs that are this file, or have kernels with code in it
};

struct Plan {
  std::vector<EditedFile> files;
  std::vector<std::string> left_out;  // a line for each fix that cannot be made, with the reason
};

// Takes the first fix of each kernel, but for those that a baseline lists. An edit that several kernels ask for is made
// once, and the `requires` of a template's instances become one. Line ends, and all other bytes, stay as they are.
// It reads the files, and writes nothing.
Plan plan(const std::vector<FileResult>& results);

// The inputs that have lost a proved kernel or gained an error.
std::set<std::string> worsened(const std::vector<FileResult>& before, const std::vector<FileResult>& after);

}  // namespace kv::fixes
