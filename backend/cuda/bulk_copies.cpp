// Bulk copies, of bytes or of a box through a tensor map; their groups, and the fence of their proxy.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cuda/instructions.hpp"
#include "backend/cuda/tensor_maps.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;

constexpr const char* kBulkLoadText = R"(
__device__ __forceinline__ void bulk_load(void* shared, const void* global, int bytes, uint64_t* barrier{0}) {{
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes{1} [%0], [%1], %2, [%3]{2};"
               ::"r"(uint32_t(__cvta_generic_to_shared(shared))), "l"(__cvta_generic_to_global(global)), "r"(bytes),
                 "r"(uint32_t(__cvta_generic_to_shared(barrier))){3} : "memory");
}}
)";

constexpr const char* kBulkStoreText = R"(
__device__ __forceinline__ void bulk_store(void* global, const void* shared, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               ::"l"(__cvta_generic_to_global(global)), "r"(uint32_t(__cvta_generic_to_shared(shared))), "r"(bytes)
               : "memory");
}
)";

constexpr const char* kTmaLoadText = R"(
// The corner has its last index first.
__device__ __forceinline__ void tma_load(void* shared, const kv::TensorMap& map, const int (&corner)[{4}],
                                         uint64_t* barrier{0}) {{
  asm volatile("cp.async.bulk.tensor.{4}d.shared::cluster.global.mbarrier::complete_tx::bytes{1} "
               "[%0], [%1, {{{5}}}], [%2]{2};"
               ::"r"(uint32_t(__cvta_generic_to_shared(shared))), "l"(&map),
                 "r"(uint32_t(__cvta_generic_to_shared(barrier))), {6}{3} : "memory");
}}
)";

constexpr const char* kTmaStoreText = R"(
// The corner has its last index first.
__device__ __forceinline__ void tma_store(const void* shared, const kv::TensorMap& map, const int (&corner)[{0}]) {{
  asm volatile("cp.async.bulk.tensor.{0}d.global.shared::cta.bulk_group [%1, {{{1}}}], [%0];"
               ::"r"(uint32_t(__cvta_generic_to_shared(shared))), "l"(&map), {2} : "memory");
}}
)";

constexpr const char* kPrefetchMapText = R"(
__device__ __forceinline__ void prefetch(const kv::TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}
)";

constexpr const char* kBulkGroupsText = R"(
__device__ __forceinline__ void bulk_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
template <int Pending>
__device__ __forceinline__ void bulk_wait() {
  asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}
template <int Pending>
__device__ __forceinline__ void bulk_wait_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}
)";

constexpr const char* kProxyFenceText = R"(
__device__ __forceinline__ void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ __forceinline__ void proxy_fence_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
)";

// `rank` is 0 for a copy of bytes.
std::string bulk_copy_text(const ir::Stmt& copy, size_t rank) {
  const std::string corner = operand_list("\"r\"(corner[", "])", 0, rank);
  if (!ir::fills_slot(copy))
    return rank == 0 ? kBulkStoreText : fmt::format(kTmaStoreText, rank, operand_list("%", "", 2, rank), corner);
  const auto if_multicast = [&](const std::string& text) { return copy.mode == Mode::Multicast ? text : ""; };
  return fmt::format(fmt::runtime(rank == 0 ? kBulkLoadText : kTmaLoadText), if_multicast(", uint32_t ranks"),
                     if_multicast(".multicast::cluster"), if_multicast(fmt::format(", %{}", rank == 0 ? 4 : 3 + rank)),
                     if_multicast(", \"h\"(uint16_t(ranks))"), rank, operand_list("%", "", 3, rank), corner);
}

void copy_bytes(Expressions& expr, Writer& out, const ir::Stmt& copy) {
  expr.use_ptx(bulk_copy_text(copy, 0), kHopperVersion);
  std::vector<Code> arguments = {expr.address(copy.target.value()), expr.address(copy.sources[0]),
                                 expr(copy.values[0])};
  if (ir::fills_slot(copy)) arguments.push_back(expr.address(copy.sources[1]));
  if (copy.mode == Mode::Multicast) arguments.push_back(expr(copy.values.back()));
  out.statement(call(ir::fills_slot(copy) ? "ptx::bulk_load" : "ptx::bulk_store", arguments));
}

// One instruction for each panel of the slot.
void copy_box(Expressions& expr, Writer& out, const ir::Stmt& copy) {
  const ir::Place &near = ir::slot_side(copy), &far = ir::buffer_side(copy);
  const ir::TensorMap map = ir::tensor_map(expr.kernel(), copy);
  const int64_t width = map.box.back(), panels = far.box.value().extents.back() / width;
  expr.use_ptx(bulk_copy_text(copy, map.box.size()), kHopperVersion);
  Operands operands(expr, out, panels > 1);

  const Code tile = operands.once("tile", expr.tile_address(near));
  std::vector<Code> corner, tail;
  for (size_t d = far.indices.size(); d-- > 0;) {
    const ir::Expr& index = far.indices[d];
    Code at = as_int(index.type, expr(index));
    // No tensor reaches that far, so a later panel stays outside it without overflowing.
    if (panels > 1 && corner.empty() && expr.ranges().of(index).high > kMaxMapExtent)
      at = call("min", {at, {std::to_string(kMaxMapExtent)}});
    corner.push_back(operands.once(corner.empty() ? "column" : "row", at));
  }
  if (ir::fills_slot(copy)) tail.push_back(operands.once("barrier", expr.address(copy.sources[1])));
  if (copy.mode == Mode::Multicast) tail.push_back(operands.once("ranks", expr(copy.values.back())));

  for (int64_t panel = 0; panel < panels; ++panel) {
    const auto moved = [&](const Code& first, int64_t step) {
      return panel == 0 ? first : infix(ir::Op::Add, first, {std::to_string(panel * step)});
    };
    std::vector<std::string> indices = {moved(corner[0], width).text};
    for (size_t d = 1; d < corner.size(); ++d) indices.push_back(corner[d].text);
    const int64_t panel_cells = panels == 1 ? 0 : expr.symbol(near).shape.end()[-2].value.get_si() * width;
    std::vector<Code> arguments = {
        moved(tile, panel_cells), {expr.tensor_map(map)}, {fmt::format("{{{}}}", fmt::join(indices, ", "))}};
    arguments.insert(arguments.end(), tail.begin(), tail.end());
    out.statement(call(ir::fills_slot(copy) ? "ptx::tma_load" : "ptx::tma_store", arguments));
  }
}

}  // namespace

void write_bulk_copy(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  if (stmt.kind == ir::StmtKind::BulkCopy)
    return ir::slot_side(stmt).box ? copy_box(expr, out, stmt) : copy_bytes(expr, out, stmt);
  if (stmt.kind == ir::StmtKind::ProxyFence) {
    expr.use_ptx(kProxyFenceText, kHopperVersion);
    return out.line(stmt.mode == Mode::SharedOnly ? "ptx::proxy_fence_shared();" : "ptx::proxy_fence();");
  }
  expr.use_ptx(kBulkGroupsText, kHopperVersion);
  if (stmt.kind == ir::StmtKind::Commit) return out.line("ptx::bulk_commit();");
  out.line(fmt::format("ptx::bulk_wait{}<{}>();", stmt.mode == Mode::BulkRead ? "_read" : "", stmt.count));
}

void prefetch_tensor_maps(Expressions& expr, Writer& out) {
  const std::vector<ir::TensorMap> maps = ir::tensor_maps(expr.kernel());
  if (maps.empty()) return;
  expr.use_ptx(kPrefetchMapText, kHopperVersion);
  out.open("if (threadIdx.x == 0)");
  for (const ir::TensorMap& map : maps) out.line("ptx::prefetch(" + expr.tensor_map(map) + ");");
  out.close();
}

}  // namespace kv::cuda
