#include "language/frontend/returns.hpp"

#include <algorithm>
#include <iterator>

#include "language/frontend/limits.hpp"
#include "language/frontend/values.hpp"

namespace kv::frontend {
namespace {

bool may_return(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::Return || std::ranges::any_of(stmt.body, may_return) ||
         std::ranges::any_of(stmt.otherwise, may_return);
}

class ReturnRemover {
 public:
  explicit ReturnRemover(ir::Kernel& kernel) : kernel_(kernel) {}

  std::optional<ir::Span> run(std::vector<ir::Stmt>& body) {
    nest(body);
    if (flag_) {
      const ir::Span span = kernel_.symbols[*flag_].span;
      body.insert(body.begin(), {.kind = ir::StmtKind::Declare,
                                 .target = ir::Place{.symbol = *flag_, .span = span},
                                 .values = {constant(ir::Type::Bool, 0, span)},
                                 .span = span});
    }
    return obstacle_;
  }

 private:
  // Each early return puts the rest of its list one level down.
  struct Descent {
    Descent(int& counter, const ir::Span& span) : depth(counter) {
      if (++depth > kMaxExpandedDepth) throw LimitExceeded{{"this helper has too many early returns", span, ""}};
    }
    ~Descent() { --depth; }
    int& depth;
  };

  // Cuts off what follows `position`. A Free cannot leave the list that allocated its slot.
  std::vector<ir::Stmt> take_rest(std::vector<ir::Stmt>& list, std::vector<ir::Stmt>::iterator position) {
    std::vector<ir::Stmt> rest(std::make_move_iterator(position + 1), std::make_move_iterator(list.end()));
    list.erase(position + 1, list.end());
    std::vector<ir::SymbolId> allocated;
    for (const ir::Stmt& stmt : rest) {
      if (!stmt.target) continue;
      if (stmt.kind == ir::StmtKind::Allocate) allocated.push_back(stmt.target->symbol);
      if (stmt.kind == ir::StmtKind::Free && std::ranges::count(allocated, stmt.target->symbol) == 0) {
        obstacle_ = stmt.span;
      }
    }
    return rest;
  }

  // The end of `list` is the end of the helper.
  void nest(std::vector<ir::Stmt>& list) {
    const auto first = std::ranges::find_if(list, may_return);
    if (first == list.end()) return;
    const Descent descent(depth_, first->span);
    const bool last = first + 1 == list.end();
    if (first->kind == ir::StmtKind::Return) {
      list.erase(first, list.end());
    } else if (first->kind == ir::StmtKind::Block && last) {
      nest(first->body);
    } else if (first->kind == ir::StmtKind::If &&
               (last || always_leaves(first->body) || always_leaves(first->otherwise))) {
      std::vector<ir::Stmt> rest = take_rest(list, first);
      ir::Stmt& branch = list.back();
      std::vector<ir::Stmt>& open = always_leaves(branch.body) ? branch.otherwise : branch.body;
      append_scope(open, std::exchange(open, {}), branch.span);
      std::ranges::move(rest, std::back_inserter(open));
      nest(branch.body);
      nest(branch.otherwise);
    } else {
      guard(list, false);
    }
  }

  void guard(std::vector<ir::Stmt>& list, bool in_loop) {
    for (auto stmt = list.begin(); stmt != list.end(); ++stmt) {
      if (!may_return(*stmt)) continue;
      const ir::Span span = stmt->span;
      const Descent descent(depth_, span);
      if (stmt->kind == ir::StmtKind::Return) {
        list.erase(stmt, list.end());
        list.push_back(make_assign({.symbol = flag(span), .span = span}, constant(ir::Type::Bool, 1, span), span));
        if (in_loop) list.push_back({.kind = ir::StmtKind::Break, .span = span});
        return;
      }
      const bool loop = is_loop(*stmt);
      guard(stmt->body, in_loop || loop);
      guard(stmt->otherwise, in_loop);
      ir::Expr returned{.op = ir::Op::Read, .type = ir::Type::Bool, .symbol = flag(span), .span = span};
      if (in_loop) {
        if (loop) stmt = list.insert(stmt + 1, make_if(returned, {{.kind = ir::StmtKind::Break, .span = span}}, span));
        continue;
      }
      std::vector<ir::Stmt> rest = take_rest(list, stmt);
      guard(rest, false);
      if (!rest.empty())
        list.push_back(make_if(make(ir::Op::Not, ir::Type::Bool, span, returned), std::move(rest), span));
      return;
    }
  }

  ir::SymbolId flag(const ir::Span& span) {
    if (!flag_) {
      flag_ = static_cast<ir::SymbolId>(kernel_.symbols.size());
      kernel_.symbols.push_back({.name = "returned", .type = ir::Type::Bool, .span = span});
    }
    return *flag_;
  }

  ir::Kernel& kernel_;
  std::optional<ir::SymbolId> flag_;
  std::optional<ir::Span> obstacle_;
  int depth_ = 0;
};

}  // namespace

std::optional<ir::Span> remove_returns(ir::Kernel& kernel, std::vector<ir::Stmt>& body) {
  return ReturnRemover(kernel).run(body);
}

}  // namespace kv::frontend
