// The rules of specs/proofs.md that speak of arithmetic alone. Each gives a clause that is true of all integers, or
// follows from earlier clauses, or throws BadStep. None searches.
#pragma once

#include <functional>

#include "checker/logic/step.hpp"

namespace kv::logic {

using Clause = std::vector<Formula>;  // a disjunction

// Rule `part`: a conjunction gives each of its parts.
Clause part(Formula conjunction, Formula member);

// Rule `whole`: the parts give the conjunction.
Clause whole(Formula conjunction);

// Rule `farkas`: inequalities whose weighted sum is a negative constant are not all true.
Clause farkas(const std::vector<Formula>& inequalities, const std::vector<Integer>& weights);

// Rule `product`: p >= 0 and q >= 0 give p * q >= 0.
Clause product(Formula p, Formula q);

// Rule `definition`: what an atom other than an application means.
Formula definition(Term atom);

// Rule `congruence`: one function on equal arguments gives equal results.
Formula congruence(Term left, Term right);

// Rule `nested_quotient`: dividing by x * y is dividing by x and then by y, if both are positive.
Formula nested_quotient(Term dividend, Term x, Term y);

// For x = a ^ b, each of (a, b, x) is the exclusive or of the other two. An order is one of the six arrangements of
// the three, numbered as std::next_permutation visits them.
std::array<Term, 3> xor_triple(Term atom, size_t order);

// Rule `xor_match`: two triples that agree in their first two places agree in the third.
Formula xor_match(const std::array<Term, 3>& left, const std::array<Term, 3>& right);

// Rule `xor_high`: if the first of a triple is below 2^bits and not negative, the others agree above those bits.
Formula xor_high(const std::array<Term, 3>& triple, size_t bits);

// Rule `resolve`: with `claim` false, the cited clauses, in order, each force a literal until one is false.
Clause resolve(Clause claim, const std::vector<const Clause*>& cited);

// Gives the formula that a step of any other rule may assume, or throws BadStep.
using Premises = std::function<Formula(const Step&)>;

// The clause of one step, given those of the steps before it.
Clause conclusion(const Step& step, const std::vector<Clause>& earlier, const Premises& premises);

// Throws BadStep unless the proof ends in the empty clause, which shows that the premises contradict each other.
void replay(const Proof& proof, const Premises& premises);

}  // namespace kv::logic
