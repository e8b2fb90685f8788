// The stored form of a baseline: a line of JSON with the version, then one for each finding. docs/baseline.md has it.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace kv::batch {

// What tells one finding from another. Paths are relative to the baseline.
struct FindingId {
  std::string file, kernel, arch, property, verdict;
  std::vector<std::string> source;  // the text that the finding underlines, sorted
  auto operator<=>(const FindingId&) const = default;
};

// The fields after `id` play no part in matching. They say which runs can tell that the finding is gone.
struct BaselineEntry {
  FindingId id;
  std::string input;                            // the file that was verified; `id.file` may be a header of it
  std::set<std::string> only;                   // --only
  std::map<std::string, std::string> settings;  // --set
  auto operator<=>(const BaselineEntry&) const = default;
};

// An empty file has no entries. Throws UsageError.
std::vector<BaselineEntry> read_baseline(const std::filesystem::path& path);

std::string baseline_text(std::vector<BaselineEntry> entries);

}  // namespace kv::batch
