#include "checker/safety/series.hpp"

#include <algorithm>

namespace kv::checker {
namespace {

// A few accesses are easier to prove apart than with a variable for the member, or a disjunction for the guard.
constexpr size_t kFewest = 8;

using Shape = std::vector<int64_t>;

// The part of an index that is a polynomial in the sizes and scalars: each product of symbols, with its coefficient.
// Its order must not depend on the numbers of terms, which differ between the prover's store and the checker's.
struct Offset {
  std::map<std::vector<Function>, Integer> products;
  Term term;

  explicit Offset(Term index) {
    const auto is_argument = [](logic::Atom atom) { return atom->has_role(Role::Argument) && atom->args.empty(); };
    std::vector<logic::Summand> summands;
    for (const logic::Summand& summand : index->summands) {
      if (!std::ranges::all_of(summand.monomial->factors, is_argument)) continue;
      std::vector<Function> symbols;
      for (const logic::Atom factor : summand.monomial->factors) symbols.push_back(factor->function);
      std::ranges::sort(symbols);
      products[symbols] = summand.coefficient;
      summands.push_back(summand);
    }
    term = index->store->sum(index->constant, std::move(summands));
  }
  bool operator<(const Offset& other) const {
    return products != other.products ? products < other.products : term->constant < other.term->constant;
  }
};
using Offsets = std::vector<Offset>;  // by dimension

// Those with equal indices, by their guards. Each is a series of one member.
using Repeats = std::map<Formula, Series>;

// All that an obligation or a premise reads of an access, but for its position, its guard and its offsets.
Shape shape_of(const Event& event, const Offsets& offsets, int last_synchronisation) {
  Shape shape = {event.memory,
                 static_cast<int64_t>(event.kind),
                 static_cast<int64_t>(event.reach),
                 event.only_loads ? 1 : 0,
                 event.allocation.id,
                 event.loops.empty() ? -1 : event.loops.back(),
                 event.facts.id(),
                 last_synchronisation,
                 event.last_barrier.block,
                 event.last_barrier.warp};
  for (size_t i = 0; i < offsets.size(); ++i) shape.push_back((event.indices[i] - offsets[i].term).id());
  for (const Progress& each : event.progress)
    shape.insert(shape.end(), {each.steps.id(), each.arrivals.id(), each.waits.id()});
  shape.insert(shape.end(), event.footprint.begin(), event.footprint.end());
  return shape;
}

void span_both(Series& series, const Series& other) {
  series.first = std::min(series.first, other.first);
  series.last = std::max(series.last, other.last);
}

Repeats under_any_guard(const Repeats& repeats) {
  Series all = repeats.begin()->second;
  std::vector<Formula> guards;
  for (const auto& [guard, each] : repeats) {
    guards.push_back(guard);
    span_both(all, each);
  }
  all.members = {all.first};
  all.guard = all.guard->store->any(std::move(guards));
  return {{all.guard, all}};
}

// Cuts accesses of one shape and guard, in the order of their offsets, into runs of one stride.
void add_runs(const Model& model, const std::vector<Series>& singles, std::vector<Series>& found) {
  for (size_t start = 0; start < singles.size();) {
    Series run = singles[start];
    for (size_t next = start + 1; next < singles.size(); ++next) {
      std::vector<Term> stride = model.events[singles[next].first].indices;
      for (size_t i = 0; i < stride.size(); ++i) stride[i] = stride[i] - model.events[run.members.back()].indices[i];
      if (run.members.size() > 1 && stride != run.stride) break;
      run.members.push_back(singles[next].first);
      run.stride = std::move(stride);
      span_both(run, singles[next]);
    }
    found.push_back(run.members.size() >= kFewest ? run : singles[start]);
    start += found.back().members.size();
  }
}

}  // namespace

std::vector<Series> find_series(const Model& model) {
  std::vector<Series> found;
  std::map<Shape, std::map<Offsets, Repeats>> shapes;
  int last_synchronisation = -1;
  for (int i = 0; i < static_cast<int>(model.events.size()); ++i) {
    const Event& event = model.events[i];
    if (event.kind == EventKind::Barrier || event.kind == EventKind::Wait || event.agent == ir::Agent::Engine ||
        event.ordering != ir::Ordering::Relaxed || event.kind == EventKind::ProxyFence) {
      last_synchronisation = i;
    }
    if (event.memory < 0 || event.kind == EventKind::Materialize) continue;
    const Series alone = {{i}, {}, event.guard, i, i};
    if (event.pitch) {
      found.push_back({std::vector<int>(event.lines, i), {event.pitch}, event.guard, i, i});
      continue;
    }
    // Only a thread's own accesses never race with each other.
    if (event.agent != ir::Agent::Thread || model.kernel->symbols[event.memory].is_mbarrier) {
      found.push_back(alone);
      continue;
    }
    const Offsets offsets(event.indices.begin(), event.indices.end());
    Repeats& repeats = shapes[shape_of(event, offsets, last_synchronisation)][offsets];
    repeats.try_emplace(event.guard, alone).first->second.last = i;
  }
  for (const auto& [shape, by_offsets] : shapes) {
    std::map<Formula, std::vector<Series>> by_guard;
    for (const auto& [offsets, repeats] : by_offsets) {
      for (const auto& [guard, single] : repeats.size() >= kFewest ? under_any_guard(repeats) : repeats) {
        by_guard[guard].push_back(single);
      }
    }
    for (const auto& [guard, singles] : by_guard) add_runs(model, singles, found);
  }
  std::ranges::sort(found, {}, &Series::first);
  return found;
}

}  // namespace kv::checker
