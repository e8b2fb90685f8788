// The part of a kernel's `ensures` that a later launch of a program can use.
#pragma once

#include <map>

#include "checker/ir/ir.hpp"

namespace kv::frontend {

bool has_integer_results(const ir::Kernel& kernel);

// Gives `kernel` what the clauses of `contract` say without floats and sums. The two have the same launch arguments,
// but for the buffers that `kernel` has under another name in `merged`.
void add_integer_clauses(ir::Kernel& kernel, const ir::Kernel& contract,
                         const std::map<std::string, std::string>& merged);

// The same for the whole of each clause that has a float or a sum. A program's own clauses are composed from those.
void add_real_clauses(ir::Kernel& kernel, const ir::Kernel& contract, const std::map<std::string, std::string>& merged);

}  // namespace kv::frontend
