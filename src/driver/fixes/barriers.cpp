// Edits that order accesses.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "driver/fixes/candidates.hpp"

namespace kv::fixes {
namespace {

using syntax::StmtKind;

constexpr size_t kPairedSites = 4;

// The statements that order nothing where they are skipped; empty for any other.
std::string ordering_code(const Statement& statement) {
  if (statement.is(StmtKind::Sync)) return "sync;";
  if (statement.is(StmtKind::WarpSync)) return "warp_sync;";
  return statement.is(StmtKind::Commit) ? "commit;" : "";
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

void hoist(const Outline& outline, const Statement& barrier, Candidates& found) {
  const Statement& branch = *barrier.parent;
  const std::vector<syntax::Stmt>& body = branch.syntax->body;
  const std::string code = ordering_code(barrier);
  const std::string description =
      fmt::format("move the `{}` of line {} out of its `if`", code, outline.line(barrier.begin));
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

struct BarrierSite {
  const Statement* statement;
  bool is_after;
};

// Between the two accesses, and then around them, for the next iteration. Outer loops come first, being cheaper.
std::vector<BarrierSite> barrier_sites(const Outline& outline, const Diagnostic& finding) {
  std::vector<BarrierSite> sites;
  const auto around = [&](const Label& label, bool is_after) {
    for (const Statement* at = outline.innermost(label.span); at; at = at->parent) {
      const auto same = [&](const BarrierSite& site) { return site.statement == at && site.is_after == is_after; };
      if (std::ranges::none_of(sites, same)) sites.push_back({at, is_after});
    }
  };
  const Label &later = finding.labels.front(), &earlier = finding.labels.back();
  if (finding.labels.size() > 1) around(earlier, true);
  around(later, false);
  around(later, true);
  around(earlier, false);
  // An access inside a helper may need its barrier at the call.
  const Statement* place = outline.innermost(later.span);
  for (const auto& statement : outline.statements()) {
    if ((!place || place->in_helper) && statement->is(StmtKind::Call)) sites.push_back({statement.get(), true});
  }
  std::ranges::stable_sort(sites, {}, [](const BarrierSite& site) { return site.statement->loop_depth; });
  return sites;
}

std::string site_text(const Outline& outline, const BarrierSite& site) {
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

Edits site_edits(const Outline& outline, const BarrierSite& site) {
  return site.is_after ? outline.after(*site.statement, "sync;") : outline.before(*site.statement, "sync;");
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
    if (!ordering_code(*statement).empty()) hoist(outline, *statement, found);
    const syntax::Stmt& branch = *statement->parent->syntax;
    const bool only_returns = statement->is(StmtKind::Return) && branch.body.size() == 1 && branch.otherwise.empty();
    if (only_returns && finding.code == Property::Barrier) {
      found.push_back({{fmt::format("remove the early return of line {}", outline.line(statement->begin)),
                        outline.remove(*statement->parent)}});
    }
  }
}

void add_barriers(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const std::vector<BarrierSite> sites = barrier_sites(outline, finding);
  for (const BarrierSite& site : sites) {
    found.push_back({{"add `sync;` " + site_text(outline, site), site_edits(outline, site)}});
  }
  // A loop that writes and then reads needs two.
  const Statement* place = outline.innermost(finding.span());
  std::vector<BarrierSite> paired;
  for (const BarrierSite& site : sites) {
    if (place && site.is_after && site.statement->loop_depth > 0 && paired.size() < kPairedSites)
      paired.push_back(site);
  }
  std::ranges::sort(paired, {}, [](const BarrierSite& site) { return site.statement->end; });
  for (auto first = paired.begin(); first != paired.end(); ++first) {
    for (auto second = first + 1; second != paired.end(); ++second) {
      found.push_back({{fmt::format("add `sync;` {} and {}", site_text(outline, *first), site_text(outline, *second)),
                        site_edits(outline, *first) + site_edits(outline, *second)}});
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
    const std::string code = fmt::format("wait {};", one_less(outline, count));
    found.push_back({{fmt::format("change line {} to `{}`", outline.line(statement->begin), code),
                      outline.replace(statement->begin, statement->end, code)}});
  }
  const Statement *later = outline.innermost(finding.span()), *earlier = outline.innermost(finding.labels.back().span);
  if (later && earlier && earlier->is(StmtKind::CopyAsync)) {
    found.push_back(
        {{"add `commit; wait 0;` " + site_text(outline, {later, false}), outline.before(*later, "commit; wait 0;")}});
  }
}

}  // namespace kv::fixes
