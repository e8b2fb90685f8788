#include "tools/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace kv::report {

std::string counted(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string names(const std::vector<Property>& properties) {
  std::string list;
  for (const Property property : properties) list += (list.empty() ? "" : ", ") + std::string(name(property));
  return list;
}

std::string assumptions(const std::vector<FileResult>& files) {
  std::set<Property> assumed;
  for (const FileResult& file : files) {
    for (const KernelResult& kernel : file.kernels) {
      for (const Property property : kernel.with_status(PropertyResult::Status::Assumed)) assumed.insert(property);
    }
  }
  return assumed.empty() ? "" : "assumed, not checked: " + names({assumed.begin(), assumed.end()});
}

std::string omissions(const Summary& summary) {
  int total = 0;
  std::string list;
  for (const auto& [reason, count] : summary.passed_over) {
    const bool is_noun = reason == PassedOver::Reason::Link || reason == PassedOver::Reason::Header;
    total += count;
    list += (list.empty() ? "" : ", ") +
            (is_noun ? counted(count, name(reason)) : fmt::format("{} {}", count, name(reason)));
  }
  return total == 0 ? "" : fmt::format("{} passed over ({})", total, list);
}

const BaselineResult* baseline_of(const std::vector<FileResult>& files) {
  for (const FileResult& file : files) {
    if (file.baseline) return &*file.baseline;
  }
  return nullptr;
}

std::string absence(const BaselineResult::Absent& entry, const BaselineResult& baseline) {
  return fmt::format("no longer occurs: {}[{}]{} in `{}` ({}{}); {} {}", entry.verdict, entry.property,
                     entry.source.empty() ? "" : fmt::format(" at `{}`", fmt::join(entry.source, "` and `")),
                     entry.kernel, entry.file, entry.input == entry.file ? "" : ", included by " + entry.input,
                     baseline.is_updated ? "removed from" : "--update-baseline removes it from", baseline.path);
}

std::vector<std::string> absences(const std::vector<FileResult>& files) {
  std::vector<std::string> lines;
  if (const BaselineResult* baseline = baseline_of(files)) {
    for (const BaselineResult::Absent& entry : baseline->absent) lines.push_back(absence(entry, *baseline));
  }
  return lines;
}

std::string place(const FileResult& file, const ir::Span& span) {
  return span.line > 0 ? fmt::format("{}:{}:{}", file.path_of(span), span.line, span.column) : file.path;
}

const std::string& kernel_path(const KernelResult& kernel, const FileResult& file) {
  return kernel.span.file == 0 ? file.path : file.path_of(kernel.span);
}

std::string kernel_place(const KernelResult& kernel, const FileResult& file) {
  return kernel.span.line > 0 ? fmt::format("{}:{}", kernel_path(kernel, file), kernel.span.line) : file.path;
}

std::string launch_place(const std::vector<ir::Span>& places, const FileResult& file) {
  std::string words;
  for (const ir::Span& span : places) {
    words += fmt::format("{}{}:{}", words.empty() ? "" : ", called from ", file.path_of(span), span.line);
  }
  return words;
}

std::vector<std::string> launch_lines(const KernelResult& kernel, const FileResult& file, bool with_contracts) {
  std::vector<std::string> lines;
  for (const LaunchResult& launch : kernel.launches) {
    std::string line = "launched at " + launch_place(launch.places, file);
    if (with_contracts && !launch.contract.empty()) line += fmt::format(": {}", fmt::join(launch.contract, "; "));
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<std::string> remarks(const Diagnostic& diagnostic, const FileResult& file) {
  std::vector<std::string> lines = diagnostic.notes;
  if (!diagnostic.launch.empty())
    lines.insert(lines.begin(), "in the launch at " + launch_place(diagnostic.launch, file));
  if (!diagnostic.help.empty()) lines.push_back("help: " + diagnostic.help);
  const char* state = diagnostic.kind == Diagnostic::Kind::Note ? "still" : "then";
  for (const Fix& fix : diagnostic.fixes) {
    lines.push_back(fmt::format("help: {} (checked: the kernel is {} proved)", fix.description, state));
  }
  return lines;
}

std::string prose(const Diagnostic& diagnostic, const FileResult& file) {
  std::string result = diagnostic.message;
  for (const Label& label : diagnostic.labels) {
    if (label.text.empty()) continue;
    const bool same_file = label.span.file == diagnostic.span().file;
    result += fmt::format("\n{}: {}", same_file ? fmt::format("line {}", label.span.line) : place(file, label.span),
                          label.text);
  }
  for (const std::string& line : remarks(diagnostic, file)) result += "\n" + line;
  return result;
}

std::vector<Entry> entries(const FileResult& file) {
  std::vector<Entry> all;
  all.reserve(file.errors.size());
  for (const Diagnostic& error : file.errors) all.push_back({error, nullptr});
  for (const Diagnostic& note : file.notes) all.push_back({note, nullptr});
  for (const KernelResult& kernel : file.kernels) {
    for (const Diagnostic& finding : kernel.findings) all.push_back({finding, &kernel});
    for (const Diagnostic& note : kernel.notes) {
      if (!note.is_repeat) all.push_back({note, &kernel});
    }
  }
  return all;
}

}  // namespace kv::report
