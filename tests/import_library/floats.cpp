// Float instructions and functions against LLVM's APFloat and the C library.
#include <fmt/core.h>
#include <llvm/ADT/APFloat.h>

#include <cfloat>
#include <cmath>

#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

using llvm::APFloat;

const std::map<std::string, llvm::RoundingMode> kModes = {{"rn", APFloat::rmNearestTiesToEven},
                                                          {"rz", APFloat::rmTowardZero},
                                                          {"rm", APFloat::rmTowardNegative},
                                                          {"rp", APFloat::rmTowardPositive}};
const std::vector<float> kFloats = {0.F,    -0.F,    1.F,        -1.F,    0.1F,     -2.5F,   3.F,
                                    1e-30F, -1e-40F, 16777216.F, 65520.F, -FLT_MAX, INFINITY};

uint64_t pattern(const APFloat& value) { return value.bitcastToAPInt().getZExtValue(); }

APFloat converted(APFloat value, const llvm::fltSemantics& format,
                  llvm::RoundingMode mode = APFloat::rmNearestTiesToEven) {
  bool is_inexact = false;
  value.convert(format, mode, &is_inexact);
  return value;
}

uint64_t result_of(const std::string& text, const std::string& output, const std::string& inputs,
                   const Bits& arguments) {
  return Lowered::assembly(text, output, inputs).run(arguments).at(0);
}

uint64_t pair(double low, double high) { return f16(low) | f16(high) << 16; }

}  // namespace

TEST_CASE("Arithmetic on floats is exact in every rounding mode") {
  for (const auto& [name, mode] : kModes) {
    Lowered all = Lowered::assembly(
        fmt::format(
            "add.{0}.f32 $0, $4, $5; mul.{0}.f32 $1, $4, $5; div.{0}.f32 $2, $4, $5; fma.{0}.f32 $3, $4, $5, $4;",
            name),
        "ffff", "ff");
    for (const float x : kFloats) {
      for (const float y : kFloats) {
        std::vector<APFloat> expected(4, APFloat(x));
        expected[0].add(APFloat(y), mode);
        expected[1].multiply(APFloat(y), mode);
        expected[2].divide(APFloat(y), mode);
        expected[3].fusedMultiplyAdd(APFloat(y), APFloat(x), mode);
        const Bits got = all.run({f32(x), f32(y)});
        for (size_t i = 0; i < expected.size(); ++i) {
          INFO(name << " " << i << " " << x << " " << y);
          CHECK((expected[i].isNaN() ? (got[i] & 0x7fffffff) > f32(INFINITY) : got[i] == pattern(expected[i])));
        }
      }
    }
  }
}

TEST_CASE("Conversions to floats are exact in every rounding mode") {
  for (const auto& [name, mode] : kModes) {
    INFO(name);
    Lowered narrow =
        Lowered::assembly(fmt::format("cvt.{0}.f16.f32 $0, $2; cvt.{0}.bf16.f32 $1, $2;", name), "hh", "f");
    for (const float x : kFloats) {
      CHECK(narrow.run({f32(x)}) == Bits{pattern(converted(APFloat(x), APFloat::IEEEhalf(), mode)),
                                         pattern(converted(APFloat(x), APFloat::BFloat(), mode))});
    }
    Lowered of_integer =
        Lowered::assembly(fmt::format("cvt.{0}.f32.s64 $0, $2; cvt.{0}.f64.u64 $1, $2;", name), "fd", "l");
    for (const uint64_t x : Bits{0, 16777217, ~0ULL, INT64_MAX, (1ULL << 63) + 1, (1ULL << 60) + (1ULL << 36) + 1}) {
      APFloat single(0.F), wide(0.0);
      single.convertFromAPInt(llvm::APInt(64, x), true, mode);
      wide.convertFromAPInt(llvm::APInt(64, x), false, mode);
      CHECK(of_integer.run({x}) == Bits{pattern(single), pattern(wide)});
    }
  }
}

TEST_CASE("Conversions to integers round, saturate and treat NaN as PTX does") {
  Lowered all = Lowered::assembly(
      "cvt.rni.s32.f32 $0, $4; cvt.rmi.s32.f32 $1, $4; cvt.rpi.u32.f32 $2, $4; cvt.rzi.s64.f32 $3, $4;", "rrrl", "f");
  CHECK(all.run({f32(2.5)}) == Bits{2, 2, 3, 2});
  CHECK(all.run({f32(-1.5)}) == Bits{0xfffffffe, 0xfffffffe, 0, ~0ULL});
  CHECK(all.run({f32(1e20F)}) == Bits{INT32_MAX, INT32_MAX, UINT32_MAX, INT64_MAX});
  CHECK(all.run({f32(NAN)}) == Bits{0, 0, 0, 1ULL << 63});
  CHECK(result_of("cvt.rzi.s32.f32 $0, 1e20;", "r", "", {}) == INT32_MAX);
  CHECK(result_of("cvt.rzi.s8.f16 $0, $1;", "h", "h", {f16(-300)}) == 0xff80);
  CHECK(result_of("cvt.rpi.s32.f32 $0, $1;", "r", "f", {f32(1e-40F)}) == 1);
  CHECK(result_of("cvt.rpi.ftz.s32.f32 $0, $1;", "r", "f", {f32(1e-40F)}) == 0);
  CHECK(Lowered::call("i32", "__nv_float2int_rd", {"float"}).run({f32(2.75)}) == Bits{2});
  CHECK(Lowered::call("i32", "__nv_double2uint_ru", {"double"}).run({f64(2.25)}) == Bits{3});
  CHECK(Lowered::call("i64", "__nv_llroundf", {"float"}).run({f32(2.5)}) == Bits{3});
}

TEST_CASE("Every fp8 value converts both ways, and so do the values between them") {
  for (const std::string name : {"e4m3x2", "e5m2x2"}) {
    const llvm::fltSemantics& format = name == "e4m3x2" ? APFloat::Float8E4M3FN() : APFloat::Float8E5M2();
    Lowered widen = Lowered::assembly("cvt.rn.f16x2." + name + " $0, $1;", "r", "h");
    Lowered narrow = Lowered::assembly("cvt.rn.satfinite." + name + ".f32 $0, $1, $2;", "h", "ff");
    const float largest = APFloat::getLargest(format).convertToFloat();
    for (uint64_t code = 0; code < 256; ++code) {
      INFO(name << " " << code);
      const APFloat value(format, llvm::APInt(8, code));
      const uint64_t half = widen.run({code << 8}).at(0) >> 16;
      CHECK((value.isNaN() ? (half & 0x7fff) > f16(INFINITY) : half == f16(value.convertToDouble())));
      if (!value.isFinite()) continue;
      const APFloat next(format, llvm::APInt(8, code + 1));
      const float x = value.convertToFloat(), middle = next.isFinite() ? (x + next.convertToFloat()) / 2 : 4 * x;
      const uint64_t rounded = pattern(converted(APFloat(std::clamp(middle, -largest, largest)), format));
      CHECK(narrow.run({f32(middle), f32(x)}) == Bits{rounded << 8 | code});
    }
    CHECK(narrow.run({f32(NAN), f32(0)}) == Bits{0x7f00});
  }
}

TEST_CASE("Pairs of halves compute lane by lane") {
  CHECK(result_of("cvt.rn.f16x2.f32 $0, $1, $2;", "r", "ff", {f32(1), f32(2)}) == pair(2, 1));
  CHECK(result_of("fma.rn.relu.f16x2 $0, $1, $1, $2;", "r", "rr", {pair(2, 3), pair(-5, 1)}) == pair(0, 10));
  CHECK(result_of("sub.sat.f16x2 $0, $1, $2;", "r", "rr", {pair(2, 3), pair(1.5, 1)}) == pair(0.5, 1));
  CHECK(result_of("set.lt.f16x2.f16x2 $0, $1, $2;", "r", "rr", {pair(1, 3), pair(2, 2)}) == pair(1, 0));
  CHECK(result_of("set.gtu.u32.f16x2 $0, $1, $2;", "r", "rr", {pair(1, NAN), pair(2, 2)}) == 0xffff0000);
  CHECK(result_of("{.reg .pred p, q; setp.lt.f16x2 p|q, $1, $2; selp.u32 $0, 1, 0, p; @q add.u32 $0, $0, 2;}", "r",
                  "rr", {pair(3, 1), pair(2, 2)}) == 2);
  CHECK(result_of("{.reg.b16 low,high; mov.b32 {low,high}, $1; cvt.f32.f16 $0, high;}", "f", "r", {pair(1, 7)}) ==
        f32(7));
  CHECK(result_of("max.f16x2 $0, $1, $2;", "r", "rr", {pair(NAN, 3), pair(2, 2)}) == pair(2, 3));
  CHECK(result_of("max.NaN.f16x2 $0, $1, $2;", "r", "rr", {pair(NAN, 3), pair(2, 2)}) == pair(NAN, 3));
  CHECK(result_of("mul.bf16x2 $0, $1, $1;", "r", "r", {0x40404000}) == 0x41104080);
}

TEST_CASE("Signs, classes and tf32 follow the ISA") {
  CHECK(result_of("copysign.f32 $0, $1, $2;", "f", "ff", {f32(-1), f32(3)}) == f32(-3));
  CHECK(result_of("min.xorsign.abs.f32 $0, $1, $2;", "f", "ff", {f32(-5), f32(3)}) == f32(-3));
  CHECK(result_of("cvt.rna.tf32.f32 $0, $1;", "r", "f", {0x3f801000}) == 0x3f802000);
  CHECK(result_of("cvt.rn.tf32.f32 $0, $1;", "r", "f", {0x3f801000}) == 0x3f800000);
  CHECK(result_of("cvt.rn.satfinite.f16.f32 $0, $1;", "h", "f", {f32(-1e9F)}) == f16(-65504));
  CHECK(result_of("set.gt.ftz.u32.f32 $0, $1, 0f00000000;", "r", "f", {f32(1e-40F)}) == 0);
  for (unsigned classes = 1; classes <= llvm::fcAllFlags; classes *= 2) {
    Lowered test = Lowered::call("i1", "llvm.is.fpclass.f32", {"float", "i32 " + std::to_string(classes)});
    for (const float x : {0.F, -0.F, 1e-40F, -1e-40F, 1.F, -1.F, INFINITY, -INFINITY, NAN})
      CHECK(test.run({f32(x)}) == Bits{APFloat(x).classify() == classes});
  }
}

TEST_CASE("The maths functions have their values, and write those that go through pointers") {
  CHECK(Lowered::call("float", "__nv_fast_expf", {"float"}).run({f32(0)}) == Bits{f32(1)});
  CHECK(Lowered::call("double", "__nv_erf", {"double"}).run({f64(0.5)}) == Bits{f64(std::erf(0.5))});
  CHECK(Lowered::call("float", "__nv_rnorm3df", {"float", "float", "float"}).run({f32(0), f32(0), f32(-4)}) ==
        Bits{f32(0.25)});
  CHECK(Lowered::call("i32", "__nv_isinfd", {"double"}).run({f64(INFINITY)}) == Bits{1});
  CHECK(Lowered::call("i32", "__nv_signbitf", {"float"}).run({f32(-0.F)}) == Bits{1});
  CHECK(Lowered::call("double", "__nv_hiloint2double", {"i32", "i32"}).run({0x40000000, 1}) ==
        Bits{0x4000000000000001});

  Lowered split = Lowered::call("double", "__nv_frexp", {"double", "ptr"});
  Lowered scale = Lowered::call("double", "__nv_ldexp", {"double", "i32"});
  Lowered next = Lowered::call("double", "__nv_nextafter", {"double", "double"});
  for (const double x : {0.0, 1.0, -0.3, 5e-324, 1e-310, DBL_MAX, HUGE_VAL}) {
    int exponent = 0;
    CHECK(split.run({f64(x), 64}) == Bits{f64(std::frexp(x, &exponent))});
    CHECK(split.memory.at(64) == static_cast<uint32_t>(exponent));
    for (const int by : {-1000, 0, 7, 2000, INT32_MAX})
      CHECK(scale.run({f64(x), static_cast<uint32_t>(by)}) == Bits{f64(std::ldexp(x, by))});
    for (const double y : {-1.0, 1.0}) CHECK(next.run({f64(x), f64(y)}) == Bits{f64(std::nextafter(x, y))});
  }
  Lowered parts = Lowered::call("float", "__nv_modff", {"float", "ptr"});
  CHECK(parts.run({f32(-2.25), 64}) == Bits{f32(-0.25)});
  CHECK(parts.memory.at(64) == f32(-2));
  Lowered both = Lowered::call("void", "__nv_fast_sincosf", {"float", "ptr", "ptr"});
  both.run({f32(0), 64, 68});
  CHECK(both.memory == std::map<uint64_t, uint64_t>{{64, f32(0)}, {68, f32(1)}});
}

}  // namespace kv::test
