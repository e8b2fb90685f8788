// A contract comment, compiled by the kernel language's front end and put on the symbols of the lifted kernel.
#pragma once

#include "language/imported/imported.hpp"
#include "language/imported/specifications.hpp"
#include "language/imported/tensor_maps.hpp"

namespace kv::imported {

struct StatedMemory {
  std::optional<ir::Expr> bytes;  // none for a variable, which has extents of its own
  ir::Direction direction = ir::Direction::In;
  ir::Span span;
};

// Extents and clauses may hold `gridDim` and `blockDim`, for in_launch() to replace.
struct Contract {
  std::map<ir::SymbolId, StatedMemory> buffers;
  std::optional<StatedMemory> shared;
  std::vector<ir::Clause> preconditions, postconditions;
  std::optional<Dimensions> grid, block;
  std::optional<std::array<int64_t, 3>> cluster;
  std::map<ir::SymbolId, TensorMap> maps;  // each is among the buffers too
  std::optional<Diagnostic> obstacle;
};

// `kernel` has the symbols of the lifted kernel, and gets the comment's sizes and bound variables. Throws InputError.
Contract compile_contract(const Kernel& source, ir::Kernel& kernel);

}  // namespace kv::imported
