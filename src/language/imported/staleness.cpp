#include "language/imported/staleness.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "language/imported/binding.hpp"

namespace kv::imported {
namespace {

using Sought = std::function<bool(const ir::Stmt&)>;

bool is_barrier(const ir::Stmt& stmt) { return stmt.kind == ir::StmtKind::Sync || stmt.kind == ir::StmtKind::WarpSync; }

// Finds a statement that may come after a write to a buffer.
class Succession {
 public:
  // A read that takes its buffer to be constant may also sink below a barrier.
  Succession(const ir::Kernel& kernel, ir::SymbolId written, bool may_sink, Sought is_sought)
      : kernel_(kernel), written_(written), is_sought_(std::move(is_sought)) {
    // A barrier is one statement for all its threads, but a release and an acquire may stand anywhere.
    bool hands_over = false;
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
      hands_over = hands_over || stmt.kind == ir::StmtKind::Await || stmt.kind == ir::StmtKind::NamedSync ||
                   (may_sink && is_barrier(stmt)) || ir::effects(kernel, stmt).ordering != ir::Ordering::Relaxed;
    });
    follow(kernel.body, hands_over);
  }

  std::optional<ir::Span> place;

 private:
  // Gives whether it may have been written by the end.
  bool follow(const std::vector<ir::Stmt>& body, bool is_written) {
    for (const ir::Stmt& stmt : body) {
      const bool repeats = stmt.kind != ir::StmtKind::If && stmt.kind != ir::StmtKind::Block;
      if (repeats && !is_written) is_written = changed_symbols(kernel_, stmt.body).contains(written_);
      if (is_written && !place && is_sought_(stmt)) place = stmt.span;
      const bool in_body = follow(stmt.body, is_written), otherwise = follow(stmt.otherwise, is_written);
      is_written = in_body || otherwise || std::ranges::count(ir::written_symbols(kernel_, stmt), written_) > 0;
    }
    return is_written;
  }

  const ir::Kernel& kernel_;
  ir::SymbolId written_;
  Sought is_sought_;
};

// Without the statements inside it.
bool touches(const ir::Stmt& stmt, ir::SymbolId buffer, bool counts_target) {
  ir::Stmt own{.kind = stmt.kind, .sources = stmt.sources, .values = stmt.values};
  if (counts_target) own.target = stmt.target;
  return used_symbols({own}).contains(buffer);
}

std::optional<Diagnostic> stale_access(const Frame& frame, ir::SymbolId written, ir::SymbolId used) {
  const lifted::Origin &first = *frame.origin(written), &second = *frame.origin(used);
  const bool is_restricted = written != used && (first.is_restricted || second.is_restricted);
  if (!frame.written.contains(written) || (second.cached_reads.empty() && !is_restricted)) return std::nullopt;
  const std::optional<ir::Span> place =
      Succession(frame.kernel, written, !is_restricted, [&](const ir::Stmt& stmt) {
        return (is_restricted || second.cached_reads.contains(stmt.span)) && touches(stmt, used, is_restricted);
      }).place;
  if (!place) return std::nullopt;
  if (is_restricted) {
    Diagnostic found = obstacle_at(*place, fmt::format("this use of `{}` may miss a write through `{}`, since they may "
                                                       "overlap although one is `__restrict__`",
                                                       second.name, first.name));
    found.help = "take out `__restrict__`, or state extents that keep them apart";
    return found;
  }
  Diagnostic found = obstacle_at(*place, fmt::format("`{}` is read as if it were constant, and this may come after a "
                                                     "write through `{}`",
                                                     second.name, first.name));
  found.help =
      "use a plain load. nvcc may move `__ldg`, `ld.nc`, `__ldcs` on halves, and any `asm` that is not `volatile`";
  return found;
}

}  // namespace

std::optional<Diagnostic> find_stale_access(const Frame& frame,
                                            const std::vector<std::vector<ir::SymbolId>>& overlapping) {
  if (!frame.checks(Property::Race)) return std::nullopt;
  std::vector<std::vector<ir::SymbolId>> groups = overlapping;
  for (const auto& entry : frame.source.lifted.origins) groups.push_back({entry.first});
  for (const std::vector<ir::SymbolId>& group : groups) {
    for (const ir::SymbolId written : group) {
      for (const ir::SymbolId used : group) {
        if (std::optional<Diagnostic> found = stale_access(frame, written, used)) return found;
      }
    }
  }
  return std::nullopt;
}

}  // namespace kv::imported
