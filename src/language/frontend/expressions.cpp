#include <algorithm>
#include <limits>

#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

constexpr std::array<std::string_view, 4> kCoordinates = {"threadIdx", "blockIdx", "blockDim", "gridDim"};

}  // namespace

Value Lowering::value(const syntax::Expr& expr) {
  using Kind = syntax::ExprKind;
  const Override depth = budget_.descend(expr.span);
  switch (expr.kind) {
    case Kind::Integer:
      if (!fits(expr.integer, ir::Type::Exact)) {
        fail(expr.span, fmt::format("this number is longer than the limit of {} bits", ir::kMaxConstantBits));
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
      return types_.binary(expr, std::move(operands[0]), std::move(operands[1]));
    }
    case Kind::Select: return select(expr);
    case Kind::Forall:
    case Kind::Greatest:
    case Kind::Least:
    case Kind::Sum: return quantifier(expr);
  }
  throw std::logic_error("no such expression");
}

Value Lowering::scalar(const syntax::Expr& expr) {
  Value result = value(expr);
  if (result.array && symbol(result.array->symbol).fragment) {
    fail(expr.span, fmt::format("the fragment `{}` has no value to compute with", symbol(result.array->symbol).name),
         "use it in `mma` or `store_fragment`, or assign it to a per-thread array");
  }
  if (result.array) {
    fail(expr.span, fmt::format("expected one value, found the array {}", type_text(result)),
         "work on its elements, as in `v[i]`");
  }
  return result;
}

// As scalar(), but the name of an extent keeps what does not fit its i32.
Value Lowering::whole_value(const syntax::Expr& expr) {
  const Binding* named = expr.kind == syntax::ExprKind::Name ? scopes_.find_local(expr.name.text) : nullptr;
  Value result = scalar(expr);
  if (types_.exact() || named == nullptr || named->kind != Binding::Kind::Extent) return result;
  return {extent_of(kernel_, named->symbol, named->dimension, expr.span)};
}

// Left to right, even where a later one needs statements of its own.
std::vector<Value> Lowering::scalars(std::span<const syntax::Expr> exprs) {
  std::vector<Value> values;
  std::vector<size_t> positions;
  for (const syntax::Expr& expr : exprs) {
    values.push_back(scalar(expr));
    positions.push_back(out_.position());
  }
  for (size_t i = values.size(); i-- > 0;) out_.protect(values[i], positions[i]);
  return values;
}

ir::Expr Lowering::condition(const syntax::Expr& expr) { return types_.coerce(scalar(expr), ir::Type::Bool); }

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
  if (binding == nullptr) scopes_.fail_unknown(expr.name, {"inf"});
  if (binding->kind == Binding::Kind::Storage) return stored_value(expr);
  if (binding->kind == Binding::Kind::Extent) {
    if (!types_.exact())
      return {convert(extent_of(kernel_, binding->symbol, binding->dimension, expr.span), ir::Type::I32)};
    const ir::Expr& extent = symbol(binding->symbol).shape[binding->dimension];
    budget_.charge_copy(extent, expr.span);
    return types_.declared_as({extent}, ir::Type::I32);
  }

  Value result = binding->value;
  budget_.charge_copy(result.expr, expr.span);
  if (result.expr.args.empty()) result.expr.span = expr.span;
  if (scopes_.at_launch() && !binding->at_launch) need_launch_value(result.expr, expr.name);
  return result.flexible || types_.computed_type(result.type()) == result.type()
             ? result
             : types_.lifted(std::move(result.expr));
}

Value Lowering::stored_value(const syntax::Expr& expr) {
  auto [source, shape, rank] = locate(expr, Use::Read);
  if (const std::optional<ir::Fragment>& fragment = symbol(source.symbol).fragment) {
    if (!shape.empty()) fail(expr.span, "expected one fragment, found an array of them", "index it");
    shape = {fragment->elements(symbol(source.symbol).type)};
  }
  if (shape.empty()) return types_.lifted(out_.read(source));
  if (types_.exact())
    fail(expr.span, "a specification reads one element at a time", "index it, under a `forall` if need be");
  const ir::Type element = symbol(source.symbol).type;
  return {.expr = {.type = element, .span = expr.span}, .array = std::move(source), .shape = std::move(shape)};
}

Value Lowering::coordinate(const syntax::Expr& expr) {
  const auto* const found = std::ranges::find(kCoordinates, expr.name.text);
  if (scopes_.find_local(expr.name.text) != nullptr) {
    fail(expr.span, fmt::format("`{}` has no members", expr.name.text), "index an array, as in `v[0]`");
  }
  if (found == kCoordinates.end()) scopes_.fail_unknown(expr.name, {kCoordinates.begin(), kCoordinates.end()});
  const syntax::Name& member = expr.args[0].name;
  if (member.text != "x" && member.text != "y" && member.text != "z") {
    fail(member.span, fmt::format("`{}` has no axis `{}`", expr.name.text, member.text), "the axes are x, y and z");
  }
  if (types_.context() != Context::Code && types_.context() != Context::Assertion) {
    fail(expr.span, fmt::format("a contract cannot use `{}`", expr.name.text),
         "it speaks of the whole launch: use sizes, scalars and constants");
  }
  describer_.describe_coordinate(expr);
  constexpr std::array kOps = {ir::Op::ThreadIdx, ir::Op::BlockIdx, ir::Op::BlockDim, ir::Op::GridDim};
  const ir::Op op = kOps.at(found - kCoordinates.begin());
  const int axis = member.text[0] - 'x';
  return types_.lifted(op == ir::Op::BlockDim ? block_extent(kernel_, axis, expr.span)
                                              : ir::Expr{.op = op, .value = axis, .span = expr.span});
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
  return types_.combine(expr.op, list_of<Value>(std::move(operand)), expr.span);
}

Value Lowering::logical(const syntax::Expr& expr) {
  const bool both = expr.op == ir::Op::And;
  ir::Expr left = condition(expr.args[0]);
  const bool decided = is_constant(left, both ? 0 : 1);
  ir::Expr right;
  Stmts needed = out_.collect([&] {
    const Override dead = errors_.dead_if(decided);
    if (decided) {
      errors_.attempt([&] { condition(expr.args[1]); });
    } else {
      right = condition(expr.args[1]);
    }
  });
  if (decided) return {std::move(left)};
  if (needed.empty()) return {make(expr.op, ir::Type::Bool, expr.span, std::move(left), std::move(right))};

  const ir::Place result = out_.hold({std::move(left)}, {both ? "both" : "either", expr.span}, expr.span);
  needed.push_back(make_assign(result, std::move(right), expr.span));
  out_.emit(make_if(both ? out_.read(result) : make(ir::Op::Not, ir::Type::Bool, expr.span, out_.read(result)),
                    std::move(needed), expr.span));
  return out_.local_value(result.symbol, expr.span);
}

Value Lowering::select(const syntax::Expr& expr) {
  ir::Expr test = condition(expr.args[0]);
  std::array<Value, 2> arms;
  std::array<Stmts, 2> needed;
  std::optional<size_t> only_arm;
  for (size_t i = 0; i < 2; ++i) {
    needed.at(i) = out_.collect([&] {
      const bool skipped = is_constant(test, static_cast<int>(i));
      const Override dead = errors_.dead_if(skipped);
      const auto lower_arm = [&] { arms.at(i) = value(expr.args[i + 1]); };
      if (!skipped) return lower_arm();
      if (!errors_.attempt(lower_arm)) only_arm = 1 - i;
    });
  }
  if (only_arm) {
    out_.emit_scope(std::move(needed.at(*only_arm)), expr.span);
    return std::move(arms.at(*only_arm));
  }
  const bool arrays = arms[0].array || arms[1].array;
  if (!arrays) types_.unify(arms, expr);
  if (!arrays && needed[0].empty() && needed[1].empty()) {
    return types_.combine(ir::Op::Select,
                          list_of<Value>(Value{std::move(test)}, std::move(arms[0]), std::move(arms[1])), expr.span);
  }

  if (!arrays) {
    for (Value& arm : arms) arm = {types_.settle(std::move(arm))};
  }
  const Value& model = arms[arms[1].array ? 1 : 0];
  const std::vector<int64_t> shape = model.shape;
  ir::Symbol local{.name = "chosen", .type = model.type(), .span = expr.span};
  for (const int64_t extent : shape) local.shape.push_back(constant(ir::Type::Exact, extent, expr.span));
  const ir::Place result = out_.declare(std::move(local), constant(model.type(), 0, expr.span), expr.span);
  for (size_t i = 0; i < 2; ++i) {
    needed.at(i) = out_.collect([&] { out_.store(result, shape, std::move(arms.at(i)), expr.args[i + 1].span); },
                                std::move(needed.at(i)));
  }
  ir::Stmt branch = make_if(std::move(test), std::move(needed[0]), expr.span);
  branch.otherwise = std::move(needed[1]);
  out_.emit(std::move(branch));
  return out_.local_value(result.symbol, expr.span);
}

}  // namespace kv::frontend
