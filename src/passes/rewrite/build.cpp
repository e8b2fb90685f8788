#include "passes/rewrite/build.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"

namespace kv::rewrite {
namespace {

using ir::Op;

std::optional<bool> float_comparison(const ir::Expr& expr) {
  const double a = float_of(expr.args.front()), b = float_of(expr.args.back());
  if (expr.op == Op::Equal) return a == b;
  if (expr.op == Op::NotEqual) return a != b;
  if (expr.op == Op::Less) return a < b;
  if (expr.op == Op::LessEqual) return a <= b;
  if (expr.op == Op::Greater) return a > b;
  if (expr.op == Op::GreaterEqual) return a >= b;
  if (expr.op == Op::Convert) return a != 0;
  return std::nullopt;
}

std::optional<ir::Expr> float_result(const ir::Expr& expr) {
  const ir::Expr& a = expr.args.front();
  if (expr.op == Op::Negate && !std::isnan(float_of(a))) return float_constant(expr.type, -float_of(a), expr.span);
  if (expr.op != Op::Convert || ir::is_float(a.type) || abs(a.value) > Integer(1) << 53) return std::nullopt;
  return float_constant(expr.type, a.value.get_d(), expr.span);
}

// All operands are constants.
std::optional<ir::Expr> evaluated(const ir::Expr& expr) {
  if (ir::is_float(expr.type)) return float_result(expr);
  const ir::Expr& first = expr.args.front();
  std::optional<Integer> result;
  if (!ir::is_float(first.type)) {
    result = ir::integer_result(expr.op, expr.type, first.value, expr.args.back().value);
  } else if (expr.type == ir::Type::Bool) {
    if (const std::optional<bool> truth = float_comparison(expr)) result = *truth ? 1 : 0;
  } else if (expr.op == Op::Convert && std::isfinite(float_of(first))) {
    result = std::clamp(Integer(float_of(first)), ir::lowest(expr.type), ir::highest(expr.type));
  }
  if (!result || !fits(*result, expr.type)) return std::nullopt;
  return constant(expr.type, *result, expr.span);
}

// The operand that is the whole result, as in `x + 0` and `false && x`.
std::optional<size_t> deciding_operand(const ir::Expr& expr) {
  const Op op = expr.op;
  const ir::Expr &a = expr.args.front(), &b = expr.args.back();
  if (op == Op::Select && is_constant(a)) return a.value != 0 ? 1 : 2;
  if (op == Op::Convert && a.type == expr.type) return 0;
  if (op == Op::And || op == Op::Or) {
    const int neutral = op == Op::And ? 1 : 0;
    if (is_constant(a)) return a.value == neutral ? 1 : 0;
    if (is_constant(b, neutral)) return 0;
  }
  if (!ir::is_integer(expr.type)) return std::nullopt;
  if ((op == Op::Add || op == Op::Subtract) && is_constant(b, 0)) return 0;
  if ((op == Op::Multiply || op == Op::Divide) && is_constant(b, 1)) return 0;
  if ((op == Op::Add && is_constant(a, 0)) || (op == Op::Multiply && is_constant(a, 1))) return 1;
  return std::nullopt;
}

}  // namespace

ir::Expr constant(ir::Type type, Integer value, const ir::Span& span) {
  return {.type = type, .value = std::move(value), .span = span};
}

ir::Expr float_constant(ir::Type type, double value, const ir::Span& span) {
  return constant(type, Integer(static_cast<unsigned long>(ir::float_bits(type, value))), span);
}

double float_of(const ir::Expr& constant) { return ir::float_value(constant.type, constant.value.get_ui()); }

bool fits(const Integer& value, ir::Type type) {
  if (type == ir::Type::Exact) return mpz_sizeinbase(value.get_mpz_t(), 2) <= ir::kMaxConstantBits;
  return value >= ir::lowest(type) && value <= ir::highest(type);
}

bool same(const ir::Expr& a, const ir::Expr& b) {
  return a.op == b.op && a.type == b.type && a.value == b.value && a.symbol == b.symbol &&
         std::ranges::equal(a.args, b.args, same);
}

ir::Expr fold(ir::Expr expr) {
  if (expr.args.empty() || expr.op == Op::Read) return expr;
  if (std::ranges::all_of(expr.args, [](const ir::Expr& arg) { return is_constant(arg); })) {
    if (std::optional<ir::Expr> result = evaluated(expr)) return std::move(*result);
  }
  if (const std::optional<size_t> operand = deciding_operand(expr)) return std::move(expr.args[*operand]);
  return expr;
}

ir::Expr convert(ir::Expr expr, ir::Type type) {
  const ir::Span span = expr.span;
  return make(Op::Convert, type, span, std::move(expr));
}

ir::Expr negated(ir::Expr condition) {
  constexpr auto kOpposites = std::to_array<std::pair<Op, Op>>(
      {{Op::Equal, Op::NotEqual}, {Op::Less, Op::GreaterEqual}, {Op::Greater, Op::LessEqual}});
  if (condition.op == Op::Not) return std::move(condition.args[0]);
  for (const auto& [one, other] : kOpposites) {
    if (condition.op != one && condition.op != other) continue;
    if (one != Op::Equal && ir::is_float(condition.args[0].type)) break;  // with a NaN, neither holds
    condition.op = condition.op == one ? other : one;
    return condition;
  }
  const ir::Span span = condition.span;
  return make(Op::Not, ir::Type::Bool, span, std::move(condition));
}

ir::Stmt make_if(ir::Expr condition, std::vector<ir::Stmt> body, const ir::Span& span) {
  return {.kind = ir::StmtKind::If,
          .values = list_of<ir::Expr>(std::move(condition)),
          .body = std::move(body),
          .span = span};
}

ir::Stmt make_assign(ir::Place target, ir::Expr value, const ir::Span& span) {
  return {.kind = ir::StmtKind::Assign,
          .target = std::move(target),
          .values = list_of<ir::Expr>(std::move(value)),
          .span = span};
}

bool always_leaves(const std::vector<ir::Stmt>& body) {
  using enum ir::StmtKind;
  if (body.empty()) return false;
  const ir::Stmt& last = body.back();
  if (last.kind == Block) return always_leaves(last.body);
  if (last.kind == If) return always_leaves(last.body) && always_leaves(last.otherwise);
  if (last.kind == While) return is_constant(last.values[0], 1) && !has_loop_exit(last.body, Break);
  return last.kind == Break || last.kind == Continue || last.kind == Return;
}

bool has_loop_exit(const std::vector<ir::Stmt>& body, ir::StmtKind kind) {
  return std::ranges::any_of(body, [&](const ir::Stmt& stmt) {
    if (is_loop(stmt)) return false;
    return stmt.kind == kind || has_loop_exit(stmt.body, kind) || has_loop_exit(stmt.otherwise, kind);
  });
}

void append_scope(std::vector<ir::Stmt>& list, std::vector<ir::Stmt> body, const ir::Span& span) {
  if (std::ranges::find(body, ir::StmtKind::Allocate, &ir::Stmt::kind) == body.end()) {
    std::ranges::move(body, std::back_inserter(list));
  } else {
    list.push_back({.kind = ir::StmtKind::Block, .body = std::move(body), .span = span});
  }
}

void mark_unbounded(std::vector<ir::Stmt>& body, const std::function<bool(const ir::Stmt&)>& is_chosen) {
  for (ir::Stmt& stmt : body) {
    if (ir::must_end(stmt) && is_chosen(stmt)) stmt.mode = ir::Mode::Unbounded;
    mark_unbounded(stmt.body, is_chosen);
    mark_unbounded(stmt.otherwise, is_chosen);
  }
}

}  // namespace kv::rewrite
