// Edits that may answer a finding, the likeliest and least intrusive first. None has been verified yet.
#pragma once

#include <map>

#include "driver/fixes/outline.hpp"

namespace kv::fixes {

using Arguments = std::map<std::string, Integer>;  // sizes and integer scalars
Arguments arguments_of(const Diagnostic& finding);

struct Candidate {
  Fix fix;
  std::optional<Arguments> probe = {};  // a launch at the edge of what the edit lets through
};
using Candidates = std::vector<Candidate>;

// barriers.cpp
void hoist_barriers(const Outline& outline, const Diagnostic& finding, Candidates& found);
void add_barriers(const Outline& outline, const Diagnostic& finding, Candidates& found);
void order_updates(const Outline& outline, const Diagnostic& finding, Candidates& found);
void wait_for_more(const Outline& outline, const Diagnostic& finding, Candidates& found);

// guards.cpp
void fill_loads(const Outline& outline, const Diagnostic& finding, Candidates& found);
void fill_skipped_cells(const Outline& outline, const Diagnostic& finding, Candidates& found);
void guard_access(const Outline& outline, const Diagnostic& finding, Candidates& found);
void round_grid_up(const Outline& outline, const Diagnostic& finding, Candidates& found);

// pipelines.cpp
void order_engines(const Outline& outline, const Diagnostic& finding, Candidates& found);
void wait_before_the_end(const Outline& outline, const Diagnostic& finding, Candidates& found);

// loops.cpp
void mark_unbounded(const Outline& outline, const Diagnostic& finding, Candidates& found);

// widening.cpp
void widen_to_i64(const Outline& outline, const Diagnostic& finding, Candidates& found);

// requirements.cpp
void require_launch_limits(const Outline& outline, const Diagnostic& finding, Candidates& found);
void require_small_buffers(const Outline& outline, const Diagnostic& finding, Candidates& found);
void require_valid_contents(const Outline& outline, const Diagnostic& finding, Candidates& found);
void require_multiples(const Outline& outline, const Diagnostic& finding, Candidates& found);
void require_bounds(const Outline& outline, const Diagnostic& finding, Candidates& found);

}  // namespace kv::fixes
