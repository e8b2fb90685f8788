// Values for the inputs that steer a kernel.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Edges of the type, and numbers at and beside the trial's integer arguments and the kernel's constants.
std::vector<Bits> telling_values(const ir::Kernel& kernel, const Features& features, const Trial& trial, ir::Type type);

// Gives the steering inputs their filling number `variant`. 0 is all zeros, the next ones are regular patterns, and the
// rest are seeded mixtures of telling values. The contract may refuse the result.
Trial with_contents(const ir::Kernel& kernel, const Features& features, Trial trial, uint64_t variant);

// The trial with one element set in one steering buffer: the first, the last, or one at the edge of a warp or tile.
// A vote or a flag that only some threads see shows with no other contents. The other elements are left as they are.
std::vector<Trial> with_one_element_set(const ir::Kernel& kernel, const Features& features, const Trial& trial);

inline constexpr uint64_t kRegularVariants = 10;

}  // namespace kv::counterexample
