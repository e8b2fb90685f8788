// Real numbers for a run at concrete sizes: exact fractions, and polynomials over unknown inputs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::ensures_bounded {

using interpreter::Bits;
using Rational = mpq_class;
using Real = Bits;  // a handle, so that it fits wherever a machine value does; 0 is the number 0

// The run cannot go on in exact arithmetic.
struct Stuck {
  std::string reason;
};
// The run needs the value of a number that depends on unknowns.
struct Undecided {};

class Reals {
 public:
  explicit Reals(int64_t work_limit) : nodes_{{.kind = Kind::Constant}}, constants_(1), work_limit_(work_limit) {}

  Real constant(Rational value);
  Real of_float(double value);
  Real unknown();

  Real add(Real a, Real b);
  Real multiply(Real a, Real b);
  Real negate(Real a) { return multiply(minus_one_ == 0 ? minus_one_ = constant(-1) : minus_one_, a); }
  Real divide(Real a, Real b);
  Real extreme(bool greatest, Real a, Real b);

  // Of unknowns, a function is uninterpreted. Of numbers, it is computed in double precision by `approximate`.
  Real call(std::string_view function, const std::vector<Real>& operands,
            double (*approximate)(double, double, double));

  // These throw Undecided or Stuck.
  Rational value(Real real);
  int compare(Real a, Real b);

  // Whether some function was approximated. compare() then takes close numbers to be equal.
  bool is_approximate() const { return approximate_; }
  int64_t work() const { return work_; }

 private:
  enum class Kind : uint8_t { Constant, Unknown, Sum, Product, Call, Infinity, MinusInfinity, Undefined };
  struct Node {
    Kind kind = Kind::Undefined;
    uint32_t first = 0, second = 0;  // operands, or `first` indexes constants_ or calls_
  };
  struct Call {
    std::string_view function;
    std::vector<Real> operands;
  };
  using Polynomial = std::map<std::vector<uint32_t>, Rational>;  // by the sorted nodes of a monomial

  Real node(Kind kind, uint64_t first = 0, uint64_t second = 0);
  const Rational* known(Real real) const;
  bool is_number(Real real) const { return nodes_[real].kind < Kind::Infinity; }
  Polynomial expanded(Real real, int depth);
  uint32_t canonical_call(uint32_t call, int depth);

  std::vector<Node> nodes_;  // operands come before their results
  std::vector<Rational> constants_;
  std::vector<Call> calls_;
  std::map<uint32_t, uint32_t> canonical_calls_;
  std::map<std::pair<std::string_view, std::vector<Polynomial>>, uint32_t> calls_by_meaning_;
  Real minus_one_ = 0;
  bool approximate_ = false;
  int64_t work_limit_;
  int64_t work_ = 0;
};

}  // namespace kv::ensures_bounded
