// How the rounds of different rings are ordered: what a crew has waited for when it serves, and ranks that rise.
#include <algorithm>
#include <bit>

#include "checker/safety/rings.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/inversion.hpp"
#include "prove/safety/ring_inference.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Crew;
using checker::Event;
using checker::Model;
using checker::Signal;
using logic::Formula;
using logic::Term;

namespace {

constexpr int64_t kStepsForALesson = 60'000;

// A crew's first thread, in a block that it stands in and towards one that it serves.
struct Witness {
  int ring;
  size_t crew;
  int64_t thread, rank, peer;
};

class Orders {
 public:
  Orders(Model& model, const solver::Deadline& deadline)
      : model_(model),
        rings_(model.pipeline.rings),
        deadline_(deadline),
        samples_({Sample(model, Sample::Size::Larger), Sample(model, Sample::Size::Smaller)}) {
    constexpr size_t kMostWitnesses = 8;
    for (int ring = 0; ring < ring_count(); ++ring) {
      for (size_t crew = 0; crew < std::min(rings_[ring].crews.size(), kMostWitnesses); ++crew) add_witness(ring, crew);
    }
  }

  void guess() {
    for (const Witness& witness : witnesses_) {
      for (int other = 0; other < ring_count(); ++other) {
        if (other != witness.ring) learn(witness, other);
      }
    }
    rank();
  }

 private:
  int ring_count() const { return static_cast<int>(rings_.size()); }
  Term number(const Integer& value) const { return model_.store->constant(value); }
  const Crew& crew_of(const Witness& witness) const { return rings_[witness.ring].crews[witness.crew]; }

  void add_witness(int ring, size_t crew) {
    const int64_t ranks = model_.kernel->cluster_size(), thread = rings_[ring].crews[crew].first;
    for (int64_t pair = 0; pair < ranks * ranks; ++pair) {
      const int64_t rank = pair / ranks, peer = is_remote(model_, ring) ? pair % ranks : rank;
      if (is_in_crew(model_, ring, crew, number(thread), number(rank), number(peer)).is_true())
        return witnesses_.push_back({ring, crew, thread, rank, peer});
    }
  }

  Formula in_crew(int ring, size_t crew) const {
    return is_in_crew(model_, ring, crew, model_.thread_id(model_.self.thread), rank_of(model_, model_.self.block),
                      model_.peer);
  }

  // A step of the witness's ring, with the condition under which its crew makes it.
  struct Site {
    const Event* event;
    Formula guard;
    Term round;
  };

  // Those in the most loops come first.
  std::vector<Site> sites_of(const Witness& witness) {
    std::vector<Site> sites;
    for (const Signal& signal : model_.signals) {
      if (!signal.is_step()) continue;
      const Event& event = model_.events[signal.event];
      const Formula guard = model_.store->all(
          {event.guard, is_in_ring(model_, witness.ring, signal), signal.reaches, in_crew(witness.ring, witness.crew)});
      if (guard.is_false() || as_witness(witness, event, false)(guard).is_false()) continue;
      sites.push_back(
          {&event, guard,
           quotient(progress_at(model_, event, witness.ring, guard).steps, number(crew_of(witness).steps))});
    }
    std::ranges::stable_sort(sites, std::greater(), [](const Site& each) { return each.event->loops.size(); });
    return sites;
  }

  logic::Substitution as_witness(const Witness& witness, const Event& event, bool in_its_block) const {
    checker::Coordinates at = model_.coordinates(event.loops);
    at.thread = thread_numbered(model_, number(witness.thread));
    if (in_its_block) at.block = block_of_rank(model_, at.block, number(witness.rank));
    logic::Substitution place = placed_at(model_, event, at);
    if (in_its_block) place.bind(model_.peer, number(witness.peer));
    return place;
  }

  // The term at the site, with the iterations told by Model::round. Null if they cannot be.
  Term by_round(const Witness& witness, const Site& site, Term term) {
    logic::Substitution place = as_witness(witness, *site.event, is_remote(model_, witness.ring)), solved;
    const std::vector<Term> iterations = model_.coordinates(site.event->loops).iterations;
    const std::vector<Solution> solutions =
        invert(iterations, {{place(site.round), model_.round}}, model_.store->truth(true), model_.arithmetic);
    if (solutions.empty()) return {};
    for (size_t i = 0; i < iterations.size(); ++i)
      solved.bind(iterations[i], solutions[0][i] ? solutions[0][i] : number(0));
    const Term result = solved(place(term));
    return logic::contains(
               result,
               [](logic::Atom atom) { return atom->has_role(logic::Role::Peer) || atom->function.tells_progress(); })
               ? Term()
               : result;
  }

  bool is_taught(const Witness& witness, const std::vector<Site>& sites, int other, Term knows) const {
    return std::ranges::all_of(sites, [&](const Site& site) {
      const Formula breaks = less(progress_at(model_, *site.event, other, site.guard).waits,
                                  lesson_of(model_, knows, model_.self.block, site.round));
      const Formula is_witness = is_zero(model_.thread_id(model_.self.thread) - witness.thread);
      return is_evident(
          model_,
          {.goal = model_.store->all({model_.domain, site.guard, is_witness, breaks}), .facts = site.event->facts},
          kStepsForALesson, deadline_);
    });
  }

  void learn(const Witness& witness, int other) {
    constexpr int kFurthestLead = 64;
    const std::vector<Site> sites = sites_of(witness);
    std::set<Integer> leads;
    bool has_waited = false;
    Sample& sample = samples_[0];
    sample.move_to(witness.thread, witness.rank, witness.peer);
    for (const Site& site : sites) {
      sample.in_some_iterations(site.event->loops, [&] {
        const auto round = sample.value(site.round), waits = sample.value(site.event->progress[other].waits);
        if (!round || !waits || !sample.holds(site.guard)) return;
        has_waited = has_waited || *waits > 0;
        leads.insert(*waits + rings_[other].first_wait - *round);
      });
    }
    if (!has_waited) return;
    std::vector<Term> guesses;
    for (const Site& site : sites) {
      const Term waits = progress_at(model_, *site.event, other, site.guard).waits;
      if (*leads.rbegin() - *leads.begin() > kFurthestLead / 2 || *leads.begin() > kFurthestLead / 2)
        add_new(guesses, by_round(witness, site, waits));
    }
    if (abs(*leads.begin()) <= kFurthestLead) guesses.push_back(model_.round + *leads.begin());
    const auto found =
        std::ranges::find_if(guesses, [&](Term knows) { return knows && is_taught(witness, sites, other, knows); });
    if (found != guesses.end()) rings_[witness.ring].crews[witness.crew].knows[other] = *found;
  }

  // Where a tile may have no rounds of the fastest ring, it then counts as if it had one.
  Term even_if_empty(Term position) {
    for (const logic::Summand& summand : position->summands) {
      const std::vector<logic::Atom>& factors = summand.monomial->factors;
      if (factors.size() != 2 || std::ranges::count(factors, model_.round.as_atom()) != 1) continue;
      const Term length = model_.store->term(factors[factors[0] == model_.round.as_atom() ? 1 : 0]);
      if (model_.arithmetic.range(length).low >= 1) continue;
      logic::Substitution as_one;
      as_one.bind(length, number(1));
      return choice(nonnegative(length - 1), position, as_one(position));
    }
    return position;
  }

  // Where round Model::round of the ring lies among the rounds of the ring that has the most.
  Term position(int ring, int fastest) {
    const auto rounds = [&](int which, size_t sample) {
      return samples_.at(sample).value(rings_[which].rounds).value_or(0);
    };
    if (rounds(fastest, 0) - rounds(ring, 0) == rounds(fastest, 1) - rounds(ring, 1) &&
        2 * rounds(ring, 0) > rounds(fastest, 0))
      return model_.round;
    // A round ends with the step of its last crew.
    Term latest;
    const auto sampled = [&](Term place) {
      samples_[0].set(model_.round, 2);
      return samples_[0].value(place).value_or(0);
    };
    for (const Witness& witness : witnesses_) {
      const std::vector<Site> sites = witness.ring == ring ? sites_of(witness) : std::vector<Site>();
      if (sites.empty()) continue;
      const Site& site = sites.front();
      const checker::Progress done = progress_at(model_, *site.event, fastest, site.guard);
      Term reached = done.waits - rings_[fastest].first_wait;
      for (const Witness& other : witnesses_) {
        if (other.ring == fastest && other.thread == witness.thread)
          reached = quotient(done.steps, number(crew_of(other).steps));
      }
      const Term found = by_round(witness, site, reached);
      if (found && (!latest || sampled(found) > sampled(latest))) latest = found;
    }
    return latest ? even_if_empty(latest) : model_.round;
  }

  Integer next_round(Sample& sample, const Event& event, int ring, const Crew& crew) const {
    Integer next = sample.value(event.progress[ring].steps).value_or(0) / crew.steps;
    const Integer length = crew.turn >= 0 ? sample.value(rings_[ring].turn_length).value_or(0) : 0;
    while (length > 0 && next >= 0 && next / length % rings_[ring].turns != crew.turn)
      next = (next / length + 1) * length;
    return next;
  }

  // The thread may be held up by that round while it has yet to serve others, whose offsets must then be higher.
  void note_wait(Sample& sample, const Event& event, int ring, const Integer& round) {
    const auto place = [&](int which, const Integer& number) {
      sample.set(model_.round, number);
      return sample.value(positions_[which]).value_or(0);
    };
    for (int owed = 0; owed < ring_count() && round >= 0; ++owed) {
      for (size_t crew = 0; crew < rings_[owed].crews.size(); ++crew) {
        if (!sample.holds(in_crew(owed, crew))) continue;
        const Integer next = next_round(sample, event, owed, rings_[owed].crews[crew]);
        if (next >= sample.value(rings_[owed].rounds).value_or(0)) continue;
        const Integer gap = (place(ring, round) - place(owed, next)) * (ring_count() + 1) + 1;
        Integer& least = gaps_.try_emplace({ring, owed}, gap).first->second;
        least = std::max(least, gap);
      }
    }
  }

  void note_waits(Sample& sample, const Witness& witness) {
    const auto awaited = [&](const Event& event, int ring) -> Integer {
      return sample.value(event.progress[ring].waits).value_or(0) + rings_[ring].first_wait;
    };
    sample.move_to(witness.thread, witness.rank, witness.peer);
    for (int ring = 0; ring < ring_count(); ++ring) {
      for (const Signal& signal : model_.signals) {
        const Event& event = model_.events[signal.event];
        if (!signal.is_wait() || signal.memory != rings_[ring].memory) continue;
        sample.in_some_iterations(event.loops, [&] {
          if (sample.holds(event.guard && is_in_ring(rings_[ring], signal.cell)))
            note_wait(sample, event, ring, awaited(event, ring));
        });
      }
      for (const Event& event : model_.events) {
        if (event.team.scope == ir::Scope::Thread ||
            checker::is_alike_in_block(progress_at(model_, event, ring, event.guard).waits))
          continue;
        const int64_t width =
            event.team.scope == ir::Scope::Block ? model_.thread_count()->constant.get_si() : ir::kWarpSize;
        sample.in_some_iterations(event.loops, [&] {
          if (!sample.holds(event.guard)) return;
          Integer most = 0;
          for (int64_t mate = witness.thread / width * width; mate < (witness.thread / width + 1) * width;
               mate += ir::kWarpSize) {
            sample.move_to(mate, witness.rank, witness.peer);
            most = std::max(most, awaited(event, ring));
          }
          sample.move_to(witness.thread, witness.rank, witness.peer);
          note_wait(sample, event, ring, most - 1);
        });
      }
    }
  }

  void rank() {
    for (Sample& sample : samples_) sample.move_to(0);
    const auto fastest = std::ranges::max_element(
        rings_, {}, [&](const checker::Ring& ring) { return samples_[0].value(ring.rounds).value_or(0); });
    for (int ring = 0; ring < ring_count(); ++ring)
      positions_.push_back(position(ring, static_cast<int>(fastest - rings_.begin())));
    for (const Witness& witness : witnesses_) note_waits(samples_[0], witness);
    std::vector<Integer> offsets(rings_.size());
    for (int pass = 0; pass < ring_count(); ++pass) {
      for (const auto& [pair, gap] : gaps_)
        offsets[pair.second] = std::max<Integer>(offsets[pair.second], offsets[pair.first] + gap);
    }
    for (int ring = 0; ring < ring_count(); ++ring)
      rings_[ring].rank = positions_[ring] * (ring_count() + 1) + offsets[ring];
  }

  Model& model_;
  std::vector<checker::Ring>& rings_;
  solver::Deadline deadline_;
  std::array<Sample, 2> samples_;
  std::vector<Witness> witnesses_;
  std::vector<Term> positions_;
  std::map<std::pair<int, int>, Integer> gaps_;  // the least by which the second ring's offset exceeds the first's
};

}  // namespace

void guess_order(Model& model, const solver::Deadline& deadline) {
  if (!model.pipeline.rings.empty()) Orders(model, deadline).guess();
}

}  // namespace kv::prover
