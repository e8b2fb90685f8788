#include "importer/ptx/rounding.hpp"

#include <cmath>

namespace kv::importer::ptx {

Exact exact_sum(Builder& b, Value* x, Value* y) {
  Value* sum = b.CreateFAdd(x, y);  // Knuth's TwoSum
  Value* from_y = b.CreateFSub(sum, x);
  Value* error_of_x = b.CreateFSub(x, b.CreateFSub(sum, from_y));
  return {sum, b.CreateFAdd(error_of_x, b.CreateFSub(y, from_y))};
}

Exact exactly(Builder& b, Value* value, bool is_signed) {
  llvm::Type* wide = b.getDoubleTy();
  Value* zero = llvm::ConstantFP::get(wide, 0);
  const auto convert = [&](Value* part) { return is_signed ? b.CreateSIToFP(part, wide) : b.CreateUIToFP(part, wide); };
  if (value->getType()->isFloatingPointTy()) return {b.CreateFPCast(value, wide), zero};
  if (width_of(value) < 64) return {convert(value), zero};
  Value* low = b.CreateAnd(value, UINT32_MAX);
  return exact_sum(b, convert(b.CreateXor(value, low)), convert(low));
}

Value* round_directed(Builder& b, const Exact& value, llvm::Type* type, llvm::StringRef mode) {
  Value* nearest = b.CreateFPCast(value.nearest, type);
  Value* is_negative = b.is_negative(nearest);
  Value* missed = b.CreateFAdd(b.CreateFSub(value.nearest, b.CreateFPCast(nearest, b.getDoubleTy())), value.error);
  Value* outward = b.choose(is_negative, b.CreateFNeg(missed), missed);
  Value* goes_out = mode == "rz" ? b.getFalse() : (mode == "rm" ? is_negative : b.CreateNot(is_negative));
  // Neighbouring floats have neighbouring bit patterns, and infinity follows the largest.
  Value* bits = b.bits(nearest);
  Value* up = b.CreateAdd(bits, b.as(b.CreateFCmpOGT(outward, real(outward, 0)), bits->getType()));
  Value* down = b.CreateSub(bits, b.as(b.CreateFCmpOLT(outward, real(outward, 0)), bits->getType()));
  return b.as(b.choose(goes_out, up, down), type);
}

Value* flush_subnormal(Builder& b, Value* value) {
  Value* smallest = llvm::ConstantFP::get(value->getType(),
                                          llvm::APFloat::getSmallestNormalized(value->getType()->getFltSemantics()));
  return b.choose(b.CreateFCmpOLT(b.absolute(value), smallest), b.CreateFMul(value, real(value, 0)), value);
}

Value* saturate(Builder& b, Value* value) {
  return b.extreme(false, b.extreme(true, value, real(value, 0)), real(value, 1));
}

Value* rectify(Builder& b, Value* value) {
  return b.choose(b.CreateFCmpOLE(value, real(value, 0)), real(value, 0), value);
}

Value* keep_finite(Builder& b, Value* value) {
  Value* bits = b.bits(value);
  return b.choose(b.CreateFCmpOEQ(b.absolute(value), real(value, INFINITY)),
                  b.as(b.CreateSub(bits, number(bits, 1)), value->getType()), value);
}

Value* to_fp8(Builder& b, Value* value, bool is_e4m3) {
  const bool is_double = value->getType()->isDoubleTy();
  const int mantissa = is_e4m3 ? 3 : 2, bias = is_e4m3 ? 7 : 15, dropped = (is_double ? 52 : 23) - mantissa;
  if (!is_double) value = b.CreateFPCast(value, b.getFloatTy());
  Value* size = b.extreme(false, b.absolute(value), real(value, is_e4m3 ? 448 : 57344));

  Value* bits = b.CreateSub(b.bits(size), b.bits(real(size, std::ldexp(1, -bias))));
  Value* half_up =
      b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, dropped), 1), number(bits, (int64_t{1} << (dropped - 1)) - 1));
  Value* normal = b.as(b.CreateLShr(b.CreateAdd(bits, half_up), dropped), b.getInt8Ty());
  Value* steps = b.CreateFMul(size, real(size, std::ldexp(1, bias - 1 + mantissa)));
  Value* subnormal = b.integer_of(b.math("rint", {steps}), b.getInt8Ty(), false);

  Value* code = b.choose(b.CreateFCmpOLT(size, real(size, std::ldexp(1, 1 - bias))), subnormal, normal);
  code = b.choose(b.is_negative(value), b.CreateOr(code, 0x80), code);
  return b.choose(b.CreateFCmpUNO(value, value), b.getInt8(0x7f), code);
}

Value* half_of_fp8(Builder& b, Value* byte, bool is_e4m3) {
  Value* code = b.as(byte, b.getInt16Ty());
  if (!is_e4m3) {
    Value* wide = b.as(b.CreateShl(code, 8), b.getHalfTy());
    return b.choose(b.CreateFCmpUNO(wide, wide), canonical_nan(wide), wide);
  }
  Value* size = b.CreateAnd(code, 0x7f);
  Value* scaled = b.as(b.CreateOr(b.CreateShl(size, 7), b.CreateShl(b.CreateAnd(code, 0x80), 8)), b.getHalfTy());
  return b.choose(b.CreateICmpEQ(size, number(size, 0x7f)), canonical_nan(scaled),
                  b.CreateFMul(scaled, real(scaled, 256)));
}

}  // namespace kv::importer::ptx
