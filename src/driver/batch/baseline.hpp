// Compares a run's findings with those that --baseline lists. It changes no verdict.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "driver/batch/baseline_file.hpp"
#include "driver/batch/inputs.hpp"

namespace kv::batch {

class Baseline {
 public:
  // Reads the file, or throws UsageError.
  explicit Baseline(const Request& request);

  // Learns which kernels the input has, in all shards.
  void announce(const Input& input);

  // Marks each finding as listed or new. Call it for every result of this shard, repeated ones included.
  void compare(KernelResult& kernel, const FileResult& file, const Task& task);

  // Finds the entries that no longer occur, and writes the file if the request says so.
  BaselineResult finish(const io::Outputs& outputs) const;

 private:
  using KernelId = std::tuple<std::string, std::string, std::string>;  // file, title and target

  struct KernelSeen {
    int results_awaited = 0;       // some never come: those of other shards, and of jobs that fail or pass a limit
    std::set<std::string> unsure;  // the properties and causes of which the results do not rule out a finding
  };
  struct InputSeen {
    bool is_whole = false;
    std::set<std::string> targets;
    std::map<KernelId, KernelSeen> kernels;
    std::map<FindingId, std::vector<BaselineEntry>> findings;  // as often as one result had each
  };

  std::vector<BaselineEntry> read() const;
  std::string stored_path(const std::filesystem::path& path) const;
  KernelId kernel_id(const KernelResult& kernel, const std::string& path) const;
  bool was_looked_for(const BaselineEntry& entry) const;
  bool has_left_file(const BaselineEntry& entry, const InputSeen& input) const;
  bool was_deleted(const std::string& input) const;

  const Request& request_;
  std::filesystem::path path_, folder_;
  std::set<std::string> only_;
  std::vector<BaselineEntry> entries_;
  std::map<FindingId, size_t> allowed_;
  std::map<std::string, InputSeen> inputs_;
};

}  // namespace kv::batch
