// Fixes for a kernel that was read from CUDA: preconditions, extents and barriers. Each has been proved.
#pragma once

#include <functional>

#include "driver/pipeline/imported.hpp"

namespace kv::fixes {

struct CudaSubject {
  const Sources& sources;  // by the numbers in the kernel's spans
  const imported::Kernel& kernel;
  const pipeline::Options& options;
  // All kernels of its file, with some files' text replaced. It runs Clang.
  std::function<imported::Import(const std::map<std::string, std::string>& edited)> import;
};

// Adds a fix to the first finding, if a counted number of tries finds one.
void suggest(const CudaSubject& subject, pipeline::ImportedOutcome& outcome);

}  // namespace kv::fixes
