#include "passes/listing/listing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "checker/ir/effects.hpp"
#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"

namespace kv::listing {
namespace {

using ir::Mode;
using ir::StmtKind;

// Inlining and unrolling repeat names. Arguments keep theirs, and the second `x` becomes `x.2`.
ir::Kernel with_distinct_names(ir::Kernel kernel) {
  std::map<std::string, int> uses;
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space <= ir::Space::Buffer) uses[symbol.name] = 1;
  }
  for (ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space <= ir::Space::Buffer || symbol.space == ir::Space::Bound) continue;
    if (const int use = ++uses[symbol.name]; use > 1) symbol.name += fmt::format(".{}", use);
  }
  return kernel;
}

std::string unroll_text(int64_t count) {
  if (count == 0) return "";
  return count == ir::kUnrollFully ? " unroll" : fmt::format(" unroll {}", count);
}

void print(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body, size_t indent, std::string& out) {
  constexpr int kCodeWidth = 90;
  const std::string margin(indent, ' ');
  for (const ir::Stmt& stmt : body) {
    const bool opens = stmt.kind == StmtKind::Block || stmt.kind == StmtKind::If || stmt.kind == StmtKind::For ||
                       stmt.kind == StmtKind::While;
    std::string line = margin + statement_text(kernel, stmt);
    line += stmt.kind == StmtKind::Block ? "{" : opens ? " {" : ";";
    if (stmt.span.line > 0) {
      const std::string file = stmt.span.file == 0 ? "line " : "imported line ";
      line = fmt::format("{:<{}}  // {}{}", line, kCodeWidth, file, stmt.span.line);
    }
    out += line + "\n";
    if (!opens) continue;
    print(kernel, stmt.body, indent + 2, out);
    if (!stmt.otherwise.empty()) out += margin + "} else {\n";
    print(kernel, stmt.otherwise, indent + 2, out);
    out += margin + "}\n";
  }
}

std::string heading(const ir::Kernel& kernel, const std::vector<std::string>& contract) {
  std::vector<std::string> settings;
  settings.reserve(kernel.settings.size());
  for (const ir::Setting& setting : kernel.settings) settings.push_back(setting.name + " = " + setting.value);
  const std::string generics = settings.empty() ? "" : fmt::format("<{}>", fmt::join(settings, ", "));
  return fmt::format("{}{}\n  {}\n", kernel.name, generics, fmt::join(contract, "\n  "));
}

// Any statement without a notation of its own, as a call. One that gives a single value is named by its mode.
std::string call_text(const ir::Kernel& kernel, const ir::Stmt& stmt, std::vector<std::string> operands) {
  const ir::Effects effects = ir::effects(kernel, stmt);
  if (effects.team.mask != nullptr) operands.back().insert(0, "mask = ");
  if (stmt.kind == StmtKind::NamedSync || stmt.kind == StmtKind::SetRegisters)
    operands.push_back(std::to_string(stmt.count));
  if (effects.team.width < ir::kWarpSize) operands.push_back(fmt::format("width = {}", effects.team.width));
  const bool is_pitched =
      std::ranges::any_of(effects.accesses, [](const ir::Access& access) { return access.pitch != nullptr; });
  if (is_pitched) operands.pop_back();
  std::string callee(name(stmt.kind));
  if (stmt.kind == StmtKind::Atomic || effects.result == ir::Result::Shuffle || effects.result == ir::Result::Vote) {
    callee = (effects.orders ? callee + "_" : "") + std::string(name(stmt.mode));
    if (stmt.target) callee = ir::text(kernel, *stmt.target) + " = " + callee;
  } else {
    if (stmt.target) operands.insert(operands.begin(), ir::text(kernel, *stmt.target));
    if (stmt.mode != Mode::None) operands.emplace_back(name(stmt.mode));
  }
  if (is_pitched) operands.push_back("pitch = " + ir::text(kernel, stmt.values[0]));
  if (stmt.reach != ir::Reach::Device) operands.push_back(fmt::format("scope = {}", name(stmt.reach)));
  if (stmt.ordering != ir::Ordering::Relaxed) operands.push_back(fmt::format("order = {}", name(stmt.ordering)));
  return operands.empty() ? callee : fmt::format("{}({})", callee, fmt::join(operands, ", "));
}

}  // namespace

std::string statement_text(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  const std::string target = stmt.target ? ir::text(kernel, *stmt.target) : "";
  const std::string type = stmt.target ? ir::type_text(kernel, kernel.symbols[stmt.target->symbol]) : "";
  std::vector<std::string> operands;
  operands.reserve(stmt.sources.size() + stmt.values.size());
  for (const ir::Place& source : stmt.sources) operands.push_back(ir::text(kernel, source));
  for (const ir::Expr& value : stmt.values) operands.push_back(ir::text(kernel, value));
  const std::string_view keyword = name(stmt.kind);
  switch (stmt.kind) {
    case StmtKind::Declare: return fmt::format("var {}: {} = {}", target, type, operands[0]);
    case StmtKind::Assign:
    case StmtKind::Move: return fmt::format("{} = {}", target, operands[0]);
    case StmtKind::Block: return "";
    case StmtKind::If:
    case StmtKind::While:
      return fmt::format("{} {}{}{}", keyword, operands[0], stmt.mode == Mode::Unbounded ? " unbounded" : "",
                         unroll_text(stmt.count));
    case StmtKind::For:
      return fmt::format("for {}: {} in {}..{}{}{}", target, type, operands[0], operands[1],
                         operands[2] == "1" ? "" : " step " + operands[2], unroll_text(stmt.count));
    case StmtKind::Wait:
      return fmt::format("wait {}{}", stmt.count, stmt.mode == Mode::None ? "" : fmt::format(" ({})", name(stmt.mode)));
    case StmtKind::Assert:
      return fmt::format("{} {}", stmt.mode == Mode::None ? keyword : name(stmt.mode), operands[0]);
    case StmtKind::Allocate:
    case StmtKind::Free:
    case StmtKind::Materialize: return fmt::format("{} {}", keyword, target);
    case StmtKind::CopyAsync:
      if (stmt.mode == Mode::Partial)
        return fmt::format("copy_async {} from {}, bytes = {}", target, operands[0], operands[1]);
      return fmt::format("copy_async {} from {}{}", target, operands[0], stmt.mode == Mode::ZeroFill ? " else 0" : "");
    default: return call_text(kernel, stmt, std::move(operands));
  }
}

std::string listing(const ir::Kernel& kernel) {
  const ir::Kernel shown = with_distinct_names(kernel);
  std::string out = "kernel " + heading(shown, ir::contract_lines(shown));
  if (shown.min_blocks > 0) out += fmt::format("  min_blocks({})\n", shown.min_blocks);
  for (const ir::Symbol& symbol : shown.symbols) {
    if (symbol.space != ir::Space::Slot) continue;
    out += fmt::format("  slot {}: {} at bytes {}..{}\n", symbol.name, ir::type_text(shown, symbol), symbol.offset,
                       ir::is_dynamic(symbol) ? "" : std::to_string(symbol.offset + ir::byte_count(symbol)));
  }
  out += "{\n";
  print(shown, shown.body, 2, out);
  return out + "}\n";
}

std::string listing(const program::Program& program) {
  std::string out = "program " + heading(program.frame, contract_lines(program));
  for (const auto& [id, region] : program.regions) {
    out += fmt::format("  {} in region {} of the workspace\n", program.frame.symbols[id].name, region);
  }
  for (const ir::Kernel& kernel : program.kernels) out += "\n" + listing(kernel);
  return out;
}

}  // namespace kv::listing
