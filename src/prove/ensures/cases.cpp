// For goals that hold case by case, each by the comparisons of floats that select it.
#include <algorithm>
#include <utility>

#include "prove/ensures/elimination.hpp"
#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using ensures::Rational;
using ensures::Value;
using ensures::Values;
using logic::Rule;

namespace {

constexpr size_t kMostExtremes = 48, kMostOrderings = 12, kMostUnknowns = 12;
constexpr int kMostCases = 128;

bool is_ordering(Atom atom) {
  const std::optional<ensures::Call> call = Values::call(atom);
  return call && (call->compares(ir::Op::Less) || call->compares(ir::Op::LessEqual));
}

// For `min`, `max` and `abs`: the comparison by which rule `cases` opens it. Otherwise null.
Atom ordering_of(Atom factor) {
  const std::optional<ensures::Call> call = Values::call(factor);
  if (!call || !(call->commutes() || factor->function.op == ir::Op::Abs)) return nullptr;
  const Term other = call->commutes() ? factor->args[1] : factor->store->constant(0);
  const auto function = logic::Function::operation(logic::Role::Operation, ir::Op::LessEqual, call->operand_type);
  return factor->store->apply(function, {factor->args[0], other}).as_atom();
}

Formula holds(Atom ordering) { return nonnegative(ordering->store->term(ordering) - 1); }

}  // namespace

// Finds margins for the pieces that have so many variables. Within one case their total is a linear form in products.
class Strategy::Cases {
 public:
  Cases(Strategy& strategy, Goal& goal, size_t variables)
      : strategy_(strategy),
        values_(strategy.theory_.values),
        store_(strategy.store_),
        goal_(goal),
        variables_(variables) {}

  bool subtract_margins() {
    std::vector<Formula> guards;
    for (const auto& [piece, coefficient] : goal_.pieces()) {
      if (piece.variables != variables_) continue;
      total_.push_back({piece.guard, piece.product, coefficient});
      guards.push_back(piece.guard);
    }
    domain_ = store_.any(guards);
    note(total_);
    open_count_ = orderings_.size();
    if (open_count_ > kMostOrderings) return false;
    note_given();
    return cover(store_.truth(true)) && std::ranges::all_of(margins_, [&](const Margin& each) { return take(each); });
  }

 private:
  struct Margin {
    Formula region;
    Atom ordering = nullptr;
    Rational times;  // of its second operand less its first
  };

  Value operand(Atom call, size_t position) { return values_.expand(call->args[position], call->function.type); }
  Value difference(Atom ordering) { return operand(ordering, 1) - operand(ordering, 0); }

  void note(Atom ordering) {
    if (orderings_.size() > kMostOrderings || std::ranges::count(orderings_, ordering) > 0) return;
    orderings_.push_back(ordering);
    note(difference(ordering));
  }

  void note(Formula formula) {
    logic::AtomWalk([&](Atom atom) {
      if (is_ordering(atom)) note(atom);
      return !is_ordering(atom);
    })(formula);
  }

  void note(const Value& value) {
    for (const ensures::Part& part : value) {
      note(part.guard);
      for (const Atom factor : ensures::factors(part.product)) {
        if (const Atom ordering = ordering_of(factor)) note(ordering);
        if (factor->has_role(logic::Role::Argument) && std::ranges::count(elements_, factor) == 0)
          elements_.push_back(factor);
      }
    }
  }

  // What the contract says of the elements at hand, and what the clause assumes.
  void note_given() {
    const std::vector<Atom> elements = elements_;
    for (const checker::Axiom& axiom : strategy_.theory_.model.axioms) {
      if (axiom.loop >= 0 || !logic::contains(axiom.body, is_ordering)) continue;
      if (axiom.variables.empty()) note(axiom.body);
      logic::AtomWalk([&](Atom read) {
        for (const Atom element : elements) {
          if (!read->applies(element->function) || axiom.variables.empty()) continue;
          logic::Substitution at;
          for (size_t i = 0; i < read->args.size(); ++i) {
            if (std::ranges::count(axiom.variables, read->args[i]) > 0) at.bind(read->args[i], element->args[i]);
          }
          const Formula instance = at(axiom.body);
          const auto is_free = [&](Atom atom) { return std::ranges::count(axiom.variables, store_.term(atom)) > 0; };
          if (!logic::contains(instance, is_free)) note(instance);
        }
        return true;
      })(axiom.body);
    }
    note(goal_.context());
  }

  std::optional<bool> decided(Formula region, Formula formula) {
    if (!strategy_.possible(goal_, region && !formula)) return true;
    return strategy_.possible(goal_, region && formula) ? std::nullopt : std::optional(false);
  }

  // The kernel and the clause have different names for one number. The first that was met stands for them all.
  Atom representative(Atom factor) {
    if (const auto found = representatives_.find(factor); found != representatives_.end()) return found->second;
    const std::optional<ir::Type> type = values_.float_type(factor);
    const auto is_equal = [&](Atom other) {
      if (!type || Values::measure(factor) || values_.float_type(other) != type || unknowns_.size() > kMostUnknowns)
        return false;
      if (strategy_.kind_of(factor) != strategy_.kind_of(other) && !values_.source(factor) && !values_.source(other))
        return false;
      const Term same = store_.apply(logic::Function::operation(logic::Role::Operation, ir::Op::Equal, *type),
                                     {store_.term(factor), store_.term(other)});
      bool is_proved = false;
      const bool used_algebra = std::exchange(strategy_.uses_algebra_, false);
      strategy_.tentatively(goal_, [&] {
        is_proved = strategy_.attempt(goal_, {Rule::Equal, {domain_}, {}, {same}});
        return false;
      });
      strategy_.uses_algebra_ = used_algebra;
      return is_proved;
    };
    const auto found = std::ranges::find_if(unknowns_, is_equal);
    return representatives_[factor] = found != unknowns_.end() ? *found : unknowns_.emplace_back(factor);
  }

  // The value in the region, with its extremes opened. Each formula that the region leaves open goes to `open`.
  Value within(Formula region, const Value& value, std::vector<Formula>& open) {
    const auto is_true = [&](Formula formula) {
      const std::optional<bool> truth = decided(region, formula);
      if (!truth) open.push_back(formula);
      return truth.value_or(false);
    };
    Value result;
    for (const ensures::Part& part : value) {
      if (!is_true(part.guard)) continue;
      Value product = {{store_.truth(true), store_.constant(1), part.coefficient}};
      for (const Atom factor : ensures::factors(part.product)) {
        const Atom ordering = ordering_of(factor);
        if (ordering == nullptr) {
          product = product * Value{{store_.truth(true), store_.term(representative(factor)), 1}};
        } else if (is_true(holds(ordering)) == (factor->function.op == ir::Op::Min)) {
          product = product * within(region, operand(factor, 0), open);
        } else {
          product =
              product *
              within(region, factor->args.size() == 2 ? operand(factor, 1) : operand(factor, 0) * Rational(-1), open);
        }
      }
      result = std::move(result) + product;
    }
    return result;
  }

  LinearForm linear(const Value& value) {
    LinearForm form;
    for (const auto& [guard, product, coefficient] : value) {
      form[product.is_constant() ? kConstantTerm : product.id()] = coefficient;
      if (!product.is_constant() && goal_.signed_factors(product).empty()) never_negative_.insert(product.id());
    }
    return form;
  }

  bool find_margins(Formula region, const Value& total) {
    std::vector<Margin> margins;
    std::vector<LinearForm> facts;
    for (const Atom ordering : total.empty() ? std::vector<Atom>() : orderings_) {
      const std::optional<bool> truth = decided(region, holds(ordering));
      if (!truth) continue;
      std::vector<Formula> open;
      const Value gap = within(region, difference(ordering), open) * Rational(*truth ? 1 : -1);
      if (!open.empty()) continue;
      facts.push_back(linear(gap));
      margins.push_back({region, ordering, *truth ? -1 : 1});
    }
    const LinearForm form = linear(total);
    for (const int product : never_negative_) facts.push_back({{product, 1}});
    const std::optional<std::vector<Rational>> multiples = multiples_below(form, facts);
    for (size_t i = 0; multiples && i < margins.size(); ++i) {
      if ((margins[i].times *= (*multiples)[i]) != 0) margins_.push_back(margins[i]);
    }
    return multiples.has_value();
  }

  bool cover(Formula region) {
    if (++cases_ > kMostCases) return false;
    std::vector<Formula> open;
    const Value total = within(region, total_, open);
    if (open.empty() && find_margins(region, total)) return true;
    for (size_t i = open_count_; i-- > 0;) {
      if (!decided(region, holds(orderings_[i]))) open.insert(open.begin(), holds(orderings_[i]));
    }
    return !open.empty() && cover(region && open[0]) && cover(region && !open[0]);
  }

  bool take(const Margin& margin) {
    const auto carrier = std::ranges::find_if(goal_.pieces(), [&](const auto& entry) {
      return entry.first.variables == variables_ && !strategy_.possible(goal_, margin.region && !entry.first.guard);
    });
    if (carrier == goal_.pieces().end()) return true;
    const Rational times = margin.times / carrier->second;
    logic::Step step =
        step_on(carrier->first, Rule::Margin, {store_.term(margin.ordering)}, {times.get_num(), times.get_den()});
    step.formulas.push_back(margin.region);
    return strategy_.attempt(goal_, std::move(step));
  }

  Strategy& strategy_;
  Values& values_;
  logic::Store& store_;
  Goal& goal_;
  size_t variables_;
  Value total_;
  Formula domain_;
  std::vector<Atom> orderings_;
  size_t open_count_ = 0;  // the first so many orderings select the cases, and the others only help
  std::vector<Atom> elements_, unknowns_;
  std::map<Atom, Atom> representatives_;
  std::set<int> never_negative_;
  std::vector<Margin> margins_;
  int cases_ = 0;
};

bool Strategy::open_extremes(Goal& goal, Depth depth) {
  const auto opens = [&](const auto& entry) {
    return std::ranges::any_of(ensures::factors(entry.first.product), [&](Atom factor) {
      return ordering_of(factor) != nullptr && attempt(goal, step_on(entry.first, Rule::Cases, {store_.term(factor)}));
    });
  };
  for (size_t opened = 0; opened < kMostExtremes && unfold(goal, depth); ++opened) {
    if (std::ranges::none_of(ensures::Pieces(goal.pieces()), opens)) return true;
  }
  return false;
}

bool Strategy::solve_by_cases(Goal& goal, Depth depth) {
  const auto has_measure = [](const auto& entry) {
    return std::ranges::any_of(ensures::factors(entry.first.product),
                               [](Atom atom) { return Values::measure(atom).has_value(); });
  };
  const auto has_cases = [](const auto& entry) { return logic::contains(entry.first.guard, is_ordering); };
  if (std::ranges::any_of(goal.pieces(), has_measure) || !open_extremes(goal, depth)) return false;
  const bool is_equation = !goal.is_inequality();
  if (std::ranges::none_of(goal.pieces(), has_cases) && (is_equation || depth != Depth::All)) return false;
  if (match(goal)) return true;
  if (is_equation && !attempt(goal, {Rule::Squeeze})) return false;
  std::set<size_t> counts;
  for (const auto& [piece, coefficient] : goal.pieces()) counts.insert(piece.variables);
  return std::ranges::all_of(counts,
                             [&](size_t variables) { return Cases(*this, goal, variables).subtract_margins(); }) &&
         open_extremes(goal, depth) && match(goal);
}

}  // namespace kv::ensures_prover
