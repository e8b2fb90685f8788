#include "backend/cuda/tensor_maps.hpp"

#include <fmt/core.h>

namespace kv::cuda {
namespace {

constexpr const char* kEncoderText = R"(namespace kv {{

// cuTensorMapEncodeTiled comes through the runtime, so nothing links to the driver. It only fills host memory.
static cudaError_t encode(TensorMap& map, int data_type, int swizzle, const void* base, uint32_t rank,
                          const uint64_t (&extents)[5], const uint64_t (&strides)[4], const uint32_t (&box)[5]) {{
  static thread_local void* function;
  if (function == nullptr) {{
#if CUDART_VERSION >= 12050
    const cudaError_t status =
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    const cudaError_t status = cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    if (status != cudaSuccess) return status;
    if (function == nullptr) return cudaErrorCallRequiresNewerDriver;
  }}
  using Encode = int(void*, int, uint32_t, const void*, const uint64_t*, const uint64_t*, const uint32_t*,
                     const uint32_t*, int, int, int, int);
  const uint32_t steps[] = {{1, 1, 1, 1, 1}};
  const int interleave = 0, l2_promotion = {}, fill_with_nan = 0;
  return cudaError_t(reinterpret_cast<Encode*>(function)(&map, data_type, rank, base, extents, strides, box, steps,
                                                         interleave, swizzle, l2_promotion, fill_with_nan));
}}

}}  // namespace kv
)";

}  // namespace

MapLayout layout_of(const ir::Kernel& kernel, const ir::TensorMap& map) {
  const ir::Symbol& buffer = kernel.symbols[map.buffer];
  const auto times = [](const ir::Expr& a, const ir::Expr& b) {
    return ir::Expr{ir::Op::Multiply, ir::Type::Exact, {a, b}};
  };
  const ir::Expr element = {.type = ir::Type::Exact, .value = ir::bytes(buffer.type)};
  MapLayout layout = {{buffer.shape.rbegin(), buffer.shape.rend()}, {}, {map.box.rbegin(), map.box.rend()}};
  for (size_t d = buffer.shape.size() - 1; d > 0; --d) {
    layout.strides.push_back(buffer.strides.empty()
                                 ? times(buffer.shape[d], layout.strides.empty() ? element : layout.strides.back())
                                 : times(buffer.strides[d - 1], element));
  }
  return layout;
}

std::string encoder_text() { return fmt::format(kEncoderText, kMapPromotion); }

}  // namespace kv::cuda
