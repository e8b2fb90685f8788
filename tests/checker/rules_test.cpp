// Each rule of arithmetic: the steps that it accepts, the near misses that it rejects, and that what it gives is true.
#include "checker/logic/rules.hpp"

#include <random>

#include "checker/logic/arithmetic.hpp"
#include "checker/logic/traversal.hpp"
#include "support/catch.hpp"

namespace kv::logic {
namespace {

constexpr Function kX = {Role::Cell, 0}, kY = {Role::Cell, 1}, kZ = {Role::Cell, 2};
constexpr Function kF = {Role::Value, 1, 0}, kG = {Role::Value, 1, 1};

struct Variables {
  Store store;
  Term x = store.apply(kX), y = store.apply(kY), z = store.apply(kZ);

  Substitution at(int a, int b, int c) {
    Substitution values;
    values.bind(x, store.constant(a));
    values.bind(y, store.constant(b));
    values.bind(z, store.constant(c));
    return values;
  }

  // False nowhere in a cube around 0. An operand of `div` that is out of its domain may leave it undecided.
  bool is_valid(const Clause& clause) {
    constexpr int kReach = 5;
    const Formula disjunction = store.any(clause);
    for (int a = -kReach; a <= kReach; ++a) {
      for (int b = -kReach; b <= kReach; ++b) {
        for (int c = -kReach; c <= kReach; ++c) {
          if (at(a, b, c)(disjunction).is_false()) return false;
        }
      }
    }
    return true;
  }
};

Formula no_premises(const Step&) { throw BadStep("no such premise"); }

TEST_CASE_METHOD(Variables, "accepted steps give clauses that hold of all integers") {
  const Formula both = nonnegative(x) && nonnegative(y);
  std::vector<Step> steps = {
      {Rule::Part, {both, nonnegative(y)}},
      {Rule::Whole, {both}},
      {Rule::Whole, {store.truth(true)}},
      {Rule::Farkas, {less(x, y), less(y, z), at_most(z, x)}, {1, 1, 1}},
      {Rule::Farkas, {nonnegative(x * 2 - 1), nonnegative(x * -2 + 1)}, {1, 1}},  // by rounding
      {Rule::Farkas, {nonnegative(x * y - z * 3), nonnegative(z - 1), !nonnegative(x * y - 3)}, {1, 3, 1}},
      {Rule::Product, {nonnegative(x - 1), !nonnegative(y + z)}},
      {Rule::Definition, {}, {}, {quotient(x, y)}},
      {Rule::Definition, {}, {}, {remainder(x + z, store.constant(3))}},
      {Rule::Definition, {}, {}, {choice(less(x, y), x, z)}},
      {Rule::Definition, {}, {}, {bit_and(x, y)}},
      {Rule::Definition, {}, {}, {bit_xor(x, y)}},
      {Rule::Definition, {}, {}, {bit_xor(x, store.constant(-6))}},
      {Rule::Congruence, {}, {}, {bit_and(x, y), bit_and(z, y)}},
      {Rule::Congruence, {}, {}, {store.apply(kF, {x}), store.apply(kF, {y})}},
      {Rule::NestedQuotient, {}, {}, {x * 7, y, z}},
  };
  for (int order = 0; order < 6; ++order) {
    steps.push_back({Rule::XorMatch, {}, {order, 5 - order}, {bit_xor(x, y), bit_xor(z, y + 1)}});
    steps.push_back({Rule::XorHigh, {}, {order, order % 3}, {bit_xor(x, y)}});
  }
  for (const Step& step : steps) {
    INFO(name(step.rule));
    CHECK(is_valid(conclusion(step, {}, no_premises)));
  }
  CHECK_FALSE(is_valid({nonnegative(x * y), !nonnegative(x)}));
}

TEST_CASE_METHOD(Variables, "near misses are rejected, each for its own reason") {
  const Formula both = nonnegative(x) && nonnegative(y);
  const std::vector<std::pair<Step, std::string>> misses = {
      {{Rule::Part, {both, nonnegative(z)}}, "that is no part of it"},
      {{Rule::Part, {both, !nonnegative(x)}}, "that is no part of it"},
      {{Rule::Part, {!both, nonnegative(x)}}, "`part` needs a conjunction"},
      {{Rule::Part, {both}}, "wrong number of operands"},
      {{Rule::Whole, {!both}}, "`whole` needs a conjunction"},
      {{Rule::Whole, {nonnegative(x)}}, "`whole` needs a conjunction"},
      {{Rule::Farkas, {at_most(x, y), at_most(y, x)}, {1, 1}}, "the weighted sum is not a negative constant"},
      {{Rule::Farkas, {less(x, y), less(y, x)}, {1, 2}}, "the weighted sum is not a negative constant"},
      {{Rule::Farkas, {less(x, y), less(y, x)}, {0, 0}}, "the weighted sum is not a negative constant"},
      {{Rule::Farkas, {nonnegative(x - 1), nonnegative(x)}, {1, -1}}, "a weight is negative"},
      {{Rule::Farkas, {less(x, y), less(y, x)}, {1}}, "`farkas` needs one weight an inequality"},
      {{Rule::Farkas}, "`farkas` needs one weight an inequality"},
      {{Rule::Farkas, {both}, {1}}, "`farkas` needs inequalities"},
      {{Rule::Product, {both, nonnegative(z)}}, "`product` needs inequalities"},
      {{Rule::Definition, {}, {}, {x}}, "that term has no definition"},
      {{Rule::Definition, {}, {}, {quotient(x, y) * 2}}, "that term has no definition"},
      {{Rule::Congruence, {}, {}, {store.apply(kF, {x}), store.apply(kG, {x})}}, "the functions differ"},
      {{Rule::Congruence, {}, {}, {store.apply(kF, {x}), store.apply(kF, {x, y})}}, "the functions differ"},
      {{Rule::Congruence, {}, {}, {quotient(x, y), remainder(x, y)}}, "the functions differ"},
      {{Rule::Congruence, {}, {}, {choice(both, x, y), choice(less(x, z), x, y)}}, "the functions differ"},
      {{Rule::Congruence, {}, {}, {x + 1, x}}, "`congruence` needs atoms"},
      {{Rule::NestedQuotient, {}, {}, {x, y}}, "wrong number of operands"},
      {{Rule::XorMatch, {}, {0, 0}, {bit_xor(x, y), bit_and(x, y)}}, "that term is no exclusive or"},
      {{Rule::XorMatch, {}, {0, 6}, {bit_xor(x, y), bit_xor(x, z)}}, "an index is out of range"},
      {{Rule::XorHigh, {}, {0, 65}, {bit_xor(x, y)}}, "an index is out of range"},
      {{Rule::XorHigh, {}, {0, 3}, {bit_and(x, y)}}, "that term is no exclusive or"},
      {{Rule::Goal, {both}}, "no such premise"},
  };
  for (const auto& miss : misses) {
    INFO(name(miss.first.rule));
    CHECK_THROWS_WITH(conclusion(miss.first, {}, no_premises), miss.second);
  }
}

TEST_CASE_METHOD(Variables, "resolve follows its citations and does not search") {
  const Formula p = nonnegative(x);
  const Formula q = nonnegative(y);
  const std::vector<Clause> earlier = {{p, q}, {!p, q}, {!q}};
  const auto resolved = [&](Clause claim, std::vector<Integer> cited) {
    return conclusion({Rule::Resolve, std::move(claim), std::move(cited)}, earlier, no_premises);
  };
  CHECK(resolved({q}, {0, 1}) == Clause{q});
  CHECK(resolved({}, {2, 0, 1}).empty());
  CHECK_THROWS_WITH(resolved({}, {0, 1, 2}), "a cited clause has two open literals");
  CHECK_THROWS_WITH(resolved({}, {2, 0}), "the cited clauses reach no conflict");
  CHECK_THROWS_WITH(resolved({!p}, {1}), "the cited clauses reach no conflict");
  CHECK_THROWS_WITH(resolved({q}, {0, 3}), "an index is out of range");
  CHECK_THROWS_WITH(resolved({q}, {-1}), "an index is out of range");
  CHECK_THROWS_WITH(replay({}, no_premises), "the proof does not end in a contradiction");
  CHECK_THROWS_WITH(replay({{Rule::Whole, {p && q}}}, no_premises), "the proof does not end in a contradiction");
}

TEST_CASE_METHOD(Variables, "terms past the limits are refused") {
  CHECK_THROWS_WITH(store.constant(Integer(1) << 1024), "a number has more than 1024 bits");
  Term power = x * x;
  for (int i = 0; i < 3; ++i) power = power * power;
  CHECK_THROWS_WITH(power * x, "a polynomial has a degree above 16");
  const auto nest = [&] {
    for (Term term = x;;) term = store.apply(kF, {term});
  };
  CHECK_THROWS_WITH(nest(), "a term is nested too deeply");
}

TEST_CASE("simplification by ranges agrees with C++ inside the ranges") {
  std::mt19937 random(20);
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution<int>(low, high)(random); };
  for (int round = 0; round < 1500; ++round) {
    Variables v;
    Arithmetic math;
    const std::array<int, 2> low = {pick(-9, 9), pick(-9, 9)};
    const std::array<int, 2> high = {low[0] + pick(0, 9), low[1] + pick(0, 9)};
    math.narrow(v.x, {low[0], high[0]});
    math.narrow(v.y, {low[1], high[1]});
    const std::array<int, 2> point = {pick(low[0], high[0]), pick(low[1], high[1])};
    std::vector<std::pair<Term, int64_t>> pool = {{v.x, point[0]}, {v.y, point[1]}};
    for (const int constant : {pick(-8, 8), 1 << pick(0, 4), (1 << pick(0, 4)) - 1}) {
      pool.emplace_back(v.store.constant(constant), constant);
    }
    for (int depth = 0; depth < 6; ++depth) {
      const auto [a, p] = pool[pick(0, static_cast<int>(pool.size()) - 1)];
      const auto [b, q] = pool[pick(0, static_cast<int>(pool.size()) - 1)];
      if (std::abs(p) > 10000 || std::abs(q) > 10000 || degree(a) + degree(b) > 8) continue;
      std::vector<std::pair<Term, int64_t>> results = {{a + b, p + q},
                                                       {a * b, p * q},
                                                       {math.min(a, b), std::min(p, q)},
                                                       {math.abs(a), std::abs(p)},
                                                       {math.bit_and(a, b), p & q},
                                                       {math.bit_or(a, b), p | q},
                                                       {bit_xor(a, b), p ^ q},
                                                       {math.wrap(a * 9, ir::Type::I8), static_cast<int8_t>(p * 9)},
                                                       {math.wrap(a * 9, ir::Type::U8), static_cast<uint8_t>(p * 9)},
                                                       {choice(math.less(a, b), a, a + 1), p < q ? p : p + 1}};
      if (q != 0) {
        const int64_t carry = p % q != 0 && (p < 0) == (q < 0) ? 1 : 0;
        results.insert(results.end(), {{math.truncated_quotient(a, b), p / q},
                                       {math.truncated_remainder(a, b), p % q},
                                       {math.ceiling_quotient(a, b), p / q + carry}});
      }
      if (q >= 0 && q < 8)
        results.insert(results.end(),
                       {{math.shift(a, b, 7, true), p * (1 << q)}, {math.shift(a, b, 7, false), p >> q}});
      const auto [term, expected] = results[pick(0, static_cast<int>(results.size()) - 1)];
      REQUIRE(v.at(point[0], point[1], 0)(term) == v.store.constant(expected));
      REQUIRE(Interval{expected, expected}.within(math.range(term)));
      pool.emplace_back(term, expected);
    }
  }
}

}  // namespace
}  // namespace kv::logic
