// Happens-before, as chains of links: "Order" in specs/obligations.md.
#pragma once

#include <span>

#include "checker/safety/instances.hpp"

namespace kv::checker {

// A signal and the wait that it lets through. The wait is an instance of a Barrier or Wait event.
struct Link {
  Formula holds;       // the wait executes, and cannot end before the action that the link starts from is over
  Formula whole_warp;  // every lane of the waiting thread's warp waits there
  bool whole_block = false;
};

// From an access, or from the wait of the link before. Throws logic::BadStep if that sort of wait cannot follow.
Link link(const Model& model, const Instance& from, const Instance& wait);

// `first` is over before `second` starts: a link leads to each of the waits in turn, and program order from the last
// to `second`. Throws logic::BadStep.
Formula ordered(const Model& model, const Instance& first, std::span<const Instance> waits, const Instance& second,
                bool needs_block_barrier);

// Between any two instances of the events, the later one's thread has passed a barrier of the given scope.
bool fenced(const Model& model, int a, int b, int Fences::*scope);

// In how many of the loops that the events share, from the outermost, that holds of instances in different iterations.
size_t fenced_loops(const Model& model, int a, int b, int Fences::*scope);

}  // namespace kv::checker
