// The root of a tree in shared memory, as one sum over the threads of what each put in.
#include <algorithm>
#include <utility>

#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using checker::Source;
using logic::Rule;

// Null unless the factor reads a fixed cell of a tree that one statement fills, in a block of one dimension.
const Strategy::Summary* Strategy::tree_summary(Atom factor) {
  const Source& root = *source_of(factor);
  const checker::Model& model = theory_.model;
  const std::optional<ensures::Measure> measure = ensures::Values::measure(factor);
  if (!is_float(root.type) || root.after_launch || !std::ranges::all_of(root.operands, &Term::is_constant) ||
      (measure && measure->kind == ensures::Measure::Kind::IsFinite) || !is_tree(root.symbol) ||
      !model.block_size[0].is_constant() || model.thread_id(model.self.thread) != model.self.thread[0])
    return nullptr;
  const ensures::Write& fill = *std::ranges::find(theory_.memory.writes(), root.symbol, &ensures::Write::symbol);
  if (!fill.value || fill.moment.loops != root.moment.loops) return nullptr;
  return summarised(in_reading(factor, root.application, root.type), theory_.memory.happens(root), [&](Goal& goal) {
    if (!open_tree(goal, root.symbol)) return false;
    const ensures::Value own = measure ? theory_.values.read(measure->of(fill.value, root.type))
                                       : theory_.values.expand(fill.value, root.type);
    return std::ranges::all_of(
        own, [&](const ensures::Part& part) { return gather_threads(goal, part.guard, part.product); });
  });
}

bool Strategy::open_tree(Goal& goal, ir::SymbolId symbol) {
  const bool gathered = std::exchange(gathers_trees_, false);
  bool is_open = true;
  for (auto next = goal.pieces().begin(); is_open && next != goal.pieces().end();) {
    const Piece piece = next->first;
    const Atom cell = piece.product.as_atom();
    const Source* load = cell != nullptr ? source_of(cell) : nullptr;
    if (load == nullptr || load->kind != Source::Kind::Load || load->symbol != symbol) {
      ++next;
      continue;
    }
    is_open = unfold_factor(goal, piece, cell) || attempt(goal, step_on(piece, Rule::Drop));
    next = goal.pieces().begin();
  }
  gathers_trees_ = gathered;
  return is_open;
}

// The pieces that are this term in thread 0, 1 and so on become one.
bool Strategy::gather_threads(Goal& goal, Formula guard, Term product) {
  const checker::Model& model = theory_.model;
  const auto in_thread = [&](Term thread) {
    logic::Substitution substitution;
    substitution.bind(model.self.thread[0], thread);
    return substitution;
  };
  const Term each = goal.variable(0);
  const Piece general = {1, in_thread(each)(guard), in_thread(each)(product)};
  std::vector<Piece> gathered;
  for (int thread = 0; thread < model.block_size[0]->constant; ++thread) {
    const Term number = store_.constant(thread);
    logic::Substitution here = in_thread(number);
    const Piece own = {0, here(guard), here(product)};
    if (!goal.pieces().contains(own)) continue;
    const Formula is_own = own.guard && equal(number, each);
    if (!attempt(goal, step_on(own, Rule::Reindex, {number}, {1})) ||
        !replace_factors(goal, {1, is_own, own.product}, general, ensures::factors(product).size() + 1))
      return false;
    gathered.push_back({1, is_own, general.product});
    const Formula so_far = general.guard && below(each, number + 1);
    if (!merge(goal, gathered, so_far)) return false;
    gathered = {{1, so_far, general.product}};
  }
  return !gathered.empty();
}

}  // namespace kv::ensures_prover
