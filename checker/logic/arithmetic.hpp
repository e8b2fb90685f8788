// Interval analysis, and term constructors that use it. Their results equal the plain ones wherever every range given
// to narrow() holds, so a formula built from them must stand under a guard that implies those ranges.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "checker/logic/terms.hpp"

namespace kv::logic {

// A bound at -infinity() or infinity() is no bound.
struct Interval {
  static const Integer& infinity();
  static Interval of(ir::Type type);

  Integer low = -infinity();
  Integer high = infinity();

  bool within(const Interval& other) const { return other.low <= low && high <= other.high; }
};

// low <= term <= high, unsimplified.
Formula inside(Term term, const Interval& interval);

class Arithmetic {
 public:
  // The range of a function on all of its arguments.
  void declare(const Function& function, const Interval& interval) { functions_[function] = interval; }
  Interval declared(const Function& function) const;

  Interval range(Term term);
  void narrow(Term term, const Interval& interval);
  void learn(Formula formula);  // narrows by its inequalities, and each summand by the others

  Formula nonnegative(Term term);
  Formula at_most(Term a, Term b) { return nonnegative(b - a); }
  Formula less(Term a, Term b) { return !at_most(b, a); }
  Formula equal(Term a, Term b) { return at_most(a, b) && at_most(b, a); }
  Formula below(Term index, Term extent) { return nonnegative(index) && less(index, extent); }
  Formula fits(Term term, const Interval& interval);

  Term min(Term a, Term b);
  Term max(Term a, Term b) { return -min(-a, -b); }
  Term abs(Term a) { return max(a, -a); }

  // For a divisor of at least 1.
  Term floor_quotient(Term a, Term b) { return divide(a, b).first; }
  Term floor_remainder(Term a, Term b) { return divide(a, b).second; }

  // For any divisor but 0.
  Term truncated_quotient(Term a, Term b);
  Term truncated_remainder(Term a, Term b);
  Term ceiling_quotient(Term a, Term b);

  Term wrap(Term term, ir::Type type);  // the value of the type that is congruent to the term
  Term bit_and(Term a, Term b);
  Term bit_or(Term a, Term b);
  Term shift(Term value, Term count, int max_count, bool left);  // for a count in 0..=max_count

  // A table only chooses among a few constants by the iterations, as `1 << k` does.
  static bool is_table(Term term);
  // `operation(table)`, taken for each constant, on which it is far simpler.
  static Term by_cases(Term table, const std::function<Term(Term)>& operation);

 private:
  std::pair<Term, Term> divide(Term a, Term b);
  Interval atom_range(Atom atom);

  // Chooses without building the side that the ranges rule out.
  template <class Then, class Otherwise>
  static Term cases(Formula condition, Then then, Otherwise otherwise) {
    if (condition.is_true()) return then();
    if (condition.is_false()) return otherwise();
    const Term first = then();
    return choice(condition, first, otherwise());
  }

  std::map<Function, Interval> functions_;
  std::unordered_map<Atom, Interval> atoms_;
  std::unordered_map<int, Interval> narrowed_terms_;
};

}  // namespace kv::logic
