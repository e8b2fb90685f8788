#include "driver/fixes/weakest.hpp"

#include <algorithm>
#include <map>

#include "driver/fixes/strong_start.hpp"
#include "execute/interpreter/contract.hpp"

namespace kv::fixes {
namespace {

constexpr size_t kMostTerms = 12;
constexpr int64_t kLargestInt = INT32_MAX;
// The strong bounds are too tight to offer: a lone one must end at least here, and several must leave such a product.
constexpr int64_t kLeastLoneBound = 1 << 15, kLeastVolume = 1 << 24;

using Bounds = Precondition::Bounds;

template <class Change>
Precondition changed(Precondition condition, const Change& change) {
  change(condition);
  return condition;
}

std::vector<size_t> bounded_below(const Precondition& condition, int64_t limit) {
  std::vector<size_t> found;
  for (size_t i = 0; i < condition.bounds.size(); ++i) {
    if (condition.bounds[i].most.value_or(limit) < limit) found.push_back(i);
  }
  return found;
}

bool leaves_room(const Precondition& condition) {
  const std::vector<size_t> tight = bounded_below(condition, kLeastVolume);
  Integer volume = 1;
  for (const size_t i : tight) volume *= condition.bounds[i].most.value_or(1);
  return tight.empty() || volume >= (tight.size() == 1 ? kLeastLoneBound : kLeastVolume);
}

int64_t well_beyond(int64_t value, int64_t multiple) { return value + multiple * (value / multiple + 2); }

class Relaxer {
 public:
  Relaxer(std::vector<Term> terms, const WithCondition& with, Bench& bench)
      : terms_(std::move(terms)), with_(with), bench_(bench) {}

  // Whether it is proved, and so is the best one yet.
  bool proves(const Precondition& candidate) {
    Known& known = known_of(candidate);
    if (!known.is_proved) known.is_proved = known.variant && known.survives != false && bench_.proves(*known.variant);
    known.variant.reset();
    if (known.is_proved == true) best = candidate;
    return known.is_proved == true;
  }

  bool survives(const Precondition& candidate) {
    Known& known = known_of(candidate);
    if (known.is_proved) return known.is_proved == true;
    if (!known.survives && known.variant && bench_.can_replay()) {
      const counterexample::Screening screening = bench_.screen(*known.variant);
      known.survives = !screening.found;
      if (screening.is_cut_short) cut_short_.insert(candidate.text());
    }
    if (known.survives == false) known.variant.reset();
    return known.survives == true;
  }

  bool accepts(const Precondition& candidate) { return survives(candidate) && proves(candidate); }

  void relax_multiples() { by_replays(&Relaxer::with_least_multiples); }
  void relax_lower_bounds() { by_replays(&Relaxer::with_fewest_lower_bounds); }

  // Replays seldom reach the values at which an index wraps, so each step here takes a proof.
  void relax_large_values() {
    const std::vector<size_t> all = bounded_below(best, INT64_MAX);
    if (accepts(bounded(all, std::nullopt))) return;
    if (proves(bounded(all, kHalfOfInts))) return drop_each(all);
    std::vector<size_t> grid = all;
    std::erase_if(grid, [&](size_t i) { return terms_[i].kind != Term::Kind::GridExtent; });
    proves(bounded(grid, std::nullopt));
    // Beside a very low bound, another may seem needless only because the limits of a launch imply one.
    const std::vector<size_t> wanted = bounded_below(best, kHalfOfInts);
    proves(bounded(wanted, kLeastLoneBound));
    const Precondition before = best;
    drop_each(wanted);
    loosen(bounded_below(best, kHalfOfInts));
    if (leaves_room(best) || bounded_below(best, kHalfOfInts).size() == wanted.size()) return;
    best = before;
    loosen(wanted);
  }

  // Where only values below a multiple fail, the edge is not what matters.
  void replace_multiples() {
    for (size_t i = 0; i < terms_.size(); ++i) {
      Precondition condition = best;
      const int64_t multiple = best.bounds[i].multiple;
      if (multiple == 1 || !terms_[i].fixed.empty()) continue;
      tries(condition, i, multiple, 1, [&](const Precondition& candidate) { return accepts(candidate); });
    }
  }

  // An edge recurs in each tile. If the multiple only happens to miss some failing values, larger ones do without it.
  bool has_chance_multiple(const ir::Kernel& kernel, const interpreter::Launch& failing) {
    for (size_t i = 0; i < terms_.size(); ++i) {
      const int64_t multiple = best.bounds[i].multiple;
      const int64_t value = interpreter::evaluate(kernel, failing, terms_[i].value).value_or(0).get_si();
      if (value % multiple == 0 || terms_[i].kind == Term::Kind::BlockExtent) continue;
      Precondition beyond = best;
      beyond.bounds[i].least = well_beyond(value, multiple);
      beyond.bounds[i].multiple = 1;
      if (accepts(beyond)) return true;
    }
    return false;
  }

  // The same for all terms at once, which spares the search for a multiple.
  bool fails_only_below(const ir::Kernel& kernel, const interpreter::Launch& failing, Precondition beyond) {
    for (size_t i = 0; i < terms_.size(); ++i) {
      const int64_t multiple = beyond.bounds[i].multiple;
      if (multiple == 1 || terms_[i].kind == Term::Kind::BlockExtent) continue;
      const int64_t value = interpreter::evaluate(kernel, failing, terms_[i].value).value_or(0).get_si();
      beyond.bounds[i].least = well_beyond(value, multiple);
      beyond.bounds[i].multiple = 1;
      if (terms_[i].kind != Term::Kind::Size || beyond.bounds[i].least > beyond.bounds[i].most) return false;
    }
    return accepts(beyond);
  }

  Precondition best;

 private:
  struct Known {
    std::optional<Variant> variant;  // until the prover or a replay has settled it
    std::optional<bool> survives, is_proved;
  };

  Known& known_of(const Precondition& candidate) {
    const auto [entry, is_new] = known_.try_emplace(candidate.text());
    if (is_new && bench_.can_prove()) entry->second.variant = with_(entry->first);
    return entry->second;
  }

  using Test = std::function<bool(const Precondition&)>;

  // Replays tell which parts are needed, and as a rule one proof confirms them all.
  void by_replays(Precondition (Relaxer::*relaxed)(const Test&) const) {
    bench_.allow_one_proof();
    if (accepts((this->*relaxed)([&](const Precondition& candidate) { return survives(candidate); }))) return;
    (this->*relaxed)([&](const Precondition& candidate) { return accepts(candidate); });
  }

  static bool tries(Precondition& condition, size_t i, std::optional<int64_t> least, int64_t multiple,
                    const Test& holds) {
    Precondition candidate = condition;
    candidate.bounds[i].least = least;
    candidate.bounds[i].multiple = multiple;
    if (!holds(candidate)) return false;
    condition = std::move(candidate);
    return true;
  }

  Precondition with_least_multiples(const Test& holds) const {
    Precondition condition = best;
    // A needless multiple may make launches too long to show that the others are needed.
    const auto clearly_holds = [&](const Precondition& each) {
      return holds(each) && !cut_short_.contains(each.text());
    };
    for (size_t i = 0; i < terms_.size(); ++i) tries(condition, i, condition.bounds[i].least, 1, clearly_holds);
    for (size_t i = 0; i < terms_.size(); ++i) {
      const Bounds old = condition.bounds[i];
      for (int64_t divisor = 1; divisor < old.multiple; ++divisor) {
        if (old.multiple % divisor == 0 && tries(condition, i, old.least, divisor, holds)) break;
      }
    }
    return condition;
  }

  Precondition with_fewest_lower_bounds(const Test& holds) const {
    Precondition condition = best;
    for (Bounds& each : condition.bounds) each.least.reset();
    if (holds(condition)) return condition;
    condition = best;
    for (size_t i = 0; i < terms_.size(); ++i) {
      const Bounds old = condition.bounds[i];
      if (old.least != 1 || tries(condition, i, std::nullopt, old.multiple, holds)) continue;
      if (terms_[i].kind == Term::Kind::Signed) tries(condition, i, 0, old.multiple, holds);
    }
    return condition;
  }

  // The best condition, with those terms' upper bounds raised or dropped.
  Precondition bounded(const std::vector<size_t>& chosen, std::optional<int64_t> most) const {
    Precondition condition = best;
    for (const size_t i : chosen) {
      std::optional<int64_t>& bound = condition.bounds[i].most;
      const bool is_implied = terms_[i].kind == Term::Kind::Size && most >= ir::kMaxSize;
      bound = most && bound && !is_implied ? std::max(most, bound) : std::nullopt;
    }
    return condition;
  }

  void drop_each(const std::vector<size_t>& chosen) {
    for (const size_t i : chosen) proves(bounded({i}, std::nullopt));
  }

  void loosen(const std::vector<size_t>& tight) {
    if (!tight.empty() && (tight.size() == 1 || !bound_products(tight))) raise(tight);
  }

  bool bound_products(const std::vector<size_t>& tight) {
    const Precondition unbounded = bounded(tight, std::nullopt);
    Precondition pairs = unbounded, whole = unbounded;
    for (size_t i = 0; i < tight.size(); ++i) {
      for (size_t j = i + 1; j < tight.size(); ++j) pairs.products.push_back({{tight[i], tight[j]}, kHalfOfInts});
    }
    whole.products.push_back({tight, kHalfOfInts});
    if (!proves(pairs) && !proves(whole)) return false;
    proves(changed(best, [](Precondition& each) {
      for (Precondition::Product& product : each.products) product.most = kLargestInt;
    }));
    for (auto i = std::ssize(best.products) - 1; i >= 0 && best.products.size() > 1; --i) {
      proves(changed(best, [&](Precondition& each) { each.products.erase(each.products.begin() + i); }));
    }
    return true;
  }

  // Among the powers of two, and the limit of a grid's second axis. A proof that fails is the dearest, and several
  // bounds cannot go far, so they climb rung by rung. A lone one is bisected.
  void raise(const std::vector<size_t>& tight) {
    int64_t lowest = kHalfOfInts;
    for (const size_t i : tight) lowest = std::min(lowest, best.bounds[i].most.value_or(lowest));
    std::vector<int64_t> rungs;
    for (int64_t rung = 2 * lowest; rung < kHalfOfInts; rung *= 2) {
      if (rung == ir::kMaxGrid[1] + 1) rungs.push_back(rung - 1);
      rungs.push_back(rung);
    }
    for (size_t low = 0, high = rungs.size(); low < high;) {
      const size_t middle = tight.size() == 1 ? (low + high) / 2 : low;
      if (proves(bounded(tight, rungs[middle]))) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
  }

  std::vector<Term> terms_;
  const WithCondition& with_;
  Bench& bench_;
  std::map<std::string, Known> known_;
  std::set<std::string> cut_short_;  // whose replays tell little
};

}  // namespace

std::optional<Precondition> weakest_precondition(const ir::Kernel& kernel, std::vector<Term> terms,
                                                 const std::vector<Diagnostic>& findings, const WithCondition& with,
                                                 Bench& bench) {
  terms.resize(std::min(terms.size(), kMostTerms));
  // Earlier terms lose their bounds first, and a bound reads better on an argument than on the launch.
  std::ranges::stable_sort(terms, {}, [](const Term& term) { return term.kind < Term::Kind::BlockExtent; });
  const StrongStart start(kernel, terms, findings);
  Relaxer relaxer(std::move(terms), with, bench);
  if (!relaxer.accepts(start.bounds)) {
    const auto has_no_edge = [&](const interpreter::Launch& launch) {
      return relaxer.fails_only_below(kernel, launch, start.with_multiples);
    };
    if (!relaxer.survives(start.with_multiples) || std::ranges::any_of(start.failing, has_no_edge) ||
        !relaxer.proves(start.with_multiples))
      return std::nullopt;
  }
  relaxer.relax_multiples();
  relaxer.relax_large_values();
  if (!leaves_room(relaxer.best)) return std::nullopt;
  relaxer.relax_lower_bounds();
  relaxer.replace_multiples();
  for (const interpreter::Launch& launch : start.failing) {
    if (relaxer.has_chance_multiple(kernel, launch)) return std::nullopt;
  }
  return relaxer.best;
}

}  // namespace kv::fixes
