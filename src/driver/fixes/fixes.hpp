// Edits to the source that make a kernel provable. Each is compiled and proved before it is offered.
#pragma once

#include "base/diagnostics/results.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "language/frontend/frontend.hpp"

namespace kv::fixes {

// A kernel with all that is needed to compile it again.
struct Subject {
  const Sources& sources;  // only the first is edited
  const ir::Kernel& kernel;
  const frontend::Options& configuration;
  const pipeline::Options& options;
};

// Adds a fix to the first finding that it answers. It tries a counted number of edits, so the result repeats.
void suggest(const Subject& subject, KernelResult& result);

// For a proved kernel: notes on barriers that can all be removed with the kernel still proved.
std::vector<Diagnostic> removable_barriers(const Subject& subject);

}  // namespace kv::fixes
