// The steps of simplify(). Each keeps the results and the faults; specs/simplify.md says why.
#pragma once

#include "passes/simplify/nodes.hpp"

namespace kv::simplify {

// Propagates constants and copies, takes out wraps and conversions that cannot happen, and finds counted loops.
void use_ranges(ir::Kernel& kernel, const Faults& faults);

// Puts the value of a variable that is set once and read once in place of that read.
void forward_temporaries(ir::Kernel& kernel, const Faults& faults);

// Turns flags and jumps back into conditions.
void tidy_branches(ir::Kernel& kernel);

// Moves the Declare of a variable to where it is first needed.
void sink_declarations(ir::Kernel& kernel);

// Gives each element of a small integer array that only constants index a variable of its own.
void split_arrays(ir::Kernel& kernel);

enum class Results { Kept, Dropped };  // what the kernel leaves in memory

// By symbol: whether its contents can reach an index, a branch, a mask, a fault or the results that are kept.
std::vector<bool> needed_symbols(const Faults& faults, Results results);
void remove_dead_code(ir::Kernel& kernel, const Faults& faults, Results results);

}  // namespace kv::simplify
