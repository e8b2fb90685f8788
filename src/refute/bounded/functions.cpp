#include "refute/bounded/functions.hpp"

#include <cmath>

namespace kv::ensures_bounded {
namespace {

constexpr int kLargestExponent = 64;

Rational floor_of(const Rational& number) {
  Integer result;
  mpz_fdiv_q(result.get_mpz_t(), number.get_num_mpz_t(), number.get_den_mpz_t());
  return {result};
}

Rational rounded(std::string_view function, const Rational& number) {
  if (function == "floor") return floor_of(number);
  if (function == "ceil") return -floor_of(-number);
  const Rational size = abs(number), raised = size + Rational(1, 2);
  Rational result = floor_of(function == "trunc" ? size : raised);
  if (function == "rint" && result == raised && result.get_num() % 2 != 0) --result;
  return sgn(number) * result;
}

std::optional<Rational> exact_root(const Rational& number, unsigned degree) {
  if (number < 0 && degree % 2 == 0) return std::nullopt;
  Rational root;
  const bool exact = mpz_root(root.get_num_mpz_t(), number.get_num_mpz_t(), degree) != 0 &&
                     mpz_root(root.get_den_mpz_t(), number.get_den_mpz_t(), degree) != 0;
  return exact ? std::optional(root) : std::nullopt;
}

std::optional<Real> whole_power(Reals& reals, Real base, const Rational& exponent) {
  if (exponent.get_den() != 1 || abs(exponent) > kLargestExponent) return std::nullopt;
  Real power = reals.constant(1);
  for (int i = 0; i < abs(exponent); ++i) power = reals.multiply(power, base);
  return exponent < 0 ? reals.divide(reals.constant(1), power) : power;
}

std::optional<Real> exact_unary(Reals& reals, std::string_view function, HostFunction host, const Rational& x) {
  if (rounds_to_integer(function)) return reals.constant(rounded(function, x));
  if (function == "sqrt" || function == "rsqrt" || function == "cbrt") {
    const std::optional<Rational> root = exact_root(x, function == "cbrt" ? 3 : 2);
    if (!root) return std::nullopt;
    return function == "rsqrt" ? reals.divide(reals.constant(1), reals.constant(*root)) : reals.constant(*root);
  }
  const int base = function == "exp2" || function == "log2" ? 2 : 10;
  if (function == "exp2" || function == "exp10") return whole_power(reals, reals.constant(base), x);
  const double near = host(x.get_d(), 0, 0);
  if ((function == "log2" || function == "log10") && std::isfinite(near)) {
    const Rational exponent = std::round(near);
    const std::optional<Real> power = whole_power(reals, reals.constant(base), exponent);
    return power && reals.known(*power) == x ? std::optional(reals.constant(exponent)) : std::nullopt;
  }
  // Of the others, those that come out as 0 or 1 here do so exactly.
  if ((x == 0 && (near == 0 || near == 1)) || (x == 1 && near == 0)) return reals.constant(near);
  return std::nullopt;
}

}  // namespace

Real apply_function(Reals& reals, std::string_view function, HostFunction host, const std::vector<Real>& operands) {
  const Real a = operands.front(), b = operands.back();
  if (function == "fma") return reals.add(reals.multiply(a, operands[1]), b);
  if (reals.is_minus_infinity(a) && (function == "exp" || function == "exp2" || function == "exp10")) return 0;
  std::optional<Real> exact;
  if (const std::optional<Rational> last = reals.known(b); last && operands.size() == 1) {
    exact = exact_unary(reals, function, host, *last);
  } else if (last && function == "pow") {
    exact = whole_power(reals, a, *last);
  }
  if (exact) return *exact;
  if (function == "fmod" && reals.is_bounded(a) && reals.is_bounded(b)) {
    const HostFunction trunc = [](double x, double, double) { return std::trunc(x); };
    return reals.add(a, reals.negate(reals.multiply(apply_function(reals, "trunc", trunc, {reals.divide(a, b)}), b)));
  }
  if (function == "copysign" && reals.is_bounded(b)) {
    return reals.compare(b, 0) < 0 ? reals.negate(reals.magnitude(a)) : reals.magnitude(a);
  }
  return reals.call(function, operands, host);
}

}  // namespace kv::ensures_bounded
