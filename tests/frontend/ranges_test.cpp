#include "language/frontend/ranges.hpp"

#include <algorithm>
#include <random>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/text.hpp"
#include "support/catch.hpp"

namespace kv::frontend {
namespace {

// Over two variables of each of two types, so small that their extremes are met often.
ir::Expr random_integer_expression(std::mt19937& random, ir::Type type, int depth) {
  using enum ir::Op;
  constexpr std::array kUnary = {Negate, Abs, BitNot};
  constexpr std::array kBinary = {Add, Subtract, Multiply, Divide, Remainder, CeilDivide, Min,
                                  Max, BitAnd,   BitOr,    BitXor, ShiftLeft, ShiftRight, WrappingAdd};
  const bool is_signed = type == ir::Type::I8;
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const auto operand = [&](ir::Type its_type) { return random_integer_expression(random, its_type, depth - 1); };
  switch (below(depth == 0 ? 2 : 8)) {
    case 0: return {.type = type, .value = below(9) - (is_signed ? 2 : 0)};
    case 1: return {.op = Read, .type = type, .symbol = below(2) + (is_signed ? 0 : 2)};
    case 2: return {kUnary.at(below(kUnary.size())), type, {operand(type)}};
    case 3: return {Convert, type, {operand(is_signed ? ir::Type::U8 : ir::Type::I8)}};
    default: return {kBinary.at(below(kBinary.size())), type, {operand(type), operand(type)}};
  }
}

}  // namespace

TEST_CASE("ranges hold every value, and foresee every fault") {
  const ir::Kernel kernel{.symbols = {{.name = "a", .type = ir::Type::I8},
                                      {.name = "b", .type = ir::Type::I8},
                                      {.name = "c", .type = ir::Type::U8},
                                      {.name = "d", .type = ir::Type::U8}}};
  std::mt19937 random(11);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  constexpr int kRounds = 4000;
  int safe = 0, faults = 0;
  for (int round = 0; round < kRounds; ++round) {
    Ranges ranges(kernel);
    std::vector<Integer> values;
    for (const ir::Symbol& variable : kernel.symbols) {
      const std::array<Integer, 3> anchors = {ir::lowest(variable.type), 0, ir::highest(variable.type)};
      std::array<Integer, 3> picks;
      for (Integer& pick : picks) {
        const Integer near = anchors.at(random() % 3) + static_cast<int>(random() % 5) - 2;
        pick = std::clamp(near, anchors[0], anchors[2]);
      }
      std::ranges::sort(picks);
      ranges.confine(static_cast<ir::SymbolId>(values.size()), {picks[0], picks[2]});
      values.push_back(picks.at(random() % 3));
    }
    const ir::Expr expr = random_integer_expression(random, round % 2 == 0 ? ir::Type::I8 : ir::Type::U8, 3);
    INFO(ir::text(kernel, expr) << " in round " << round);
    safe += ranges.may_fault(expr) ? 0 : 1;
    try {
      const Integer value = ir::Evaluator(kernel, [&](ir::SymbolId id, const auto&) { return values[id]; }).value(expr);
      const Interval interval = ranges.of(expr);
      CHECK((interval.low <= value && value <= interval.high));
    } catch (const ir::Evaluator::Undefined&) {
      ++faults;
      CHECK(ranges.may_fault(expr));
    }
  }
  CHECK(safe > kRounds / 4);
  CHECK(faults > kRounds / 10);
}

}  // namespace kv::frontend
