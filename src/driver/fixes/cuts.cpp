#include "driver/fixes/cuts.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

#include "driver/fixes/paths.hpp"

namespace kv::fixes {
namespace {

constexpr size_t kMostSitesTested = 64;  // each test is a search
constexpr size_t kMostCuts = 6;

class Cutter {
 public:
  Cutter(const Outline& outline, const Paths& paths) : outline_(outline), paths_(paths) {}

  void cut(const Events& first, const Events& second, std::vector<Site>& sites, Cuts& found) {
    const Events open = paths_.open(first, second);
    for (const EventId id : open) {
      if (event(id).kind != Kind::WarpSync && event(id).kind != Kind::After) continue;
      const Statement* statement = owner(id);
      found.crosses_helper = found.crosses_helper || !statement || statement->in_helper;
      if (event(id).kind == Kind::WarpSync && statement && std::ranges::count(found.warp_barriers, statement) == 0)
        found.warp_barriers.push_back(statement);
    }
    for (const auto& [site, gaps] : ranked_sites(open, first, second)) {
      if (!paths_.is_cut(first, second, gaps)) continue;
      if (std::ranges::none_of(sites, [&, &next = site](const Site& known) { return same_gap(known, next); }))
        sites.push_back(site);
      if (sites.size() == kMostCuts) return;
    }
  }

 private:
  using Kind = events::Kind;

  const events::Event& event(EventId id) const { return paths_.event(id); }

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
  const Paths& paths_;
  std::map<ir::Span, const Statement*> owners_;
};

}  // namespace

Cuts cuts(const Outline& outline, const Diagnostic& finding) {
  const Paths paths(outline.compiled());
  const auto [earlier, later] = paths.accesses(
      finding.labels.size() > 1 ? std::optional(finding.labels.back().span) : std::nullopt, finding.span());
  Cutter cutter(outline, paths);
  Cuts found;
  cutter.cut(earlier, later, found.sites[0], found);
  if (earlier != later) cutter.cut(later, earlier, found.sites[1], found);
  return found;
}

}  // namespace kv::fixes
