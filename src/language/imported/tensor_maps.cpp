#include "language/imported/tensor_maps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

using lifted::MapField;

// In cells of its buffer. A corner that lies inside a cell becomes one that is just as misaligned.
ir::Expr corner_in_cells(ir::Expr column, int64_t element, int64_t cell) {
  using ir::Op;
  if (element == cell) return column;
  const ir::Span span = column.span;
  const auto wide = [&](int64_t value) { return rewrite::constant(ir::Type::I64, value, span); };
  const auto with = [&](Op op, int64_t value) {
    return rewrite::make(op, ir::Type::I64, span, rewrite::convert(column, ir::Type::I64), wide(value));
  };
  if (element > cell) return with(Op::Multiply, element / cell);
  return rewrite::make(Op::Select, ir::Type::I64, span,
                       rewrite::make(Op::Equal, ir::Type::Bool, span, with(Op::Remainder, cell / element), wide(0)),
                       with(Op::Divide, cell / element), wide(1));
}

void give_boxes(std::vector<ir::Stmt>& body, ir::SymbolId buffer, const TensorMap& map, int64_t cell) {
  for (ir::Stmt& stmt : body) {
    give_boxes(stmt.body, buffer, map, cell);
    give_boxes(stmt.otherwise, buffer, map, cell);
    if (stmt.kind != ir::StmtKind::BulkCopy || ir::buffer_side(stmt).symbol != buffer) continue;
    ir::Place &far = ir::fills_slot(stmt) ? stmt.sources[0] : *stmt.target,
              &near = ir::fills_slot(stmt) ? *stmt.target : stmt.sources[0];
    ir::Box box{map.box};
    box.extents.back() = box.extents.back() * map.element_bytes / cell;
    near.box = {.extents = {ir::cell_count(box)}, .swizzle = map.swizzle};
    far.box = std::move(box);
    far.indices.back() = corner_in_cells(std::move(far.indices.back()), map.element_bytes, cell);
  }
}

}  // namespace

ir::Expr TensorMap::spanned_bytes() const {
  ir::Expr bytes = combined(ir::Op::Multiply, extents.back(), number(element_bytes));
  for (size_t i = 0; i < strides.size(); ++i) {
    bytes = combined(ir::Op::Add, std::move(bytes),
                     combined(ir::Op::Multiply, combined(ir::Op::Subtract, extents[i], number(1)), strides[i]));
  }
  return bytes;
}

ir::Expr TensorMap::is_within_limits() const {
  using ir::Op;
  ir::Expr all = truth(true);
  const auto add = [&](Op op, const ir::Expr& value, const Integer& limit) {
    all = combined(Op::And, std::move(all), combined(op, value, number(limit)));
  };
  for (const ir::Expr& extent : extents) {
    add(Op::GreaterEqual, extent, 1);
    add(Op::LessEqual, extent, Integer(1) << 32);
  }
  for (const ir::Expr& stride : strides) {
    add(Op::GreaterEqual, stride, 0);
    add(Op::Less, stride, Integer(1) << 40);
    if (!exact_quotient(stride, ir::kBulkAlignment))
      add(Op::Equal, combined(Op::Remainder, stride, number(ir::kBulkAlignment)), 0);
  }
  return all;
}

ir::Expr TensorMap::equals(const TensorMap& other) const {
  if (box != other.box || element_bytes != other.element_bytes || swizzle != other.swizzle) return truth(false);
  ir::Expr all = truth(true);
  for (size_t i = 0; i < extents.size(); ++i) {
    all = combined(ir::Op::And, std::move(all), combined(ir::Op::Equal, extents[i], other.extents[i]));
    if (i < strides.size())
      all = combined(ir::Op::And, std::move(all), combined(ir::Op::Equal, strides[i], other.strides[i]));
  }
  return all;
}

HostMap host_map(const lifted::Launch& launch, lifted::ArgumentPosition position,
                 const std::function<ir::Expr(const ir::Expr&)>& adopted) {
  // By CUtensorMapDataType, up to the packed types.
  constexpr std::array<int64_t, 13> kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  constexpr int64_t kLongestSide = 256;
  const auto field = [&](int64_t byte) -> const ir::Expr* {
    const auto found = launch.numbers.find({position.parameter, byte});
    return found == launch.numbers.end() ? nullptr : &found->second;
  };
  const auto constant = [&](int64_t byte) -> int64_t {
    const ir::Expr* value = field(byte);
    return value != nullptr && rewrite::is_constant(*value) && value->value.fits_slong_p() ? value->value.get_si() : -1;
  };
  if (constant(MapField::kMark) != MapField::kEncoded)
    return {constant(MapField::kMark) == MapField::kGiven ? HostMap::Sight::Given : HostMap::Sight::Lost};
  const int64_t rank = constant(MapField::kRank), type = constant(MapField::kType),
                swizzle = constant(MapField::kSwizzle);
  if (rank < 1 || rank > MapField::kMostDimensions || type < 0 || type >= std::ssize(kElementBytes) || swizzle < 0 ||
      swizzle > 3 || constant(MapField::kIsPlain) != 1)
    return {HostMap::Sight::Unsupported};
  TensorMap map{.element_bytes = kElementBytes.at(type), .swizzle = swizzle == 0 ? 0 : 16 << swizzle};
  for (int64_t axis = rank; axis-- > 0;) {
    map.box.push_back(constant(MapField::kBox + 4 * axis));
    if (map.box.back() < 1 || map.box.back() > kLongestSide) return {HostMap::Sight::Unsupported};
    map.extents.push_back(adopted(*field(MapField::kExtents + 8 * axis)));
    if (axis > 0) map.strides.push_back(adopted(*field(MapField::kStrides + 8 * (axis - 1))));
  }
  return {HostMap::Sight::Read, std::move(map)};
}

std::string apply_map(ir::Kernel& kernel, ir::SymbolId buffer, const TensorMap& map) {
  ir::Symbol& tensor = kernel.symbols[buffer];
  const int64_t cell = ir::bytes(tensor.type);
  if (tensor.shape.size() != map.extents.size())
    return fmt::format("has {} dimensions, and its copies have {}", map.extents.size(), tensor.shape.size());
  if (map.box.back() * map.element_bytes % ir::kBulkAlignment != 0)
    return "has a box whose rows are no multiple of 16 bytes";
  const std::optional<ir::Expr> row =
      exact_quotient(combined(ir::Op::Multiply, map.extents.back(), number(map.element_bytes)), cell);
  if (!row) return fmt::format("has rows that may end inside one of the {}-byte values that the kernel reads", cell);
  tensor.shape = map.extents;
  tensor.shape.back() = *row;
  ir::Expr dense = number(1);
  bool is_dense = true;
  tensor.strides.assign(map.extents.size(), dense);
  for (size_t i = map.strides.size(); i-- > 0;) {
    dense = combined(ir::Op::Multiply, tensor.shape[i + 1], dense);
    tensor.strides[i] = quotient(map.strides[i], cell);
    is_dense = is_dense && rewrite::same(tensor.strides[i], dense);
  }
  if (is_dense) tensor.strides.clear();
  give_boxes(kernel.body, buffer, map, cell);
  return "";
}

}  // namespace kv::imported
