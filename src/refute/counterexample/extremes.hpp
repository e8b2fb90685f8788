// Contents in which one element stands out. Only they show that a maximum or a vote ignores some of its lanes.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

struct Extreme {
  ir::SymbolId buffer = -1;
  int64_t offset = 0;
  bool high = true;  // or low

  // Gives the buffer one value throughout, and another at the offset.
  Trial placed_in(Trial trial, Bits others, Bits value) const;
};

// Shares a number of steps among launches, since each position costs a run.
class ExtremeSweeps {
 public:
  ExtremeSweeps(int64_t steps, int64_t launches) : steps_left_(steps), launches_left_(launches + 1) {}

  void next_launch();

  // A high and a low extreme in each position of the buffers, if this launch can afford that. Otherwise a few.
  std::vector<Extreme> choose(const std::vector<ir::SymbolId>& inputs, const interpreter::Geometry& geometry,
                              int64_t steps_a_run);

  int64_t launches_cut_short() const { return cut_short_; }

 private:
  int64_t steps_left_, launches_left_;
  int64_t cut_short_ = 0;
  bool counted_ = false;  // this launch, in cut_short_
};

}  // namespace kv::counterexample
