// Proposed premises, as a tree that is grown only where the solver's current point calls for it.
#pragma once

#include <algorithm>

#include "checker/logic/step.hpp"
#include "checker/safety/model.hpp"
#include "prove/safety/paths.hpp"

namespace kv::prover {

struct Candidate {
  std::optional<logic::Step> step;  // on a leaf
  std::optional<logic::Formula> premise;
  std::optional<logic::Formula> needs;  // nothing below is of use where this is false
  std::function<std::vector<Candidate>()> grow;
  size_t cost = 0;  // of growing, in the solver's steps
  std::vector<Candidate> children;
};

// What the candidates of one obligation refer to. Small enough to copy into each callback.
struct Setting {
  const checker::Model* model;
  const checker::Obligation* obligation;
  logic::Arithmetic* math;  // starts as a copy of the model's
  Paths* paths;
  const std::vector<checker::Instance>* observers = nullptr;  // atomics through which something may be acquired

  const checker::Event& event(const checker::Instance& instance) const { return model->events[instance.event]; }
  logic::Term zero() const { return model->store->constant(0); }
  logic::Term unknown(const logic::Function& function, const logic::Interval& range) const {
    const logic::Term variable = model->store->apply(function.as(logic::Copy::Unknown));
    math->narrow(variable, range);
    return variable;
  }
};

inline bool is_unknown(logic::Term term) {
  return term.as_atom() != nullptr && term.as_atom()->function.copy == logic::Copy::Unknown;
}

template <class Item>
void add_new(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

}  // namespace kv::prover
