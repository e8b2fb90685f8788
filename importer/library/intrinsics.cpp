// LLVM's own intrinsics, which Clang makes of its builtins.
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>
#include <map>
#include <set>

#include "importer/library/site.hpp"
#include "importer/ptx/rounding.hpp"

namespace kv::importer::library {
namespace {

// ctpop, ctlz and cttz.
Value* count_of_bits(const Site& site, llvm::StringRef name) {
  Builder& b = site.b;
  const unsigned width = width_of(site.args[0]), padded = std::max(width, 32U);
  Value* value = b.as(site.args[0], b.getIntNTy(padded));
  if (name == "ctpop") return b.math("popc", {value});
  if (site.args[1] == b.getTrue()) assert_that(b, b.CreateIsNotNull(value), "this count of zeros is undefined for 0");
  if (name == "ctlz") return b.CreateNSWSub(b.math("clz", {value}), b.tag(padded - width));
  return b.choose(b.CreateIsNull(value), b.tag(width), b.CreateNSWSub(b.math("ffs", {value}), b.getInt32(1)));
}

Value* funnel(Builder& b, const Values& x, bool is_left) {
  Value* amount = b.CreateAnd(x[2], width_of(x[2]) - 1);
  Value* rest = b.CreateSub(number(amount, width_of(amount)), amount);
  Value* high = b.shift(llvm::Instruction::Shl, x[0], is_left ? amount : rest);
  return b.CreateOr(high, b.shift(llvm::Instruction::LShr, x[1], is_left ? rest : amount));
}

// The wrapped result, and whether the exact one differs.
Values with_overflow(const Site& site, const llvm::BinaryOpIntrinsic& operation) {
  Builder& b = site.b;
  Value *x = site.args[0], *y = site.args[1], *result = b.CreateBinOp(operation.getBinaryOp(), x, y);
  const bool is_signed = operation.isSigned();
  if (width_of(x) < 64) {
    const auto wide = [&](Value* value) { return b.as(value, b.getInt64Ty(), is_signed); };
    return {result, b.CreateICmpNE(b.CreateBinOp(operation.getBinaryOp(), wide(x), wide(y)), wide(result))};
  }
  if (operation.getBinaryOp() == llvm::Instruction::Mul) {
    Value* high =
        ptx::translate(b, is_signed ? "mul.hi.s64 $0, $1, $2;" : "mul.hi.u64 $0, $1, $2;", {{x->getType()}}, {x, y})[0];
    return {result, b.CreateICmpNE(high, is_signed ? b.CreateAShr(result, 63) : number(x, 0))};
  }
  const bool adds = operation.getBinaryOp() == llvm::Instruction::Add;
  if (!is_signed) return {result, b.CreateICmpULT(adds ? result : x, y)};
  return {result, b.CreateXor(b.is_negative(y), adds ? b.CreateICmpSLT(result, x) : b.CreateICmpSGT(result, x))};
}

Value* saturated(const Site& site, const llvm::SaturatingInst& operation) {
  Builder& b = site.b;
  const Values wrapped = with_overflow(site, operation);
  Value* limit = number(wrapped[0], operation.getBinaryOp() == llvm::Instruction::Add ? -1 : 0);
  if (operation.isSigned()) {
    const llvm::APInt lowest = llvm::APInt::getSignMask(width_of(limit));
    limit = b.choose(b.is_negative(wrapped[0]), b.getInt(~lowest), b.getInt(lowest));
  }
  return b.choose(wrapped[1], limit, wrapped[0]);
}

Value* is_of_class(Builder& b, Value* x, uint64_t classes) {
  if (classes == llvm::fcNan) return b.math("isnan", {x});
  if (classes == llvm::fcInf) return b.math("isinf", {x});
  if (classes == llvm::fcFinite) return b.math("isfinite", {x});
  // The classes are runs of bit patterns, and each one's number among LLVM's follows from how many start below it.
  const llvm::fltSemantics& format = x->getType()->getFltSemantics();
  const llvm::APInt infinity = llvm::APFloat::getInf(format).bitcastToAPInt();
  Value* size = b.CreateAnd(b.bits(x), llvm::APInt::getSignedMaxValue(width_of(x)));
  const auto reaches = [&](const llvm::APInt& start) {
    return b.as(b.CreateICmpUGE(size, b.getInt(start)), b.getInt32Ty());
  };
  Value* rank = b.CreateAdd(reaches(llvm::APInt(width_of(x), 1)), reaches(infinity));
  rank = b.CreateAdd(rank, reaches(llvm::APFloat::getSmallestNormalized(format).bitcastToAPInt()));
  Value* of_number = b.choose(b.is_negative(x), b.CreateSub(b.getInt32(5), rank), b.CreateAdd(b.getInt32(6), rank));
  Value* of_nan = reaches(llvm::APFloat::getQNaN(format).bitcastToAPInt());
  return b.has_bit(b.tag(classes), b.choose(b.CreateICmpUGT(size, b.getInt(infinity)), of_nan, of_number));
}

void assume(const Site& site) {
  Builder& b = site.b;
  assert_that(b, site.args[0], "this assumption does not hold");
  for (unsigned i = 0; i < site.call.getNumOperandBundles(); ++i) {
    const llvm::OperandBundleUse bundle = site.call.getOperandBundleAt(i);
    if (bundle.getTagName() != "align") throw Refusal{"an assumption of `" + bundle.getTagName().str() + "`"};
    const auto input = [&](size_t index) { return b.as(bundle.Inputs[index], b.getInt64Ty()); };
    Value* address = bundle.Inputs.size() > 2 ? b.CreateSub(input(0), input(2)) : input(0);
    assert_that(b, b.CreateIsNull(b.CreateAnd(address, b.CreateSub(input(1), b.getInt64(1)))),
                "this address lacks the alignment that is assumed of it");
  }
}

Value* integer_intrinsic(const Site& site, llvm::StringRef name) {
  Builder& b = site.b;
  const Values& x = site.args;
  if (name == "ctpop" || name == "ctlz" || name == "cttz") return count_of_bits(site, name);
  if (name == "fshl" || name == "fshr") return funnel(b, x, name == "fshl");
  if (name == "bswap") {
    const Values bytes = b.unpack(x[0], b.getInt8Ty());
    return b.pack({bytes.rbegin(), bytes.rend()});
  }
  if (name == "bitreverse") {
    Value* reversed = ptx::translate(b, "brev.b64 $0, $1;", {{b.getInt64Ty()}}, {b.as(x[0], b.getInt64Ty())})[0];
    return b.CreateLShr(reversed, 64 - width_of(x[0]));
  }
  if (const auto* operation = llvm::dyn_cast<llvm::SaturatingInst>(&site.call)) return saturated(site, *operation);
  return nullptr;
}

Results float_intrinsic(const Site& site, llvm::StringRef name) {
  static const std::map<llvm::StringRef, llvm::StringRef> kNamesInC = {
      {"fmuladd", "fma"}, {"roundeven", "rint"}, {"minimumnum", "fmin"}, {"maximumnum", "fmax"}};
  Builder& b = site.b;
  Value* x = site.args[0];
  if (name == "canonicalize" || name == "arithmetic.fence") return Values{x};
  if (name == "minimum" || name == "maximum") return site.run(name.take_front(3).str() + ".NaN.<out> $0, *");
  if (name == "fptosi.sat" || name == "fptoui.sat") return Values{b.integer_of(x, site.call.getType(), name[4] == 's')};
  if (name == "is.fpclass")
    return Values{is_of_class(b, x, llvm::cast<llvm::ConstantInt>(site.args[1])->getZExtValue())};
  return lower_maths(site, kNamesInC.contains(name) ? kNamesInC.at(name) : name);
}

}  // namespace

Results lower_intrinsic(const Site& site, llvm::StringRef name) {
  static const std::set<llvm::StringRef> kMarkers = {
      "lifetime.start", "lifetime.end", "invariant.end",  "experimental.noalias.scope.decl",
      "donothing",      "sideeffect",   "var.annotation", "prefetch"};
  static const std::set<llvm::StringRef> kIdentities = {
      "expect",         "expect.with.probability", "annotation",
      "ptr.annotation", "launder.invariant.group", "strip.invariant.group"};
  Builder& b = site.b;
  if (kMarkers.contains(name)) return Values{};
  if (kIdentities.contains(name)) return Values{site.args[0]};
  if (name == "invariant.start") return Values{llvm::Constant::getNullValue(site.call.getType())};
  // The optimiser may know more, so code must be right with either answer.
  if (name == "is.constant") return Values{b.getInt1(llvm::isa<llvm::ConstantData>(site.args[0]))};
  if (name == "objectsize") return Values{number(&site.call, site.args[1] == b.getTrue() ? 0 : -1)};
  if (name == "readcyclecounter" || name == "readsteadycounter") return Values{b.arbitrary(site.call.getType())};
  if (name == "ptrmask") return Values{b.CreateAnd(b.as(site.args[0], b.getInt64Ty()), site.args[1])};
  if (name == "trap") return site.run("trap");
  if (name == "assume") {
    assume(site);
    return Values{};
  }

  llvm::Type* type = site.args.empty() ? b.getVoidTy() : site.args[0]->getType();
  if (!llvm::is_contained({8U, 16U, 32U, 64U}, type->getScalarSizeInBits()) || type->isVectorTy()) return std::nullopt;
  if (type->isFloatingPointTy()) return float_intrinsic(site, name);
  if (const auto* operation = llvm::dyn_cast<llvm::WithOverflowInst>(&site.call))
    return with_overflow(site, *operation);
  Value* result = integer_intrinsic(site, name);
  return result == nullptr ? Results() : Values{result};
}

}  // namespace kv::importer::library
