#include "passes/source/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/names.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/names.hpp"
#include "passes/source/plain.hpp"
#include "passes/source/statements.hpp"

namespace kv::source {
namespace {

// They have been put in, so they are only for the reader.
std::string settings_comment(const ir::Kernel& kernel) {
  std::vector<std::string> settings;
  settings.reserve(kernel.settings.size());
  for (const ir::Setting& setting : kernel.settings) settings.push_back(setting.name + " = " + setting.value);
  return settings.empty() ? "" : fmt::format("// With {}.\n", fmt::join(settings, ", "));
}

std::string signature(const ir::Kernel& kernel, ExpressionWriter& exprs) {
  constexpr size_t kLineWidth = 120;
  std::vector<std::string> parameters;
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space != ir::Space::Scalar && symbol.space != ir::Space::Buffer) continue;
    const std::string direction =
        symbol.space == ir::Space::Buffer ? fmt::format("{} ", ir::name(symbol.direction)) : "";
    parameters.push_back(fmt::format("{}{}: {}", direction, symbol.name, exprs.type(symbol)));
  }
  const std::string in_one_line = fmt::format("kernel {}({})", kernel.name, fmt::join(parameters, ", "));
  if (in_one_line.size() <= kLineWidth) return in_one_line + "\n";
  return fmt::format("kernel {}(\n    {})\n", kernel.name, fmt::join(parameters, ",\n    "));
}

std::string clauses(const ir::Kernel& kernel, ExpressionWriter& exprs) {
  std::string lines;
  for (const ir::Symbol& size : kernel.symbols) {
    if (size.allows_zero) lines += fmt::format("  allow_zero({})\n", size.name);
  }
  for (const ir::Clause& clause : kernel.preconditions) lines += "  requires " + exprs.given(clause.condition) + "\n";
  for (const ir::Clause& clause : kernel.postconditions) lines += "  ensures " + exprs.given(clause.condition) + "\n";
  const auto launch_clause = [&](std::string_view keyword, std::span<const ir::Expr> extents) {
    while (extents.size() > 1 && rewrite::is_constant(extents.back(), 1)) extents = extents.first(extents.size() - 1);
    lines += fmt::format("  {}({})\n", keyword, exprs.given(extents));
  };
  launch_clause("grid", kernel.grid);
  launch_clause("block", kernel.block);
  if (kernel.cluster_size() > 1) lines += fmt::format("  cluster({})\n", fmt::join(kernel.cluster, ", "));
  if (ir::is_pipelined(kernel) || kernel.target.has_warpgroups)
    lines += fmt::format("  target({})\n", kernel.target.name);
  if (kernel.min_blocks > 0) lines += fmt::format("  min_blocks({})\n", kernel.min_blocks);
  return lines;
}

}  // namespace

std::string text(const ir::Kernel& kernel) {
  Expressible shown = expressible(kernel);
  give_names(shown.kernel);
  ExpressionWriter exprs(shown.kernel);
  const std::string body = body_text(shown, exprs);
  return fmt::format("{}{}{}{}{{\n{}}}\n", exprs.helpers(), settings_comment(kernel), signature(shown.kernel, exprs),
                     clauses(shown.kernel, exprs), body);
}

std::string text(const ir::Kernel& kernel, const ir::Expr& specification) {
  ir::Kernel named{.symbols = kernel.symbols,
                   .preconditions = {{plain(kernel, specification, Context::Specification)}}};
  give_names(named);
  return ExpressionWriter(named).given(named.preconditions[0].condition);
}

}  // namespace kv::source
