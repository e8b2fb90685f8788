// Expressions and contracts in the source language's notation, made from the IR alone.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

std::string text(const Kernel& kernel, const Expr& expr);

// One line each for the buffers, sizes, scalars, clauses, grid, block and target.
std::vector<std::string> contract_lines(const Kernel& kernel);

}  // namespace kv::ir
