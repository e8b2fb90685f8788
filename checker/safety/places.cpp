// Reads and writes: their bounds and alignment, the events they cause, and the values they give.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {
namespace {

EventKind kind_of(ir::Use use) {
  switch (use) {
    case ir::Use::Read: return EventKind::Read;
    case ir::Use::Write: return EventKind::Write;
    case ir::Use::Atomic: return EventKind::Atomic;
    case ir::Use::Inspect: return EventKind::Materialize;
  }
  throw std::logic_error("unknown use");
}

}  // namespace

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

std::vector<int64_t> Execution::footprint(const ir::Access& access) const {
  const ir::Symbol& array = symbol(access.place->symbol);
  const std::vector<ir::Expr>& shape = array.shape;
  std::vector<int64_t> cells(shape.size(), 1);
  if (access.use == ir::Use::Inspect) {
    std::ranges::transform(shape, cells.begin(), [](const ir::Expr& extent) { return extent.value.get_si(); });
    if (ir::is_dynamic(array)) cells[0] = ir::kMaxBufferBytes;  // only cells that exist must be ready
  } else if (access.place->box && !access.place->box->extents.empty()) {
    cells = access.place->box->extents;
  } else if (!cells.empty()) {
    cells.back() = access.columns;
    if (access.rows > 1 && access.pitch == nullptr) cells[cells.size() - 2] = access.rows;
  }
  return cells;
}

// `beyond` is how much further the last dimension is covered, if it is set.
void Execution::require_bounds(ir::SymbolId id, const std::vector<Term>& indices, const std::vector<int64_t>& footprint,
                               ir::Span span, Term beyond) {
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::string which = indices.size() == 1 ? "the index" : "the index for dimension " + std::to_string(i);
    Term end = model_.extents[id][i] - (footprint[i] - 1);
    if (beyond && i + 1 == indices.size()) end = end - beyond;
    require(Property::Bounds, arithmetic().below(indices[i], end), span,
            which + " of `" + symbol(id).name + "` is within its extent", id);
  }
}

// The base is aligned by the contract, or by the validator's check of a slot's offset.
void Execution::require_alignment(ir::SymbolId id, const std::vector<Term>& indices, int64_t elements, ir::Span span) {
  if (elements == 1 || !ir::is_memory(symbol(id))) return;
  require(Property::Alignment, is_zero(arithmetic().floor_remainder(offset(id, indices), number(elements))), span,
          "the offset in `" + symbol(id).name + "` is a multiple of " + std::to_string(elements), id);
}

void Execution::require_pitch(const ir::Access& tile, Term pitch) {
  constexpr int kPitchBytes = 16;
  const ir::SymbolId id = tile.place->symbol;
  const std::vector<Term>& strides = model_.strides[id];
  if (!pitch) pitch = strides[strides.size() - 2];
  require(Property::Alignment,
          is_zero(strides.back() - 1) && arithmetic().fits(pitch, {tile.columns, highest(ir::Type::I32)}) &&
              is_zero(arithmetic().floor_remainder(pitch, number(kPitchBytes / bytes(symbol(id).type)))),
          tile.place->span,
          "the rows of `" + symbol(id).name + "` are a multiple of 16 bytes apart, and do not overlap", id);
}

void Execution::require_source_bytes(const ir::Access& access, const std::vector<Term>& indices, Term limit) {
  const ir::Place& place = *access.place;
  const int size = ir::bytes(symbol(place.symbol).type), all = size * place.width;
  require(Property::Bounds, arithmetic().fits(limit, {0, all}), place.span,
          "the copy reads between 0 and " + std::to_string(all) + " bytes", place.symbol);
  const Formula outer = guard_;
  guard_ = guard_ && arithmetic().nonnegative(limit - 1);
  require_bounds(place.symbol, indices, std::vector<int64_t>(indices.size(), 1), place.span,
                 arithmetic().floor_quotient(limit - 1, number(size)));
  guard_ = outer;
}

// The indices of the place, which must be fit for the access.
std::vector<Term> Execution::locate(const ir::Access& access, const std::vector<Term>& values) {
  const ir::Place& place = *access.place;
  if (access.use == ir::Use::Inspect) return std::vector<Term>(symbol(place.symbol).shape.size(), number(0));
  std::vector<Term> indices = index_values(place.indices);
  if (place.box || access.byte_count != nullptr) {
    locate_for_engine(access, indices, values);
    return indices;
  }
  const std::vector<int64_t> cells = footprint(access);
  const Term pitch = access.pitch != nullptr ? values[0] : Term();
  const Formula outer = guard_;
  if (access.is_clipped) {
    for (size_t i = 0; i < indices.size(); ++i) {
      guard_ = guard_ && arithmetic().nonnegative(indices[i] + (cells[i] - 1)) &&
               arithmetic().less(indices[i], model_.extents[place.symbol][i]);
    }
    // The hardware fills only the end of a copy.
    require(Property::Alignment, arithmetic().nonnegative(indices.back()), place.span,
            "the copy does not start before its row", place.symbol);
  } else if (access.byte_limit != nullptr) {
    require_source_bytes(access, indices, values[0]);
  } else {
    require_bounds(place.symbol, indices, cells, place.span, pitch ? pitch * (access.rows - 1) : Term());
  }
  require_alignment(place.symbol, indices, access.alignment / bytes(symbol(place.symbol).type), place.span);
  if (access.is_tile) require_pitch(access, pitch);
  guard_ = outer;
  return indices;
}

// Null where no obligation could concern the access.
Event* Execution::touch(const ir::Access& access, const std::vector<Term>& indices, const std::vector<Term>& values) {
  const ir::Place& place = *access.place;
  const ir::Symbol& memory = symbol(place.symbol);
  if (age_cells_.contains(place.symbol)) touch_registers(access, indices);
  if (phase_ != Phase::Body || !ir::is_memory(memory)) return nullptr;
  const Allocation allocation = allocations_[place.symbol];
  if (memory.space == ir::Space::Slot) {
    require(Property::Allocated, boolean(allocation.id >= 0), place.span, "`" + memory.name + "` is alive",
            place.symbol);
    if (allocation.id < 0) return nullptr;
  } else if (!written_[place.symbol] && memory.direction != ir::Direction::Out) {
    return nullptr;
  }
  Event& result = event(kind_of(access.use), place.span);
  result.memory = place.symbol;
  result.indices = indices;
  result.footprint = footprint(access);
  result.allocation = allocation;
  result.agent = access.agent;
  result.queue = access.queue;
  if (access.queue == ir::Queue::Phase) {
    result.signal = static_cast<int>(model_.signals.size());
  } else if (access.agent == ir::Agent::Engine) {
    result.group = state_.cells[commits_cell(access.queue)];
  }
  if (access.byte_count != nullptr) {
    const Term length = length_of(access, values);
    result.footprint.back() = std::clamp<Integer>(arithmetic().range(length).high, 1, ir::kMaxArrivals).get_si();
    if (!length.is_constant()) result.length = length;
  }
  result.reach = access.reach;
  if (access.pitch != nullptr) {
    result.lines = static_cast<int>(access.rows);
    result.pitch = values[0];
  }
  return &result;
}

// Each cell is read by itself, if the limit reaches it.
void Execution::touch_source_bytes(const ir::Access& access, std::vector<Term> indices, Term limit) {
  const ir::Access one_cell = {access.place, access.use, access.agent};
  const int size = ir::bytes(symbol(access.place->symbol).type);
  for (int64_t cell = 0; cell < access.columns; ++cell) {
    under(arithmetic().less(number(cell * size), limit), [&] { return touch(one_cell, indices); });
    indices.back() = indices.back() + 1;
  }
}

Term Execution::read(const ir::Expr& expr) {
  const ir::Place place = {.symbol = expr.symbol, .span = expr.span};
  const ir::Access access = {&place, ir::Use::Read};
  const std::vector<Term> indices = index_values(expr.args);
  require_bounds(expr.symbol, indices, footprint(access), expr.span);
  Event* const touched = touch(access, indices);
  const Term found = element(expr.symbol, indices, 0);
  note_found(touched, {found});
  return found;
}

Term Execution::element(ir::SymbolId id, std::vector<Term> indices, int lane, Role role) {
  const ir::Symbol& array = symbol(id);
  if (array.space == ir::Space::Buffer && (phase_ == Phase::Precondition || !written_[id])) {
    if (!indices.empty()) indices.back() = indices.back() + lane;
    return function(Function::argument(id), std::move(indices), values_of(array.type));
  }
  if (phase_ == Phase::Body && stretches_.contains(id)) {
    indices.back() = indices.back() + lane;
    return loaded(id, indices);
  }
  if (first_cell_[id] < 0) {
    if (provenance_ != nullptr && !indices.empty()) indices.back() = indices.back() + lane;
    return traced(Source::Kind::Load, array.type, std::move(indices), nullptr, id, role);
  }
  const Term position = offset(id, indices) + lane;
  Term result = state_.cells[first_cell_[id]];
  for (int cell = 1; cell < ir::element_count(array); ++cell) {
    result = choice(arithmetic().equal(position, number(cell)), state_.cells[first_cell_[id] + cell], result);
  }
  return result;
}

void Execution::write(const ir::Access& access, const std::vector<Term>& indices,
                      const std::function<Term(int)>& lane_value, Term stored, const std::vector<Term>& values) {
  const ir::Place& place = *access.place;
  trace_store(touch(access, indices, values), stored);
  if (first_cell_[place.symbol] < 0) return trace_local_write(place, indices, stored);
  model_.store->spend(ir::element_count(symbol(place.symbol)) * place.width / 4);
  std::vector<Term> lanes(place.width);
  for (int lane = 0; lane < place.width; ++lane) lanes[lane] = lane_value(lane);
  const Term start = offset(place.symbol, indices);
  for (int cell = 0; cell < ir::element_count(symbol(place.symbol)); ++cell) {
    Term& content = state_.cells[first_cell_[place.symbol] + cell];
    for (int lane = 0; lane < place.width; ++lane) {
      const Formula hit = start.is_constant() ? boolean(start->constant + lane == cell)
                                              : arithmetic().equal(start, number(cell - lane));
      if (!hit.is_false()) content = hit.is_true() ? lanes[lane] : choice(hit, lanes[lane], content);
    }
  }
}

}  // namespace kv::checker
