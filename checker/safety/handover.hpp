// The link from a release to an acquire: "Release and acquire" in specs/obligations.md.
#pragma once

#include <span>

#include "checker/safety/instances.hpp"

namespace kv::checker {

// Throws logic::BadStep unless a chain between the two accesses may have such a link.
void allow_hand_over(const Model& model, const Instance& first, const Instance& second);

// The atomic `observer` has happened, and found what the atomic `write` left, or a later update of that.
Formula observes(const Model& model, const Instance& observer, const Instance& write);

// Takes the instances of one link off the front of `waits`. `from` is over before the last of them ends.
Formula hand_over(const Model& model, const Instance& from, bool is_first_access, std::span<const Instance>& waits);

}  // namespace kv::checker
