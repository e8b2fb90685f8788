#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/io/outputs.hpp"
#include "base/io/terminal.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/programs.hpp"
#include "execute/run/request.hpp"
#include "refute/explore/defaults.hpp"
#include "refute/explore/explore.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/report/report.hpp"

namespace kv::cli {
namespace {

using explore::Exploration;
using explore::Interval;

constexpr int64_t kMostLaunches = 1'000'000'000, kMostRepeats = 1'000'000;

struct ExploreArguments {
  std::string file, format = "text";
  KernelOptions kernel;
  std::vector<std::string> sizes, scalars, only;
  std::optional<std::string> html;
  std::optional<double> seconds;
  bool force = false;
  explore::Plan plan;
};

// "1..20,64", with both ends included, as rising intervals that are apart.
std::vector<Interval> parse_intervals(const ir::Symbol& symbol, const std::string& text) {
  const auto number = [&](const std::string& word) {
    return interpreter::to_integer(symbol.type, run::parse_value(symbol, word));
  };
  std::vector<Interval> given, intervals;
  for (const std::string& item : split_list(text)) {
    const size_t dots = item.find("..");
    const size_t last = dots == std::string::npos ? 0 : dots + (item.compare(dots, 3, "..=") == 0 ? 3 : 2);
    given.push_back({number(item.substr(0, dots)), number(item.substr(last))});
    if (given.back().first > given.back().last) {
      throw UsageError(fmt::format("the range {} of `{}` is empty", item, symbol.name));
    }
  }
  if (given.empty()) throw UsageError(fmt::format("`{}` has no values", symbol.name));
  std::ranges::sort(given, {}, &Interval::first);
  for (const Interval& interval : given) {
    if (intervals.empty() || interval.first > intervals.back().last + 1) intervals.push_back(interval);
    intervals.back().last = std::max(intervals.back().last, interval.last);
  }
  return intervals;
}

explore::Plan exploration_plan(const ExploreArguments& arguments, const LoadedKernel& loaded) {
  const ir::Kernel& kernel = loaded.kernel;
  explore::Plan plan = arguments.plan;
  for (const auto& [name, text] : argument_texts(arguments.sizes, arguments.scalars)) {
    const ir::SymbolId id = run::find_argument(kernel, name, false);
    if (ir::is_float(kernel.symbols[id].type)) {
      plan.floats[id] = run::parse_value(kernel.symbols[id], text);
    } else {
      plan.ranges[id] = parse_intervals(kernel.symbols[id], text);
    }
  }
  plan = loaded.program ? explore::with_defaults(*loaded.program, plan) : explore::with_defaults(kernel, plan);
  if (plan.launches() > kMostLaunches) {
    throw UsageError(
        fmt::format("the ranges hold {} launches, and the limit is {}", plan.launches().get_str(), kMostLaunches));
  }
  if (std::min(plan.fillings, plan.orders) < 1 || std::max(plan.fillings, plan.orders) > kMostRepeats) {
    throw UsageError(fmt::format("--fillings and --orders must be from 1 to {}", kMostRepeats));
  }
  if (plan.max_steps < 1) throw UsageError("--steps must be at least 1");
  plan.only = parse_properties(arguments.only);
  if (arguments.seconds) {
    if (!(*arguments.seconds > 0)) throw UsageError("--timeout must be above 0");
    const std::chrono::duration<double> limit(std::min(*arguments.seconds, 1e8));
    plan.deadline = std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(limit);
  }
  return plan;
}

std::string intervals_text(const std::vector<Interval>& intervals) {
  std::vector<std::string> parts;
  parts.reserve(intervals.size());
  for (const auto& [first, last] : intervals)
    parts.push_back(first.get_str() + (first == last ? "" : " to " + last.get_str()));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> searched_names(const ir::Kernel& kernel, const Exploration& result) {
  std::vector<std::string> names;
  names.reserve(result.searched.size());
  for (const ir::SymbolId id : result.searched) names.push_back(kernel.symbols[id].name);
  return names;
}

std::string edges_text(const ir::Kernel& kernel, const explore::Plan& plan) {
  interpreter::NamedValues largest;
  for (const auto& entry : plan.edges.front()) {
    const auto value = [&](const explore::Plan::Edge& edge) { return edge.at(entry.first); };
    largest.emplace_back(kernel.symbols[entry.first].name, value(std::ranges::max(plan.edges, {}, value)));
  }
  return fmt::format("{} more choices at and past the kernel's tile edges, up to {}", plan.edges.size(),
                     interpreter::values_text(largest));
}

Diagnostic hang_finding(const interpreter::Hang& hang, int64_t launches) {
  Diagnostic finding{
      .kind = Diagnostic::Kind::Unknown, .code = Cause::Hang, .message = hang.message, .labels = {{hang.span, ""}}};
  for (const auto& [name, value] : hang.sizes) finding.sizes.push_back({name, value.get_str()});
  if (!hang.replay.empty()) finding.notes = {(hang.sizes.empty() ? "replayed in " : "replayed with ") + hang.replay};
  finding.notes.insert(finding.notes.end(), hang.notes.begin(), hang.notes.end());
  finding.notes.push_back(fmt::format("{} of the launches never end", launches));
  return finding;
}

// What was covered, a line for each kind of choice.
std::vector<std::string> coverage_lines(const ir::Kernel& kernel, const explore::Plan& plan,
                                        const Exploration& result) {
  std::vector<std::string> ranges, tallies, lines;
  for (const auto& [id, intervals] : plan.ranges)
    ranges.push_back(kernel.symbols[id].name + " = " + intervals_text(intervals));
  for (const auto& [id, bits] : plan.floats) {
    ranges.push_back(kernel.symbols[id].name + " = " + interpreter::value_text(kernel.symbols[id].type, bits));
  }
  const auto tally = [&](const Integer& count, const char* what) {
    if (count > 0) tallies.push_back(count.get_str() + " " + what);
  };
  tally(result.clean, "ran without a fault");
  tally(result.faulty, "showed a fault");
  tally(result.refused, "outside the contract");
  tally(result.unfilled, "not run, for want of contents that meet the contract");
  tally(result.hung, "hung");
  tally(result.cut_short - result.hung,
        plan.only.empty() ? "cut short by --steps" : "cut short by --steps or by another fault");
  tally(result.not_reached, "not reached before --timeout");
  if (!ranges.empty()) lines.push_back(fmt::format("ranges     {}", fmt::join(ranges, "; ")));
  if (!plan.edges.empty()) lines.push_back("edges      " + edges_text(kernel, plan));
  lines.push_back(fmt::format("launches   {}", fmt::join(tallies, "; ")));
  lines.push_back(
      result.searched.empty()
          ? "contents   all, because none can change whether there is a fault"
          : fmt::format("contents   not all: up to {} fillings of `{}` a launch; the other inputs cannot matter",
                        plan.fillings, fmt::join(searched_names(kernel, result), "`, `")));
  const auto is_buffer = [&](ir::SymbolId id) { return kernel.symbols[id].space == ir::Space::Buffer; };
  if (result.extremes_left_out > 0) {
    lines.push_back(
        fmt::format("extremes   one element in each position, but in only a few for {} of the launches; raise --steps",
                    result.extremes_left_out));
  } else if (result.ensured_for_samples > 0 || std::ranges::any_of(result.searched, is_buffer)) {
    lines.emplace_back("extremes   one element in each position");
  }
  lines.push_back(
      result.has_phases
          ? fmt::format("schedules  only {} orders of the threads a filling, each judged by happens-before",
                        plan.orders)
      : result.orders_searched
          ? fmt::format("schedules  all for races, but only {} orders of the atomics a filling", plan.orders)
          : "schedules  all, by happens-before");
  std::vector<std::string_view> checked;
  for (const Property property : plan.only) checked.push_back(name(property));
  if (!checked.empty()) lines.push_back(fmt::format("checked    only {}", fmt::join(checked, ", ")));
  tallies.clear();
  tally(result.ensured_for_all, "hold for all contents");
  tally(result.ensured_for_samples, "hold for sampled contents");
  tally(result.ensures_unchecked, "unchecked");
  if (!tallies.empty()) {
    const std::string why = result.ensures_shortfall.empty() ? "" : " (" + result.ensures_shortfall + ")";
    lines.push_back(fmt::format("ensures    bounded, over the real numbers: {}{}", fmt::join(tallies, "; "), why));
  }
  return lines;
}

std::string exploration_json(const FileResult& file, const LoadedKernel& loaded, const explore::Plan& plan,
                             const Exploration& result) {
  const ir::Kernel& kernel = loaded.kernel;
  using Json = nlohmann::ordered_json;
  Json document = Json::parse(report::json({file})), ranges = Json::object();
  for (const auto& [id, intervals] : plan.ranges) {
    for (const auto& [first, last] : intervals) {
      ranges[kernel.symbols[id].name].push_back(
          Json::array({Json::parse(first.get_str()), Json::parse(last.get_str())}));
    }
  }
  Json edges = Json::array();
  for (const explore::Plan::Edge& edge : plan.edges) {
    Json& values = edges.emplace_back();
    for (const auto& [id, value] : edge) values[kernel.symbols[id].name] = value.get_si();
  }
  document["kernels"][0]["explored"] = {{"ranges", ranges},
                                        {"edges", edges},
                                        {"clean", result.clean},
                                        {"faulty", result.faulty},
                                        {"refused", result.refused},
                                        {"unfilled", result.unfilled},
                                        {"cut_short", result.cut_short},
                                        {"hung", result.hung},
                                        {"not_reached", result.not_reached.get_si()},
                                        {"runs", result.runs},
                                        {"searched_inputs", searched_names(kernel, result)},
                                        {"fillings", result.searched.empty() ? 1 : plan.fillings},
                                        {"extremes_left_out", result.extremes_left_out},
                                        {"orders", result.orders_searched ? plan.orders : 1}};
  if (loaded.program) document["kernels"][0]["explored"]["launches_in_a_call"] = loaded.program->launches.size();
  if (!kernel.postconditions.empty()) {
    document["kernels"][0]["explored"]["ensures"] = {{"all_contents", result.ensured_for_all},
                                                     {"sampled", result.ensured_for_samples},
                                                     {"unchecked", result.ensures_unchecked}};
  }
  return document.dump(2) + "\n";
}

std::string exploration_text(const FileResult& file, const LoadedKernel& loaded, const explore::Plan& plan,
                             const Exploration& result) {
  std::string text;
  const KernelResult& described = file.kernels.front();
  for (const Diagnostic& finding : described.findings) {
    text += report::text(finding, file, {.colour = io::wants_colour(stdout)}) + "\n";
  }
  text += fmt::format("explored {}: {}\n", described.title(),
                      result.faulty > 0   ? "refuted"
                      : result.complete() ? "no fault in these launches"
                                          : "incomplete, with no fault so far");
  if (loaded.program) {
    text += fmt::format("  program    {} launches a call, with one workspace; the counts below are of calls\n",
                        loaded.program->launches.size());
  }
  for (const std::string& line : coverage_lines(loaded.kernel, plan, result)) text += "  " + line + "\n";
  return text;
}

ExitStatus run_explore(const ExploreArguments& arguments) {
  const LoadedKernel loaded = load_kernel_or_program(arguments.file, arguments.kernel);
  const ir::Kernel& kernel = loaded.kernel;
  const explore::Plan plan = exploration_plan(arguments, loaded);
  io::Outputs outputs(arguments.force);
  declare_inputs(outputs, loaded);
  if (arguments.html) outputs.writes(*arguments.html);
  outputs.withdraw();
  io::ProgressBar bar("exploring", plan.launches().get_ui());
  uint64_t finished = 0;
  const explore::Progress progress = [&](const interpreter::NamedValues& sizes) {
    bar.advance(std::exchange(finished, 1), interpreter::values_text(sizes));
  };
  const Exploration result =
      loaded.program ? explore::explore(*loaded.program, plan, progress) : explore::explore(kernel, plan, progress);
  bar.erase();
  if (result.refused == plan.launches()) {
    throw UsageError("the contract admits no launch in these ranges: " +
                     result.first_refusal.value_or(interpreter::Refusal()).message);
  }

  KernelResult described = loaded.program ? pipeline::describe(*loaded.program) : pipeline::describe(kernel);
  for (const explore::Finding& finding : result.findings) {
    described.verdict = Verdict::Refuted;
    described.properties[finding.example.fault.property].status = PropertyResult::Status::Refuted;
    described.findings.push_back(pipeline::describe(*finding.kernel, finding.example.fault));
    described.findings.back().notes.push_back(fmt::format("seen in {} of the launches", finding.launches));
  }
  if (result.hung > 0 && result.first_hang) described.findings.push_back(hang_finding(*result.first_hang, result.hung));
  const FileResult file{.path = loaded.path, .sources = loaded.sources, .kernels = {described}};
  io::write_stdout((arguments.format == "json" ? exploration_json : exploration_text)(file, loaded, plan, result));
  if (arguments.html) outputs.write(*arguments.html, report::html({file}));
  return result.faulty > 0 ? ExitStatus::Refuted : result.complete() ? ExitStatus::Success : ExitStatus::Unknown;
}

}  // namespace

Command explore_command() {
  const auto arguments = std::make_shared<ExploreArguments>();
  Command command{
      .name = "explore",
      .summary = "Run every launch in given ranges on the interpreter, and look for faults",
      .options =
          {
              {"FILE", &arguments->file, "", "A source file or certificate"},
              {"--size", &arguments->sizes, "NAME=A..B,...",
               "Values of a size, both ends included (default: 1..8, and tile edges)"},
              {"--arg", &arguments->scalars, "NAME=A..B,...",
               "Values of an integer scalar (default: 0..8, and tile edges), or one of a float"},
              {"--fillings", &arguments->plan.fillings, "N", "Contents to try a launch, where they steer the kernel"},
              {"--orders", &arguments->plan.orders, "N", "Orders to try a filling, where atomics or phases steer it"},
              {"--steps", &arguments->plan.max_steps, "N", "Give up on a run after this many operations"},
              {"--only", &arguments->only, "PROPERTY,...", "Look for these faults and pass over the rest"},
              {"--timeout", &arguments->seconds, "SECONDS", "Stop after this long"},
              {"--format", &arguments->format, "FORMAT", "What to print", {"text", "json"}},
              {"--html", &arguments->html, "FILE", "Also write a self-contained page with traces and pictures"},
              force_option(arguments->force),
          },
      .run = [arguments] { return run_explore(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
