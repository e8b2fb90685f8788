// Makes terms, as simple as their ranges and the assumed conditions allow.
#pragma once

#include <span>
#include <unordered_map>

#include "importer/host/terms.hpp"

namespace kv::importer::host {

class Algebra {
 public:
  explicit Algebra(Terms& terms) : terms_(&terms) {}

  Terms& terms() const { return *terms_; }

  Term number(const Integer& value) { return terms_->constant(ir::Type::Exact, value); }
  Term truth(bool holds) { return terms_->constant(ir::Type::Bool, holds ? 1 : 0); }

  // Add to ShiftRight, on two integers. A divisor or shift count that is not constant must be a check.
  Term arithmetic(ir::Op op, Term a, Term b);
  Term add(Term a, Term b) { return arithmetic(ir::Op::Add, a, b); }
  Term magnitude(Term a) { return arithmetic(ir::Op::Max, a, arithmetic(ir::Op::Subtract, number(0), a)); }
  Term wrap(Term a, ir::Type type);
  // The same bits read as signed or as unsigned, whichever needs no Wrap.
  Term either_sign(Term a, unsigned bits);
  Term check(Form form, Term a, ir::Type type, const llvm::DILocation* place);

  // Equal, NotEqual, Less or LessEqual, on two integers.
  Term compare(ir::Op op, Term a, Term b);
  Term negation(Term a) { return terms_->negation(a); }
  Term both(Term a, Term b) { return connective(ir::Op::And, a, b); }
  Term either(Term a, Term b) { return connective(ir::Op::Or, a, b); }
  Term all(std::span<const Term> conditions);
  Term select(Term condition, Term a, Term b);

  Range range(Term term);
  // False if that is seen to contradict the earlier ones.
  bool assume(Term condition);
  // From now on `simplified` puts the second for the first.
  void replace(Term term, Term replacement);
  Term simplified(Term term);

 private:
  Term operation(ir::Op op, ir::Type type, std::vector<Term> args);
  Term only_value(Term term);  // null if it has several
  Term connective(ir::Op op, Term a, Term b);
  Term with_constant(ir::Op op, Term a, const Integer& b);
  Term remade(Term term, const std::vector<Term>& args);
  Range derived_range(Term term);
  Range comparison_range(Term term);
  bool narrow(Term term, const Range& to);

  Terms* terms_;
  std::unordered_map<Term, Range> facts_;  // by plain term
  std::unordered_map<Term, Range> ranges_;
  std::unordered_map<Term, Term> replacements_, simplified_;
};

// The operand of a Wrap that keeps at least so many bits, or else the term.
Term unwrapped(Term term, unsigned bits);

}  // namespace kv::importer::host
