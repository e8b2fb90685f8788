#include <algorithm>
#include <limits>

#include "checker/ir/query.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

constexpr std::array<std::string_view, 4> kCoordinates = {"threadIdx", "blockIdx", "blockDim", "gridDim"};

// Whether it reads a buffer that the kernel may write, as the kernel leaves it.
bool reads_results(const ir::Kernel& kernel, const ir::Expr& expr) {
  if (expr.op == ir::Op::Old) return false;
  if (expr.op == ir::Op::Read && kernel.symbols[expr.symbol].direction != ir::Direction::In) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return reads_results(kernel, arg); });
}

}  // namespace

Value Lowering::value(const syntax::Expr& expr) {
  using Kind = syntax::ExprKind;
  const Override depth = descend(expr.span);
  switch (expr.kind) {
    case Kind::Integer:
      if (!fits(expr.integer, ir::Type::Exact)) {
        fail(expr.span, fmt::format("this number is longer than the limit of {} bits", kMaxFoldedBits));
      }
      return {constant(ir::Type::Exact, expr.integer, expr.span), true};
    case Kind::Float: return {float_constant(ir::Type::F64, expr.real, expr.span), true};
    case Kind::Bool: return {constant(ir::Type::Bool, expr.integer, expr.span)};
    case Kind::Name: return name_value(expr);
    case Kind::Member: return coordinate(expr);
    case Kind::Index:
    case Kind::Slice: return stored_value(expr);
    case Kind::Call:
      if (std::optional<Value> result = call(expr, true)) return std::move(*result);
      fail(expr.span, fmt::format("`{}` gives no value", expr.name.text), "call it as a statement");
    case Kind::Named: fail_named(expr);
    case Kind::Unary: return unary(expr);
    case Kind::Binary: {
      if (expr.op == ir::Op::And || expr.op == ir::Op::Or) return logical(expr);
      std::vector<Value> operands = scalars(expr.args);
      return binary(expr, std::move(operands[0]), std::move(operands[1]));
    }
    case Kind::Select: return select(expr);
    case Kind::Forall:
    case Kind::Sum: return quantifier(expr);
  }
  throw std::logic_error("no such expression");
}

Value Lowering::scalar(const syntax::Expr& expr) {
  Value result = value(expr);
  if (result.array) {
    fail(expr.span, fmt::format("expected one value, found the array {}", type_text(result)),
         "work on its elements, as in `v[i]`");
  }
  return result;
}

// Left to right, even where a later one needs statements of its own.
std::vector<Value> Lowering::scalars(std::span<const syntax::Expr> exprs) {
  std::vector<Value> values;
  std::vector<size_t> positions;
  for (const syntax::Expr& expr : exprs) {
    values.push_back(scalar(expr));
    positions.push_back(out_->size());
  }
  for (size_t i = values.size(); i-- > 0;) protect(values[i], positions[i]);
  return values;
}

ir::Expr Lowering::condition(const syntax::Expr& expr) { return coerce(scalar(expr), ir::Type::Bool); }

ir::Expr Lowering::specification(const syntax::Expr& expr, Context context, ir::Type type) {
  const Override inside(context_, context);
  return coerce(scalar(expr), type);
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

Value Lowering::name_value(const syntax::Expr& expr) {
  const std::string& name = expr.name.text;
  const Binding* binding = find(expr.name);
  if (binding == nullptr && name == "inf") {
    return {float_constant(ir::Type::F64, std::numeric_limits<double>::infinity(), expr.span), true};
  }
  if (binding == nullptr && std::ranges::count(kCoordinates, name) > 0) {
    fail(expr.span, fmt::format("`{}` needs an axis", name), fmt::format("write `{}.x`", name));
  }
  if (binding == nullptr ? find_scalar_type(name).has_value() : binding->kind == Binding::Kind::Type) {
    fail(expr.span, fmt::format("`{}` is a type, not a value", name), fmt::format("`{}(x)` converts to it", name));
  }
  if (binding == nullptr) fail_unknown(expr.name, {"inf"});
  if (binding->kind == Binding::Kind::Storage) return stored_value(expr);

  Value result = binding->value;
  charge_copy(result.expr, expr.span);
  if (result.expr.args.empty()) result.expr.span = expr.span;
  if (at_launch_ && !binding->at_launch && reads_results(kernel_, result.expr)) {
    fail(expr.span, fmt::format("`{}` was read outside `old`, so it has no value at launch", name),
         "pass the buffer and the index, or put `old` around the argument");
  }
  return result.flexible || computed_type(result.type()) == result.type() ? result : lifted(std::move(result.expr));
}

Value Lowering::stored_value(const syntax::Expr& expr) {
  ir::Place source = place(expr, Use::Read);
  if (symbol(source.symbol).fragment) {
    fail(expr.span, fmt::format("the fragment `{}` has no value to compute with", expr.name.text),
         "use it in `mma` or `store_fragment`");
  }
  std::vector<int64_t> shape = shape_of(source, expr);
  if (shape.empty()) return lifted(read(source));
  if (exact()) fail(expr.span, "a specification reads one element at a time", "index it, under a `forall` if need be");
  const ir::Type element = symbol(source.symbol).type;
  return {.expr = {.type = element, .span = expr.span}, .array = std::move(source), .shape = std::move(shape)};
}

Value Lowering::coordinate(const syntax::Expr& expr) {
  const auto* const found = std::ranges::find(kCoordinates, expr.name.text);
  if (find_local(expr.name.text) != nullptr) {
    fail(expr.span, fmt::format("`{}` has no members", expr.name.text), "index an array, as in `v[0]`");
  }
  if (found == kCoordinates.end()) fail_unknown(expr.name, {kCoordinates.begin(), kCoordinates.end()});
  const syntax::Name& member = expr.args[0].name;
  if (member.text != "x" && member.text != "y" && member.text != "z") {
    fail(member.span, fmt::format("`{}` has no axis `{}`", expr.name.text, member.text), "the axes are x, y and z");
  }
  if (context_ != Context::Code && context_ != Context::Assertion) {
    fail(expr.span, fmt::format("a contract cannot use `{}`", expr.name.text),
         "it speaks of the whole launch: use sizes, scalars and constants");
  }
  if (workspace_.options.describe && expr.span.file == 0) {
    workspace_.result.descriptions.push_back({expr.span, {}, workspace_.text(expr) + ": i32"});
  }
  constexpr std::array kOps = {ir::Op::ThreadIdx, ir::Op::BlockIdx, ir::Op::BlockDim, ir::Op::GridDim};
  const ir::Op op = kOps.at(found - kCoordinates.begin());
  const int axis = member.text[0] - 'x';
  return lifted(op == ir::Op::BlockDim ? block_extent(axis, expr.span)
                                       : ir::Expr{.op = op, .value = axis, .span = expr.span});
}

ir::Expr Lowering::block_extent(int axis, const ir::Span& span) {
  const ir::Expr& extent = kernel_.block.at(axis);
  const bool known = is_constant(extent) && extent.value > 0 && fits(extent.value, ir::Type::I32);
  return known ? constant(ir::Type::I32, extent.value, span)
               : ir::Expr{.op = ir::Op::BlockDim, .value = axis, .span = span};
}

Value Lowering::unary(const syntax::Expr& expr) {
  if (expr.op == ir::Op::Not) return {make(ir::Op::Not, ir::Type::Bool, expr.span, condition(expr.args[0]))};
  Value operand = scalar(expr.args[0]);
  const bool bits = expr.op == ir::Op::BitNot;
  if (bits ? !ir::is_integer(operand.type()) : operand.type() == ir::Type::Bool) {
    fail(expr.span,
         fmt::format("`{}` needs {}, and this is {}", expr.name.text, bits ? "an integer" : "a number",
                     type_text(operand)),
         operand.type() == ir::Type::Bool ? "`!` negates a bool" : "");
  }
  if (expr.op == ir::Op::Add) return operand;
  return combine(expr.op, list_of<Value>(std::move(operand)), expr.span);
}

Value Lowering::logical(const syntax::Expr& expr) {
  const bool both = expr.op == ir::Op::And;
  ir::Expr left = condition(expr.args[0]);
  const bool decided = is_constant(left, both ? 0 : 1);
  ir::Expr right;
  Stmts needed = collect([&] {
    const Override dead(dead_, dead_ || decided);
    if (decided) {
      attempt([&] { condition(expr.args[1]); });
    } else {
      right = condition(expr.args[1]);
    }
  });
  if (decided) return {std::move(left)};
  if (needed.empty()) return {make(expr.op, ir::Type::Bool, expr.span, std::move(left), std::move(right))};

  const ir::Place result = hold({std::move(left)}, {both ? "both" : "either", expr.span}, expr.span);
  needed.push_back(make_assign(result, std::move(right), expr.span));
  emit(make_if(both ? read(result) : make(ir::Op::Not, ir::Type::Bool, expr.span, read(result)), std::move(needed),
               expr.span));
  return local_value(result.symbol, expr.span);
}

Value Lowering::select(const syntax::Expr& expr) {
  ir::Expr test = condition(expr.args[0]);
  std::array<Value, 2> arms;
  std::array<Stmts, 2> needed;
  std::optional<size_t> only_arm;
  for (size_t i = 0; i < 2; ++i) {
    needed.at(i) = collect([&] {
      const bool skipped = is_constant(test, static_cast<int>(i));
      const Override dead(dead_, dead_ || skipped);
      const auto lower_arm = [&] { arms.at(i) = value(expr.args[i + 1]); };
      if (!skipped) return lower_arm();
      if (!attempt(lower_arm)) only_arm = 1 - i;
    });
  }
  if (only_arm) {
    append_scope(*out_, std::move(needed.at(*only_arm)), expr.span);
    return std::move(arms.at(*only_arm));
  }
  const bool arrays = arms[0].array || arms[1].array;
  if (!arrays) unify(arms, expr);
  if (!arrays && needed[0].empty() && needed[1].empty()) {
    return combine(ir::Op::Select, list_of<Value>(Value{std::move(test)}, std::move(arms[0]), std::move(arms[1])),
                   expr.span);
  }

  if (!arrays) {
    for (Value& arm : arms) arm = {settle(std::move(arm))};
  }
  const Value& model = arms[arms[1].array ? 1 : 0];
  const std::vector<int64_t> shape = model.shape;
  ir::Symbol local{.name = "chosen", .type = model.type(), .span = expr.span};
  for (const int64_t extent : shape) local.shape.push_back(constant(ir::Type::Exact, extent, expr.span));
  const ir::Place result = declare(std::move(local), constant(model.type(), 0, expr.span), expr.span);
  for (size_t i = 0; i < 2; ++i) {
    const Override inside(out_, &needed.at(i));
    store(result, shape, std::move(arms.at(i)), expr.args[i + 1].span);
  }
  ir::Stmt branch = make_if(std::move(test), std::move(needed[0]), expr.span);
  branch.otherwise = std::move(needed[1]);
  emit(std::move(branch));
  return local_value(result.symbol, expr.span);
}

Value Lowering::quantifier(const syntax::Expr& expr) {
  const bool sums = expr.kind == syntax::ExprKind::Sum;
  if (sums && context_ != Context::Postcondition) {
    fail_configuration(expr.span, "`sum` is allowed only in `ensures`", "in code, add up in a `for` loop");
  }
  if (!exact()) {
    fail_configuration(expr.span, "`forall` is allowed only in a contract, an `assert` or an `invariant`",
                       "in code, use a `for` loop");
  }
  ir::Expr result{.op = sums ? ir::Op::Sum : ir::Op::Forall, .span = expr.span};
  for (size_t i = 0; i < 2; ++i) result.args.push_back(coerce(scalar(expr.args[i]), ir::Type::Exact));
  const Scope scope(*this);
  result.symbol =
      add_symbol({.name = expr.name.text, .space = ir::Space::Bound, .type = ir::Type::Exact, .span = expr.name.span});
  bind(expr.name, "",
       value_binding({{.op = ir::Op::Read, .type = ir::Type::Exact, .symbol = result.symbol, .span = expr.name.span}}));
  result.args.push_back(sums ? settle(scalar(expr.args[2])) : condition(expr.args[2]));
  result.type = result.args[2].type;
  if (sums && result.type == ir::Type::Bool) {
    fail(expr.args[2].span, "`sum` needs numbers, and this is bool", "to count, write `c ? 1 : 0`");
  }
  return {std::move(result)};
}

}  // namespace kv::frontend
