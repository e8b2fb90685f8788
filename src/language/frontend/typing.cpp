#include "language/frontend/typing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "language/frontend/errors.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::frontend {
namespace {

bool is_shift(ir::Op op) { return op == ir::Op::ShiftLeft || op == ir::Op::ShiftRight; }
bool is_bitwise(ir::Op op) { return op == ir::Op::BitAnd || op == ir::Op::BitOr || op == ir::Op::BitXor; }
bool is_comparison(ir::Op op) { return op >= ir::Op::Equal && op <= ir::Op::GreaterEqual; }
std::string_view noun(ir::Type type) { return type == ir::Type::Exact ? "an integer" : ir::name(type); }

// Literals have no rounding mode yet, so arithmetic on them alone is done in f64.
std::optional<double> literal_arithmetic(ir::Op op, double a, double b) {
  if (op == ir::Op::Add) return a + b;
  if (op == ir::Op::Subtract) return a - b;
  if (op == ir::Op::Multiply) return a * b;
  if (op == ir::Op::Divide && b != 0) return a / b;
  if (op == ir::Op::Min) return std::fmin(a, b);
  if (op == ir::Op::Max) return std::fmax(a, b);
  if (op == ir::Op::Abs) return std::abs(a);
  return std::nullopt;
}

// A double that rounds to `type` as the integer does: the nearest one, or for a narrower type the neighbour whose last
// bit is set, so that it is not taken for a tie.
double nearly(const Integer& number, ir::Type type) {
  if (type == ir::Type::F64) return std::stod(number.get_str());
  const double truncated = number.get_d();
  return number == truncated ? truncated : std::bit_cast<double>(std::bit_cast<uint64_t>(truncated) | 1U);
}

ir::Expr adapt_constant(const ir::Expr& literal, ir::Type type) {
  const std::string text = constant_text({literal});
  if (ir::is_float(type)) {
    const double value = ir::is_float(literal.type) ? float_of(literal) : nearly(literal.value, type);
    ir::Expr result = float_constant(type, value, literal.span);
    if (std::isfinite(float_of(result)) || !std::isfinite(value)) return result;
    fail_configuration(literal.span, fmt::format("{} is too large for {}", text, ir::name(type)),
                       "write `inf` for infinity");
  }
  if (fits(literal.value, type)) return constant(type, literal.value, literal.span);
  fail_configuration(literal.span, fmt::format("{} does not fit in {}", text, ir::name(type)),
                     fmt::format("{} holds {} to {}; compute in a wider type, as in `i64(x)`", ir::name(type),
                                 ir::lowest(type).get_str(), ir::highest(type).get_str()));
}

// Mistakes that C's precedence and chaining invite.
std::string mismatch_hint(const syntax::Expr& whole) {
  if (whole.kind != syntax::ExprKind::Binary) return "";
  // A compound assignment, whose target cannot be converted.
  if (whole.args.empty())
    return "nothing converts by itself: convert the right side, or declare the left with that type";
  const auto bare_comparison = [&](const syntax::Expr& part) {
    const bool bare = part.first_token == whole.first_token || part.last_token == whole.last_token;
    return bare && part.kind == syntax::ExprKind::Binary && is_comparison(part.op);
  };
  if (!std::ranges::any_of(whole.args, bare_comparison)) return "";
  if (is_comparison(whole.op)) return "comparisons do not chain: write `a <= b && b <= c`";
  return fmt::format("a comparison binds tighter than `{0}`: write `(x {0} 1) == 0`", whole.name.text);
}

class Initialiser : public Mutator {
 public:
  explicit Initialiser(const std::map<ir::SymbolId, ir::Expr>& values) : values_(values) {}

  ir::Stmt stmt(const ir::Stmt& old) override {
    ir::Stmt result = Mutator::stmt(old);
    if (old.target && values_.contains(old.target->symbol)) result.values[0] = values_.at(old.target->symbol);
    return result;
  }

 private:
  const std::map<ir::SymbolId, ir::Expr>& values_;
};

}  // namespace

ir::Type Typing::computed_type(ir::Type type) const { return exact() && ir::is_integer(type) ? ir::Type::Exact : type; }

ir::Expr Typing::lift(ir::Expr expr) const {
  const ir::Type type = computed_type(expr.type);
  return convert(std::move(expr), type);
}

Value Typing::lifted(ir::Expr expr) const {
  const ir::Type type = expr.type;
  return {.expr = lift(std::move(expr)), .written = computed_type(type) == type ? std::nullopt : std::optional(type)};
}

// For a parameter, result or `let` with a type. A specification's integers need not fit it.
Value Typing::declared_as(Value value, ir::Type type) {
  return {.expr = coerce(std::move(value), computed_type(type)),
          .written = computed_type(type) == type ? std::nullopt : std::optional(type)};
}

// Gives the literals inside a flexible expression their type. An integer may become a float, but not the reverse.
ir::Expr Typing::adapt(ir::Expr flexible, ir::Type type) {
  if (is_constant(flexible)) return adapt_constant(flexible, type);
  if (flexible.op == ir::Op::Read) {
    ir::Expr& initial = deferred_.at(flexible.symbol);
    initial = adapt(initial, type);
    flexible.type = type;
    return flexible;
  }
  if (ir::is_float(type) && !ir::is_float(flexible.type) && flexible.op != ir::Op::Select) {
    ir::Expr whole = settle({std::move(flexible), true});
    if (is_constant(whole)) return adapt_constant(whole, type);
    fail(whole.span, fmt::format("expected {}, found an integer", ir::name(type)),
         fmt::format("convert it: `{}(...)`", ir::name(type)));
  }
  for (size_t i = flexible.op == ir::Op::Select ? 1 : 0; i < flexible.args.size(); ++i) {
    ir::Expr& arg = flexible.args[i];
    arg = is_shift(flexible.op) && i == 1 ? lift(std::move(arg)) : adapt(std::move(arg), type);
  }
  flexible.type = type;
  return fold(std::move(flexible));
}

ir::Expr Typing::coerce(Value value, ir::Type type) {
  const ir::Type found = value.type();
  if (!value.array) {
    if (value.flexible && (ir::is_float(type) || (ir::is_integer(type) && !ir::is_float(found)))) {
      return adapt(std::move(value.expr), type);
    }
    if (found == type) return std::move(value.expr);
  }
  std::string hint;
  if (value.array) {
    hint = "take one element, as in `v[0]`";
  } else if (type == ir::Type::Bool) {
    hint = "compare it, as in `x != 0`";
  } else {
    hint = fmt::format("nothing converts by itself: write `{}(...)`", type == ir::Type::Exact ? "i64" : ir::name(type));
  }
  fail(value.expr.span, fmt::format("expected {}, found {}", noun(type), type_text(value)), hint);
}

ir::Expr Typing::settle(Value value) {
  if (!value.flexible) return std::move(value.expr);
  const ir::Type type = ir::is_float(value.type()) ? ir::Type::F32 : computed_type(ir::Type::I32);
  return adapt(std::move(value.expr), type);
}

// For an operand that may have any integer type.
ir::Expr Typing::integer(Value value, std::string_view role) {
  if (!ir::is_integer(value.type())) {
    fail(value.expr.span, fmt::format("{} must be an integer, and this is {}", role, type_text(value)),
         "convert it: `i32(...)`");
  }
  const bool wide = value.flexible && is_constant(value.expr) && !fits(value.expr.value, ir::Type::I32);
  return wide ? coerce(std::move(value), computed_type(ir::Type::I64)) : settle(std::move(value));
}

// Afterwards the values have one type, and are all flexible or none.
void Typing::unify(std::span<Value> values, const syntax::Expr& whole) {
  auto leader = std::ranges::find(values, false, &Value::flexible);
  if (leader == values.end()) leader = std::ranges::find(values, ir::Type::F64, &Value::type);
  if (leader == values.end()) return;
  const ir::Type type = leader->type();
  const bool flexible = leader->flexible;
  std::optional<ir::Type> written = leader->written;
  for (const Value& value : values) {
    if (!value.flexible && value.written != written) written.reset();
    const bool adapts =
        value.flexible && (ir::is_float(type) || (ir::is_integer(type) && ir::is_integer(value.type())));
    if (adapts || (value.type() == type && !value.flexible)) continue;
    std::string hint = mismatch_hint(whole);
    if (hint.empty()) {
      const bool other_is_wider = ir::is_float(value.type()) == ir::is_float(type)
                                      ? ir::bytes(value.type()) > ir::bytes(type) && !value.flexible
                                      : ir::is_float(value.type());
      const ir::Type wider = !other_is_wider ? type : value.flexible ? ir::Type::F32 : value.type();
      hint = fmt::format("nothing converts by itself: write `{}(...)` around the other one",
                         wider == ir::Type::Exact ? "i64" : ir::name(wider));
    }
    const bool leads = &*leader < &value;
    fail(whole.span,
         fmt::format("`{}` needs operands of one type, and these are {} and {}", whole.name.text,
                     type_text(leads ? *leader : value), type_text(leads ? value : *leader)),
         hint);
  }
  for (Value& value : values)
    value = {.expr = coerce(std::move(value), type), .flexible = flexible, .written = written};
}

// The result has the type of the first operand, or for Select of the second.
Value Typing::combine(ir::Op op, std::vector<Value> operands, const ir::Span& span) {
  const Value& model = operands[op == ir::Op::Select ? 1 : 0];
  Value result{
      .expr = {.op = op, .type = model.type(), .span = span}, .flexible = model.flexible, .written = model.written};
  for (Value& operand : operands) result.expr.args.push_back(std::move(operand.expr));
  const ir::Expr &first = result.expr.args.front(), &last = result.expr.args.back();
  if (result.flexible && first.type == ir::Type::F64 && is_constant(first) && is_constant(last)) {
    if (const std::optional<double> number = literal_arithmetic(op, float_of(first), float_of(last))) {
      return {float_constant(ir::Type::F64, *number, span), true};
    }
  }
  // `~3` depends on the width that it is given later.
  if (!result.flexible || op != ir::Op::BitNot) result.expr = fold(std::move(result.expr));
  return result;
}

Value Typing::binary(const syntax::Expr& expr, Value left, Value right) {
  const ir::Op op = expr.op;
  const auto refuse = [&](const Value& operand, std::string_view wanted, const std::string& hint) {
    fail(expr.span, fmt::format("`{}` needs {}, and this is {}", expr.name.text, wanted, type_text(operand)), hint);
  };
  if (is_shift(op)) {
    if (!ir::is_integer(left.type())) refuse(left, "an integer", "");
    const bool literal_count = right.flexible;
    Value count{integer(std::move(right), "a shift count")};
    // With a count that has a type, running out of range is the verifier's business, once the result has a type too.
    if (left.flexible && !literal_count && !exact()) {
      return {{op, left.type(), list_of<ir::Expr>(std::move(left.expr), std::move(count.expr)), 0, -1, expr.span},
              true};
    }
    return combine(op, list_of<Value>(std::move(left), std::move(count)), expr.span);
  }
  std::vector<Value> operands = list_of<Value>(std::move(left), std::move(right));
  unify(operands, expr);
  const ir::Type type = operands[0].type();
  if (type == ir::Type::Bool && op != ir::Op::Equal && op != ir::Op::NotEqual) {
    refuse(operands[0], is_bitwise(op) ? "integers" : "numbers",
           is_bitwise(op) ? "for bools write `&&`, `||` or `!=`" : "convert it: `i32(...)`");
  }
  if (ir::is_float(type) && (is_bitwise(op) || op == ir::Op::Remainder)) {
    refuse(operands[0], "integers",
           op == ir::Op::Remainder ? "write `fmod(a, b)`" : "`bitcast<u32>(x)` gives its bits");
  }
  if (!is_comparison(op)) return combine(op, std::move(operands), expr.span);
  const bool known = is_constant(operands[0].expr) && is_constant(operands[1].expr);
  const auto operand = [&](Value& each) { return known ? std::move(each.expr) : settle(std::move(each)); };
  return {make(op, ir::Type::Bool, expr.span, operand(operands[0]), operand(operands[1]))};
}

Value Typing::cast(Value value, ir::Type type, const ir::Span& span) {
  ir::Expr operand;
  const bool integers = ir::is_integer(value.type()) && ir::is_integer(type);
  if (value.flexible && is_constant(value.expr) && (ir::is_float(type) || (integers && ir::is_signed(type)))) {
    operand = adapt(std::move(value.expr), ir::is_float(type) ? type : computed_type(type));
  } else if (value.flexible && is_constant(value.expr)) {
    operand = std::move(value.expr);
  } else if (value.flexible && ir::is_float(value.type()) == ir::is_float(type) && ir::bytes(type) >= 4) {
    operand = adapt(std::move(value.expr), computed_type(type));
  } else {
    operand = settle(std::move(value));
  }
  // A specification's integers cannot overflow, so a signed type changes nothing about them.
  if (exact() && ir::is_signed(type) && operand.type == ir::Type::Exact) {
    return {.expr = std::move(operand), .written = type};
  }
  if (operand.type != type && (ir::is_byte_float(type) || ir::is_byte_float(operand.type)))
    operand = make(ir::Op::Convert, ir::Type::F32, span, std::move(operand));
  return lifted(make(ir::Op::Convert, type, span, std::move(operand)));
}

Value Typing::defer(Value flexible, ir::SymbolId variable) {
  Value read{{.op = ir::Op::Read, .type = flexible.type(), .symbol = variable, .span = flexible.expr.span}, true};
  deferred_[variable] = std::move(flexible.expr);
  return read;
}

void Typing::complete_deferred(ir::Kernel& kernel) const {
  if (deferred_.empty()) return;
  for (const auto& [variable, initial] : deferred_) kernel.symbols[variable].type = initial.type;
  kernel.body = Initialiser(deferred_).list(kernel.body);
}

}  // namespace kv::frontend
