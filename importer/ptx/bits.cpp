// Logic, shifts and bit fields.
#include "importer/ptx/operation.hpp"

namespace kv::importer::ptx {
namespace {

constexpr auto kLeft = llvm::Instruction::Shl, kRight = llvm::Instruction::LShr, kRightSigned = llvm::Instruction::AShr;

template <llvm::Instruction::BinaryOps kKind>
void bitwise(Operation& op) {
  op.map(op.take_integer_type(), 2, [&](const Values& x) { return op.b.CreateBinOp(kKind, x[0], x[1]); });
}

// The type of an instruction that has 32-bit and 64-bit forms.
Type take_word_type(Operation& op) {
  const Type type = op.take_integer_type();
  op.need(type.scalar_width() >= 32);
  return type;
}

// An operand that .clamp limits to 32, and .wrap takes modulo 32.
Value* limited(Operation& op, size_t index, llvm::StringRef mode) {
  op.need(!mode.empty());
  Value* amount = op.in32(index);
  return mode == "wrap" ? op.b.CreateAnd(amount, 31) : op.b.extreme(false, amount, number(amount, 32), false);
}

Value* low_mask(Builder& b, const Value* like, Value* length) {
  return b.CreateNot(b.shift(kLeft, number(like, -1), length));
}

Value* bit_field(Builder& b, Value* value, Value* start, Value* length, bool is_signed) {
  Value* mask = low_mask(b, value, length);
  Value* moved = b.shift(is_signed ? kRightSigned : kRight, value, start);
  if (!is_signed) return b.CreateAnd(moved, mask);
  Value* sign = b.CreateAnd(moved, b.CreateXor(mask, b.CreateLShr(mask, 1)));
  return b.choose(b.CreateIsNull(sign), b.CreateAnd(moved, mask), b.CreateOr(moved, b.CreateNot(mask)));
}

void plain_shift(Operation& op) {
  const Type type = op.take_integer_type();
  const auto kind = op.opcode == "shl" ? kLeft : (type.is_signed ? kRightSigned : kRight);
  op.out(op.b.shift(kind, op.in(1, type.scalar), op.in32(2)));
}

void funnel_shift(Operation& op) {
  Builder& b = op.b;
  const std::string direction = op.take({"l", "r"});
  op.need(op.take("b32") && !direction.empty());
  Value* amount = limited(op, 3, op.take({"clamp", "wrap"}));
  Value* rest = b.CreateSub(b.getInt32(32), amount);
  Value* high = b.shift(kLeft, op.in32(2), direction == "l" ? amount : rest);
  op.out(b.CreateOr(high, b.shift(kRight, op.in32(1), direction == "l" ? rest : amount)));
}

void extract_field(Operation& op) {
  const Type type = take_word_type(op);
  Value* start = op.b.CreateAnd(op.in32(2), 0xff);
  op.out(bit_field(op.b, op.in(1, type.scalar), start, op.b.CreateAnd(op.in32(3), 0xff), type.is_signed));
}

void insert_field(Operation& op) {
  Builder& b = op.b;
  const Type type = take_word_type(op);
  Value *field = op.in(1, type.scalar), *start = b.CreateAnd(op.in32(3), 0xff);
  Value* mask = b.shift(kLeft, low_mask(b, field, b.CreateAnd(op.in32(4), 0xff)), start);
  Value* kept = b.CreateAnd(op.in(2, type.scalar), b.CreateNot(mask));
  op.out(b.CreateOr(kept, b.CreateAnd(b.shift(kLeft, field, start), mask)));
}

void make_mask(Operation& op) {
  op.need(op.take("b32"));
  const std::string mode = op.take({"clamp", "wrap"});
  Value* length = limited(op, 2, mode);
  op.out(op.b.shift(kLeft, low_mask(op.b, length, length), limited(op, 1, mode)));
}

void extend_field(Operation& op) {
  const bool is_signed = op.take_integer_type().is_signed;
  Value* length = limited(op, 2, op.take({"clamp", "wrap"}));
  op.out(bit_field(op.b, op.in32(1), op.b.getInt32(0), length, is_signed));
}

void count_bits(Operation& op) { op.out(op.b.math(op.opcode, {op.in(1, take_word_type(op).scalar)})); }

void find_highest_bit(Operation& op) {
  Builder& b = op.b;
  const Type type = take_word_type(op);
  Value* value = op.in(1, type.scalar);
  if (type.is_signed) value = b.choose(b.is_negative(value), b.CreateNot(value), value);
  Value* zeros = b.math("clz", {value});
  if (op.take("shiftamt")) return op.out(b.choose(b.CreateIsNull(value), number(zeros, -1), zeros));
  op.out(b.CreateSub(b.getInt32(type.scalar_width() - 1), zeros));
}

void reverse_bits(Operation& op) {
  Builder& b = op.b;
  Value* value = op.in(1, take_word_type(op).scalar);
  for (unsigned step = 1; step < width_of(value); step *= 2) {
    const llvm::APInt mask = llvm::APInt::getSplat(width_of(value), llvm::APInt::getLowBitsSet(2 * step, step));
    Value* raised = b.CreateShl(b.CreateAnd(value, mask), step);
    value = b.CreateOr(raised, b.CreateAnd(b.CreateLShr(value, step), mask));
  }
  op.out(value);
}

void three_way_logic(Operation& op) {
  Builder& b = op.b;
  op.need(op.take("b32"));
  const uint64_t table = op.constant(4);
  Value* result = b.getInt32(0);
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) == 0) continue;
    const auto factor = [&](int index) {
      return (row >> (3 - index) & 1) != 0 ? op.in32(index) : b.CreateNot(op.in32(index));
    };
    result = b.CreateOr(b.CreateAnd({factor(1), factor(2), factor(3)}), result);
  }
  for (const int index : {1, 2, 3}) op.ignore(index);
  op.out(result);
}

void permute_bytes(Operation& op) {
  // The selector that each mode has for 3, 2, 1 and 0 in the last operand.
  static const std::map<std::string, uint64_t> kModes = {
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670}, {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210}, {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  Builder& b = op.b;
  op.need(op.take("b32"));
  Value* source = b.pack({op.in32(1), op.in32(2)});
  Value* selector = b.as(op.in32(3), b.getInt64Ty());
  for (const auto& [mode, selectors] : kModes) {
    if (op.take(mode)) selector = b.CreateLShr(b.getInt64(selectors), b.CreateShl(b.CreateAnd(selector, 3), 4));
  }
  Values bytes;
  for (uint64_t start = 0; start < 16; start += 4) {
    Value* position = b.CreateShl(b.CreateAnd(b.CreateLShr(selector, start), 7), 3);
    Value* byte = b.as(b.CreateLShr(source, position), b.getInt8Ty());
    bytes.push_back(b.choose(b.has_bit(selector, b.getInt64(start + 3)), b.CreateAShr(byte, 7), byte));
  }
  op.out(b.pack(bytes));
}

// The position of the set bit that lies `offset` set bits from `base`, which counts as the first.
void find_nth_bit(Operation& op) {
  Builder& b = op.b;
  op.need(op.take("b32"));
  Value *mask = op.in32(1), *base = op.in32(2), *offset = op.in32(3), *none = b.getInt32(~0U);
  Value* is_down = b.is_negative(offset);
  Value* wanted = b.extreme(true, b.choose(is_down, b.CreateNeg(offset), offset), b.getInt32(1), false);
  Value* count = b.choose(b.CreateIsNull(offset), b.getInt32(1), b.getInt32(32));
  const Values last = b.for_each(count, {none, b.getInt32(0)}, [&](Value* step, Values& state) {
    Value* position = b.choose(is_down, b.CreateSub(base, step), b.CreateAdd(base, step));
    Value* bit = b.CreateAnd(b.shift(kRight, mask, position), 1);
    state[1] = b.CreateAdd(state[1], bit);
    state[0] = b.choose(b.CreateAnd(b.CreateIsNotNull(bit), b.CreateICmpEQ(state[1], wanted)), position, state[0]);
  });
  op.out(last[0]);
}

}  // namespace

const Table& bit_instructions() {
  static const Table table = {
      {"and", bitwise<llvm::Instruction::And>},
      {"or", bitwise<llvm::Instruction::Or>},
      {"xor", bitwise<llvm::Instruction::Xor>},
      {"not", [](Operation& op) { op.out(op.b.CreateNot(op.in(1, op.take_integer_type().scalar))); }},
      {"cnot",
       [](Operation& op) {
         llvm::Type* type = op.take_integer_type().scalar;
         op.out(op.b.as(op.b.CreateIsNull(op.in(1, type)), type));
       }},
      {"lop3", three_way_logic},
      {"shl", plain_shift},
      {"shr", plain_shift},
      {"shf", funnel_shift},
      {"bfe", extract_field},
      {"bfi", insert_field},
      {"bmsk", make_mask},
      {"szext", extend_field},
      {"popc", count_bits},
      {"clz", count_bits},
      {"bfind", find_highest_bit},
      {"fns", find_nth_bit},
      {"brev", reverse_bits},
      {"prmt", permute_bytes}};
  return table;
}

}  // namespace kv::importer::ptx
