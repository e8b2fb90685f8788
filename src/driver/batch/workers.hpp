// Jobs in forked processes. A process can be stopped at a limit wherever it is, and its crash costs one job.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace kv::batch {

struct WorkerLimits {
  size_t processes = 1;
  std::optional<double> seconds;  // for each job
  int64_t megabytes = 4096;       // resident, for each worker with the programs that it runs
};

struct JobEnd {
  enum class Kind : uint8_t { Finished, Failed, OutOfTime, OutOfMemory, Provisional };
  Kind kind = Kind::Finished;
  std::string text;  // what the job returned, or why it failed
};

struct Jobs {
  size_t count = 0;
  std::function<std::string(size_t)> work;     // in a worker, which sees the caller's memory as of its start
  std::function<void(size_t, JobEnd)> finish;  // in the caller, in any order
  std::function<void()> tick = [] {};          // in the caller, many times a second
};

// For a job to call. If a limit then stops it, it ends as Provisional, with this text.
void fall_back_on(std::string text);

// No other thread may be running.
void run_in_workers(const Jobs& jobs, const WorkerLimits& limits);

}  // namespace kv::batch
