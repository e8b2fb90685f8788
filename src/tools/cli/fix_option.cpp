#include "tools/cli/fix_option.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/fixes/apply.hpp"

namespace kv::cli {
namespace {

void tell(std::string_view outcome, const std::string& line) { fmt::print(stderr, "{}: {}\n", outcome, line); }

// Throws UsageError, for a file that is read-only too.
void rewrite_source(const std::string& path, const std::string& bytes) {
  io::Outputs outputs(true);
  outputs.writes(path);
  outputs.write(path, bytes);
}

}  // namespace

void make_fixes(batch::Request request) {
  request.certificate_folder.reset();
  const std::vector<FileResult> before = batch::verify(request);
  fixes::Plan plan = fixes::plan(before);
  for (const std::string& line : plan.left_out) tell("not fixed", line);
  std::erase_if(plan.files, [](const fixes::EditedFile& file) {
    try {
      rewrite_source(file.path, file.after);
      return false;
    } catch (const UsageError& error) {
      for (const std::string& line : file.made) tell("not fixed", fmt::format("{} ({})", line, error.what()));
      return true;
    }
  });
  if (plan.files.empty()) return;

  // Each fix was proved for its own kernel, but others may share the text.
  request.fixes = false;
  const std::set<std::string> worse = fixes::worsened(before, batch::verify(request));
  for (const fixes::EditedFile& file : plan.files) {
    const bool harms =
        std::ranges::any_of(file.readers, [&](const std::string& input) { return worse.contains(input); });
    if (harms) rewrite_source(file.path, file.before);
    for (const std::string& line : file.made) {
      tell(harms ? "not fixed" : "fixed",
           harms ? line + " (with this file's edits, another kernel is no longer proved)" : line);
    }
  }
}

}  // namespace kv::cli
