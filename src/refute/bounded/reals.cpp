#include "refute/bounded/reals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace kv::ensures_bounded {
namespace {

constexpr size_t kMaxNodes = 8'000'000;
constexpr size_t kMaxFractionLimbs = 256;
constexpr size_t kMaxMonomials = 200'000;
constexpr size_t kMaxMonomialDegree = 256;
constexpr int kMaxNesting = 400;
constexpr int64_t kWorkOfAFraction = 8;
constexpr std::string_view kTooLarge = "a formula is too large to compare";

}  // namespace

Real Reals::node(Kind kind, uint64_t first, uint64_t second) {
  if (nodes_.size() >= kMaxNodes) throw Stuck{"the launch computes too many numbers"};
  nodes_.push_back({kind, static_cast<uint32_t>(first), static_cast<uint32_t>(second)});
  return nodes_.size() - 1;
}

const Rational* Reals::fraction(Real real) const {
  return nodes_[real].kind == Kind::Constant ? &constants_[nodes_[real].first] : nullptr;
}

std::optional<Rational> Reals::known(Real real) const {
  return fraction(real) != nullptr ? std::optional(*fraction(real)) : std::nullopt;
}

MaybeEnclosure Reals::bounds(Real real) const {
  if (fraction(real) != nullptr) return enclose(*fraction(real));
  return nodes_[real].enclosure != 0 ? MaybeEnclosure(enclosures_[nodes_[real].enclosure]) : std::nullopt;
}

// For a number of bounded operands. If it cannot be bounded, it may not exist.
Real Reals::enclosed(Real made, const MaybeEnclosure& enclosure) {
  work_ += kWorkOfAFraction;
  if (!enclosure) return node(Kind::Undefined);
  if (enclosure->low == enclosure->high) return constant(enclosure->low);
  nodes_[made].enclosure = static_cast<uint32_t>(enclosures_.size());
  enclosures_.push_back(*enclosure);
  return made;
}

Real Reals::combine(Kind kind, Real a, Real b) {
  const Real made = node(kind, a, b);
  if (!is_bounded(a) || !is_bounded(b)) return made;
  const MaybeEnclosure x = bounds(a), y = bounds(b);
  return enclosed(made, !x || !y ? std::nullopt : kind == Kind::Sum ? enclose_sum(*x, *y) : enclose_product(*x, *y));
}

Real Reals::constant(Rational value) {
  if (value == 0) return 0;
  const size_t limbs = mpz_size(value.get_num_mpz_t()) + mpz_size(value.get_den_mpz_t());
  if (limbs > kMaxFractionLimbs) throw Stuck{"a fraction has too many digits"};
  work_ += kWorkOfAFraction * static_cast<int64_t>(limbs);
  constants_.push_back(std::move(value));
  return node(Kind::Constant, constants_.size() - 1);
}

Real Reals::of_float(double value) {
  if (std::isfinite(value)) return constant(value);
  return node(std::isnan(value) ? Kind::Undefined : value > 0 ? Kind::Infinity : Kind::MinusInfinity);
}

Real Reals::unknown() { return node(Kind::Unknown); }

// A result that is no number is an obstacle only if the clause comes to depend on it.
Real Reals::add(Real a, Real b) {
  if (is_minus_infinity(a) && is_number(b)) return a;
  if (is_minus_infinity(b) && is_number(a)) return b;
  if (!is_number(a) || !is_number(b)) return node(Kind::Undefined);
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return fraction(a) != nullptr && fraction(b) != nullptr ? constant(*fraction(a) + *fraction(b))
                                                          : combine(Kind::Sum, a, b);
}

Real Reals::multiply(Real a, Real b) {
  if (a != 0 && a == minus_one_ && nodes_[b].kind == Kind::Infinity) return node(Kind::MinusInfinity);
  const auto is_positive = [&](Real real) { return fraction(real) != nullptr && *fraction(real) > 0; };
  if (is_minus_infinity(a) && is_positive(b)) return a;
  if (is_minus_infinity(b) && is_positive(a)) return b;
  if (!is_number(a) || !is_number(b)) return node(Kind::Undefined);
  if (a == 0 || b == 0) return 0;
  return fraction(a) != nullptr && fraction(b) != nullptr ? constant(*fraction(a) * *fraction(b))
                                                          : combine(Kind::Product, a, b);
}

Real Reals::divide(Real a, Real b) {
  if (b == 0) return node(Kind::Undefined);
  return multiply(a, fraction(b) != nullptr ? constant(1 / *fraction(b)) : call("reciprocal", {b}, nullptr));
}

Real Reals::extreme(bool greatest, Real a, Real b) {
  const Kind neutral = greatest ? Kind::MinusInfinity : Kind::Infinity;
  if (nodes_[a].kind == neutral || nodes_[b].kind == neutral) return nodes_[a].kind == neutral ? b : a;
  if (const std::optional<int> sign = order_by_bounds(a, b)) return (*sign > 0) == greatest ? a : b;
  return call(greatest ? "max" : "min", {a, b}, nullptr);
}

Real Reals::call(std::string_view function, const std::vector<Real>& operands, HostFunction host) {
  if (!std::ranges::all_of(operands, [&](Real each) { return is_number(each); })) return node(Kind::Undefined);
  calls_.push_back({function, operands});
  const Real made = node(Kind::Call, calls_.size() - 1);
  if (!std::ranges::all_of(operands, [&](Real each) { return is_bounded(each); })) return made;
  std::vector<Enclosure> enclosures;
  for (const Real operand : operands) {
    const MaybeEnclosure each = bounds(operand);
    if (!each) return node(Kind::Undefined);
    enclosures.push_back(*each);
  }
  return enclosed(made, enclose_call(function, host, enclosures));
}

// The first call that was seen with this function and equal operands.
uint32_t Reals::canonical_call(uint32_t call, int depth) {
  if (const auto found = canonical_calls_.find(call); found != canonical_calls_.end()) return found->second;
  const Call& called = calls_[nodes_[call].first];
  std::vector<Polynomial> operands;
  operands.reserve(called.operands.size());
  for (const Real operand : called.operands) operands.push_back(expanded(operand, depth + 1));
  if (called.function == "min" || called.function == "max") std::sort(operands.begin(), operands.end());
  return canonical_calls_[call] =
             calls_by_meaning_.try_emplace({called.function, std::move(operands)}, call).first->second;
}

// Sums are opened from the newest node down, so a long chain of them needs no recursion and a shared one is seen once.
Reals::Polynomial Reals::expanded(Real real, int depth) {
  if (depth > kMaxNesting) throw Undecided{{std::string(kTooLarge)}};
  Polynomial result;
  std::map<uint32_t, Rational, std::greater<>> pending = {{static_cast<uint32_t>(real), 1}};
  while (!pending.empty()) {
    auto entry = pending.extract(pending.begin());
    const Node top = nodes_[entry.key()];
    const Rational& weight = entry.mapped();
    work_ += kWorkOfAFraction;
    switch (top.kind) {
      case Kind::Constant: result[{}] += weight * constants_[top.first]; break;
      case Kind::Unknown: result[{entry.key()}] += weight; break;
      case Kind::Call: result[{canonical_call(entry.key(), depth)}] += weight; break;
      case Kind::Sum:
        pending[top.first] += weight;
        pending[top.second] += weight;
        break;
      case Kind::Product: {
        const Polynomial left = expanded(top.first, depth + 1);
        const Polynomial right = top.first == top.second ? left : expanded(top.second, depth + 1);
        work_ += kWorkOfAFraction * static_cast<int64_t>(left.size() * right.size());
        if (left.size() * right.size() > kMaxMonomials || work_ > work_limit_)
          throw Undecided{{std::string(kTooLarge)}};
        for (const auto& [a, x] : left) {
          for (const auto& [b, y] : right) {
            if (a.size() + b.size() > kMaxMonomialDegree) throw Undecided{{std::string(kTooLarge)}};
            std::vector<uint32_t> monomial(a.size() + b.size());
            std::ranges::merge(a, b, monomial.begin());
            result[std::move(monomial)] += weight * x * y;
          }
        }
        break;
      }
      case Kind::Infinity:
      case Kind::MinusInfinity:
      case Kind::Undefined: require_number(entry.key());
    }
  }
  std::erase_if(result, [](const auto& term) { return term.second == 0; });
  return result;
}

void Reals::require_number(Real real) const {
  if (is_number(real)) return;
  throw Stuck{"a value is no real number, or has no bounds: it comes from an infinity, a NaN or a division by 0"};
}

Undecided Reals::undecided(Real real) const {
  return {{is_bounded(real) ? "a result of maths functions is too close to a threshold to tell its side"
                            : "a comparison depends on the contents, or the two sides differ as formulas"}};
}

// If its formula reduces to a fraction.
Rational Reals::value(Real real) {
  if (const Rational* number = fraction(real)) return *number;
  const Polynomial polynomial = expanded(real, 0);
  if (polynomial.empty()) return 0;
  if (polynomial.size() > 1 || !polynomial.begin()->first.empty()) throw undecided(real);
  return polynomial.begin()->second;
}

std::optional<int> Reals::order_by_bounds(Real a, Real b) const {
  if (a == b && is_number(a)) return 0;
  if (fraction(a) != nullptr && fraction(b) != nullptr) return cmp(*fraction(a), *fraction(b));
  if (!is_bounded(a) || !is_bounded(b)) return std::nullopt;
  const MaybeEnclosure x = bounds(a), y = bounds(b);
  if (!x || !y || (x->low <= y->high && y->low <= x->high)) return std::nullopt;
  return x->low > y->high ? 1 : -1;
}

int Reals::compare(Real a, Real b) {
  const auto beyond = [&](Real real) {
    const Kind kind = nodes_[real].kind;
    if (kind == Kind::Undefined) require_number(real);
    return kind == Kind::Infinity ? 1 : kind == Kind::MinusInfinity ? -1 : 0;
  };
  if (const int x = beyond(a), y = beyond(b); x != 0 || y != 0) return x - y;
  if (const std::optional<int> sign = order_by_bounds(a, b)) return *sign;
  return sgn(value(add(a, negate(b))));
}

Integer Reals::truncated(Real real, const Integer& lowest, const Integer& highest) {
  const auto fitted = [&](const Integer& whole) { return Integer(std::clamp(whole, lowest, highest)); };
  if (const MaybeEnclosure ends = bounds(real); ends && fitted(ends->low) == fitted(ends->high))
    return fitted(ends->low);
  return fitted(Integer(value(real)));
}

bool Reals::are_close(Real a, Real b) const {
  constexpr double kOfFunctions = 1e-6, kRoundings = 8;
  const bool is_exact = nodes_[a].enclosure == 0 && nodes_[b].enclosure == 0;
  if (is_exact && rounding_ == 0) return false;
  const double tolerance = std::max(is_exact ? 0 : kOfFunctions, kRoundings * rounding_);
  const MaybeEnclosure x = bounds(a), y = bounds(b);
  return x && y && std::max(x->high - y->low, y->high - x->low) <= tolerance * (1 + std::abs(x->low));
}

std::string Reals::text(Real real) const {
  if (fraction(real) != nullptr) return fraction(real)->get_str();
  const MaybeEnclosure ends = bounds(real);
  return ends ? fmt::format("about {:.7g}", ends->low / 2 + ends->high / 2) : "no real number";
}

}  // namespace kv::ensures_bounded
