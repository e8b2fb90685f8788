// Quick looks at the variants of a kernel that a search for fixes makes.
#pragma once

#include "refute/counterexample/explain.hpp"

namespace kv::counterexample {

// Arguments go by name, so that each variant can try them. Those that are left out are as small as is usual.
struct Suspect {
  interpreter::NamedValues arguments;
  std::vector<interpreter::Dim3> blocks = {};
};

Suspect suspect_of(const interpreter::Fault& fault);

struct Screening {
  std::optional<Counterexample> found;
  bool is_cut_short = false;  // some suspect was too large to run to its end
};

// A short search, from the suspects on, that spares the prover most of the variants that it could not prove.
Screening screen(const ir::Kernel& kernel, const std::vector<Suspect>& suspects, const Options& options);

// The launch nearest to those arguments that the contract admits, if one is found. Its buffers hold zeros.
std::optional<interpreter::Launch> launch_near(const ir::Kernel& kernel, const interpreter::NamedValues& arguments);

}  // namespace kv::counterexample
