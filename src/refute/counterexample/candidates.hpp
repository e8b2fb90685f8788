// Arguments at which kernels tend to go wrong, in the order in which to try them. The contract may refuse any of them.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Near 1, and at and beside multiples of the kernel's tiles.
std::vector<Trial> small_arguments(const ir::Kernel& kernel, const Features& features);

// A multiple of a warp and of the kernel's tiles, as far as 1,024 allows. It and its multiples leave no ragged edge.
int64_t round_value(const Features& features);
std::vector<Trial> round_arguments(const ir::Kernel& kernel, const Features& features);

// Small, but whole numbers of vectors, so that they get past an `alignment` that is assumed.
std::vector<Trial> aligned_arguments(const ir::Kernel& kernel, const Features& features);

// For a kernel whose work is fixed and large: the least arguments, and ones that may spread it over more blocks.
std::vector<Trial> spread_arguments(const ir::Kernel& kernel, const Features& features);

// The ends of the ranges, sizes whose products pass 2^31, and the kernel's large constants.
std::vector<Trial> extreme_arguments(const ir::Kernel& kernel, const Features& features);

// A seeded mixture of small values, tile multiples and constants.
Trial mixed_arguments(const ir::Kernel& kernel, const Features& features, uint64_t seed);

}  // namespace kv::counterexample
