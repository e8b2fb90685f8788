// From files to kernels. Each file is loaded in a worker, under the run's limits, once for each configuration.
#pragma once

#include "driver/batch/batch.hpp"
#include "driver/batch/shelf.hpp"
#include "driver/batch/workers.hpp"

namespace kv::batch {

struct Task {
  KernelResult outline;                    // with the verdict unknown
  const frontend::Options* configuration;  // points into the request
  // An encoded Subject, on the shelf. It is empty if loading passed a limit; `outline` then names the file and says so.
  std::string_view subject;
};

struct Input {
  FileResult file;  // with its sources and errors, and no kernels yet
  std::vector<Task> tasks;
  bool is_stale = false;     // a certificate whose proofs follow other rules
  bool is_namesake = false;  // a link to the input before it, with other kernels than that
};

// "with --set TILE=8", to tell which of several configurations an error belongs to.
std::string configuration_note(const frontend::Options& configuration);

WorkerLimits worker_limits(const Request& request);

// Declares all that it reads to `outputs`. If there is something to say of the run as a whole, such as that there is
// no kernel or that files were passed over, the last input has no path and says so.
std::vector<Input> load_inputs(const Request& request, Shelf& shelf, io::Outputs& outputs);

}  // namespace kv::batch
