// The contract as axioms, in the order in which a launcher checks it, and the obligations that need no thread.
#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {

using logic::Interval;

Execution::Execution(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints, const ValueHints& values)
    : hints_(&hints),
      written_(kernel.symbols.size()),
      allocations_(kernel.symbols.size()),
      guard_(store.truth(true)),
      facts_(guard_) {
  constexpr int64_t kMaxTrackedCells = 64;
  model_.kernel = &kernel;
  model_.store = &store;
  model_.self.block = model_.self.thread = {number(0), number(0), number(0)};
  model_.extents.resize(kernel.symbols.size());
  model_.strides.resize(kernel.symbols.size());
  state_.cells.push_back(number(0));
  for (const ir::Symbol& each : kernel.symbols) {
    const bool is_array = !each.shape.empty();
    const bool tracked = !ir::is_memory(each) && !each.fragment &&
                         (!is_array || (!is_float(each.type) && ir::element_count(each) <= kMaxTrackedCells));
    first_cell_.push_back(tracked ? static_cast<int>(state_.cells.size()) : -1);
    if (tracked) state_.cells.resize(state_.cells.size() + ir::element_count(each));
  }
  const std::vector<const ir::Stmt*> all = statements_of(kernel);
  std::unordered_map<const ir::Stmt*, StatementId> ids;
  for (StatementId statement = 1; statement < std::ssize(all); ++statement) {
    ids[all[statement]] = statement;
    for (const ir::SymbolId id : ir::written_symbols(kernel, *all[statement])) written_[id] = true;
  }
  ids_ = std::make_shared<const decltype(ids)>(std::move(ids));
  model_.memory = values.memory;
  model_.follows_shuffles = values.follows_shuffles;
  model_.hands_over = ir::hands_over(kernel);
  model_.is_cooperative = ir::is_cooperative(kernel);
  model_.is_pipelined = ir::is_pipelined(kernel);
  if (model_.is_pipelined && !model_.memory.empty())
    throw BadHint("values are not followed through a pipeline's memory");
  count_engines();
  count_rings(values.pipeline);
  watch_memory();
  if (kernel.postconditions.empty()) return;
  model_.provenance = std::make_shared<Provenance>(Provenance{.lane = store.apply({Role::Lane})});
  provenance_ = model_.provenance.get();
}

Model Execution::run() && {
  assume_contract();
  enter_launch();
  define_totals();
  guard_ = statements(model_.kernel->body).falls;
  note_ending(model_.kernel->span);
  return std::move(model_);
}

void Execution::assume(Formula formula, ir::Span span) {
  if (!formula.is_true()) model_.axioms.push_back({.variables = universal_, .body = formula, .span = span});
  if (universal_.empty()) arithmetic().learn(formula);
  universal_.clear();
}

void Execution::assume_precondition(const ir::Clause& clause) {
  assume(truth(clause.condition, true), clause.condition.span);
}

void Execution::assume_contract() {
  const ir::Kernel& kernel = *model_.kernel;
  const auto symbol_count = static_cast<ir::SymbolId>(kernel.symbols.size());
  for (ir::SymbolId id = 0; id < symbol_count; ++id) {
    const ir::Space space = symbol(id).space;
    if (space != ir::Space::Size && space != ir::Space::Scalar) continue;
    const Interval range =
        space == ir::Space::Size ? Interval{symbol(id).least_size(), ir::kMaxSize} : values_of(symbol(id).type);
    state_.cells[first_cell_[id]] = function(Function::argument(id), {}, range);
  }
  for (const ir::Clause& clause : kernel.preconditions) {
    if (!ir::reads_buffer(kernel, clause.condition)) assume_precondition(clause);
  }
  for (ir::SymbolId id = 0; id < symbol_count; ++id) assume_layout(id);
  for (const ir::Clause& clause : kernel.preconditions) {
    if (ir::reads_buffer(kernel, clause.condition)) assume_precondition(clause);
  }
  for (const Axiom& axiom : model_.axioms) {
    if (axiom.variables.empty()) arithmetic().learn(axiom.body);  // again, with the bounds of the later clauses
  }
  for (ir::SymbolId id = 0; id < symbol_count; ++id) {
    if (written_[id] && !symbol(id).strides.empty()) require_distinct_addresses(id);
    if (symbol(id).space == ir::Space::Slot && !ir::is_dynamic(symbol(id))) require_room(id, boolean(true));
  }
  phase_ = Phase::Postcondition;  // here only its indices and divisors are judged
  for (const ir::Clause& clause : kernel.postconditions) provenance_->claims.push_back(truth(clause.condition, true));
  universal_.clear();
  phase_ = Phase::Precondition;
}

void Execution::assume_layout(ir::SymbolId id) {
  const ir::Symbol& array = symbol(id);
  std::vector<Term>& extents = model_.extents[id] = index_values(array.shape);
  std::vector<Term>& strides = model_.strides[id] = index_values(array.strides);
  for (const auto* terms : {&extents, &strides}) {
    for (const Term term : *terms) {
      if (array.space == ir::Space::Buffer) assume(arithmetic().fits(term, {0, ir::kMaxBufferBytes}), array.span);
    }
  }
  if (!strides.empty()) return;
  Term elements = number(1);
  strides.resize(extents.size());
  for (size_t dimension = extents.size(); dimension-- > 0;) {
    strides[dimension] = elements;
    elements = elements * extents[dimension];
  }
  if (array.space == ir::Space::Buffer) {
    assume(arithmetic().at_most(elements * ir::bytes(array.type), number(ir::kMaxBufferBytes)), array.span);
  }
}

// Races are judged by indices, so two elements of a written view must not be one location.
void Execution::require_distinct_addresses(ir::SymbolId id) {
  std::vector<Term> first;
  std::vector<Term> second;
  Formula both_inside = boolean(true);
  Formula same = boolean(true);
  for (const Term extent : model_.extents[id]) {
    const Function index = {Role::Cell, static_cast<int>(first.size())};
    first.push_back(model_.store->apply(index));
    second.push_back(model_.store->apply(index.as(logic::Copy::Other)));
    both_inside = both_inside && below(first.back(), extent) && below(second.back(), extent);
    same = same && equal(first.back(), second.back());
  }
  require(Property::Race, implies(both_inside && equal(offset(id, first), offset(id, second)), same), symbol(id).span,
          "distinct elements of `" + symbol(id).name + "` have distinct addresses", id);
}

void Execution::require_room(ir::SymbolId slot, Formula runs) {
  const Term size = model_.extents[slot][0] * ir::row_bytes(symbol(slot));
  require(Property::Allocated,
          implies(runs, arithmetic().fits(size, {0, model_.kernel->target.shared_bytes - symbol(slot).offset})),
          symbol(slot).span, "`" + symbol(slot).name + "` fits in the target's shared memory", slot);
}

void Execution::enter_launch() {
  const ir::Kernel& kernel = *model_.kernel;
  Formula runs = boolean(true);
  for (size_t axis = 0; axis < 3; ++axis) {
    model_.grid[axis] = value(kernel.grid[axis]);
    model_.block_size[axis] = value(kernel.block[axis]);
    runs = runs && !arithmetic().equal(model_.grid[axis], number(0));
  }
  Formula limits = boolean(true);
  const auto limit = [&](Term extent, int64_t most, ir::Span span, const std::string& what) {
    const Formula holds = arithmetic().fits(extent, {1, most});
    require(Property::Launch, implies(runs, holds), span.line > 0 ? span : kernel.span,
            what + " lies between 1 and " + std::to_string(most));
    limits = limits && holds;
  };
  constexpr std::string_view kAxes = "xyz";
  for (size_t axis = 0; axis < 3; ++axis) {
    limit(model_.grid[axis], ir::kMaxGrid[axis], kernel.grid[axis].span, std::string("grid.") + kAxes[axis]);
    limit(model_.block_size[axis], ir::kMaxBlock[axis], kernel.block[axis].span, std::string("block.") + kAxes[axis]);
  }
  limit(model_.thread_count(), ir::kMaxThreads, kernel.block[0].span, "the number of threads in a block");
  for (size_t axis = 0; axis < 3; ++axis) {
    if (kernel.cluster[axis] == 1) continue;
    const Formula whole = is_zero(arithmetic().floor_remainder(model_.grid[axis], number(kernel.cluster[axis])));
    require(
        Property::Launch, implies(runs, whole), kernel.grid[axis].span.line > 0 ? kernel.grid[axis].span : kernel.span,
        std::string("grid.") + kAxes[axis] + " is a multiple of the cluster's " + std::to_string(kernel.cluster[axis]));
    limits = limits && whole;
  }
  assume(implies(runs, limits), {});
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    if (ir::is_dynamic(symbol(id))) require_room(id, runs);
  }

  // From here on the ranges hold only of a launch that runs, which every use of `domain` implies.
  phase_ = Phase::Body;
  model_.domain = boolean(true);
  const auto coordinate = [&](const Function& axis, Term extent, int64_t most) {
    if (extent == number(1)) return number(0);
    arithmetic().narrow(extent, {1, most});
    const Term variable = model_.store->apply(axis);
    arithmetic().narrow(variable, {0, arithmetic().range(extent).high - 1});
    model_.domain = model_.domain && below(variable, extent);
    return variable;
  };
  for (int axis = 0; axis < 3; ++axis) {
    model_.self.block[axis] = coordinate({Role::Block, axis}, model_.grid[axis], ir::kMaxGrid[axis]);
    model_.self.thread[axis] = coordinate({Role::Thread, axis}, model_.block_size[axis], ir::kMaxBlock[axis]);
  }
  model_.mate = model_.store->apply({Role::Mate});
  arithmetic().narrow(model_.mate, {0, ir::kWarpSize - 1});
}

}  // namespace kv::checker
