// From the paths on the command line to kernels.
#pragma once

#include "driver/batch/batch.hpp"

namespace kv::batch {

struct Task {
  ir::Kernel kernel;
  const frontend::Options* configuration;            // points into the request
  std::optional<program::Program> program = {};      // if set, `kernel` is its frame
  std::optional<cuda_import::Caveats> caveats = {};  // if it was imported from CUDA
};

struct Input {
  FileResult file;  // with its sources and errors, and no kernels yet
  std::vector<Task> tasks;
};

// "with --set TILE=8", to tell which of several configurations an error belongs to.
std::string configuration_note(const frontend::Options& configuration);

// Finds and compiles every file in every configuration. If something is wrong with the run as a whole, such as that
// there is no kernel, the last input has no path and says so.
std::vector<Input> load_inputs(const Request& request);

}  // namespace kv::batch
