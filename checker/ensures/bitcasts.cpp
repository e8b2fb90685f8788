#include "checker/ensures/bitcasts.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"

namespace kv::ensures {

using checker::Source;

Bitcasts::Bitcasts(const checker::Model& model, const Memory& memory) : model_(model) {
  const auto look = [&](const ir::Expr& root) {
    ir::walk(root,
             [&](const ir::Expr& expr) { has_any_ = has_any_ || (expr.op == ir::Op::Bitcast && is_float(expr.type)); });
  };
  for (const ir::Clause& clause : model.kernel->postconditions) look(clause.condition);
  ir::walk_operands(model.kernel->body, look);
  for (bool grew = has_any_; grew;) {
    const size_t known = reached_.size();
    answers_.clear();
    model.store->spend(memory.writes().size() + model.provenance->sources.size());
    std::set<ir::SymbolId> holders;
    for (const Write& write : memory.writes()) {
      if (is_float(model.kernel->symbols[write.symbol].type) && (!write.value || reach(write.value)))
        holders.insert(write.symbol);
    }
    for (const auto& [function, source] : model.provenance->sources) {
      if (!is_float(source.type)) continue;
      const bool folds =
          source.kind == Source::Kind::Sum || source.kind == fold_of(Side::Low) || source.kind == fold_of(Side::High);
      const bool is_reached = source.kind == Source::Kind::Load ? holders.contains(source.symbol)
                              : folds                           ? reach(source.operands[1])
                                      : std::ranges::any_of(source.operands, [&](Term each) { return reach(each); });
      if (is_reached) reached_.insert(function);
    }
    grew = reached_.size() > known;
  }
}

// A value that the model does not record may be such a float.
bool Bitcasts::reach(Term token) {
  const Atom atom = has_any_ ? token.as_atom() : nullptr;
  if (atom == nullptr || atom->has_role(logic::Role::Argument)) return false;
  if (atom->has_role(logic::Role::Operation) && !is_float(atom->function.type)) return false;
  if (atom->kind == logic::AtomKind::Apply && !atom->function.is_pure())
    return !model_.provenance->sources.contains(atom->function) || reached_.contains(atom->function);
  if (const auto found = answers_.find(token.id()); found != answers_.end()) return found->second;
  model_.store->spend(1);
  const bool result = std::ranges::any_of(atom->args, [&](Term operand) { return reach(operand); });
  return answers_[token.id()] = result;
}

}  // namespace kv::ensures
