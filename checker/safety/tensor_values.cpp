// The provenance of what passes through tensor cores. specs/ensures.md gives the layouts.
#include <algorithm>

#include "checker/safety/execution.hpp"

namespace kv::checker {
namespace {

using ir::StmtKind;

template <class Subject>
bool differs_by_thread(Subject subject) {
  return logic::contains(subject, [](logic::Atom atom) { return atom->has_role(Role::Thread); });
}

Term over(Term term, int divisor) { return quotient(term, term->store->constant(divisor)); }
Term modulo(Term term, int divisor) { return remainder(term, term->store->constant(divisor)); }

int in_a_register(ir::Type type) { return 4 / ir::bytes(type); }

Term widened(Term value, ir::Type from, ir::Type to) {
  if (from == to) return value;
  return value->store->apply(Function::operation(Role::Operation, ir::Op::Convert, from, static_cast<int>(to)),
                             {value});
}

}  // namespace

// A load for each position below `cells`, at indices that mention Provenance::lane.
Term Execution::each_cell(ir::SymbolId id, int cells, std::vector<Term> indices) {
  bound_.push_back(provenance_->lane);
  const Term load = under(below(provenance_->lane, number(cells)), [&] { return element(id, std::move(indices), 0); });
  bound_.pop_back();
  return load;
}

// The same for a fragment's tile, or the thread's own run of neighbours.
Term Execution::each_cell(const ir::Place& place, std::vector<Term> indices) {
  if (const auto& fragment = symbol(place.symbol).fragment) {
    const int cells = fragment->rows() * fragment->columns();
    return each_cell(place.symbol, cells, {offset(place.symbol, indices) * cells + provenance_->lane});
  }
  indices.resize(symbol(place.symbol).shape.size(), number(0));
  indices.back() = indices.back() + provenance_->lane;
  return each_cell(place.symbol, place.width, std::move(indices));
}

// One of those loads, in a lane of the warp or else in the thread itself.
Term Execution::cell_at(Term each, Term position, Term lane) {
  logic::Substitution substitution = lane ? in_lane(lane) : logic::Substitution();
  substitution.bind(provenance_->lane, position);
  return substitution(each);
}

// What `mma` adds to the position Provenance::lane of its target.
Term Execution::traced_product(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices) {
  const ir::Symbol& target = symbol(stmt.target->symbol);
  const Term position = provenance_->lane, k = model_.store->apply({Role::Bound, site_.statement});
  Term a = each_cell(stmt.sources[0], indices[0]), b = each_cell(stmt.sources[1], indices[1]);
  ir::Type input = symbol(stmt.sources[0].symbol).type;
  const int run = in_a_register(input), depth = target.fragment ? target.fragment->k : 8 * run;
  if (target.fragment) {
    const int columns = target.fragment->columns();
    a = cell_at(a, over(position, columns) * depth + k);
    b = cell_at(b, k * columns + modulo(position, columns));
  } else {
    const Term group = over(own_lane(), 4), column = modulo(own_lane(), 4) * 2 + modulo(position, 2);
    const Term holder = modulo(over(k, run), 4), half = over(k, 4 * run);
    a = cell_at(a, modulo(k, run) + (over(position, 2) + half * 2) * run, group * 4 + holder);
    b = cell_at(b, modulo(k, run) + half * run, column * 4 + holder);
  }
  // Floats of one byte may be mixed, and a conversion to one saturates.
  if (is_byte_float(input)) {
    a = widened(a, input, target.type);
    b = widened(b, symbol(stmt.sources[1].symbol).type, target.type);
    input = target.type;
  }
  const Term product = widened(model_.store->apply(Function::operation(Role::Real, ir::Op::Multiply, input), {a, b}),
                               input, target.type);
  bound_.push_back(position);
  const Term sum = under(below(k, number(depth)), [&] {
    return traced(Source::Kind::Sum, target.type, {k, product, number(0)});
  });
  bound_.pop_back();
  return sum;
}

// Follows the statement's own accesses, whose record it completes. `indices` are by access.
void Execution::trace_tensor_cores(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices,
                                   const std::vector<Term>& values) {
  if (provenance_ == nullptr || !stmt.target || indices.empty()) return;
  const ir::Symbol& target = symbol(stmt.target->symbol);
  const auto names_one_tile = [&](ir::SymbolId id, const std::vector<Term>& at) {
    return !symbol(id).fragment || std::ranges::none_of(at, differs_by_thread<Term>);
  };
  const bool is_collective = ir::uses_tensor_cores(stmt.kind);
  bool agree = names_one_tile(stmt.target->symbol, indices.back());
  for (size_t i = 0; is_collective && i < stmt.sources.size(); ++i)
    agree = agree && names_one_tile(stmt.sources[i].symbol, indices[i]);
  if (target.fragment && !is_collective) {
    const bool all_fill =
        stmt.kind == StmtKind::Declare || (stmt.kind == StmtKind::Assign && !differs_by_thread(guard_));
    agree = agree && all_fill && !differs_by_thread(values[0]);
  }
  if (target.fragment && !agree) provenance_->divergent_fragments.insert(stmt.target->symbol);
  if (!is_collective || !agree || !is_float(target.type)) return;

  const Term position = provenance_->lane;
  const bool by_columns = stmt.mode == ir::Mode::ColumnMajor;
  if (stmt.kind == StmtKind::StoreTile) {
    const ir::Fragment& tile = *symbol(stmt.sources[0].symbol).fragment;
    const Term cell =
        by_columns ? modulo(position, tile.rows()) * tile.columns() + over(position, tile.rows()) : position;
    const Event& last = model_.events.back();
    if (last.kind == EventKind::Write) trace_store(&last, cell_at(each_cell(stmt.sources[0], indices[0]), cell));
    return;
  }
  // The operands are loaded before the write.
  LocalWrite write = std::move(provenance_->local_writes.back());
  provenance_->local_writes.pop_back();
  if (stmt.kind == StmtKind::LoadTile) {
    Term line = over(position, target.fragment->columns()), along = modulo(position, target.fragment->columns());
    if (by_columns) std::swap(line, along);
    std::vector<Term> cell = indices[0];
    cell.back() = cell.back() + (values.empty() ? along : line * values[0] + along);
    if (values.empty()) cell.end()[-2] = cell.end()[-2] + line;
    write.value = each_cell(stmt.sources[0].symbol, write.width, std::move(cell));
  } else if (stmt.kind == StmtKind::LoadMatrix) {
    const int run = in_a_register(target.type);
    Term row = over(own_lane(), 4), column = modulo(own_lane(), 4) * run + modulo(position, run);
    if (stmt.mode == ir::Mode::Transposed) std::swap(row, column);
    write.value = cell_at(each_cell(stmt.sources[0], indices[0]), column, over(position, run) * 8 + row);
  } else {
    write.previous = each_cell(*stmt.target, indices[2]);
    write.value = model_.store->apply(Function::operation(Role::Real, ir::Op::Add, target.type),
                                      {write.previous, traced_product(stmt, indices)});
  }
  provenance_->local_writes.push_back(std::move(write));
}

}  // namespace kv::checker
