// Tells the launches that a program is likely to make from those that its author would rather rule out.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Ordinary arguments are positive and moderate, have no product past 2^31, and give blocks of whole warps. What the
// contract forces is ordinary too.
class Ordinary {
 public:
  // Also chooses `features.usual`.
  Ordinary(const ir::Kernel& kernel, Features& features);

  // What is unusual about a trial that meets the contract, such as "`n` is 0". Empty if nothing is.
  std::string oddity(const Trial& trial) const;

 private:
  Integer threads(const Trial& trial) const;  // of a block; 0 if that is undefined
  Integer volume(const Trial& trial) const;

  const ir::Kernel& kernel_;
  const Features& features_;
  Trial plainest_;  // that the contract admits, if one was found
  bool wants_whole_warps_ = false;
};

}  // namespace kv::counterexample
