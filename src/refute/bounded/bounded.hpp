// `ensures` at concrete sizes. What holds here holds for those launches only, and is never called proved.
#pragma once

#include "refute/bounded/clauses.hpp"
#include "refute/counterexample/explain.hpp"
#include "refute/counterexample/extremes.hpp"
#include "refute/counterexample/trial.hpp"

namespace kv::ensures_bounded {

struct Verdict {
  enum class Kind {
    AllContents,  // the clauses hold whatever the buffers and the float scalars hold
    Sampled,      // they hold for the contents that were tried
    Unchecked,
    Violated,
  };
  Kind kind = Kind::Unchecked;
  std::string reason;                                     // why it is only sampled, or unchecked
  std::optional<counterexample::Counterexample> example;  // if violated
};

// Judges the launch with the trial's integer arguments, which must have no fault. `fixed` are the float scalars that
// samples leave as they are. With a sequence, the kernel is its frame and the launch a call.
Verdict check(const ir::Kernel& kernel, const counterexample::Features& features, const counterexample::Trial& trial,
              const std::set<ir::SymbolId>& fixed, const Limits& limits, counterexample::ExtremeSweeps& sweeps,
              const programs::Sequence* sequence = nullptr);

enum class Effort {
  Glance,  // the first few launches, which cost little beside a proof
  Thorough,
};

// Searches small launches of a safe kernel for one at which a clause is false. It is bounded by counted steps.
std::optional<counterexample::Counterexample> refute(const ir::Kernel& kernel,
                                                     std::optional<std::chrono::steady_clock::time_point> deadline,
                                                     Effort effort = Effort::Thorough);

}  // namespace kv::ensures_bounded
