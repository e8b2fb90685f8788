// Integer instructions against the definitions in the PTX ISA, at the edges of their types.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

using u32 = uint32_t;
using u64 = uint64_t;
__extension__ using i128 = __int128;

int64_t s32(u64 value) { return static_cast<int32_t>(value); }
int64_t s64(u64 value) { return static_cast<int64_t>(value); }
int64_t signed_field(u64 value, int start, int length) { return s64(value << (64 - start - length)) >> (64 - length); }

const Bits kWords = {0, 1, 0x7fffffff, 0x80000000, 0xffffffff, 0x00800001, 0x9a7f80c3};
const Bits kLongs = {0, 1, INT64_MAX, 1ULL << 63, ~0ULL, 0xffffffff, 0xc001d00d12345678};
const Bits kAmounts = {0, 1, 7, 31, 32, 33, 255, 0x104};

// On every choice of one value from each list.
void agrees(Lowered lowered, const std::vector<Bits>& ranges, u64 mask,
            const std::function<u64(const Bits&)>& defined) {
  std::vector<Bits> all = {{}};
  for (const Bits& range : ranges) {
    std::vector<Bits> longer;
    for (const Bits& start : all) {
      for (const u64 value : range) longer.emplace_back(start).push_back(value);
    }
    all = longer;
  }
  for (const Bits& x : all) {
    CAPTURE(x);
    REQUIRE(lowered.run(x) == Bits{defined(x) & mask});
  }
}

// The ranges tell the registers' sizes.
void defines(const std::string& mnemonic, const std::vector<Bits>& ranges,
             const std::function<u64(const Bits&)>& defined, const std::string& output = "r") {
  CAPTURE(mnemonic);
  std::string text = mnemonic + " $0", inputs;
  for (const Bits& range : ranges) {
    inputs += range == kLongs ? 'l' : 'r';
    text += ", $" + std::to_string(inputs.size());
  }
  agrees(Lowered::assembly(text + ";", output, inputs), ranges, output == "r" ? UINT32_MAX : ~0ULL, defined);
}

u64 bit_field(u64 a, u64 b, u64 c, bool is_signed) {
  const u64 position = b & 0xff, length = c & 0xff;
  const u64 sign = is_signed && length > 0 ? a >> std::min<u64>(position + length - 1, 31) & 1 : 0;
  u64 d = 0;
  for (u64 i = 0; i < 32; ++i) d |= (i < length && position + i < 32 ? a >> (position + i) & 1 : sign) << i;
  return d;
}

u64 permuted(u64 a, u64 b, u64 selector) {
  u64 d = 0;
  for (int i = 0; i < 4; ++i) {
    const u64 byte = (b << 32 | a) >> 8 * (selector >> 4 * i & 7) & 0xff;
    d |= ((selector >> 4 * i & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return d;
}

}  // namespace

TEST_CASE("PTX's integer arithmetic wraps, saturates and widens as defined") {
  const std::vector<Bits> two = {kWords, kWords}, three = {kWords, kWords, {0, 0xfffffff0}}, longs = {kLongs, kLongs};
  defines("add.s32", two, [](auto x) { return x[0] + x[1]; });
  defines("sub.sat.s32", two, [](auto x) { return std::clamp<int64_t>(s32(x[0]) - s32(x[1]), INT32_MIN, INT32_MAX); });
  defines("add.u16x2", two, [](auto x) { return ((x[0] >> 16) + (x[1] >> 16)) << 16 | ((x[0] + x[1]) & 0xffff); });
  defines("mul.hi.s32", two, [](auto x) { return s32(x[0]) * s32(x[1]) >> 32; });
  defines(
      "mul.wide.s32", two, [](auto x) { return s32(x[0]) * s32(x[1]); }, "l");
  defines(
      "mul.wide.u32", two, [](auto x) { return x[0] * x[1]; }, "l");
  defines(
      "mul.hi.s64", longs, [](auto x) { return i128{s64(x[0])} * s64(x[1]) >> 64; }, "l");
  defines(
      "mul.hi.u64", longs,
      [](auto x) { return (i128{x[0]} * (x[1] >> 32) + (i128{x[0]} * (x[1] & UINT32_MAX) >> 32)) >> 32; }, "l");
  defines("mad.hi.u32", three, [](auto x) { return (x[0] * x[1] >> 32) + x[2]; });
  defines("mul24.hi.s32", two, [](auto x) { return signed_field(x[0], 0, 24) * signed_field(x[1], 0, 24) >> 16; });
  defines("mad24.lo.u32", three, [](auto x) { return (x[0] & 0xffffff) * (x[1] & 0xffffff) + x[2]; });
  defines("sad.s32", three, [](auto x) { return x[2] + std::abs(s32(x[0]) - s32(x[1])); });
  defines("abs.s32", {kWords}, [](auto x) { return std::abs(s32(x[0])); });
  defines("min.u32", two, [](auto x) { return std::min(x[0], x[1]); });
  defines("min.relu.s32", two, [](auto x) { return std::max<int64_t>(0, std::min(s32(x[0]), s32(x[1]))); });
  defines("rem.s32", {kWords, {3, 0xfffffffd}}, [](auto x) { return s32(x[0]) % s32(x[1]); });
  defines("slct.u32.s32", {{1}, {2}, kWords}, [](auto x) { return s32(x[2]) >= 0 ? 1 : 2; });
  defines("set.lo.u32.u32", two, [](auto x) { return x[0] < x[1] ? -1 : 0; });
  defines("set.le.u32.s32", two, [](auto x) { return s32(x[0]) <= s32(x[1]) ? -1 : 0; });
}

TEST_CASE("PTX's dot products and video instructions work on each lane") {
  const std::vector<Bits> three = {kWords, kWords, {5}};
  const auto sum = [](int lanes, const std::function<int64_t(int)>& term) {
    int64_t total = 0;
    for (int i = 0; i < lanes; ++i) total += term(i);
    return total;
  };
  defines("dp4a.u32.s32", three, [&](auto x) {
    return 5 + sum(4, [&](int i) { return s64(x[0] >> 8 * i & 0xff) * signed_field(x[1], 8 * i, 8); });
  });
  defines("dp2a.hi.s32.u32", three, [&](auto x) {
    return 5 + sum(2, [&](int i) { return signed_field(x[0], 16 * i, 16) * s64(x[1] >> (16 + 8 * i) & 0xff); });
  });
  defines("vadd4.s32.s32.s32.sat", three, [&](auto x) {
    return sum(4, [&](int i) {
      return (std::clamp<int64_t>(signed_field(x[0], 8 * i, 8) + signed_field(x[1], 8 * i, 8), -128, 127) & 0xff)
             << 8 * i;
    });
  });
  defines("vabsdiff2.u32.u32.u32.add", three, [&](auto x) {
    return 5 + sum(2, [&](int i) { return std::abs(s64(x[0] >> 16 * i & 0xffff) - s64(x[1] >> 16 * i & 0xffff)); });
  });
  defines("vset2.s32.s32.gt", three, [&](auto x) {
    return sum(
        2, [&](int i) { return int64_t{signed_field(x[0], 16 * i, 16) > signed_field(x[1], 16 * i, 16)} << 16 * i; });
  });
}

TEST_CASE("PTX's carry flag links the words of a sum") {
  for (const std::string kind : {"add", "sub"}) {
    const std::string text = fmt::format(
        "{{ .reg .u32 a<2>, b<2>; mov.b64 {{a0, a1}}, $1; mov.b64 {{b0, b1}}, $2; {0}.cc.u32 a0, a0, b0; {0}c.cc.u32 "
        "a1, a1, b1; {0}c.u32 a0, 0, 0; mov.b64 $0, {{a1, a0}}; }}",
        kind);
    agrees(Lowered::assembly(text, "l", "ll"), {kLongs, kLongs}, ~0ULL,
           [&](auto x) { return (kind == "add" ? i128{x[0]} + x[1] : i128{x[0]} - x[1]) >> 32; });
  }
}

TEST_CASE("PTX's shifts and bit fields take any amount") {
  const std::vector<Bits> shift = {kWords, kAmounts}, funnel = {{0x9a7f80c3}, {0xc0ffee11}, kAmounts};
  defines("shl.b32", shift, [](auto x) { return x[0] << std::min<u64>(x[1], 32); });
  defines("shr.u32", shift, [](auto x) { return x[0] >> std::min<u64>(x[1], 32); });
  defines(
      "shr.s64", {kLongs, kAmounts}, [](auto x) { return s64(x[0]) >> std::min<u64>(x[1], 63); }, "l");
  defines("shf.l.clamp.b32", funnel, [](auto x) { return (x[1] << 32 | x[0]) << std::min<u64>(x[2], 32) >> 32; });
  defines("shf.r.wrap.b32", funnel, [](auto x) { return (x[1] << 32 | x[0]) >> (x[2] & 31); });
  defines("bfe.u32", {{0x9a7f80c3}, kAmounts, kAmounts}, [](auto x) { return bit_field(x[0], x[1], x[2], false); });
  defines("bfe.s32", {{0x9a7f80c3, 0x7fffff3c}, kAmounts, kAmounts},
          [](auto x) { return bit_field(x[0], x[1], x[2], true); });
  defines("bfi.b32", {{0x9a7f80c3}, {0x55aa55aa}, kAmounts, kAmounts}, [](auto x) {
    u64 f = x[1];
    for (u64 i = 0, at = x[2] & 0xff; i < (x[3] & 0xff) && at < 32; ++i, ++at)
      f = (f & ~(1ULL << at)) | (x[0] >> i & 1) << at;
    return f;
  });
  defines("bmsk.wrap.b32", {kAmounts, kAmounts}, [](auto x) { return ((1ULL << (x[1] & 31)) - 1) << (x[0] & 31); });
  defines("szext.clamp.s32", shift, [](auto x) { return bit_field(x[0], 0, std::min<u64>(x[1], 32), true); });
}

TEST_CASE("PTX counts, finds and permutes bits as defined") {
  defines("popc.b64", {kLongs}, [](auto x) { return std::popcount(x[0]); });
  defines("bfind.u64", {kLongs}, [](auto x) { return std::bit_width(x[0]) - 1; });
  defines("bfind.shiftamt.s32", {kWords}, [](auto x) {
    const auto size = static_cast<u32>(s32(x[0]) < 0 ? ~x[0] : x[0]);
    return size == 0 ? -1 : std::countl_zero(size);
  });
  defines("brev.b32", {kWords}, [](auto x) { return llvm::reverseBits(static_cast<u32>(x[0])); });
  defines("prmt.b32", {{0x9a7f80c3}, {0x01f2e364}, {0x3210, 0x7531, 0x89ae, 0xfc60}},
          [](auto x) { return permuted(x[0], x[1], x[2]); });
  defines("prmt.b32.f4e", {{0x9a7f80c3}, {0x01f2e364}, kAmounts},
          [](auto x) { return (x[1] << 32 | x[0]) >> 8 * (x[2] & 3); });
  agrees(Lowered::assembly("lop3.b32 $0, $1, $2, $3, 0x1A;", "r", "rrr"), {{0xf0f0}, {0xcccc}, {0xaaaa}}, 0xffff,
         [](auto) { return 0x1a1a; });

  // The ISA's own examples.
  Lowered find = Lowered::assembly("fns.b32 $0, 0xaaaaaaaa, $1, $2;", "r", "rr");
  CHECK(find.run({3, 1}) == Bits{3});
  CHECK(find.run({3, 0xffffffff}) == Bits{3});
  CHECK(find.run({2, 1}) == Bits{3});
  CHECK(find.run({2, 0xffffffff}) == Bits{1});
  CHECK(find.run({2, 0}) == Bits{0xffffffff});
  CHECK(find.run({28, 3}) == Bits{0xffffffff});
}

TEST_CASE("cvt between integers cuts, extends and saturates") {
  defines("cvt.s8.s32", {kWords}, [](auto x) { return signed_field(x[0], 0, 8); });
  defines(
      "cvt.u64.s16", {kWords}, [](auto x) { return signed_field(x[0], 0, 16); }, "l");
  defines("cvt.sat.u8.s32", {kWords}, [](auto x) { return std::clamp<int64_t>(s32(x[0]), 0, 255); });
  defines("cvt.sat.s16.s32", {kWords}, [](auto x) { return std::clamp<int64_t>(s32(x[0]), INT16_MIN, INT16_MAX); });
  defines("cvt.sat.s32.u32", {kWords}, [](auto x) { return std::min<u64>(x[0], INT32_MAX); });
  defines("cvt.sat.u32.s32", {kWords}, [](auto x) { return std::max<int64_t>(s32(x[0]), 0); });
}

TEST_CASE("The integer functions of libdevice and LLVM have their values") {
  const auto calls = [](const std::string& callee, const std::vector<Bits>& ranges,
                        const std::function<u64(const Bits&)>& defined) {
    CAPTURE(callee);
    agrees(Lowered::call("i32", callee, std::vector<std::string>(ranges.size(), "i32")), ranges, UINT32_MAX, defined);
  };
  const std::vector<Bits> two = {kWords, kWords};
  calls("__nv_umulhi", two, [](auto x) { return x[0] * x[1] >> 32; });
  calls("__nv_mul24", two, [](auto x) { return signed_field(x[0], 0, 24) * signed_field(x[1], 0, 24); });
  calls("__nv_min", two, [](auto x) { return std::min(s32(x[0]), s32(x[1])); });
  calls("__nv_umax", two, [](auto x) { return std::max(x[0], x[1]); });
  calls("__nv_hadd", two, [](auto x) { return (s32(x[0]) + s32(x[1])) >> 1; });
  calls("__nv_urhadd", two, [](auto x) { return (x[0] + x[1] + 1) >> 1; });
  calls("__nv_byte_perm", {{0x9a7f80c3}, {0x01f2e364}, {0x89ae}}, [](auto x) { return permuted(x[0], x[1], 0x0126); });
  calls("llvm.bswap.i32", {kWords}, [](auto x) { return permuted(x[0], 0, 0x0123); });
  calls("llvm.fshl.i32", {{0x9a7f80c3}, {0xc0ffee11}, kAmounts},
        [](auto x) { return (x[0] << 32 | x[1]) << (x[2] & 31) >> 32; });
  calls("llvm.nvvm.fshr.clamp.i32", {{0x9a7f80c3}, {0xc0ffee11}, kAmounts},
        [](auto x) { return (x[0] << 32 | x[1]) >> std::min<u64>(x[2], 32); });
  calls("llvm.sadd.sat.i32", two,
        [](auto x) { return std::clamp<int64_t>(s32(x[0]) + s32(x[1]), INT32_MIN, INT32_MAX); });
  calls("llvm.usub.sat.i32", two, [](auto x) { return x[0] > x[1] ? x[0] - x[1] : 0; });
  agrees(Lowered::call("i32", "llvm.cttz.i32", {"i32", "i1 false"}), {kWords}, ~0ULL,
         [](auto x) { return std::countr_zero(static_cast<u32>(x[0])); });

  for (const std::string name : {"sadd", "ssub", "smul", "uadd", "usub", "umul"}) {
    Lowered lowered = Lowered::call("{i64, i1}", "llvm." + name + ".with.overflow.i64", {"i64", "i64"});
    const auto expected = [&](auto a, auto b) {
      const bool overflows = name.ends_with("add")   ? __builtin_add_overflow(a, b, &a)
                             : name.ends_with("sub") ? __builtin_sub_overflow(a, b, &a)
                                                     : __builtin_mul_overflow(a, b, &a);
      return Bits{static_cast<u64>(a), overflows};
    };
    for (const u64 a : kLongs) {
      for (const u64 b : kLongs)
        CHECK(lowered.run({a, b}) == (name[0] == 's' ? expected(s64(a), s64(b)) : expected(a, b)));
    }
  }
}

}  // namespace kv::test
