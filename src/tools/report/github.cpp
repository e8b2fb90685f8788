// Workflow commands, which GitHub Actions turns into annotations.
#include <fmt/format.h>

#include "tools/report/escape.hpp"
#include "tools/report/report.hpp"
#include "tools/report/wording.hpp"

namespace kv::report {
namespace {

std::string percent_encoded(std::string_view words, std::string_view special) {
  std::string result;
  for (const char byte : printable(words)) {
    result += special.find(byte) == std::string_view::npos ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return result;
}

std::string annotation(const Entry& entry, const FileResult& file) {
  const auto property = [](std::string_view value) { return percent_encoded(value, "%\n:,"); };
  const Diagnostic& diagnostic = entry.diagnostic;
  const ir::Span span = diagnostic.span();
  const bool is_note = diagnostic.kind == Diagnostic::Kind::Note, is_listed = diagnostic.listing == Listing::Listed;
  std::string out = is_note || is_listed ? "::notice " : "::error ";
  if (!file.path.empty()) out += "file=" + property(file.path_of(span)) + ",";
  if (span.line > 0) {
    out += fmt::format("line={},col={},endColumn={},", span.line, span.column, span.column + span.length);
  }
  std::string title = (diagnostic.kind == Diagnostic::Kind::Unknown ? "unknown " : "") + name(diagnostic.code);
  if (is_listed) title = "listed " + title;
  if (entry.kernel) {
    title += " in " + entry.kernel->title();
  } else {
    title += is_note ? " note" : " error";
  }
  return out + "title=" + property(title) + "::" + percent_encoded(prose(diagnostic, file), "%\n") + "\n";
}

}  // namespace

std::string github(const std::vector<FileResult>& files) {
  std::string out;
  for (const FileResult& file : files) {
    for (const Entry& entry : entries(file)) out += annotation(entry, file);
  }
  if (const std::string assumed = assumptions(files); !assumed.empty())
    out += "::notice title=kverify::" + assumed + "\n";
  for (const std::string& line : absences(files))
    out += "::notice title=kverify::" + percent_encoded(line, "%\n") + "\n";
  return out + text(summarise(files));
}

}  // namespace kv::report
