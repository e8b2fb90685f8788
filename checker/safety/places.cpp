// Reads and writes: their bounds and alignment, the events they cause, and the values they give.
#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {

std::vector<Term> Execution::index_values(const std::vector<ir::Expr>& indices) {
  std::vector<Term> values;
  values.reserve(indices.size());
  for (const ir::Expr& index : indices) values.push_back(value(index));
  return values;
}

Term Execution::offset(ir::SymbolId id, const std::vector<Term>& indices) {
  Term total = number(0);
  for (size_t i = 0; i < indices.size(); ++i) total = total + indices[i] * model_.strides[id][i];
  return total;
}

std::vector<int64_t> Execution::row_footprint(ir::SymbolId id, int64_t width) const {
  std::vector<int64_t> footprint(symbol(id).shape.size(), 1);
  if (!footprint.empty()) footprint.back() = width;
  return footprint;
}

void Execution::require_bounds(ir::SymbolId id, const std::vector<Term>& indices, const std::vector<int64_t>& footprint,
                               ir::Span span) {
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::string which = indices.size() == 1 ? "the index" : "the index for dimension " + std::to_string(i);
    require(Property::Bounds, arithmetic().below(indices[i], model_.extents[id][i] - (footprint[i] - 1)), span,
            which + " of `" + symbol(id).name + "` is within its extent", id);
  }
}

// The base is aligned by the contract, or by the validator's check of a slot's offset.
void Execution::require_alignment(ir::SymbolId id, const std::vector<Term>& indices, int64_t elements, ir::Span span) {
  if (elements == 1 || !ir::is_memory(symbol(id))) return;
  require(Property::Alignment, is_zero(arithmetic().floor_remainder(offset(id, indices), number(elements))), span,
          "the offset in `" + symbol(id).name + "` is a multiple of " + std::to_string(elements), id);
}

std::vector<Term> Execution::locate(const ir::Place& place) {
  std::vector<Term> indices = index_values(place.indices);
  require_bounds(place.symbol, indices, row_footprint(place.symbol, place.width), place.span);
  require_alignment(place.symbol, indices, place.width, place.span);
  return indices;
}

// Null where no obligation could concern the access.
Event* Execution::access(EventKind kind, const ir::Place& place, const std::vector<Term>& indices) {
  const ir::Symbol& memory = symbol(place.symbol);
  if (phase_ != Phase::Body || !ir::is_memory(memory)) return nullptr;
  const Allocation allocation = allocations_[place.symbol];
  if (memory.space == ir::Space::Slot) {
    require(Property::Allocated, boolean(allocation.id >= 0), place.span, "`" + memory.name + "` is alive",
            place.symbol);
    if (allocation.id < 0) return nullptr;
  } else if (!written_[place.symbol] && memory.direction != ir::Direction::Out) {
    return nullptr;
  }
  Event& result = event(kind, place.span);
  result.memory = place.symbol;
  result.indices = indices;
  result.footprint = row_footprint(place.symbol, place.width);
  result.allocation = allocation;
  return &result;
}

Term Execution::read(const ir::Expr& expr) {
  const ir::Place place = {.symbol = expr.symbol, .span = expr.span};
  const std::vector<Term> indices = index_values(expr.args);
  require_bounds(expr.symbol, indices, row_footprint(expr.symbol, 1), expr.span);
  access(EventKind::Read, place, indices);
  return element(expr.symbol, indices, 0);
}

Term Execution::element(ir::SymbolId id, std::vector<Term> indices, int lane) {
  const ir::Symbol& array = symbol(id);
  if (array.space == ir::Space::Buffer && (phase_ == Phase::Precondition || !written_[id])) {
    if (!indices.empty()) indices.back() = indices.back() + lane;
    return function(argument_name(id), std::move(indices), values_of(array.type));
  }
  if (first_cell_[id] < 0) {
    if (provenance_ != nullptr && !indices.empty()) indices.back() = indices.back() + lane;
    return traced(Source::Kind::Load, array.type, std::move(indices), nullptr, id);
  }
  const Term position = offset(id, indices) + lane;
  Term result = state_.cells[first_cell_[id]];
  for (int cell = 1; cell < ir::element_count(array); ++cell) {
    result = choice(arithmetic().equal(position, number(cell)), state_.cells[first_cell_[id] + cell], result);
  }
  return result;
}

void Execution::write(const ir::Place& place, const std::vector<Term>& indices,
                      const std::function<Term(int)>& lane_value, Term stored) {
  trace_store(access(EventKind::Write, place, indices), stored);
  if (first_cell_[place.symbol] < 0) return trace_local_write(place, indices, stored);
  model_.store->spend(ir::element_count(symbol(place.symbol)) * place.width / 4);
  std::vector<Term> values(place.width);
  for (int lane = 0; lane < place.width; ++lane) values[lane] = lane_value(lane);
  const Term start = offset(place.symbol, indices);
  for (int cell = 0; cell < ir::element_count(symbol(place.symbol)); ++cell) {
    Term& content = state_.cells[first_cell_[place.symbol] + cell];
    for (int lane = 0; lane < place.width; ++lane) {
      const Formula hit = start.is_constant() ? boolean(start->constant + lane == cell)
                                              : arithmetic().equal(start, number(cell - lane));
      if (!hit.is_false()) content = hit.is_true() ? values[lane] : choice(hit, values[lane], content);
    }
  }
}

void Execution::copy_async(const ir::Stmt& stmt) {
  const ir::Place& source = stmt.sources[0];
  const std::vector<Term> to = locate(*stmt.target);
  const std::vector<Term> from = stmt.mode == ir::Mode::ZeroFill ? index_values(source.indices) : locate(source);
  if (stmt.mode == ir::Mode::ZeroFill) {
    const std::vector<int64_t> footprint = row_footprint(source.symbol, source.width);
    const Formula outer = guard_;
    for (size_t i = 0; i < from.size(); ++i) {
      guard_ = guard_ && arithmetic().nonnegative(from[i] + (footprint[i] - 1)) &&
               arithmetic().less(from[i], model_.extents[source.symbol][i]);
    }
    require_alignment(source.symbol, from, source.width, source.span);
    // The hardware fills only the end of a copy.
    require(Property::Alignment, from.empty() ? boolean(true) : arithmetic().nonnegative(from.back()), source.span,
            "the copy does not start before its row", source.symbol);
    guard_ = outer;
  }
  if (Event* reading = access(EventKind::Read, source, from)) reading->group = state_.cells[kCommitsCell];
  const Term stored = lanes_of(source, from, stmt.mode == ir::Mode::ZeroFill);
  Event* writing = access(EventKind::Write, *stmt.target, to);
  if (writing != nullptr) writing->group = state_.cells[kCommitsCell];
  trace_store(writing, stored);
}

void Execution::tile_access(const ir::Stmt& stmt) {
  constexpr int kCornerBytes = 32;
  constexpr int kPitchBytes = 16;
  const bool loads = stmt.kind == ir::StmtKind::LoadTile;
  const ir::Place& memory = loads ? stmt.sources[0] : *stmt.target;
  const ir::Place& registers = loads ? *stmt.target : stmt.sources[0];
  const ir::Fragment& fragment = *symbol(registers.symbol).fragment;
  locate(registers);
  const std::vector<Term> corner = index_values(memory.indices);
  const size_t rows = corner.size() - 2;
  std::vector<int64_t> footprint = row_footprint(memory.symbol, fragment.columns());
  footprint[rows] = fragment.rows();
  if (stmt.mode == ir::Mode::ColumnMajor) std::swap(footprint[rows], footprint.back());
  require_bounds(memory.symbol, corner, footprint, memory.span);

  const int element_bytes = bytes(symbol(memory.symbol).type);
  require_alignment(memory.symbol, corner, kCornerBytes / element_bytes, memory.span);
  const std::vector<Term>& strides = model_.strides[memory.symbol];
  require(Property::Alignment,
          is_zero(strides.back() - 1) && arithmetic().fits(strides[rows], {footprint.back(), highest(ir::Type::I32)}) &&
              is_zero(arithmetic().floor_remainder(strides[rows], number(kPitchBytes / element_bytes))),
          memory.span, "the rows of `" + symbol(memory.symbol).name + "` are a multiple of 16 bytes apart",
          memory.symbol);

  event(EventKind::Collective, stmt.span).indices = corner;
  if (Event* tile = access(loads ? EventKind::Read : EventKind::Write, memory, corner)) {
    tile->footprint = footprint;
    tile->by_warp = true;
  }
}

}  // namespace kv::checker
