#include "prove/smt/judgement.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "prove/smt/translation.hpp"

namespace kv::smt {
namespace {

bool has_true_value(logic::Atom bitwise, Translation& translate, const z3::model& model) {
  const Integer a = translate.value(model, bitwise->args[0]), b = translate.value(model, bitwise->args[1]);
  const Integer expected = bitwise->kind == logic::AtomKind::BitAnd ? Integer(a & b) : Integer(a ^ b);
  return translate.value(model, bitwise->store->term(bitwise)) == expected;
}

}  // namespace

Judgement judge(const std::vector<logic::Formula>& formulas) try {
  Translation translate(Bits::Opaque);
  z3::context& context = translate.context();
  z3::solver solver = translate.limited_solver();
  std::vector<logic::Atom> bitwise;
  logic::AtomWalk note_bits([&](logic::Atom atom) {
    if (is_bitwise(atom)) bitwise.push_back(atom);
    return true;
  });
  z3::expr_vector switches(context);
  for (const logic::Formula formula : formulas) {
    switches.push_back(context.constant(context.int_symbol(static_cast<int>(switches.size())), context.bool_sort()));
    solver.add(z3::implies(switches.back(), translate(formula)));
    note_bits(formula);
  }
  for (const logic::Atom atom : bitwise) solver.add(translate.exact_if_small(atom));

  const z3::check_result result = solver.check(switches);
  if (result == z3::unknown) return {};
  if (result == z3::sat) {
    const z3::model model = solver.get_model();
    const auto is_right = [&](logic::Atom atom) { return has_true_value(atom, translate, model); };
    return {std::ranges::all_of(bitwise, is_right) ? Answer::Satisfiable : Answer::Unknown};
  }
  Judgement judgement = {Answer::Unsatisfiable};
  for (const z3::expr& used : solver.unsat_core()) judgement.core.push_back(used.decl().name().to_int());
  std::ranges::sort(judgement.core);
  return judgement;
} catch (const z3::exception&) {
  return {};
}

}  // namespace kv::smt
