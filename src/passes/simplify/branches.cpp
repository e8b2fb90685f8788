#include <algorithm>

#include "passes/simplify/steps.hpp"

namespace kv::simplify {
namespace {

using rewrite::always_leaves;

bool is_only(const List& list, StmtKind kind) { return list.size() == 1 && list[0].kind == kind; }

bool sets_anywhere(const Stmt& stmt, SymbolId id) {
  const auto inside = [&](const Stmt& each) { return sets_anywhere(each, id); };
  return (stmt.target && stmt.target->symbol == id) || std::ranges::any_of(stmt.body, inside) ||
         std::ranges::any_of(stmt.otherwise, inside);
}

void swap_arms(Stmt& branch) {
  branch.values[0] = rewrite::negated(std::move(branch.values[0]));
  std::swap(branch.body, branch.otherwise);
}

Expr chosen(Expr condition, Expr then, Expr otherwise, const ir::Span& span) {
  const Type type = then.type;
  if (type != Type::Bool || (!is_constant(then) && !is_constant(otherwise))) {
    return rewrite::make(Op::Select, type, span, std::move(condition), std::move(then), std::move(otherwise));
  }
  if (!is_constant(otherwise) || (is_constant(then) && then.value != 0)) {
    const Op op = then.value != 0 ? Op::Or : Op::And;
    return rewrite::make(op, type, span, op == Op::Or ? std::move(condition) : rewrite::negated(std::move(condition)),
                         std::move(otherwise));
  }
  const Op op = otherwise.value != 0 ? Op::Or : Op::And;
  return rewrite::make(op, type, span, op == Op::And ? std::move(condition) : rewrite::negated(std::move(condition)),
                       std::move(then));
}

int depth_of(const Expr& expr) {
  int deepest = 0;
  for (const Expr& arg : expr.args) deepest = std::max(deepest, depth_of(arg));
  return deepest + 1;
}

// Removes a jump to where control goes anyway.
void drop_final(List& list, StmtKind jump) {
  if (list.empty()) return;
  if (list.back().kind == jump) {
    list.pop_back();
  } else if (list.back().kind == StmtKind::If) {
    drop_final(list.back().body, jump);
    drop_final(list.back().otherwise, jump);
  }
}

class Brancher {
 public:
  explicit Brancher(const ir::Kernel& kernel) : kernel_(kernel) {}

  void list(List& body) {
    List out;
    for (Stmt& stmt : body) {
      if (rewrite::is_loop(stmt)) drop_final(stmt.body, StmtKind::Continue);
      list(stmt.body);
      list(stmt.otherwise);
      if (stmt.kind == StmtKind::If) {
        branch(std::move(stmt), out);
      } else if (stmt.kind == StmtKind::Block) {
        rewrite::append_scope(out, std::move(stmt.body), stmt.span);
      } else if (stmt.kind == StmtKind::While && is_constant(stmt.values[0], 1)) {
        endless_loop(std::move(stmt), out);
      } else {
        out.push_back(std::move(stmt));
      }
      if (always_leaves(out)) break;
    }
    body = std::move(out);
  }

 private:
  static constexpr int kMaxNesting = 12;
  static constexpr size_t kLookBack = 16;

  // The end of a list that control can reach, and what a flag is there.
  struct End {
    List* list;
    bool flag;
  };

  // What the variable holds after the first `count` statements of the list, if that is plainly a constant.
  const Expr* constant_after(const List& body, size_t count, SymbolId id, const Expr* before) const {
    for (size_t i = count; i-- > 0;) {
      if (count - i > kLookBack) return nullptr;
      if (!sets_anywhere(body[i], id)) continue;
      return variable_set_by(kernel_, body[i]) == id && is_constant(body[i].values[0]) ? &body[i].values[0] : nullptr;
    }
    return before;
  }

  bool find_ends(List& body, SymbolId flag, const Expr* before, int depth, std::vector<End>& ends) const {
    if (always_leaves(body)) return true;
    if (depth > kMaxNesting || (depth > 0 && has_allocation(body))) return false;
    if (const Expr* known = constant_after(body, body.size(), flag, before)) {
      ends.push_back({&body, known->value != 0});
      return true;
    }
    if (body.empty() || body.back().kind != StmtKind::If) return false;
    const Expr* known = constant_after(body, body.size() - 1, flag, before);
    return find_ends(body.back().body, flag, known, depth + 1, ends) &&
           find_ends(body.back().otherwise, flag, known, depth + 1, ends);
  }

  // Moves the arms of `if flag` to the places that decide it. Only a jump is ever copied.
  bool thread(Stmt& stmt, List& out) const {
    const bool inverted = stmt.values[0].op == Op::Not;
    const Expr& flag = inverted ? stmt.values[0].args[0] : stmt.values[0];
    if (flag.op != Op::Read || !is_variable(kernel_.symbols[flag.symbol])) return false;
    std::vector<End> ends;
    if (has_allocation(stmt.body) || has_allocation(stmt.otherwise)) return false;
    if (!find_ends(out, flag.symbol, nullptr, 0, ends)) return false;
    const auto arm = [&](bool value) -> List& { return value != inverted ? stmt.body : stmt.otherwise; };
    const auto is_small = [](const List& body) { return body.empty() || (body.size() == 1 && is_jump(body[0])); };
    for (const bool value : {false, true}) {
      if (!is_small(arm(value)) && std::ranges::count(ends, value, &End::flag) > 1) return false;
    }
    for (const End& end : ends) {
      List moved = is_small(arm(end.flag)) ? arm(end.flag) : std::move(arm(end.flag));
      std::ranges::move(moved, std::back_inserter(*end.list));
    }
    return true;
  }

  // `if c { x = a; } else { x = b; }` is `x = c ? a : b`, and b may be the constant that x already holds.
  bool convert_to_selection(Stmt& stmt, List& out) const {
    const SymbolId id = is_only(stmt.body, StmtKind::Assign) ? variable_set_by(kernel_, stmt.body[0]) : -1;
    if (id < 0) return false;
    const bool sets_both = is_only(stmt.otherwise, StmtKind::Assign) && stmt.otherwise[0].target->symbol == id;
    if (!sets_both && !stmt.otherwise.empty()) return false;
    const Expr* other = sets_both ? &stmt.otherwise[0].values[0] : constant_after(out, out.size(), id, nullptr);
    Expr& then = stmt.body[0].values[0];
    if (other == nullptr || std::max(depth_of(*other), depth_of(then)) > kMaxNesting) return false;
    then = chosen(std::move(stmt.values[0]), std::move(then), *other, stmt.span);
    out.push_back(std::move(stmt.body[0]));
    return true;
  }

  void branch(Stmt stmt, List& out) const {
    if (is_constant(stmt.values[0])) {
      return rewrite::append_scope(out, std::move(stmt.values[0].value != 0 ? stmt.body : stmt.otherwise), stmt.span);
    }
    if (thread(stmt, out)) return;
    const bool guards = always_leaves(stmt.otherwise) && (!always_leaves(stmt.body) || stmt.otherwise.size() == 1);
    if (guards || (stmt.body.empty() && !stmt.otherwise.empty())) swap_arms(stmt);
    if (convert_to_selection(stmt, out)) return;
    List rest;
    if (always_leaves(stmt.body)) rest = std::exchange(stmt.otherwise, {});
    if (stmt.otherwise.empty() && is_only(stmt.body, StmtKind::If) && stmt.body[0].otherwise.empty() &&
        depth_of(stmt.body[0].values[0]) <= kMaxNesting) {
      Stmt inner = std::move(stmt.body[0]);
      stmt.values[0] =
          rewrite::make(Op::And, Type::Bool, stmt.span, std::move(stmt.values[0]), std::move(inner.values[0]));
      stmt.body = std::move(inner.body);
    }
    const ir::Span span = stmt.span;
    out.push_back(std::move(stmt));
    rewrite::append_scope(out, std::move(rest), span);
  }

  // A test that starts the body becomes the condition. What its arm assigns follows the loop, if that is the only way
  // out.
  void endless_loop(Stmt stmt, List& out) const {
    List after;
    if (!stmt.body.empty() && stmt.body[0].kind == StmtKind::If && stmt.body[0].otherwise.empty() &&
        !stmt.body[0].body.empty() && stmt.body[0].body.back().kind == StmtKind::Break) {
      List& arm = stmt.body[0].body;
      Stmt jump = std::move(arm.back());
      arm.pop_back();
      const auto sets_variable = [&](const Stmt& each) { return variable_set_by(kernel_, each) >= 0; };
      if (arm.empty() ||
          (std::ranges::all_of(arm, sets_variable) && !rewrite::has_loop_exit(stmt.body, StmtKind::Break))) {
        after = std::move(arm);
        stmt.values[0] = rewrite::negated(std::move(stmt.body[0].values[0]));
        stmt.body.erase(stmt.body.begin());
      } else {
        arm.push_back(std::move(jump));
      }
    }
    out.push_back(std::move(stmt));
    std::ranges::move(after, std::back_inserter(out));
  }

  const ir::Kernel& kernel_;
};

}  // namespace

void tidy_branches(ir::Kernel& kernel) {
  Brancher(kernel).list(kernel.body);
  drop_final(kernel.body, StmtKind::Return);
}

}  // namespace kv::simplify
