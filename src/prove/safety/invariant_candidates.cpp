#include <algorithm>
#include <set>
#include <span>

#include "checker/logic/traversal.hpp"
#include "prove/safety/offsets.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Loop;
using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Interval;
using logic::Term;

namespace {

class CandidateList {
 public:
  CandidateList(checker::Model& model, const Loop& loop) : model_(model), loop_(loop), store_(*model.store) {}

  std::vector<Formula> collect(const std::vector<size_t>& variables) {
    constexpr size_t kFew = 6;
    add_assertions();
    for (const size_t index : variables) {
      const Loop::Variable& variable = loop_.variables[index];
      add_direction_and_growth(variable);
      if (variables.size() > kFew) continue;
      add_limits(variable);
      add_nested_growth(variable);
      for (const size_t other : variables) {
        if (other < index) add_relations(variable, loop_.variables[other]);
      }
    }
    if (variables.size() <= kFew) add_comparisons(variables);
    return candidates_;
  }

 private:
  static constexpr size_t kMaxCandidates = 250;

  // Known at the head of an iteration, as opposed to computed in it.
  template <class Subject>
  bool is_at_head(Subject subject) const {
    const Atom k = loop_.iteration.as_atom();
    const auto in_body = [&](Atom atom) {
      if (atom->kind != AtomKind::Apply || atom->function.is_pure() || atom == k) return false;
      if (std::ranges::any_of(loop_.variables, [&](const auto& each) { return each.head.as_atom() == atom; }))
        return false;
      const auto is_inner = [&](const Loop& inner) { return &inner > &loop_ && inner.iteration.as_atom() == atom; };
      return std::ranges::count(atom->args, loop_.iteration) > 0 || std::ranges::any_of(model_.loops, is_inner);
    };
    return !logic::contains(subject, in_body);
  }

  void add(Formula candidate) {
    if (candidate.is_true() || candidate.is_false() || candidates_.size() >= kMaxCandidates) return;
    if (is_at_head(candidate) && seen_.insert(candidate.id()).second) candidates_.push_back(candidate);
  }

  // A search that finds nothing leaves its variable at the initial value, which may be out of range.
  void add_or_unchanged(const Loop::Variable& variable, Formula candidate) {
    add(candidate);
    add(candidate || equal(variable.head, variable.initial));
  }

  std::span<const checker::Obligation> body_obligations() const {
    return std::span(model_.obligations)
        .subspan(loop_.first_obligation, loop_.first_hint_obligation - loop_.first_obligation);
  }

  void add_assertions() {
    for (const checker::Obligation& obligation : body_obligations()) {
      if (obligation.property == Property::Assert && obligation.span != loop_.span) add(!obligation.goal);
    }
  }

  // The values that `term` may take, with each choice made either way.
  void arms(Term term, std::vector<Term>& found) const {
    constexpr size_t kMaxArms = 12;
    const Atom atom = (term - term->constant).as_atom();
    if (atom != nullptr && atom->kind == AtomKind::Choice && found.size() < kMaxArms) {
      for (const Term arm : atom->args) arms(arm + term->constant, found);
    } else {
      found.push_back(term);
    }
  }

  void add_direction_and_growth(const Loop::Variable& variable) {
    const auto [symbol, initial, head, next, uniform] = variable;
    add(at_most(initial, head));
    add(at_most(head, initial));
    for (const int least : {-1, 0, 1}) add(nonnegative(head - least));
    std::vector<Term> values;
    arms(next, values);
    Interval growth = {0, 0};
    Integer stride = 0;
    for (const Term value : values) {
      const Term change = value - head;
      const Interval range = model_.arithmetic.range(change);
      growth = {std::min(growth.low, range.low), std::max(growth.high, range.high)};
      stride = gcd(stride, change->constant);
      for (const logic::Summand& summand : change->summands) stride = gcd(stride, summand.coefficient);
      if (logic::contains(value, [&](Atom atom) { return atom == variable.head.as_atom(); })) continue;
      const Interval fresh = model_.arithmetic.range(value);
      add_or_unchanged(variable, inside(head, {.low = fresh.low}));
      add_or_unchanged(variable, inside(head, {.high = fresh.high}));
      add_or_unchanged(variable, at_most(head, value));
    }
    if (growth.high > 0 && growth.high < highest(ir::Type::I32))
      add(at_most(head, initial + loop_.iteration * growth.high));
    if (growth.low < 0 && growth.low > lowest(ir::Type::I32))
      add(at_most(initial + loop_.iteration * growth.low, head));
    add_bounded_sum(variable);
    add_last_value(variable);
    if (stride > 1) add(is_zero(remainder(head - initial, store_.constant(stride))));
  }

  // It holds what the previous iteration read.
  void add_last_value(const Loop::Variable& variable) {
    const auto is_own = [&](Atom atom) { return atom == variable.head.as_atom(); };
    if (!loop_.repeated || is_at_head(variable.next) || logic::contains(variable.next, is_own)) return;
    logic::Substitution before;
    before.bind(loop_.iteration, loop_.iteration - 1);
    candidates_.push_back(select(nonnegative(loop_.iteration - 1), equal(variable.head, before(variable.next)),
                                 equal(variable.head, variable.initial)));
  }

  // It adds elements of a buffer, on which the contract has bounds.
  void add_bounded_sum(const Loop::Variable& variable) {
    std::vector<Term> values;
    arms(variable.next, values);
    for (const Term value : values) {
      const Atom element = (value - variable.head).as_atom();
      if (element == nullptr || !element->has_role(logic::Role::Argument) || element->args.empty()) continue;
      for (const Term most : contract_bounds(model_, element->function, 1))
        add(at_most(variable.head, variable.initial + loop_.iteration * most));
      for (const Term least : contract_bounds(model_, element->function, -1))
        add(at_most(variable.initial + loop_.iteration * least, variable.head));
    }
  }

  // What an inner loop adds in each of its iterations adds up over the iterations of this one.
  void add_nested_growth(const Loop::Variable& variable) {
    for (const Loop& inner : model_.loops) {
      const auto counter = std::ranges::find(inner.variables, variable.symbol, &Loop::Variable::symbol);
      if (&inner <= &loop_ || counter == inner.variables.end()) continue;
      std::vector<Term> values;
      arms(counter->next, values);
      for (const Term value : values) {
        const Interval change = model_.arithmetic.range(value - counter->head);
        if (!change.within(Interval::of(ir::Type::I32))) continue;
        const Term rounds = loop_.iteration * inner.exit;
        if (change.high > 0) add(at_most(variable.head, variable.initial + rounds * change.high));
        if (change.low < 0) add(at_most(variable.initial + rounds * change.low, variable.head));
      }
    }
  }

  void add_limits(const Loop::Variable& variable) {
    for (const std::vector<Term>& shape : model_.extents) {
      for (const Term extent : shape) {
        add_or_unchanged(variable, less(variable.head, extent));
        add(at_most(variable.head, extent));
      }
    }
    logic::AtomWalk([&](Atom atom) {
      if (atom->kind == AtomKind::Remainder) add_or_unchanged(variable, less(variable.head, atom->args[1]));
      return true;
    })(variable.next);
  }

  void add_relations(const Loop::Variable& a, const Loop::Variable& b) {
    for (const Term combination : {a.head - b.head, b.head - a.head}) {
      add(nonnegative(combination));
      add(nonnegative(combination + 1));
    }
    for (const Term change :
         {a.head - a.initial - (b.head - b.initial), a.head - a.initial + (b.head - b.initial) - loop_.iteration}) {
      add(nonnegative(change));
      add(nonnegative(-change));
    }
  }

  // What the loop tests or must prove about its variables, and the same but for one step.
  void add_comparisons(const std::vector<size_t>& variables) {
    std::set<int> visited;
    const std::function<void(Formula)> visit = [&](Formula formula) {
      if (!visited.insert(formula->id).second) return;
      std::ranges::for_each(formula->parts, visit);
      if (!formula.is_inequality() || abs(formula->term->constant) >= highest(ir::Type::I32)) return;
      const bool relevant = std::ranges::any_of(variables, [&](size_t index) {
        return std::ranges::count(formula->term->summands, loop_.variables[index].head->summands[0].monomial,
                                  &logic::Summand::monomial) > 0;
      });
      if (!relevant) return;
      for (const Formula side : {formula, !formula}) {
        add(side);
        add(nonnegative(side.nonnegative_term() + 1));
      }
    };
    visit(loop_.continues);
    logic::AtomWalk in_choices([&](Atom atom) {
      if (atom->kind == AtomKind::Choice) visit(atom->condition);
      return true;
    });
    for (const size_t index : variables) in_choices(loop_.variables[index].next);
    for (const checker::Obligation& obligation : body_obligations()) visit(obligation.goal);
  }

  checker::Model& model_;
  const Loop& loop_;
  logic::Store& store_;
  std::vector<Formula> candidates_;
  std::set<int> seen_;
};

}  // namespace

std::vector<Formula> invariant_candidates(checker::Model& model, const Loop& loop,
                                          const std::vector<size_t>& variables) {
  return CandidateList(model, loop).collect(variables);
}

}  // namespace kv::prover
