#include "prove/safety/paths.hpp"

namespace kv::prover {

using checker::EventKind;

void Paths::build() {
  graph_.emplace(*model_.kernel);
  statements_ = checker::statements_of(*model_.kernel);
  for (int i = 0; i < std::ssize(model_.events); ++i) {
    const checker::Event& event = model_.events[i];
    if (event.kind == EventKind::Barrier || event.kind == EventKind::Wait)
      stop_of_[statements_[event.key.statement]] = i;
  }
}

std::vector<int> Paths::stops(EventKind kind, int from, std::optional<int> to) {
  if (!graph_) build();
  const auto statement = [&](int event) -> const ir::Stmt& { return *statements_[model_.events[event].key.statement]; };
  std::vector<int> found;
  for (const ir::Stmt* stop : to ? graph_->synchronisations(statement(from), statement(*to))
                                 : graph_->synchronisations_after(statement(from))) {
    const auto event = stop_of_.find(stop);  // the model leaves out code that constants rule out
    if (event != stop_of_.end() && model_.events[event->second].kind == kind) found.push_back(event->second);
  }
  return found;
}

}  // namespace kv::prover
