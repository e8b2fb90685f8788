// Turns the literal output of the CUDA importer into the kernel that a person would have written, which the prover is
// made for. It is trusted for `.cu` files: specs/simplify.md has the argument for each step.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::simplify {

// For each launch that the contract admits, the kernel keeps its results and its faults of the properties in `only`,
// or of all if that is empty. Arguments, buffers and slots keep their names and order, but not their ids.
void simplify(ir::Kernel& kernel, const std::set<Property>& only);

// Also drops the computing of values that no index, branch, mask or checked property depends on, and stores constants
// in their place. The kernel is then good for judging `only` and for nothing else.
void slice(ir::Kernel& kernel, const std::set<Property>& only);

}  // namespace kv::simplify
