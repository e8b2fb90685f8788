// Verifies many files on all cores, so that no file can spoil another's result.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics/results.hpp"
#include "base/io/outputs.hpp"
#include "language/frontend/frontend.hpp"
#include "language/imported/imported.hpp"

namespace kv::batch {

struct Request {
  std::vector<std::string> paths;     // files and folders
  std::vector<std::string> excluded;  // patterns, as for matches_glob()
  std::set<std::string> kernels;      // names or titles; all kernels if there is none
  std::vector<frontend::Options> configurations = {{}};
  std::set<Property> only;
  imported::Options cuda;
  std::optional<std::string> database;  // compile_commands.json or its folder; with no paths, it gives the files too
  bool is_target_given = false;         // it then replaces the GPUs that the database names
  std::optional<std::string> baseline;
  bool updates_baseline = false;
  std::optional<std::string> certificate_folder;
  size_t jobs = 1;
  size_t shard = 0, shards = 1;   // `shard` counts from 0
  std::optional<double> seconds;  // for each kernel, and for loading a file in one configuration
  int64_t megabytes = 4096;       // for each job
  bool fixes = true;
  bool barrier_notes = false;
};

// These are called in the order of the results, each as soon as all before it are known.
struct Listener {
  std::function<void(const Diagnostic&, const FileResult&)> on_error = [](auto&, auto&) {};
  std::function<void(const Diagnostic&, const FileResult&)> on_note = [](auto&, auto&) {};  // of no kernel
  std::function<void(const KernelResult&, const FileResult&)> on_kernel = [](auto&, auto&) {};
  std::function<void(const std::string&)> on_stale = [](auto&) {};  // a certificate whose proofs are not used
};

// The results are sorted by path, then by configuration, then by place. It forks, so no other thread may be running.
// `outputs` holds the reports, and the baseline if that is updated. It learns of each input, and the old reports are
// withdrawn before the first proof.
std::vector<FileResult> verify(const Request& request, const Listener& listener, io::Outputs& outputs);
std::vector<FileResult> verify(const Request& request);

}  // namespace kv::batch
