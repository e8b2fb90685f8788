// Where a barrier would order the two accesses of a finding: cuts of the paths between them in the event graph.
#pragma once

#include <array>

#include "driver/fixes/outline.hpp"

namespace kv::fixes {

struct Site {
  const Statement* statement = nullptr;
  bool is_after = false;
  bool operator==(const Site&) const = default;
};

// A path is open if no block barrier lies on it.
struct Cuts {
  // For each order of the two accesses, sites that lie on all of its open paths, the cheapest first.
  std::array<std::vector<Site>, 2> sites;
  std::vector<const Statement*> warp_barriers;  // on some open path
  bool crosses_helper = false;
};

Cuts cuts(const Outline& outline, const Diagnostic& finding);

}  // namespace kv::fixes
