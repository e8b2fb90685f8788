#include "checker/safety/provenance.hpp"

#include <utility>

#include "checker/logic/traversal.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {
namespace {

bool is_plainly_a_multiple(Term term, int factor) {
  if (const logic::Atom atom = term.as_atom(); atom != nullptr && atom->kind == logic::AtomKind::Choice) {
    term->store->spend(1);
    return is_plainly_a_multiple(atom->args[0], factor) && is_plainly_a_multiple(atom->args[1], factor);
  }
  return is_zero(remainder(term, term->store->constant(factor))).is_true();
}

}  // namespace

Moment Execution::moment() const {
  return {loops_, guard_, facts_, model_.events.size(), provenance_->local_writes.size()};
}

Term Execution::traced(Source::Kind kind, ir::Type type, std::vector<Term> operands, const ir::Expr* expr,
                       ir::SymbolId id, Role role) {
  if (provenance_ == nullptr) return opaque(type, role);
  // The guard of what follows a `forall` has its variable free, so the value depends on that too.
  const size_t enclosing = bound_.size();
  for (const Term variable : universal_) {
    if (logic::contains(guard_, [&](logic::Atom atom) { return atom == variable.as_atom(); }))
      bound_.push_back(variable);
  }
  const Term result = opaque(type, role);
  bound_.resize(enclosing);
  provenance_->sources[result.as_atom()->function] = {kind, type, result,   std::move(operands),
                                                      expr, id,   moment(), phase_ != Phase::Body};
  return result;
}

// What a copy takes from each lane of its source. Null if there is no record to keep, or a cell may be cut in two.
Term Execution::lanes_of(const ir::Access& access, std::vector<Term> indices, const std::vector<Term>& values) {
  const ir::Place& source = *access.place;
  const int size = ir::bytes(symbol(source.symbol).type);
  if (provenance_ == nullptr || (access.byte_limit != nullptr && !is_plainly_a_multiple(values[0], size))) return {};
  const Term lane = source.width == 1 ? number(0) : provenance_->lane;
  indices.resize(symbol(source.symbol).shape.size(), number(0));
  if (!indices.empty()) indices.back() = indices.back() + lane;
  Formula inside = access.byte_limit != nullptr ? less(lane * size, values[0]) : boolean(true);
  for (size_t i = 0; access.is_clipped && i < indices.size(); ++i) {
    inside = inside && below(indices[i], model_.extents[source.symbol][i]);
  }
  bound_.push_back(provenance_->lane);
  const Term result = under(below(lane, number(source.width)) && inside,
                            [&] { return element(source.symbol, indices, 0, Role::Copied); });
  bound_.pop_back();
  logic::Substitution at_lane;
  at_lane.bind(provenance_->lane, lane);
  return choice(inside, at_lane(result), number(0));
}

// For the newest event, if the access made one.
void Execution::trace_store(const Event* store, Term value) {
  if (provenance_ != nullptr && store != nullptr && value) provenance_->stored[model_.events.size() - 1] = value;
}

void Execution::trace_local_write(const ir::Place& place, const std::vector<Term>& indices, Term value) {
  if (provenance_ == nullptr || symbol(place.symbol).space != ir::Space::Local) return;
  const std::optional<ir::Fragment>& tile = symbol(place.symbol).fragment;
  const int cells = tile ? tile->rows() * tile->columns() : 1;
  provenance_->local_writes.push_back(
      {place.symbol, offset(place.symbol, indices) * cells, place.width * cells, value, moment()});
}

// `heads` is the moment at which the loop is about to test its condition.
void Execution::trace_carried(const ChangedCells& cells, const Moment& heads, const State& before, const State& head,
                              const Path& next) {
  if (provenance_ == nullptr) return;
  for (const auto& [id, cell] : cells) {
    const logic::Atom atom = head.cells[cell].as_atom();
    const Function carried = {Role::Carried, site_.statement, cell};
    if (id < 0 || atom == nullptr || !atom->applies(carried)) continue;
    const Term again = next.condition.is_false() ? head.cells[cell] : next.state.cells[cell];
    provenance_->sources[carried] = {
        Source::Kind::Carried, symbol(id).type, head.cells[cell], {before.cells[cell], again}, nullptr, id, heads};
  }
}

}  // namespace kv::checker
