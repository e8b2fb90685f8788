// Finds the events that a chain of links could pass through, on the paths of the event graph.
#pragma once

#include <unordered_map>

#include "checker/safety/model.hpp"
#include "passes/events/graph.hpp"

namespace kv::prover {

class Paths {
 public:
  explicit Paths(const checker::Model& model) : model_(model) {}

  // The events of one kind, Barrier or Wait, that may follow `from` and, if it is given, precede `to`. Nearest first.
  std::vector<int> stops(checker::EventKind kind, int from, std::optional<int> to);

 private:
  void build();

  const checker::Model& model_;
  std::optional<events::Graph> graph_;  // many kernels need none
  std::vector<const ir::Stmt*> statements_;
  std::unordered_map<const ir::Stmt*, int> stop_of_;
};

}  // namespace kv::prover
