// Integer terms and formulas. Nodes are immutable and shared, so equal handles mean equal values.
//
//   Term    ::= Integer + Integer * Monomial + ...
//   Monomial::= Atom * ...
//   Atom    ::= Function(Term...) | Term div Term | Term mod Term | Formula ? Term : Term | Term & Term | Term ^ Term
//   Formula ::= Term >= 0 | and(Formula...) | not Formula
//
// A variable is a function with no arguments. `div` rounds down; it and `mod` are unspecified for a divisor below 1.
// Bit operations act on two's complement numbers of unbounded width.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "checker/logic/function.hpp"

namespace kv::logic {

class Store;
struct TermNode;
struct FormulaNode;
struct AtomNode;
struct MonomialNode;
using Atom = const AtomNode*;
using Monomial = const MonomialNode*;

// Thrown when terms outgrow the limits in terms.cpp, which keep a hostile certificate from taking long.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Term {
 public:
  Term() = default;
  explicit Term(const TermNode* node) : node_(node) {}
  const TermNode* operator->() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Term&) const = default;

  int id() const;
  bool is_constant() const;
  Atom as_atom() const;  // null unless the term is exactly one atom

 private:
  const TermNode* node_ = nullptr;
};

class Formula {
 public:
  Formula() = default;
  Formula(const FormulaNode* node, bool negated) : node_(node), negated_(negated) {}
  const FormulaNode* operator->() const { return node_; }
  Formula operator!() const { return {node_, !negated_}; }
  bool operator==(const Formula&) const = default;
  bool operator<(const Formula& other) const { return id() < other.id(); }

  int id() const;  // a formula and its negation differ in the lowest bit
  bool negated() const { return negated_; }
  Formula positive() const { return {node_, false}; }
  bool is_inequality() const;
  bool is_conjunction() const { return !negated_ && !is_inequality(); }
  bool is_true() const;
  bool is_false() const { return (!*this).is_true(); }
  Term nonnegative_term() const;  // for an inequality, the p of p >= 0

 private:
  const FormulaNode* node_ = nullptr;
  bool negated_ = false;
};

enum class AtomKind { Apply, Quotient, Remainder, Choice, BitAnd, BitXor };

struct Node {
  Store* store = nullptr;
  int id = 0;  // dense within its kind of node
  int depth = 0;
  size_t hash = 0;
};

struct AtomNode : Node {
  AtomKind kind = AtomKind::Apply;
  Function function;  // Apply only
  Formula condition;  // Choice only
  std::vector<Term> args;

  bool applies(const Function& wanted) const { return kind == AtomKind::Apply && function == wanted; }
  bool has_role(Role role) const { return kind == AtomKind::Apply && function.role == role; }
  bool is_pure_application() const { return kind == AtomKind::Apply && function.is_pure(); }
};

struct MonomialNode : Node {
  std::vector<Atom> factors;  // by id, with repeats; never empty
};

struct Summand {
  Monomial monomial = nullptr;
  Integer coefficient;
  bool operator==(const Summand&) const = default;
};

struct TermNode : Node {
  Integer constant;
  std::vector<Summand> summands;  // by monomial id; no coefficient is 0
};

// An inequality's coefficients have no common factor, and the first is positive. A conjunction is flat and sorted.
struct FormulaNode : Node {
  Term term;
  std::vector<Formula> parts;
};

inline int Term::id() const { return node_->id; }
inline bool Term::is_constant() const { return node_->summands.empty(); }
inline int Formula::id() const { return 2 * node_->id + (negated_ ? 1 : 0); }
inline bool Formula::is_inequality() const { return static_cast<bool>(node_->term); }
inline bool Formula::is_true() const { return is_conjunction() && node_->parts.empty(); }

// Owns the nodes. Each constructor simplifies only by identities that hold for all integers.
class Store {
 public:
  // Work counts summands and parts handled; the default takes a few seconds to use up.
  explicit Store(size_t max_work = 30'000'000);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  Term constant(Integer value) { return sum(std::move(value), {}); }
  Term sum(Integer constant, std::vector<Summand> summands);
  Monomial monomial(std::vector<Atom> factors);
  Term term(Atom atom) { return sum(0, {{monomial({atom}), 1}}); }
  Term apply(const Function& function, std::vector<Term> args = {});
  Term operation(AtomKind kind, Term left, Term right);  // any kind but Apply and Choice
  Term choice(Formula condition, Term then, Term otherwise);

  Formula truth(bool value) const { return value ? true_ : !true_; }
  Formula nonnegative(Term term);
  Formula all(const std::vector<Formula>& parts);
  Formula any(std::vector<Formula> parts);

  void spend(size_t work);
  void allow(size_t work) { work_left_ = work; }

 private:
  struct Pools;
  Term atom_term(AtomNode node);
  Term masked(Term value, const Integer& mask);

  std::unique_ptr<Pools> pools_;
  Formula true_;
  size_t work_left_;
};

Term operator+(Term left, Term right);
Term operator-(Term left, Term right);
Term operator*(Term left, Term right);
Term operator+(Term left, const Integer& right);
Term operator*(Term left, const Integer& right);
inline Term operator-(Term left, const Integer& right) { return left + Integer(-right); }
inline Term operator-(Term term) { return term * -1; }
inline Term quotient(Term a, Term b) { return a->store->operation(AtomKind::Quotient, a, b); }
inline Term remainder(Term a, Term b) { return a->store->operation(AtomKind::Remainder, a, b); }
inline Term bit_and(Term a, Term b) { return a->store->operation(AtomKind::BitAnd, a, b); }
inline Term bit_xor(Term a, Term b) { return a->store->operation(AtomKind::BitXor, a, b); }
inline Term choice(Formula condition, Term a, Term b) { return a->store->choice(condition, a, b); }
size_t degree(Term term);

inline Formula nonnegative(Term term) { return term->store->nonnegative(term); }
inline Formula at_most(Term a, Term b) { return nonnegative(b - a); }
inline Formula less(Term a, Term b) { return !at_most(b, a); }
inline Formula operator&&(Formula a, Formula b) { return a->store->all({a, b}); }
inline Formula operator||(Formula a, Formula b) { return !(!a && !b); }
inline Formula implies(Formula a, Formula b) { return !(a && !b); }
inline Formula is_zero(Term term) { return nonnegative(term) && nonnegative(-term); }
inline Formula equal(Term a, Term b) { return is_zero(a - b); }
inline Formula below(Term index, Term extent) { return nonnegative(index) && less(index, extent); }
inline Formula select(Formula condition, Formula a, Formula b) {
  return a == b ? a : (condition && a) || (!condition && b);
}

Integer floor_divide(const Integer& a, const Integer& b);

}  // namespace kv::logic
