#include "driver/fixes/cuts.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "passes/events/graph.hpp"

namespace kv::fixes {
namespace {

using events::EventId;
using Events = std::vector<EventId>;
using Direction = events::Graph::Direction;

constexpr size_t kMostSitesTested = 64;  // each test is a search
constexpr size_t kMostCuts = 6;

class Paths {
 public:
  explicit Paths(const Outline& outline)
      : outline_(outline), graph_(outline.compiled(), events::Graph::Detail::Statements) {}

  // A span stands for each copy that unrolling and inlining made of it.
  Events accesses_at(const ir::Span& span) const {
    const Events exact = select([&](const events::Event& event) { return is_access(event) && event.span == span; });
    if (!exact.empty()) return exact;
    return select([&](const events::Event& event) { return is_access(event) && covers(event.stmt->span, span); });
  }

  Events writers(const Events& reads) const {
    std::set<ir::SymbolId> symbols;
    for (const EventId id : reads) symbols.insert(event(id).symbol);
    return select([&](const events::Event& event) {
      const bool writes = event.kind == Kind::Write || event.kind == Kind::Atomic || event.kind == Kind::CopyWrite;
      return writes && symbols.contains(event.symbol);
    });
  }

  void cut(const Events& first, const Events& second, std::vector<Site>& sites, Cuts& found) {
    const Events starts = completions(first);
    const auto is_barrier = [&](EventId id) { return event(id).kind == Kind::Sync; };
    const Events open = common(graph_.reachable(starts, Direction::Forward, is_barrier),
                               graph_.reachable(second, Direction::Backward, is_barrier));
    for (const EventId id : open) {
      if (event(id).kind != Kind::WarpSync && event(id).kind != Kind::After) continue;
      const Statement* statement = owner(id);
      found.crosses_helper = found.crosses_helper || !statement || statement->in_helper;
      if (event(id).kind == Kind::WarpSync && statement && std::ranges::count(found.warp_barriers, statement) == 0)
        found.warp_barriers.push_back(statement);
    }
    for (const auto& [site, gaps] : ranked_sites(open, first, second)) {
      const auto stops = [&, &closed = gaps](EventId id) { return is_barrier(id) || closed.contains(id); };
      if (!common(graph_.reachable(starts, Direction::Forward, stops), second).empty()) continue;
      if (std::ranges::none_of(sites, [&, &next = site](const Site& known) { return same_gap(known, next); }))
        sites.push_back(site);
      if (sites.size() == kMostCuts) return;
    }
  }

 private:
  using Kind = events::Kind;

  static bool is_access(const events::Event& event) { return event.operand || event.place; }
  const events::Event& event(EventId id) const { return graph_.events()[id]; }

  static Events common(const Events& some, const Events& others) {
    Events both;
    std::ranges::set_intersection(some, others, std::back_inserter(both));
    return both;
  }

  Events select(const std::function<bool(const events::Event&)>& wanted) const {
    Events found;
    for (EventId id = 0; id < graph_.events().size(); ++id) {
      if (wanted(event(id))) found.push_back(id);
    }
    return found;
  }

  // A copy lasts until a wait, so only a barrier after that orders it.
  Events completions(Events accesses) const {
    const auto is_copy = [&](EventId id) {
      return event(id).kind == Kind::CopyRead || event(id).kind == Kind::CopyWrite;
    };
    Events copies;
    std::ranges::copy_if(accesses, std::back_inserter(copies), is_copy);
    std::erase_if(accesses, is_copy);
    for (const EventId id : graph_.reachable(copies, Direction::Forward, [](EventId /*id*/) { return false; })) {
      if (event(id).kind == Kind::Wait) accesses.push_back(id);
    }
    return accesses;
  }

  // Null for the code of another file.
  const Statement* owner(EventId id) {
    const auto [known, is_new] = owners_.try_emplace(event(id).stmt->span);
    if (is_new) known->second = outline_.innermost(known->first);
    return known->second;
  }

  static bool within(const Statement* inner, const Statement* outer) {
    while (inner && inner != outer) inner = inner->parent;
    return inner != nullptr;
  }

  static int conditions_around(const Statement& statement) {
    int count = 0;
    for (const Statement* outer = statement.parent; outer; outer = outer->parent) {
      if (outer->is(syntax::StmtKind::If) && outer->syntax->values.at(0).kind != syntax::ExprKind::Bool) ++count;
    }
    return count;
  }

  static bool same_gap(const Site& one, const Site& other) {
    if (one.is_after == other.is_after) return one == other;
    const Site &above = one.is_after ? one : other, &below = one.is_after ? other : one;
    return above.statement->syntax + 1 == below.statement->syntax;
  }

  // The sites that a Before or After event stands for: that of its own statement, and those of the statements around
  // it that begin or end there but left no code of their own, such as an unrolled loop.
  std::vector<Site> sites_at(EventId id) {
    const bool is_after = event(id).kind == Kind::After;
    const EventId beyond = is_after ? id + 1 : id - 1;
    const Statement* neighbour = event(beyond).stmt ? owner(beyond) : nullptr;
    std::vector<Site> sites;
    for (const Statement* statement = owner(id); statement; statement = statement->parent) {
      if (!sites.empty() && within(neighbour, statement)) break;
      sites.push_back({statement, is_after});
    }
    return sites;
  }

  // With their events. A barrier costs least outside loops, is least often divergent outside branches, and reads best
  // beside one of the accesses.
  std::vector<std::pair<Site, std::set<EventId>>> ranked_sites(const Events& open, const Events& first,
                                                               const Events& second) {
    std::set<const Statement*> around_first, around_second;
    for (const auto& [accesses, around] : {std::tie(first, around_first), std::tie(second, around_second)}) {
      for (const EventId id : accesses) {
        for (const Statement* statement = owner(id); statement; statement = statement->parent) around.insert(statement);
      }
    }
    std::map<std::tuple<int, int, bool, bool, size_t, size_t>, std::pair<Site, std::set<EventId>>> by_rank;
    for (const EventId id : open) {
      if (event(id).kind != Kind::Before && event(id).kind != Kind::After) continue;
      for (const Site& site : sites_at(id)) {
        const Statement& statement = *site.statement;
        const bool is_beside = (site.is_after ? around_first : around_second).contains(&statement);
        const size_t distance = site.is_after ? statement.end : SIZE_MAX - statement.begin;
        auto& [known, gaps] = by_rank[{statement.loop_depth, conditions_around(statement), !is_beside, !site.is_after,
                                       distance, statement.begin}];
        known = site;
        gaps.insert(id);
      }
    }
    std::vector<std::pair<Site, std::set<EventId>>> ranked;
    for (auto& [rank, site] : by_rank) {
      if (ranked.size() < kMostSitesTested) ranked.push_back(std::move(site));
    }
    return ranked;
  }

  const Outline& outline_;
  events::Graph graph_;
  std::map<ir::Span, const Statement*> owners_;
};

}  // namespace

Cuts cuts(const Outline& outline, const Diagnostic& finding) {
  Paths paths(outline);
  const Events later = paths.accesses_at(finding.span());
  Events earlier = finding.labels.size() > 1 ? paths.accesses_at(finding.labels.back().span) : Events();
  if (earlier.empty()) earlier = paths.writers(later);
  Cuts found;
  paths.cut(earlier, later, found.sites[0], found);
  if (earlier != later) paths.cut(later, earlier, found.sites[1], found);
  return found;
}

}  // namespace kv::fixes
