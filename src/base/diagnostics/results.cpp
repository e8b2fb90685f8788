#include "base/diagnostics/results.hpp"

#include <algorithm>

namespace kv {

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames = {"proved", "refuted", "unknown"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string_view name(PropertyResult::Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"proved", "refuted", "unknown", "conditional", "assumed"};
  return kNames.at(static_cast<size_t>(status));
}

std::string_view name(PassedOver::Reason reason) {
  constexpr std::array<std::string_view, 6> kNames = {"emitted", "excluded", "hidden", "link", "special", "header"};
  return kNames.at(static_cast<size_t>(reason));
}

std::string KernelResult::title() const {
  std::string list;
  for (const ir::Setting& setting : settings) list += (list.empty() ? "" : ", ") + setting.name + " = " + setting.value;
  return list.empty() ? name : name + "<" + list + ">";
}

bool KernelResult::is_listed() const {
  return !findings.empty() &&
         std::ranges::all_of(findings, [](const Diagnostic& finding) { return finding.listing == Listing::Listed; });
}

std::vector<Property> KernelResult::with_status(PropertyResult::Status status) const {
  std::vector<Property> found;
  for (const auto& [property, result] : properties) {
    if (result.status == status) found.push_back(property);
  }
  return found;
}

const std::string& FileResult::path_of(const ir::Span& span) const {
  return static_cast<size_t>(span.file) < sources.size() ? sources[span.file].path : path;
}

void Summary::add(const FileResult& file) {
  if (!file.path.empty()) ++files;
  for (const PassedOver& each : file.passed_over) ++passed_over[each.reason];
  for (const Diagnostic& error : file.errors)
    ++(error.kind == Diagnostic::Kind::Input ? input_errors : internal_errors);
  for (const KernelResult& kernel : file.kernels) {
    reused += kernel.reused ? 1 : 0;
    if (kernel.is_listed()) ++(kernel.verdict == Verdict::Refuted ? listed_refuted : listed_unknown);
    switch (kernel.verdict) {
      case Verdict::Proved: ++proved; break;
      case Verdict::Refuted: ++refuted; break;
      case Verdict::Unknown: ++unknown; break;
    }
  }
}

ExitStatus Summary::status() const {
  if (internal_errors > 0) return ExitStatus::Internal;
  if (input_errors > 0) return ExitStatus::BadInput;
  if (refuted > listed_refuted) return ExitStatus::Refuted;
  return unknown > listed_unknown ? ExitStatus::Unknown : ExitStatus::Success;
}

Summary summarise(const std::vector<FileResult>& files) {
  Summary summary;
  for (const FileResult& file : files) summary.add(file);
  return summary;
}

}  // namespace kv
