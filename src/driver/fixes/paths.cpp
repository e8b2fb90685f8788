#include "driver/fixes/paths.hpp"

#include <algorithm>
#include <iterator>

#include "driver/fixes/outline.hpp"

namespace kv::fixes {
namespace {

using Direction = events::Graph::Direction;

bool is_access(const events::Event& event) { return event.operand || event.place; }

Events common(const Events& some, const Events& others) {
  Events both;
  std::ranges::set_intersection(some, others, std::back_inserter(both));
  return both;
}

}  // namespace

std::pair<Events, Events> Paths::accesses(const std::optional<ir::Span>& earlier, const ir::Span& later) const {
  using events::Kind;
  const Events first = earlier ? accesses_at(*earlier) : Events(), second = accesses_at(later);
  if (!first.empty()) return {first, second};
  std::set<ir::SymbolId> symbols;
  for (const EventId id : second) symbols.insert(event(id).symbol);
  const auto writes = [&](const events::Event& each) {
    return (each.kind == Kind::Write || each.kind == Kind::Atomic || each.kind == Kind::CopyWrite) &&
           symbols.contains(each.symbol);
  };
  return {select(writes), second};
}

Events Paths::open(const Events& first, const Events& second, const std::set<EventId>& closed) const {
  return common(reached(completions(first), Direction::Forward, closed), reached(second, Direction::Backward, closed));
}

bool Paths::is_cut(const Events& first, const Events& second, const std::set<EventId>& closed) const {
  return common(reached(completions(first), Direction::Forward, closed), second).empty();
}

// A span stands for each copy that unrolling and inlining made of it.
Events Paths::accesses_at(const ir::Span& span) const {
  Events exact = select([&](const events::Event& each) { return is_access(each) && each.span == span; });
  if (!exact.empty()) return exact;
  return select([&](const events::Event& each) { return is_access(each) && covers(each.stmt->span, span); });
}

Events Paths::select(const std::function<bool(const events::Event&)>& wanted) const {
  Events found;
  for (EventId id = 0; id < size(); ++id) {
    if (wanted(event(id))) found.push_back(id);
  }
  return found;
}

// A copy lasts until a wait, so only a barrier after that orders it.
Events Paths::completions(Events accesses) const {
  using events::Kind;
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

Events Paths::reached(const Events& starts, Direction direction, const std::set<EventId>& closed) const {
  return graph_.reachable(starts, direction,
                          [&](EventId id) { return event(id).kind == events::Kind::Sync || closed.contains(id); });
}

}  // namespace kv::fixes
