#include "prove/safety/routes.hpp"

#include "checker/safety/premises.hpp"
#include "checker/safety/rings.hpp"
#include "checker/safety/routes.hpp"
#include "prove/safety/chains.hpp"
#include "prove/safety/inversion.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Event;
using checker::EventKind;
using checker::Instance;
using checker::Round;
using checker::Stop;
using checker::Triple;
using logic::Term;

namespace {

using Candidates = std::vector<Candidate>;

void append(Candidates& found, Candidates more) { std::ranges::move(more, std::back_inserter(found)); }

bool has_waited(const checker::Model& model, const Event& event, int ring) {
  return checker::given(event.guard, event.progress[ring].waits) != model.store->constant(0);
}

// A chain that has got as far as the route's position.
struct Walk {
  static constexpr size_t kMostRounds = 3, kMostMeetings = 6;

  Setting setting;
  logic::Step step;
  checker::Route route;
  Stop goal;
  int meetings = 0;
  bool has_rounds = false;

  const checker::Model& model() const { return *setting.model; }
  Term number(int64_t value) const { return model().store->constant(value); }
  const Instance& here() const { return std::get<Instance>(route.position()); }
  const Instance* second() const { return std::get_if<Instance>(&goal); }
  const std::vector<checker::Ring>& rings() const { return model().pipeline.rings; }

  std::optional<Walk> through(const std::vector<Stop>& stops) const {
    Walk next = *this;
    try {
      for (const Stop& stop : stops) {
        next.route.go(stop);
        const auto* event = std::get_if<Instance>(&stop);
        next.step = event != nullptr ? naming(model(), next.step, event->event, event->at)
                                     : naming(model(), next.step, std::get<Round>(stop));
      }
    } catch (const logic::BadStep&) {
      return std::nullopt;
    }
    return next.route.holds().is_false() ? std::nullopt : std::optional(std::move(next));
  }

  Candidates end() const {
    try {
      if (std::visit([&](const auto& last) { return route.ending_at(last); }, goal).is_false()) return {};
    } catch (const logic::BadStep&) {
      return {};
    }
    return {{step}};
  }

  void add(Candidates& found, const std::vector<Stop>& stops,
           const std::function<Candidates(const Walk&)>& rest) const {
    constexpr size_t kLinkCost = 40;
    if (std::optional<Walk> next = through(stops))
      found.push_back(
          {.needs = next->route.holds(), .grow = [next = *next, rest] { return rest(next); }, .cost = kLinkCost});
  }

  // Events of that kind which a thread at `near` may pass, the nearest first.
  std::vector<int> events_near(const Instance& near, bool after,
                               const std::function<bool(const Event&)>& wanted) const {
    const int count = static_cast<int>(model().events.size());
    std::vector<int> found;
    for (int distance = 1; distance < count && found.size() < kMostMeetings; ++distance) {
      const int index = (near.event + (after ? distance : count - distance)) % count;
      const Event& event = model().events[index];
      const bool is_reachable = (index > near.event) == after || common_loops(event, setting.event(near)) > 0;
      if (wanted(event) && is_reachable && !(event.guard && setting.event(near).guard).is_false())
        found.push_back(index);
    }
    return found;
  }

  std::vector<Instance> instances(int event, const Instance& near, const Instance* before, const Triple& block,
                                  const Triple& thread) const {
    std::vector<Instance> found;
    for (std::vector<Term>& iterations : iterations_between(setting, event, near, before))
      found.push_back(instance(model(), event, {block, thread, std::move(iterations)}));
    return found;
  }

  // Threads that may act for the one at `near`: those that serve or wait for rings, in its own warp or team.
  std::vector<Triple> deputies(const Instance& near, bool beyond_warp) const {
    const Term own = model().thread_id(near.at.thread);
    const auto start_of = [&](int64_t width) { return quotient(own, number(width)) * width; };
    std::vector<Term> numbers;
    for (const checker::Ring& ring : rings()) {
      for (const checker::Crew& crew : ring.crews) {
        if (crew.step == 1 && crew.last - crew.first >= ir::kWarpSize - 1 && !beyond_warp) continue;
        add_new(numbers, start_of(ir::kWarpSize) + crew.first % ir::kWarpSize);
        if (!beyond_warp) continue;
        add_new(numbers, number(crew.first));
        if (crew.step > ir::kWarpSize) add_new(numbers, start_of(crew.step) + crew.first % crew.step);
      }
      if (ring.keeper && ring.keeper.is_constant() && beyond_warp) add_new(numbers, ring.keeper);
    }
    add_new(numbers, start_of(ir::kWarpSize));
    std::vector<Triple> threads;
    threads.reserve(numbers.size());
    for (const Term each : numbers) threads.push_back(thread_numbered(model(), each));
    return threads;
  }

  Candidates after_group() const {
    const bool is_product = setting.event(here()).queue == ir::Queue::Products;
    std::vector<Triple> threads = is_product ? deputies(here(), false) : std::vector<Triple>();
    threads.push_back(here().at.thread);
    Candidates found;
    for (const Triple& thread : threads) {
      for (const Instance& wait : completing_waits(setting, here(), second()))
        add(found, {instance(model(), wait.event, {wait.at.block, thread, wait.at.iterations})}, &Walk::onwards);
    }
    return found;
  }

  Candidates fenced() const {
    Candidates found;
    const auto is_fence = [](const Event& event) { return event.kind == EventKind::ProxyFence; };
    for (const int fence : events_near(here(), true, is_fence)) {
      for (const Instance& stop : instances(fence, here(), second(), here().at.block, here().at.thread))
        add(found, {stop}, &Walk::onwards);
    }
    return found;
  }

  // To the second access's own thread, or to one that serves a ring.
  Candidates met(bool with_second) const {
    Candidates found;
    const auto is_meeting = [&](const Event& event) {
      return event.kind == EventKind::Barrier ||
             (event.kind == EventKind::Collective && route.is_in_time() && !with_second);
    };
    std::vector<int> stops =
        events_near(here(), true, [](const Event& event) { return event.kind == EventKind::Barrier; });
    for (const int stop : events_near(here(), true, is_meeting)) add_new(stops, stop);
    if (has_rounds && is_meeting(setting.event(here()))) stops = {here().event};
    Walk next = *this;
    ++next.meetings;
    for (const int stop : stops) {
      const Event& event = model().events[stop];
      const bool is_wide = event.kind == EventKind::Barrier && event.team.scope != ir::Scope::Warp;
      for (const Triple& thread : with_second ? std::vector{second()->at.thread} : deputies(here(), is_wide)) {
        for (const Instance& wait :
             instances(stop, here(), second(), with_second ? second()->at.block : here().at.block, thread))
          next.add(found, {wait}, with_second ? &Walk::last_links : &Walk::by_rings);
      }
    }
    return found;
  }

  Candidates last_links() const { return route.needs_fence() ? fenced() : end(); }

  // Paths of so many rounds that end at `path.front()`, each one the latest that the next one vouches for.
  void lengthen(std::vector<std::vector<Round>>& found, std::vector<Round> path, size_t length) const {
    if (path.size() == length) return found.push_back(std::move(path));
    const Round later = path.front();
    const std::vector<checker::Crew>& crews = rings()[later.ring].crews;
    std::vector<Triple> blocks = {later.block};
    const Stop& start = route.position();
    const Triple& origin = start.index() == 0 ? here().home : std::get<Round>(start).block;
    if (is_remote(model(), later.ring)) add_new(blocks, origin);
    for (int rank = 0;
         is_remote(model(), later.ring) && rank < model().kernel->cluster_size() && length > path.size() + 1; ++rank)
      add_new(blocks, block_of_rank(model(), later.block, number(rank)));
    std::set<std::tuple<int, int, int64_t, int64_t, bool, int64_t>> taken;
    for (size_t crew = 0; crew < crews.size(); ++crew) {
      for (const auto& [ring, knows] : crews[crew].knows) {
        if (!taken.emplace(ring, knows.id(), crews[crew].from, crews[crew].to, crews[crew].at_home, crews[crew].turn)
                 .second)
          continue;
        for (const Triple& block : blocks) {
          std::vector<Round> longer = path;
          longer.front().crew = static_cast<int>(crew);
          longer.insert(longer.begin(), {ring, block, lesson_of(model(), knows, block, later.number) - 1});
          lengthen(found, std::move(longer), length);
        }
      }
    }
  }

  // A copy and a given round fix the first number; a thread may lead to any round that it serves.
  std::vector<std::vector<Stop>> from_here(const std::vector<Round>& path) const {
    std::vector<Stop> stops(path.begin(), path.end());
    if (const auto* start = std::get_if<Round>(&route.position())) {
      stops.erase(stops.begin());
      return start->ring == path.front().ring ? std::vector<std::vector<Stop>>{stops}
                                              : std::vector<std::vector<Stop>>();
    }
    std::vector<std::vector<Stop>> all;
    if (!route.is_in_flight()) all.push_back(stops);
    std::set<int64_t> quotas;
    auto& first = std::get<Round>(stops.front());
    if (!route.is_in_flight() && rings()[first.ring].turns == 1) return all;
    for (const checker::Crew& crew : rings()[first.ring].crews) {
      if (!quotas.insert(crew.steps).second) continue;
      first.number =
          quotient(progress_at(model(), here(), first.ring, rank_of(model(), first.block)).steps, number(crew.steps));
      all.push_back(stops);
    }
    return all;
  }

  // Through so many rounds to the goal, or to `waiter` on the way there.
  Candidates rounds(size_t length, const Instance* waiter) const {
    std::vector<std::vector<Round>> paths;
    const Instance* last = waiter != nullptr ? waiter : second();
    if (last == nullptr) lengthen(paths, {std::get<Round>(goal)}, length);
    for (int ring = 0; last != nullptr && ring < std::ssize(rings()); ++ring) {
      if (has_waited(model(), setting.event(*last), ring))
        lengthen(paths, {{ring, last->at.block, progress_at(model(), *last, ring, number(0)).waits - 1}}, length);
    }
    Candidates found;
    Walk next = *this;
    next.has_rounds = true;
    for (const std::vector<Round>& path : paths) {
      for (std::vector<Stop>& stops : from_here(path)) {
        if (waiter != nullptr) {
          stops.emplace_back(*waiter);
          next.add(found, stops, &Walk::onwards);
        } else if (const std::optional<Walk> whole = next.through(stops)) {
          append(found, whole->end());
        }
      }
    }
    return found;
  }

  // Where the knowledge of a round may reach the second access from: its own fence, or another thread at a barrier.
  std::vector<Instance> waiters() const {
    std::vector<Instance> found;
    const auto relays = [&](const Event& event) {
      return event.kind == EventKind::Barrier || (event.kind == EventKind::ProxyFence && route.needs_fence());
    };
    for (const int stop : second() != nullptr ? events_near(*second(), false, relays) : std::vector<int>()) {
      const Event& event = model().events[stop];
      bool knows_any = false;
      for (int ring = 0; ring < std::ssize(rings()); ++ring) knows_any = knows_any || has_waited(model(), event, ring);
      if (!knows_any) continue;
      std::vector<Triple> threads = {second()->at.thread};
      if (event.kind == EventKind::Barrier)
        std::ranges::copy(deputies(*second(), event.team.scope != ir::Scope::Warp), std::back_inserter(threads));
      std::vector<Triple> blocks = {second()->at.block};
      if (event.team.spans_cluster && route.position().index() == 0) add_new(blocks, here().home);
      for (const Triple& block : blocks) {
        for (const Triple& thread : threads)
          std::ranges::move(instances(stop, *second(), second(), block, thread), std::back_inserter(found));
      }
    }
    return found;
  }

  Candidates of_length(size_t length) const {
    constexpr size_t kPathCost = 100;
    return {{.grow = [*this, length] { return rounds(length, nullptr); }, .cost = kPathCost * length}};
  }

  Candidates by_rings() const {
    if (rings().empty()) return {};
    Candidates found;
    for (size_t length = 1; length <= kMostRounds; ++length) append(found, of_length(length));
    found.push_back({.grow = [*this] {
      Candidates relayed;
      for (const size_t length : {1U, 2U}) {
        for (const Instance& waiter : waiters())
          relayed.push_back({.needs = waiter.executes,
                             .grow = [*this, length, waiter] { return rounds(length, &waiter); },
                             .cost = 100});
      }
      return relayed;
    }});
    return found;
  }

  Candidates onwards() const {
    if (route.position().index() == 1) return by_rings();
    if (route.is_in_flight()) return setting.event(here()).queue == ir::Queue::Phase ? by_rings() : after_group();
    if (route.needs_fence_now()) return fenced();
    Candidates found = route.needs_fence() ? fenced() : end();
    const auto later = [&](Candidates (*grow)(const Walk&)) {
      found.push_back({.grow = [*this, grow] { return grow(*this); }});
    };
    if (second() != nullptr && meetings < (has_rounds ? 2 : 1)) later([](const Walk& walk) { return walk.met(true); });
    if (has_rounds || meetings > 0 || rings().empty()) return found;
    later([](const Walk& walk) { return walk.by_rings(); });
    later([](const Walk& walk) { return walk.met(false); });
    return found;
  }
};

}  // namespace

Candidates routes(const Setting& setting, const logic::Step& step, const Instance& first, const Instance& second) {
  if (setting.event(first).invalidates) return {};
  const bool is_overlay = setting.obligation->form == checker::Obligation::Form::Overlay;
  return Walk{setting, step, checker::Route(*setting.model, first, second, is_overlay), second}.onwards();
}

Candidates timely_routes(const Setting& setting) {
  const checker::Obligation& obligation = *setting.obligation;
  Stop start = obligation.subjects[0], goal = obligation.round;
  if (obligation.form != checker::Obligation::Form::Late) std::swap(start, goal);
  const bool in_time = obligation.form != checker::Obligation::Form::Known;
  return Walk{setting, {logic::Rule::Untimely}, checker::Route(*setting.model, start, in_time), goal}.onwards();
}

std::vector<checker::Coordinates> in_awaited_round(const Setting& setting, const Event& writer,
                                                   const checker::Coordinates& open, const Instance& reader) {
  const checker::Model& model = *setting.model;
  std::vector<checker::Coordinates> found;
  const auto note = [&](checker::Coordinates at) {
    if (std::ranges::none_of(found, [&](const checker::Coordinates& each) { return each.flat() == at.flat(); }))
      found.push_back(std::move(at));
  };
  std::vector<Triple> blocks = {reader.at.block};
  if (writer.rank) blocks.clear();
  for (int rank = 0; writer.rank && rank < model.kernel->cluster_size(); ++rank)
    blocks.push_back(block_of_rank(model, reader.at.block, setting.zero() + rank));
  for (int ring = 0; ring < std::ssize(model.pipeline.rings); ++ring) {
    const checker::Ring& hint = model.pipeline.rings[ring];
    if (!has_waited(model, setting.event(reader), ring) ||
        (writer.signal >= 0 && model.signals[writer.signal].memory != hint.memory))
      continue;
    const Term wanted = progress_at(model, reader, ring, setting.zero()).waits - 1;
    for (const checker::Crew& crew : hint.crews) {
      const auto round_at = [&](const std::vector<Term>& iterations) {
        logic::Substitution place = placed_at(
            model, writer, {reader.at.block, thread_numbered(model, setting.zero() + crew.first), iterations});
        place.bind(model.peer, rank_of(model, reader.at.block));
        return quotient(place(progress_at(model, writer, ring, writer.guard).steps), setting.zero() + crew.steps);
      };
      // The two roles often have loops of one shape.
      std::vector<std::vector<Term>> options = {open.iterations};
      std::copy_n(reader.at.iterations.begin(), std::min(open.iterations.size(), reader.at.iterations.size()),
                  options[0].begin());
      if (round_at(options[0]) != wanted) {
        for (const Solution& solution :
             invert(open.iterations, {{round_at(open.iterations), wanted}}, model.store->truth(true), *setting.math)) {
          options.push_back(open.iterations);
          for (size_t i = 0; i < solution.size(); ++i)
            options.back()[i] = solution[i] ? solution[i] : open.iterations[i];
        }
      }
      for (const std::vector<Term>& iterations : options) {
        for (const Triple& block : blocks) note({block, open.thread, iterations});
      }
    }
  }
  return found;
}

}  // namespace kv::prover
