#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/report/escape.hpp"
#include "tools/report/report.hpp"
#include "tools/report/wording.hpp"

namespace kv::report {
namespace {

constexpr int kLongestLine = 200;  // in code points; of a longer line, the part around the label is shown
constexpr size_t kLongestHistory = 5;

enum class Ink { Bold = 39, Red = 31, Green = 32, Yellow = 33, Blue = 34, Cyan = 36 };

std::string paint(const TextStyle& style, Ink ink, std::string_view words) {
  if (!style.colour) return printable(words);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(ink), printable(words));
}

std::pair<std::string, Ink> heading(const Diagnostic& diagnostic) {
  if (diagnostic.listing == Listing::Listed) return {"listed[" + name(diagnostic.code) + "]", Ink::Cyan};
  switch (diagnostic.kind) {
    case Diagnostic::Kind::Refuted: return {"error[" + name(diagnostic.code) + "]", Ink::Red};
    case Diagnostic::Kind::Unknown: return {"unknown[" + name(diagnostic.code) + "]", Ink::Yellow};
    case Diagnostic::Kind::Input: return {"error", Ink::Red};
    case Diagnostic::Kind::Internal: return {"internal error", Ink::Red};
    case Diagnostic::Kind::Note: break;
  }
  return {"note[" + name(diagnostic.code) + "]", Ink::Cyan};
}

Ink verdict_ink(Verdict verdict) {
  switch (verdict) {
    case Verdict::Proved: return Ink::Green;
    case Verdict::Refuted: return Ink::Red;
    case Verdict::Unknown: break;
  }
  return Ink::Yellow;
}

// Terminals and log viewers disagree about tab stops, so a tab becomes spaces.
std::string without_tabs(std::string_view line) {
  std::string result;
  for (const char byte : printable(line)) result += byte == '\t' ? "    " : std::string(1, byte);
  return result;
}

struct Excerpt {
  std::string line;
  int indent = 0, width = 0;  // of the underline, in terminal columns
};

Excerpt excerpt(std::string_view line, const ir::Span& span) {
  const auto take = [&line](int count) {
    const std::string_view taken = first_code_points(line, count);
    line.remove_prefix(taken.size());
    return without_tabs(taken);
  };
  const int skipped = code_points(line) > kLongestLine ? std::max(0, span.column - 1 - kLongestLine / 4) : 0;
  take(skipped);
  const int lead = span.column - 1 - skipped;
  const int marked = std::min(span.length, kLongestLine - lead);
  const std::string before = (skipped > 0 ? "..." : "") + take(lead);
  const std::string inside = take(marked);
  const std::string after = take(kLongestLine - lead - marked);
  return {before + inside + after + (line.empty() ? "" : "..."), display_width(before),
          std::max(1, display_width(inside))};
}

class DiagnosticWriter {
 public:
  DiagnosticWriter(const Diagnostic& diagnostic, const FileResult& file, const TextStyle& style)
      : diagnostic_(diagnostic), file_(file), style_(style) {
    for (const Label& label : diagnostic.labels) gutter_ = std::max(gutter_, std::to_string(label.span.line).size());
  }

  std::string write() {
    const auto [title, ink] = heading(diagnostic_);
    out_ = paint(style_, ink, title) + paint(style_, Ink::Bold, ": " + diagnostic_.message) + "\n";
    if (!file_.path.empty()) location("-->", diagnostic_.span());
    if (diagnostic_.listing == Listing::Listed) return out_;  // so that new findings stand out
    labels(ink);
    for (const std::string& line : remarks(diagnostic_, file_)) remark(line);
    if (!style_.brief) {
      for (const ThreadTrace& thread : diagnostic_.threads) history(thread);
    }
    return out_;
  }

 private:
  void margin(std::string_view number, std::string_view mark) {
    out_ += paint(style_, Ink::Blue, fmt::format("{:>{}}{}", number, gutter_, mark)) + " ";
  }

  void location(std::string_view arrow, const ir::Span& span) {
    margin("", arrow);
    out_ += printable(place(file_, span)) + "\n";
  }

  void remark(const std::string& line) {
    margin("", " =");
    out_ += printable(line) + "\n";
  }

  void labels(Ink ink) {
    int current_file = diagnostic_.span().file;
    std::string shown;
    for (const Label& label : diagnostic_.labels) {
      if (static_cast<size_t>(label.span.file) >= file_.sources.size()) {
        if (!label.text.empty()) remark(fmt::format("line {}: {}", label.span.line, label.text));
        continue;
      }
      if (label.span.file != current_file) location(":::", label.span);
      current_file = label.span.file;
      const Excerpt source = excerpt(file_.sources[current_file].line(label.span.line), label.span);
      const std::string number = std::to_string(label.span.line);
      if (shown != number + source.line) {
        margin(number, " |");
        out_ += source.line + "\n";
        shown = number + source.line;
      }
      const bool is_main = &label == &diagnostic_.labels.front();
      const std::string underline(source.width, is_main ? '^' : '-');
      margin("", " |");
      out_ += std::string(source.indent, ' ') +
              paint(style_, is_main ? ink : Ink::Blue, label.text.empty() ? underline : underline + " " + label.text) +
              "\n";
    }
  }

  void history(const ThreadTrace& thread) {
    const std::vector<TraceStep>& steps = thread.steps;
    if (steps.size() < 2) return;  // the label has said it all
    const bool from_barrier = steps.front().is_barrier;
    remark(thread.name + (from_barrier ? ", since its last barrier:" : ", from the start:"));
    const size_t head = from_barrier ? 1 : 0;
    const size_t tail = std::max(head, steps.size() - std::min(steps.size(), kLongestHistory));
    const std::string indent(gutter_ + 5, ' ');
    const auto show = [&](const TraceStep& step) {
      out_ += fmt::format("{}line {}: {}\n", indent, step.span.line, printable(step.text));
    };
    if (from_barrier) show(steps.front());
    if (const int64_t hidden = thread.steps_left_out + static_cast<int64_t>(tail - head); hidden > 0) {
      out_ += fmt::format("{}... {} more\n", indent, hidden);
    }
    std::for_each(steps.begin() + static_cast<ptrdiff_t>(tail), steps.end(), show);
  }

  const Diagnostic& diagnostic_;
  const FileResult& file_;
  const TextStyle& style_;
  size_t gutter_ = 2;
  std::string out_;
};

std::string obligations_line(const KernelResult& kernel) {
  int total = 0;
  std::vector<std::string> parts;
  for (const auto& [property, result] : kernel.properties) {
    if (result.status != PropertyResult::Status::Proved || result.obligations == 0) continue;
    total += result.obligations;
    parts.push_back(fmt::format("{} {}", name(property), result.obligations));
  }
  return counted(total, "obligation") + (parts.empty() ? "" : fmt::format(": {}", fmt::join(parts, ", ")));
}

std::vector<std::string> kernel_details(const KernelResult& kernel, const FileResult& file, const TextStyle& style) {
  using Status = PropertyResult::Status;
  std::vector<std::string> lines;
  const auto list = [&](std::string_view label, Status status) {
    const std::vector<Property> properties = kernel.with_status(status);
    if (!properties.empty()) lines.push_back(fmt::format("{}: {}", label, names(properties)));
  };
  const bool assumes = !kernel.with_status(Status::Assumed).empty();
  if (kernel.verdict == Verdict::Proved) {
    if (!style.brief) lines = kernel.contract;
    std::ranges::move(launch_lines(kernel, file, !style.brief), std::back_inserter(lines));
    if (!style.brief) lines.push_back(obligations_line(kernel));
  }
  if (!kernel.flags.empty()) lines.push_back("compiled with " + kernel.flags);
  if (kernel.is_listed()) {
    lines.emplace_back("listed in the baseline");
  } else if (kernel.verdict == Verdict::Unknown || assumes) {
    list(assumes ? "proved, without a certificate" : "proved", Status::Proved);
  }
  if (kernel.verdict == Verdict::Unknown && !kernel.is_listed()) {
    list("not proved", Status::Unknown);
    list("proved if those hold", Status::Conditional);
  }
  list("assumed, not checked", Status::Assumed);
  if (!kernel.certificate.empty() && !style.brief) {
    lines.push_back("certificate: " + kernel.certificate + (kernel.reused ? " (reused)" : ""));
  }
  return lines;
}

}  // namespace

std::string text(const Diagnostic& diagnostic, const FileResult& file, const TextStyle& style) {
  return DiagnosticWriter(diagnostic, file, style).write();
}

std::string text(const KernelResult& kernel, const FileResult& file, const TextStyle& style) {
  std::string out;
  for (const Diagnostic& finding : kernel.findings) out += text(finding, file, style);
  for (const Diagnostic& note : kernel.notes) {
    if (!note.is_repeat) out += text(note, file, style);
  }
  out += fmt::format("{}: {} ({})\n", paint(style, verdict_ink(kernel.verdict), name(kernel.verdict)),
                     paint(style, Ink::Bold, kernel.title()), printable(kernel_place(kernel, file)));
  if (kernel_path(kernel, file) != file.path) out += "  included by " + printable(file.path) + "\n";
  for (const std::string& line : kernel_details(kernel, file, style)) out += "  " + printable(line) + "\n";
  return style.brief && kernel.findings.empty() ? out : out + "\n";
}

std::string text(const Summary& summary, const TextStyle& style) {
  std::vector<std::string> parts;
  const auto add = [&](int count, Ink ink, const std::string& words) {
    if (count > 0) parts.push_back(paint(style, ink, words));
  };
  add(summary.proved, Ink::Green,
      fmt::format("{} proved{}", summary.proved,
                  summary.reused > 0 ? " (" + counted(summary.reused, "certificate") + " reused)" : ""));
  const auto add_unproved = [&](Verdict verdict, int count, int listed) {
    add(count, verdict_ink(verdict),
        fmt::format("{} {}{}", count, name(verdict), listed > 0 ? fmt::format(" ({} listed)", listed) : ""));
  };
  add_unproved(Verdict::Refuted, summary.refuted, summary.listed_refuted);
  add_unproved(Verdict::Unknown, summary.unknown, summary.listed_unknown);
  add(summary.input_errors, Ink::Red, counted(summary.input_errors, "input error"));
  add(summary.internal_errors, Ink::Red, counted(summary.internal_errors, "internal error"));
  const std::string omitted = omissions(summary);
  return fmt::format("{} in {}{}{}{}\n", counted(summary.kernels(), "kernel"), counted(summary.files, "file"),
                     parts.empty() ? "" : ": ", fmt::join(parts, ", "), omitted.empty() ? "" : "; " + omitted);
}

std::string ending(const std::vector<FileResult>& files, const TextStyle& style) {
  std::string out;
  for (const std::string& line : absences(files))
    out += paint(style, Ink::Cyan, "note") + ": " + printable(line) + "\n";
  return out + text(summarise(files), style);
}

std::string text(const std::vector<FileResult>& files) {
  std::string out;
  for (const FileResult& file : files) {
    for (const Diagnostic& error : file.errors) out += text(error, file) + "\n";
    for (const Diagnostic& note : file.notes) out += text(note, file) + "\n";
    for (const KernelResult& kernel : file.kernels) out += text(kernel, file);
  }
  return out + ending(files);
}

}  // namespace kv::report
