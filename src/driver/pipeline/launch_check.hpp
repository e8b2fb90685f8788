// Whether a launch in host code keeps to the kernel's contract.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "language/imported/binding.hpp"

namespace kv::pipeline {

struct LaunchCheck {
  bool runs = true;
  std::optional<Diagnostic> finding;
  // How to bind the kernel for this launch. Unless the host prevails or pointers may overlap, the contract covers it.
  imported::Choice choice;
};

// With no launch, it checks the contract's own block.
LaunchCheck check_launch(const imported::Kernel& kernel, const lifted::Launch* launch, const Options& options);

// Says so if a fault rests on a value that the launch only over-approximates.
void note_unfollowed(const imported::Kernel& kernel, const lifted::Launch& launch, Diagnostic& finding);

// That the launch at `site` can never meet the clause at `clause`.
Diagnostic broken_contract(const ir::Span& site, const ir::Span& clause);

}  // namespace kv::pipeline
