// CUDA source for a kernel that the checker accepted. docs/cuda.md describes the output.
#pragma once

#include <stdexcept>
#include <string>

#include "checker/safety/check.hpp"

namespace kv::cuda {

// The name asked for cannot be that of a C function.
struct InvalidSymbol : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Options {
  std::string symbol;    // the launcher's name; empty for the kernel's own
  bool exported = true;  // false keeps the launcher inside its file, for a host function that calls several
};

// The kernel's name gets a trailing underscore if C, C++ or CUDA has taken it. Throws InvalidSymbol.
std::string launcher_symbol(const std::string& kernel_name, const Options& options);

// The `extern "C" __global__` function behind a launcher, and the namespace that holds both.
std::string entry_symbol(const std::string& launcher);
std::string code_namespace(const std::string& launcher);

// A whole .cu file. NVRTC sees only its device code. Files with different symbols may be joined end to end.
// Like every other form of output, it throws the OverLimit of limits.hpp.
std::string source(const checker::Accepted& accepted, const Options& options = {});

// The launcher's declaration, for C and C++.
std::string header(const checker::Accepted& accepted, const Options& options = {});

class Writer;

// For other emitters: a header that declares C functions over the kernel's arguments.
void write_declarations(Writer& out, const ir::Kernel& kernel, const std::vector<std::string>& functions);

}  // namespace kv::cuda
