#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <nlohmann/json.hpp>

#include "backend/cuda/limits.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "base/io/files.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "execute/cost/cost.hpp"
#include "execute/run/request.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/report/escape.hpp"

namespace kv::cli {
namespace {

using cost::Count;
using cost::kMetricNames;

constexpr int kCostVersion = 1;
constexpr int kSourceShown = 48;

struct CostArguments {
  std::string file, format = "text";
  KernelOptions kernel;
  std::vector<std::string> sizes, scalars;
  bool no_registers = false;
};

struct Registers {
  std::optional<int> count;
  std::string why_not;
};

struct CostReport {
  const LoadedKernel& loaded;
  interpreter::NamedValues sizes;
  cost::Cost cost;
  Registers registers;
  cost::Occupancy occupancy;
};

std::map<ir::SymbolId, interpreter::Bits> cost_arguments(const CostArguments& arguments, const ir::Kernel& kernel) {
  auto values = run::parse_arguments(kernel, argument_texts(arguments.sizes, arguments.scalars));
  std::vector<std::string> missing;
  for (const ir::SymbolId id : cost::arguments_needed(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (!values.contains(id))
      missing.push_back((symbol.space == ir::Space::Size ? "--size " : "--arg ") + symbol.name + "=VALUE");
  }
  if (!missing.empty())
    throw UsageError(fmt::format("the cost depends on more arguments: add {}", fmt::join(missing, " ")));
  return values;
}

// Only a proved kernel is compiled, and only ptxas knows its registers.
Registers count_registers(const LoadedKernel& loaded) {
  try {
    cuda::check_limits(loaded.kernel);
    const gpu::Nvrtc nvrtc;
    const pipeline::Outcome outcome = pipeline::verify(loaded.kernel, {.stored_certificate = loaded.certificate});
    if (!outcome.accepted) return {.why_not = "only a proved kernel is compiled"};
    const std::string log = nvrtc.compile(cuda::source(*outcome.accepted), std::string(loaded.kernel.target.name)).log;
    const std::string_view lead = "Used ";
    int count = 0;
    if (const size_t at = log.find(lead); at != std::string::npos) {
      std::from_chars(log.data() + at + lead.size(), log.data() + log.size(), count);
    }
    return count > 0 ? Registers{count} : Registers{.why_not = "ptxas did not say"};
  } catch (const cuda::OverLimit& limit) {
    return {.why_not = limit.what()};
  } catch (const gpu::Unavailable&) {
    return {.why_not = "NVRTC is not installed"};
  } catch (const gpu::Failure&) {
    return {.why_not = "NVRTC does not compile for this target"};
  }
}

std::string count_text(const Count& count) {
  if (count.unbounded) return ">=" + count.low.get_str();
  if (!count.exact()) return count.low.get_str() + "..=" + count.high.get_str();
  return count.low == 0 ? "-" : count.low.get_str();
}

std::string line_name(const LoadedKernel& loaded, const cost::Line& line) {
  const std::string number = std::to_string(line.number);
  return line.file == 0 ? number : report::printable(loaded.kernel.files.at(line.file)) + ":" + number;
}

std::string source_excerpt(const LoadedKernel& loaded, const cost::Line& line) {
  if (line.file >= std::ssize(loaded.sources) || line.number == 0) return "";
  std::string_view text = loaded.sources[line.file].line(line.number);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const std::string_view shown = first_code_points(text, kSourceShown);
  return report::printable(shown) + (shown.size() < text.size() ? "..." : "");
}

// Metrics that are 0 throughout are left out.
std::string cost_table(const CostReport& made) {
  std::vector<std::vector<std::string>> rows = {{"line"}};
  std::vector<std::string> sources = {""};
  for (const auto& entry : made.cost.lines) {
    rows.push_back({line_name(made.loaded, entry.first)});
    sources.push_back(source_excerpt(made.loaded, entry.first));
  }
  rows.push_back({"total"});
  sources.emplace_back();
  for (size_t metric = 0; metric < kMetricNames.size(); ++metric) {
    const Count& total = made.cost.total.all.at(metric);
    const bool shared = made.cost.shared_bytes > 0 && metric == static_cast<size_t>(cost::Metric::BankConflicts);
    if (total.high == 0 && !shared) continue;
    auto row = rows.begin();
    (row++)->emplace_back(kMetricNames.at(metric));
    for (const auto& entry : made.cost.lines) (row++)->push_back(count_text(entry.second.all.at(metric)));
    row->push_back(count_text(total));
  }
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (size_t r = 0; r < rows.size(); ++r) {
    for (size_t i = 0; i < widths.size(); ++i) text += fmt::format("  {:>{}}", rows[r][i], widths[i]);
    text += (sources[r].empty() ? "" : "  ") + sources[r] + "\n";
  }
  return text;
}

std::string cost_text(const CostReport& made) {
  const ir::Kernel& kernel = made.loaded.kernel;
  const cost::Cost& cost = made.cost;
  std::string text =
      fmt::format("cost of {} on {}{}{}\n\n{}\n", pipeline::describe(kernel).title(), kernel.target.name,
                  made.sizes.empty() ? "" : " with ", interpreter::values_text(made.sizes), cost_table(made));
  text += fmt::format("  counts     {}\n", !cost.complete ? "lower bounds: the launch is too irregular to count in full"
                                           : cost.total.exact()
                                               ? "exact"
                                               : "bounds where marked `..=` or `>=`, because they depend on data");
  text += fmt::format("  launch     grid ({}), block ({})\n  shared     {} bytes a block\n", fmt::join(cost.grid, ", "),
                      fmt::join(cost.block, ", "), cost.shared_bytes);
  text += made.registers.count ? fmt::format("  registers  {} a thread\n", *made.registers.count)
                               : fmt::format("  registers  not known: {}\n", made.registers.why_not);
  const cost::Occupancy& resident = made.occupancy;
  return text + fmt::format("  occupancy  {}{} of {} warps a multiprocessor ({}%), limited by {}\n",
                            made.registers.count ? "" : "at most ", resident.warps, resident.most_warps,
                            100 * resident.warps / resident.most_warps, resident.limit);
}

std::string cost_json(const CostReport& made) {
  using Json = nlohmann::ordered_json;
  const auto number = [](const Integer& value) { return Json::parse(value.get_str()); };
  const auto counts = [&](const cost::Counts& all, Json object) {
    for (size_t i = 0; i < kMetricNames.size(); ++i) {
      const Count& count = all.all.at(i);
      object[std::string(kMetricNames.at(i))] = {{"low", number(count.low)},
                                                 {"high", count.unbounded ? Json() : number(count.high)}};
    }
    return object;
  };
  const ir::Kernel& kernel = made.loaded.kernel;
  Json lines = Json::array(), sizes = Json::object();
  for (const auto& [line, all] : made.cost.lines) {
    lines.push_back(counts(all, {{"file", kernel.files.at(line.file)}, {"line", line.number}}));
  }
  for (const auto& [name, value] : made.sizes) sizes[name] = number(value);
  const cost::Occupancy& resident = made.occupancy;
  const Json document = {{"version", kCostVersion},
                         {"kernel", kernel.name},
                         {"arch", kernel.target.name},
                         {"sizes", sizes},
                         {"grid", made.cost.grid},
                         {"block", made.cost.block},
                         {"exact", made.cost.total.exact()},
                         {"lines", lines},
                         {"total", counts(made.cost.total, Json::object())},
                         {"shared_bytes", made.cost.shared_bytes},
                         {"registers", made.registers.count ? Json(*made.registers.count) : Json()},
                         {"occupancy",
                          {{"blocks", resident.blocks},
                           {"warps", resident.warps},
                           {"most_warps", resident.most_warps},
                           {"limit", resident.limit}}}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

ExitStatus run_cost(const CostArguments& arguments) {
  const LoadedKernel loaded = load_one_kernel(arguments.file, arguments.kernel);
  const auto values = cost_arguments(arguments, loaded.kernel);
  CostReport made{loaded, interpreter::named_sizes(loaded.kernel, {.arguments = values})};
  try {
    made.cost = cost::analyse(loaded.kernel, values);
  } catch (const std::invalid_argument& refusal) {
    throw UsageError(std::string("there is no such launch: ") + refusal.what());
  }
  made.registers = arguments.no_registers ? Registers{.why_not = "not asked for"} : count_registers(loaded);
  made.occupancy = cost::occupancy(loaded.kernel.target, made.cost, made.registers.count);
  io::write_stdout(arguments.format == "json" ? cost_json(made) : cost_text(made));
  return ExitStatus::Success;
}

}  // namespace

Command cost_command() {
  const auto arguments = std::make_shared<CostArguments>();
  Command command{.name = "cost",
                  .summary = "Count the arithmetic, memory traffic and barriers of a launch, without running it",
                  .options =
                      {
                          {"FILE", &arguments->file, "", "A source file or certificate"},
                          {"--size", &arguments->sizes, "NAME=N", "The value of a size"},
                          {"--arg", &arguments->scalars, "NAME=VALUE", "The value of a scalar"},
                          {"--no-registers", &arguments->no_registers, "",
                           "Do not prove and compile the kernel to learn its registers"},
                          {"--format", &arguments->format, "FORMAT", "What to print", {"text", "json"}},
                      },
                  .run = [arguments] { return run_cost(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
