// The part of importing that needs libclang.
#pragma once

#include "language/cuda_import/cuda_import.hpp"

namespace kv::cuda_import {

// Ends the translation of one kernel, which is then unknown.
struct Unsupported {
  std::string construct;  // "inline PTX"
  ir::Span span;
  std::string help = "";
};

// Fills each Kernel but for its IR. The text still has its marks, and the errors are those of contracts.
// Throws UsageError.
Import translate_file(const std::string& path, const frontend::Options& configuration, const Options& options);

Diagnostic obstacle_for(const std::string& kernel, const Unsupported& reason);

}  // namespace kv::cuda_import
