#include "prove/smt/z3_query.hpp"

#include "checker/logic/traversal.hpp"
#include "prove/smt/translation.hpp"

namespace kv::smt {

using logic::Formula;
using logic::Term;

struct Z3Query::State {
  explicit State(const logic::Arithmetic& declared) : ranges(declared), assumed(translate.context()) {}

  z3::expr with_ranges(Formula formula) {
    logic::AtomWalk([&](logic::Atom atom) {
      if (atom->kind == logic::AtomKind::Apply)
        formula = formula && inside(atom->store->term(atom), ranges.declared(atom->function));
      return true;
    })(formula);
    return translate(formula);
  }

  const logic::Arithmetic& ranges;
  Translation translate{Bits::Low};
  z3::expr_vector assumed;
  std::optional<z3::model> model;
};

Z3Query::Z3Query(const logic::Arithmetic& ranges) : state_(std::make_unique<State>(ranges)) {}
Z3Query::~Z3Query() = default;

void Z3Query::assume(Formula formula, const std::vector<Term>& for_all) {
  z3::expr_vector variables(state_->translate.context());
  for (const Term variable : for_all) variables.push_back(state_->translate(variable.as_atom()));
  const z3::expr body = state_->with_ranges(formula);
  state_->assumed.push_back(for_all.empty() ? body : z3::forall(variables, body));
}

Answer Z3Query::check(Formula extra) {
  try {
    z3::solver solver = state_->translate.limited_solver();
    for (const z3::expr& formula : state_->assumed) solver.add(formula);
    solver.add(state_->with_ranges(extra));
    const z3::check_result result = solver.check();
    if (result == z3::sat) state_->model = solver.get_model();
    return result == z3::sat ? Answer::Satisfiable : result == z3::unsat ? Answer::Unsatisfiable : Answer::Unknown;
  } catch (const z3::exception&) {
    return Answer::Unknown;
  }
}

Integer Z3Query::value(Term term) { return state_->translate.value(state_->model.value(), term); }

}  // namespace kv::smt
