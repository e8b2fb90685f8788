// Edits for ragged edges.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "driver/fixes/candidates.hpp"

namespace kv::fixes {
namespace {

using syntax::ExprKind;
using syntax::StmtKind;

struct Fill {
  int line;
  std::string code;
  Edits edits;
};

// The first fill alone, each other one alone, then all together.
void offer_fills(const std::vector<Fill>& fills, Candidates& found) {
  Edits all;
  std::vector<int> lines;
  for (const Fill& fill : fills) {
    found.push_back({{fmt::format("add `{}` to line {}", fill.code, fill.line), fill.edits}});
    all = all + fill.edits;
    lines.push_back(fill.line);
  }
  if (fills.size() > 1) {
    found.push_back({{fmt::format("add an `else` that fills with zero to lines {}", fmt::join(lines, ", ")), all}});
  }
}

// Conditions under which the access is in bounds, from the weakest.
std::vector<std::string> access_conditions(const Outline& outline, const syntax::Expr& access) {
  const std::vector<syntax::Expr>* shape = outline.shape(access.name.text);
  const bool is_slice = access.kind == ExprKind::Slice;
  if (!shape || shape->size() + (is_slice ? 1 : 0) != access.args.size()) return {};
  std::vector<std::string> upper, lower, both;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const std::string index = outline.operand(access.args[axis]), extent = outline.operand((*shape)[axis]);
    upper.push_back(is_slice && axis + 1 == shape->size()
                        ? fmt::format("{} + {} <= {}", index, outline.operand(access.args.back()), extent)
                        : fmt::format("{} < {}", index, extent));
    lower.push_back(index + " >= 0");
    both.push_back(lower.back() + " && " + upper.back());
  }
  std::vector<std::string> conditions = upper;
  if (shape->size() > 1) conditions.push_back(fmt::to_string(fmt::join(upper, " && ")));
  conditions.insert(conditions.end(), lower.begin(), lower.end());
  conditions.insert(conditions.end(), both.begin(), both.end());
  if (shape->size() > 1) conditions.push_back(fmt::to_string(fmt::join(both, " && ")));
  return conditions;
}

}  // namespace

void fill_loads(const Outline& outline, const Diagnostic& /*finding*/, Candidates& found) {
  std::vector<Fill> fills;
  for (const auto& statement : outline.statements()) {
    const std::vector<syntax::Expr>& values = statement->syntax->values;
    if ((!statement->is(StmtKind::Load) && !statement->is(StmtKind::CopyAsync)) || values.size() != 2) continue;
    const std::string code = "else " + outline.zero(values[0].name.text);
    fills.push_back({outline.line(statement->end), code, outline.insert(statement->end - 1, " " + code)});
  }
  offer_fills(fills, found);
}

void fill_skipped_cells(const Outline& outline, const Diagnostic& /*finding*/, Candidates& found) {
  std::vector<Fill> fills;
  for (const auto& statement : outline.statements()) {
    const syntax::Stmt& branch = *statement->syntax;
    if (!statement->is(StmtKind::If) || branch.body.size() != 1 || !branch.otherwise.empty()) continue;
    const syntax::Stmt& store = branch.body.front();
    if (store.kind != StmtKind::Assign || store.op) continue;
    const syntax::Expr& target = store.values.at(0);
    const bool is_slot = std::ranges::any_of(outline.compiled().symbols, [&](const ir::Symbol& symbol) {
      return symbol.space == ir::Space::Slot && symbol.name == target.name.text;
    });
    if (!is_slot) continue;
    const std::string code = fmt::format("else {{ {} = {}; }}", outline.text(target), outline.zero(target.name.text));
    fills.push_back({outline.line(statement->end), code, outline.insert(statement->end, " " + code)});
  }
  offer_fills(fills, found);
}

void guard_access(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const syntax::Expr* access = outline.access(finding.span());
  const Statement* statement = outline.innermost(finding.span());
  if (!access || statement->is(StmtKind::Load)) return;
  const int line = access->span.line;
  const bool is_target = statement->is(StmtKind::Assign) && access == &statement->syntax->values.at(0);
  const Statement* loop = statement->parent;
  while (loop && !loop->is(StmtKind::For) && !loop->is(StmtKind::While)) loop = loop->parent;

  for (const std::string& condition : access_conditions(outline, *access)) {
    if (statement->is(StmtKind::Assign) || statement->is(StmtKind::Call)) {
      found.push_back(
          {{fmt::format("guard the statement of line {} with `if {}`", line, condition),
            outline.insert(statement->begin, "if " + condition + " { ") + outline.insert(statement->end, " }")}});
    }
    if (!is_target && access->kind == ExprKind::Index) {
      const std::string zero = outline.zero(access->name.text);
      found.push_back({{fmt::format("read `({} ? {} : {})` in line {}", condition, outline.text(*access), zero, line),
                        outline.insert(outline.begin(access->span), "(" + condition + " ? ") +
                            outline.insert(outline.end(access->span), " : " + zero + ")")}});
    }
    // Skipping the rest of a `while` could skip its progress too, and termination is not proved.
    if (statement->in_helper || (loop && loop->is(StmtKind::While))) continue;
    const std::string exit = fmt::format("if !({}) {{ {}; }}", condition, loop ? "continue" : "return");
    found.push_back({{fmt::format("add `{}` before line {}", exit, outline.line(statement->begin)),
                      outline.before(*statement, exit)}});
  }
}

void round_grid_up(const Outline& outline, const Diagnostic& /*finding*/, Candidates& found) {
  std::vector<std::string> changes;
  Edits all;
  for (const syntax::Clause& clause : outline.kernel().signature.clauses) {
    if (clause.kind != syntax::Clause::Kind::Grid) continue;
    for (const syntax::Expr& extent : clause.values) {
      if (extent.kind != ExprKind::Binary || extent.op != ir::Op::Divide) continue;
      const std::string code =
          fmt::format("ceil_div({}, {})", outline.text(extent.args[0]), outline.text(extent.args[1]));
      changes.push_back("`" + code + "`");
      all = all + outline.replace(outline.begin(extent.span), outline.end(extent.span), code);
    }
  }
  if (!all.empty()) found.push_back({{fmt::format("round the grid up with {}", fmt::join(changes, " and ")), all}});
}

}  // namespace kv::fixes
