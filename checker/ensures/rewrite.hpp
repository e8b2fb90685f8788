// What the rules that rewrite a piece have in common.
#pragma once

#include "checker/ensures/goal.hpp"

namespace kv::ensures {

inline constexpr size_t kMaxVariables = 24;

// One step on one piece. Its first operands name the piece, and `results` take the piece's place.
struct Goal::Rewrite {
  const logic::Step& step;
  Piece piece;
  Values& values;
  std::vector<std::pair<Piece, Rational>> results;
  std::vector<Goal> goals;
  std::optional<logic::Substitution> renaming;  // of the product's variables

  // A substitution may turn an integer factor into a polynomial or a choice.
  Value value_of(Term product, logic::Substitution* substitution) const {
    Value value = values.read(product->store->constant(1));
    for (const Atom factor : factors(product)) {
      const Term term = product->store->term(factor);
      value = value * values.read(substitution != nullptr ? (*substitution)(term) : term);
    }
    return value;
  }
  void add(size_t variables, Formula guard, Term product, const Value& times) {
    for (const Part& part : times* value_of(product, renaming ? &*renaming : nullptr))
      results.push_back({{variables, guard && part.guard, part.product}, part.coefficient});
  }
  void add(size_t variables, Formula guard) {
    add(variables, guard, piece.product, values.read(guard->store->constant(1)));
  }

  // The step's numbers 1 and 2.
  Rational fraction() const {
    demand(step.numbers.at(2) > 0, "the denominator is not positive");
    return Rational(step.numbers[1]) / step.numbers[2];
  }

  Atom factor() const {
    demand(step.terms.size() > 1 && step.terms[1].as_atom() != nullptr, "the step names no factor");
    return step.terms[1].as_atom();
  }
  void replace_factor(size_t variables, Formula guard, const Value& value) {
    add(variables, piece.guard && guard, without(piece.product, factor()), value);
  }

  // The factor, or the token that it measures.
  Atom subject() const {
    const std::optional<Measure> measure = Values::measure(factor());
    demand(!measure || measure->token.as_atom() != nullptr, "the factor is of the wrong kind");
    return measure ? measure->token.as_atom() : factor();
  }
  const checker::Source& source(checker::Source::Kind kind) const {
    const checker::Source* found = values.source(subject());
    demand(found != nullptr && found->kind == kind, "the factor is of the wrong kind");
    return *found;
  }
  // A token that the subject stands for, in the factor's reading.
  const Value& read(Term token, ir::Type type) const {
    const std::optional<Measure> measure = Values::measure(factor());
    return measure ? values.read(measure->of(token, type)) : values.expand(token, type);
  }
};

}  // namespace kv::ensures
