#include "importer/compile/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <list>

#include "base/diagnostics/utf8.hpp"

namespace kv::importer {
namespace {

constexpr size_t kMostErrors = 5;

// A probe is written as a macro, so that Clang's notes tell which one an error comes from.
constexpr std::string_view kProbeMacro = "__KVERIFY_PROBE_";

std::string probe_macro(size_t number, bool is_in_place) {
  return fmt::format("{}{}_{}", kProbeMacro, number, is_in_place ? "HERE" : "LAST");
}

std::optional<int> probe_behind(const Message& error) {
  for (const Message& note : error.context) {
    const size_t at = note.text.find(kProbeMacro);
    if (at != std::string::npos) return std::stoi(note.text.substr(at + kProbeMacro.size()));
  }
  return std::nullopt;
}

bool is_missing_header(const Message& error) { return error.text.find("' file not found") != std::string::npos; }

}  // namespace

Compiler::Compiler(const lifted::Request& request, const Toolchain& toolchain, Places& places)
    : request_(request),
      toolchain_(toolchain),
      places_(places),
      path_(request.path.starts_with('-') || request.path.starts_with('@') ? "./" + request.path : request.path),
      files_(path_, request.include_folders, places) {}

std::string Compiler::probe_name(int number) { return fmt::format("__kverify_probe_{}", number); }

int Compiler::probe(const std::string& type, const std::string& value, const ProbePlace& place) {
  const auto number = static_cast<int>(probes_.size());
  // The assertion fails to parse inside another declaration, whose attributes the variable would take for its own.
  probes_.push_back(
      {fmt::format("static_assert(true); extern \"C\" __attribute__((used)) __device__ constexpr {} {} = {};", type,
                   probe_name(number), value),
       "", place, place.file != nullptr});
  if (place.file != nullptr) place.file->edits.push_back({place.token, 0, 0, probe_macro(number, true) + " "});
  return number;
}

std::vector<std::string> Compiler::probe_options(Side side) const {
  std::vector<std::string> options;
  for (size_t i = 0; i < probes_.size(); ++i) {
    for (const bool is_in_place : {true, false}) {
      const bool is_wanted =
          side == Side::Device && probes_[i].failure.empty() && probes_[i].is_in_place == is_in_place;
      options.push_back(fmt::format("-D{}={}", probe_macro(i, is_in_place), is_wanted ? probes_[i].declaration : ""));
    }
  }
  return options;
}

std::vector<std::string> Compiler::command(Side side) const {
  std::vector<std::string> words = toolchain_.command(side, request_, standard_);
  if (side == Side::Device && !narrows_long_double_)
    words.insert(words.end(), {"-Xclang", LDBL_MANT_DIG == 64 ? "-mlong-double-80" : "-mlong-double-128"});
  return words;
}

PrecompiledShim& Compiler::shim(Side side) {
  const std::vector<std::string> words = command(side);
  return shims_.try_emplace(words, words, toolchain_.own_header("shim.h"), toolchain_.clang_version()).first->second;
}

std::vector<Compiler::Run> Compiler::run_once(const std::vector<Side>& sides, const std::vector<std::string>& action) {
  for (const Side side : sides) shim(side);
  std::string appendix;
  for (const std::string& header : probe_headers_) appendix += "#include <" + header + ">\n";
  for (size_t i = 0; i < probes_.size(); ++i) appendix += probe_macro(i, false) + "\n";
  texts_ = files_.rewritten(request_.definitions, appendix);

  std::vector<std::string> shared = {"-H", "-include", toolchain_.own_header("dialect.h")};
  if (renames_assert_fail_) shared.emplace_back("-D__KVERIFY_RENAMES_ASSERT_FAIL");
  for (const std::string& folder : request_.include_folders) shared.insert(shared.end(), {"-I", folder});
  std::list<io::MemoryFile> copies;
  for (const auto& [path, text] : texts_) {
    if (path.find(';') != std::string::npos) {
      throw CompileErrors{
          {{fmt::format("Clang cannot read `{}`", valid_utf8(path)), {}, "take the `;` out of its path"}}};
    }
    shared.insert(shared.end(), {"-Xclang", "-remap-file", "-Xclang", path + ";" + copies.emplace_back(text).path()});
  }
  shared.insert(shared.end(), action.begin(), action.end());
  shared.insert(shared.end(), {"-o", "-", path_});

  std::list<io::Process> processes;
  for (const Side side : sides) {
    std::vector<std::string> words = command(side);
    for (const auto& more : {shim(side).options(request_.include_folders), probe_options(side), shared}) {
      words.insert(words.end(), more.begin(), more.end());
    }
    processes.emplace_back(words);
  }
  std::vector<Run> runs;
  for (io::Process& process : processes) {
    Run& last = runs.emplace_back(Run{sides[runs.size()], process.wait(), {}});
    last.messages = read_messages(last.finished.err);
  }
  return runs;
}

// A macro may name a header, and a library may include one of the user's.
bool Compiler::add_unexpected_headers(const Run& run) {
  bool has_new = false;
  for (const std::string& header : run.messages.headers) {
    if (places_.is_library(header)) continue;
    has_new |= files_.add(header);
    if (std::ranges::count(included_, header) == 0) included_.push_back(header);
  }
  if (!has_new) return false;
  const auto is_new_text = [&](const auto& entry) {
    return entry.first != path_ && (!texts_.contains(entry.first) || texts_.at(entry.first) != entry.second);
  };
  return std::ranges::any_of(files_.rewritten(request_.definitions, ""), is_new_text);
}

bool Compiler::mend(const Message& error, std::set<int>& moved_probes) {
  if (const std::optional<int> number = probe_behind(error)) {
    Probe& failed = probes_.at(*number);
    if (moved_probes.contains(*number)) return true;
    if (!failed.failure.empty()) return false;
    failed.fail(valid_utf8(error.text));
    moved_probes.insert(*number);
    return true;
  }
  if (error.text.starts_with("__host__ __device__ function '__assert_fail' cannot overload"))
    return !std::exchange(renames_assert_fail_, true);
  if (error.text.find("requires 128 bit size") != std::string::npos &&
      error.text.find("long double") != std::string::npos)
    return !std::exchange(narrows_long_double_, true);
  // What is to be changed may stand in a macro.
  return edit_against(error, error) || std::ranges::any_of(error.context, [&](const Message& note) {
           return note.text.starts_with("expanded from macro") && edit_against(error, note);
         });
}

bool Compiler::edit_against(const Message& error, const Message& at) {
  UserFile* file = files_.find(at.path);
  if (file == nullptr) return false;
  const int place = file->tokens.first_from(at.line, places_.saved_column(at.path, at.line, at.column));
  // Clang names no macro for one of its arguments.
  return edit_against(error, *file, place) || std::ranges::any_of(files_.all(), [&](UserFile& other) {
           const int name = shared_name_in_macro(file->tokens, place, other.tokens);
           return name >= 0 && edit_against(error, other, name);
         });
}

bool Compiler::edit_against(const Message& error, UserFile& file, int place) {
  const std::vector<Edit> edits = edits_against(error.text, file.tokens, place);
  if (edits.empty() || !mended_.emplace(&file, edits.front().token).second) return false;
  file.edits.insert(file.edits.end(), edits.begin(), edits.end());
  return true;
}

// A probe inside a declaration may give an error at the words before it.
bool Compiler::move_probes_after(const Message& error) {
  constexpr int kFurthestLines = 8;
  const UserFile* file = files_.find(error.path);
  const auto distance = [&](const Probe& each) {
    const int lines =
        each.is_in_place && each.place.file == file ? file->tokens.at(each.place.token).line - error.line : -1;
    return lines < 0 ? kFurthestLines : lines;
  };
  int nearest = kFurthestLines;
  for (const Probe& each : probes_) nearest = std::min(nearest, distance(each));
  if (nearest == kFurthestLines || is_missing_header(error)) return false;
  for (Probe& each : probes_) {
    if (distance(each) == nearest) each.fail(error.text);
  }
  return true;
}

bool Compiler::mend(const Run& run) {
  if (shim(run.side).discard_if_blamed(run.finished)) return true;
  std::set<int> moved_probes;
  const std::vector<Message>& errors = run.messages.errors;
  // The errors after one that stays may only follow from it.
  if (errors.empty()) return false;
  if (!mend(errors.front(), moved_probes)) return move_probes_after(errors.front());
  for (size_t i = 1; i < errors.size(); ++i) mend(errors[i], moved_probes);
  return true;
}

CompileErrors Compiler::errors_of(const Run& run) {
  CompileErrors result;
  for (const Message& error : run.messages.errors) {
    if (result.errors.size() == kMostErrors) break;
    if (!result.errors.empty() && probe_behind(error)) continue;
    InputError found{valid_utf8(error.text), places_.span(error.path, error.line, error.column), ""};
    if (found.span.line == 0 && error.line > 0) {
      found.message += valid_utf8(fmt::format(" (at {}:{})", error.path, error.line));
    }
    for (const Message& step : error.context) {
      if (found.span.line == 0) found.span = places_.span(step.path, step.line, step.column);
    }
    if (is_missing_header(error)) {
      found.hint = "name its folder with -I, or take the flags of your build with -p compile_commands.json";
    } else if (result.errors.empty()) {
      found.hint = fmt::format("the file must compile for {}; give it the -I, -D and --arch of your build",
                               run.side == Side::Host ? "the host too" : request_.target.name);
    }
    result.errors.push_back(std::move(found));
  }
  if (result.errors.empty()) {
    result.errors.push_back({fmt::format("Clang ended with status {} on this file", run.finished.status), {}, ""});
  }
  return result;
}

std::vector<Compiler::Run> Compiler::run(const std::vector<Side>& sides, const std::vector<std::string>& action) {
  std::optional<CompileErrors> first_errors;
  for (;;) {
    std::vector<Run> runs = run_once(sides, action);
    bool is_stale = false;
    for (const Run& each : runs) is_stale |= add_unexpected_headers(each);
    if (is_stale) continue;
    const auto failed = std::ranges::find_if(runs, [](const Run& each) { return each.finished.status != 0; });
    if (failed == runs.end()) return runs;
    if (mend(*failed)) continue;
    if (!first_errors) first_errors = errors_of(*failed);
    // nvcc's default is C++17, and a file that does not compile as that may be meant for C++20.
    const std::vector<Message>& errors = failed->messages.errors;
    const bool is_hopeless = errors.empty() || std::ranges::any_of(errors, is_missing_header);
    if (is_hopeless || std::exchange(standard_, "gnu++20") == "gnu++20") throw CompileErrors(*first_errors);
    for (Probe& each : probes_) each = {each.declaration, "", each.place, each.place.file != nullptr};
  }
}

Bitcode Compiler::compile(bool with_host) {
  std::vector<Side> sides = {Side::Device};
  if (with_host) sides.push_back(Side::Host);
  std::vector<Run> runs = run(sides, {"-emit-llvm", "-c"});
  return {std::move(runs.front().finished.out), with_host ? std::move(runs.back().finished.out) : "",
          std::move(runs.front().messages.warnings)};
}

std::string Compiler::preprocess() { return std::move(run({Side::Device}, {"-E"}).front().finished.out); }

}  // namespace kv::importer
