#include "refute/bounded/reals.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace kv::ensures_bounded {
namespace {

constexpr size_t kMaxNodes = 8'000'000;
constexpr size_t kMaxFractionLimbs = 256;
constexpr size_t kMaxMonomials = 200'000;
constexpr size_t kMaxMonomialDegree = 256;
constexpr int kMaxNesting = 400;
constexpr int64_t kWorkOfAFraction = 8;

}  // namespace

Real Reals::node(Kind kind, uint64_t first, uint64_t second) {
  if (nodes_.size() >= kMaxNodes) throw Stuck{"the launch computes too many numbers"};
  nodes_.push_back({kind, static_cast<uint32_t>(first), static_cast<uint32_t>(second)});
  return nodes_.size() - 1;
}

const Rational* Reals::known(Real real) const {
  return nodes_[real].kind == Kind::Constant ? &constants_[nodes_[real].first] : nullptr;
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
  if (!is_number(a) || !is_number(b)) return node(Kind::Undefined);
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return known(a) != nullptr && known(b) != nullptr ? constant(*known(a) + *known(b)) : node(Kind::Sum, a, b);
}

Real Reals::multiply(Real a, Real b) {
  if (a != 0 && a == minus_one_ && nodes_[b].kind == Kind::Infinity) return node(Kind::MinusInfinity);
  if (!is_number(a) || !is_number(b)) return node(Kind::Undefined);
  if (a == 0 || b == 0) return 0;
  return known(a) != nullptr && known(b) != nullptr ? constant(*known(a) * *known(b)) : node(Kind::Product, a, b);
}

Real Reals::divide(Real a, Real b) {
  if (b == 0) return node(Kind::Undefined);
  return multiply(a, known(b) != nullptr ? constant(1 / *known(b)) : call("reciprocal", {b}, nullptr));
}

Real Reals::extreme(bool greatest, Real a, Real b) {
  const Kind neutral = greatest ? Kind::MinusInfinity : Kind::Infinity;
  if (nodes_[a].kind == neutral || nodes_[b].kind == neutral) return nodes_[a].kind == neutral ? b : a;
  if (known(a) != nullptr && known(b) != nullptr) return (*known(a) > *known(b)) == greatest ? a : b;
  return call(greatest ? "max" : "min", {a, b}, nullptr);
}

Real Reals::call(std::string_view function, const std::vector<Real>& operands,
                 double (*approximate)(double, double, double)) {
  if (!std::ranges::all_of(operands, [&](Real each) { return is_number(each); })) return node(Kind::Undefined);
  if (approximate != nullptr && std::ranges::all_of(operands, [&](Real each) { return known(each) != nullptr; })) {
    std::array<double, 3> numbers{};
    for (size_t i = 0; i < operands.size(); ++i) numbers[i] = known(operands[i])->get_d();
    approximate_ = true;
    const double result = approximate(numbers[0], numbers[1], numbers[2]);
    return std::isfinite(result) ? constant(result) : node(Kind::Undefined);
  }
  calls_.push_back({function, operands});
  return node(Kind::Call, calls_.size() - 1);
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
  if (depth > kMaxNesting) throw Undecided{};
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
        if (left.size() * right.size() > kMaxMonomials || work_ > work_limit_) throw Undecided{};
        for (const auto& [a, x] : left) {
          for (const auto& [b, y] : right) {
            if (a.size() + b.size() > kMaxMonomialDegree) throw Undecided{};
            std::vector<uint32_t> monomial(a.size() + b.size());
            std::ranges::merge(a, b, monomial.begin());
            result[std::move(monomial)] += weight * x * y;
          }
        }
        break;
      }
      case Kind::Infinity:
      case Kind::MinusInfinity:
      case Kind::Undefined:
        throw Stuck{"a value is no real number: it comes from an infinity, a NaN or a division by 0"};
    }
  }
  std::erase_if(result, [](const auto& term) { return term.second == 0; });
  return result;
}

Rational Reals::value(Real real) {
  if (const Rational* number = known(real)) return *number;
  const Polynomial polynomial = expanded(real, 0);
  if (polynomial.empty()) return 0;
  if (polynomial.size() > 1 || !polynomial.begin()->first.empty()) throw Undecided{};
  return polynomial.begin()->second;
}

int Reals::compare(Real a, Real b) {
  const auto beyond = [&](Real real) {
    return nodes_[real].kind == Kind::Infinity ? 1 : nodes_[real].kind == Kind::MinusInfinity ? -1 : 0;
  };
  if (beyond(a) != 0 || beyond(b) != 0) return beyond(a) - beyond(b);
  const Rational gap = value(add(a, negate(b)));
  if (!approximate_ || gap == 0) return sgn(gap);
  constexpr double kTolerance = 1e-6;
  return abs(gap) <= kTolerance * (1 + abs(value(a))) ? 0 : sgn(gap);
}

}  // namespace kv::ensures_bounded
