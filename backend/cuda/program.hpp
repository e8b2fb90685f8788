// CUDA source for a program that the checker accepted. docs/programs.md describes the output.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/emit.hpp"
#include "checker/program/check.hpp"

namespace kv::cuda {

// A whole .cu file: the kernels, SYMBOL_workspace(), SYMBOL() and SYMBOL_error().
std::string source(const program::Accepted& accepted, const Options& options = {});
std::string header(const program::Accepted& accepted, const Options& options = {});

// The options with which source() emits Program::kernels[index].
Options kernel_options(const program::Program& program, size_t index, const Options& options);

// The frame's buffers but for the temporaries, then its sizes and scalars. The workspace and the stream follow them.
std::vector<ir::SymbolId> launcher_parameters(const program::Program& program);

}  // namespace kv::cuda
