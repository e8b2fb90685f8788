// What the model records of memory that has a hint: the values that go in and out, and that a read has happened.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {

using ir::Mode;

void Execution::watch_memory() {
  for (const auto& [id, hint] : model_.memory) {
    if (id < 0 || id >= std::ssize(written_) || !written_[id] || !ir::is_memory(symbol(id)))
      throw BadHint("a hint is for memory that the kernel does not write");
    if (hint.is_followed) stretches_[id] = {};
    if (symbol(id).space == ir::Space::Buffer) arithmetic().declare(Function::argument(id), values_of(symbol(id).type));
  }
}

// For each memory that the statement, or one inside it, may change or let another thread change.
void Execution::break_stretches(const ir::Stmt& stmt, const Stretch& next) {
  if (stretches_.empty()) return;
  const auto visit = [&](const ir::Stmt& each) {
    model_.store->spend(stretches_.size());
    const ir::Effects effects = ir::effects(*model_.kernel, each);
    std::vector<ir::SymbolId> changed = ir::written_symbols(*model_.kernel, each);
    if (each.kind == ir::StmtKind::Allocate) changed.push_back(each.target->symbol);
    for (auto& [id, stretch] : stretches_) {
      if (effects.orders || effects.copies == ir::Copies::Wait || std::ranges::count(changed, id) > 0) stretch = next;
    }
  };
  visit(stmt);
  ir::walk(stmt.body, visit);
}

// It names no thread: all that read the cell within one stretch find the same.
Term Execution::loaded(ir::SymbolId id, const std::vector<Term>& indices) {
  const Stretch& stretch = stretches_.at(id);
  std::vector<Term> args;
  if (model_.stays_in_block(id)) args.assign(model_.self.block.begin(), model_.self.block.end());
  std::erase_if(args, [](Term axis) { return axis.is_constant(); });
  for (size_t level = 0; level < stretch.depth; ++level) args.push_back(model_.loops[loops_[level]].iteration);
  args.insert(args.end(), indices.begin(), indices.end());
  return function({Role::Loaded, stretch.start, 2 * id + (stretch.is_after_loop ? 1 : 0)}, std::move(args),
                  values_of(symbol(id).type));
}

Term Execution::progress(Role role, int index) {
  return model_.store->apply({role, site_.statement, index}, model_.arguments(model_.coordinates(loops_)));
}

void Execution::note_found(Event* read, std::vector<Term> found) {
  if (read == nullptr || !is_watched(read->memory) || !bound_.empty() || found.empty()) return;
  read->found = std::move(found);
  record_fact(is_set(progress(Role::Reached, read->key.ordinal)));
}

// Gives the old value, or null if the memory has no hint.
Term Execution::note_atomic(Event* atomic, const ir::Stmt& stmt, const std::vector<Term>& values) {
  if (atomic == nullptr) return {};
  const ir::Type type = symbol(atomic->memory).type;
  const auto is = [&](Mode mode) { return stmt.mode == mode; };
  const bool is_neutral = !is_float(type) && (is(Mode::AtomicAdd) || is(Mode::AtomicOr)) && values[0] == number(0);
  atomic->ordering = stmt.ordering;
  atomic->only_loads = is(Mode::AtomicLoad);
  atomic->changes_cell = !atomic->only_loads && !is_neutral;
  atomic->has_result = stmt.target.has_value();
  if (!is_watched(atomic->memory)) return {};

  const Term old = opaque(type);
  logic::Arithmetic& math = arithmetic();
  if (!is_float(type) && !atomic->changes_cell) atomic->amount = number(0);
  if (!is_float(type) && is(Mode::AtomicAdd)) atomic->amount = values[0];
  if (atomic->amount) atomic->stored = {math.wrap(old + atomic->amount, type)};
  if (is(Mode::AtomicInc)) {
    atomic->amount = number(1);
    atomic->limit = values[0];
    atomic->stored = {choice(less(old, values[0]), old + 1, number(0))};
  }
  if (is(Mode::AtomicStore) || is(Mode::AtomicExchange)) atomic->stored = {values[0]};
  if (is(Mode::AtomicMin)) atomic->stored = {math.min(old, values[0])};
  if (is(Mode::AtomicMax)) atomic->stored = {math.max(old, values[0])};
  if (is(Mode::AtomicCas)) atomic->stored = {choice(equal(old, values[0]), values[1], old)};
  note_found(atomic, {old});
  return old;
}

// What a copy takes from its source, if either end has a hint and that is known.
std::vector<Term> Execution::copied_row(const ir::Access& source, ir::SymbolId target,
                                        const std::vector<Term>& indices) {
  const ir::SymbolId id = source.place->symbol;
  const bool is_late = source.agent != ir::Agent::Thread && written_[id];
  if ((!is_watched(id) && !is_watched(target)) || is_late || source.byte_limit != nullptr) return {};
  std::vector<Term> row;
  for (int lane = 0; lane < source.place->width; ++lane) {
    Formula inside = boolean(true);
    for (size_t i = 0; source.is_clipped && i < indices.size(); ++i)
      inside = inside && below(indices[i] + (i + 1 == indices.size() ? lane : 0), model_.extents[id][i]);
    row.push_back(choice(inside, element(id, indices, lane), number(0)));
  }
  return row;
}

}  // namespace kv::checker
