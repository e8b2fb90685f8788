// Chains of links in a kernel with a pipeline, which may pass through the rounds of rings: specs/pipelines.md.
#pragma once

#include <span>
#include <variant>

#include "checker/safety/instances.hpp"

namespace kv::checker {

using Stop = std::variant<Instance, Round>;

// A chain so far. Each function throws logic::BadStep if no link of that sort can follow.
class Route {
 public:
  // From one access towards another.
  Route(const Model& model, const Instance& first, const Instance& second, bool needs_block_barrier);
  // From a wait or the end of a round.
  Route(const Model& model, Stop start, bool in_time);

  void go(const Stop& next);
  Formula holds() const { return model_->store->all(parts_); }
  Formula ending_at(const Instance& last) const;
  Formula ending_at(const Round& last) const;

  const Stop& position() const { return at_; }
  bool is_in_flight() const { return in_flight_; }
  bool needs_fence() const { return fence_ != Fence::None; }
  bool needs_fence_now() const { return fence_ == Fence::ByWriter; }
  bool is_in_time() const { return in_time_; }

 private:
  enum class Fence { None, ByWriter, Anywhere };

  const Event& event(const Instance& instance) const { return model_->events[instance.event]; }
  void pass(const Instance& from, const Instance& next);
  void pass_fence(const Instance& fence);
  Formula completes(const Instance& copy, const Round& round) const;
  Formula signals(const Instance& from, const Round& round) const;
  Formula teaches(const Round& earlier, const Round& round) const;
  Formula has_waited(const Round& round, const Instance& waiter) const;

  const Model* model_;
  Stop at_;
  Triple home_;  // of the first access
  std::vector<Formula> parts_;
  Formula whole_warp_;  // all lanes of the warp have got here
  bool in_time_, in_flight_ = false, any_lane_ = false, needs_block_barrier_ = false, in_buffer_ = false;
  Fence fence_ = Fence::None;
};

}  // namespace kv::checker
