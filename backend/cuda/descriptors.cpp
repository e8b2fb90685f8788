#include "backend/cuda/descriptors.hpp"

#include "checker/ir/asynchronous.hpp"

namespace kv::cuda {

// In either order, `stride` leads from eight rows of the slot to the next eight. If k runs down the rows, `leading`
// leads from one panel to the next; otherwise a slice lies within one panel, and it is not used.
Descriptor descriptor_of(const ir::Symbol& slot, const ir::Box& box, int64_t slice) {
  if (slot.shape.size() == 1) return {0, box.leading, box.stride, box.swizzle};
  constexpr int64_t kUnusedOffset = 16;
  const int width = slot.swizzle;
  const int64_t panel = slot.shape.end()[-2].value.get_si() * width, stride = ir::kSwizzleRows * width;
  const int64_t along = slice * ir::kProductBytes;
  if (box.transposed) return {along / ir::bytes(slot.type) * width, panel, stride, width};
  return {along / width * panel + along % width, kUnusedOffset, stride, width};
}

}  // namespace kv::cuda
