// Values as bytes in a row.
#include <llvm/IR/GlobalAlias.h>
#include <llvm/IR/GlobalVariable.h>

#include <bit>
#include <numeric>

#include "importer/lift/lifter.hpp"

namespace kv::importer {

ir::Type Lifter::type_of(const llvm::Type* type, bool is_signed) const {
  if (type->isIntegerTy(1)) return Type::Bool;
  if (type->isHalfTy()) return Type::F16;
  if (type->isBFloatTy()) return Type::BF16;
  if (type->isFloatTy()) return Type::F32;
  if (type->isDoubleTy()) return Type::F64;
  if (type->isPointerTy()) return Type::U64;
  for (const int bytes : {1, 2, 4, 8}) {
    if (type->isIntegerTy(8 * bytes)) return integer_type(bytes, is_signed);
  }
  std::string text;
  llvm::raw_string_ostream(text) << *type;
  refuse("arithmetic on LLVM's type `" + text + "`");
}

std::vector<ir::Type> Lifter::piece_types(llvm::Type* type) const {
  std::vector<Type> types;
  for (const Leaf& leaf : leaves_of(type, layout_)) {
    int64_t left = value_bytes(leaf.type);
    if (!leaf.type->isIntegerTy() || (left <= 8 && std::has_single_bit(static_cast<uint64_t>(left)))) {
      types.push_back(type_of(leaf.type));
      continue;
    }
    for (int64_t bytes = 4; left > 0; bytes /= 2) {
      for (; left >= bytes; left -= bytes) types.push_back(integer_type(bytes, false));
    }
  }
  return types;
}

Value Lifter::value(const llvm::Value* source) {
  if (const auto* fixed = llvm::dyn_cast<llvm::Constant>(source)) return constant(*fixed);
  const auto known_value = values_.find(source);
  if (known_value == values_.end()) refuse("a value that is used before it is defined");
  return known_value->second;
}

Value Lifter::constant(const llvm::Constant& source) {
  llvm::Type* type = source.getType();
  if (llvm::isa<llvm::ConstantPointerNull>(source)) return pointer({{kNull}});
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&source))
    return pointer({.targets = {object_of(*variable)}, .forms = Forms::of(*type)});
  if (const auto* alias = llvm::dyn_cast<llvm::GlobalAlias>(&source)) return value(alias->getAliasee());
  if (llvm::isa<llvm::Function>(source))
    refuse("a function pointer whose target is not known, or a function that is used as data");
  if (const auto* operation = llvm::dyn_cast<llvm::GEPOperator>(&source)) return pointer(step(*operation));
  if (const auto* operation = llvm::dyn_cast<llvm::ConstantExpr>(&source)) {
    if (!operation->isCast()) return binary(llvm::cast<llvm::Operator>(*operation));
    return conversion(llvm::cast<llvm::Operator>(*operation));
  }
  Value whole;
  if (type->isAggregateType() || type->isVectorTy()) {
    const uint64_t count = type->isStructTy()  ? type->getStructNumElements()
                           : type->isArrayTy() ? type->getArrayNumElements()
                                               : llvm::cast<llvm::FixedVectorType>(type)->getNumElements();
    for (unsigned i = 0; i < count; ++i) {
      const llvm::Constant* element = source.getAggregateElement(i);
      if (element == nullptr) refuse("a constant that is not understood");
      // Clang builds a whole value by inserting into an undefined one.
      const bool is_blank = llvm::isa<llvm::UndefValue>(element);
      llvm::append_range(whole, constant(is_blank ? *llvm::Constant::getNullValue(element->getType()) : *element));
    }
    return whole;
  }
  if (llvm::isa<llvm::UndefValue>(source)) return arbitrary(type);
  const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&source);
  if (real == nullptr && !llvm::isa<llvm::ConstantInt>(source)) refuse("a constant that is not understood");
  const llvm::APInt pattern =
      (real != nullptr ? real->getValue().bitcastToAPInt() : source.getUniqueInteger()).zext(8 * value_bytes(type));
  unsigned done = 0;
  for (const Type each : piece_types(type)) {
    const unsigned width = 8 * ir::bytes(each);
    whole.push_back({out_.constant(each, pattern.extractBitsAsZExtValue(width, std::exchange(done, done + width)))});
  }
  return whole;
}

Value Lifter::slice(const Value& whole, int64_t byte, int64_t bytes) {
  Value part;
  int64_t begin = 0;
  for (const Piece& piece : whole) {
    const int64_t from = std::max(byte, begin) - begin, to = std::min(byte + bytes - begin, piece.bytes());
    begin += piece.bytes();
    if (from == 0 && to == piece.bytes()) {
      part.push_back(piece);
      continue;
    }
    for (int64_t at = from; at < to; at += part.back().bytes()) {
      const Expr all = bits({piece}, integer_type(piece.bytes(), false));
      const Expr shifted = at == 0 ? all : out_.binary(ir::Op::ShiftRight, all, out_.constant(Type::I32, 8 * at));
      const auto size = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(to - at)));
      part.push_back({.number = out_.convert(shifted, integer_type(size, false)),
                      .is_set = piece.is_set,
                      .local = piece.local,
                      .buffer = piece.buffer});
    }
  }
  if (begin < byte + bytes) refuse("a value that is read past its end");
  return part;
}

Value Lifter::with_part(const Value& whole, int64_t byte, const Value& part) {
  const auto size_of = [](const Value& value) {
    return std::transform_reduce(value.begin(), value.end(), int64_t{0}, std::plus<>(), std::mem_fn(&Piece::bytes));
  };
  Value result = slice(whole, 0, byte);
  llvm::append_range(result, part);
  const int64_t end = byte + size_of(part);
  llvm::append_range(result, slice(whole, end, size_of(whole) - end));
  return result;
}

// To copy a local that has no value is no fault. To use it is.
Piece Lifter::checked(Piece piece) {
  if (!piece.is_set) return piece;
  Expr used = out_.make(ir::Op::Select, piece.number.type, *piece.is_set, piece.number,
                        unset_value(piece.local, piece.number.type));
  if (used.op == ir::Op::Select || used.symbol != piece.number.symbol)
    used = out_.bind(std::move(used), prepared_.locals()[piece.local].name);
  piece.number = std::move(used);
  piece.is_set.reset();
  return piece;
}

ir::Expr Lifter::bits(const Value& value, Type type) {
  const auto plain = [&](const Piece& piece) {
    if (!piece.address) return piece.number;
    return out_.convert(as_number(*piece.address), integer_type(piece.bytes(), false));
  };
  if (value.size() == 1) return out_.cast(plain(value[0]), type);
  const Type wide = integer_type(ir::bytes(type), false);
  Expr sum = out_.constant(wide, 0);
  int64_t shift = 0;
  for (const Piece& piece : value) {
    const Expr digit = out_.convert(out_.cast(plain(piece), integer_type(piece.bytes(), false)), wide);
    sum = out_.binary(ir::Op::Add, std::move(sum),
                      out_.binary(ir::Op::Multiply, digit, out_.constant(wide, Integer(1) << shift)));
    shift += 8 * piece.bytes();
  }
  return out_.cast(std::move(sum), type);
}

ir::Expr Lifter::number(const Value& value, Type type) {
  Value set;
  for (const Piece& piece : value) set.push_back(checked(piece));
  return bits(set, type);
}

ir::Expr Lifter::number(const llvm::Value* source) {
  const Value whole = value(source);
  return number(whole, type_of(source->getType(), whole.size() == 1 && is_signed(whole[0].number.type)));
}

ir::Expr Lifter::arbitrary(Type type) {
  // Only the bitcast makes it differ in each instance. In a variable, no cast back to a double can cancel it.
  const Expr all = out_.bind(
      out_.make(ir::Op::Bitcast, Type::U64, extra_argument(lifted::Origin::Kind::Arbitrary, kNull)), "unknown");
  return out_.bind(out_.cast(out_.convert(all, integer_type(ir::bytes(type), false)), type), "unknown");
}

Value Lifter::arbitrary(llvm::Type* type) {
  Value whole;
  for (const Type each : piece_types(type)) whole.push_back({arbitrary(each)});
  return whole;
}

}  // namespace kv::importer
