// What the descriptors of wgmma say of an operand in a slot.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::cuda {

// In bytes. The descriptor starts at `start` after the operand's corner.
struct Descriptor {
  int64_t start = 0, leading = 0, stride = 0;
  int swizzle = 0;
};

// For the instruction that takes the `slice`-th 32 bytes of k.
Descriptor descriptor_of(const ir::Symbol& slot, const ir::Box& box, int64_t slice);

}  // namespace kv::cuda
