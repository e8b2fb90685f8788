// Where the variants of one kernel are tried: first on the interpreter, then by the prover, within a counted budget.
#pragma once

#include <algorithm>
#include <functional>

#include "driver/pipeline/pipeline.hpp"
#include "refute/counterexample/screen.hpp"

namespace kv::fixes {

struct Variant {
  std::function<ir::Kernel()> replayed;  // for the interpreter
  std::function<bool()> proves;          // it may cover more launches than that
};

class Bench {
 public:
  // `result` is that of the unedited kernel. The more obligations it has, the fewer proofs are tried.
  Bench(const KernelResult& result, const pipeline::Options& options);

  bool can_replay() const { return replays_ > 0 && !is_late(); }
  bool can_prove() const { return proofs_ > 0 && !is_late(); }
  void allow_one_proof() { proofs_ = std::max(proofs_, 1); }

  // The launches that failed before are tried first.
  counterexample::Screening screen(const Variant& variant);
  bool proves(const Variant& variant);

 private:
  bool is_late() const { return options_.deadline && std::chrono::steady_clock::now() > *options_.deadline; }

  counterexample::Options options_;
  std::vector<counterexample::Suspect> suspects_;
  int replays_, proofs_;
};

}  // namespace kv::fixes
