// CUDA C++ to the kernel language, and on to the IR. specs/import.md says what the translation means.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics/diagnostic.hpp"
#include "language/frontend/frontend.hpp"

namespace kv::cuda_import {

struct Options {
  std::vector<std::string> include_folders, definitions;  // -I and -D
  std::vector<int64_t> grid, block;                       // if not empty, they replace the contract's
  std::set<Property> only;      // if not empty, the translation is good for these properties alone
  bool drafts_extents = false;  // a buffer with no extents gets a size of its own, not one that no index reaches

  bool checks(Property property) const { return only.empty() || only.contains(property); }
};

// What limits the verdict of an imported kernel.
struct Caveats {
  std::optional<Diagnostic> obstacle;  // why it cannot be verified at all
  std::vector<std::string> unsized;    // the buffers and slots whose extents nobody stated
  std::string missing_clauses;         // a draft of the comment that would state them
  bool has_arbitrary_values = false;   // it stands for the kernel in proofs of safety, and computes something else
  bool orders_by_fences = false;       // a replayed race may be ordered in fact
  std::vector<Diagnostic> notes;
};

struct Kernel {
  std::string text;   // in the kernel language; empty if there is no translation
  ir::Kernel kernel;  // at the places of the CUDA source. With no translation, only its name, settings, target and span
  Caveats caveats;
};

struct Import {
  Sources sources;  // the file itself, then the headers that the kernels use
  std::vector<Kernel> kernels;
  std::vector<InputError> errors;
  std::set<std::string> settings_used;
  std::vector<std::string> included;  // every header that was read, even for its macros alone
};

bool is_cuda(const std::filesystem::path& path);

// Bad input, and a missing libclang, give errors in the result. Thread-safe.
Import import_file(const std::string& path, const frontend::Options& configuration, const Options& options);

}  // namespace kv::cuda_import
