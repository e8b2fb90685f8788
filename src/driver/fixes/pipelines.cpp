// Edits that give a pipeline a fence or a wait that it lacks.
#include <fmt/format.h>

#include "checker/ir/asynchronous.hpp"
#include "driver/fixes/candidates.hpp"

namespace kv::fixes {
namespace {

// Beside the statement, or beside the one around it.
void add_near(const Outline& outline, const Statement* statement, bool is_after, const std::string& code,
              Candidates& found) {
  for (int level = 0; statement != nullptr && level < 3; ++level, statement = statement->parent) {
    found.push_back({{fmt::format("add `{}` {} line {}", code, is_after ? "after" : "before",
                                  outline.line(is_after ? statement->end : statement->begin)),
                      is_after ? outline.after(*statement, code) : outline.before(*statement, code)}});
  }
}

void wait_for_more_groups(const Outline& outline, Candidates& found) {
  for (const auto& statement : outline.statements()) {
    if (!statement->is(syntax::StmtKind::Call)) continue;
    const syntax::Expr& call = statement->syntax->values.at(0);
    const std::string& name = call.name.text;
    if ((name != "wgmma_wait" && name != "bulk_wait" && name != "bulk_wait_read") || call.args.size() != 1) continue;
    const auto change = [&](const std::string& code) {
      found.push_back({{fmt::format("change the wait of line {} to `{}`", call.span.line, code),
                        outline.replace(statement->begin, statement->end, code)}});
    };
    const syntax::Expr& count = call.args[0];
    if (count.kind != syntax::ExprKind::Integer) change(fmt::format("{}({} - 1);", name, outline.operand(count)));
    if (count.integer > 0) change(fmt::format("{}({});", name, Integer(count.integer - 1).get_str()));
    if (name == "bulk_wait_read") change(fmt::format("bulk_wait({});", outline.text(count)));
  }
}

}  // namespace

void order_engines(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  if (!ir::is_pipelined(outline.compiled())) return;
  const Statement *later = outline.innermost(finding.span()), *earlier = outline.innermost(finding.labels.back().span);
  const ir::Space space = finding.symbol < 0 ? ir::Space::Local : outline.compiled().symbols.at(finding.symbol).space;
  wait_for_more_groups(outline, found);
  if (space == ir::Space::Local) {
    for (const char* code : {"wgmma_fence();", "wgmma_wait(0);"}) add_near(outline, later, false, code, found);
    return;
  }
  for (const char* code : {space == ir::Space::Slot ? "proxy_fence();" : "proxy_fence_global();", "warp_sync;"})
    add_near(outline, earlier, true, code, found);
}

void wait_before_the_end(const Outline& outline, const Diagnostic& /*finding*/, Candidates& found) {
  if (!ir::is_pipelined(outline.compiled()) || outline.kernel().body.empty()) return;
  for (const auto& statement : outline.statements()) {
    if (statement->syntax != &outline.kernel().body.back()) continue;
    for (const char* code : {"bulk_wait_read(0);", "cluster_sync();"})
      add_near(outline, statement.get(), true, code, found);
  }
}

}  // namespace kv::fixes
