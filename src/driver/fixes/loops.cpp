// Edits for a loop that is not proved to end.
#include <fmt/format.h>

#include "driver/fixes/candidates.hpp"

namespace kv::fixes {

// A loop that was seen to hang has a fault, which the mark would only hide.
void mark_unbounded(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const Statement* loop = outline.innermost(finding.span());
  if (finding.kind != Diagnostic::Kind::Unknown || loop == nullptr || !loop->is(syntax::StmtKind::While) ||
      loop->syntax->measure)
    return;
  found.push_back(
      {{fmt::format("mark the loop at line {} `unbounded`, so that it is not claimed to end", finding.span().line),
        outline.insert(outline.end(loop->syntax->values[0].span), " unbounded")}});
}

}  // namespace kv::fixes
