// What a GPU can hold. A proof does not speak of these, so they are checked where code is made.
#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "checker/ir/ir.hpp"

namespace kv::cuda {

inline constexpr int64_t kMaxLocalBytes = int64_t{512} << 10;  // of one thread

// The blocks that one multiprocessor holds at once.
struct Residency {
  int blocks = 0;
  int most_warps = 0;      // that it could hold
  std::string_view limit;  // "blocks", "threads", "shared memory" or "registers"
};

// For blocks of that many threads and bytes. `registers` are those of one thread.
Residency residency(const ir::Target& target, int64_t threads, int64_t shared_bytes, std::optional<int> registers = {});

struct OverLimit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws OverLimit if a thread's arrays do not fit its local memory, the arguments are too large, or the target cannot
// hold `min_blocks`.
void check_limits(const ir::Kernel& kernel);

}  // namespace kv::cuda
