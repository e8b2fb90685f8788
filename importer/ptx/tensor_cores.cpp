// wmma, mma.sync and the instructions that move their matrices.
#include <llvm/ADT/StringExtras.h>

#include "importer/ptx/memory.hpp"

namespace kv::importer::ptx {
namespace {

struct Shape {
  unsigned m = 0, n = 0, k = 0;
  bool operator==(const Shape&) const = default;
  bool is_of_fragments() const { return k == 16 && m * n == 256 && m >= 8 && m <= 32; }
};

Shape take_shape(Operation& op) {
  op.need(op.take("sync"));
  op.take("aligned");
  const std::string name = op.take_prefixed("m");
  llvm::StringRef rest = name;
  Shape shape;
  op.need(rest.consume_front("m") && !rest.consumeInteger(10, shape.m) && rest.consume_front("n") &&
          !rest.consumeInteger(10, shape.n));
  op.need(rest.empty() || (rest.consume_front("k") && !rest.getAsInteger(10, shape.k)));
  return shape;
}

std::string take_element(Operation& op) {
  return op.take({"f16", "bf16", "tf32", "f32", "f64", "s32", "s8", "u8", "s4", "u4", "b1", "e4m3", "e5m2"});
}

std::optional<ir::Type> core_type(const std::string& element) {
  static const std::map<std::string, ir::Type> kTypes = {{"f16", ir::Type::F16},
                                                         {"bf16", ir::Type::BF16},
                                                         {"f32", ir::Type::F32},
                                                         {"s32", ir::Type::I32},
                                                         {"s8", ir::Type::I8}};
  const auto found = kTypes.find(element);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

// Of mma.sync and wgmma.
std::optional<ir::Type> factor_type(const std::string& element) {
  if (element == "tf32") return ir::Type::F32;
  if (element == "e4m3" || element == "e5m2") return element == "e4m3" ? ir::Type::E4M3 : ir::Type::E5M2;
  if (element == "u8") return ir::Type::U8;
  return element == "f32" || element == "s32" ? std::nullopt : core_type(element);
}

ir::Mode take_layout(Operation& op) {
  const std::string layout = op.take({"row", "col"});
  op.need(!layout.empty());
  return layout == "row" ? ir::Mode::RowMajor : ir::Mode::ColumnMajor;
}

llvm::Type* register_type(Builder& b, const std::string& element) {
  return element == "f64" ? b.getDoubleTy() : (element == "f32" ? b.getFloatTy() : b.getInt32Ty());
}

llvm::Type* registers_type(llvm::Type* each, size_t count) {
  return count == 1 ? each : llvm::FixedVectorType::get(each, count);
}

Value* joined(Operation& op, size_t index, const std::string& element, size_t count) {
  return op.b.pack(op.in_list(index, register_type(op.b, element), count), true);
}

void out_sliced(Operation& op, Value* registers) {
  op.out_list(op.b.unpack(registers, registers->getType()->getScalarType()));
}

// For what the core IR has no form of: the whole warp takes part, and the results are unknown.
void out_unknown(Operation& op, const std::string& element) {
  op.b.effect(Primitive::Converge);
  Values results(op.length(0));
  for (Value*& result : results) result = op.unknown_result(register_type(op.b, element));
  op.out_list(results);
}

// Takes the modifiers that change a product's value, and tells whether there were any.
bool take_variant(Operation& op) {
  bool is_variant = false;
  while (!op.take({"satfinite", "rn", "rz", "rm", "rp", "xor", "and", "popc", "sp", "sp::ordered_metadata"}).empty())
    is_variant = true;
  return is_variant;
}

bool accumulates_in(const std::string& factor, const std::string& sum) {
  return (factor == "f16" && sum == "f16") || ((factor == "f16" || factor == "bf16") && sum == "f32") ||
         (factor == "s8" && sum == "s32");
}

void multiply_registers(Operation& op) {
  Builder& b = op.b;
  const Shape shape = take_shape(op);
  const ir::Mode left = take_layout(op), right = take_layout(op);
  const std::string d = take_element(op), x = take_element(op), y = take_element(op), c = take_element(op);
  op.need(!c.empty());
  const std::optional<ir::Type> factor = factor_type(x);
  const bool is_narrow_float = factor && (x == "tf32" || ir::is_byte_float(*factor));
  if (take_variant(op) || !factor || x != y || c != d || !(is_narrow_float ? c == "f32" : accumulates_in(x, c)) ||
      left != ir::Mode::RowMajor || right != ir::Mode::ColumnMajor || shape != Shape{16, 8, 32U / ir::bytes(*factor)})
    return out_unknown(op, d);
  const Values operands = {b.tag(*factor), b.tag(*core_type(c)), joined(op, 1, x, 4), joined(op, 2, x, 2),
                           joined(op, 3, c, c == "f16" ? 2 : 4)};
  out_sliced(op, b.primitive(Primitive::Mma, operands.back()->getType(), operands));
}

struct Tile {
  ir::Fragment fragment;
  std::string element;

  unsigned element_width() const {
    return element == "b1" ? 1 : std::stoi(element.substr(element.find_first_of("123468")));
  }
  size_t registers() const {
    return fragment.elements(element == "f16" ? ir::Type::F16 : ir::Type::F32) * element_width() / 32;
  }
  int line(ir::Mode layout) const { return layout == ir::Mode::RowMajor ? fragment.columns() : fragment.rows(); }
};

Tile tile_of(ir::Fragment::Role role, const Shape& shape, const std::string& element) {
  return {{role, static_cast<int>(shape.m), static_cast<int>(shape.n), static_cast<int>(shape.k)}, element};
}

void multiply_tiles(Operation& op, Shape shape) {
  using Role = ir::Fragment::Role;
  Builder& b = op.b;
  const ir::Mode left = take_layout(op), right = take_layout(op);
  // Factors of f16 are not named.
  const std::string d = take_element(op), second = take_element(op), third = take_element(op);
  const std::string x = third.empty() ? "f16" : second, c = third.empty() ? second : take_element(op);
  op.need(!c.empty());
  if (take_variant(op) || (!third.empty() && third != x) || c != d || !accumulates_in(x, c) || !shape.is_of_fragments())
    return out_unknown(op, d);
  const Values operands = {b.tag(shape.m),
                           b.tag(*core_type(x)),
                           b.tag(*core_type(c)),
                           b.tag(left),
                           b.tag(right),
                           joined(op, 1, x, tile_of(Role::A, shape, x).registers()),
                           joined(op, 2, x, tile_of(Role::B, shape, x).registers()),
                           joined(op, 3, c, tile_of(Role::Accumulator, shape, c).registers())};
  out_sliced(op, b.primitive(Primitive::TileMma, operands.back()->getType(), operands));
}

// A lane that names another tile than lane 0 stays away.
void demand_one_tile(Builder& b, Value* address, Value* pitch) {
  for (Value* own : {b.as(address, b.getInt32Ty()), pitch}) {
    if (llvm::isa<llvm::Constant>(own)) continue;
    Value* first = b.shuffle(ir::Mode::Shuffle, own, b.getInt32(0), ir::kWarpSize, b.getInt32(~0U));
    b.when(b.CreateICmpEQ(own, first), [&] { b.effect(Primitive::Converge); });
  }
}

// Which lane reads which cell is open, so each reads them all. Lines are aligned to 16 bytes.
void read_whole_tile(Builder& b, const Tile& tile, ir::Mode layout, Value* address, Value* pitch) {
  const int line = tile.line(layout), lines = tile.fragment.rows() * tile.fragment.columns() / line;
  const unsigned width = tile.element_width();
  llvm::Type* cell = width == 64 ? b.getDoubleTy() : register_type(b, tile.element == "tf32" ? "f32" : tile.element);
  llvm::Type* piece = llvm::FixedVectorType::get(cell, width == 64 ? 2 : 4);
  assert_that(b, b.CreateICmpSGE(pitch, b.tag(line)), "the pitch of this tile is less than the length of its lines");
  b.CreateAlignedLoad(piece, address, llvm::Align(32));
  b.for_each(b.tag(lines), {}, [&](Value* index, Values&) {
    Value* cells = b.CreateNSWMul(b.CreateSExt(index, b.getInt64Ty()), b.CreateSExt(pitch, b.getInt64Ty()));
    Value* start = width >= 32 ? b.CreateGEP(cell, address, cells)
                               : b.CreatePtrAdd(address, b.CreateSDiv(cells, b.getInt64(8 / width)));
    for (unsigned byte = 0; byte < line * width / 8; byte += 16)
      b.CreateAlignedLoad(piece, b.CreatePtrAdd(start, b.getInt64(byte)), llvm::Align(16));
  });
}

void move_tile(Operation& op, const Shape& shape, bool is_load) {
  using Role = ir::Fragment::Role;
  Builder& b = op.b;
  const std::string matrix = is_load ? op.take({"a", "b", "c"}) : op.take({"d"});
  const Role role = matrix == "a" ? Role::A : (matrix == "b" ? Role::B : Role::Accumulator);
  const Tile tile = tile_of(role, shape, take_element(op));
  const bool is_other =
      shape == Shape{16, 16, 8} || (shape.m == 8 && shape.n == 8 && llvm::is_contained({4U, 32U, 128U}, shape.k));
  op.need(!matrix.empty() && !tile.element.empty() && (is_other || shape.is_of_fragments()));
  const ir::Mode layout = take_layout(op);
  Value* address = take_address(op, is_load ? 1 : 0);
  demand_global_or_shared(b, address);
  Value* pitch = op.count() > 2 ? op.in32(2) : b.tag(tile.line(layout));

  // A load only moves bytes, and an accumulator's do not depend on k.
  const std::optional<ir::Type> type = core_type(tile.element == "u8" ? "s8" : tile.element);
  if (!type || shape.m * shape.n != 256 || (is_other && role != Role::Accumulator)) {
    op.need(is_load && is_other && (tile.element_width() >= 32 || tile.element_width() <= 4));
    out_unknown(op, tile.element);
    demand_one_tile(b, address, pitch);
    return read_whole_tile(b, tile, layout, address, pitch);
  }
  if (!is_load) {
    return b.effect(Primitive::StoreTile, {b.tag(shape.m), b.tag(*type), b.tag(layout), address, pitch,
                                           joined(op, 1, tile.element, tile.registers())});
  }
  out_sliced(op, b.primitive(Primitive::LoadTile, registers_type(register_type(b, tile.element), tile.registers()),
                             {b.tag(role), b.tag(shape.m), b.tag(*type), b.tag(layout), address, pitch}));
}

void wmma(Operation& op) {
  const std::string action = op.take({"load", "store", "mma"});
  op.need(!action.empty());
  const Shape shape = take_shape(op);
  return action == "mma" ? multiply_tiles(op, shape) : move_tile(op, shape, action == "load");
}

// Of an instruction on 8 x 8 matrices of 16-bit elements.
unsigned take_matrix_count(Operation& op) {
  op.need(take_shape(op) == Shape{8, 8} && op.take("b16"));
  const std::string count = op.take({"x1", "x2", "x4"});
  op.take({"shared", "shared::cta"});
  return count.empty() ? 1 : count[1] - '0';
}

void load_matrices(Operation& op) {
  Builder& b = op.b;
  llvm::Type* type = registers_type(b.getInt32Ty(), take_matrix_count(op));
  const ir::Mode mode = op.take("trans") ? ir::Mode::Transposed : ir::Mode::None;
  out_sliced(op, b.primitive(Primitive::LoadMatrix, type, {b.tag(mode), op.address(1)}));
}

// Elements 2 * pair and 2 * pair + 1 of a row of the matrix, or of its transpose. Lane 4 * row + pair holds those of
// the matrix itself.
Value* fetch_pair(Builder& b, Value* held, Value* row, Value* pair, bool is_transposed) {
  const auto fetch = [&](Value* from_row, Value* from_pair) {
    Value* lane = b.CreateNSWAdd(b.CreateNSWMul(from_row, b.getInt32(4)), from_pair);
    return b.shuffle(ir::Mode::Shuffle, held, lane, ir::kWarpSize, b.getInt32(~0U));
  };
  if (!is_transposed) return fetch(row, pair);
  Values elements;
  for (const int i : {0, 1}) {
    Value* column = b.CreateNSWAdd(b.CreateNSWMul(pair, b.getInt32(2)), b.tag(i));
    const Values both = b.unpack(fetch(column, b.CreateSDiv(row, b.getInt32(2))), b.getInt16Ty());
    elements.push_back(b.choose(b.CreateIsNull(b.CreateSRem(row, b.getInt32(2))), both[0], both[1]));
  }
  return b.pack(elements);
}

// As with ldmatrix, the access of a row belongs to the lane that names it.
void store_matrices(Operation& op) {
  Builder& b = op.b;
  const unsigned count = take_matrix_count(op);
  const bool is_transposed = op.take("trans");
  const Values held = op.in_list(1, b.getInt32Ty(), count);
  Value *address = op.address(0), *lane = b.lane();
  Value *matrix = b.CreateSDiv(lane, b.getInt32(8)), *row = b.CreateSRem(lane, b.getInt32(8));
  b.effect(Primitive::Converge);
  demand_space(b, address, kSharedSpace);
  Values pairs(4);
  for (unsigned i = 0; i < count; ++i) {
    for (unsigned pair = 0; pair < 4; ++pair) {
      Value* fetched = fetch_pair(b, held[i], row, b.tag(pair), is_transposed);
      pairs[pair] = i == 0 ? fetched : b.choose(b.CreateICmpEQ(matrix, b.tag(i)), fetched, pairs[pair]);
    }
  }
  b.when(b.CreateICmpSLT(matrix, b.tag(count)), [&] { b.CreateAlignedStore(b.pack(pairs), address, llvm::Align(16)); });
}

void transpose_matrix(Operation& op) {
  Builder& b = op.b;
  op.need(take_matrix_count(op) == 1 && op.take("trans"));
  b.effect(Primitive::Converge);
  Value* lane = b.lane();
  op.out(fetch_pair(b, op.in32(1), b.CreateSDiv(lane, b.getInt32(4)), b.CreateSRem(lane, b.getInt32(4)), true));
}

void multiply_in_warpgroup(Operation& op) {
  Builder& b = op.b;
  const Shape shape = take_shape(op);
  const std::string d = take_element(op);
  const std::optional<ir::Type> sum = core_type(d), left = factor_type(take_element(op));
  const std::optional<ir::Type> right = factor_type(take_element(op));
  op.need(sum && left && right && shape.m == 64 && shape.k * ir::bytes(*left) == 32 && shape.n > 0 && shape.n % 8 == 0);
  const Values sums = op.in_list(0, register_type(b, d), shape.n * ir::bytes(*sum) / 8);
  const bool is_in_registers = op.length(1) > 1;
  Value* first = is_in_registers ? joined(op, 1, "", 4) : op.in(1, b.getInt64Ty());
  size_t next = 4;
  for (int scales = ir::is_float(*left) ? 2 : 0; scales > 0; --scales) {
    if (op.constant(next++) != 1) throw Refusal{"a `wgmma` that negates an operand"};
  }
  const auto is_transposed = [&] { return ir::bytes(*left) == 2 && op.constant(next++) != 0; };
  const bool is_first_transposed = !is_in_registers && is_transposed(), is_second_transposed = is_transposed();
  b.effect(Primitive::Wgmma,
           {b.tag(*sum), b.tag(*left), b.tag(*right), b.tag(is_first_transposed), b.tag(is_second_transposed),
            op.predicate(3), b.pack(sums, true), first, op.in(2, b.getInt64Ty())});
  // The sums change in their cells, and not in these registers. importer/prepare sees to it that nothing reads them.
  op.out_list(sums);
}

}  // namespace

void warpgroup_operation(Operation& op) {
  Builder& b = op.b;
  if (op.take("mma_async")) return multiply_in_warpgroup(op);
  op.need(op.take("sync") && op.take("aligned"));
  if (op.take("fence")) return b.effect(Primitive::WgmmaFence);
  if (op.take("commit_group")) return b.effect(Primitive::CommitGroup, b.tag(ir::Mode::Products));
  op.need(op.take("wait_group"));
  b.effect(Primitive::WaitGroup, {b.tag(ir::Mode::Products), b.tag(op.constant(0))});
}

const Table& tensor_instructions() {
  static const Table table = {{"mma", multiply_registers},
                              {"wmma", wmma},
                              {"ldmatrix", load_matrices},
                              {"stmatrix", store_matrices},
                              {"movmatrix", transpose_matrix}};
  return table;
}

}  // namespace kv::importer::ptx
