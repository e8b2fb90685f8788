// JUnit XML: a suite a file, a case a kernel. Nothing is ever "skipped", which CI servers count as a pass.
#include <fmt/format.h>

#include "tools/report/escape.hpp"
#include "tools/report/report.hpp"

namespace kv::report {
namespace {

std::string junit_counts(const Summary& summary) {
  const int errors = summary.input_errors + summary.internal_errors;
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="0")", summary.kernels() + errors, summary.refuted,
                     summary.unknown + errors);
}

std::string junit_problem(std::string_view element, const Diagnostic& diagnostic, const std::string& details) {
  return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, markup(name(diagnostic.code)),
                     markup(diagnostic.message), markup(details));
}

std::string junit_case(const FileResult& file, const std::string& title, int line, const std::string& content) {
  return fmt::format(
      "    <testcase classname=\"{0}\" name=\"{1}\" file=\"{0}\" line=\"{2}\">\n      {3}\n    </testcase>\n",
      markup(file.path), markup(title), line, content);
}

std::string junit_outcome(const KernelResult& kernel, const FileResult& file) {
  const std::string details = text(kernel, file);
  switch (kernel.verdict) {
    case Verdict::Proved: return "<system-out>" + markup(details) + "</system-out>";
    case Verdict::Refuted: return junit_problem("failure", kernel.findings.at(0), details);
    case Verdict::Unknown: break;
  }
  return junit_problem("error", kernel.findings.at(0), details);
}

}  // namespace

std::string junit(const std::vector<FileResult>& files) {
  std::string out = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  out += fmt::format("<testsuites name=\"kverify\" {}>\n", junit_counts(summarise(files)));
  for (const FileResult& file : files) {
    if (file.path.empty() && file.errors.empty()) continue;
    Summary summary;
    summary.add(file);
    out += fmt::format("  <testsuite name=\"{}\" {}>\n", markup(file.path.empty() ? "kverify" : file.path),
                       junit_counts(summary));
    int number = 0;
    for (const Diagnostic& error : file.errors) {
      out += junit_case(file, fmt::format("{} error {}", name(error.code), ++number), error.span().line,
                        junit_problem("error", error, text(error, file)));
    }
    for (const KernelResult& kernel : file.kernels) {
      out += junit_case(file, kernel.title(), kernel.span.line, junit_outcome(kernel, file));
    }
    out += "  </testsuite>\n";
  }
  return out + "</testsuites>\n";
}

}  // namespace kv::report
