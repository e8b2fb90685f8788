// Arguments at which kernels tend to go wrong, in the order in which to try them. The contract may refuse any of them.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Near 1, and at and beside multiples of the kernel's tiles.
std::vector<Trial> small_arguments(const ir::Kernel& kernel, const Features& features);

// Multiples of all the kernel's tiles, which leave no ragged edge.
std::vector<Trial> round_arguments(const ir::Kernel& kernel, const Features& features);

// For a kernel whose work is fixed and large: the least arguments, and ones that may spread it over more blocks.
std::vector<Trial> spread_arguments(const ir::Kernel& kernel, const Features& features);

// The ends of the ranges, sizes whose products pass 2^31, and the kernel's large constants.
std::vector<Trial> extreme_arguments(const ir::Kernel& kernel, const Features& features);

// A seeded mixture of small values, tile multiples and constants.
Trial mixed_arguments(const ir::Kernel& kernel, const Features& features, uint64_t seed);

}  // namespace kv::counterexample
