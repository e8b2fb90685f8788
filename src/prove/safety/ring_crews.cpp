// Divides what each thread has done by its end, at a sample launch, by the number of rounds.
#include <algorithm>
#include <bit>

#include "checker/safety/rings.hpp"
#include "prove/safety/recurrences.hpp"
#include "prove/safety/ring_inference.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Crew;
using checker::Model;
using checker::Ring;
using checker::Signal;
using logic::Term;

namespace {

constexpr size_t kMostCrews = 64;

struct Total {
  int64_t steps = 0, arrivals = 0, bytes = 0;
  std::vector<int64_t> waits;  // by ring. Threads that differ in these have different things to teach
  bool runs_ahead = false;
  int64_t turn = -1;
  auto operator<=>(const Total&) const = default;
};

using Pair = std::pair<int64_t, int64_t>;  // the ranks of a thread's block, and of the block that it serves

class Crews {
 public:
  Crews(Model& model, int ring, const Turns& turns)
      : model_(model),
        turns_(turns),
        index_(ring),
        ring_(model.pipeline.rings[ring]),
        sample_(model, Sample::Size::Larger),
        ranks_(model.kernel->cluster_size()),
        threads_(model.thread_count()->constant.get_si()) {}

  void guess() {
    for (int64_t peer = 0; peer < ranks_; ++peer) {
      if (!divide(peer)) return;
    }
    for (const bool at_home : {true, false}) {
      for (const auto& [members, pairs] : groups_) add_crews(members.first, members.second, pairs, at_home);
    }
    if (ring_.crews.size() > kMostCrews) ring_.crews.clear();
    if (ring_.crews.empty()) return;
    if (ring_.turns == 1) ring_.rounds = rounds();
    find_first_wait();
    if (waiter_ >= 0 && most_waits_ + ring_.first_wait >= sampled_rounds_ && needs_keeper(model_, ring_))
      ring_.keeper = model_.store->constant(waiter_);
  }

 private:
  using Run = std::array<int64_t, 3>;  // first, last and step

  std::optional<Total> total(int64_t thread, int64_t rank, int64_t peer) {
    sample_.move_to(thread, rank, peer);
    const checker::Event* ending = sample_.ending();
    if (ending == nullptr) return std::nullopt;
    const checker::Progress& done = ending->progress[index_];
    const auto steps = sample_.value(done.steps), arrivals = sample_.value(done.arrivals),
               bytes = sample_.value(done.bytes);
    if (!steps || !arrivals || !bytes) return std::nullopt;
    Total found = {steps->get_si(), arrivals->get_si(), bytes->get_si()};
    for (const checker::Progress& each : ending->progress)
      found.waits.push_back(sample_.value(each.waits).value_or(0).get_si());
    if (found.waits[index_] > most_waits_)
      std::tie(most_waits_, waiter_, waiters_rank_) = std::tuple(found.waits[index_], thread, rank);
    return found;
  }

  // The arrivals of a phase, by an `init` or a named barrier that may be of this ring.
  int64_t count() {
    int64_t found = 0;
    for (const Signal& signal : model_.signals) {
      if (signal.memory != ring_.memory || (signal.memory >= 0 && signal.kind != Signal::Kind::Init)) continue;
      if (is_in_ring(model_, index_, signal).is_false()) continue;
      sample_.in_some_iterations(model_.events[signal.event].loops, [&] {
        if (found == 0 || sample_.holds(is_in_ring(ring_, signal.cell)))
          found = sample_.value(signal.operand).value_or(0).get_si();
      });
    }
    return found;
  }

  std::optional<Total> quota_of(Total done, int64_t thread, int64_t rounds) const {
    if (ring_.turns > 1 && turns_.contains(thread)) return Total{1, 1, 0, done.waits, false, turns_.at(thread)};
    for (int64_t served = rounds; served <= rounds + ring_.length; ++served) {
      if (done.steps % served != 0 || done.arrivals % served != 0 || done.bytes % served != 0) continue;
      for (int64_t* amount : {&done.steps, &done.arrivals, &done.bytes}) {
        if (std::abs(*amount /= served) > ir::kMaxArrivals) return std::nullopt;
      }
      done.runs_ahead = served > rounds;
      return done.arrivals > 0 || (done.arrivals == 0 && done.bytes < 0) ? std::optional(done) : std::nullopt;
    }
    return std::nullopt;
  }

  // Empty unless each of so many rounds gets `count` arrivals, and no further one does.
  std::optional<std::map<Pair, Total>> quotas_of(std::map<Pair, Total> totals, int64_t rounds, int64_t count) const {
    if (rounds < 1) return std::nullopt;
    for (auto& [place, done] : totals) {
      const std::optional<Total> quota = quota_of(done, place.second, rounds);
      if (!quota) return std::nullopt;
      done = *quota;
    }
    for (int64_t turn = 0; turn < ring_.turns; ++turn) {
      int64_t arrivals = 0, bytes = 0;
      bool stops = false;
      for (const auto& [place, quota] : totals) {
        if (quota.turn >= 0 && quota.turn != turn) continue;
        arrivals += quota.arrivals;
        bytes += quota.bytes;
        stops = stops || !quota.runs_ahead;
      }
      if (arrivals != count || bytes != 0 || !stops) return std::nullopt;
    }
    return totals;
  }

  // False if the totals towards that block are no whole number of like rounds.
  bool divide(int64_t peer) {
    std::map<Pair, Total> totals;  // by rank and thread
    int64_t arrivals = 0, bytes = 0;
    for (int64_t rank = 0; rank < ranks_; ++rank) {
      for (int64_t thread = 0; thread < threads_ && (rank == peer || is_remote(model_, index_)); ++thread) {
        const std::optional<Total> found = total(thread, rank, peer);
        if (!found) return false;
        if (found->steps > 0) totals[{rank, thread}] = *found;
        arrivals += found->arrivals;
        bytes += found->bytes;
      }
    }
    if (totals.empty()) return true;
    sample_.move_to(0, peer);
    const int64_t each = count();
    if (each < 1 || arrivals < each || bytes != 0) return false;
    // Where some run ahead, the rounds that end are about those that are waited for.
    std::vector<int64_t> guesses = {arrivals / each};
    for (int64_t more = -ring_.length; more <= ring_.length; ++more) guesses.push_back(most_waits_ + more);
    std::optional<std::map<Pair, Total>> quotas;
    for (auto guess = guesses.begin(); guess != guesses.end() && !quotas; ++guess)
      quotas = quotas_of(totals, sampled_rounds_ = *guess, each);
    if (!quotas) return false;
    std::map<std::pair<int64_t, Total>, std::vector<int64_t>> alike;
    // Whether the others get ahead of one that both serves and waits may depend on the sizes.
    const auto waits_for_all = [&](const auto& entry) {
      return entry.second.waits[index_] >= sampled_rounds_ && !entry.second.runs_ahead;
    };
    const bool is_paced = ring_.turns == 1 && std::ranges::any_of(*quotas, waits_for_all);
    for (auto& [place, quota] : *quotas) {
      quota.runs_ahead = quota.runs_ahead || (is_paced && quota.waits[index_] == 0);
      for (int64_t& waits : quota.waits) waits = std::min<int64_t>(waits, 1);
      alike[{place.first, quota}].push_back(place.second);
    }
    for (const auto& [key, threads] : alike) {
      for (const Run& run : runs_of(threads)) groups_[{run, key.second}].emplace(key.first, peer);
    }
    return true;
  }

  static std::vector<Run> runs_of(const std::vector<int64_t>& threads) {
    std::vector<Run> runs;
    for (const int64_t thread : threads) {
      if (runs.empty() || (runs.back()[0] != runs.back()[1] && thread - runs.back()[1] != runs.back()[2])) {
        runs.push_back({thread, thread, 1});
      } else {
        runs.back() = {runs.back()[0], thread, thread - runs.back()[1]};
      }
    }
    return runs;
  }

  // Those at home come first, so that a later crew may name blocks which they have taken already.
  void add_crews(const Run& run, const Total& quota, const std::set<Pair>& pairs, bool at_home) {
    if (at_home != std::ranges::all_of(pairs, [](const Pair& pair) { return pair.first == pair.second; })) return;
    std::map<int64_t, int64_t> peers_of, ranks_with;
    for (const auto& [rank, peer] : pairs) peers_of[rank] |= int64_t{1} << peer;
    for (auto [rank, peers] : peers_of) {
      const auto takes_home = [&, rank = rank](const Crew& crew) {
        return crew.at_home && Run{crew.first, crew.last, crew.step} == run && (crew.from >> rank & 1) != 0;
      };
      if (std::ranges::any_of(ring_.crews, takes_home)) peers |= int64_t{1} << rank;
      ranks_with[at_home ? (1 << ranks_) - 1 : peers] |= int64_t{1} << rank;
    }
    for (const auto& [to, from] : ranks_with)
      ring_.crews.push_back({run[0],
                             run[1],
                             run[2],
                             from,
                             to,
                             at_home,
                             quota.steps,
                             quota.arrivals,
                             quota.bytes,
                             {},
                             quota.runs_ahead,
                             quota.turn});
  }

  // What the first member of a crew has done by its end, over its quota.
  Term rounds() const {
    const Crew& crew = *std::ranges::min_element(ring_.crews, {}, &Crew::runs_ahead);
    const auto lowest = [&](int64_t mask) {
      return model_.store->constant(std::countr_zero(static_cast<uint64_t>(mask)));
    };
    checker::Coordinates at = {model_.self.block, thread_numbered(model_, model_.store->constant(crew.first))};
    if (is_remote(model_, index_)) at.block = block_of_rank(model_, at.block, lowest(crew.from));
    Term steps;
    for (const checker::Event& ending : model_.endings) {
      if (!ending.loops.empty()) continue;
      logic::Substitution place = placed_at(model_, ending, at);
      place.bind(model_.peer, lowest(crew.at_home ? crew.from : crew.to));
      const Term here = place(ending.progress[index_].steps);
      if (!place(ending.guard).is_false()) steps = steps ? choice(place(ending.guard), here, steps) : here;
    }
    return steps ? quotient(without_exits(model_, steps), model_.store->constant(crew.steps)) : ring_.rounds;
  }

  void find_first_wait() {
    if (waiter_ < 0) return;
    sample_.move_to(waiter_, waiters_rank_);
    for (const Signal& signal : model_.signals) {
      if (signal.memory != ring_.memory || signal.kind != Signal::Kind::Parity) continue;
      const checker::Event& event = model_.events[signal.event];
      sample_.in_some_iterations(event.loops, [&] {
        if (!sample_.holds(event.guard && is_in_ring(ring_, signal.cell)) ||
            sample_.value(event.progress[index_].waits) != 0)
          return;
        const int64_t place = (sample_.value(signal.cell).value_or(0).get_si() - ring_.first) / ring_.stride;
        if (sample_.value(signal.operand) == 1) ring_.first_wait = place - ring_.length;
      });
    }
  }

  Model& model_;
  const Turns& turns_;
  int index_;
  Ring& ring_;
  Sample sample_;
  int64_t ranks_, threads_;
  std::map<std::pair<Run, Total>, std::set<Pair>> groups_;
  int64_t waiter_ = -1, waiters_rank_ = 0, most_waits_ = 0, sampled_rounds_ = 0;
};

}  // namespace

bool needs_keeper(const Model& model, const Ring& ring) {
  return std::ranges::any_of(model.signals, [&](const Signal& each) {
    return each.memory == ring.memory && (each.kind == Signal::Kind::Copy || each.is_remote);
  });
}

void guess_crews(Model& model, const Turns& turns) {
  const Term threads = model.thread_count();
  if (!threads.is_constant() || threads->constant > ir::kMaxThreads) return;
  for (int ring = 0; ring < std::ssize(model.pipeline.rings); ++ring) {
    if (model.pipeline.rings[ring].crews.empty()) Crews(model, ring, turns).guess();
  }
}

}  // namespace kv::prover
