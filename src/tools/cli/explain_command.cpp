#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <sstream>

#include "base/io/files.hpp"
#include "base/io/terminal.hpp"
#include "driver/fixes/fixes.hpp"
#include "driver/pipeline/load.hpp"
#include "tools/cli/commands.hpp"
#include "tools/report/lessons.hpp"
#include "tools/report/report.hpp"

namespace kv::cli {
namespace {

std::string paragraph(std::string_view text) {
  constexpr size_t kWidth = 100;
  std::istringstream words{std::string(text)};
  std::string result, line;
  for (std::string word; words >> word;) {
    if (line.size() + word.size() >= kWidth) result += std::exchange(line, "") + "\n";
    line += (line.empty() ? "" : " ") + word;
  }
  return result + line + "\n";
}

std::string indented(std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string result;
  for (std::string line; std::getline(lines, line);) result += "    " + line + "\n";
  return result;
}

// What kverify says of the example is found now, not stored, so that it cannot go out of date.
std::string worked_example(const report::Lesson& lesson) {
  const std::string path = "example.kv";
  const frontend::Compilation compilation = pipeline::load(path, std::string(lesson.example), {});
  const pipeline::Outcome outcome = pipeline::verify(compilation.kernels.at(0));
  const std::string finding = report::text(outcome.result.findings.at(0), {path, compilation.sources},
                                           {.colour = io::wants_colour(stdout), .brief = true});
  return fmt::format("\nThis kernel breaks it:\n\n{}\nkverify says:\n\n{}\nTo correct it, replace\n\n{}\nwith\n\n{}",
                     indented(lesson.example), indented(finding), indented(lesson.wrong), indented(lesson.right));
}

std::string lesson_list() {
  std::string list;
  for (const report::Lesson& lesson : report::lessons())
    list += fmt::format("{:<18} {}\n", lesson.code, lesson.summary);
  return list;
}

std::string lesson_text(const std::string& code) {
  const auto lesson = std::ranges::find(report::lessons(), code, &report::Lesson::code);
  if (lesson == report::lessons().end())
    throw UsageError("there is no property `" + code + "`; choose from\n" + lesson_list());
  return fmt::format("{}: {}.\n\n{}\n{}{}", lesson->code, lesson->summary, paragraph(lesson->explanation),
                     paragraph(lesson->remedy), lesson->example.empty() ? "" : worked_example(*lesson));
}

}  // namespace

Command explain_command() {
  const auto code = std::make_shared<std::optional<std::string>>();
  return {.name = "explain",
          .summary = "Teach a property with an example",
          .options = {{.names = "PROPERTY", .target = code.get(), .help = "With none, list them", .optional = true}},
          .run = [code] {
            io::write_stdout(*code ? lesson_text(**code) : lesson_list());
            return ExitStatus::Success;
          }};
}

}  // namespace kv::cli
