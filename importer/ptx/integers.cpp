// Integer arithmetic, which wraps.
#include "importer/ptx/operation.hpp"

namespace kv::importer::ptx {
namespace {

Value* widen(Builder& b, Value* value, bool is_signed) {
  return b.as(value, b.getIntNTy(2 * width_of(value)), is_signed);
}

Value* clamp(Builder& b, Value* value, int64_t low, int64_t high) {
  return b.extreme(false, b.extreme(true, value, number(value, low)), number(value, high));
}

// x + y or x - y, with the carry flag read by addc and its like, and set by .cc.
Value* add_with_carry(Operation& op, Value* x, Value* y, bool subtracts, bool sets_carry) {
  Builder& b = op.b;
  const auto step = [&](Value* from, Value* by) { return subtracts ? b.CreateSub(from, by) : b.CreateAdd(from, by); };
  const auto wraps = [&](Value* from, Value* to) {
    return subtracts ? b.CreateICmpUGT(to, from) : b.CreateICmpULT(to, from);
  };
  Value* partial = step(x, y);
  Value* total = op.opcode.ends_with('c') ? step(partial, b.as(op.carry(), x->getType())) : partial;
  if (sets_carry) op.set_carry(b.CreateOr(wraps(x, partial), wraps(partial, total)));
  return total;
}

void add_integers(Operation& op) {
  Builder& b = op.b;
  const Type type = op.take_integer_type();
  const bool subtracts = op.opcode.starts_with("sub"), sets_carry = op.take("cc");
  const bool saturates = type.is_signed && type.scalar_width() == 32 && !sets_carry && op.take("sat");
  op.map(type, 2, [&](const Values& x) {
    if (!saturates) return add_with_carry(op, x[0], x[1], subtracts, sets_carry);
    Value* exact = add_with_carry(op, widen(b, x[0], true), widen(b, x[1], true), subtracts, false);
    return b.as(clamp(b, exact, INT32_MIN, INT32_MAX), type.scalar);
  });
}

Value* high_product(Builder& b, Value* x, Value* y, bool is_signed) {
  if (width_of(x) < 64)
    return b.as(b.CreateLShr(b.CreateMul(widen(b, x, is_signed), widen(b, y, is_signed)), width_of(x)), x->getType());
  const auto low = [&](Value* value) { return b.CreateAnd(value, UINT32_MAX); };
  const auto high = [&](Value* value) { return b.CreateLShr(value, 32); };
  Value* first = b.CreateAdd(b.CreateMul(high(x), low(y)), high(b.CreateMul(low(x), low(y))));
  Value* second = b.CreateAdd(b.CreateMul(low(x), high(y)), low(first));
  Value* result = b.CreateAdd(b.CreateMul(high(x), high(y)), b.CreateAdd(high(first), high(second)));
  if (!is_signed) return result;
  result = b.CreateSub(result, b.choose(b.is_negative(x), y, number(y, 0)));
  return b.CreateSub(result, b.choose(b.is_negative(y), x, number(x, 0)));
}

// mul, mad, madc, mul24 and mad24.
void multiply_integers(Operation& op) {
  Builder& b = op.b;
  const Type type = op.take_integer_type();
  const std::string part = op.take({"lo", "hi", "wide"});
  op.need(type.lanes == 1 && !part.empty());
  Value *x = op.in(1, type.scalar), *y = op.in(2, type.scalar), *product = nullptr;
  if (op.opcode.ends_with("24")) {
    op.need(type.scalar_width() == 32 && part != "wide");
    const auto cut = [&](Value* value) {
      return type.is_signed ? b.CreateAShr(b.CreateShl(value, 8), 8) : b.CreateAnd(value, 0xffffff);
    };
    const auto wide = [&](Value* value) { return widen(b, cut(value), type.is_signed); };
    product =
        part == "lo" ? b.CreateMul(cut(x), cut(y)) : b.as(b.CreateLShr(b.CreateMul(wide(x), wide(y)), 16), type.scalar);
  } else if (part == "wide") {
    op.need(type.scalar_width() < 64);
    product = b.CreateMul(widen(b, x, type.is_signed), widen(b, y, type.is_signed));
  } else {
    product = part == "lo" ? b.CreateMul(x, y) : high_product(b, x, y, type.is_signed);
  }
  if (op.opcode.starts_with("mul")) return op.out(product);
  op.out(add_with_carry(op, product, op.in(3, product->getType()), false, op.take("cc")));
}

void extreme_integer(Operation& op) {
  const Type type = op.take_integer_type();
  const bool is_relu = type.is_signed && op.take("relu");
  op.map(type, 2, [&](const Values& x) {
    Value* result = op.b.extreme(op.opcode == "max", x[0], x[1], type.is_signed);
    return is_relu ? op.b.extreme(true, result, number(result, 0)) : result;
  });
}

Value* distance(Builder& b, Value* x, Value* y, bool is_signed) {
  return b.CreateSub(b.extreme(true, x, y, is_signed), b.extreme(false, x, y, is_signed));
}

// The parts of a 32-bit operand, each extended to 32 bits.
Values extended_parts(Operation& op, size_t index, unsigned width, bool is_signed) {
  Values parts = op.b.unpack(op.in32(index), op.b.getIntNTy(width));
  for (Value*& part : parts) part = op.b.as(part, op.b.getInt32Ty(), is_signed);
  return parts;
}

void dot_product(Operation& op) {
  const bool is_short = op.opcode == "dp2a";
  const size_t first = is_short && op.take({"lo", "hi"}) == "hi" ? 2 : 0;
  const Values x = extended_parts(op, 1, is_short ? 16 : 8, op.take_integer_type().is_signed);
  const Values y = extended_parts(op, 2, 8, op.take_integer_type().is_signed);
  Value* total = op.in32(3);
  for (size_t i = 0; i < x.size(); ++i) total = op.b.CreateAdd(total, op.b.CreateMul(x[i], y[first + i]));
  op.out(total);
}

Value* video_lane(Operation& op, llvm::StringRef kind, Value* x, Value* y) {
  static const std::map<llvm::StringRef, llvm::CmpInst::Predicate> kRelations = {
      {"eq", llvm::CmpInst::ICMP_EQ},  {"ne", llvm::CmpInst::ICMP_NE},  {"lt", llvm::CmpInst::ICMP_SLT},
      {"le", llvm::CmpInst::ICMP_SLE}, {"gt", llvm::CmpInst::ICMP_SGT}, {"ge", llvm::CmpInst::ICMP_SGE}};
  Builder& b = op.b;
  if (kind == "add") return b.CreateAdd(x, y);
  if (kind == "sub") return b.CreateSub(x, y);
  if (kind == "absdiff") return distance(b, x, y, true);
  if (kind == "min" || kind == "max") return b.extreme(kind == "max", x, y);
  if (kind == "avrg") {
    Value* sum = b.CreateAdd(x, y);
    return b.CreateAShr(b.choose(b.is_negative(sum), sum, b.CreateAdd(sum, number(sum, 1))), 1);
  }
  op.need(kRelations.contains(kind));
  return b.as(b.CreateICmp(kRelations.at(kind), x, y), x->getType());
}

// vadd4 and its like, on all lanes in their own order.
void video(Operation& op) {
  Builder& b = op.b;
  const unsigned width = op.opcode.ends_with('2') ? 16 : 8;
  std::string kind = op.opcode.substr(1, op.opcode.size() - 2);
  const bool compares = kind == "set";
  if (compares) kind = op.take({"eq", "ne", "lt", "le", "gt", "ge"});
  const bool is_signed = !compares && op.take_integer_type().is_signed;
  const Values x = extended_parts(op, 1, width, op.take_integer_type().is_signed);
  const Values y = extended_parts(op, 2, width, op.take_integer_type().is_signed);
  const std::string ending = op.take({"add", "sat"});
  const int64_t low = is_signed ? -(int64_t{1} << (width - 1)) : 0;
  Value* total = op.in32(3);
  Values lanes;
  for (size_t i = 0; i < x.size(); ++i) {
    Value* lane = video_lane(op, kind, x[i], y[i]);
    if (ending == "sat") lane = clamp(b, lane, low, low + (int64_t{1} << width) - 1);
    total = b.CreateAdd(total, lane);
    lanes.push_back(b.as(lane, b.getIntNTy(width)));
  }
  op.out(ending == "add" ? total : b.pack(lanes));
}

// PTX leaves a quotient by zero open, so it stays a fault.
void divide_integers(Operation& op) {
  using llvm::Instruction;
  const Type type = op.take_integer_type();
  const auto kind = op.opcode == "div" ? (type.is_signed ? Instruction::SDiv : Instruction::UDiv)
                                       : (type.is_signed ? Instruction::SRem : Instruction::URem);
  op.map(type, 2, [&](const Values& x) { return op.b.Insert(llvm::BinaryOperator::Create(kind, x[0], x[1])); });
}

}  // namespace

const Table& integer_instructions() {
  static const Table table = [] {
    Table all = {
        {"neg", [](Operation& op) { op.map(op.take_integer_type(), 1, [&](auto x) { return op.b.CreateNeg(x[0]); }); }},
        {"abs",
         [](Operation& op) {
           op.map(op.take_integer_type(), 1, [&](auto x) { return op.b.extreme(true, x[0], op.b.CreateNeg(x[0])); });
         }},
        {"sad", [](Operation& op) {
           const Type type = op.take_integer_type();
           op.map(type, 3, [&](auto x) { return op.b.CreateAdd(x[2], distance(op.b, x[0], x[1], type.is_signed)); });
         }}};
    for (const char* name : {"add", "addc", "sub", "subc"}) all[name] = add_integers;
    for (const char* name : {"mul", "mad", "madc", "mul24", "mad24"}) all[name] = multiply_integers;
    all["min"] = all["max"] = extreme_integer;
    all["dp4a"] = all["dp2a"] = dot_product;
    for (const std::string name : {"vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset"})
      all[name + "2"] = all[name + "4"] = video;
    return all;
  }();
  return table;
}

const Table& dividing_instructions() {
  static const Table table = {{"div", divide_integers}, {"rem", divide_integers}};
  return table;
}

}  // namespace kv::importer::ptx
