#include "checker/safety/premises.hpp"

#include <algorithm>

#include "checker/safety/contents.hpp"
#include "checker/safety/counting.hpp"
#include "checker/safety/locks.hpp"
#include "checker/safety/ordering.hpp"
#include "checker/safety/rings.hpp"
#include "checker/safety/routes.hpp"
#include "checker/safety/tallies.hpp"

namespace kv::checker {
namespace {

using logic::BadStep;
using logic::Rule;
using Form = Obligation::Form;

// Takes a premise's operands in turn.
class Operands {
 public:
  Operands(const Model& model, const logic::Step& step) : model_(model), step_(step) {}

  int index(size_t limit = std::numeric_limits<int>::max()) { return static_cast<int>(step_.index(numbers_++, limit)); }

  std::vector<Term> terms(size_t count) {
    if (count > step_.terms.size() - terms_) throw BadStep("too few terms");
    const auto first = step_.terms.begin() + static_cast<ptrdiff_t>(terms_);
    terms_ += count;
    return {first, first + static_cast<ptrdiff_t>(count)};
  }

  Term term() { return terms(1)[0]; }
  int event() { return event_with(model_, {index(), index()}); }

  Coordinates coordinates(int event) {
    const std::vector<Term> axes = terms(6);
    return {{axes[0], axes[1], axes[2]}, {axes[3], axes[4], axes[5]}, terms(model_.events[event].loops.size())};
  }

  Instance instance() {
    const int named = event();
    return checker::instance(model_, named, coordinates(named));
  }

  Reading reading() {
    Instance read = instance();
    return {model_, std::move(read), index()};
  }

  // A series is named by its first member.
  Instance member() {
    const int named = event();
    model_.store->spend(model_.series.size() / 16);
    const auto found = std::ranges::find(model_.series, named, [](const Series& each) { return each.members[0]; });
    if (found == model_.series.end()) throw BadStep("no series starts with that event");
    const Coordinates at = coordinates(named);
    return member_of(model_, static_cast<int>(found - model_.series.begin()), term(), at);
  }

  std::vector<Instance> remaining_instances() {
    std::vector<Instance> all;
    while (numbers_ < step_.numbers.size()) all.push_back(instance());
    return all;
  }

  // A round is named as an event of the contract, which has none, and lies in the cluster of `anchor`.
  Formula follow(Route& route, const Triple& anchor) {
    Formula in_cluster = model_.store->truth(true);
    while (numbers_ < step_.numbers.size()) {
      if (step_.numbers[numbers_] != kContract) {
        route.go(instance());
        continue;
      }
      ++numbers_;
      const int ring = index(model_.pipeline.rings.size()), crew = index() - 1;
      const Term rank = term();
      in_cluster = in_cluster && below(rank, model_.store->constant(model_.kernel->cluster_size()));
      route.go(Round{ring, block_of_rank(model_, anchor, rank), term(), crew});
    }
    return in_cluster;
  }

  // The rest are the stops of a chain.
  Formula order(const Instance& first, const Instance& second, bool needs_block_barrier) {
    if (!model_.is_pipelined) return ordered(model_, first, remaining_instances(), second, needs_block_barrier);
    Route route(model_, first, second, needs_block_barrier);
    const Formula in_cluster = follow(route, first.at.block);
    return in_cluster && route.ending_at(second);
  }

  Formula finish(Formula result) const {
    step_.expect(0, numbers_, terms_);
    return result;
  }

 private:
  const Model& model_;
  const logic::Step& step_;
  size_t numbers_ = 0, terms_ = 0;
};

Formula axiom(const Model& model, const Obligation& obligation, Operands& operands) {
  const Axiom& chosen = model.axioms[operands.index(std::min(obligation.axiom_count, model.axioms.size()))];
  if (chosen.needs_termination && !obligation.assumes_termination()) throw BadStep("termination is not assumed here");
  const std::vector<Term> values = operands.terms(chosen.variables.size());
  logic::Substitution substitution;
  for (size_t i = 0; i < values.size(); ++i) substitution.bind(chosen.variables[i], values[i]);
  return substitution(chosen.body);
}

Formula range(const Model& model, Operands& operands) {
  const Term application = operands.term();
  const logic::Atom atom = application.as_atom();
  if (atom == nullptr || atom->kind != logic::AtomKind::Apply) throw BadStep("`range` needs an application");
  return inside(application, model.arithmetic.declared(atom->function));
}

Formula unordered(const Obligation& obligation, Operands& operands) {
  const int first = operands.index(2);
  return !operands.order(obligation.subjects[first], obligation.subjects[1 - first], obligation.form == Form::Overlay);
}

Formula untimely(const Model& model, const Obligation& obligation, Operands& operands) {
  const Instance& subject = obligation.subjects[0];
  const bool is_early = obligation.form != Form::Late;
  Route route(model, is_early ? Stop(obligation.round) : Stop(subject), obligation.form != Form::Known);
  const Formula in_cluster = operands.follow(route, subject.at.block);
  return !(in_cluster && (is_early ? route.ending_at(subject) : route.ending_at(obligation.round)));
}

Formula unwritten(const Model& model, const Obligation& obligation, const Instance& writer, Operands& operands) {
  const Event& event = model.events[writer.event];
  if (event.kind != EventKind::Write || event.invalidates) throw BadStep("the event is of the wrong kind");
  if (event.memory != obligation.symbol) throw BadStep("the writer writes something else");
  const Formula writes = writer.executes && covers(model, writer, obligation.cell);
  if (obligation.form == Form::Coverage) return !writes;
  const Instance& reader = obligation.subjects[0];
  if (event.allocation.id != model.events[reader.event].allocation.id) throw BadStep("the allocations differ");
  if (common_loops(event, model.events[reader.event]) < obligation.rounds)
    throw BadStep("the writer is outside the round");
  return !(writes && same_iterations(writer, reader, obligation.rounds) && operands.order(writer, reader, false));
}

Formula unfinished(const Model& model, const Obligation& obligation, Operands& operands) {
  const Instance& copy = obligation.subjects[0];
  const Allocation allocation = model.events[copy.event].allocation;
  const Instance wait = operands.instance();
  const Formula completes = link(model, copy, wait).holds;
  if (std::ranges::count(model.events[wait.event].live, allocation.id) == 0) throw BadStep("the slot has ended");
  return !(completes && same_iterations(wait, copy, allocation.depth));
}

// These hold of the run, whatever the obligation.
Formula premise_on_values(const Model& model, Rule rule, Operands& operands) {
  switch (rule) {
    case Rule::Reached: return reached(model, operands.instance());
    case Rule::Met: {
      const Instance barrier = operands.instance();
      const std::vector<Term> thread = operands.terms(3);
      return met(model, barrier, {thread[0], thread[1], thread[2]});
    }
    case Rule::Repeated: return repeated(model, operands.term());
    case Rule::Content: return content(model, operands.reading());
    case Rule::Written: return written(model, operands.reading());
    case Rule::Overwritten: {
      const Reading reading = operands.reading();
      return overwritten(model, reading, operands.instance());
    }
    case Rule::Ticket: {
      const Instance addition = operands.instance();
      return ticket(model, addition, operands.index());
    }
    case Rule::Tickets: {
      const Instance first = operands.instance(), second = operands.instance();
      return tickets(model, first, second, operands.index());
    }
    case Rule::Turns: {
      const Instance first = operands.instance();
      return turns(model, first, operands.instance());
    }
    case Rule::Ballot: return ballot(model, operands.instance());
    case Rule::Rank: {
      const Instance vote = operands.instance();
      const std::vector<Term> lanes = operands.terms(2);
      return rank(model, vote, lanes[0], lanes[1]);
    }
    case Rule::Masked: {
      const std::vector<Term> terms = operands.terms(2);
      return masked(terms[0], operands.index(2), terms[1]);
    }
    case Rule::Crossing: return crossing(operands.term());
    default: throw BadStep("no such rule applies to this obligation");
  }
}

Formula named_premise(const Model& model, const Obligation& obligation, Rule rule, Operands& operands) {
  const auto need_form = [&](std::initializer_list<Form> forms) {
    if (std::ranges::count(forms, obligation.form) == 0) throw BadStep("no such rule applies to this obligation");
  };
  switch (rule) {
    case Rule::Goal: return obligation.goal;
    case Rule::Facts: return obligation.facts;
    case Rule::Axiom: return axiom(model, obligation, operands);
    case Rule::Range: return range(model, operands);
    case Rule::Unordered: need_form({Form::Race, Form::Overlay}); return unordered(obligation, operands);
    case Rule::Untimely:
      need_form({Form::Early, Form::Known, Form::Late});
      return untimely(model, obligation, operands);
    case Rule::Unwritten:
    case Rule::UnwrittenSeries:
      need_form({Form::Ready, Form::Coverage});
      return unwritten(model, obligation, rule == Rule::Unwritten ? operands.instance() : operands.member(), operands);
    case Rule::Unfinished: need_form({Form::Copy}); return unfinished(model, obligation, operands);
    default:
      // The contract is judged before anything runs, and by its earlier clauses alone.
      if (obligation.axiom_count < model.axioms.size() && rule != Rule::Crossing) throw BadStep("nothing has run yet");
      return premise_on_values(model, rule, operands);
  }
}

}  // namespace

Formula premise(const Model& model, const Obligation& obligation, const logic::Step& step) {
  Operands operands(model, step);
  return operands.finish(named_premise(model, obligation, step.rule, operands));
}

logic::Step naming(const Model& model, logic::Step step, int event, const Coordinates& at) {
  step.numbers.emplace_back(model.events[event].key.statement);
  step.numbers.emplace_back(model.events[event].key.ordinal);
  std::ranges::copy(at.flat(), std::back_inserter(step.terms));
  return step;
}

logic::Step naming(const Model& model, logic::Step step, const Round& round) {
  step.numbers.insert(step.numbers.end(), {kContract, round.ring, round.crew + 1});
  step.terms.insert(step.terms.end(), {rank_of(model, round.block), round.number});
  return step;
}

}  // namespace kv::checker
