// JUnit XML: a suite a file, a case a kernel. CI servers count "skipped" as a pass, so only what the baseline lists is.
#include <fmt/format.h>

#include <algorithm>

#include "tools/report/escape.hpp"
#include "tools/report/report.hpp"
#include "tools/report/wording.hpp"

namespace kv::report {
namespace {

std::string junit_counts(const Summary& summary) {
  const int errors = summary.input_errors + summary.internal_errors;
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", summary.kernels() + errors,
                     summary.refuted - summary.listed_refuted, summary.unknown - summary.listed_unknown + errors,
                     summary.listed());
}

std::string junit_problem(std::string_view element, const Diagnostic& diagnostic, const std::string& details) {
  return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, markup(name(diagnostic.code)),
                     markup(diagnostic.message), markup(details));
}

std::string junit_case(const FileResult& file, const std::string& title, const ir::Span& span,
                       const std::string& content) {
  return fmt::format(
      "    <testcase classname=\"{0}\" name=\"{1}\" file=\"{2}\" line=\"{3}\">\n      {4}\n    </testcase>\n",
      markup(file.path), markup(title), markup(file.path_of(span)), span.line, content);
}

std::string junit_outcome(const KernelResult& kernel, const FileResult& file) {
  const std::string details = text(kernel, file);
  if (kernel.verdict == Verdict::Proved) return "<system-out>" + markup(details) + "</system-out>";
  const auto is_new = [](const Diagnostic& finding) { return finding.listing != Listing::Listed; };
  const auto first = std::ranges::find_if(kernel.findings, is_new);
  if (first == kernel.findings.end()) {
    return fmt::format(R"(<skipped message="{}, and listed in the baseline">{}</skipped>)", name(kernel.verdict),
                       markup(details));
  }
  return junit_problem(kernel.verdict == Verdict::Refuted ? "failure" : "error", *first, details);
}

// What belongs to no case.
std::string junit_notes(const FileResult& file) {
  std::string notes;
  for (const Diagnostic& note : file.notes) notes += text(note, file);
  if (file.baseline) {
    for (const BaselineResult::Absent& entry : file.baseline->absent) notes += absence(entry, *file.baseline) + "\n";
  }
  return notes.empty() ? "" : "    <system-out>" + markup(notes) + "</system-out>\n";
}

}  // namespace

std::string junit(const std::vector<FileResult>& files) {
  std::string out = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  out += fmt::format("<testsuites name=\"kverify\" {}>\n", junit_counts(summarise(files)));
  for (const FileResult& file : files) {
    const std::string notes = junit_notes(file);
    if (file.path.empty() && file.errors.empty() && notes.empty()) continue;
    Summary summary;
    summary.add(file);
    out += fmt::format("  <testsuite name=\"{}\" {}>\n", markup(file.path.empty() ? "kverify" : file.path),
                       junit_counts(summary));
    int number = 0;
    for (const Diagnostic& error : file.errors) {
      out += junit_case(file, fmt::format("{} error {}", name(error.code), ++number), error.span(),
                        junit_problem("error", error, text(error, file)));
    }
    for (const KernelResult& kernel : file.kernels) {
      out += junit_case(file, kernel.title() + (kernel.flags.empty() ? "" : " with " + kernel.flags), kernel.span,
                        junit_outcome(kernel, file));
    }
    out += notes + "  </testsuite>\n";
  }
  return out + "</testsuites>\n";
}

}  // namespace kv::report
