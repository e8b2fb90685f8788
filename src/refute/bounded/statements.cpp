#include <algorithm>
#include <numeric>
#include <utility>

#include "checker/ir/query.hpp"
#include "execute/interpreter/arithmetic.hpp"
#include "refute/bounded/executor.hpp"

namespace kv::ensures_bounded {

using ir::Mode;
using ir::Op;
using ir::Space;
using ir::StmtKind;

namespace {

constexpr int64_t kMaxCells = 32'000'000;

void join(std::vector<int>& lanes, const std::vector<int>& more) {
  const auto middle = lanes.insert(lanes.end(), more.begin(), more.end());
  std::inplace_merge(lanes.begin(), middle, lanes.end());
}

Op operation_of(Mode atomic) {
  if (atomic == Mode::AtomicAdd) return Op::WrappingAdd;
  if (atomic == Mode::AtomicMin || atomic == Mode::AtomicMax) return atomic == Mode::AtomicMin ? Op::Min : Op::Max;
  return atomic == Mode::AtomicAnd ? Op::BitAnd : atomic == Mode::AtomicOr ? Op::BitOr : Op::BitXor;
}

}  // namespace

Executor::Executor(const ir::Kernel& kernel, const interpreter::Launch& launch, const interpreter::Geometry& geometry,
                   bool symbolic, const Limits& limits)
    : kernel_(kernel),
      launch_(launch),
      geometry_(geometry),
      symbolic_(symbolic),
      limits_(limits),
      reals_(limits.max_steps),
      storage_(kernel.symbols.size()),
      threads_(static_cast<int>(
          std::ranges::count(geometry.grid, 0) > 0 ? 0 : geometry.block[0] * geometry.block[1] * geometry.block[2])) {}

void Executor::spend(int64_t steps) {
  steps_ += steps;
  if (this->steps() > limits_.max_steps) throw Stuck{"the run reached its step limit"};
  if (steps_ < next_look_at_clock_) return;
  constexpr int64_t kStepsBetweenLooks = 100'000;
  next_look_at_clock_ = steps_ + kStepsBetweenLooks;
  if (limits_.deadline && std::chrono::steady_clock::now() > *limits_.deadline) throw Stuck{"the time ran out"};
}

std::optional<Mismatch> Executor::run() {
  int64_t cells = 0;
  for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    const ir::Symbol& each = symbol(id);
    Storage& storage = storage_[id];
    if (each.space == Space::Buffer) {
      storage.extents = geometry_.buffers.at(id).extents;
      storage.strides = geometry_.buffers.at(id).strides;
    }
    if (each.space <= Space::Buffer) continue;
    if (each.fragment) storage.size = int64_t{each.fragment->rows()} * each.fragment->columns();
    for (size_t i = each.shape.size(); i-- > 0;) {
      storage.strides.insert(storage.strides.begin(), storage.size);
      storage.extents.insert(storage.extents.begin(), each.shape[i].value.get_si());
      storage.size *= storage.extents.front();
    }
    const bool is_shared = each.space == Space::Slot || each.space == Space::Bound;
    const int64_t owners = is_shared ? 1 : each.fragment ? threads_ / kWarpSize + 1 : threads_;
    if ((cells += storage.size * owners) > kMaxCells) throw Stuck{"a block holds too many values"};
    storage.cells.resize(storage.size * owners);
  }
  spend(cells / 16);
  const interpreter::Dim3& grid = geometry_.grid;
  for (int64_t block = 0; threads_ > 0 && block < grid[0] * grid[1] * grid[2]; ++block) {
    block_ = {block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]};
    run_block();
  }
  judging_ = true;
  for (size_t clause = 0; clause < kernel_.postconditions.size(); ++clause) {
    mismatch_ = {};
    if (value(kernel_.postconditions[clause].condition, 0) != 0) continue;
    mismatch_.clause = clause;
    mismatch_.approximate = reals_.is_approximate();
    return mismatch_;
  }
  return std::nullopt;
}

void Executor::run_block() {
  Lanes lanes(threads_);
  std::iota(lanes.begin(), lanes.end(), 0);
  Exits exits;
  spend(threads_);
  execute(kernel_.body, lanes, exits);
}

// Leaves in `lanes` the threads that reach the end.
void Executor::execute(const std::vector<ir::Stmt>& list, Lanes& lanes, Exits& exits) {
  for (const ir::Stmt& stmt : list) {
    if (lanes.empty()) return;
    spend(std::ssize(lanes));
    execute(stmt, lanes, exits);
  }
}

void Executor::loop(const ir::Stmt& stmt, Lanes& lanes) {
  struct Range {
    Integer next, end, step;
  };
  const ir::SymbolId counter = stmt.target ? stmt.target->symbol : -1;
  std::vector<Range> ranges(counter >= 0 ? threads_ : 0);
  for (const int lane : counter >= 0 ? lanes : Lanes()) {
    const auto bound = [&](size_t i) {
      return interpreter::to_integer(stmt.values[i].type, value(stmt.values[i], lane));
    };
    ranges[lane] = {bound(0), bound(1), bound(2)};
  }
  const auto enters = [&](int lane) {
    if (counter < 0) return value(stmt.values[0], lane) != 0;
    Range& range = ranges[lane];
    if (range.next >= range.end) return false;
    own_cell(counter, 0, lane) = range.next < 0 ? static_cast<Bits>(range.next.get_si()) : range.next.get_ui();
    range.next += range.step;
    return true;
  };
  Lanes running = std::exchange(lanes, {});
  while (!running.empty()) {
    spend(2 * std::ssize(running));
    Exits exits;
    Lanes inside;
    for (const int lane : running) (enters(lane) ? inside : exits.breaks).push_back(lane);
    execute(stmt.body, inside, exits);
    join(lanes, exits.breaks);
    join(inside, exits.continues);
    running = std::move(inside);
  }
}

// An asynchronous copy may as well finish at once.
void Executor::copy(const ir::Stmt& stmt, int lane) {
  const ir::Place& source = stmt.sources[0];
  const ir::Place& target = stmt.target.value();  // NOLINT(bugprone-unchecked-optional-access): the IR is valid
  std::vector<Bits> values(source.width);
  if (stmt.mode == Mode::ZeroFill) {
    const Storage& storage = storage_[source.symbol];
    const std::vector<int64_t> first = cell_of(source.indices, lane);
    for (int i = 0; i < source.width; ++i) {
      int64_t at = 0;
      for (size_t d = 0; d < first.size() && at >= 0; ++d) {
        const int64_t index = first[d] + (d + 1 == first.size() ? i : 0);
        at = index < 0 || index >= storage.extents[d] ? -1 : at + index * storage.strides[d];
      }
      if (at >= 0) values[i] = load(source.symbol, at, lane);
    }
  } else {
    const int64_t from = offset(source.symbol, source.indices, lane);
    for (int i = 0; i < source.width; ++i) values[i] = load(source.symbol, from + i, lane);
  }
  const int64_t to = offset(target.symbol, target.indices, lane);
  for (int i = 0; i < source.width; ++i) store(target.symbol, to + i, lane, values[i]);
}

void Executor::atomic(const ir::Stmt& stmt, int lane) {
  const ir::Place& place = stmt.sources[0];
  const ir::Type type = symbol(place.symbol).type;
  const int64_t at = offset(place.symbol, place.indices, lane);
  const Bits old = load(place.symbol, at, lane);
  Bits result = value(stmt.values[0], lane);
  if (stmt.mode == Mode::AtomicCas) {
    result = old == result ? value(stmt.values[1], lane) : old;
  } else if (stmt.mode != Mode::AtomicExchange) {
    result = is_float(type)
                 ? reals_.add(old, result)
                 : interpreter::operation_for(operation_of(stmt.mode), type, type).apply(old, result).value_or(0);
  }
  // Atomics of one kind commute, unless they exchange or someone looks.
  const bool commutes = !stmt.target && stmt.mode != Mode::AtomicCas && stmt.mode != Mode::AtomicExchange;
  const Mode before = std::exchange(storage_[place.symbol].atomic, stmt.mode);
  order_mattered_ = order_mattered_ || !commutes || (before != Mode::None && before != stmt.mode);
  store(place.symbol, at, lane, result);
  if (stmt.target) store(stmt.target->symbol, 0, lane, old);
}

void Executor::execute(const ir::Stmt& stmt, Lanes& lanes, Exits& exits) {
  const auto each_warp = [&](void (Executor::*collective)(const ir::Stmt&, int)) {
    for (size_t i = 0; i < lanes.size(); i += kWarpSize) {
      const size_t last = i + kWarpSize - 1;
      if (last >= lanes.size() || lanes[i] % kWarpSize != 0 || lanes[last] != lanes[i] + kWarpSize - 1) {
        throw Stuck{"a warp's operation lacks some lanes"};
      }
      (this->*collective)(stmt, lanes[i]);
    }
  };
  switch (stmt.kind) {
    case StmtKind::Declare:
    case StmtKind::Assign: {
      const ir::Place& target = stmt.target.value();  // NOLINT(bugprone-unchecked-optional-access): the IR is valid
      const std::optional<ir::Fragment>& fragment = symbol(target.symbol).fragment;
      const int width = target.width * (fragment ? fragment->rows() * fragment->columns() : 1);
      for (const int lane : lanes) {
        if (fragment && lane % kWarpSize != 0) continue;
        const int64_t first = offset(target.symbol, target.indices, lane);
        const Bits assigned = value(stmt.values[0], lane);
        for (int i = 0; i < width; ++i) store(target.symbol, first + i, lane, assigned);
        steps_ += width / 4;
      }
      break;
    }
    case StmtKind::Move:
    case StmtKind::CopyAsync:
      for (const int lane : lanes) copy(stmt, lane);
      break;
    case StmtKind::Block: execute(stmt.body, lanes, exits); break;
    case StmtKind::If: {
      Lanes taken;
      Lanes others;
      for (const int lane : lanes) (value(stmt.values[0], lane) != 0 ? taken : others).push_back(lane);
      execute(stmt.body, taken, exits);
      execute(stmt.otherwise, others, exits);
      join(taken, others);
      lanes = std::move(taken);
      break;
    }
    case StmtKind::For:
    case StmtKind::While: loop(stmt, lanes); break;
    case StmtKind::Break: join(exits.breaks, std::exchange(lanes, {})); break;
    case StmtKind::Continue: join(exits.continues, std::exchange(lanes, {})); break;
    case StmtKind::Return: lanes.clear(); break;
    case StmtKind::Atomic:
      for (const int lane : lanes) atomic(stmt, lane);
      break;
    case StmtKind::Warp: each_warp(&Executor::exchange); break;
    case StmtKind::LoadTile:
    case StmtKind::StoreTile: each_warp(&Executor::move_tile); break;
    case StmtKind::LoadMatrix: each_warp(&Executor::load_matrix); break;
    case StmtKind::Mma: each_warp(&Executor::multiply_matrices); break;
    case StmtKind::Assert:
    case StmtKind::Allocate:
    case StmtKind::Free:
    case StmtKind::Materialize:
    case StmtKind::Sync:
    case StmtKind::WarpSync:
    case StmtKind::Commit:
    case StmtKind::Wait: break;
  }
}

}  // namespace kv::ensures_bounded
