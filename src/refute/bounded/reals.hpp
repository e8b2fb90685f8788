// Real numbers for a run at concrete sizes: exact fractions, and polynomials over unknown inputs and functions.
// A number that depends on no unknown has bounds too.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "execute/interpreter/domain.hpp"
#include "refute/bounded/enclosure.hpp"

namespace kv::ensures_bounded {

using interpreter::Bits;
using interpreter::Stuck;
using Rational = mpq_class;
using Real = Bits;  // a handle, so that it fits wherever a machine value does; 0 is the number 0

// Neither the formulas nor the bounds of some numbers settle a question about them.
struct Undecided : Stuck {};

class Reals {
 public:
  explicit Reals(int64_t work_limit)
      : nodes_{{.kind = Kind::Constant}}, constants_(1), enclosures_(1), work_limit_(work_limit) {}

  Real constant(Rational value);
  Real of_float(double value);
  Real unknown();

  Real add(Real a, Real b);
  Real multiply(Real a, Real b);
  Real negate(Real a) { return multiply(minus_one_ == 0 ? minus_one_ = constant(-1) : minus_one_, a); }
  Real divide(Real a, Real b);
  Real extreme(bool greatest, Real a, Real b);
  Real magnitude(Real a) { return extreme(true, a, negate(a)); }
  // In formulas the function is uninterpreted. `host` serves for its bounds.
  Real call(std::string_view function, const std::vector<Real>& operands, HostFunction host);

  // Their answers are certain. They throw Undecided, or Stuck for what is no real number.
  int compare(Real a, Real b);
  Integer truncated(Real real, const Integer& lowest, const Integer& highest);
  void require_number(Real real) const;

  std::optional<Rational> known(Real real) const;
  bool is_bounded(Real real) const { return fraction(real) != nullptr || nodes_[real].enclosure != 0; }
  bool is_minus_infinity(Real real) const { return nodes_[real].kind == Kind::MinusInfinity; }
  // A constant was rounded, by up to this part of its value.
  void allow_for_rounding(double unit) { rounding_ = std::max(rounding_, unit); }
  // Whether maths functions or rounded constants could explain their difference.
  bool are_close(Real a, Real b) const;
  std::string text(Real real) const;

  bool is_approximate() const { return enclosures_.size() > 1; }
  int64_t work() const { return work_; }

 private:
  enum class Kind : uint8_t { Constant, Unknown, Sum, Product, Call, Infinity, MinusInfinity, Undefined };
  struct Node {
    Kind kind = Kind::Undefined;
    uint32_t first = 0, second = 0;  // operands, or `first` indexes constants_ or calls_
    uint32_t enclosure = 0;          // indexes enclosures_, unless it is 0
  };
  struct Call {
    std::string_view function;
    std::vector<Real> operands;
  };
  using Polynomial = std::map<std::vector<uint32_t>, Rational>;  // by the sorted nodes of a monomial

  Real node(Kind kind, uint64_t first = 0, uint64_t second = 0);
  Real enclosed(Real made, const MaybeEnclosure& enclosure);
  Real combine(Kind kind, Real a, Real b);
  const Rational* fraction(Real real) const;
  MaybeEnclosure bounds(Real real) const;
  std::optional<int> order_by_bounds(Real a, Real b) const;
  Rational value(Real real);
  Undecided undecided(Real real) const;
  bool is_number(Real real) const { return nodes_[real].kind < Kind::Infinity; }
  Polynomial expanded(Real real, int depth);
  uint32_t canonical_call(uint32_t call, int depth);

  std::vector<Node> nodes_;  // operands come before their results
  std::vector<Rational> constants_;
  std::vector<Enclosure> enclosures_;
  std::vector<Call> calls_;
  std::map<uint32_t, uint32_t> canonical_calls_;
  std::map<std::pair<std::string_view, std::vector<Polynomial>>, uint32_t> calls_by_meaning_;
  Real minus_one_ = 0;
  double rounding_ = 0;
  int64_t work_limit_;
  int64_t work_ = 0;
};

}  // namespace kv::ensures_bounded
