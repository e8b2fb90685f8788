// The functions of C's and CUDA's maths libraries.
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "importer/library/site.hpp"
#include "importer/ptx/rounding.hpp"

namespace kv::importer::library {
namespace {

Value* times_pi(Builder& b, Value* x) { return b.CreateFMul(x, real(x, std::numbers::pi)); }
Value* reciprocal(Builder& b, Value* x) { return b.CreateFDiv(real(x, 1), x); }

Value* length_of(Builder& b, const Values& x) {
  Value* length = x[0];
  for (Value* next : llvm::drop_begin(x)) length = b.math("hypot", {length, next});
  return length;
}

// norm(count, pointer)
Value* length_in_memory(const Site& site) {
  Builder& b = site.b;
  llvm::Type* type = site.call.getType();
  return b.for_each(site.args[0], {llvm::ConstantFP::get(type, 0)}, [&](Value* index, Values& state) {
    Value* cell = b.CreateGEP(type, site.args[1], b.CreateSExt(index, b.getInt64Ty()));
    state[0] = b.math("hypot", {state[0], b.CreateLoad(type, cell)});
  })[0];
}

// In three steps, each of which a double can hold.
Value* scale(Builder& b, Value* x, Value* exponent) {
  Value* rest = b.as(exponent, b.getInt32Ty(), true);
  rest = b.extreme(false, b.extreme(true, rest, b.getInt32(-2200)), b.getInt32(2200));
  Value* third = b.CreateSDiv(rest, b.getInt32(3));
  Value* result = b.CreateFPCast(x, b.getDoubleTy());
  for (Value* step : {third, third, b.CreateSub(rest, b.CreateAdd(third, third))}) {
    Value* power = b.CreateShl(b.as(b.CreateAdd(step, b.getInt32(1023)), b.getInt64Ty()), 52);
    result = b.CreateFMul(result, b.as(power, b.getDoubleTy()));
  }
  return b.CreateFPCast(result, x->getType());
}

Value* is_ordinary(Builder& b, Value* x) {
  return b.CreateAnd(b.math("isfinite", {x}), b.CreateFCmpONE(x, real(x, 0)));
}

// floor(log2(|x|)), if x is finite and not 0.
Value* exponent_of(Builder& b, Value* x) {
  Value* size = b.absolute(b.CreateFPCast(x, b.getDoubleTy()));
  Value* is_small = b.CreateFCmpOLT(size, real(size, 1));
  Value* normal = b.choose(is_small, b.CreateFMul(size, real(size, 0x1p64)), size);
  Value* field = b.as(b.CreateLShr(b.bits(normal), 52), b.getInt32Ty());
  return b.CreateSub(field, b.choose(is_small, b.getInt32(1023 + 64), b.getInt32(1023)));
}

Value* next_after(Builder& b, const Values& x) {
  Value* bits = b.bits(x[0]);
  Value* grows = b.CreateXor(b.CreateFCmpOLT(x[0], x[1]), b.is_negative(x[0]));
  Value* next = b.as(b.CreateAdd(bits, b.choose(grows, number(bits, 1), number(bits, -1))), x[0]->getType());
  Value* smallest = b.math("copysign", {b.as(number(bits, 1), x[0]->getType()), x[1]});
  next = b.choose(b.CreateFCmpOEQ(x[0], real(x[0], 0)), smallest, next);
  next = b.choose(b.CreateFCmpOEQ(x[0], x[1]), x[1], next);
  return b.choose(b.CreateFCmpUNO(x[0], x[1]), real(x[0], NAN), next);
}

using Formula = Value* (*)(Builder&, const Values&);

const std::map<llvm::StringRef, Formula>& formulas() {
  static const std::map<llvm::StringRef, Formula> table = {
      {"fabs", [](Builder& b, const Values& x) { return b.absolute(x[0]); }},
      {"fmin", [](Builder& b, const Values& x) { return b.extreme(false, x[0], x[1]); }},
      {"fmax", [](Builder& b, const Values& x) { return b.extreme(true, x[0], x[1]); }},
      {"fdivide", [](Builder& b, const Values& x) { return b.approximate(llvm::Instruction::FDiv, x[0], x[1]); }},
      {"fdim",
       [](Builder& b, const Values& x) {
         return b.choose(b.CreateFCmpOLE(x[0], x[1]), real(x[0], 0), b.CreateFSub(x[0], x[1]));
       }},
      {"saturate", [](Builder& b, const Values& x) { return ptx::saturate(b, x[0]); }},
      {"nearbyint", [](Builder& b, const Values& x) { return b.math("rint", x); }},
      {"signbit", [](Builder& b, const Values& x) { return b.is_negative(x[0]); }},
      {"sinpi", [](Builder& b, const Values& x) { return b.math("sin", {times_pi(b, x[0])}); }},
      {"cospi", [](Builder& b, const Values& x) { return b.math("cos", {times_pi(b, x[0])}); }},
      {"rcbrt", [](Builder& b, const Values& x) { return reciprocal(b, b.math("cbrt", x)); }},
      {"norm3d", length_of},
      {"norm4d", length_of},
      {"normcdf",
       [](Builder& b, const Values& x) {
         return b.CreateFMul(b.math("erfc", {b.CreateFDiv(x[0], real(x[0], -std::numbers::sqrt2))}), real(x[0], 0.5));
       }},
      {"powi",
       [](Builder& b, const Values& x) {
         return b.math("pow", {x[0], b.CreateSIToFP(x[1], x[0]->getType())});
       }},
      {"ldexp", [](Builder& b, const Values& x) { return scale(b, x[0], x[1]); }},
      {"scalbn", [](Builder& b, const Values& x) { return scale(b, x[0], x[1]); }},
      {"nextafter", next_after},
      {"logb",
       [](Builder& b, const Values& x) {
         Value* special = b.choose(b.CreateFCmpOEQ(x[0], real(x[0], 0)), real(x[0], -HUGE_VAL), b.absolute(x[0]));
         return b.choose(is_ordinary(b, x[0]), b.CreateSIToFP(exponent_of(b, x[0]), x[0]->getType()), special);
       }},
      {"ilogb", [](Builder& b, const Values& x) {
         Value* special = b.choose(b.math("isinf", x), b.getInt32(INT32_MAX), b.getInt32(1U << 31));
         return b.choose(is_ordinary(b, x[0]), exponent_of(b, x[0]), special);
       }}};
  return table;
}

// The functions with two results. C passes a pointer for the second, and LLVM returns both.
Results two_results(const Site& site, llvm::StringRef name) {
  Builder& b = site.b;
  Value* x = site.args[0];
  if (name == "sincos" || name == "sincospi") {
    if (name == "sincospi") x = times_pi(b, x);
    return Values{b.math("sin", {x}), b.math("cos", {x})};
  }
  if (name == "modf") {
    Value* whole = b.math("trunc", {x});
    return Values{b.math("copysign", {b.choose(b.math("isinf", {x}), real(x, 0), b.CreateFSub(x, whole)), x}), whole};
  }
  if (name == "frexp") {
    Value* exponent = b.choose(is_ordinary(b, x), b.CreateAdd(exponent_of(b, x), b.getInt32(1)), b.getInt32(0));
    return Values{scale(b, x, b.CreateNeg(exponent)), exponent};
  }
  if (name == "remquo") return Values{b.arbitrary(x->getType()), b.arbitrary(b.getInt32Ty())};
  return std::nullopt;
}

Value* one_result(const Site& site, llvm::StringRef name) {
  static const std::set<llvm::StringRef> kUnknown = {
      "cyl_bessel_i0", "cyl_bessel_i1", "erfcinv",    "erfcx",     "erfinv", "j0", "j1", "jn", "y0", "y1", "yn",
      "lgamma",        "tgamma",        "normcdfinv", "remainder", "rcp64h"};
  Builder& b = site.b;
  llvm::Type* type = site.call.getType();
  for (const ir::MathFunction& function : ir::math_functions()) {
    if (name == llvm::StringRef(function.name) && site.args[0]->getType()->isFloatingPointTy())
      return b.math(function.name, site.args);
  }
  if (formulas().contains(name)) return formulas().at(name)(b, site.args);
  if (name == "nan") return llvm::ConstantFP::getNaN(type);
  if (name == "norm") return length_in_memory(site);
  if (llvm::is_contained({"rhypot", "rnorm", "rnorm3d", "rnorm4d"}, name))
    return reciprocal(b, one_result(site, name.drop_front()));
  if (llvm::is_contained({"lrint", "llrint", "lround", "llround"}, name)) {
    return Site{b, site.call, {b.math(name.ltrim('l'), site.args)}}.run("cvt.rzi.s<out>.<in> $0, *")[0];
  }
  return kUnknown.contains(name) ? b.arbitrary(type) : nullptr;
}

}  // namespace

Results lower_maths(const Site& site, llvm::StringRef name) {
  if (site.args.empty()) return std::nullopt;
  Results results = two_results(site, name);
  if (!results) {
    Value* result = one_result(site, name);
    return result == nullptr ? Results() : Values{result};
  }
  const size_t returned = site.result_types().size();
  for (size_t i = returned; i < 2; ++i) site.b.CreateStore((*results)[i], site.args[site.args.size() - 2 + i]);
  results->resize(returned);
  return results;
}

}  // namespace kv::importer::library
