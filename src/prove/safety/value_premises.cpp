#include "prove/safety/value_premises.hpp"

#include "checker/safety/contents.hpp"
#include "checker/safety/counting.hpp"
#include "checker/safety/premises.hpp"
#include "checker/safety/tallies.hpp"
#include "prove/safety/offsets.hpp"
#include "prove/safety/witnesses.hpp"

namespace kv::prover {

using checker::Event;
using checker::EventKind;
using checker::Instance;
using logic::Atom;
using logic::Role;
using logic::Rule;
using logic::Step;
using logic::Term;

namespace {

// A write may store what it read, so sources have sources without end.
constexpr int kMostSourcesInARow = 3;
constexpr int kMostPremises = 160;

int sources_in_a_row(Atom atom) {
  int inner = 0;
  logic::AtomWalk walk([&](Atom each) {
    if (!each->has_role(Role::Source)) return true;
    inner = std::max(inner, sources_in_a_row(each));
    return false;
  });
  for (const Term arg : atom->args) walk(arg);
  return inner + (atom->has_role(Role::Source) ? 1 : 0);
}

}  // namespace

class ValuePremises::Round {
 public:
  Round(ValuePremises& owner, const Setting& setting, solver::Problem& problem, solver::Valuation& point,
        bool speculate)
      : owner_(owner),
        setting_(setting),
        model_(*setting.model),
        problem_(problem),
        point_(point),
        speculate_(speculate),
        atoms_(problem.atoms()) {}

  bool run() {
    for (const Atom atom : atoms_) {
      if (atom->has_role(Role::Crossing)) offer({.rule = Rule::Crossing, .terms = {term(atom)}});
      if (!atom->function.tells_progress() || point_.linear(atom) < 1 || sources_in_a_row(atom) > kMostSourcesInARow)
        continue;
      if (atom->has_role(Role::Reached)) happened_.push_back(instance_of(model_, term(atom)));
      if (atom->has_role(Role::Repeated) && is_recent(atom) && is_modelled(atom))
        offer({.rule = Rule::Repeated, .terms = {term(atom)}});
    }
    for (const Instance& instance : happened_) follow(instance);
    for (const Atom atom : atoms_) {
      if (atom->has_role(Role::Vote)) count_lanes(atom);
    }
    for (const Term crossing : broken_orders(model_, *setting_.obligation, atoms_, point_))
      offer({.rule = Rule::Crossing, .terms = {crossing}});
    return added_;
  }

 private:
  Term term(Atom atom) const { return model_.store->term(atom); }
  const Event& event(const Instance& instance) const { return setting_.event(instance); }
  Step about(Step step, const Instance& instance) const {
    return naming(model_, std::move(step), instance.event, instance.at);
  }
  static Step with(Step step, size_t number) {
    step.numbers.emplace_back(number);
    return step;
  }
  bool matters(Term value) const {
    return logic::contains(value, [&](Atom atom) {
      return (atom->has_role(Role::Value) || atom->has_role(Role::Loaded) || atom->has_role(Role::Start)) &&
             std::ranges::count(atoms_, atom) > 0;
    });
  }

  // Each iteration names the one before it.
  static bool is_recent(Atom repeated) { return repeated->args.back()->constant >= -2; }

  // While an inner loop is rehearsed, those around it are unfinished.
  bool is_modelled(Atom repeated) const {
    const auto loop = std::ranges::find(model_.loops, repeated->function.owner, &checker::Loop::statement);
    return loop != model_.loops.end() && loop->on_repeating != logic::Formula();
  }

  void offer(const Step& step, bool even_if_undecided = true) {
    if (owner_.assumed_ >= kMostPremises) return;
    std::vector<int64_t> key = {static_cast<int64_t>(step.rule)};
    for (const Integer& number : step.numbers) key.push_back(number.get_si());
    for (const Term each : step.terms) key.push_back(each.id());
    auto known = owner_.known_.find(key);
    if (known == owner_.known_.end()) known = owner_.known_.emplace(std::move(key), problem_.premise(step)).first;
    const logic::Formula premise = known->second;
    if (premise.is_true() || problem_.is_assumed(premise) || point_.actual(premise).value_or(!even_if_undecided))
      return;
    problem_.assume(step, premise, solver::Origin::Premise);
    ++owner_.assumed_;
    added_ = true;
  }

  void follow(const Instance& instance) {
    const Event& made = event(instance);
    if (made.kind == EventKind::Barrier) return ask_leader(instance);
    const auto is_subject_thread = [&](const Instance& subject) {
      return subject.at.thread == instance.at.thread && subject.at.block == instance.at.block;
    };
    const bool is_own = (instance.at.thread == model_.self.thread && instance.at.block == model_.self.block) ||
                        std::ranges::any_of(setting_.obligation->subjects, is_subject_thread);
    if (!is_own || made.kind != EventKind::Read) offer(about({Rule::Reached}, instance));
    if (made.found.empty()) return;
    const checker::MemoryHint& hint = model_.memory.at(made.memory);
    if (made.has_result && model_.hands_over) note_observer(instance);
    if (!hint.sections.empty()) return take_turns(instance);
    const bool is_tally = made.amount && !hint.counts.empty();
    if (is_tally) draw_tickets(instance, hint.counts.size());
    for (int lane = 0; lane < std::ssize(made.found); ++lane) {
      const checker::Reading reading(model_, instance, lane);
      const Term value = is_tally && hint.is_followed ? start_of(model_, instance) : reading.value;
      if (!matters(value)) continue;
      if (!hint.invariants.empty()) offer(with(about({Rule::Content}, instance), lane));
      if (is_tally && !hint.is_followed && (made.changes_cell || !speculate_)) continue;
      offer(with(about({Rule::Written}, instance), lane), hint.invariants.empty() || speculate_);
      if (hint.is_followed && (made.kind == EventKind::Read || is_tally)) name_later_writers(reading);
    }
  }

  // One thread waits for a flag or a lock, and a barrier lets the others go on.
  void ask_leader(const Instance& barrier) {
    const auto is_observer = [](const Event& each) { return each.has_result; };
    if (setting_.obligation->form == checker::Obligation::Form::Plain ||
        std::none_of(model_.events.begin(), model_.events.begin() + barrier.event, is_observer))
      return;
    checker::Triple leader = {setting_.zero(), setting_.zero(), setting_.zero()};
    if (event(barrier).team.scope == ir::Scope::Warp) {
      leader = barrier.at.thread;
      leader[0] = leader[0] - remainder(leader[0], setting_.zero() + ir::kWarpSize);
    }
    if (leader == barrier.at.thread) return;
    Step step = about({Rule::Met}, barrier);
    step.terms.insert(step.terms.end(), leader.begin(), leader.end());
    offer(step);
  }

  void note_observer(const Instance& atomic) {
    const auto is_it = [&](const Instance& each) { return progress_of(model_, each) == progress_of(model_, atomic); };
    if (std::ranges::none_of(owner_.observers_, is_it)) owner_.observers_.push_back(atomic);
  }

  void take_turns(const Instance& atomic) {
    for (const Instance* other = happened_.data(); other != &atomic; ++other) {
      if (event(*other).memory == event(atomic).memory && event(*other).has_result && event(atomic).has_result)
        offer(about(about({Rule::Turns}, atomic), *other));
    }
  }

  void name_later_writers(const checker::Reading& reading) {
    const Step step = with(about({Rule::Overwritten}, reading.access), reading.lane);
    const auto [known, is_new] =
        owner_.writers_.try_emplace(progress_of(model_, reading.access).id() * 16 + reading.lane);
    if (is_new) known->second = likely_writers(setting_, reading.access, reading.cell);
    for (const Instance& writer : known->second) offer(about(step, writer), speculate_);
  }

  void draw_tickets(const Instance& addition, size_t counts) {
    for (size_t count = 0; count < counts; ++count) {
      offer(with(about({Rule::Ticket}, addition), count));
      for (const Instance* other = happened_.data(); other != &addition; ++other) {
        if (event(*other).memory != event(addition).memory || !event(*other).amount) continue;
        offer(with(about(about({Rule::Tickets}, addition), *other), count), speculate_);
      }
    }
  }

  std::vector<checker::Triple> threads() const {
    std::vector<checker::Triple> all = {model_.self.thread};
    for (const Instance& each : setting_.obligation->subjects) add_new(all, each.at.thread);
    checker::Triple other = model_.self.thread;
    for (Term& axis : other) {
      if (!axis.is_constant()) axis = model_.store->apply(axis.as_atom()->function.as(logic::Copy::Other));
    }
    if (std::ranges::count(atoms_, other[0].as_atom()) > 0) add_new(all, other);
    for (const Instance& each : happened_) add_new(all, each.at.thread);
    return all;
  }

  // The instances of the ballot's statement that give this very term.
  std::vector<Instance> voters(Atom vote) const {
    const auto made = std::ranges::find_if(model_.events, [&](const Event& each) {
      return each.ballot && vote->applies(each.ballot.as_atom()->function);
    });
    if (made == model_.events.end()) return {};
    checker::Coordinates at = model_.coordinates(made->loops);
    auto next = vote->args.begin();
    for (Term& axis : at.block) axis = axis.is_constant() ? axis : *next++;
    for (Term& iteration : at.iterations) iteration = *next++;
    std::vector<Instance> found;
    for (const checker::Triple& thread : threads()) {
      at.thread = thread;
      if (placed_at(model_, *made, at)(made->ballot).as_atom() == vote)
        found.push_back(instance(model_, static_cast<int>(made - model_.events.begin()), at));
    }
    return found;
  }

  // The numbers of low bits that the problem counts in any ballot of the statement.
  std::vector<Term> masked_lanes(const logic::Function& ballot) {
    std::vector<Term> lanes;
    for (const Atom count : atoms_) {
      const Atom both = checker::is_bit_count(count, "popc") ? count->args[0].as_atom() : nullptr;
      for (size_t mask = 0; both != nullptr && both->kind == logic::AtomKind::BitAnd && mask < 2; ++mask) {
        const Atom bits = both->args[1 - mask].as_atom();
        if (bits == nullptr || !bits->applies(ballot)) continue;
        for (const Instance& voter : voters(bits)) {
          for (const Term lane : {model_.lane(voter.at.thread), model_.lane(voter.at.thread) + 1}) {
            const std::optional<Integer> width = point_.actual(lane);
            if (!width || point_.actual(both->args[mask]) != Integer((Integer(1) << width->get_ui()) - 1)) continue;
            offer({Rule::Masked, {}, {mask}, {term(count), lane}});
            add_new(lanes, lane);
          }
        }
      }
    }
    return lanes;
  }

  void count_lanes(Atom vote) {
    const auto counts_it = [&](Atom atom) {
      return (checker::is_bit_count(atom, "popc") || checker::is_bit_count(atom, "ffs") ||
              checker::is_bit_count(atom, "clz")) &&
             logic::contains(atom->args[0], [&](Atom each) { return each == vote; });
    };
    if (std::ranges::none_of(atoms_, counts_it)) return;
    std::vector<Term> lanes = masked_lanes(vote->function);
    for (const Instance& voter : voters(vote)) {
      offer(about({Rule::Ballot}, voter), speculate_);
      add_new(lanes, model_.lane(voter.at.thread));
      add_new(lanes, setting_.zero() + ir::kWarpSize);
      for (const Term low : lanes) {
        for (const Term high : lanes) {
          if (!(point_.actual(low) < point_.actual(high))) continue;
          Step step = about({Rule::Rank}, voter);
          step.terms.insert(step.terms.end(), {low, high});
          offer(step);
        }
      }
    }
  }

  ValuePremises& owner_;
  const Setting& setting_;
  const checker::Model& model_;
  solver::Problem& problem_;
  solver::Valuation& point_;
  bool speculate_, added_ = false;
  const std::vector<Atom>& atoms_;
  std::vector<Instance> happened_;
};

bool ValuePremises::refine(const Setting& setting, solver::Problem& problem, solver::Valuation& point, bool speculate) {
  return Round(*this, setting, problem, point, speculate).run();
}

}  // namespace kv::prover
