// One self-contained page. It is complete without its script, which only adds stepping through the timelines.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "page_assets.hpp"
#include "tools/report/escape.hpp"
#include "tools/report/lessons.hpp"
#include "tools/report/report.hpp"
#include "tools/report/rings.hpp"
#include "tools/report/wording.hpp"

namespace kv::report {
namespace {

constexpr int kWholeFileLines = 120;  // of a longer file, only the lines near a finding's places are shown
constexpr int kContextLines = 12;

// Messages put code between backticks.
std::string rich(std::string_view words) {
  std::string out;
  bool in_code = false;
  for (const char byte : markup(words)) {
    if (byte != '`') {
      out += byte;
      continue;
    }
    out += in_code ? "</code>" : "<code>";
    in_code = !in_code;
  }
  return in_code ? out + "</code>" : out;
}

std::string badge(std::string_view status) { return fmt::format(R"(<span class="badge {0}">{0}</span>)", status); }

// The items from `first_help` on are advice.
std::string html_list(std::string_view css_class, const std::vector<std::string>& items, size_t first_help = SIZE_MAX) {
  std::string out = fmt::format(R"(<ul class="{}">)", css_class);
  for (size_t index = 0; index < items.size(); ++index) {
    out += fmt::format("<li{}>{}</li>", index >= first_help ? R"( class="help")" : "", rich(items[index]));
  }
  return out + "</ul>\n";
}

std::string html_line(const SourceFile& source, int file, int number, const std::vector<Label>& labels) {
  std::string out = fmt::format(R"(<div class="line" data-line="{0}:{1}"><span class="number">{1}</span>{2}</div>)",
                                file, number, markup(source.line(number)));
  for (size_t index = 0; index < labels.size(); ++index) {
    const ir::Span& span = labels[index].span;
    if (span.file != file || span.line != number) continue;
    // The underline lies under an invisible copy of the text, so that it fits whatever the font does with it.
    const std::string_view before = first_code_points(source.line(number), span.column - 1);
    const std::string_view inside = first_code_points(source.line(number).substr(before.size()), span.length);
    out += fmt::format(
        R"(<div class="label party{}"><span class="number"></span><span class="ghost">{}</span><span class="pin">)"
        R"(<span class="ghost bar">{}</span><span class="say">{}</span></span></div>)",
        std::min<size_t>(index, 1), markup(before), markup(inside), rich(labels[index].text));
  }
  return out + "\n";
}

// The files that `places` lie in.
std::string html_source(const FileResult& file, const std::set<ir::Span>& places, const std::vector<Label>& labels) {
  std::string out;
  for (int index = 0; index < static_cast<int>(file.sources.size()); ++index) {
    const SourceFile& source = file.sources[index];
    const int count = static_cast<int>(std::ranges::count(source.text, '\n')) + (source.text.ends_with('\n') ? 0 : 1);
    const int reach = count <= kWholeFileLines ? count : kContextLines;
    std::set<int> lines;
    for (const ir::Span& span : places) {
      if (span.file != index || span.line == 0) continue;
      for (int line = std::max(1, span.line - reach); line <= std::min(count, span.line + reach); ++line) {
        lines.insert(line);
      }
    }
    if (lines.empty()) continue;
    out += fmt::format(R"(<h4>{}</h4><div class="source">)", markup(source.path));
    for (const int line : lines) {
      if (line > 1 && !lines.contains(line - 1))
        out += R"(<div class="line"><span class="number">&hellip;</span></div>)";
      out += html_line(source, index, line, labels);
    }
    out += "</div>\n";
  }
  return out;
}

std::string html_timelines(const std::vector<ThreadTrace>& threads) {
  if (threads.empty()) return "";
  std::string out =
      R"(<h4>Threads since their last barrier <span class="controls" hidden><button data-move="-1">&larr; Back</button>)"
      R"(<output aria-live="polite"></output><button data-move="1">Next &rarr;</button></span></h4><div class="timelines">)";
  // The thread at which the fault showed comes first in the data, and last in time.
  for (size_t index = threads.size(); index-- > 0;) {
    const ThreadTrace& thread = threads[index];
    out += fmt::format(R"(<div class="timeline party{}"><h5>{}</h5>)", std::min<size_t>(index, 1), markup(thread.name));
    if (thread.steps_left_out > 0) out += fmt::format("<p>{} earlier events are left out</p>", thread.steps_left_out);
    out += "<ol>";
    for (const TraceStep& step : thread.steps) {
      out += fmt::format(R"(<li class="step {}" data-at="{}:{}" data-cell="{}"><span class="number">{}</span>{}</li>)",
                         markup(step.action), step.span.file, step.span.line, step.tile_cell, step.span.line,
                         rich(step.text));
    }
    out += "</ol></div>\n";
  }
  return out + "</div>\n";
}

std::string html_tile(const TilePicture& tile) {
  if (tile.cells.empty() || tile.origin.empty()) return "";
  constexpr std::array<std::string_view, 6> kClasses = {"unwritten", "written",           "padding",
                                                        "contested", "contested padding", "outside"};
  constexpr std::array<std::string_view, 6> kMeanings = {
      "unwritten",         "written", "filled in past the ragged edge", "contested", "contested, past the ragged edge",
      "outside the extent"};
  std::string out =
      fmt::format(R"(<h4><code>{}[{}]</code> at the fault, from <code>[{}]</code></h4>)"
                  R"(<div class="picture"><div class="tile" style="--columns: {}">)",
                  markup(tile.symbol), fmt::join(tile.shape, ", "), fmt::join(tile.origin, ", "), tile.columns);
  std::set<size_t> kinds;
  for (int index = 0; index < static_cast<int>(tile.cells.size()); ++index) {
    std::vector<int64_t> cell = tile.origin;
    cell.at(cell.size() - 1) += index % tile.columns;
    if (cell.size() > 1) cell.at(cell.size() - 2) += index / tile.columns;
    const auto kind = static_cast<size_t>(tile.cells[index]);
    kinds.insert(kind);
    out += fmt::format(R"(<i class="{}{}" title="[{}] {}"></i>)", kClasses.at(kind),
                       index == tile.fault_cell ? " fault" : "", fmt::join(cell, ", "), kMeanings.at(kind));
  }
  out += R"(</div><ul class="legend">)";
  for (const size_t kind : kinds)
    out += fmt::format(R"(<li><i class="{}"></i>{}</li>)", kClasses[kind], kMeanings[kind]);
  if (tile.fault_cell >= 0) out += R"(<li><i class="fault"></i>the fault</li>)";
  return out + "</ul></div>\n";
}

std::string html_diagnostic(const Diagnostic& diagnostic, const FileResult& file) {
  std::set<ir::Span> places;
  for (const Label& label : diagnostic.labels) places.insert(label.span);
  for (const ThreadTrace& thread : diagnostic.threads) {
    for (const TraceStep& step : thread.steps) places.insert(step.span);
  }
  const std::string aside =
      html_timelines(diagnostic.threads) + html_rings(diagnostic.rings) + html_tile(diagnostic.tile);
  return fmt::format(
      "<article><h3><span class=\"code\">{}</span> {}{}</h3>\n{}<div class=\"panes\"><div>{}</div>{}</div></article>\n",
      markup(name(diagnostic.code)), rich(diagnostic.message),
      diagnostic.listing == Listing::Listed ? " " + badge("listed") : "",
      html_list("remarks", remarks(diagnostic, file), diagnostic.notes.size() + (diagnostic.launch.empty() ? 0 : 1)),
      html_source(file, places, diagnostic.labels), aside.empty() ? "" : "<div>" + aside + "</div>");
}

std::string html_obligations(const KernelResult& kernel) {
  std::string out = "<h4>Obligations</h4><table><tr><th>Property<th>Claim<th>Count<th>Status</tr>\n";
  for (const auto& [property, result] : kernel.properties) {
    out += fmt::format("<tr><td>{}<td>{}<td>{}<td>{}</tr>\n", name(property),
                       rich(lessons().at(static_cast<size_t>(property)).summary), result.obligations,
                       badge(name(result.status)));
  }
  out += "</table>\n";
  if (!kernel.with_status(PropertyResult::Status::Conditional).empty()) {
    out += R"(<p class="aside">A conditional property has no open obligation, and holds if the others do.</p>)";
  }
  return out;
}

std::string html_kernel(const KernelResult& kernel, const FileResult& file, bool alone) {
  std::string out = fmt::format(
      "<details{}><summary>{} <b>{}</b> <span class=\"aside\">{}</span></summary>\n",
      alone || (kernel.verdict != Verdict::Proved && !kernel.is_listed()) ? " open" : "",
      badge(name(kernel.verdict)) + (kernel.is_listed() ? " " + badge("listed") : ""), markup(kernel.title()),
      markup(kernel_place(kernel, file) + (kernel.flags.empty() ? "" : " with " + kernel.flags)));
  for (const Diagnostic& finding : kernel.findings) out += html_diagnostic(finding, file);
  for (const Diagnostic& note : kernel.notes) {
    if (!note.is_repeat) out += html_diagnostic(note, file);
  }
  out += R"(<div class="panes"><div><h4>Contract</h4>)" + html_list("contract", kernel.contract);
  if (!kernel.launches.empty()) out += "<h4>Launches</h4>" + html_list("contract", launch_lines(kernel, file, true));
  if (kernel.findings.empty()) out += html_source(file, {kernel.span}, {});
  return out + "</div><div>" + html_obligations(kernel) + "</div></div></details>\n";
}

}  // namespace

std::string html(const std::vector<FileResult>& files) {
  const Summary summary = summarise(files);
  std::string body;
  for (const FileResult& file : files) {
    for (const auto& [diagnostic, kernel] : entries(file)) {
      if (kernel != nullptr) continue;
      body += fmt::format("<details open><summary>{} <b>{}</b></summary>\n{}</details>\n",
                          badge(diagnostic.kind == Diagnostic::Kind::Note ? "note" : "error"),
                          markup(place(file, diagnostic.span())), html_diagnostic(diagnostic, file));
    }
    for (const KernelResult& kernel : file.kernels) body += html_kernel(kernel, file, summary.kernels() == 1);
  }
  if (const std::vector<std::string> absent = absences(files); !absent.empty()) body += html_list("remarks", absent);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="kverify {0}">
<title>kverify: {1}</title>
<style>
{2}</style>
</head>
<body>
<header><h1>kverify</h1><p>{1}</p></header>
{3}<script>
{4}</script>
</body>
</html>
)",
                     KVERIFY_VERSION, markup(text(summary)), kPageStyle, body, kPageScript);
}

}  // namespace kv::report
