#include "prove/safety/memory_hints.hpp"

#include "checker/ir/query.hpp"
#include "checker/safety/contents.hpp"
#include "checker/safety/locks.hpp"
#include "checker/safety/tallies.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/counts.hpp"
#include "prove/safety/offsets.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Event;
using checker::EventKind;
using checker::Model;
using checker::Obligation;
using logic::Atom;
using logic::Formula;
using logic::Role;
using logic::Term;

namespace {

constexpr int64_t kStepsForAMemoryHint = 150'000;

bool is_store(const Event& event) { return event.kind == EventKind::Write || event.changes_cell; }

// Follows values back from obligations to the reads that gave them.
class Tracer {
 public:
  explicit Tracer(const Model& model) : model_(model), walk_([this](Atom atom) { return visit(atom); }) {
    for (const Event& event : model.events) by_statement_.emplace(event.key.statement, &event);
  }

  void trace(const Obligation& obligation) {
    // Of a float, all that can be known is that threads agree on it.
    wants_floats_ = obligation.property == Property::Barrier || obligation.form != Obligation::Form::Plain;
    walk_(obligation.goal);
    const bool needs_writer =
        obligation.form == Obligation::Form::Ready || obligation.form == Obligation::Form::Coverage;
    if (needs_writer) trace_writes(obligation.symbol, false);
    if (!model_.hands_over || obligation.form == Obligation::Form::Plain) return;
    for (const Event& event : model_.events) {
      if (event.has_result) add(event.memory);
    }
  }

  std::set<ir::SymbolId> found;
  bool meets_opaque_values = false;

 private:
  void add(ir::SymbolId memory) {
    const auto changes_it = [&](const Event& event) {
      return event.memory == memory && (is_store(event) || event.kind == EventKind::Atomic);
    };
    if (!wants_floats_ && is_float(model_.kernel->symbols[memory].type)) return;
    if (!found.contains(memory) && std::ranges::any_of(model_.events, changes_it) && found.insert(memory).second)
      trace_writes(memory, true);
  }

  void trace_writes(ir::SymbolId memory, bool with_values) {
    for (const Event& event : model_.events) {
      if (event.memory != memory || !is_store(event)) continue;
      walk_(event.guard);
      for (const Term index : event.indices) walk_(index);
      for (size_t i = 0; with_values && i < event.stored.size(); ++i) walk_(event.stored[i]);
    }
  }

  bool visit(Atom atom) {
    const logic::Function& function = atom->function;
    meets_opaque_values = meets_opaque_values || atom->has_role(Role::Loaded) || atom->has_role(Role::Value) ||
                          atom->has_role(Role::Carried);
    if (atom->has_role(Role::Loaded)) add(function.index / 2);
    if (atom->has_role(Role::Value) || atom->has_role(Role::Vote)) {
      for (auto [entry, end] = by_statement_.equal_range(function.owner); entry != end; ++entry) {
        const Event& event = *entry->second;
        if (event.kind == EventKind::Read || event.has_result) add(event.memory);
        if (event.ballot) walk_(event.has_vote);
      }
    }
    if (atom->has_role(Role::Carried) || atom->has_role(Role::Exit)) {
      const auto loop = std::ranges::find(model_.loops, function.owner, &checker::Loop::statement);
      if (atom->has_role(Role::Exit)) walk_(loop->continues);
      for (const checker::Loop::Variable& variable : loop->variables) {
        if (variable.head.as_atom() == nullptr || !variable.head.as_atom()->applies(function)) continue;
        walk_(variable.initial);
        walk_(variable.next);
      }
    }
    return true;
  }

  const Model& model_;
  logic::AtomWalk walk_;
  bool wants_floats_ = false;
  std::multimap<checker::StatementId, const Event*> by_statement_;
};

// Naming the writer does not settle a value that has been round a loop, or through much memory.
bool needs_invariants(const Model& model, ir::SymbolId memory) {
  const ir::Type type = model.kernel->symbols[memory].type;
  const auto is_remote = [](Atom atom) {
    return atom->has_role(Role::Loaded) || atom->has_role(Role::Value) || atom->has_role(Role::Carried);
  };
  return is_integer(type) && std::ranges::any_of(model.events, [&](const Event& event) {
           return event.memory == memory &&
                  std::ranges::any_of(event.stored, [&](Term value) { return logic::contains(value, is_remote); });
         });
}

// The bounds that the obligations ask of its values, and those that the contract or a constant gives.
std::vector<Formula> invariant_guesses(Model& model, ir::SymbolId memory) {
  constexpr size_t kMostBounds = 16, kMostSentinels = 2;
  const Term value = stored_variable(model);
  std::vector<Formula> bounds = {nonnegative(value), nonnegative(value + 1)};
  std::vector<logic::Function> reads;
  std::vector<Term> sentinels;
  for (const Event& event : model.events) {
    if (event.memory != memory) continue;
    for (const Term found : event.found) {
      if (found.as_atom() != nullptr) add_new(reads, found.as_atom()->function);
    }
    for (const Term stored : event.stored) {
      if (stored.is_constant() && stored->constant != 0) add_new(sentinels, stored);
    }
  }
  for (const checker::Loop& loop : model.loops) {
    for (const checker::Loop::Variable& variable : loop.variables) {
      if (variable.initial.is_constant() && abs(variable.initial->constant) > 1) add_new(sentinels, variable.initial);
    }
  }
  for (const Obligation& obligation : model.obligations) {
    if (obligation.form != Obligation::Form::Plain) continue;
    for (const Formula demand : inequalities_of(!obligation.goal)) {
      const Term room = demand.nonnegative_term();
      for (const auto& [monomial, coefficient] : room->summands) {
        const Term rest = room - model.store->sum(0, {{monomial, coefficient}});
        const bool is_read = monomial->factors.size() == 1 && monomial->factors[0]->kind == logic::AtomKind::Apply &&
                             std::ranges::count(reads, monomial->factors[0]->function) > 0;
        if (is_read && is_of_launch(rest)) add_new(bounds, nonnegative(rest + value * coefficient));
      }
    }
  }
  for (const std::vector<Term>& shape : model.extents) {
    for (const Term extent : shape) add_new(bounds, less(value, extent));
  }
  bounds.resize(std::min(bounds.size(), kMostBounds));
  sentinels.resize(std::min(sentinels.size(), kMostSentinels));
  std::vector<Formula> found = bounds;
  for (const Term sentinel : sentinels) {
    for (const Formula bound : bounds) {
      logic::Substitution at_sentinel;
      at_sentinel.bind(value, sentinel);
      if (!at_sentinel(bound).is_true()) found.push_back(bound || equal(value, sentinel));
    }
  }
  return found;
}

class Pruner {
 public:
  Pruner(Model& model, const solver::Deadline& deadline) : model_(model), paths_(model), deadline_(deadline) {}

  void guess(ir::SymbolId memory) {
    constexpr size_t kMostCounts = 2;
    checker::MemoryHint& hint = model_.memory.at(memory);
    if (find_rounds(memory)) {
      for (checker::Count& count : count_candidates(model_, memory)) {
        // Only a complete count shows that a cell has seen all additions, and one is enough for that.
        for (const bool is_complete : {true, false}) {
          if (hint.counts.size() >= kMostCounts || (is_complete && !model_.hands_over)) continue;
          count.is_complete = is_complete;
          hint.counts.push_back(count);
          if (count_holds(memory, count)) break;
          hint.counts.pop_back();
        }
      }
    }
    if (hint.counts.empty()) hint.depth = 0;
    if (model_.hands_over && hint.counts.empty() && find_sections(memory)) return;
    if (hint.counts.empty() && needs_invariants(model_, memory)) hint.invariants = invariant_guesses(model_, memory);
  }

  // Tells whether it dropped anything.
  bool prune() {
    bool any = false;
    for (bool dropped = true; std::exchange(dropped, false);) {
      for (auto& [memory, hint] : model_.memory) {
        std::vector<Formula> invariants;
        for (const Formula each : hint.invariants) {
          if (all_hold(invariant_obligations(model_, memory, each))) invariants.push_back(each);
        }
        std::vector<checker::Count> counts;
        for (const checker::Count& each : hint.counts) {
          if (count_holds(memory, each)) counts.push_back(each);
        }
        dropped = dropped || invariants.size() + counts.size() < hint.invariants.size() + hint.counts.size();
        hint.invariants = std::move(invariants);
        hint.counts = std::move(counts);
        if (hint.counts.empty()) hint.depth = 0;
        if (hint.sections.empty() || sections_hold(memory)) continue;
        hint.sections.clear();
        dropped = true;
      }
      any = any || dropped;
    }
    return any;
  }

 private:
  bool all_hold(const std::vector<Obligation>& obligations) {
    return std::ranges::all_of(obligations, [&](const Obligation& each) {
      return is_evident(model_, each, kStepsForAMemoryHint, deadline_, &paths_);
    });
  }

  bool count_holds(ir::SymbolId memory, const checker::Count& count) {
    try {
      return all_hold(count_obligations(model_, memory, count));
    } catch (const checker::BadHint&) {
      return false;
    }
  }

  // Each atomic that can leave 0 is taken to end the section of the last one before it that cannot.
  bool find_sections(ir::SymbolId memory) {
    std::map<checker::StatementId, checker::StatementId>& sections = model_.memory.at(memory).sections;
    std::optional<checker::StatementId> take;
    for (const int index : events_of(model_, memory, EventKind::Atomic)) {
      const Event& atomic = model_.events[index];
      if (!atomic.changes_cell || atomic.stored.empty() || !is_integer(model_.kernel->symbols[memory].type)) continue;
      const Obligation frees = {.goal = !is_zero(atomic.found[0]) && is_zero(atomic.stored[0]),
                                .facts = model_.store->truth(true)};
      if (all_hold({frees})) {
        take = atomic.key.statement;
      } else if (take) {
        sections[atomic.key.statement] = *take;
      }
    }
    if (!sections.empty() && !sections_hold(memory)) sections.clear();
    return !sections.empty();
  }

  bool sections_hold(ir::SymbolId memory) {
    try {
      return all_hold(lock_obligations(model_, memory));
    } catch (const checker::BadHint&) {
      return false;
    }
  }

  bool find_rounds(ir::SymbolId memory) {
    const auto atomic = std::ranges::find_if(
        model_.events, [&](const Event& event) { return event.memory == memory && event.changes_cell; });
    if (atomic == model_.events.end()) return false;
    for (size_t& depth = model_.memory.at(memory).depth = 0; depth <= atomic->loops.size(); ++depth) {
      try {
        if (all_hold(round_obligations(model_, memory))) return true;
      } catch (const checker::BadHint&) {
        continue;
      }
    }
    return false;
  }

  Model& model_;
  Paths paths_;
  const solver::Deadline& deadline_;
};

}  // namespace

std::set<ir::SymbolId> memory_behind(const Model& model, const std::vector<const Obligation*>& open) {
  std::set<ir::SymbolId> found;
  for (const Obligation* obligation : open) {
    Tracer tracer(model);
    tracer.trace(*obligation);
    found.merge(tracer.found);
  }
  return found;
}

bool needs_other_lanes(const Model& model, const std::vector<const Obligation*>& open) {
  bool shuffles_integers = false;
  ir::walk(model.kernel->body, [&](const ir::Stmt& stmt) {
    shuffles_integers = shuffles_integers || (ir::is_shuffle(stmt.mode) && !is_float(stmt.values[0].type));
  });
  return shuffles_integers && std::ranges::any_of(open, [&](const Obligation* obligation) {
           Tracer tracer(model);
           tracer.trace(*obligation);
           return tracer.meets_opaque_values;
         });
}

bool is_worth_following(const Model& model, ir::SymbolId memory) {
  if (model.kernel->symbols[memory].space == ir::Space::Slot) return true;
  const auto first = std::ranges::find(model.events, memory, &Event::memory);
  return !model.hands_over &&
         (first->kind != EventKind::Atomic || model.kernel->symbols[memory].direction == ir::Direction::Out);
}

// The hints on loops and on memory lean on each other, so each is settled in turn until neither changes.
Model with_inferred_hints(const checker::MemoryHints& hints,
                          const std::function<Model(const checker::MemoryHints&)>& derive,
                          const solver::Deadline& deadline) {
  Model model = derive(hints);
  Pruner first(model, deadline);
  bool is_changed = false;
  for (const auto& [memory, hint] : model.memory) {
    first.guess(memory);
    is_changed = is_changed || !hint.counts.empty() || !hint.invariants.empty() || !hint.sections.empty();
  }
  while (is_changed) {
    model = derive(checker::MemoryHints(model.memory));
    is_changed = Pruner(model, deadline).prune();
  }
  return model;
}

}  // namespace kv::prover
