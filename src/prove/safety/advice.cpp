#include "prove/safety/advice.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/logic/traversal.hpp"

namespace kv::prover {

using checker::Event;
using checker::EventKind;
using checker::Obligation;
using logic::Atom;
using logic::Role;

namespace {

std::string at_line(const ir::Span& span) { return " at line " + std::to_string(span.line); }

// A value of which the model knows too little.
struct Loss {
  enum class Kind { Read, Atomic, Float, Variable, Commits };
  Kind kind = Kind::Read;
  std::string name;  // of the memory or the variable, in quotes
  ir::Span span;
  const ir::Stmt* loop = nullptr;
};

class Adviser {
 public:
  Adviser(const checker::Model& model, const Obligation& obligation)
      : model_(model), obligation_(obligation), statements_(checker::statements_of(*model.kernel)) {}

  Advice advice(solver::Outcome outcome) const {
    if (obligation_.property == Property::Race && obligation_.goal.is_true())
      return {"this index is known only at run time", "copy the array to one that no `wgmma` uses, and index that"};
    const std::optional<Loss> loss = find_loss();
    const bool gave_up = outcome == solver::Outcome::GaveUp;
    if (is_about_protocol()) {
      return {std::string(gave_up ? "the search for a proof reached its step limit"
                                  : "it does not follow from the rounds that were inferred") +
                  (loss ? "; it depends on " + text_of(*loss) : ""),
              std::string(kAboutRings)};
    }
    std::string reason = gave_up          ? "the search for a proof reached its step limit"
                         : needs_writer() ? "no writer was found for some cell"
                         : obligation_.property == Property::Termination
                             ? "nothing was found that falls in each iteration and is bounded below"
                             : "it does not follow from the contract and the inferred invariants";
    if (loss) reason += "; it depends on " + text_of(*loss);
    if (obligation_.property == Property::Termination) return {reason, about_ending()};
    if (loss) return {reason, about(*loss)};
    if (needs_writer())
      return {reason, "write each cell with an index that is a sum of multiples of thread, block and loop indices"};
    if (obligation_.form == Obligation::Form::Race && model_.hands_over) return {reason, std::string(kAboutHandOvers)};
    return {reason, gave_up ? "an `assert` of an intermediate fact, or a tighter `requires`, may let it through" : ""};
  }

 private:
  static constexpr std::string_view kAboutHandOvers =
      "data is handed over by a flag whose value tells who set it, or by a counter that has reached its total: require "
      "their values at launch. A lock is 0 while it is free, and one statement of the thread that took it gives it "
      "back";

  static constexpr std::string_view kAboutRings =
      "in a block of constant size, the same threads must give each phase the same arrivals, and a thread that waits "
      "must wait for each phase in turn, as often as a formula in the sizes and loop counters says";

  bool is_about_protocol() const {
    if (obligation_.property == Property::Termination) {
      return std::ranges::none_of(model_.loops,
                                  [&](const checker::Loop& loop) { return loop.statement == obligation_.statement; });
    }
    return obligation_.property == Property::Barrier &&
           std::ranges::any_of(model_.signals, [&](const checker::Signal& signal) {
             return model_.events[signal.event].key.statement == obligation_.statement;
           });
  }

  bool needs_writer() const {
    return obligation_.form == Obligation::Form::Ready || obligation_.form == Obligation::Form::Coverage;
  }
  std::string quoted(ir::SymbolId id) const { return "`" + model_.kernel->symbols[id].name + "`"; }

  std::optional<Loss> loss_of(Atom atom) const {
    const logic::Function& function = atom->function;
    if (atom->has_role(Role::Carried)) {
      const checker::Loop& loop = *std::ranges::find(model_.loops, function.owner, &checker::Loop::statement);
      for (const checker::Loop::Variable& variable : loop.variables) {
        if (variable.head.as_atom() == nullptr || !variable.head.as_atom()->applies(function)) continue;
        if (variable.symbol < 0) return Loss{Loss::Kind::Commits, "", loop.span};
        return Loss{Loss::Kind::Variable, quoted(variable.symbol), loop.span, statements_[loop.statement]};
      }
      return Loss{Loss::Kind::Float, "", loop.span};
    }
    if (!atom->has_role(Role::Value) && !atom->has_role(Role::Loaded)) return std::nullopt;
    for (const Event& event : model_.events) {
      const auto gives_it = [&](logic::Term found) {
        return found.as_atom() != nullptr && found.as_atom()->applies(function);
      };
      const bool may_give_it = atom->has_role(Role::Value) && event.found.empty() &&
                               event.key.statement == function.owner &&
                               (event.kind == EventKind::Read || event.has_result);
      if (may_give_it || std::ranges::any_of(event.found, gives_it))
        return Loss{event.kind == EventKind::Read ? Loss::Kind::Read : Loss::Kind::Atomic, quoted(event.memory),
                    event.span};
    }
    if (!atom->has_role(Role::Value) || function.owner == checker::kContract) return std::nullopt;
    return Loss{Loss::Kind::Float, "", statements_[function.owner]->span};
  }

  // The indices of the accesses are likelier to be at fault than the conditions around them.
  std::optional<Loss> find_loss() const {
    std::optional<Loss> found;
    std::vector<Atom> exits;
    logic::AtomWalk look([&](Atom atom) {
      if (atom->has_role(Role::Exit) && !found && obligation_.property == Property::Barrier) exits.push_back(atom);
      if (!found) found = loss_of(atom);
      return !found;
    });
    for (const checker::Instance& subject : obligation_.subjects)
      std::ranges::for_each(subject.indices, std::ref(look));
    look(obligation_.goal);
    for (size_t i = 0; i < exits.size() && !found; ++i)
      look(std::ranges::find(model_.loops, exits[i]->function.owner, &checker::Loop::statement)->continues);
    for (const Event& event : model_.events) {
      if (!needs_writer() || event.memory != obligation_.symbol || event.kind != EventKind::Write) continue;
      std::ranges::for_each(event.indices, std::ref(look));
      look(event.guard);
    }
    return found;
  }

  static std::string text_of(const Loss& loss) {
    switch (loss.kind) {
      case Loss::Kind::Read: return "the value read from " + loss.name + at_line(loss.span);
      case Loss::Kind::Atomic: return "the result of the atomic on " + loss.name + at_line(loss.span);
      case Loss::Kind::Float: return "a float computed" + at_line(loss.span) + ", of which nothing is known";
      case Loss::Kind::Variable: return loss.name + ", which the loop" + at_line(loss.span) + " changes";
      case Loss::Kind::Commits: break;
    }
    return "how often the loop" + at_line(loss.span) + " commits, arrives or waits";
  }

  std::string about_ending() const {
    const checker::Loop& loop = *std::ranges::find(model_.loops, obligation_.statement, &checker::Loop::statement);
    if (loop.declared_measure) return "correct the measure, or give the loop an `invariant` from which it follows";
    return "name what falls with `decreases`. If the loop waits for other threads or follows floats, mark it "
           "`unbounded`";
  }

  std::string about_variable(const Loss& loss) const {
    const std::string loop = "the loop" + at_line(loss.span);
    for (const ir::Stmt& stmt : loss.loop->body) {
      bool names_it = false;
      if (stmt.mode == ir::Mode::Invariant)
        ir::walk(stmt.values[0], [&](const ir::Expr& part) {
          names_it = names_it || (part.op == ir::Op::Read && quoted(part.symbol) == loss.name);
        });
      if (!names_it) continue;
      if (&stmt == statements_[obligation_.statement])
        return "the invariant must hold on entry, and follow from itself after each iteration: add to it what else "
               "that needs";
      return "the `invariant`" + at_line(stmt.span) + " does not say enough about " + loss.name + " for this";
    }
    return "give " + loop + " an `invariant` about " + loss.name;
  }

  std::string about(const Loss& loss) const {
    if (loss.kind == Loss::Kind::Commits)
      return "make every iteration of the loop" + at_line(loss.span) + " commit, arrive and wait equally often";
    if (loss.kind == Loss::Kind::Variable) return about_variable(loss);
    const bool is_atomic = loss.kind == Loss::Kind::Atomic;
    if (obligation_.property == Property::Barrier) {
      return "all threads must decide alike: let one write the decision to shared memory and all read it after a "
             "barrier, or take a vote";
    }
    if (obligation_.form == Obligation::Form::Race && model_.hands_over) return std::string(kAboutHandOvers);
    if (is_atomic && obligation_.property != Property::Coverage) {
      return "tickets are distinct and bounded if " + loss.name +
             " is only ever added to, by amounts that are not negative "
             "and whose total fits; require its value at launch, and a bound on the number of additions";
    }
    if (obligation_.property == Property::Race) {
      return "two threads may have the same value there: read it from an `in` buffer whose elements `requires` keeps "
             "apart, draw it with `atomic_add`, or make the accesses atomic";
    }
    if (needs_writer()) return "fill the cells first, in a way that does not depend on it";
    return loss.kind == Loss::Kind::Float
               ? "guard or clamp the integer after it is computed"
               : "guard or clamp the value where it is stored or used, or bound its source with `requires`";
  }

  const checker::Model& model_;
  const Obligation& obligation_;
  std::vector<const ir::Stmt*> statements_;
};

}  // namespace

Advice advice_on(const checker::Model& model, const Obligation& obligation, solver::Outcome outcome) {
  return Adviser(model, obligation).advice(outcome);
}

}  // namespace kv::prover
