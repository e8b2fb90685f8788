#include "checker/ir/query.hpp"
#include "passes/simplify/ranges.hpp"

namespace kv::simplify {
namespace {

Expr with_operands(const Expr& old, std::vector<Expr> args) {
  const bool keeps_value = !can_be_marked(old);
  return rewrite::fold({old.op, old.type, std::move(args), keeps_value ? old.value : 0, old.symbol, old.span});
}

Formula relation(Op op, Term a, Term b) {
  switch (op) {
    case Op::Equal: return equal(a, b);
    case Op::NotEqual: return !equal(a, b);
    case Op::Less: return less(a, b);
    case Op::LessEqual: return at_most(a, b);
    case Op::Greater: return less(b, a);
    default: return at_most(b, a);
  }
}

// The bool that an integer was converted from.
const Expr* flag_in(const Expr& expr) {
  return expr.op == Op::Convert && expr.args[0].type == Type::Bool ? &expr.args[0] : nullptr;
}

}  // namespace

Value Ranges::unknown(Expr expr) {
  const Term term = facts_.unknown(Interval::of(expr.type));
  const Formula truth = expr.type == Type::Bool ? nonnegative(term - 1) : Formula();
  return {std::move(expr), term, truth};
}

Value Ranges::boolean(Expr expr, Formula truth) { return {std::move(expr), facts_.unknown({0, 1}), truth}; }

// A value that is decided becomes a constant, unless computing it may fault.
Value Ranges::value(const Expr& old) {
  Value result = evaluated(old);
  if (ir::is_float(old.type)) return result;
  std::optional<Integer> decided;
  if (old.type == Type::Bool) {
    if (facts_.is_evident(result.truth)) decided = 1;
    if (facts_.is_evident(!result.truth)) decided = 0;
    if (decided) result.truth = facts_.truth(*decided != 0);
  } else if (const Interval known = facts_.range(result.term); known.low == known.high) {
    if (rewrite::fits(known.low, old.type)) decided = known.low;
  }
  if (!decided) return result;
  result.term = facts_.constant(*decided);
  if (faults_.within(result.expr)) return result;
  return {rewrite::constant(old.type, *decided, old.span), result.term, result.truth};
}

Value Ranges::evaluated(const Expr& old) {
  if (old.op == Op::Constant) {
    return ir::is_float(old.type) ? unknown(old) : Value{old, facts_.constant(old.value), facts_.truth(old.value != 0)};
  }
  if (old.op == Op::Read) return read(old);
  if (old.op >= Op::ThreadIdx && old.op <= Op::GridDim) return {old, coordinates_.at({old.op, old.value.get_ui()})};
  if (old.op == Op::Extent || old.op == Op::Forall) return unknown(old);
  if (old.op == Op::Select) return selection(old);
  if (is_lazy(old)) return junction(old);
  if (old.op == Op::Not) {
    Value operand = value(old.args[0]);
    return boolean(rewrite::negated(std::move(operand.expr)), !operand.truth);
  }
  if (old.op == Op::Math || !ir::is_integer(old.args[0].type) || ir::is_float(old.type)) return other_operation(old);
  if (is_comparison(old)) return comparison(old);
  if (old.type == Type::Bool) {
    const Expr zero = rewrite::constant(old.args[0].type, 0, old.span);
    return comparison({.op = Op::NotEqual, .type = Type::Bool, .args = {old.args[0], zero}, .span = old.span});
  }
  return old.op == Op::Convert || old.op == Op::Bitcast ? integer_conversion(old) : integer_operation(old);
}

Value Ranges::read(const Expr& old) {
  Expr expr = read_of(kernel_, old.symbol, old.span);
  if (old.args.empty()) {
    const Known& known = known_[old.symbol];
    if (known.copied && (known.copied->op != Op::Read || known_[known.copied->symbol].term == known.term)) {
      expr = *known.copied;
      expr.span = old.span;
    }
    return {std::move(expr), known.term, known.truth};
  }
  bool is_inside = !ir::is_memory(kernel_.symbols[old.symbol]);
  for (const Expr& arg : old.args) {
    Value index = value(arg);
    const Integer& extent = kernel_.symbols[old.symbol].shape[expr.args.size()].value;
    is_inside = is_inside && range(index).within({0, extent - 1});
    expr.args.push_back(std::move(index.expr));
  }
  expr.value = is_inside ? 1 : 0;
  return unknown(std::move(expr));
}

Value Ranges::comparison(const Expr& old) {
  if (const Expr* flag = flag_in(old.args[0]);
      flag != nullptr && old.op <= Op::NotEqual && is_constant(old.args[1], 0)) {
    return value(old.op == Op::Equal ? rewrite::negated(*flag) : *flag);
  }
  Value a = value(old.args[0]), b = value(old.args[1]);
  const Type type = common_type({&a, &b}, old.args[0].type);
  return boolean(rewrite::make(old.op, Type::Bool, old.span, exactly_as(std::move(a.expr), type),
                               exactly_as(std::move(b.expr), type)),
                 relation(old.op, a.term, b.term));
}

Value Ranges::junction(const Expr& old) {
  Value a = value(old.args[0]);
  const bool is_and = old.op == Op::And;
  if (is_constant(a.expr)) return is_constant(a.expr, is_and ? 1 : 0) ? value(old.args[1]) : a;
  const Facts::Scope scope(facts_);
  facts_.learn(is_and ? a.truth : !a.truth);
  Value b = value(old.args[1]);
  return boolean(rewrite::make(old.op, Type::Bool, old.span, std::move(a.expr), std::move(b.expr)),
                 is_and ? a.truth && b.truth : a.truth || b.truth);
}

Value Ranges::selection(const Expr& old) {
  Value condition = value(old.args[0]);
  if (is_constant(condition.expr)) return value(old.args[condition.expr.value != 0 ? 1 : 2]);
  std::optional<Interval> both;
  const auto arm = [&](const Expr& operand, Formula taken) {
    const Facts::Scope scope(facts_);
    facts_.learn(taken);
    Value result = value(operand);
    const Interval known = range(result);
    both = hull(both.value_or(known), known);
    return result;
  };
  Value a = arm(old.args[1], condition.truth), b = arm(old.args[2], !condition.truth);
  Type type = old.type;
  if (ir::is_integer(type) && type != Type::Exact) {
    if (a.expr.type != type || b.expr.type != type) type = both->within(Interval::of(Type::I64)) ? Type::I64 : type;
    if (both->within(Interval::of(Type::I32))) type = Type::I32;
  }
  Expr expr = rewrite::make(Op::Select, type, old.span, std::move(condition.expr), exactly_as(std::move(a.expr), type),
                            exactly_as(std::move(b.expr), type));
  if (!ir::is_integer(type)) return unknown(std::move(expr));
  // The terms of the arms are known to be their values only where they are taken, which is all that counts here.
  const auto chooses_lower = [&](Term x, Term y) {
    return condition.truth == less(x, y) || condition.truth == at_most(x, y);
  };
  const bool is_least = chooses_lower(a.term, b.term);
  if (!is_least && !chooses_lower(b.term, a.term)) return {std::move(expr), facts_.unknown(*both)};
  const Term term = exact_result(facts_, is_least ? Op::Min : Op::Max, a.term, b.term);
  facts_.learn(term, *both);
  return {std::move(expr), term};
}

// Nothing but its type is known of the result.
Value Ranges::other_operation(const Expr& old) {
  std::vector<Expr> args;
  for (const Expr& arg : old.args) {
    Expr operand = value(arg).expr;
    args.push_back(old.op == Op::Convert ? std::move(operand) : exactly_as(std::move(operand), arg.type));
  }
  Expr expr = with_operands(old, std::move(args));
  if (is_constant(expr)) return evaluated(expr);
  if (!ir::is_integer(old.type) || (old.op != Op::Math && flag_in(old) == nullptr)) return unknown(std::move(expr));
  return {std::move(expr), facts_.unknown({0, old.op == Op::Math ? 8 * bytes(old.args[0].type) : 1})};
}

}  // namespace kv::simplify
