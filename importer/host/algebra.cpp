#include "importer/host/algebra.hpp"

#include "checker/ir/evaluate.hpp"

namespace kv::importer::host {

using ir::Op;

namespace {

bool has_constant(Term term, Op op) { return term->is(op) && term->args[1]->is_constant(); }

// Larger constants are left unfolded, since the core IR limits them.
bool is_small(const Integer& value) { return mpz_sizeinbase(value.get_mpz_t(), 2) <= 96; }

Term unchecked(Term term) { return term->is_check() ? unchecked(term->args[0]) : term; }

}  // namespace

Term unwrapped(Term term, unsigned bits) {
  return term->form == Form::Wrap && std::cmp_greater_equal(8 * ir::bytes(term->type), bits) ? term->args[0] : term;
}

Term Algebra::operation(Op op, ir::Type type, std::vector<Term> args) {
  const Term made = terms_->intern({.form = Form::Operation, .op = op, .type = type, .args = std::move(args)});
  const Term value = only_value(made);
  return value ? value : made;
}

Term Algebra::only_value(Term term) {
  const Range values = range(term);
  if (values.low != values.high || !is_small(values.low)) return nullptr;
  return term->is_bool() ? truth(values.low != 0) : number(values.low);
}

Term Algebra::arithmetic(Op op, Term a, Term b) {
  if (a->is_constant() && b->is_constant()) {
    const auto result = ir::integer_result(op, ir::Type::Exact, a->value, b->value);
    return result && is_small(*result) ? number(*result) : operation(op, ir::Type::Exact, {a, b});
  }
  const bool commutes = op == Op::Add || op == Op::Multiply || op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor;
  if (commutes && a->is_constant()) std::swap(a, b);
  if (b->is_constant()) {
    if (const Term shorter = with_constant(op, a, b->value)) return shorter;
  }
  if (op == Op::Subtract) {
    if (a->plain == b->plain) return number(0);
    if (a->is(Op::Add) && a->args[0]->plain == b->plain) return a->args[1];
  }
  if (op == Op::Min || op == Op::Max) {
    if (a->plain == b->plain || range(a).high <= range(b).low) return op == Op::Min ? a : b;
    if (range(b).high <= range(a).low) return op == Op::Min ? b : a;
  }
  if (op == Op::Remainder && range(a).low >= 0 && range(a).high < range(b).low) return a;
  return operation(op, ir::Type::Exact, {a, b});
}

// Null if no rule applies.
Term Algebra::with_constant(Op op, Term a, const Integer& b) {
  // Without its check, a divisor or a count may be anything.
  if (b == 0 && (op == Op::Divide || op == Op::CeilDivide || op == Op::Remainder)) return nullptr;
  if ((b < 0 || b > 63) && (op == Op::ShiftLeft || op == Op::ShiftRight)) return nullptr;
  switch (op) {
    case Op::Add:
      if (has_constant(a, Op::Add)) return add(a->args[0], number(a->args[1]->value + b));
      return b == 0 ? a : nullptr;
    case Op::Subtract: return add(a, number(-b));
    case Op::Multiply:
      if (has_constant(a, Op::Multiply) && is_small(a->args[1]->value * b))
        return arithmetic(op, a->args[0], number(a->args[1]->value * b));
      return b == 1 ? a : nullptr;
    case Op::Divide:
    case Op::CeilDivide:
      if (has_constant(a, Op::Multiply) && a->args[1]->value % b == 0) {
        return arithmetic(Op::Multiply, a->args[0], number(a->args[1]->value / b));
      }
      return b == 1 ? a : nullptr;
    case Op::Remainder: {
      const Term product = unchecked(a);
      return has_constant(product, Op::Multiply) && product->args[1]->value % b == 0 ? number(0) : nullptr;
    }
    case Op::ShiftLeft: return arithmetic(Op::Multiply, a, number(Integer(1) << b.get_ui()));
    case Op::ShiftRight:
      return range(a).low >= 0 ? arithmetic(Op::Divide, a, number(Integer(1) << b.get_ui())) : nullptr;
    case Op::BitAnd: {
      const Integer step = b < 0 ? Integer(-b) : Integer(b + 1);
      if (range(a).low < 0 || mpz_popcount(step.get_mpz_t()) != 1) return nullptr;
      if (b >= 0) return arithmetic(Op::Remainder, a, number(step));
      return arithmetic(Op::Multiply, arithmetic(Op::Divide, a, number(step)), number(step));
    }
    case Op::BitXor:
      if (b == -1) return arithmetic(Op::Subtract, number(-1), a);
      return b == 0 ? a : nullptr;
    case Op::BitOr: return b == 0 ? a : nullptr;
    default: return nullptr;
  }
}

Term Algebra::wrap(Term a, ir::Type type) {
  if (a->is_constant()) return number(ir::wrapped(a->value, type));
  const Term inner = unwrapped(a, 8 * ir::bytes(type));
  if (range(inner).within(Range::of(type))) return inner;
  if (range(a).within(Range::of(type))) return a;
  return terms_->intern({.form = Form::Wrap, .type = type, .args = {inner}});
}

Term Algebra::either_sign(Term a, unsigned bits) {
  for (const Term candidate : {unwrapped(a, bits), a}) {
    for (const bool is_signed : {true, false}) {
      if (range(candidate).within(Range::of(integer_type(bits, is_signed)))) return candidate;
    }
  }
  return wrap(a, integer_type(bits, false));
}

Term Algebra::check(Form form, Term a, ir::Type type, const llvm::DILocation* place) {
  // A divisor or count keeps its check, since the condition that implies it may be left out of the launch.
  const bool is_met = form == Form::Fits      ? range(a).within(Range::of(type))
                      : form == Form::NonZero ? a->is_constant() && a->value != 0
                                              : a->is_constant() && a->value >= 0 && a->value < 8 * ir::bytes(type);
  return is_met ? a : terms_->intern({.form = form, .type = type, .args = {a}, .place = place});
}

Term Algebra::compare(Op op, Term a, Term b) {
  const bool is_equality = op == Op::Equal || op == Op::NotEqual;
  if (a->plain == b->plain) return truth(op == Op::Equal || op == Op::LessEqual);
  if (is_equality && a->is_constant() && !b->is_constant()) std::swap(a, b);
  if (is_equality && a->form == Form::Wrap && a->args[0]->plain == b->plain) std::swap(a, b);
  if (is_equality && b->form == Form::Wrap && b->args[0]->plain == a->plain) {
    const Term fits = both(compare(Op::LessEqual, number(ir::lowest(b->type)), a),
                           compare(Op::LessEqual, a, number(ir::highest(b->type))));
    return op == Op::Equal ? fits : negation(fits);
  }
  if (a->is_constant() != b->is_constant()) {
    const Integer& constant = (a->is_constant() ? a : b)->value;
    const Term other = a->is_constant() ? b : a;
    const auto against = [&](Term term, const Integer& value) {
      return a->is_constant() ? compare(op, number(value), term) : compare(op, term, number(value));
    };
    if (has_constant(other, Op::Add)) return against(other->args[0], constant - other->args[1]->value);
    if (is_equality && has_constant(other, Op::Multiply) && other->args[1]->value != 0) {
      const Integer& factor = other->args[1]->value;
      return constant % factor == 0 ? against(other->args[0], constant / factor) : truth(op == Op::NotEqual);
    }
    if (other->is(Op::Select) && (other->args[1]->is_constant() || other->args[2]->is_constant())) {
      return select(other->args[0], against(other->args[1], constant), against(other->args[2], constant));
    }
  }
  return operation(op, ir::Type::Bool, {a, b});
}

Term Algebra::connective(Op op, Term a, Term b) {
  const bool decisive = op == Op::Or;
  if (a->is_constant()) return a->equals(decisive) ? a : b;
  if (b->is_constant()) return b->equals(decisive) ? b : a;
  if (a->plain == b->plain) return a;
  const Term opposite = negation(a)->plain;
  if (opposite == b->plain) return truth(decisive);
  if (b->is(decisive ? Op::And : Op::Or) && b->args[0]->plain == opposite) return connective(op, a, b->args[1]);
  return operation(op, ir::Type::Bool, {a, b});
}

Term Algebra::all(std::span<const Term> conditions) {
  return conditions.empty() ? truth(true) : both(conditions.front(), all(conditions.subspan(1)));
}

Term Algebra::select(Term condition, Term a, Term b) {
  if (condition->is_constant()) return condition->equals(1) ? a : b;
  if (a == b) return a;
  if (condition->is(Op::Not)) return select(condition->args[0], b, a);
  if (a->is_bool()) {
    if (a->is_constant()) return a->equals(1) ? either(condition, b) : both(negation(condition), b);
    if (b->is_constant()) return b->equals(1) ? either(negation(condition), a) : both(condition, a);
    return either(both(condition, a), both(negation(condition), b));
  }
  if (condition->is(Op::Less) || condition->is(Op::LessEqual)) {
    const Term smaller = condition->args[0], larger = condition->args[1];
    if (smaller->plain == a->plain && larger->plain == b->plain) return arithmetic(Op::Min, smaller, larger);
    if (smaller->plain == b->plain && larger->plain == a->plain) return arithmetic(Op::Max, smaller, larger);
  }
  return operation(Op::Select, ir::Type::Exact, {condition, a, b});
}

void Algebra::replace(Term term, Term replacement) {
  replacements_[term] = replacement;
  simplified_.clear();
}

Term Algebra::simplified(Term term) {
  if (term->is_constant()) return term;
  if (const auto found = replacements_.find(term); found != replacements_.end()) return found->second;
  if (const auto found = simplified_.find(term); found != simplified_.end()) return found->second;
  if (const Term value = term->is_check() ? nullptr : only_value(term)) return value;
  std::vector<Term> args;
  args.reserve(term->args.size());
  for (const Term arg : term->args) args.push_back(simplified(arg));
  return simplified_[term] = remade(term, args);
}

Term Algebra::remade(Term term, const std::vector<Term>& args) {
  if (term->form == Form::Unknown) return term;
  if (term->form == Form::Wrap) return wrap(args[0], term->type);
  if (term->is_check()) return check(term->form, args[0], term->type, term->place);
  switch (term->op) {
    case Op::Not: return negation(args[0]);
    case Op::And:
    case Op::Or: return connective(term->op, args[0], args[1]);
    case Op::Select: return select(args[0], args[1], args[2]);
    default: return term->is_bool() ? compare(term->op, args[0], args[1]) : arithmetic(term->op, args[0], args[1]);
  }
}

}  // namespace kv::importer::host
