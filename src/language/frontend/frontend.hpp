// Source text to core IR.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics/input_error.hpp"
#include "base/diagnostics/source.hpp"
#include "checker/ir/ir.hpp"
#include "checker/ir/program.hpp"

namespace kv::frontend {

struct Options {
  std::optional<std::string> only;              // --kernel
  std::map<std::string, std::string> settings;  // --set; a kernel ignores the names that it does not have
  ir::Target target;
  std::string library;    // the folder in which `import "name";` finds name.kv; empty if there is none
  bool describe = false;  // fill Compilation::descriptions
};

// What a name stands for, as an editor shows it: "shared As: f32[16, 16]".
struct Description {
  ir::Span span, declaration;
  std::string text;
};

struct Compilation {
  Sources sources;                      // the file itself, then its imports
  std::vector<ir::Kernel> kernels;      // the file's own kernels that have no errors, with their slots end to end
  std::vector<InputError> errors;       // in source order
  std::set<std::string> settings_used;  // so that the caller can report a misspelt --set
  std::vector<Description> descriptions;
  std::vector<program::Program> programs;  // as `kernels`, with a region for each temporary
};

// `bytes` is the file as saved. `path` names it in messages, and imports are relative to it. Thread-safe.
Compilation compile(const std::string& path, std::string bytes, const Options& options);

// Reads the file first. One that cannot be read gives an InputError.
Compilation compile_file(const std::string& path, const Options& options);

}  // namespace kv::frontend
