#include "prove/smt/translation.hpp"

namespace kv::smt {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

namespace {

constexpr int kLowBitsLimit = 1 << 11;

// SMT-LIB's `+`, `*` and `and` need two operands.
z3::expr joined(decltype(Z3_mk_add)* join, const z3::expr_vector& operands, const z3::expr& if_none) {
  if (operands.size() < 2) return operands.empty() ? if_none : operands[0];
  const z3::array<Z3_ast> array(operands);
  return z3::to_expr(operands.ctx(), join(operands.ctx(), array.size(), array.ptr()));
}

}  // namespace

// The sum of the magnitudes of the summands that have this sign.
z3::expr Translation::summands(Term term, int sign) {
  const auto magnitude = [&](const Integer& value) { return context_.int_val(Integer(abs(value)).get_str().c_str()); };
  z3::expr_vector products(context_);
  for (const auto& [monomial, coefficient] : term->summands) {
    if (sgn(coefficient) != sign) continue;
    z3::expr_vector factors(context_);
    if (coefficient != sign) factors.push_back(magnitude(coefficient));
    for (const Atom factor : monomial->factors) factors.push_back((*this)(factor));
    products.push_back(joined(Z3_mk_mul, factors, context_.int_val(1)));
  }
  if (sgn(term->constant) == sign) products.push_back(magnitude(term->constant));
  return joined(Z3_mk_add, products, context_.int_val(0));
}

z3::expr Translation::operator()(Term term) {
  const z3::expr added = summands(term, 1), taken = summands(term, -1), zero = context_.int_val(0);
  return z3::eq(taken, zero) ? added : z3::eq(added, zero) ? -taken : added - taken;
}

z3::expr Translation::operator()(Formula formula) {
  if (formula.is_inequality()) {
    const z3::expr added = summands(formula->term, 1), taken = summands(formula->term, -1);
    return formula.negated() ? added < taken : added >= taken;
  }
  if (formula.negated()) return !(*this)(!formula);
  if (const auto found = known_.find(formula.operator->()); found != known_.end()) return found->second;
  z3::expr_vector parts(context_);
  for (const Formula part : formula->parts) parts.push_back((*this)(part));
  return known_.emplace(formula.operator->(), joined(Z3_mk_and, parts, context_.bool_val(true))).first->second;
}

z3::expr Translation::operator()(Atom atom) {
  if (const auto found = known_.find(atom); found != known_.end()) return found->second;
  z3::expr_vector args(context_);
  for (const Term arg : atom->args) args.push_back((*this)(arg));
  return known_.emplace(atom, operation(atom, args)).first->second;
}

// For a positive divisor, SMT-LIB's `div` and `mod` round down as ours do.
z3::expr Translation::operation(Atom atom, const z3::expr_vector& args) {
  switch (atom->kind) {
    case AtomKind::Quotient: return args[0] / args[1];
    case AtomKind::Remainder: return z3::mod(args[0], args[1]);
    case AtomKind::Choice: return z3::ite((*this)(atom->condition), args[0], args[1]);
    case AtomKind::BitAnd:
    case AtomKind::BitXor:
      if (bits_ == Bits::Low) return low_bits(atom->kind, args[0], args[1]);
      return application(atom->kind == AtomKind::BitAnd ? "bit_and" : "bit_xor", args);
    case AtomKind::Apply: break;
  }
  return application(namer_(atom->function), args);
}

// SMT-LIB has no overloading.
z3::expr Translation::application(const std::string& function, const z3::expr_vector& args) {
  const bool is_overload = arities_.try_emplace(function, args.size()).first->second != args.size();
  const std::string symbol = is_overload ? function + "/" + std::to_string(args.size()) : function;
  z3::sort_vector domain(context_);
  for (unsigned i = 0; i < args.size(); ++i) domain.push_back(context_.int_sort());
  return context_.function(symbol.c_str(), domain, context_.int_sort())(args);
}

z3::expr Translation::low_bits(AtomKind kind, const z3::expr& a, const z3::expr& b) {
  const z3::expr zero = context_.int_val(0);
  z3::expr common = zero;
  for (int weight = 1; weight < kLowBitsLimit; weight *= 2) {
    const z3::expr both = z3::mod(a / weight, 2) == 1 && z3::mod(b / weight, 2) == 1;
    common = common + z3::ite(both, context_.int_val(weight), zero);
  }
  return kind == AtomKind::BitAnd ? common : a + b - 2 * common;
}

z3::expr Translation::exact_if_small(Atom atom) {
  const z3::expr a = (*this)(atom->args[0]), b = (*this)(atom->args[1]), zero = context_.int_val(0);
  z3::expr from_a = zero, from_b = zero, from_both = zero;
  for (int weight = 1; weight <= kLowBitsLimit; weight *= 2) {
    const auto bit = [&](const z3::expr& of) {
      return context_.bool_const(("bit." + std::to_string(of.id()) + "." + std::to_string(weight)).c_str());
    };
    const z3::expr value = context_.int_val(weight == kLowBitsLimit ? -weight : weight);
    from_a = from_a + z3::ite(bit(a), value, zero);
    from_b = from_b + z3::ite(bit(b), value, zero);
    from_both = from_both + z3::ite(atom->kind == AtomKind::BitAnd ? bit(a) && bit(b) : bit(a) != bit(b), value, zero);
  }
  const auto is_small = [](const z3::expr& operand) { return operand >= -kLowBitsLimit && operand < kLowBitsLimit; };
  return z3::implies(is_small(a) && is_small(b), a == from_a && b == from_b && (*this)(atom) == from_both);
}

z3::solver Translation::limited_solver() {
  constexpr unsigned kResourceLimit = 300'000;
  // Z3 4.8 does not count all of its non-linear work as resources.
  constexpr unsigned kBackstopMilliseconds = 2000;
  z3::solver solver(context_, z3::solver::simple());
  solver.set("rlimit", kResourceLimit);
  solver.set("timeout", kBackstopMilliseconds);
  return solver;
}

Integer Translation::value(const z3::model& model, Term term) {
  std::string digits;
  return model.eval((*this)(term), true).is_numeral(digits) ? Integer(digits) : 0;
}

}  // namespace kv::smt
