// Turns the machine's state at a fault into a Fault.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr size_t kHistoryLength = 40;
constexpr int64_t kWindow = 64, kMarginShown = 4;

std::string_view verb(Action action) {
  switch (action) {
    case Action::Read: return "reads";
    case Action::Write: return "writes";
    case Action::Atomic: return "atomically updates";
    case Action::CopyRead: return "copies from";
    case Action::CopyWrite: return "copies into";
    case Action::Product: return "multiplies";
    case Action::Signal: return "signals";
    case Action::Free: return "frees";
    case Action::Materialize: return "materializes";
    case Action::Sync:
    case Action::WarpSync:
    case Action::Collective:
    case Action::Commit:
    case Action::Wait:
    case Action::Allocate:
    case Action::Return:
    case Action::Fence:
    case Action::Evaluate: break;
  }
  return "evaluates";
}

// The start and length of a window on one dimension that shows `index` if it is near, and some cells past the end.
std::pair<int64_t, int> window_on(int64_t index, int64_t extent, int64_t margin) {
  const int64_t shown = std::clamp<int64_t>(index, 0, extent + margin);
  const int64_t start = shown / kWindow * kWindow;
  const int64_t end = index >= extent ? std::max(extent + margin, shown + 1) : extent + margin;
  return {start, static_cast<int>(std::clamp<int64_t>(end - start, 1, kWindow))};
}

}  // namespace

Dim3 Machine::thread_index(Lane lane) const {
  const Dim3& block = geometry_.block;
  return {lane % block[0], lane / block[0] % block[1], lane / block[0] / block[1]};
}

NamedValues Machine::iterations(Lane lane, size_t depth) {
  NamedValues values;
  for (const Frame& frame : std::span(running_.frames).first(depth)) {
    const Instruction& loop = *frame.owner;
    if (loop.kind == ir::StmtKind::While) values.emplace_back("iteration", frame.turn);
    if (loop.kind != ir::StmtKind::For) continue;
    const ir::Symbol& counter = kernel_.symbols[loop.target.symbol];
    values.emplace_back(counter.name, to_integer(counter.type, scalar(loop.target.symbol)[lane]));
  }
  return values;
}

Event Machine::event(Action action, ir::Span span, Lane lane, std::string text) {
  return {
      .action = action, .span = span, .iterations = iterations(lane, running_.frames.size()), .text = std::move(text)};
}

Event Machine::event(const Access& access, std::vector<int64_t> cell, Lane lane) {
  const ir::Symbol& symbol = kernel_.symbols[access.symbol];
  Event made =
      event(access.action, access.span, lane,
            access.rows > 1 ? fmt::format("{} the {} x {} tile at `{}`", verb(access.action), access.rows, access.width,
                                          cell_text(symbol, cell))
                            : fmt::format("{} `{}`", verb(access.action), cell_text(symbol, cell, access.width)));
  made.symbol = access.symbol;
  made.cell = std::move(cell);
  return made;
}

Machine::Part Machine::part(const Access& access, std::vector<int64_t> cell, Lane lane) {
  return {lane, event(access, std::move(cell), lane), fmt::format("{} it", verb(access.action))};
}

// Where a thread parted from those that are running.
Machine::Part Machine::absentee(Lane lane) {
  const std::vector<Frame>& frames = running_.frames;
  size_t level = 0;  // the first at which their positions differ
  bool in_other_turn = false;
  for (const Strand& strand : block_->strands.all()) {
    if (!std::ranges::binary_search(strand.lanes, lane)) continue;
    for (; level + 1 < std::min(frames.size(), strand.frames.size()); ++level) {
      if (frames[level].turn != strand.frames[level].turn || frames[level].next != strand.frames[level].next) break;
    }
    in_other_turn = frames[level].turn != strand.frames[level].turn;
  }
  const Instruction* parting = block_->threads[lane].exit;
  if (parting == nullptr && block_->scattered && (!in_other_turn || frames[level].owner->is_loop())) {
    // It went on without waiting, and has left no trace of where.
    const char* phrase = "has gone past without joining it";
    return {lane, {.action = Action::Evaluate, .span = frames.back().next->source->span, .text = phrase}, phrase};
  }
  if (parting == nullptr) parting = in_other_turn ? frames[level].owner : frames[level].next;
  const ir::StmtKind kind = parting->kind;
  const char* phrase = kind == ir::StmtKind::Return     ? "has returned"
                       : kind == ir::StmtKind::Break    ? "has left by `break`"
                       : kind == ir::StmtKind::Continue ? "skips it by `continue`"
                       : kind == ir::StmtKind::If       ? "takes the other branch"
                                                        : "has finished this loop";
  ir::Span span = parting->source->span;
  if (kind == ir::StmtKind::If && parting->values[0].source->span.line > 0) span = parting->values[0].source->span;
  const bool returned = kind == ir::StmtKind::Return;
  const size_t shared_levels = returned ? 0 : in_other_turn ? level : level + 1;
  const Action action = returned ? Action::Return : Action::Evaluate;
  return {
      lane, {.action = action, .span = span, .iterations = iterations(lane, shared_levels), .text = phrase}, phrase};
}

void Machine::note(const Lanes& lanes, const std::function<Event(Lane)>& make) {
  for (Watch& watch : watches_) {
    const bool over = watch.until != 0 && (timeline_.now() > watch.until || watch.newest == watch.until);
    if (watch.block != block_->number || over || !std::ranges::binary_search(lanes, watch.lane)) continue;
    Event next = make(watch.lane);
    if (next.action == Action::Sync) {
      watch.history.clear();
      watch.left_out = 0;
    } else if (watch.history.size() == kHistoryLength) {
      watch.history.erase(watch.history.begin() + (watch.history.front().action == Action::Sync ? 1 : 0));
      ++watch.left_out;
    }
    watch.history.push_back(std::move(next));
    watch.newest = timeline_.now();
    watch.block_index = block_->index;
  }
}

void Machine::note(Action action, const Instruction& instruction, const Lanes& lanes, std::string_view text) {
  if (!describing()) return;
  note(lanes, [&](Lane lane) {
    Event made = event(action, instruction.source->span, lane, std::string(text));
    if (const ir::SymbolId id = instruction.target.symbol; id >= 0 && memories_[id]) {
      made.symbol = id;
      made.text += fmt::format(" `{}`", kernel_.symbols[id].name);
    }
    return made;
  });
}

Fault Machine::fault(Property property, std::string message, ir::Span span, ir::SymbolId symbol,
                     std::vector<int64_t> cell) {
  Fault made{.property = property,
             .message = std::move(message),
             .span = span.line > 0 ? span : kernel_.span,
             .sizes = named_sizes(kernel_, launch_),
             .grid = geometry_.grid,
             .block = geometry_.block,
             .symbol = symbol,
             .cell = std::move(cell)};
  made.replay = values_text(made.sizes);
  if (block_ != nullptr && code_.is_pipelined) made.rings = rings({});
  return made;
}

Party Machine::party(const Part& part, const Dim3& block, const Watch* watch, bool name_block) const {
  Party made{.block = block, .thread = thread_index(part.lane), .event = part.event};
  made.label = "thread " + index_text(made.thread, geometry_.block);
  if (name_block) made.label += " of block " + index_text(block, geometry_.grid);
  made.label += " " + part.phrase;
  if (!part.event.iterations.empty()) made.label += " when " + values_text(part.event.iterations);
  if (watch == nullptr) return made;
  made.history.assign(watch->history.begin(), watch->history.end());
  made.events_left_out = watch->left_out;
  const Event* last = made.history.empty() ? nullptr : &made.history.back();
  const bool noted = last != nullptr && last->action == part.event.action && last->span == part.event.span &&
                     (last->iterations == part.event.iterations || last->action == Action::Return);
  if (!noted) made.history.push_back(part.event);
  return made;
}

std::optional<Tile> Machine::picture(ir::SymbolId symbol, const std::vector<int64_t>& cell, Lane lane) const {
  if (symbol < 0 || !memories_[symbol] || memories_[symbol]->shape.extents.empty()) return std::nullopt;
  const Memory& shown = *memories_[symbol];
  const Shape& shape = shown.shape;
  const size_t last = shape.extents.size() - 1;
  Tile tile{.shape = shape.extents, .origin = cell, .rows = 1};
  tile.origin.resize(last + 1);
  const std::vector<int64_t> focus = tile.origin;
  const int64_t margin = shown.global ? kMarginShown : 0;
  std::tie(tile.origin[last], tile.columns) = window_on(focus[last], shape.extents[last], margin);
  if (last > 0)
    std::tie(tile.origin[last - 1], tile.rows) = window_on(focus[last - 1], shape.extents[last - 1], margin);

  bool any_from_buffer = false;
  std::vector<int64_t> at = tile.origin;
  for (int row = 0; row < tile.rows; ++row) {
    if (last > 0) at[last - 1] = tile.origin[last - 1] + row;
    for (int place = 0; place < tile.columns; ++place) {
      at[last] = tile.origin[last] + place;
      if (at == cell) std::tie(tile.fault_row, tile.fault_column) = std::pair(row, place);
      const bool inside =
          std::ranges::equal(at, shape.extents, [](int64_t i, int64_t end) { return i >= 0 && i < end; });
      const int64_t offset = inside ? std::inner_product(at.begin(), at.end(), shape.strides.begin(), 0L) : kNowhere;
      const Cell* state = inside ? shown.touched_cell(offset) : nullptr;
      const bool written = inside && shown.written(state, lane);
      tile.cells.push_back(!inside                       ? Tile::Cell::Outside
                           : contested_.contains(offset) ? Tile::Cell::Contested
                           : written                     ? Tile::Cell::Written
                                                         : Tile::Cell::Unwritten);
      const bool from_buffer = written && state != nullptr && state->from_buffer;
      tile.padding.push_back(written && !from_buffer);
      any_from_buffer = any_from_buffer || from_buffer;
    }
  }
  if (shown.global || !any_from_buffer) tile.padding.assign(tile.cells.size(), false);
  return tile;
}

void Machine::fail(Fault found) {
  if (!wanted(found.property)) throw Stop{Status::Abandoned};
  fault_ = std::move(found);
  throw Stop{Status::Faulted};
}

// The other thread, if there is one, is `second` if its part is now, and made the access `earlier` otherwise.
void Machine::fail(Property property, std::string message, const Part& first, const std::optional<Part>& second,
                   Stamp earlier) {
  Fault found = fault(property, std::move(message), first.event.span, first.event.symbol, first.event.cell);
  involved_ = {{block_->number, first.lane}};
  if (second) involved_.push_back({block_->number, second->lane});
  if (earlier != 0 && timeline_.block_of(earlier) < 0)
    earlier -= kTick;  // from an engine to the thread that started it
  if (earlier != 0) involved_.push_back({timeline_.block_of(earlier), lane_of(earlier), date_of(earlier)});
  const bool two_blocks = involved_.back().block != block_->number;
  found.parties.push_back(party(first, block_->index, describing() ? &watches_.front() : nullptr, two_blocks));
  if (second) found.parties.push_back(party(*second, block_->index, describing() ? &watches_.back() : nullptr, false));
  if (earlier != 0 && describing() && !watches_.back().history.empty()) {
    const Watch& watch = watches_.back();
    const Event& made = watch.history.back();
    const std::string object =
        made.symbol == found.symbol ? "it" : fmt::format("`{}`", kernel_.symbols[made.symbol].name);
    found.parties.push_back(party({watch.lane, made, fmt::format("{} {}", verb(made.action), object)},
                                  watch.block_index, &watch, two_blocks));
  }
  found.replay += found.replay.empty() ? "" : ", in ";
  found.replay += two_blocks && found.parties.size() == 2
                      ? fmt::format("blocks {} and {}", index_text(found.parties[1].block, geometry_.grid),
                                    index_text(block_->index, geometry_.grid))
                      : "block " + index_text(block_->index, geometry_.grid);
  if (describing()) found.tile = picture(found.symbol, found.cell, first.lane);
  fail(std::move(found));
}

void Machine::fail_at(Action action, Property property, std::string message, ir::Span span, Lane lane) {
  const Event failed = event(action, span, lane, message);
  fail(property, std::move(message), {lane, failed, "evaluates it"});
}

void Machine::fail_race(const Access& access, int64_t offset, Stamp stamp, Stamp earlier) {
  Memory& accessed = memory(access.symbol);
  const std::vector<int64_t> cell = accessed.indices(offset);
  const std::string text = cell_text(accessed.symbol, cell);
  const bool in_flight = copy_in_flight(access.symbol, offset) == earlier;
  std::string message;
  if (in_flight) {
    message = fmt::format("`{}` is touched while a copy {} it is in flight", text, accessed.global ? "from" : "into");
  } else if (access.action == Action::Atomic && out_of_reach(access, offset, stamp) == earlier) {
    message =
        fmt::format("threads of two blocks update `{}`, and an atomic of block scope does not reach the other", text);
  } else if (const int64_t engine = timeline_.block_of(earlier); engine < 0) {
    message = fmt::format("`{}` is touched, and no wait shows that the {} it is over", text,
                          kind_of_engine(engine) == Engine::Product ? "product that reads" : "bulk copy that uses");
  } else if (access.action == Action::Product ||
             (code_.is_pipelined && (access.action == Action::CopyRead || access.action == Action::CopyWrite))) {
    message = fmt::format("`{}` is handed to {} while another thread may still be using it", text,
                          access.action == Action::Product ? "a product" : "a copy");
  } else if (timeline_.block_of(earlier) != block_->number) {
    message = fmt::format("threads of two blocks touch `{}`, and {}", text,
                          code_.hands_over       ? "no release and acquire that reach both order them"
                          : code_.is_cooperative ? "no barrier of the grid lies between them"
                                                 : "nothing orders blocks");
  } else if (((earlier | stamp) & kByWarp) != 0 && ((earlier ^ stamp) & kWarpBits) == 0) {
    message = fmt::format("a warp touches `{}` twice, once as a whole, with no barrier between the accesses", text);
  } else {
    message = fmt::format("two threads touch `{}` with no barrier between them", text);
  }
  Access at_cell = access;
  at_cell.width = at_cell.rows = 1;
  fail(Property::Race, message, part(at_cell, cell, lane_of(stamp)), std::nullopt, earlier);
}

void Machine::fail_unready(const Access& access, int64_t offset, Lane lane) {
  Memory& accessed = memory(access.symbol);
  const Cell& state = accessed.cell(offset);
  const std::vector<int64_t> cell = accessed.indices(offset);
  const char* use = access.action == Action::Materialize ? "materialized"
                    : access.action == Action::Atomic    ? "updated"
                                                         : "read";
  const char* cause = "before anything has written it";
  Stamp writer = 0;
  if (state.copies > 0 && !accessed.global) {
    cause = "while the copy into it is in flight";
    writer = copy_in_flight(access.symbol, offset);
  } else if (accessed.written(&state, lane)) {
    cause = "with no barrier after its write";
    writer = state.first_write;
  } else if (state.last_write > block_->order.block_start()) {
    cause = "before anything has written it since the slot was allocated anew";
  }
  fail(Property::Ready, fmt::format("`{}` is {} {}", cell_text(accessed.symbol, cell), use, cause),
       part({access.action, access.symbol, access.span}, cell, lane), std::nullopt, writer);
}

}  // namespace kv::interpreter
