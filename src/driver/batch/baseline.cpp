#include "driver/batch/baseline.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/diagnostics/utf8.hpp"
#include "driver/batch/folder_lock.hpp"
#include "driver/batch/paths.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

// What the importer calls a kernel whose name it cannot read, before the number of its line.
constexpr std::string_view kNamelessKernel = "kernel_at_line_";

std::string underlined_text(const ir::Span& span, const Sources& sources) {
  if (span.line == 0 || static_cast<size_t>(span.file) >= sources.size()) return "";
  std::string_view line = sources[span.file].line(span.line);
  line.remove_prefix(first_code_points(line, span.column - 1).size());
  std::istringstream words{std::string(first_code_points(line, span.length))};
  std::string text;
  for (std::string word; words >> word;) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

// Which of two accesses a replay meets first is an accident, so they are sorted.
std::vector<std::string> underlined_texts(const Diagnostic& finding, const Sources& sources) {
  std::vector<std::string> texts;
  texts.reserve(finding.labels.size());
  for (const Label& label : finding.labels) texts.push_back(underlined_text(label.span, sources));
  std::ranges::sort(texts);
  return texts;
}

// A rejected proof is a fault of kverify, and a file that was not loaded may hold anything.
bool can_be_listed(const Diagnostic& finding, const Task& task) {
  return finding.code != Cause::Certificate && !task.subject.empty();
}

std::string_view without_settings(std::string_view title) { return title.substr(0, title.find('<')); }

}  // namespace

Baseline::Baseline(const Request& request)
    : request_(request),
      path_(request.baseline.value_or("")),
      folder_(resolved(path_).parent_path()),
      entries_(read()) {
  for (const Property property : request.only) only_.emplace(name(property));
  // A header's finding has an entry for each file that includes it, and any one of them lists it for all.
  std::map<std::pair<FindingId, std::string>, size_t> counts;
  for (const BaselineEntry& entry : entries_) {
    allowed_[entry.id] = std::max(allowed_[entry.id], ++counts[{entry.id, entry.input}]);
  }
}

std::vector<BaselineEntry> Baseline::read() const {
  std::error_code ignored;
  if (request_.updates_baseline && !fs::is_regular_file(path_, ignored)) return {};
  if (!fs::exists(path_, ignored)) {
    throw UsageError("there is no baseline `" + path_.string() + "`; --update-baseline writes one");
  }
  return read_baseline(path_);
}

std::string Baseline::stored_path(const fs::path& path) const {
  return valid_utf8(entry_of(path).lexically_proximate(folder_).string());
}

Baseline::KernelId Baseline::kernel_id(const KernelResult& kernel, const std::string& path) const {
  return {stored_path(path), kernel.name.starts_with(kNamelessKernel) ? "?" : valid_utf8(kernel.title()), kernel.arch};
}

void Baseline::announce(const Input& input) {
  if (input.file.path.empty()) return;
  InputSeen& seen = inputs_[stored_path(input.file.path)];
  seen.is_whole = input.file.errors.empty();
  seen.targets = input.targets;
  for (const Task& task : input.tasks) {
    if (task.subject.empty()) seen.is_whole = false;
    ++seen.kernels[kernel_id(task.outline, input.path_of(task))].results_awaited;
  }
}

void Baseline::compare(KernelResult& kernel, const FileResult& file, const Task& task) {
  const KernelId id = kernel_id(kernel, file.path_of(kernel.span));
  BaselineEntry entry{.input = stored_path(file.path), .only = only_};
  std::tie(entry.id.file, entry.id.kernel, entry.id.arch) = id;
  for (const ir::Setting& setting : kernel.settings) {
    const auto given = task.configuration->settings.find(setting.name);
    if (given != task.configuration->settings.end()) entry.settings.insert(*given);
  }
  InputSeen& input = inputs_.at(entry.input);

  // Several results of one kernel, as with other flags, each have the whole allowance. Nameless kernels share theirs.
  std::map<FindingId, size_t> counts;
  bool was_cut_short = false;
  const auto is_listed = [&](const Diagnostic& finding) {
    if (finding.code == Cause::Timeout || finding.code == Cause::Memory) was_cut_short = true;
    if (!can_be_listed(finding, task)) return false;
    entry.id.property = name(finding.code);
    entry.id.verdict = name(finding.kind == Diagnostic::Kind::Refuted ? Verdict::Refuted : Verdict::Unknown);
    entry.id.source = underlined_texts(finding, file.sources);
    std::vector<BaselineEntry>& seen = input.findings[entry.id];
    const size_t count = entry.id.kernel == "?" ? seen.size() + 1 : ++counts[entry.id];
    if (count > seen.size()) seen.push_back(entry);
    return request_.updates_baseline || (allowed_.contains(entry.id) && count <= allowed_.at(entry.id));
  };
  for (Diagnostic& finding : kernel.findings) finding.listing = is_listed(finding) ? Listing::Listed : Listing::New;
  // A replay stops at its first fault, so a listed fault would hide any new one, but for its open obligation.
  const bool seems_listed = kernel.is_listed();
  for (Diagnostic& finding : std::exchange(kernel.unreported, {})) {
    if (is_listed(finding) || !seems_listed) continue;
    finding.listing = Listing::New;
    finding.notes.emplace_back("the baseline does not list this; it may be a fault that a listed finding hides");
    kernel.findings.push_back(std::move(finding));
  }

  KernelSeen& seen = input.kernels.at(id);
  if (!was_cut_short) --seen.results_awaited;
  for (const auto& [property, result] : kernel.properties) {
    if (result.status != PropertyResult::Status::Proved) seen.unsure.emplace(name(property));
  }
}

bool Baseline::was_deleted(const std::string& input) const {
  const fs::path path = (folder_ / input).lexically_normal();
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() != fs::file_type::not_found) return false;
  if (request_.paths.empty()) return imported::is_cuda(path);
  return std::ranges::any_of(request_.paths, [&](const std::string& named) { return lies_in(path, resolved(named)); });
}

// The input has no kernel of the entry's title. It may still have one under another --set or --arch.
bool Baseline::has_left_file(const BaselineEntry& entry, const InputSeen& input) const {
  const auto is_namesake = [&](const auto& kernel) {
    const auto& [file, title, arch] = kernel.first;
    return file == entry.id.file && without_settings(title) == without_settings(entry.id.kernel);
  };
  const auto is_set_alike = [&](const frontend::Options& each) { return each.settings == entry.settings; };
  return input.targets.contains(entry.id.arch) && (std::ranges::none_of(input.kernels, is_namesake) ||
                                                   std::ranges::any_of(request_.configurations, is_set_alike));
}

bool Baseline::was_looked_for(const BaselineEntry& entry) const {
  // What no longer exists belongs to the first shard.
  const bool sees_removals = request_.shard == 0 && request_.kernels.empty();
  const auto input = inputs_.find(entry.input);
  if (input == inputs_.end()) return sees_removals && was_deleted(entry.input);
  if (!input->second.is_whole) return false;
  const auto kernel = input->second.kernels.find({entry.id.file, entry.id.kernel, entry.id.arch});
  if (kernel == input->second.kernels.end()) return sees_removals && has_left_file(entry, input->second);
  const KernelSeen& seen = kernel->second;
  if (seen.results_awaited > 0) return false;
  // With another --only, other faults come first, so only a proof shows that this one is gone.
  const bool is_property = std::ranges::count(kPropertyNames, entry.id.property) > 0;
  return entry.only == only_ || (is_property ? !seen.unsure.contains(entry.id.property) : seen.unsure.empty());
}

BaselineResult Baseline::finish(const io::Outputs& outputs) const {
  // Another shard may have written the file meanwhile.
  std::optional<FolderLock> lock;
  if (request_.updates_baseline) lock.emplace(folder_);
  std::map<std::pair<std::string, FindingId>, std::vector<BaselineEntry>> unmatched;
  for (const auto& [input, seen] : inputs_) {
    for (const auto& [id, entries] : seen.findings) unmatched[{input, id}] = entries;
  }

  BaselineResult result{.path = path_, .is_updated = request_.updates_baseline};
  std::vector<BaselineEntry> kept;
  const auto shown = [&](const std::string& stored) { return for_display(folder_ / stored).string(); };
  for (const BaselineEntry& entry : request_.updates_baseline ? read() : entries_) {
    std::vector<BaselineEntry>& found = unmatched[{entry.input, entry.id}];
    if (!found.empty()) {
      found.pop_back();
    } else if (was_looked_for(entry)) {
      const FindingId& id = entry.id;
      result.absent.push_back({shown(id.file), shown(entry.input), id.kernel, id.property, id.verdict, id.source});
      continue;
    }
    kept.push_back(entry);
  }
  if (!request_.updates_baseline) return result;
  for (const auto& [key, added] : unmatched) kept.insert(kept.end(), added.begin(), added.end());
  outputs.write(path_, baseline_text(std::move(kept)));
  return result;
}

}  // namespace kv::batch
