#include "prove/safety/chains.hpp"

#include "checker/safety/ordering.hpp"
#include "checker/safety/premises.hpp"
#include "prove/safety/handovers.hpp"
#include "prove/safety/recurrences.hpp"
#include "prove/safety/routes.hpp"

namespace kv::prover {

using checker::EventKind;
using checker::Instance;
using logic::Step;
using logic::Term;

namespace {

using Iterations = std::vector<Term>;

// Iterations of `stop` in step with an instance, or one step away in a shared loop. Other loops are at their start.
void add_nearby(const Setting& setting, std::vector<Iterations>& options, int stop, const Instance& anchor, int shift) {
  const checker::Event& event = setting.model->events[stop];
  const size_t shared = common_loops(event, setting.event(anchor));
  const auto with = [&](size_t kept, int change) {
    Iterations iterations(event.loops.size(), setting.zero());
    std::copy_n(anchor.at.iterations.begin(), kept, iterations.begin());
    if (change != 0) iterations[kept - 1] = iterations[kept - 1] + change;
    add_new(options, std::move(iterations));
  };
  with(shared, 0);
  for (size_t level = shared; level > 0; --level) with(level, shift);
}

// A chain that has got as far as `from`.
struct Chain {
  Setting setting;
  Step step;
  Instance from, second;
  int relays = 0;  // links so far that lead to a third thread

  const checker::Model& model() const { return *setting.model; }
  const checker::Team& team(int stop) const { return model().events[stop].team; }
  bool is_overlay() const { return setting.obligation->form == checker::Obligation::Form::Overlay; }
  Chain through(const Instance& wait, int more_relays) const {
    return {setting, naming(model(), step, wait.event, wait.at), wait, second, relays + more_relays};
  }

  bool may_end_in_one_thread() const {
    const bool is_own =
        setting.event(from).agent == ir::Agent::Thread && setting.event(second).agent != ir::Agent::AnyLane;
    const bool is_asked = setting.obligation->form == checker::Obligation::Form::Ready ||
                          setting.event(from).kind == EventKind::Wait || second.group;
    return is_own && is_asked && relays == 0 && !is_overlay();
  }

  std::vector<Candidate> continuations() const {
    std::vector<int> stops = setting.paths->stops(EventKind::Barrier, from.event, second.event);
    const auto of_warps = std::stable_partition(stops.begin(), stops.end(),
                                                [&](int stop) { return team(stop).scope == ir::Scope::Block; });
    if (is_overlay()) stops.erase(of_warps, stops.end());
    std::vector<Candidate> found;
    for (const int stop : stops) {
      for (Iterations& iterations : iterations_between(setting, stop, from, &second)) {
        found.push_back({naming(model(), step, stop, {second.at.block, second.at.thread, std::move(iterations)})});
      }
    }
    // Across a barrier a writer serves every thread, so that is the better first guess unless it is the reader.
    if (may_end_in_one_thread()) found.insert(from.at.thread == second.at.thread ? found.begin() : found.end(), {step});

    constexpr int kMostRelays = 2;
    std::erase_if(stops, [&](int stop) { return !team(stop).is_part_of_a_warp(); });
    // Runs of lanes lie inside one another, so without a mask the widest barrier of a chain would do by itself.
    const bool has_mask = std::ranges::any_of(stops, [&](int stop) { return static_cast<bool>(team(stop).mask); });
    if (relays == kMostRelays || !has_mask) return found;
    found.push_back({.needs = equal(model().warp(from.at.thread), model().warp(second.at.thread)),
                     .grow = [*this, stops] { return relayed(stops); }});
    return found;
  }

  // Lanes that may be in a team with each end: a mix of the two, the leader of a group, and at last any one.
  std::vector<Term> relay_lanes(const std::vector<int>& stops) const {
    const auto id = [&](const Instance& instance) { return model().thread_id(instance.at.thread); };
    std::vector<Term> lanes;
    for (const int stop : stops) {
      if (team(stop).mask) continue;
      const Term width = setting.zero() + team(stop).width;
      for (const auto& [near, far] : {std::pair(&from, &second), std::pair(&second, &from)}) {
        const Term leader = model().lane(near->at.thread) - remainder(id(*near), width);
        add_new(lanes, leader);
        add_new(lanes, leader + remainder(id(*far), width));
      }
    }
    for (int lane = 0; lane < ir::kWarpSize; ++lane) lanes.push_back(setting.zero() + lane);
    return lanes;
  }

  checker::Triple thread_in_lane(Term lane) const {
    Term rest = setting.math->floor_quotient(model().thread_id(second.at.thread), setting.zero() + ir::kWarpSize) *
                    ir::kWarpSize +
                lane;
    checker::Triple thread;
    for (size_t axis = 0; axis < 3; ++axis) {
      thread[axis] = setting.math->floor_remainder(rest, model().block_size[axis]);
      rest = setting.math->floor_quotient(rest, model().block_size[axis]);
    }
    return thread;
  }

  // A barrier of part of a warp orders `from` before a third lane, which a later one orders before `second`.
  std::vector<Candidate> relayed(const std::vector<int>& stops) const {
    constexpr size_t kRelayCost = 600;
    std::vector<Candidate> found;
    for (const Term lane : relay_lanes(stops)) {
      const auto at_each_stop = [*this, stops, lane] {
        std::vector<Candidate> links;
        for (const int stop : stops) {
          for (Iterations& iterations : iterations_between(setting, stop, from, &second)) {
            const Instance wait =
                instance(model(), stop, {second.at.block, thread_in_lane(lane), std::move(iterations)});
            links.push_back({.needs = link(model(), from, wait).holds,
                             .grow = [next = through(wait, 1)] { return next.continuations(); },
                             .cost = kRelayCost});
          }
        }
        return links;
      };
      const auto is_new = [&](const Instance& end) { return !equal(lane, model().lane(end.at.thread)); };
      found.push_back(
          {.needs = is_new(from) && is_new(second), .grow = at_each_stop, .cost = kRelayCost * stops.size()});
    }
    return found;
  }
};

}  // namespace

std::vector<Iterations> iterations_between(const Setting& setting, int stop, const Instance& first,
                                           const Instance* second) {
  std::vector<Iterations> options;
  add_nearby(setting, options, stop, first, 1);
  if (second != nullptr) add_nearby(setting, options, stop, *second, -1);
  return options;
}

std::vector<Instance> completing_waits(const Setting& setting, const Instance& copy, const Instance* second) {
  const checker::Model& model = *setting.model;
  std::vector<Instance> found;
  for (const int stop : setting.paths->stops(EventKind::Wait, copy.event, std::nullopt)) {
    const checker::Event &wait = model.events[stop], &access = setting.event(copy);
    if (wait.queue != access.queue || (wait.only_reads && access.kind != EventKind::Read)) continue;
    std::vector<Iterations> options = iterations_between(setting, stop, copy, second);
    const auto at = [&](const Iterations& iterations) {
      return instance(model, stop, {copy.at.block, copy.at.thread, iterations});
    };
    // The first iteration whose wait covers the copy's group.
    for (size_t level = 0; level < model.events[stop].loops.size(); ++level) {
      Iterations iterations = options[0];
      iterations[level] = setting.unknown({logic::Role::Exit}, {.low = 0});
      const Term group = at(iterations).group;
      const Integer commits = slope(group, iterations[level]);  // in each iteration
      if (commits < 1) continue;
      const Term missing = copy.group + 1 - (group - iterations[level] * commits);
      iterations[level] =
          setting.math->max(setting.math->ceiling_quotient(missing, setting.zero() + commits), setting.zero());
      add_new(options, std::move(iterations));
    }
    for (const Iterations& iterations : options) found.push_back(at(iterations));
  }
  return found;
}

std::vector<Candidate> chains(const Setting& setting, const Step& step, const Instance& first, const Instance& second) {
  if (setting.model->is_pipelined) return routes(setting, step, first, second);
  const Chain start = {setting, step, first, second};
  std::vector<Candidate> found;
  if (!first.group) {
    found = start.continuations();
    std::ranges::move(handovers(setting, step, first, second), std::back_inserter(found));
    return found;
  }
  for (const Instance& wait : completing_waits(setting, first, &second)) {
    found.push_back({.needs = wait.executes && less(first.group, wait.group),
                     .grow = [next = start.through(wait, 0)] { return next.continuations(); }});
  }
  return found;
}

}  // namespace kv::prover
