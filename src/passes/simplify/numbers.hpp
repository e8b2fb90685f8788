// The integer operations on terms. Each learns what holds of its result.
#pragma once

#include <optional>

#include "passes/simplify/facts.hpp"

namespace kv::simplify {

// The result of an integer operation that does not fault, before any wrap. One with a single operand ignores `b`.
Term exact_result(Facts& facts, ir::Op op, Term a, Term b);

// The value of the type that is congruent to a term that is not known to fit.
Term wrapped_term(Facts& facts, Term term, ir::Type type);

// What was wrapped to give the term, if that is congruent to it in the width of the type. Otherwise the term.
Term before_wrapping(Term term, ir::Type type);

// If the divisor divides each coefficient.
std::optional<Term> exact_quotient(Term term, const Integer& divisor);

}  // namespace kv::simplify
