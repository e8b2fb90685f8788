// From statements to events and edges.
#pragma once

#include "passes/events/graph.hpp"

namespace kv::events {

void build(const ir::Kernel& kernel, Graph::Detail detail, std::vector<Event>& events, std::vector<Edge>& edges);

}  // namespace kv::events
