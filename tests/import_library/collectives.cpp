// What the lanes of a warp compute together, against the definitions in the PTX ISA.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <random>

#include "checker/ir/ir.hpp"
#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

std::vector<Bits> for_lanes(size_t count, const std::function<Bits(uint64_t)>& of_lane) {
  std::vector<Bits> all;
  for (size_t lane = 0; lane < count; ++lane) all.push_back(of_lane(lane));
  return all;
}

// The source lane and the predicate.
Bits shuffled(const std::string& mode, int lane, int b, int c) {
  const int operand = b & 31, mask = c >> 8 & 31, limit = (lane & mask) | (c & 31 & ~mask);
  int source = (lane & mask) | (operand & ~mask);
  if (mode != "idx") source = mode == "up" ? lane - operand : (mode == "down" ? lane + operand : lane ^ operand);
  const bool is_in_range = mode == "up" ? source >= limit : source <= limit;
  return {static_cast<uint64_t>(is_in_range ? source : lane), is_in_range};
}

}  // namespace

TEST_CASE("shfl.sync reads the lane that the ISA defines, whether its last operand is constant or not") {
  for (const std::string mode : {"idx", "up", "down", "bfly"}) {
    const auto with_control = [&](const std::string& control) {
      return Lowered::assembly(
          fmt::format("{{.reg .pred p; shfl.sync.{}.b32 $0|p, $2, $3, {}, -1; selp.u32 $1, 1, 0, p;}}", mode, control),
          "rr", "rrr");
    };
    Lowered varying = with_control("$4");
    for (const int c : {0, 0x1f, 0x1800, 0x181f, 0x1807, 0x1003, 0x051f, 11}) {
      Lowered constant = with_control(std::to_string(c));
      for (const int b : {1, 9, 34}) {
        INFO(mode << " " << b << " " << c);
        const auto arguments = for_lanes(32, [&](uint64_t lane) {
          return Bits{lane, static_cast<uint64_t>(b), static_cast<uint64_t>(c)};
        });
        const auto expected =
            for_lanes(32, [&](uint64_t lane) { return shuffled(mode, static_cast<int>(lane), b, c); });
        CHECK(constant.run_warp(arguments) == expected);
        CHECK(varying.run_warp(arguments) == expected);
      }
    }
  }
}

TEST_CASE("A shuffle of CUDA's keeps its mode and width, and needs no lane number") {
  const Lowered down =
      Lowered::call("float", "llvm.nvvm.shfl.sync.down.f32", {"i32 255", "float", "i32 2", "i32 6175"});
  CHECK(down.effects() ==
        "Shuffle(i32 " + std::to_string(static_cast<int>(ir::Mode::ShuffleDown)) + ", float, i32 2, i32 8, i32 255)");
  CHECK(down.size() == 2);
}

TEST_CASE("The width of a shuffle of CUDA's must be a power of two") {
  const auto with_control = [](const std::string& control) {
    return Lowered::call("i32", "llvm.nvvm.shfl.sync.idx.i32", {"i32 -1", "i32 0", "i32 0", control});
  };
  for (const int width : {0, 12, 64}) {
    CHECK(with_control("i32 " + std::to_string((32 - width) * 256 + 31)).refusal() ==
          "a shuffle whose width is not a power of two up to 32");
  }
  CHECK(with_control("i32").effects().starts_with("Assert(i1)"));
}

TEST_CASE("redux and match cover the lanes of the mask that exist") {
  constexpr size_t kLanes = 12;
  std::mt19937 random(1);
  const auto arguments = for_lanes(kLanes, [&](uint64_t lane) {
    return Bits{random() | 0x10, lane % 2 == 0 ? 0x55555555 : 0xaaaaaaaa};
  });
  const auto as_signed = [](uint64_t a, uint64_t b) { return static_cast<int32_t>(a) < static_cast<int32_t>(b); };
  const std::map<std::string, std::function<uint64_t(uint64_t, uint64_t)>> reductions = {
      {"add.s32", [](uint64_t a, uint64_t b) { return (a + b) & UINT32_MAX; }},
      {"min.s32", [&](uint64_t a, uint64_t b) { return std::min(a, b, as_signed); }},
      {"max.s32", [&](uint64_t a, uint64_t b) { return std::max(a, b, as_signed); }},
      {"min.u32", [](uint64_t a, uint64_t b) { return std::min(a, b); }},
      {"max.u32", [](uint64_t a, uint64_t b) { return std::max(a, b); }},
      {"and.b32", std::bit_and()},
      {"or.b32", std::bit_or()},
      {"xor.b32", std::bit_xor()}};
  for (const auto& [name, combine] : reductions) {
    INFO(name);
    Bits totals = {arguments[0][0], arguments[1][0]};
    for (size_t lane = 2; lane < kLanes; ++lane) totals[lane % 2] = combine(totals[lane % 2], arguments[lane][0]);
    CHECK(Lowered::assembly("redux.sync." + name + " $0, $1, $2;", "r", "rr").run_warp(arguments) ==
          for_lanes(kLanes, [&](uint64_t lane) { return Bits{totals[lane % 2]}; }));
  }

  const std::vector<Bits> keys = {{0xffff, 7}, {0xffff, 1ULL << 40 | 7}, {0xffff, 7}};
  CHECK(Lowered::call("i32", "llvm.nvvm.match.any.sync.i64", {"i32", "i64"}).run_warp(keys) ==
        std::vector<Bits>{{5}, {2}, {5}});
  CHECK(Lowered::call("{i32, i1}", "llvm.nvvm.match.all.sync.i64p", {"i32", "i64"}).run_warp(keys)[0] == Bits{0, 0});
  CHECK(Lowered::call("{i32, i1}", "llvm.nvvm.match.all.sync.i32p", {"i32", "i32"}).run_warp(keys)[0] == Bits{7, 1});
}

TEST_CASE("Votes and lane masks have their values") {
  Lowered uniform = Lowered::call("i1", "llvm.nvvm.vote.uni.sync", {"i32 -1", "i1"});
  CHECK(uniform.run_warp({{0}, {0}})[0] == Bits{1});
  CHECK(uniform.run_warp({{0}, {1}})[0] == Bits{0});
  CHECK(Lowered::assembly("{.reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, !p, 7;}", "r", "r")
            .run_warp({{0}, {1}, {0}})[0] == Bits{5});
  Lowered masks = Lowered::assembly(
      "mov.u32 $0, %laneid; mov.u32 $1, %lanemask_lt; mov.u32 $2, %lanemask_le; mov.u32 $3, %lanemask_eq;", "rrrr", "");
  CHECK(masks.run_warp(std::vector<Bits>(32)) == for_lanes(32, [](uint64_t lane) {
          return Bits{lane, (1ULL << lane) - 1, (2ULL << lane) - 1, 1ULL << lane};
        }));
}

TEST_CASE("movmatrix transposes") {
  // Each element is 8 * row + column.
  const auto held = [](uint64_t row, uint64_t column) {
    return for_lanes(32, [=](uint64_t lane) {
      const uint64_t first = lane / 4 * row + lane % 4 * 2 * column;
      return Bits{first | (first + column) << 16};
    });
  };
  CHECK(Lowered::assembly("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "r", "r").run_warp(held(8, 1)) ==
        held(1, 8));
}

}  // namespace kv::test
