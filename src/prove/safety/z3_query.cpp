#include "prove/safety/z3_query.hpp"

#include <z3++.h>

#include "checker/logic/traversal.hpp"

namespace kv::prover {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

struct Z3Query::Translation {
  explicit Translation(const logic::Arithmetic& declared) : ranges(declared), assumed(context) {}

  z3::expr number(const Integer& value) { return context.int_val(value.get_str().c_str()); }

  z3::expr translate(Term term) {
    z3::expr total = number(term->constant);
    for (const auto& [monomial, coefficient] : term->summands) {
      z3::expr product = number(coefficient);
      for (const Atom factor : monomial->factors) product = product * translate(factor);
      total = total + product;
    }
    return total;
  }

  z3::expr translate(Formula formula) {
    if (formula.negated()) return !translate(!formula);
    if (const auto found = known.find(formula.operator->()); found != known.end()) return found->second;
    z3::expr_vector parts(context);
    for (const Formula part : formula->parts) parts.push_back(translate(part));
    const z3::expr result = formula.is_inequality() ? translate(formula->term) >= 0 : z3::mk_and(parts);
    return known.emplace(formula.operator->(), result).first->second;
  }

  z3::expr translate(Atom atom) {
    if (const auto found = known.find(atom); found != known.end()) return found->second;
    z3::expr_vector args(context);
    for (const Term arg : atom->args) args.push_back(translate(arg));
    const z3::expr result = operation(atom, args);
    return known.emplace(atom, result).first->second;
  }

  // For a positive divisor, SMT-LIB's `div` and `mod` round down as ours do.
  z3::expr operation(Atom atom, const z3::expr_vector& args) {
    switch (atom->kind) {
      case AtomKind::Quotient: return args[0] / args[1];
      case AtomKind::Remainder: return z3::mod(args[0], args[1]);
      case AtomKind::Choice: return z3::ite(translate(atom->condition), args[0], args[1]);
      case AtomKind::BitAnd: return low_bits_in_common(args[0], args[1]);
      case AtomKind::BitXor: return args[0] + args[1] - 2 * low_bits_in_common(args[0], args[1]);
      case AtomKind::Apply: break;
    }
    z3::sort_vector domain(context);
    for (unsigned i = 0; i < args.size(); ++i) domain.push_back(context.int_sort());
    return context.function(name(atom->function).c_str(), domain, context.int_sort())(args);
  }

  // Exact for thread and lane numbers. A model that leans on higher bits fails its replay.
  z3::expr low_bits_in_common(const z3::expr& a, const z3::expr& b) {
    constexpr int kBits = 11;
    z3::expr total = context.int_val(0);
    for (int weight = 1; weight < 1 << kBits; weight *= 2) {
      const z3::expr both = z3::mod(a / weight, 2) == 1 && z3::mod(b / weight, 2) == 1;
      total = total + z3::ite(both, context.int_val(weight), context.int_val(0));
    }
    return total;
  }

  z3::expr with_ranges(Formula formula) {
    logic::AtomWalk([&](Atom atom) {
      if (atom->kind == AtomKind::Apply)
        formula = formula && inside(atom->store->term(atom), ranges.declared(atom->function));
      return true;
    })(formula);
    return translate(formula);
  }

  const logic::Arithmetic& ranges;
  z3::context context;
  z3::expr_vector assumed;
  std::unordered_map<const logic::Node*, z3::expr> known;
  std::optional<z3::model> model;
};

Z3Query::Z3Query(const logic::Arithmetic& ranges) : translation_(std::make_unique<Translation>(ranges)) {}
Z3Query::~Z3Query() = default;

void Z3Query::assume(Formula formula, const std::vector<Term>& for_all) {
  Translation& to = *translation_;
  z3::expr_vector variables(to.context);
  for (const Term variable : for_all) variables.push_back(to.translate(variable.as_atom()));
  const z3::expr body = to.with_ranges(formula);
  to.assumed.push_back(for_all.empty() ? body : z3::forall(variables, body));
}

Z3Query::Answer Z3Query::check(Formula extra) {
  constexpr unsigned kResourceLimit = 300'000;
  // Z3 4.8 does not count all of its non-linear work as resources.
  constexpr unsigned kBackstopMilliseconds = 2000;
  Translation& to = *translation_;
  try {
    z3::solver solver(to.context, z3::solver::simple());
    solver.set("rlimit", kResourceLimit);
    solver.set("timeout", kBackstopMilliseconds);
    for (const z3::expr& formula : to.assumed) solver.add(formula);
    solver.add(to.with_ranges(extra));
    const z3::check_result result = solver.check();
    if (result == z3::sat) to.model = solver.get_model();
    return result == z3::sat ? Answer::Satisfiable : result == z3::unsat ? Answer::Unsatisfiable : Answer::Unknown;
  } catch (const z3::exception&) {
    return Answer::Unknown;
  }
}

Integer Z3Query::value(Term term) {
  std::string digits;
  return translation_->model->eval(translation_->translate(term), true).is_numeral(digits) ? Integer(digits) : 0;
}

}  // namespace kv::prover
