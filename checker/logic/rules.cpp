#include "checker/logic/rules.hpp"

#include <algorithm>
#include <unordered_set>

namespace kv::logic {
namespace {

void demand(bool condition, const char* complaint) {
  if (!condition) throw BadStep(complaint);
}

// Peels the lowest bit. The bounds and the two fixed points end the descent.
Formula bit_and_definition(Term value, Term a, Term b) {
  Store& store = *value->store;
  const Term two = store.constant(2);
  const Term low_bit = choice(nonnegative(remainder(a, two) - 1), remainder(b, two), store.constant(0));
  const auto given = [&](Term operand, Term other) {
    return implies(nonnegative(operand), nonnegative(value) && at_most(value, operand)) &&
           implies(is_zero(operand + 1), equal(value, other));
  };
  return store.all({equal(value, bit_and(quotient(a, two), quotient(b, two)) * 2 + low_bit), given(a, b), given(b, a),
                    nonnegative(a) || nonnegative(b) || !nonnegative(value)});
}

}  // namespace

Clause part(Formula conjunction, Formula member) {
  demand(conjunction.is_conjunction(), "`part` needs a conjunction");
  demand(std::binary_search(conjunction->parts.begin(), conjunction->parts.end(), member), "that is no part of it");
  return {!conjunction, member};
}

Clause whole(Formula conjunction) {
  demand(conjunction.is_conjunction(), "`whole` needs a conjunction");
  conjunction->store->spend(conjunction->parts.size());
  Clause clause = {conjunction};
  for (const Formula member : conjunction->parts) clause.push_back(!member);
  return clause;
}

Clause farkas(const std::vector<Formula>& inequalities, const std::vector<Integer>& weights) {
  demand(!weights.empty() && weights.size() == inequalities.size(), "`farkas` needs one weight an inequality");
  Store& store = *inequalities[0]->store;
  Clause clause;
  Integer constant = 0;
  std::vector<Summand> summands;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Formula inequality = inequalities[i];
    demand(inequality.is_inequality(), "`farkas` needs inequalities");
    demand(weights[i] >= 0, "a weight is negative");
    const Term term = inequality.nonnegative_term();
    store.spend(term->summands.size());
    constant += weights[i] * term->constant;
    for (const auto& [monomial, coefficient] : term->summands) summands.push_back({monomial, weights[i] * coefficient});
    clause.push_back(!inequality);
  }
  const Term total = store.sum(constant, std::move(summands));
  demand(total.is_constant() && total->constant < 0, "the weighted sum is not a negative constant");
  return clause;
}

Clause product(Formula p, Formula q) {
  demand(p.is_inequality() && q.is_inequality(), "`product` needs inequalities");
  return {!p, !q, nonnegative(p.nonnegative_term() * q.nonnegative_term())};
}

Formula definition(Term atom) {
  const Atom node = atom.as_atom();
  demand(node != nullptr && node->kind != AtomKind::Apply, "that term has no definition");
  const Term a = node->args[0];
  const Term b = node->args[1];
  switch (node->kind) {
    case AtomKind::Quotient:
    case AtomKind::Remainder:
      return implies(nonnegative(b - 1), equal(a, b * quotient(a, b) + remainder(a, b)) && below(remainder(a, b), b));
    case AtomKind::Choice: return implies(node->condition, equal(atom, a)) && implies(!node->condition, equal(atom, b));
    case AtomKind::BitAnd: return bit_and_definition(atom, a, b);
    case AtomKind::BitXor: return equal(atom, a + b - bit_and(a, b) * 2);
    case AtomKind::Apply: break;
  }
  throw BadStep("that term has no definition");
}

Formula congruence(Term left, Term right) {
  const Atom a = left.as_atom();
  const Atom b = right.as_atom();
  demand(a != nullptr && b != nullptr, "`congruence` needs atoms");
  demand(a->kind == b->kind && a->function == b->function && a->condition == b->condition &&
             a->args.size() == b->args.size(),
         "the functions differ");
  std::vector<Formula> same_arguments;
  for (size_t i = 0; i < a->args.size(); ++i) same_arguments.push_back(equal(a->args[i], b->args[i]));
  return implies(left->store->all(same_arguments), equal(left, right));
}

Formula nested_quotient(Term dividend, Term x, Term y) {
  return implies(nonnegative(x - 1) && nonnegative(y - 1),
                 equal(quotient(dividend, x * y), quotient(quotient(dividend, x), y)));
}

std::array<Term, 3> xor_triple(Term atom, size_t order) {
  const Atom node = atom.as_atom();
  demand(node != nullptr && node->kind == AtomKind::BitXor, "that term is no exclusive or");
  const std::array<Term, 3> members = {node->args[0], node->args[1], atom};
  std::array<size_t, 3> places = {0, 1, 2};
  for (size_t i = 0; i < order; ++i) std::ranges::next_permutation(places);
  return {members[places[0]], members[places[1]], members[places[2]]};
}

Formula xor_match(const std::array<Term, 3>& left, const std::array<Term, 3>& right) {
  return implies(equal(left[0], right[0]) && equal(left[1], right[1]), equal(left[2], right[2]));
}

Formula xor_high(const std::array<Term, 3>& triple, size_t bits) {
  const Term power = triple[0]->store->constant(Integer(1) << bits);
  return implies(below(triple[0], power), equal(quotient(triple[1], power), quotient(triple[2], power)));
}

Clause resolve(Clause claim, const std::vector<const Clause*>& cited) {
  std::unordered_set<int> known_false;
  for (const Formula literal : claim) known_false.insert(literal.id());
  for (const Clause* clause : cited) {
    std::optional<Formula> open;
    for (const Formula literal : *clause) {
      literal->store->spend(1);
      if (known_false.contains(literal.id())) continue;
      demand(!open || *open == literal, "a cited clause has two open literals");
      open = literal;
    }
    if (!open) return claim;
    known_false.insert((!*open).id());
  }
  throw BadStep("the cited clauses reach no conflict");
}

size_t Step::index(size_t position, size_t limit) const {
  demand(position < numbers.size() && numbers[position] >= 0 && numbers[position] < limit, "an index is out of range");
  return numbers[position].get_ui();
}

void Step::expect(size_t formula_count, size_t number_count, size_t term_count) const {
  demand(formulas.size() == formula_count && numbers.size() == number_count && terms.size() == term_count,
         "wrong number of operands");
}

Clause conclusion(const Step& step, const std::vector<Clause>& earlier, const Premises& premises) {
  constexpr size_t kOrders = 6;
  constexpr size_t kMaxBits = 64;
  const std::vector<Formula>& formulas = step.formulas;
  const std::vector<Term>& terms = step.terms;
  const auto triple = [&](size_t position) { return xor_triple(terms[position], step.index(position, kOrders)); };
  switch (step.rule) {
    case Rule::Part: step.expect(2, 0, 0); return part(formulas[0], formulas[1]);
    case Rule::Whole: step.expect(1, 0, 0); return whole(formulas[0]);
    case Rule::Farkas: return farkas(formulas, step.numbers);
    case Rule::Product: step.expect(2, 0, 0); return product(formulas[0], formulas[1]);
    case Rule::Definition: step.expect(0, 0, 1); return {definition(terms[0])};
    case Rule::Congruence: step.expect(0, 0, 2); return {congruence(terms[0], terms[1])};
    case Rule::NestedQuotient: step.expect(0, 0, 3); return {nested_quotient(terms[0], terms[1], terms[2])};
    case Rule::XorMatch: step.expect(0, 2, 2); return {xor_match(triple(0), triple(1))};
    case Rule::XorHigh: step.expect(0, 2, 1); return {xor_high(triple(0), step.index(1, kMaxBits + 1))};
    case Rule::Resolve: {
      std::vector<const Clause*> cited;
      for (size_t i = 0; i < step.numbers.size(); ++i) cited.push_back(&earlier[step.index(i, earlier.size())]);
      return resolve(formulas, cited);
    }
    default: return {premises(step)};
  }
}

void replay(const Proof& proof, const Premises& premises) {
  std::vector<Clause> clauses;
  for (const Step& step : proof) {
    try {
      clauses.push_back(conclusion(step, clauses, premises));
    } catch (const BadStep& error) {
      throw BadStep("step " + std::to_string(clauses.size()) + ": " + error.what());
    }
  }
  demand(!clauses.empty() && clauses.back().empty(), "the proof does not end in a contradiction");
}

}  // namespace kv::logic
