// The rules of specs/ensures.md. A goal says that some sums add up to 0; each rule rewrites one of them and leaves
// the total as it was. None searches, and each leaves its side conditions, which are about integers, to a judge.
#pragma once

#include "checker/ensures/bitcasts.hpp"
#include "checker/ensures/infinities.hpp"

namespace kv::ensures {

// Whether the formula is known to contradict the model's axioms, for all values of its variables.
using Judge = std::function<bool(Formula)>;

// The sum of the product over the values of the goal's first so many variables that meet the guard, which are finitely
// many. Steps name a piece by its contents, since the order of terms differs from one run to another.
struct Piece {
  size_t variables = 0;
  Formula guard;
  Term product;

  bool operator<(const Piece& other) const {
    return std::tuple(product.id(), variables, guard.id()) <
           std::tuple(other.product.id(), other.variables, other.guard.id());
  }
};

using Pieces = std::map<Piece, Rational>;

// What all the goals of a kernel share.
struct Theory {
  Theory(const checker::Model& kernel_model, Judge judge, Floats floats = Floats::Real)
      : model(kernel_model),
        provenance(*model.provenance),
        memory(model, provenance),
        infinities(model, memory),
        bitcasts(model, memory),
        values(model, infinities, bitcasts, floats),
        judged(std::move(judge)) {}

  bool impossible(Formula formula) const { return formula.is_false() || judged(formula); }
  // The thread gets to the loop's head in the iteration of the carried value.
  Formula reaches_head(const checker::Source& carried) const;

  const checker::Model& model;
  const checker::Provenance& provenance;
  Memory memory;
  Infinities infinities;
  Bitcasts bitcasts;
  Values values;
  Judge judged;
  std::map<std::pair<int, int>, Pieces> summaries;  // by subject and condition
};

// Wherever the context holds, the pieces times their coefficients add up to 0, or to at least 0, or to more, or to the
// subject of a summary.
class Goal {
 public:
  // That the `ensures` clause holds.
  static Goal of_clause(Theory& theory, size_t clause);
  static Goal of_summary(Theory& theory, const logic::Step& step);
  static std::vector<Goal> of_operands(Theory& theory);

  // Gives the goals that the step relies on. Throws logic::BadStep, and then changes nothing.
  std::vector<Goal> apply(const logic::Step& step);

  // Rule `close`: like pieces cancel, or the summary is recorded. Throws logic::BadStep.
  void close() const;

  Formula context() const { return context_; }
  const Pieces& pieces() const { return pieces_; }
  bool is_inequality() const { return is_inequality_; }
  Term variable(size_t position) const { return variable(depth_, position); }
  std::vector<Atom> signed_factors(Term product) const;  // those that could make it negative

 private:
  struct Rewrite;
  Goal(Theory& theory, Formula context, size_t depth) : theory_(&theory), context_(context), depth_(depth) {}

  void drop(Rewrite& rewrite) const;
  void restate(Rewrite& rewrite) const;
  void split(Rewrite& rewrite) const;
  void residues(Rewrite& rewrite) const;
  void reindex(Rewrite& rewrite) const;
  void replace(Rewrite& rewrite) const;
  void sum(Rewrite& rewrite) const;
  void carried(Rewrite& rewrite) const;
  void load(Rewrite& rewrite) const;
  std::vector<Goal> learn(const logic::Step& step);
  void learn_range(const logic::Step& step);

  // summaries.cpp
  void recall(Rewrite& rewrite) const;
  void merge(Rewrite& rewrite) const;
  void same(Rewrite& rewrite) const;
  void differences(Rewrite& rewrite) const;
  void count(Rewrite& rewrite) const;

  // exponentials.cpp
  void exponents(Rewrite& rewrite) const;
  void reciprocal(Rewrite& rewrite) const;
  void cancel(Rewrite& rewrite) const;
  void logarithm(Rewrite& rewrite) const;

  // cases.cpp
  void cases(Rewrite& rewrite) const;
  void margin(Rewrite& rewrite) const;
  Goal squeeze(const logic::Step& step);

  // order.cpp
  std::vector<Goal> learn_order(const logic::Step& step);
  void extreme(Rewrite& rewrite) const;
  void positive(Rewrite& rewrite) const;
  void finite(Rewrite& rewrite) const;
  Goal at_least_zero(Formula condition, const Value& value) const;
  Goal above_zero(Formula condition, const Value& value) const;
  Goal covering(Formula condition, const Measure& outer, const Measure& inner, size_t repeats) const;
  Goal having_a_leaf(Formula condition, const Measure& measure) const;

  void start_with(const Value& value);
  Goal vanishing(Formula condition, const Value& value) const;
  std::vector<Goal> equal_operands(Formula condition, Atom first, Atom second, bool crossed) const;
  void require(Formula condition, Formula claim, const char* complaint) const;
  void require_same_indices(Formula condition, Atom first, Atom second) const;
  Term variable(size_t depth, size_t position) const;
  bool is_unbound(Atom atom, size_t variables) const;
  ir::Type type_of(Term token) const;
  const Value& real(Term token) const { return theory_->values.expand(token, type_of(token)); }

  // A term from the certificate must not be captured by a sum that a later step makes.
  template <class Subject>
  Subject scoped(Subject subject, size_t variables) const {
    demand(!logic::contains(subject, [&](Atom atom) { return is_unbound(atom, variables); }),
           "a variable is out of scope");
    return subject;
  }

  Theory* theory_;
  Formula context_;
  size_t depth_;  // a goal's variables are constants to the goals that it relies on
  Pieces pieces_;
  bool is_inequality_ = false, is_strict_ = false;
  std::optional<std::pair<int, int>> summarised_;  // its key in Theory::summaries
};

}  // namespace kv::ensures
