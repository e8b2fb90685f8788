#include "checker/ir/asynchronous.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "checker/ir/query.hpp"

namespace kv::ir {
namespace {

constexpr int64_t kMaxBoxExtent = 256, kMaxBoxCells = 1 << 18, kMaxDescriptorOffset = (1 << 18) - 16;
constexpr size_t kMaxBoxRank = 5;
constexpr int64_t kChunk = 16;  // bytes

bool has_own_layout(const Box& box) { return box.swizzle != 0 || box.leading != 0 || box.stride != 0; }
bool is_swizzle(int bytes) { return bytes == 0 || bytes == 32 || bytes == 64 || bytes == 128; }

bool has_extents(const Symbol& memory, const Box& box) {
  int64_t cells = 1;
  for (const int64_t extent : box.extents) {
    if (extent < 1 || extent > kMaxBoxCells || (cells *= extent) > kMaxBoxCells) return false;
  }
  return box.extents.size() == memory.shape.size();
}

// In a slot of several dimensions.
bool covers_whole_rows(const Symbol& slot, const Place& corner) {
  const Box& box = *corner.box;
  const Expr& column = corner.indices.back();
  return has_extents(slot, box) && !has_own_layout(box) && box.extents.back() == slot.shape.back().value &&
         cell_count(box) == box.extents.back() * box.extents.end()[-2] && column.op == Op::Constant &&
         column.value == 0 && (slot.swizzle == 0 || box.extents.end()[-2] % kSwizzleRows == 0);
}

const char* boxes_problem(const Kernel& kernel, const Stmt& copy) {
  const Place &near = slot_side(copy), &far = buffer_side(copy);
  const Symbol &slot = kernel.symbols[near.symbol], &buffer = kernel.symbols[far.symbol];
  if (!has_extents(buffer, *far.box) || !has_extents(slot, *near.box) || has_own_layout(*far.box) ||
      far.box->transposed || near.box->transposed || cell_count(*far.box) != cell_count(*near.box))
    return "the boxes of a copy differ";
  const int64_t row = far.box->extents.back();
  if (slot.shape.size() > 1) {
    if (!covers_whole_rows(slot, near) || near.box->extents.back() != row) return "a box does not cover whole rows";
  } else if (!is_swizzle(near.box->swizzle) || near.box->leading != 0 || near.box->stride != 0 ||
             (near.box->swizzle != 0 && near.box->swizzle != row * bytes(slot.type))) {
    return "a row of a box is not as wide as its swizzle";
  }
  if (buffer.shape.size() > kMaxBoxRank) return "a tensor map has at most 5 dimensions";
  if (row * bytes(slot.type) % kChunk != 0) return "a row of a box is no multiple of 16 bytes";
  return std::ranges::max(tensor_map(kernel, copy).box) > kMaxBoxExtent ? "a box has more than 256 cells on a side"
                                                                        : nullptr;
}

const char* operand_problem(const Kernel& kernel, const Place& operand, int64_t rows, int64_t k) {
  const Symbol& slot = kernel.symbols[operand.symbol];
  if (slot.space != Space::Slot || !operand.box) return "an operand of `wgmma` is no tile of a slot";
  const Box& box = *operand.box;
  if (box.transposed && bytes(slot.type) != 2) return "only elements of 2 bytes may have k run down the rows";
  if (slot.shape.size() == 1) {
    const auto is_offset = [](int64_t size) { return size >= 0 && size <= kMaxDescriptorOffset && size % kChunk == 0; };
    const int64_t pattern = std::max<int64_t>(kSwizzleRows * box.swizzle, kChunk);
    const bool has_panels = box.transposed && rows * bytes(slot.type) > box.swizzle;
    return box.extents.empty() && is_swizzle(box.swizzle) && is_offset(box.leading) && is_offset(box.stride) &&
                   box.stride % pattern == 0 && (!has_panels || box.leading % pattern == 0) &&
                   k * bytes(slot.type) == kProductBytes
               ? nullptr
               : "no such descriptor";
  }
  if (slot.swizzle == 0 || !covers_whole_rows(slot, operand))
    return "a tile of `wgmma` is whole rows of a swizzled slot";
  const std::pair shape(box.extents.end()[-2], box.extents.back());
  return shape == (box.transposed ? std::pair(k, rows) : std::pair(rows, k)) ? nullptr : "the shapes of `wgmma` differ";
}

bool is_product_of(Type sum, Type a, Type b) {
  if (a == Type::I8 || a == Type::U8) return (b == Type::I8 || b == Type::U8) && sum == Type::I32;
  if (is_byte_float(a) ? !is_byte_float(b) : a != b || !is_float(a) || a == Type::F64) return false;
  return sum == Type::F32 || (sum == Type::F16 && (a == Type::F16 || is_byte_float(a)));
}

}  // namespace

bool is_pipelined(const Kernel& kernel) {
  bool found = kernel.cluster_size() > 1;
  walk(kernel.body, [&](const Stmt& stmt) { found = found || stmt.kind >= StmtKind::InitBarrier; });
  return found;
}

int64_t swizzled_offset(const Symbol& slot, int64_t cell) {
  const int64_t byte = cell * bytes(slot.type);
  if (slot.swizzle == 0) return byte;
  const int64_t rows = slot.shape.end()[-2].value.get_si(), line = slot.shape.back().value.get_si() * bytes(slot.type);
  const int64_t row = byte / line % rows, column = byte % line, tile = byte - row * line - column;
  return swizzled(tile + (column / slot.swizzle * rows + row) * slot.swizzle + column % slot.swizzle, slot.swizzle);
}

int64_t cell_count(const Box& box) {
  return std::accumulate(box.extents.begin(), box.extents.end(), int64_t{1}, std::multiplies<>());
}

int swizzle_of(const Kernel& kernel, const Place& in_slot) {
  return std::max(kernel.symbols[in_slot.symbol].swizzle, in_slot.box ? in_slot.box->swizzle : 0);
}

TensorMap tensor_map(const Kernel& kernel, const Stmt& copy) {
  const Place& far = buffer_side(copy);
  TensorMap map = {far.symbol, far.box->extents, swizzle_of(kernel, slot_side(copy))};
  if (map.swizzle != 0) map.box.back() = map.swizzle / bytes(kernel.symbols[far.symbol].type);
  return map;
}

std::vector<TensorMap> tensor_maps(const Kernel& kernel) {
  std::vector<TensorMap> maps;
  walk(kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::BulkCopy || !stmt.target->box) return;
    TensorMap map = tensor_map(kernel, stmt);
    if (std::ranges::count(maps, map) == 0) maps.push_back(std::move(map));
  });
  return maps;
}

Product product_of(const Kernel& kernel, const Stmt& wgmma) {
  const Place& b = wgmma.sources[1];
  const std::vector<int64_t>& extents = b.box->extents;
  const int64_t k = extents.size() < 2  ? kProductBytes / bytes(kernel.symbols[b.symbol].type)
                    : b.box->transposed ? extents.end()[-2]
                                        : extents.back();
  return {2 * int64_t{wgmma.target->width}, k};
}

// With no swizzle, a tile is made of matrices of 8 x 16 bytes.
int64_t descriptor_offset(const Box& box, int element_bytes, int64_t row, int64_t k) {
  const int64_t line = box.swizzle == 0 ? kChunk : box.swizzle;
  const int64_t across = box.transposed ? k : row, along = (box.transposed ? row : k) * element_bytes;
  const bool swaps = box.transposed && box.swizzle == 0;
  return across / kSwizzleRows * (swaps ? box.leading : box.stride) + across % kSwizzleRows * line +
         along / line * (swaps ? box.stride : box.leading) + along % line;
}

const char* bulk_copy_problem(const Kernel& kernel, const Stmt& copy) {
  const Place &near = slot_side(copy), &far = buffer_side(copy);
  const Symbol &slot = kernel.symbols[near.symbol], &buffer = kernel.symbols[far.symbol];
  if (slot.space != Space::Slot || buffer.space != Space::Buffer) return "a bulk copy is between a buffer and a slot";
  if (slot.type != buffer.type || near.width != 1 || far.width != 1 || near.box.has_value() != far.box.has_value())
    return "a copy's places differ in type or width";
  if (!buffer.strides.empty() && (buffer.strides.back().op != Op::Constant || buffer.strides.back().value != 1))
    return "the last stride is not 1";
  if (near.box) return boxes_problem(kernel, copy);
  return slot.swizzle != 0 ? "a swizzled slot needs a copy of a box" : nullptr;
}

const char* wgmma_problem(const Kernel& kernel, const Stmt& wgmma) {
  const Place &sums = *wgmma.target, &a = wgmma.sources[0], &b = wgmma.sources[1];
  const auto type = [&](const Place& place) { return kernel.symbols[place.symbol].type; };
  if (!is_product_of(type(sums), type(a), type(b))) return "no such `wgmma` for these types";
  if (!b.box) return "an operand of `wgmma` is no tile of a slot";
  const auto [n, k] = product_of(kernel, wgmma);
  constexpr int64_t kWidest = 256, kNarrowIntegers = 24;
  if (n > kWidest || n % (type(sums) == Type::I32 && n > kNarrowIntegers ? 16 : 8) != 0)
    return "no such width of `wgmma`";
  if (k < 1 || k > kMaxBoxCells || k * bytes(type(b)) % kProductBytes != 0)
    return "`wgmma` takes 32 bytes of k at a time";
  if (const char* problem = operand_problem(kernel, b, n, k)) return problem;
  if (a.box) return operand_problem(kernel, a, kProductRows, k);
  return a.width * kWarpgroupSize == kProductRows * k ? nullptr : "the shapes of `wgmma` differ";
}

}  // namespace kv::ir
