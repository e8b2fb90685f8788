// One search for faults: stages of trials, each with its allowance of steps, and what they have found.
#pragma once

#include <span>

#include "refute/counterexample/ordinary.hpp"
#include "refute/counterexample/replayer.hpp"

namespace kv::counterexample {

// In interpreter steps, of which a million take a few milliseconds.
struct Allowance {
  int64_t stage, launch;
};

// A stage does nothing once an ordinary launch has shown a fault. After an unusual one has, stages try only ordinary
// launches, and share a small allowance.
class Hunt {
 public:
  enum class Launches { Ordinary, Unusual, Any };

  Hunt(const ir::Kernel& kernel, const Options& options);
  Hunt(const Hunt&) = delete;
  Hunt& operator=(const Hunt&) = delete;

  void try_all(const std::vector<Trial>& trials, Allowance allowance, Launches which = Launches::Any);
  // Each with one filling, and with only the blocks that it names, if it names any.
  void try_once(const std::vector<Trial>& trials, Allowance allowance);
  void try_mixtures(Allowance allowance);
  void try_single_elements(const std::vector<Trial>& trials, Allowance allowance);
  void try_guesses(std::span<const prover::OpenObligation* const> obligations, Allowance allowance);
  // For a kernel whose last block is chosen by an atomic counter, in a grid that is too large to run whole.
  void try_hand_overs(const std::vector<Trial>& trials, Allowance allowance);
  // This goes on after a fault, for one with another cause.
  void try_for_other_causes(const std::vector<Trial>& trials, Allowance allowance);

  // No more steps go to ordinary launches once an unusual one has failed.
  void settle_for_unusual() { steps_after_unusual_ = 0; }
  // Nor to any launch once one has.
  void settle_for_first() { wants_one_ = true; }

  const Features& features() const { return features_; }
  const std::vector<Sighting>& sightings() const { return ordinary_.empty() ? unusual_ : ordinary_; }
  bool found() const { return !sightings().empty(); }
  bool found_ordinary() const { return !ordinary_.empty(); }
  bool has_finished_a_launch() const { return has_finished_a_launch_; }  // an ordinary one, without a fault
  bool has_cut_a_launch_short() const { return has_cut_a_launch_short_; }
  bool timed_out() const { return replayer_.timed_out(); }
  const std::optional<interpreter::Fault>& assumed_fault() const { return replayer_.assumed_fault(); }

  std::vector<Counterexample> counterexamples();
  Counterexample described(const Sighting& sighting) const;  // as it is, without shrinking

 private:
  void begin(Allowance allowance, Launches which);
  void allow(Allowance allowance);
  bool goes_on();
  bool varies() const { return !features_.steering.empty() || features_.atomics_steer || features_.has_phases; }
  bool fit(Trial& trial);
  void try_one(const Trial& arguments, uint64_t variant);
  void note(Sighting sighting, bool is_ordinary);
  Sighting shrunk(Sighting sighting);
  Trial trial_of(const prover::Guess& guess) const;

  const ir::Kernel& kernel_;
  Features features_;
  Ordinary usage_;
  Replayer replayer_;
  double effort_;
  std::vector<Sighting> ordinary_, unusual_;
  using Arguments = std::map<ir::SymbolId, Bits>;
  std::map<Arguments, std::optional<Arguments>> fitted_;
  // Many trials come to the same launch once they meet the contract. Each has the steps that it needs to tell more.
  std::map<Arguments, std::vector<std::pair<Trial, int64_t>>> tried_;
  Launches which_ = Launches::Any;
  int64_t end_ = 0, launch_steps_ = 0, stage_start_ = 0, steps_after_unusual_;
  bool wants_one_ = false;
  bool stage_follows_unusual_ = false, has_finished_a_launch_ = false, has_cut_a_launch_short_ = false;
};

}  // namespace kv::counterexample
