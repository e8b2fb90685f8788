#include <algorithm>

#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::frontend {
namespace {

// Whether it reads a buffer that the kernel may write, as the kernel leaves it.
bool reads_results(const ir::Kernel& kernel, const ir::Expr& expr) {
  if (expr.op == ir::Op::Old) return false;
  if (expr.op == ir::Op::Read && kernel.symbols[expr.symbol].direction != ir::Direction::In) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return reads_results(kernel, arg); });
}

// An `old` around a part that reads results makes it another expression.
bool always_evaluates(const ir::Expr& expr, const ir::Expr& part, bool through_old) {
  if (same(expr, part)) return true;
  const auto in = [&](size_t i) { return always_evaluates(expr.args[i], part, through_old); };
  if (expr.op == ir::Op::Old) return through_old && in(0);
  if (expr.op == ir::Op::And || expr.op == ir::Op::Or) return in(0);
  if (expr.op == ir::Op::Select) return in(0) || (in(1) && in(2));
  if (ir::is_binder(expr.op)) return in(0) || in(1);
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return always_evaluates(arg, part, through_old); });
}

}  // namespace

ir::Expr Lowering::specification(const syntax::Expr& expr, Context context, ir::Type type) {
  const Override inside = types_.enter(context);
  return types_.coerce(scalar(expr), type);
}

int64_t Lowering::constant_in(const syntax::Expr& expr, int64_t lowest, int64_t highest, std::string_view role) {
  const ir::Expr result = specification(expr, Context::Assertion, ir::Type::Exact);
  if (!is_constant(result)) {
    bool closed = true;
    ir::walk(result, [&](const ir::Expr& part) { closed = closed && (is_constant(part) || !part.args.empty()); });
    fail_configuration(expr.span, fmt::format("{} must be known at compile time", role),
                       closed ? "this one divides by zero or shifts too far"
                              : "use literals, constants and the kernel's `<...>` parameters");
  }
  if (result.value < lowest || result.value > highest) {
    fail_configuration(
        expr.span, fmt::format("{} must be {} {}, and this is {}", role, result.value < lowest ? "at least" : "at most",
                               result.value < lowest ? lowest : highest, result.value.get_str()));
  }
  return result.value.get_si();
}

Value Lowering::quantifier(const syntax::Expr& expr) {
  const bool sums = expr.kind == syntax::ExprKind::Sum, folds = expr.kind != syntax::ExprKind::Forall;
  const bool is_maximum = expr.kind == syntax::ExprKind::Greatest;
  const std::string_view extreme = is_maximum ? "max" : "min";
  if (sums && types_.context() != Context::Postcondition) {
    fail_configuration(expr.span, "`sum` is allowed only in `ensures`", "in code, add up in a `for` loop");
  }
  if (folds && types_.context() != Context::Postcondition) {
    fail_configuration(expr.span, fmt::format("`{}` over a range is allowed only in `ensures`", extreme),
                       "in code, use a `for` loop");
  }
  if (!types_.exact()) {
    fail_configuration(expr.span, "`forall` is allowed only in a contract, an `assert` or an `invariant`",
                       "in code, use a `for` loop");
  }
  ir::Expr result{.op = sums ? ir::Op::Sum : ir::Op::Forall, .span = expr.span};
  if (folds && !sums) result.op = is_maximum ? ir::Op::Greatest : ir::Op::Least;
  for (size_t i = 0; i < 2; ++i) result.args.push_back(types_.coerce(scalar(expr.args[i]), ir::Type::Exact));
  const Scope scope(scopes_);
  result.symbol = out_.add_symbol(
      {.name = expr.name.text, .space = ir::Space::Bound, .type = ir::Type::Exact, .span = expr.name.span});
  scopes_.bind(
      expr.name, "",
      value_binding({{.op = ir::Op::Read, .type = ir::Type::Exact, .symbol = result.symbol, .span = expr.name.span}}));
  result.args.push_back(folds ? types_.settle(scalar(expr.args[2])) : condition(expr.args[2]));
  result.type = result.args[2].type;
  if (sums && result.type == ir::Type::Bool) {
    fail(expr.args[2].span, "`sum` needs numbers, and this is bool", "to count, write `c ? 1 : 0`");
  }
  if (folds && !sums && !ir::is_float(result.type)) {
    fail(expr.args[2].span, fmt::format("`{}` over a range needs floats", extreme),
         "bound integers with `forall`, as in `forall k in 0..N: Y[0] >= X[k]`");
  }
  return {std::move(result)};
}

Value Lowering::old(const syntax::Expr& call) {
  if (types_.context() != Context::Postcondition) fail_configuration(call.span, "`old` is allowed only in `ensures`");
  need_arity(call, 1);
  if (scopes_.at_launch()) return {types_.settle(scalar(call.args[0]))};
  carried_.clear();
  const Override inside = scopes_.enter_old();
  ir::Expr result = types_.settle(scalar(call.args[0]));
  const ir::Type type = result.type;
  if (!carried_.empty() && !reads_results(kernel_, result)) {
    return {replaced(result, [&](const ir::Expr& part) {
      const auto found = carried_.find(part.symbol);
      return found == carried_.end() ? std::nullopt : std::optional(found->second);
    })};
  }
  result = make(ir::Op::Old, type, call.span, std::move(result));
  // A range of one value is the IR's way to name it outside the Old.
  for (const auto& [variable, index] : carried_) {
    budget_.charge_copy(index, call.span);
    ir::Expr next = make(ir::Op::Add, ir::Type::Exact, call.span, index, constant(ir::Type::Exact, 1, call.span));
    result = {type == ir::Type::Bool ? ir::Op::Forall : ir::Op::Sum,
              type,
              list_of<ir::Expr>(index, std::move(next), std::move(result)),
              0,
              variable,
              call.span};
  }
  return {std::move(result)};
}

// An index of a helper's argument was computed at the call, so `old` inside the helper must not reach it.
ir::Expr Lowering::carried_into_old(ir::Expr index) {
  if (!reads_results(kernel_, index)) return index;
  const ir::Span span = index.span;
  const ir::SymbolId variable =
      out_.add_symbol({.name = "index", .space = ir::Space::Bound, .type = ir::Type::Exact, .span = span});
  carried_[variable] = std::move(index);
  return {.op = ir::Op::Read, .type = ir::Type::Exact, .symbol = variable, .span = span};
}

void Lowering::need_launch_value(const ir::Expr& value, const syntax::Name& name) const {
  if (!reads_results(kernel_, value)) return;
  fail(name.span, fmt::format("`{}` was read outside `old`, so it has no value at launch", name.text),
       "pass the buffer and the index, or put `old` around the argument");
}

// A helper as one expression, for a specification.
Value Lowering::specified_result(std::span<const syntax::Stmt> body, ir::Type type) {
  using Kind = syntax::StmtKind;
  const Scope scope(scopes_);
  std::vector<ir::Expr> computed;
  for (size_t i = 0; i < body.size(); ++i) {
    const syntax::Stmt& stmt = body[i];
    const Override depth = budget_.descend(stmt.span);
    if (stmt.kind == Kind::Return && !stmt.values.empty()) {
      return with_faults_of(computed, types_.declared_as(scalar(stmt.values[0]), type));
    }
    if (stmt.kind == Kind::If) {
      Value test{condition(stmt.values[0])};
      Value then = specified_result(stmt.body, type);
      Value otherwise = specified_result(stmt.otherwise.empty() ? body.subspan(i + 1) : stmt.otherwise, type);
      return with_faults_of(
          computed, types_.combine(ir::Op::Select,
                                   list_of<Value>(std::move(test), std::move(then), std::move(otherwise)), stmt.span));
    }
    if ((stmt.kind != Kind::Let && stmt.kind != Kind::Const) || (stmt.type && !is_plain_scalar(*stmt.type))) break;
    Value given = scalar(stmt.values[0]);
    if (stmt.type) given = types_.declared_as(std::move(given), scopes_.scalar_type(stmt.type->name));
    if (stmt.kind == Kind::Let && given.flexible) {
      given = types_.declared_as(given, ir::is_float(given.type()) ? ir::Type::F32 : ir::Type::I32);
    }
    computed.push_back(given.expr);
    scopes_.bind(stmt.name, "let", value_binding(std::move(given)));
  }
  fail(calls_.top().call,
       fmt::format("`{}` is too involved for a specification or an extent", calls_.top().function->signature.name.text),
       "there a helper may hold only `let`, `return`, and `if` whose arms return");
}

// Putting arguments and `let`s in where they are used would lose the faults of those that are not always used.
Value Lowering::with_faults_of(const std::vector<ir::Expr>& computed, Value result) {
  for (size_t i = computed.size(); i-- > 0;) {
    const ir::Expr& operand = computed[i];
    if (!ranges_.may_fault(operand) || always_evaluates(result.expr, operand, !reads_results(kernel_, operand)))
      continue;
    const ir::Span span = operand.span;
    ir::Expr any = make(ir::Op::Equal, ir::Type::Bool, span, operand, constant(operand.type, 0, span));
    ir::Expr yes = make(ir::Op::Or, ir::Type::Bool, span, std::move(any), constant(ir::Type::Bool, 1, span));
    const ir::Type type = result.type();
    const ir::Span whole = result.expr.span;
    result.expr = type == ir::Type::Bool ? make(ir::Op::And, type, whole, std::move(yes), std::move(result.expr))
                                         : make(ir::Op::Select, type, whole, std::move(yes), std::move(result.expr),
                                                constant(type, 0, span));
    budget_.charge_copy(result.expr, span);
  }
  return result;
}

}  // namespace kv::frontend
