// Random CUDA kernels with no undefined behaviour, whose results do not depend on the schedule.
#pragma once

#include <cstdint>
#include <string>

namespace kv::test {

inline constexpr int kGeneratedBlocks = 2, kGeneratedThreads = 64;

// The kernel `gSEED(words, reals, hashes, cells, totals, n)`, its helpers and its contract. It needs prelude.cuh.
std::string generate_cuda(uint64_t seed);

}  // namespace kv::test
