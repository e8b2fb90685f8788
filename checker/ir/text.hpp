// Expressions and contracts in the source language's notation, made from the IR alone.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

std::string text(const Kernel& kernel, const Expr& expr);
std::string text(const Kernel& kernel, const Place& place);

// Such as `f32[M, K] stride(lda, 1)`.
std::string type_text(const Kernel& kernel, const Symbol& symbol);

// One line each for the buffers, sizes, scalars, clauses, grid, block and target.
std::vector<std::string> contract_lines(const Kernel& kernel);

}  // namespace kv::ir
