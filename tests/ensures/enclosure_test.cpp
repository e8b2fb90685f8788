// A refutation rests on these bounds, so each must hold every value that its function takes.
#include "refute/bounded/enclosure.hpp"

#include <cmath>
#include <random>

#include "execute/interpreter/arithmetic.hpp"
#include "refute/bounded/functions.hpp"
#include "support/catch.hpp"

namespace kv::ensures_bounded {
namespace {

// Calls `visit` with the name, the arity and the host's version of each function from floats to floats.
template <class Visit>
void for_each_real_function(const Visit& visit) {
  for (size_t i = 0; i < ir::math_functions().size(); ++i) {
    const ir::MathFunction& function = ir::math_functions()[i];
    if (function.signature != ir::MathFunction::Signature::Float || function.name == "fma") continue;
    const ir::Expr call{ir::Op::Math, ir::Type::F64, {{ir::Op::Constant, ir::Type::F64}}, i};
    INFO(function.name);
    visit(function.name, function.arity, interpreter::operation_for(call).math);
  }
}

TEST_CASE("the bounds of a function hold its values between the ends of its operands") {
  for_each_real_function([](std::string_view name, int arity, HostFunction host) {
    if (name == "fmod" || name == "copysign") return;
    std::mt19937_64 random(1);
    const auto eighths = [&](int count) { return static_cast<double>(random() % count) / 8; };
    int bounded = 0, escaped = 0;
    for (int trial = 0; trial < 400; ++trial) {
      std::vector<Enclosure> operands(arity);
      for (Enclosure& operand : operands) {
        operand.low = eighths(48) - 3;
        operand.high = operand.low + eighths(trial % 2 == 0 ? 3 : 40);
      }
      const MaybeEnclosure result = enclose_call(name, host, operands);
      if (!result) continue;
      ++bounded;
      const auto inside = [&](Enclosure ends) { return ends.low + (ends.high - ends.low) * eighths(9); };
      for (int point = 0; point < 20; ++point) {
        const double value = host(inside(operands.front()), inside(operands.back()), 0);
        escaped += value >= result->low && value <= result->high ? 0 : 1;
      }
    }
    CHECK(bounded > 40);
    CHECK(escaped == 0);
  });
}

TEST_CASE("a function of fractions agrees with the host, whether it is exact or bounded") {
  for_each_real_function([](std::string_view name, int arity, HostFunction host) {
    int compared = 0, wrong = 0;
    for (const double a : {-8.0, -2.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 8.0, 100.0}) {
      for (const double b : {-2.0, 0.5, 3.0}) {
        const double expected = host(a, b, 0), slack = 1e-9 * (1 + std::abs(expected));
        if (!std::isfinite(expected)) continue;
        Reals reals(1'000'000);
        std::vector<Real> operands = {reals.constant(a), reals.constant(b)};
        operands.resize(arity);
        const Real result = apply_function(reals, name, host, operands);
        ++compared;
        const bool agrees = reals.compare(result, reals.constant(expected - slack)) > 0 &&
                            reals.compare(result, reals.constant(expected + slack)) < 0;
        wrong += agrees ? 0 : 1;
      }
    }
    CHECK(compared >= 12);
    CHECK(wrong == 0);
  });
}

}  // namespace
}  // namespace kv::ensures_bounded
