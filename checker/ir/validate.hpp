#pragma once

#include <stdexcept>

#include "checker/ir/ir.hpp"

namespace kv::ir {

// Limits that keep every later stage's recursion shallow and its int64_t arithmetic exact.
inline constexpr int kMaxDepth = 400;      // statements and expressions inside one another
inline constexpr int kMaxNodes = 1000000;  // symbols, statements and expressions
inline constexpr size_t kMaxRank = 8;
inline constexpr size_t kMaxNameLength = 1024;
inline constexpr size_t kMaxConstantBits = 256;
inline constexpr int64_t kMaxLocalElements = 65536;
inline constexpr int kMaxSlots = 1024;
inline constexpr int64_t kMaxSlotBytes = int64_t{1} << 48;  // a slot that is merely too big for the target is a fault
inline constexpr int64_t kMaxSlotOffset = int64_t{1} << 60;
inline constexpr int64_t kMaxCount = 2147483647;  // of a Wait or an unrolled loop
inline constexpr size_t kMaxArguments = 4095;     // of 8 bytes at most, in CUDA's 32764 bytes of parameters

struct InvalidKernel : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws unless the kernel has the form that ir.hpp describes and uses only what its target has.
// Every later stage relies on this and checks none of it again.
void validate(const Kernel& kernel);

}  // namespace kv::ir
