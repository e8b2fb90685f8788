// What is known of the integers at a point of the kernel. Values are polynomials over atoms.
#pragma once

#include <functional>
#include <unordered_map>

#include "checker/logic/arithmetic.hpp"

namespace kv::simplify {

using logic::Formula;
using logic::Interval;
using logic::Term;

Interval meet(const Interval& a, const Interval& b);
Interval hull(const Interval& a, const Interval& b);

class Facts {
 public:
  // What is learnt during its life is forgotten at its end.
  class Scope {
   public:
    explicit Scope(Facts& facts) : facts_(facts), size_(facts.undo_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    Facts& facts_;
    size_t size_;
  };

  Term constant(Integer value) { return store_.constant(std::move(value)); }
  Formula truth(bool value) const { return store_.truth(value); }

  // A new atom, which stands for one evaluation.
  Term unknown(const Interval& interval);
  // The atom for an operation on `args`, whose result lies in `interval` here. Divide and ShiftRight stand for the
  // truncated and the floor quotient.
  Term applied(ir::Op op, ir::Type type, std::vector<Term> args, const Interval& interval);

  // A term is settled by an age if all of its unknowns had been made by then.
  int age() const { return unknowns_; }
  bool is_settled(Term term, int age) const;

  Interval range(Term term);
  bool is_evident(Formula formula);  // by ranges alone
  bool is_nonnegative(Term term);    // by a bounded search through the inequalities
  bool is_within(Term term, const Interval& interval);

  // What contradicts the ranges is passed over, so that no range is empty.
  void learn(Formula formula);
  void learn(Term term, const Interval& interval);

 private:
  struct AtomFacts {
    Interval range;
    int age = 0;
    std::vector<logic::Monomial> products;  // that have ranges of their own
    std::vector<Term> led;                  // the nonnegative terms whose leading monomial has this as its newest atom
  };

  bool is_newer(logic::Atom a, logic::Atom b) const;
  std::vector<logic::Atom> newest_first(logic::Monomial monomial) const;
  const logic::Summand& leading(Term term) const;
  Interval range(logic::Monomial monomial) const;
  Interval range(const logic::Summand& summand) const;
  bool search(Term term, int& fuel);

  void learn_nonnegative(Term term, int depth);
  void narrow(Interval& known, const Interval& interval);
  void narrow(logic::Monomial monomial, const Interval& interval, int depth);
  void narrow_factors(logic::Monomial product, int depth);
  void learn_dividend(logic::Atom quotient, int depth);

  static constexpr size_t kMaxWork = 400'000'000;

  logic::Store store_{kMaxWork};
  int unknowns_ = 0;
  int64_t searches_left_ = 1'000'000;
  std::unordered_map<logic::Atom, AtomFacts> atoms_;
  std::unordered_map<logic::Monomial, Interval> products_;
  std::unordered_map<int, Interval> sums_;  // by the term without its constant and its common factor
  std::unordered_map<int, bool> formulas_;  // disjunctions that hold
  std::vector<std::function<void()>> undo_;
};

}  // namespace kv::simplify
