// Values for the inputs that steer a kernel.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Edges of the type, and numbers at and beside the trial's integer arguments and the kernel's constants.
std::vector<Bits> telling_values(const ir::Kernel& kernel, const Features& features, const Trial& trial, ir::Type type);

// Gives the steering inputs their filling number `variant`. 0 is all zeros, the next ones are regular patterns, and the
// rest are seeded mixtures of telling values. The contract may refuse the result.
Trial with_contents(const ir::Kernel& kernel, const Features& features, Trial trial, uint64_t variant);

inline constexpr uint64_t kRegularVariants = 10;

}  // namespace kv::counterexample
