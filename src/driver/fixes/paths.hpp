// The paths between two accesses in a kernel's event graph. One is open if no block barrier lies on it.
#pragma once

#include <set>

#include "passes/events/graph.hpp"

namespace kv::fixes {

using events::EventId;
using Events = std::vector<EventId>;

class Paths {
 public:
  explicit Paths(const ir::Kernel& kernel) : graph_(kernel, events::Graph::Detail::Statements) {}

  const events::Event& event(EventId id) const { return graph_.events()[id]; }
  size_t size() const { return graph_.events().size(); }

  // The accesses of a finding, the earlier first. Without a span for that one, it may be any that writes.
  std::pair<Events, Events> accesses(const std::optional<ir::Span>& earlier, const ir::Span& later) const;

  // The events on the open paths from `first` to `second`, with more barriers at `closed`.
  Events open(const Events& first, const Events& second, const std::set<EventId>& closed = {}) const;
  bool is_cut(const Events& first, const Events& second, const std::set<EventId>& closed) const;

 private:
  Events accesses_at(const ir::Span& span) const;
  Events select(const std::function<bool(const events::Event&)>& wanted) const;
  Events completions(Events accesses) const;
  Events reached(const Events& starts, events::Graph::Direction direction, const std::set<EventId>& closed) const;

  events::Graph graph_;
};

}  // namespace kv::fixes
