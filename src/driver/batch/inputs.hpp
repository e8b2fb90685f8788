// From files to kernels. Each file is loaded in a worker, under the run's limits, once for each of its compile
// commands, each configuration and each name of --kernel.
#pragma once

#include "driver/batch/batch.hpp"
#include "driver/batch/shelf.hpp"
#include "driver/batch/survey.hpp"
#include "driver/batch/workers.hpp"

namespace kv::batch {

struct Task {
  KernelResult outline;                    // with the verdict unknown
  const frontend::Options* configuration;  // points into the request
  // An encoded Subject, on the shelf. It is empty if loading passed a limit; `outline` then names the file and says so.
  std::string_view subject;
  std::vector<int> files;  // for each file that its spans number, the index among the input's sources
  std::string flags;       // as KernelResult::flags
  imported::Options cuda;  // that it was read with
  HostUse use = HostUse::Irrelevant;
};

struct Input {
  FileResult file;  // with its sources and errors, and no kernels yet
  std::vector<Task> tasks;
  bool is_stale = false;          // a certificate whose proofs follow other rules
  bool is_namesake = false;       // a link to the input before it, with other kernels than that
  std::set<std::string> targets;  // that it was loaded for

  const std::string& path_of(const Task& task) const;  // of the file that holds the kernel
};

// From the numbers that one load gave its files to those of the input's sources.
void renumber_files(Diagnostic& diagnostic, const std::vector<int>& files);
void renumber_files(KernelResult& kernel, const std::vector<int>& files);

// "with --set TILE=8", to tell which of several configurations an error belongs to.
std::string configuration_note(const frontend::Options& configuration);

WorkerLimits worker_limits(const Request& request);

// Declares all that it reads to `outputs`. If there is something to say of the run as a whole, such as that there is
// no kernel or that files were passed over, or if there is a baseline, the last input has no path and says so.
std::vector<Input> load_inputs(const Request& request, Shelf& shelf, io::Outputs& outputs);

}  // namespace kv::batch
