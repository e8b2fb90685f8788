// Values are exact integers. A bool is 0 or 1, and a float is a token about which nothing is known.
#include <utility>

#include "checker/safety/execution.hpp"

namespace kv::checker {

using ir::Op;
using ir::Type;
using logic::Interval;

namespace {

// Hashing multiplies over and over. Past this size a product is only known to be a function of its operands.
bool is_too_long_to_expand(Term a, Term b) {
  constexpr size_t kMaxExpandedSummands = 96;
  constexpr size_t kMaxExpandedDegree = 8;
  return !a.is_constant() && !b.is_constant() &&
         (a->summands.size() * b->summands.size() > kMaxExpandedSummands || degree(a) + degree(b) > kMaxExpandedDegree);
}

Function device_operation(Op op, Type operands, size_t detail = 0) {
  return Function::operation(Role::Operation, op, operands, static_cast<int>(detail));
}

}  // namespace

Term Execution::function(const Function& applied, std::vector<Term> args, const Interval& range) {
  arithmetic().declare(applied, range);
  return model_.store->apply(applied, std::move(args));
}

// To `ensures` a float is a real number, and no finite range of tokens can stand for those.
Interval Execution::values_of(Type type) { return is_float(type) ? Interval{} : Interval::of(type); }

std::vector<Term> Execution::instance_arguments(bool uniform) const {
  Coordinates at = model_.coordinates(loops_);
  if (uniform) at.thread.fill(number(0));
  std::vector<Term> args = at.flat();
  std::erase_if(args, [](Term term) { return term.is_constant(); });
  args.insert(args.end(), bound_.begin(), bound_.end());
  return args;
}

// A value that may differ in every instance. A statement has one of role Copied at most.
Term Execution::opaque(Type type, Role role) {
  const int index = role == Role::Value ? site_.values++ : 0;
  return function({role, site_.statement, index}, instance_arguments(false), values_of(type));
}

Formula Execution::is_set(Term flag) {
  const logic::Atom atom = flag.as_atom();
  if (atom != nullptr && atom->kind == logic::AtomKind::Choice && atom->args[0].is_constant() &&
      atom->args[1].is_constant()) {
    return select(atom->condition, is_set(atom->args[0]), is_set(atom->args[1]));
  }
  return nonnegative(flag - 1);
}

// Runs `body` with the binder's variable free, and gives "in range implies body".
Formula Execution::bind(const ir::Expr& binder, const std::function<Formula()>& body, Term* first) {
  const Term start = value(binder.args[0]);
  const Term end = value(binder.args[1]);
  if (first != nullptr) *first = start;
  if (binder.op == Op::Greatest || binder.op == Op::Least)
    require(Property::Bounds, arithmetic().less(start, end), binder.span, "the range is not empty");
  const Term variable = model_.store->apply({Role::Bound, site_.statement, site_.quantifiers++});
  const Formula in_range = at_most(start, variable) && less(variable, end);
  arithmetic().narrow(variable, {.low = arithmetic().range(start).low});
  state_.cells[first_cell_[binder.symbol]] = variable;
  bound_.push_back(variable);
  const Formula holds = under(in_range, body);
  bound_.pop_back();
  return implies(in_range, holds);
}

// Where `universal`, a `forall` could be moved to the front of the whole condition, so its variable is left free.
Formula Execution::truth(const ir::Expr& expr, bool universal) {
  const auto operand = [&](size_t position) { return [&, position] { return truth(expr.args[position], universal); }; };
  if (expr.op == Op::Not) return !truth(expr.args[0]);
  if (expr.op == Op::And || expr.op == Op::Or) {
    const Formula left = operand(0)();
    return expr.op == Op::And ? left && under(left, operand(1)) : left || under(!left, operand(1));
  }
  if (expr.op == Op::Select) {
    const Formula condition = truth(expr.args[0]);
    const Formula then = under(condition, operand(1));
    return select(condition, then, under(!condition, operand(2)));
  }
  if (expr.op == Op::Forall) {
    const Formula holds = bind(expr, operand(2));
    if (!universal) return is_set(opaque(Type::Bool));
    universal_.push_back(state_.cells[first_cell_[expr.symbol]]);
    return holds;
  }
  return expr.op >= Op::Equal && expr.op <= Op::GreaterEqual ? comparison(expr) : is_set(value(expr));
}

Formula Execution::comparison(const ir::Expr& expr) {
  Term a = value(expr.args[0]);
  Term b = value(expr.args[1]);
  if (expr.op == Op::Greater || expr.op == Op::GreaterEqual) std::swap(a, b);
  const Type type = expr.args[0].type;
  // With NaN, `a < b` is not the negation of `b <= a`: each comparison of floats is a function of its own.
  const auto compare = [&](Op relation, Formula (logic::Arithmetic::*exact)(Term, Term)) {
    if (!is_float(type)) return (arithmetic().*exact)(a, b);
    return is_set(function(device_operation(relation, type), {a, b}, Interval::of(Type::Bool)));
  };
  if (expr.op == Op::Less || expr.op == Op::Greater) return compare(Op::Less, &logic::Arithmetic::less);
  if (expr.op == Op::LessEqual || expr.op == Op::GreaterEqual)
    return compare(Op::LessEqual, &logic::Arithmetic::at_most);
  const Formula same = compare(Op::Equal, &logic::Arithmetic::equal);
  return expr.op == Op::Equal ? same : !same;
}

Term Execution::conversion(const ir::Expr& expr) {
  const Type from = expr.args[0].type;
  const Term operand = value(expr.args[0]);
  if (from == expr.type) return operand;
  if (is_float(from) || is_float(expr.type)) {
    if (expr.op == Op::Bitcast) return opaque(expr.type);
    if (provenance_ != nullptr && is_byte_float(expr.type) && is_float(from))
      provenance_->saturations.push_back(
          {Source::Kind::Copy, from, {}, {operand}, &expr, -1, moment(), phase_ != Phase::Body});
    return function(device_operation(Op::Convert, from, static_cast<size_t>(expr.type)), {operand},
                    values_of(expr.type));
  }
  if (expr.type == Type::Bool) return choice(arithmetic().equal(operand, number(0)), number(0), number(1));
  if (expr.op == Op::Bitcast || is_unsigned(expr.type)) return arithmetic().wrap(operand, expr.type);
  if (is_signed(expr.type)) {
    require(Property::Overflow, arithmetic().fits(operand, Interval::of(expr.type)), expr.span,
            "the converted value fits in " + std::string(name(expr.type)));
  }
  return operand;
}

Term Execution::integer_operation(const ir::Expr& expr) {
  logic::Arithmetic& math = arithmetic();
  const Type type = expr.type;
  const Term a = value(expr.args[0]);
  const Term b = expr.args.size() > 1 ? value(expr.args[1]) : a;
  const auto fitted = [&](Term result) {
    if (is_signed(type)) {
      require(Property::Overflow, math.fits(result, Interval::of(type)), expr.span,
              "the result fits in " + std::string(name(type)));
    }
    return is_unsigned(type) ? math.wrap(result, type) : result;
  };
  // For an operation whose operands may be swapped.
  const auto tabulated = [&](const std::function<Term(Term, Term)>& operation) {
    const bool swaps = !logic::Arithmetic::is_table(b) && logic::Arithmetic::is_table(a);
    if (!swaps && !logic::Arithmetic::is_table(b)) return operation(a, b);
    return logic::Arithmetic::by_cases(swaps ? a : b,
                                       [&](Term constant) { return operation(swaps ? b : a, constant); });
  };
  const auto product = [&] {
    return is_too_long_to_expand(a, b)          ? function(device_operation(Op::Multiply, Type::Exact), {a, b}, {})
           : a.is_constant() || b.is_constant() ? a * b
                                                : tabulated(std::multiplies<>());
  };
  const auto is = [&](Op op) { return expr.op == op; };

  if (is(Op::Divide) || is(Op::Remainder) || is(Op::CeilDivide)) {
    require(Property::Overflow, !math.equal(b, number(0)), expr.span, "the divisor is not 0");
    if (is_signed(type)) {
      require(Property::Overflow, !(math.equal(a, number(lowest(type))) && math.equal(b, number(-1))), expr.span,
              "the lowest " + std::string(name(type)) + " is not divided by -1");
    }
    if (is(Op::CeilDivide)) return math.ceiling_quotient(a, b);
    const auto by = [&](Term divisor) {
      return is(Op::Divide) ? math.truncated_quotient(a, divisor) : math.truncated_remainder(a, divisor);
    };
    return logic::Arithmetic::is_table(b) ? logic::Arithmetic::by_cases(b, by) : by(b);
  }
  if (is(Op::ShiftLeft) || is(Op::ShiftRight)) {
    const int most = longest_shift(type);
    require(Property::Overflow, math.fits(b, {0, most}), expr.span, "the shift is by 0 to " + std::to_string(most));
    return is(Op::ShiftLeft) ? fitted(math.shift(a, b, most, true)) : math.shift(a, b, most, false);
  }
  if (is(Op::WrappingAdd)) return math.wrap(a + b, type);
  if (is(Op::WrappingSubtract)) return math.wrap(a - b, type);
  if (is(Op::WrappingMultiply)) return math.wrap(product(), type);
  if (is(Op::Add)) return fitted(a + b);
  if (is(Op::Subtract)) return fitted(a - b);
  if (is(Op::Multiply)) return fitted(product());
  if (is(Op::Negate)) return fitted(-a);
  if (is(Op::Abs)) return fitted(math.abs(a));
  if (is(Op::Min)) return math.min(a, b);
  if (is(Op::Max)) return math.max(a, b);
  if (is(Op::BitNot)) return is_unsigned(type) ? -a + highest(type) : -a - 1;
  if (is(Op::BitAnd)) return tabulated([&](Term x, Term y) { return math.bit_and(x, y); });
  if (is(Op::BitOr)) return tabulated([&](Term x, Term y) { return math.bit_or(x, y); });
  if (is(Op::BitXor)) return bit_xor(a, b);
  throw std::logic_error("not an operation on integers");
}

Term Execution::value(const ir::Expr& expr) {
  const size_t which = expr.value.get_ui();
  switch (expr.op) {
    case Op::Constant: return number(expr.value);
    case Op::Read: return read(expr);
    case Op::Extent: return model_.extents[expr.symbol][which];
    case Op::ThreadIdx: return model_.self.thread[which];
    case Op::BlockIdx: return model_.self.block[which];
    case Op::BlockDim: return model_.block_size[which];
    case Op::GridDim: return model_.grid[which];
    case Op::Negate:
    case Op::Abs:
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide:
    case Op::Min:
    case Op::Max:
    case Op::Remainder:
    case Op::CeilDivide:
    case Op::WrappingAdd:
    case Op::WrappingSubtract:
    case Op::WrappingMultiply:
    case Op::BitNot:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
      if (!is_float(expr.type)) return integer_operation(expr);
      // Opaque, because the compiler may fuse differently at each place.
      return traced(Source::Kind::Operation, expr.type, index_values(expr.args), &expr);
    case Op::Equal:
    case Op::NotEqual:
    case Op::Less:
    case Op::LessEqual:
    case Op::Greater:
    case Op::GreaterEqual:
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Forall: return choice(truth(expr), number(1), number(0));
    case Op::Select: {
      const Formula condition = truth(expr.args[0]);
      const Term then = under(condition, [&] { return value(expr.args[1]); });
      return choice(condition, then, under(!condition, [&] { return value(expr.args[2]); }));
    }
    case Op::Convert:
    case Op::Bitcast: return conversion(expr);
    case Op::Math: {
      std::vector<Term> operands = index_values(expr.args);
      if (is_float(expr.type)) return traced(Source::Kind::Operation, expr.type, std::move(operands), &expr);
      const Type from = expr.args[0].type;
      const Interval range = {0, expr.type == Type::Bool ? 1 : 8 * bytes(from)};
      return function(device_operation(Op::Math, from, which), std::move(operands), range);
    }
    case Op::Sum:
    case Op::Greatest:
    case Op::Least: {
      std::vector<Term> operands;
      Formula in_range;
      Term first;
      const auto body = [&] {
        operands = {bound_.back(), value(expr.args[2]), first};
        return in_range = guard_;
      };
      bind(expr, body, &first);
      const Source::Kind extreme = expr.op == Op::Greatest ? Source::Kind::Greatest : Source::Kind::Least;
      const Source::Kind kind = expr.op == Op::Sum ? Source::Kind::Sum : extreme;
      return under(in_range, [&] { return traced(kind, expr.type, operands); });
    }
    case Op::Old: {
      const Phase outer = std::exchange(phase_, Phase::Precondition);
      const Term result = value(expr.args[0]);
      phase_ = outer;
      return result;
    }
  }
  throw std::logic_error("unknown operation");
}

}  // namespace kv::checker
