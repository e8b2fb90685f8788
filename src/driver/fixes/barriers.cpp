// Edits that order accesses.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "driver/fixes/candidates.hpp"
#include "driver/fixes/cuts.hpp"

namespace kv::fixes {
namespace {

using syntax::StmtKind;

constexpr size_t kPairedSites = 3;

// The statements that order nothing where they are skipped; empty for any other.
std::string ordering_code(const Outline& outline, const Statement& statement) {
  if (statement.is(StmtKind::Sync)) return "sync;";
  if (!statement.is(StmtKind::WarpSync)) return statement.is(StmtKind::Commit) ? "commit;" : "";
  std::vector<std::string> arguments;
  for (const syntax::Expr& argument : statement.syntax->values) arguments.push_back(outline.text(argument));
  return arguments.empty() ? "warp_sync;" : fmt::format("warp_sync({});", fmt::join(arguments, ", "));
}

bool is_for_some_lanes(const Statement& statement) {
  return statement.is(StmtKind::WarpSync) && !statement.syntax->values.empty();
}

// Whether the condition of this `if` would come out the same if it were tested again inside the body.
bool keeps_condition(const Outline& outline, const Statement& branch) {
  std::set<std::string> names;
  bool is_stable = true;
  walk(branch.syntax->values.at(0), [&](const syntax::Expr& expr) { names.insert(expr.name.text); });
  names.erase("");
  for (const auto& inner : outline.statements()) {
    if (inner->begin <= branch.begin || inner->end > branch.end) continue;
    if (inner->is(StmtKind::Call)) is_stable = false;
    if (inner->is(StmtKind::Assign) && names.contains(inner->syntax->values.at(0).name.text)) is_stable = false;
  }
  return is_stable;
}

void hoist(const Outline& outline, const Statement& barrier, const std::string& code, Candidates& found) {
  const Statement& branch = *barrier.parent;
  const std::vector<syntax::Stmt>& body = branch.syntax->body;
  const std::string written = ordering_code(outline, barrier);
  const std::string description =
      fmt::format("move the `{}` of line {} out of its `if`{}", written, outline.line(barrier.begin),
                  code == written ? "" : ", as `" + code + "`");
  if (body.size() == 1 && branch.syntax->otherwise.empty()) {
    found.push_back({{description, outline.replace(branch.begin, branch.end, code)}});
  } else if (!body.empty() && barrier.syntax == &body.front()) {
    found.push_back({{description, outline.before(branch, code) + outline.remove(barrier)}});
  } else if (!body.empty() && barrier.syntax == &body.back()) {
    found.push_back({{description, outline.remove(barrier) + outline.after(branch, code)}});
  } else if (branch.syntax->otherwise.empty() && keeps_condition(outline, branch)) {
    const std::string reopened = fmt::format("}} {} if {} {{", code, outline.text(branch.syntax->values.at(0)));
    found.push_back(
        {{description + ", splitting the `if` in two", outline.replace(barrier.begin, barrier.end, reopened)}});
  }
}

std::string site_text(const Outline& outline, const Site& site) {
  const Statement& statement = *site.statement;
  const int line = outline.line(site.is_after ? statement.end : statement.begin);
  const char* side = site.is_after ? "after" : "before";
  const bool shares_line = std::ranges::any_of(outline.statements(), [&](const auto& other) {
    return site.is_after ? other->end > statement.end && outline.line(other->end) == line
                         : other->begin < statement.begin && outline.line(other->begin) == line;
  });
  if (!shares_line) return fmt::format("{} line {}", side, line);
  return fmt::format("{} the statement at {}:{}", side, statement.syntax->span.line, statement.syntax->span.column);
}

Edits site_edits(const Outline& outline, const Site& site) {
  return site.is_after ? outline.after(*site.statement, "sync;") : outline.before(*site.statement, "sync;");
}

Candidate change(const Outline& outline, const Statement& statement, const std::string& code) {
  return {{fmt::format("change line {} to `{}`", outline.line(statement.begin), code),
           outline.replace(statement.begin, statement.end, code)}};
}

std::string one_less(const Outline& outline, const syntax::Expr& count) {
  if (count.kind == syntax::ExprKind::Integer) return Integer(count.integer - 1).get_str();
  const bool subtracts = count.kind == syntax::ExprKind::Binary && count.op == ir::Op::Subtract;
  if (!subtracts || count.args[1].kind != syntax::ExprKind::Integer) return outline.operand(count) + " - 1";
  return outline.operand(count.args[0]) + " - " + Integer(count.args[1].integer + 1).get_str();
}

}  // namespace

void hoist_barriers(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  for (const auto& statement : outline.statements()) {
    if (!statement->parent || !statement->parent->is(StmtKind::If)) continue;
    const std::string code = ordering_code(outline, *statement);
    if (!code.empty()) hoist(outline, *statement, code, found);
    // Outside the `if` it is reached by lanes that its mask leaves out.
    if (is_for_some_lanes(*statement)) hoist(outline, *statement, "warp_sync;", found);
    const syntax::Stmt& branch = *statement->parent->syntax;
    const bool only_returns = statement->is(StmtKind::Return) && branch.body.size() == 1 && branch.otherwise.empty();
    if (only_returns && finding.code == Property::Barrier) {
      found.push_back({{fmt::format("remove the early return of line {}", outline.line(statement->begin)),
                        outline.remove(*statement->parent)}});
    }
  }
}

void add_barriers(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const Cuts open = cuts(outline, finding);
  for (const Statement* barrier : open.warp_barriers) {
    if (is_for_some_lanes(*barrier)) found.push_back(change(outline, *barrier, "warp_sync;"));
  }
  const auto& [forth, back] = open.sites;
  std::vector<Site> sites = forth;
  sites.insert(sites.end(), back.begin(), back.end());
  // Inlining leaves no trace of a call, so the graph cannot tell which one a gap follows.
  for (const auto& statement : outline.statements()) {
    if (open.crosses_helper && statement->is(StmtKind::Call)) sites.push_back({statement.get(), true});
  }
  std::ranges::stable_sort(sites, {}, [](const Site& site) { return site.statement->loop_depth; });
  for (const Site& site : sites)
    found.push_back({{"add `sync;` " + site_text(outline, site), site_edits(outline, site)}});
  // A loop that writes and then reads needs one for each order.
  const auto offset = [](const Site& site) { return site.is_after ? site.statement->end : site.statement->begin; };
  for (size_t i = 0; i < std::min(forth.size(), kPairedSites); ++i) {
    for (size_t j = 0; j < std::min(back.size(), kPairedSites); ++j) {
      if (forth[i] == back[j]) continue;
      const auto [first, second] = std::ranges::minmax(forth[i], back[j], {}, offset);
      found.push_back({{fmt::format("add `sync;` {} and {}", site_text(outline, first), site_text(outline, second)),
                        site_edits(outline, first) + site_edits(outline, second)}});
    }
  }
}

void order_updates(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const Statement* update = outline.innermost(finding.span());
  if (!update || !update->is(StmtKind::Assign) || update != outline.innermost(finding.labels.back().span)) return;
  const syntax::Stmt& stmt = *update->syntax;
  const std::string target = outline.text(stmt.values.at(0)), value = outline.text(stmt.values.at(1));
  const auto rewrite = [&](const std::string& code) {
    found.push_back({{fmt::format("replace the assignment of line {} with `{}`", stmt.span.line, code),
                      outline.replace(update->begin, update->end, code)}});
  };
  rewrite(fmt::format("let updated = {}; sync; {} {} updated;", value, target, stmt.name.text));
  if (stmt.op == ir::Op::Add) rewrite(fmt::format("atomic_add({}, {});", target, value));
}

void wait_for_more(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  for (const auto& statement : outline.statements()) {
    if (!statement->is(StmtKind::Wait)) continue;
    const syntax::Expr& count = statement->syntax->values.at(0);
    if (count.kind == syntax::ExprKind::Integer && count.integer == 0) continue;
    found.push_back(change(outline, *statement, fmt::format("wait {};", one_less(outline, count))));
  }
  const Statement *later = outline.innermost(finding.span()), *earlier = outline.innermost(finding.labels.back().span);
  if (later && earlier && earlier->is(StmtKind::CopyAsync)) {
    found.push_back(
        {{"add `commit; wait 0;` " + site_text(outline, {later, false}), outline.before(*later, "commit; wait 0;")}});
  }
}

}  // namespace kv::fixes
