// Widens an overflowing computation to i64, and with it everything that its result meets.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "driver/fixes/candidates.hpp"

namespace kv::fixes {
namespace {

using syntax::ExprKind;
using syntax::StmtKind;
using Operands = std::vector<const syntax::Expr*>;

// Values that must all have one type, and the variable that takes it from them.
struct TypeGroup {
  Operands leaves;
  std::vector<ir::Span> spans;  // of every node
  const syntax::Stmt* declaration = nullptr;
  bool multiplies = false;
};

bool is_comparison(ir::Op op) { return op >= ir::Op::Equal && op <= ir::Op::GreaterEqual; }

class Widener {
 public:
  explicit Widener(const Outline& outline) : outline_(outline) {
    for (const auto& statement : outline.statements()) {
      const syntax::Stmt& stmt = *statement->syntax;
      if (stmt.kind == StmtKind::Assert) continue;  // it is exact already
      const bool declares = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Var || stmt.kind == StmtKind::For;
      Operands values;
      for (const syntax::Expr& value : stmt.values) values.push_back(&value);
      add_group(values, declares ? &stmt : nullptr);
      if (stmt.kind == StmtKind::Assign) groups_.back().spans.push_back(stmt.span);
    }
  }

  const std::vector<TypeGroup>& groups() const { return groups_; }

  Edits widen(std::set<const TypeGroup*> wide) const {
    std::set<std::string> names;
    for (size_t known = 0; known != wide.size();) {
      known = wide.size();
      for (const TypeGroup* group : wide) {
        if (group->declaration) names.insert(group->declaration->name.text);
        for (const syntax::Expr* leaf : group->leaves) {
          if (is_variable(*leaf)) names.insert(leaf->name.text);
        }
      }
      for (const TypeGroup& group : groups_) {
        const auto is_wide = [&](const syntax::Expr* leaf) { return is_named(*leaf, names); };
        if (std::ranges::any_of(group.leaves, is_wide) ||
            (group.declaration && names.contains(group.declaration->name.text))) {
          wide.insert(&group);
        }
      }
    }
    Edits edits;
    for (const TypeGroup& group : groups_) {
      if (wide.contains(&group)) edits = edits + conversions(group, names);
    }
    return edits;
  }

 private:
  static bool is_named(const syntax::Expr& leaf, const std::set<std::string>& names) {
    return leaf.kind == ExprKind::Name && names.contains(leaf.name.text);
  }

  // A `var` may be assigned the wide value, so it has to become wide itself.
  bool is_variable(const syntax::Expr& leaf) const {
    return leaf.kind == ExprKind::Name && std::ranges::any_of(outline_.statements(), [&](const auto& statement) {
             return statement->is(StmtKind::Var) && statement->syntax->name.text == leaf.name.text;
           });
  }

  Edits conversions(const TypeGroup& group, const std::set<std::string>& names) const {
    const auto convert = [&](const syntax::Expr& leaf) {
      return outline_.insert(outline_.begin(leaf.span), "i64(") + outline_.insert(outline_.end(leaf.span), ")");
    };
    Edits edits;
    bool is_typed = false;
    for (const syntax::Expr* leaf : group.leaves) {
      if (leaf->kind == ExprKind::Integer || (leaf->kind == ExprKind::Name && outline_.is_constant(leaf->name.text)))
        continue;
      is_typed = true;
      const bool is_converted = leaf->kind == ExprKind::Call && leaf->name.text == "i64";
      if (!is_named(*leaf, names) && !is_converted) edits = edits + convert(*leaf);
    }
    if (!group.declaration) return edits;
    if (const std::optional<syntax::Type>& type = group.declaration->type) {
      return edits + outline_.replace(outline_.begin(type->name.span), outline_.end(type->name.span), "i64");
    }
    return is_typed || group.leaves.empty() ? edits : convert(*group.leaves.front());
  }

  void add_group(const Operands& values, const syntax::Stmt* declaration) {
    TypeGroup group{.declaration = declaration};
    for (const syntax::Expr* value : values) collect(*value, group);
    groups_.push_back(std::move(group));
  }

  void collect(const syntax::Expr& expr, TypeGroup& group) {
    group.spans.push_back(expr.span);
    const bool is_operator = expr.kind == ExprKind::Binary || expr.kind == ExprKind::Unary;
    const bool is_logic = is_operator && (expr.op == ir::Op::And || expr.op == ir::Op::Or || expr.op == ir::Op::Not);
    const std::string& word = expr.name.text;
    if (is_operator && is_comparison(expr.op)) {
      add_group({&expr.args[0], &expr.args[1]}, nullptr);
    } else if (expr.kind == ExprKind::Select) {
      add_group({&expr.args[0]}, nullptr);
      collect(expr.args[1], group);
      collect(expr.args[2], group);
    } else if ((is_operator && !is_logic) || (expr.kind == ExprKind::Call && (word == "min" || word == "max" ||
                                                                              word == "abs" || word == "ceil_div"))) {
      group.multiplies |= expr.op == ir::Op::Multiply;
      for (const syntax::Expr& argument : expr.args) collect(argument, group);
    } else {
      if (!is_logic) group.leaves.push_back(&expr);
      if (expr.kind == ExprKind::Member) return;
      for (const syntax::Expr& argument : expr.args) add_group({&argument}, nullptr);
    }
  }

  const Outline& outline_;
  std::vector<TypeGroup> groups_;
};

}  // namespace

void widen_to_i64(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const Widener widener(outline);
  const TypeGroup* faulty = nullptr;
  int tightest = std::numeric_limits<int>::max();
  for (const TypeGroup& group : widener.groups()) {
    for (const ir::Span& span : group.spans) {
      if (!covers(span, finding.span()) || span.length >= tightest) continue;
      faulty = &group;
      tightest = span.length;
    }
  }
  if (!faulty) return;
  const int line = finding.span().line;
  const Edits alone = widener.widen({faulty});
  found.push_back({{fmt::format("widen the arithmetic of line {} to i64", line), alone}});

  // Flat indices tend to overflow together.
  std::set<const TypeGroup*> all = {faulty};
  const auto is_size = [&](const syntax::Expr* leaf) {
    return std::ranges::any_of(outline.compiled().symbols, [&](const ir::Symbol& symbol) {
      const bool is_argument = symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar;
      return is_argument && symbol.type == ir::Type::I32 && symbol.name == leaf->name.text;
    });
  };
  for (const TypeGroup& group : widener.groups()) {
    if (group.multiplies && std::ranges::any_of(group.leaves, is_size)) all.insert(&group);
  }
  const Edits together = widener.widen(all);
  if (together.size() != alone.size()) {
    found.push_back(
        {{fmt::format("widen the arithmetic of line {}, and every product with a size, to i64", line), together}});
  }
}

}  // namespace kv::fixes
