// One refutation: solves the linear problem, adds the lemmas that its solution breaks, and repeats.
#pragma once

#include <set>
#include <unordered_set>

#include "checker/logic/arithmetic.hpp"
#include "prove/solver/refuter.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::solver {

class Problem;

// Knows which premises there are, and proposes instances of them.
class Instantiator {
 public:
  virtual ~Instantiator() = default;

  // Called once for each atom that comes to matter.
  virtual void notice(Problem& problem, logic::Atom atom) = 0;

  // A hint only.
  virtual logic::Interval range(logic::Term term) = 0;

  // Assumes a premise that is false at the point or, with `speculate`, one that may be. False if it has none.
  virtual bool refine(Problem& problem, Valuation& point, bool speculate) = 0;
};

struct Assumption {
  logic::Step step;
  logic::Formula formula;
  Origin origin = Origin::Premise;
};

enum class Outcome { Refuted, Satisfied, GaveUp };

class Problem {
 public:
  Problem(logic::Premises premises, int64_t steps, Splits splits = Splits::RowsAndDigits)
      : premises_(std::move(premises)), budget_(steps), refuter_(budget_, splits) {}

  logic::Formula premise(const logic::Step& step);
  bool is_assumed(logic::Formula formula) const { return assumed_ids_.contains(formula.id()); }
  void assume(const logic::Step& step, logic::Formula formula, Origin origin);
  void assume(const logic::Step& step, Origin origin) { assume(step, premise(step), origin); }

  void spend(size_t steps) { budget_.spend(steps); }
  int64_t steps_left() const { return budget_.left(); }

  // Throws OutOfTime.
  Outcome solve(Instantiator& instantiator, const Deadline& deadline);

  logic::Proof proof() const { return refuter_.proof(); }
  Valuation point() const { return {refuter_.point(), atoms_}; }
  const std::vector<Assumption>& assumptions() const { return assumptions_; }
  std::vector<logic::Formula> assumed() const;
  const std::vector<logic::Atom>& atoms() const { return atoms_; }
  const std::vector<Assertion>& assertions() const { return assertions_; }

 private:
  Outcome search(Instantiator& instantiator, const Deadline& deadline);
  bool notice_new_atoms(Instantiator& instantiator);
  bool notice_missing_arguments(Instantiator& instantiator, Valuation& point);
  void notice(Instantiator& instantiator, logic::Term term);
  bool add_lemma(const logic::Step& step);
  bool define(logic::Atom atom);
  bool repair_congruence(Valuation& point);
  bool repair_bits(Instantiator& instantiator, Valuation& point);
  bool repair_products(Valuation& point);

  logic::Premises premises_;
  Budget budget_;
  Refuter refuter_;
  std::vector<Assumption> assumptions_;
  std::unordered_set<int> assumed_ids_;  // of lemmas too
  std::vector<logic::Atom> atoms_;
  std::unordered_set<logic::Atom> noticed_;
  std::vector<Assertion> assertions_;
  std::set<std::pair<int, int>> products_;
};

}  // namespace kv::solver
