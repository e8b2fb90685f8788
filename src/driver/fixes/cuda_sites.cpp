#include "driver/fixes/cuda_sites.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::fixes {
namespace {

constexpr size_t kMostCudaSitesTested = 96;  // each test is a search

// The lifter moves these away from the code that they come from.
bool is_hoisted(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::Allocate ||
         (stmt.kind == ir::StmtKind::Declare && stmt.values.at(0).op == ir::Op::Constant);
}

class BarrierAdder : public rewrite::Mutator {
 public:
  std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old) override {
    std::vector<ir::Stmt> made;
    for (const ir::Stmt& each : old) {
      if (const auto before = barriers.find({&each, false}); before != barriers.end()) made.push_back(before->second);
      made.push_back(stmt(each));
      if (const auto after = barriers.find({&each, true}); after != barriers.end()) made.push_back(after->second);
    }
    return made;
  }

  std::map<std::pair<const ir::Stmt*, bool>, ir::Stmt> barriers;
};

}  // namespace

CudaSites::CudaSites(const ir::Kernel& lifted, const Sources& sources)
    : kernel_(lifted), text_(sources), paths_(lifted), sources_(sources) {
  for (EventId id = 0; id < paths_.size(); ++id) {
    const events::Event& event = paths_.event(id);
    const bool is_after = event.kind == events::Kind::After;
    if (is_after || event.kind == events::Kind::Before) gap_events_[{event.stmt, is_after}] = id;
  }
  find_owners();
  std::set<const CudaStatement*> functions;
  for (const auto& [stmt, owner] : owners_) functions.insert(&owner.own->body_of_function());
  for (const CudaStatement& statement : text_.statements()) {
    if (statement.parent && functions.contains(&statement.body_of_function())) add_sites(statement);
  }
}

// Inlining leaves no trace of a call, so a helper's code is put down to the next statement that names the helper.
void CudaSites::find_owners() {
  text_.innermost(kernel_.span);
  const size_t name = sources_.at(kernel_.span.file).offset(kernel_.span.line, kernel_.span.column);
  for (const CudaStatement& statement : text_.statements()) {
    if (!body_ && !statement.parent && statement.begin > name) body_ = &statement;
  }
  const CudaStatement *latest = body_, *entry = nullptr, *previous = nullptr;
  ir::walk(kernel_.body, [&](const ir::Stmt& stmt) {
    const CudaStatement* own = is_hoisted(stmt) ? nullptr : text_.innermost(stmt.span);
    if (!own || !own->parent) return;
    const CudaStatement& function = own->body_of_function();
    if (&function == body_) {
      latest = own;
      entry = nullptr;
    } else if (!entry || (own == entry && own != previous && own->children.empty()) ||
               &function != &previous->body_of_function()) {
      // It is called from the kernel for the first time, or again, or else from another helper.
      const bool is_again = entry == own;
      const bool is_nested = entry && !is_again &&
                             (&entry->body_of_function() == &function ||
                              next_call(&previous->body_of_function(), false, function.function));
      const CudaStatement* call = is_nested ? nullptr : next_call(latest, is_again, function.function);
      if (call) {
        latest = call;
        entry = own;
      }
    }
    owners_[&stmt] = {own, entry ? latest : nullptr};
    previous = own;
  });
}

const CudaStatement* CudaSites::next_call(const CudaStatement* from, bool passes_it,
                                          const std::string& function) const {
  if (!from) return nullptr;
  for (const CudaStatement& statement : text_.statements()) {
    const bool follows = passes_it ? statement.begin > from->begin : statement.begin >= from->begin;
    if (follows && statement.calls.contains(function) && statement.is_within(from->body_of_function()))
      return &statement;
  }
  return nullptr;
}

// Nothing if no part of it has an owner.
std::optional<bool> CudaSites::is_within(const ir::Stmt& stmt, const CudaStatement& outer) const {
  std::optional<bool> answer;
  if (const auto owner = owners_.find(&stmt); owner != owners_.end()) answer = owner->second.is_within(outer);
  for (const std::vector<ir::Stmt>* list : {&stmt.body, &stmt.otherwise}) {
    for (auto inner = list->begin(); inner != list->end() && answer != false; ++inner) {
      if (const std::optional<bool> part = is_within(*inner, outer)) answer = part;
    }
  }
  return answer;
}

// At the start or the end of each run of code that comes from the statement.
void CudaSites::add_gaps(const std::vector<ir::Stmt>& list, const CudaStatement& statement, bool is_after,
                         std::set<EventId>& gaps) const {
  const ir::Stmt *first = nullptr, *last = nullptr;
  const auto end_run = [&] {
    const auto gap = gap_events_.find({is_after ? last : first, is_after});
    if (gap != gap_events_.end()) gaps.insert(gap->second);
    first = last = nullptr;
  };
  for (const ir::Stmt& stmt : list) {
    const std::optional<bool> belongs = is_within(stmt, statement);
    if (belongs == true) {
      last = &stmt;
      if (!first) first = last;
    } else if (belongs == false) {
      // An early `return` leaves its test at the head of a branch that holds all the rest.
      const bool continues_run = first != nullptr && !is_after;
      end_run();
      if (continues_run && statement.kind != CudaStatement::Kind::Simple) continue;
      add_gaps(stmt.body, statement, is_after, gaps);
      add_gaps(stmt.otherwise, statement, is_after, gaps);
    }
  }
  end_run();
}

// The start of a statement's code is easier to find than its end, so a site goes by the statement that follows it.
void CudaSites::add_sites(const CudaStatement& statement) {
  const bool is_in_block = statement.parent->kind == CudaStatement::Kind::Block;
  if (!is_in_block && statement.kind == CudaStatement::Kind::Block) return;
  const std::vector<const CudaStatement*>& siblings = statement.parent->children;
  const auto place = std::ranges::find(siblings, &statement);
  for (const bool is_after : {false, true}) {
    if (is_after && is_in_block && &statement != siblings.back()) continue;
    CudaSite site{&statement, is_after, {}, &statement.body_of_function() != body_};
    add_gaps(kernel_.body, statement, is_after, site.gaps);
    if (site.gaps.empty()) continue;
    // It reads better after the statement before, as a comment may lead this one. An `#endif` may lie between, too.
    if (!is_after && is_in_block && place != siblings.begin()) {
      const CudaStatement* before = *std::prev(place);
      const std::string_view between =
          std::string_view(sources_[statement.file].text).substr(before->end, statement.begin - before->end);
      if (between.find("#if") == between.npos && between.find("#e") == between.npos)
        site = {before, true, site.gaps, site.is_in_helper};
    }
    sites_.push_back(std::move(site));
  }
}

std::vector<const CudaSite*> CudaSites::cuts(const std::optional<ir::Span>& earlier, const ir::Span& later,
                                             const std::vector<AddedBarrier>& added) {
  std::set<EventId> closed;
  for (const AddedBarrier& barrier : added) closed.insert(barrier.site->gaps.begin(), barrier.site->gaps.end());
  const std::pair<Events, Events> accesses = paths_.accesses(earlier, later);
  // A barrier costs least outside loops, is least often divergent outside branches, touches the fewest other kernels
  // outside helpers, and reads best soon after the first access.
  using Rank = std::tuple<int, int, bool, bool, size_t>;
  std::multimap<Rank, std::pair<const CudaSite*, bool>> ranked;
  for (const bool is_reversed : {false, true}) {
    const Events &first = is_reversed ? accesses.second : accesses.first,
                 &second = is_reversed ? accesses.first : accesses.second;
    if (first.empty() || paths_.is_cut(first, second, closed)) continue;
    const Events open = paths_.open(first, second, closed);
    for (const CudaSite& site : sites_) {
      const auto gap = std::ranges::find_if(
          site.gaps, [&](EventId id) { return std::ranges::binary_search(open, id) && !closed.contains(id); });
      if (gap == site.gaps.end()) continue;
      Rank rank{site.statement->count_around(CudaStatement::Kind::Loop),
                site.statement->count_around(CudaStatement::Kind::Branch), site.is_in_helper, is_reversed,
                *gap - first.front()};
      if (const auto owner = owners_.find(paths_.event(*gap).stmt);
          site.is_in_helper && owner != owners_.end() && owner->second.call) {
        std::get<0>(rank) += owner->second.call->count_around(CudaStatement::Kind::Loop);
        std::get<1>(rank) += owner->second.call->count_around(CudaStatement::Kind::Branch);
      }
      ranked.emplace(rank, std::pair(&site, is_reversed));
    }
  }
  std::vector<const CudaSite*> found;
  size_t tested = 0;
  for (const auto& entry : ranked) {
    const auto [site, is_reversed] = entry.second;
    if (++tested > kMostCudaSitesTested) break;
    std::set<EventId> with_it = closed;
    with_it.insert(site->gaps.begin(), site->gaps.end());
    const bool is_cut = is_reversed ? paths_.is_cut(accesses.second, accesses.first, with_it)
                                    : paths_.is_cut(accesses.first, accesses.second, with_it);
    if (is_cut && std::ranges::count(found, site) == 0) found.push_back(site);
  }
  return found;
}

std::vector<ir::Stmt> CudaSites::body_with(const std::vector<AddedBarrier>& added) const {
  BarrierAdder adder;
  for (const AddedBarrier& barrier : added) {
    for (const EventId gap : barrier.site->gaps) {
      const events::Event& event = paths_.event(gap);
      adder.barriers[{event.stmt, event.kind == events::Kind::After}] = {
          .kind = barrier.is_for_warp ? ir::StmtKind::WarpSync : ir::StmtKind::Sync, .span = kernel_.span};
    }
  }
  return adder.list(kernel_.body);
}

Fix CudaSites::edit(const std::vector<AddedBarrier>& added) const {
  std::map<ir::Span, Fix> parts;
  for (const AddedBarrier& barrier : added) {
    Fix part = text_.insert(*barrier.site->statement, barrier.site->is_after,
                            barrier.is_for_warp ? "__syncwarp();" : "__syncthreads();");
    parts[part.edits.back().span] = std::move(part);
  }
  Fix fix;
  for (const auto& [span, part] : parts) {
    fix.description += (fix.description.empty() ? "add " : " and ") + part.description;
    fix.edits.insert(fix.edits.end(), part.edits.begin(), part.edits.end());
  }
  return fix;
}

}  // namespace kv::fixes
