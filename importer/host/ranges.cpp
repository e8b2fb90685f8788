// The values that a term can take, and what conditions say of them.
#include "checker/ir/evaluate.hpp"
#include "importer/host/algebra.hpp"

namespace kv::importer::host {

using ir::Op;

namespace {

// For an operation that is monotone in each operand.
Range corner_range(Op op, const Range& a, const Range& b) {
  std::optional<Range> result;
  for (const Integer* x : {&a.low, &a.high}) {
    for (const Integer* y : {&b.low, &b.high}) {
      const Integer value =
          op == Op::Multiply ? Integer(*x * *y) : ir::integer_result(op, ir::Type::Exact, *x, *y).value();
      result = result ? result->join({value, value}) : Range{value, value};
    }
  }
  return *result;
}

Integer largest_magnitude(const Range& a) { return std::max<Integer>(abs(a.low), abs(a.high)); }

Range bitwise_range(Op op, const Range& a, const Range& b) {
  if (op == Op::BitAnd && (a.low >= 0 || b.low >= 0)) {
    return {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
  }
  const Range hull = a.join(b);
  const Integer widest = std::max<Integer>(hull.high, -hull.low - 1);
  const Integer limit = Integer(1) << mpz_sizeinbase(widest.get_mpz_t(), 2);
  return {hull.low < 0 ? Integer(-limit) : Integer(0), limit - 1};
}

Range arithmetic_range(Op op, const Range& a, const Range& b) {
  switch (op) {
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Subtract: return {a.low - b.high, a.high - b.low};
    case Op::Multiply:
    case Op::Min:
    case Op::Max: return corner_range(op, a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight: return corner_range(op, a, b.within({0, 63}) ? b : Range{0, 63});
    case Op::Divide:
    case Op::CeilDivide:
      if (b.low > 0 || b.high < 0) return corner_range(op, a, b);
      return {-largest_magnitude(a), largest_magnitude(a)};
    case Op::Remainder: {
      const Integer most = std::max<Integer>(largest_magnitude(b) - 1, 0);
      return a.join({0, 0}).meet({-most, most});
    }
    default: return bitwise_range(op, a, b);
  }
}

Range without(Range values, const Integer& excluded) {
  if (values.low == excluded) ++values.low;
  if (values.high == excluded) --values.high;
  return values;
}

}  // namespace

Range Algebra::range(Term term) {
  if (term->is_constant()) return {term->value, term->value};
  if (const auto found = ranges_.find(term); found != ranges_.end()) return found->second;
  Range values = derived_range(term);
  if (const auto fact = facts_.find(term->plain); fact != facts_.end() && !values.meet(fact->second).is_empty()) {
    values = values.meet(fact->second);
  }
  return ranges_[term] = values;
}

Range Algebra::derived_range(Term term) {
  if (term->form == Form::Unknown) return term->bounds;
  const Range a = range(term->args[0]);
  if (term->form == Form::Wrap) return a.within(Range::of(term->type)) ? a : Range::of(term->type);
  if (term->is_check()) {
    const Range met = term->form == Form::NonZero ? without(a, 0)
                      : term->form == Form::Fits  ? a.meet(Range::of(term->type))
                                                  : a.meet({0, 8 * ir::bytes(term->type) - 1});
    // A check that always fails must not be folded away.
    return met.is_empty() ? Range::of(term->type) : met;
  }
  if (term->op == Op::Not) return {1 - a.high, 1 - a.low};
  const Range b = range(term->args[1]);
  switch (term->op) {
    case Op::And: return {a.low * b.low, a.high * b.high};
    case Op::Or: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return a.low == 1 ? b : a.high == 0 ? range(term->args[2]) : b.join(range(term->args[2]));
    default: return term->is_bool() ? comparison_range(term) : arithmetic_range(term->op, a, b);
  }
}

Range Algebra::comparison_range(Term term) {
  const Range a = range(term->args[0]), b = range(term->args[1]);
  const bool may_equal = !a.meet(b).is_empty(), must_equal = a.low == b.high && a.high == b.low;
  switch (term->op) {
    case Op::Equal: return {must_equal, may_equal};
    case Op::NotEqual: return {!may_equal, !must_equal};
    case Op::Less: return {a.high < b.low, a.low < b.high};
    default: return {a.high <= b.low, a.low <= b.high};
  }
}

bool Algebra::narrow(Term term, const Range& to) {
  const Range values = range(term).meet(to);
  if (values.is_empty()) return false;
  if (term->is_constant()) return true;
  facts_[term->plain] = values;
  ranges_.clear();
  simplified_.clear();
  if (term->is_check()) return narrow(term->args[0], values);
  if (term->is(Op::Add) && term->args[1]->is_constant()) {
    const Integer& added = term->args[1]->value;
    return narrow(term->args[0], {values.low - added, values.high - added});
  }
  if (term->form == Form::Wrap) {
    // Where the signed and the unsigned reading agree.
    const unsigned bits = 8 * ir::bytes(term->type);
    const Range other = Range::of(integer_type(bits, !ir::is_signed(term->type)));
    if (values.within(other) && range(term->args[0]).within(other)) return narrow(term->args[0], values);
  }
  return true;
}

bool Algebra::assume(Term condition) {
  if (condition->is_constant()) return condition->equals(1);
  if (condition->is(Op::And)) return assume(condition->args[0]) && assume(condition->args[1]);
  const Term opposite = negation(condition);
  if (!narrow(opposite, {0, 0}) || !narrow(condition, {1, 1})) return false;
  if (condition->args.size() != 2 || condition->is(Op::Or)) return true;
  const Term left = condition->args[0], right = condition->args[1];
  const Range a = range(left), b = range(right);
  if (condition->op == Op::Equal) return narrow(left, b) && narrow(right, a);
  if (condition->op == Op::NotEqual) return b.low != b.high || narrow(left, without(a, b.low));
  const int gap = condition->op == Op::Less ? 1 : 0;
  return narrow(left, {a.low, b.high - gap}) && narrow(right, {a.low + gap, b.high});
}

}  // namespace kv::importer::host
