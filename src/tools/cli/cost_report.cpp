#include "tools/cli/cost_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "driver/pipeline/findings.hpp"
#include "tools/report/escape.hpp"

namespace kv::cli {
namespace {

using cost::Count;
using cost::kMetricNames;
using CostJson = nlohmann::ordered_json;

constexpr int kCostVersion = 1;
constexpr int kSourceShown = 48;

struct CostRow {
  std::string line;
  cost::Counts counts;
  std::string subject;             // stands after the columns
  std::vector<std::string> extra;  // a cell for each further heading
};

std::string count_text(const Count& count) {
  if (count.unbounded) return ">=" + count.low.get_str();
  if (!count.exact()) return count.low.get_str() + "..=" + count.high.get_str();
  return count.low == 0 ? "-" : count.low.get_str();
}

std::string line_name(const ir::Kernel& kernel, const cost::Line& line) {
  const std::string number = std::to_string(line.number);
  return line.file == 0 ? number : report::printable(kernel.files.at(line.file)) + ":" + number;
}

std::string source_excerpt(const Sources& sources, const cost::Line& line) {
  if (line.file >= std::ssize(sources) || line.number == 0) return "";
  std::string_view text = sources[line.file].line(line.number);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const std::string_view shown = first_code_points(text, kSourceShown);
  return report::printable(shown) + (shown.size() < text.size() ? "..." : "");
}

// Metrics that are 0 throughout are left out.
std::string cost_table(std::vector<CostRow> rows, const cost::Counts& total, bool has_slots,
                       const std::vector<std::string>& extra_headings = {}) {
  rows.push_back({"total", total});
  std::vector<std::string> lines(rows.size() + 1);
  const auto add_column = [&](std::string_view heading, const auto& cell_of) {
    std::vector<std::string> cells = {std::string(heading)};
    std::ranges::transform(rows, std::back_inserter(cells), cell_of);
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i) lines[i] += fmt::format("  {:>{}}", cells[i], width);
  };
  add_column("line", [](const CostRow& row) { return row.line; });
  for (size_t metric = 0; metric < kMetricNames.size(); ++metric) {
    const bool shared = has_slots && metric == static_cast<size_t>(cost::Metric::BankConflicts);
    if (total.all.at(metric).high == 0 && !shared) continue;
    add_column(kMetricNames.at(metric), [&](const CostRow& row) { return count_text(row.counts.all.at(metric)); });
  }
  for (size_t i = 0; i < extra_headings.size(); ++i) {
    add_column(extra_headings[i], [&](const CostRow& row) { return i < row.extra.size() ? row.extra[i] : ""; });
  }
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string line = lines[i] + "  " + (i == 0 ? "" : rows[i - 1].subject);
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string title_with_sizes(const ir::Kernel& kernel, const std::string& place,
                             const interpreter::NamedValues& sizes) {
  return pipeline::describe(kernel).title() + place + (sizes.empty() ? "" : " with ") + interpreter::values_text(sizes);
}

std::string cost_heading(const ir::Kernel& kernel, const interpreter::NamedValues& sizes) {
  return "cost of " + title_with_sizes(kernel, " on " + std::string(kernel.target.name), sizes) + "\n\n";
}

const char* exactness_text(const cost::Counts& total, bool complete) {
  if (!complete) return "lower bounds: the launch is too irregular to count in full";
  return total.exact() ? "exact" : "bounds where marked `..=` or `>=`, because they depend on data";
}

cost::Occupancy occupancy_of(const CostReport& made) {
  return cost::occupancy(made.kernel.target, made.cost, made.registers.count);
}

CostReport launch_report(const ProgramCostReport& made, size_t index) {
  const size_t which = made.program.launches[index].kernel;
  const ir::Kernel& kernel = made.program.kernels[which];
  const cost::LaunchCost& launch = made.cost.launches[index];
  return {kernel, interpreter::named_sizes(kernel, {launch.arguments}), launch.cost, made.registers[which]};
}

CostJson number_json(const Integer& value) { return CostJson::parse(value.get_str()); }

CostJson counts_json(const cost::Counts& all, CostJson object = CostJson::object()) {
  for (size_t i = 0; i < kMetricNames.size(); ++i) {
    const Count& count = all.all.at(i);
    object[std::string(kMetricNames.at(i))] = {{"low", number_json(count.low)},
                                               {"high", count.unbounded ? CostJson() : number_json(count.high)}};
  }
  return object;
}

CostJson lines_json(const ir::Kernel& kernel, const std::map<cost::Line, cost::Counts>& counted) {
  CostJson lines = CostJson::array();
  for (const auto& [line, all] : counted) {
    lines.push_back(counts_json(all, {{"file", kernel.files.at(line.file)}, {"line", line.number}}));
  }
  return lines;
}

CostJson sizes_json(const interpreter::NamedValues& values) {
  CostJson sizes = CostJson::object();
  for (const auto& [name, value] : values) sizes[name] = number_json(value);
  return sizes;
}

CostJson launch_json(const CostReport& made, CostJson head) {
  const cost::Occupancy resident = occupancy_of(made);
  head.update({{"kernel", made.kernel.name},
               {"arch", made.kernel.target.name},
               {"sizes", sizes_json(made.sizes)},
               {"grid", made.cost.grid},
               {"block", made.cost.block},
               {"exact", made.cost.total.exact()},
               {"lines", lines_json(made.kernel, made.cost.lines)},
               {"total", counts_json(made.cost.total)},
               {"shared_bytes", made.cost.shared_bytes},
               {"registers", made.registers.count ? CostJson(*made.registers.count) : CostJson()},
               {"occupancy",
                {{"blocks", resident.blocks},
                 {"warps", resident.warps},
                 {"most_warps", resident.most_warps},
                 {"limit", resident.limit}}}});
  return head;
}

std::string dumped(const CostJson& document) {
  return document.dump(2, ' ', false, CostJson::error_handler_t::replace) + "\n";
}

}  // namespace

std::string cost_text(const CostReport& made, const Sources& sources) {
  const cost::Cost& cost = made.cost;
  std::vector<CostRow> rows;
  rows.reserve(cost.lines.size());
  for (const auto& [line, counts] : cost.lines)
    rows.push_back({line_name(made.kernel, line), counts, source_excerpt(sources, line)});
  std::string text =
      cost_heading(made.kernel, made.sizes) + cost_table(std::move(rows), cost.total, cost.shared_bytes > 0);
  text += fmt::format("\n  counts     {}\n", exactness_text(cost.total, cost.complete));
  text += fmt::format("  launch     grid ({}), block ({})\n  shared     {} bytes a block\n", fmt::join(cost.grid, ", "),
                      fmt::join(cost.block, ", "), cost.shared_bytes);
  text += made.registers.count ? fmt::format("  registers  {} a thread\n", *made.registers.count)
                               : fmt::format("  registers  not known: {}\n", made.registers.why_not);
  const cost::Occupancy resident = occupancy_of(made);
  return text + fmt::format("  occupancy  {}{} of {} warps a multiprocessor ({}%), limited by {}\n",
                            made.registers.count ? "" : "at most ", resident.warps, resident.most_warps,
                            100 * resident.warps / resident.most_warps, resident.limit);
}

std::string cost_json(const CostReport& made) { return dumped(launch_json(made, {{"version", kCostVersion}})); }

std::string cost_text(const ProgramCostReport& made) {
  const ir::Kernel& frame = made.program.frame;
  std::vector<CostRow> rows;
  std::set<std::string> why_not;
  bool has_slots = false;
  for (size_t i = 0; i < made.program.launches.size(); ++i) {
    const CostReport launch = launch_report(made, i);
    const ir::Span& span = made.program.launches[i].span;
    const cost::Occupancy resident = occupancy_of(launch);
    const std::optional<int>& registers = launch.registers.count;
    rows.push_back({line_name(frame, {span.file, span.line}),
                    launch.cost.total,
                    title_with_sizes(launch.kernel, "", launch.sizes),
                    {registers ? std::to_string(*registers) : "?",
                     fmt::format("{}{}%", registers ? "" : "<=", 100 * resident.warps / resident.most_warps)}});
    if (!registers) why_not.insert(launch.registers.why_not);
    has_slots = has_slots || launch.cost.shared_bytes > 0;
  }
  std::string text = cost_heading(frame, made.sizes) +
                     cost_table(std::move(rows), made.cost.total, has_slots, {"registers", "occupancy"});
  text += fmt::format("\n  counts     {}\n  launches   {}\n  workspace  {} bytes\n",
                      exactness_text(made.cost.total, made.cost.complete), made.program.launches.size(),
                      made.cost.workspace_bytes);
  return why_not.empty() ? text : text + fmt::format("  registers  not known: {}\n", fmt::join(why_not, "; "));
}

std::string cost_json(const ProgramCostReport& made) {
  const ir::Kernel& frame = made.program.frame;
  CostJson launches = CostJson::array();
  for (size_t i = 0; i < made.program.launches.size(); ++i) {
    const ir::Span& span = made.program.launches[i].span;
    launches.push_back(launch_json(launch_report(made, i), {{"file", frame.files.at(span.file)}, {"line", span.line}}));
  }
  return dumped({{"version", kCostVersion},
                 {"kernel", frame.name},
                 {"arch", frame.target.name},
                 {"sizes", sizes_json(made.sizes)},
                 {"exact", made.cost.total.exact()},
                 {"lines", lines_json(frame, made.cost.lines)},
                 {"total", counts_json(made.cost.total)},
                 {"workspace_bytes", made.cost.workspace_bytes},
                 {"launches", launches}});
}

}  // namespace kv::cli
