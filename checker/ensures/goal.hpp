// The rules of specs/ensures.md. A goal says that some sums add up to 0; each rule rewrites one of them and leaves
// the total as it was. None searches, and each leaves its side conditions, which are about integers, to a judge.
#pragma once

#include "checker/ensures/memory.hpp"

namespace kv::ensures {

// Whether the formula is known to contradict the model's axioms, for all values of its variables.
using Judge = std::function<bool(Formula)>;

// What all the goals of a kernel share.
struct Theory {
  Theory(const checker::Model& kernel_model, Judge judge, Floats floats = Floats::Real)
      : model(kernel_model),
        provenance(*model.provenance),
        values(model, provenance, floats),
        memory(model, provenance),
        judged(std::move(judge)) {}

  bool impossible(Formula formula) const { return formula.is_false() || judged(formula); }

  const checker::Model& model;
  const checker::Provenance& provenance;
  Values values;
  Memory memory;
  Judge judged;
};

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

// Wherever the context holds, the pieces times their coefficients add up to 0.
class Goal {
 public:
  // That the `ensures` clause holds.
  static Goal of_clause(Theory& theory, size_t clause);

  // Gives the goals that the step relies on. Throws logic::BadStep, and then changes nothing.
  std::vector<Goal> apply(const logic::Step& step);

  // Rule `close`: like pieces cancel. Throws logic::BadStep.
  void close() const;

  Formula context() const { return context_; }
  const std::map<Piece, Rational>& pieces() const { return pieces_; }
  Term variable(size_t position) const;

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

  Goal vanishing(Formula condition, const Value& value) const;
  std::vector<Goal> equal_operands(Formula condition, Atom first, Atom second, bool crossed) const;
  void require(Formula condition, Formula claim, const char* complaint) const;
  template <class Subject>
  Subject scoped(Subject subject, size_t variables) const;

  Theory* theory_;
  Formula context_;
  size_t depth_;  // a goal's variables are constants to the goals that it relies on
  std::map<Piece, Rational> pieces_;
};

}  // namespace kv::ensures
