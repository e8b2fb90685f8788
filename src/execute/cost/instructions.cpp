// The statements that steer no control, as their effects describe them.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "execute/cost/arithmetic.hpp"
#include "execute/cost/walker.hpp"

namespace kv::cost {
namespace {

int64_t source_lane(ir::Mode mode, int64_t own, int64_t operand, int64_t width) {
  const int64_t base = own - own % width;
  if (mode == ir::Mode::Shuffle) return base + operand % width;
  if (mode == ir::Mode::ShuffleUp) return own - operand < base ? own : own - operand;
  const int64_t source = mode == ir::Mode::ShuffleDown ? own + operand : own ^ operand;
  return source >= base + width ? own : source;
}

// A thread that is not there gives nothing known.
Value held_by(const Values& values, const Lanes& lanes, int64_t thread) {
  return std::ranges::binary_search(lanes, thread) ? values[static_cast<Lane>(thread)] : Value();
}

// Of the threads from `first` to before `end` whose lanes are set in `team`.
Value ballot_result(ir::Mode mode, const Values& predicate, const Lanes& lanes, int64_t first, int64_t end,
                    uint32_t team) {
  Value result = Value::of(0);
  int64_t voters = 0;
  for (int64_t thread = first; thread < end; ++thread) {
    const int64_t bit = int64_t{1} << thread % ir::kWarpSize;
    if ((team & bit) == 0) continue;
    result = plus(result, held_by(predicate, lanes, thread), mode == ir::Mode::Ballot ? bit : 1);
    ++voters;
  }
  if (mode == ir::Mode::Any) result.base = result.base != 0 ? 1 : 0;
  if (mode == ir::Mode::All) result.base = result.base == voters ? 1 : 0;
  return result;
}

}  // namespace

void Walker::perform(const ir::Stmt& stmt, const Lanes& lanes) {
  const auto [entry, added] = effects_.try_emplace(&stmt);
  if (added) entry->second = ir::effects(kernel_, stmt);
  const ir::Effects& effects = entry->second;
  const bool needed =
      effects.result != ir::Result::Unknown && steering_.contains(effects.accesses.back().place->symbol);

  std::vector<Values> operands, stored(1);
  operands.reserve(stmt.values.size());
  const bool picks_cells = std::ranges::any_of(effects.accesses, [](const ir::Access& access) {
    return access.pitch != nullptr || access.byte_limit != nullptr || access.byte_count != nullptr;
  });
  for (const ir::Expr& value : stmt.values)
    operands.push_back(evaluate(value, lanes, needed || picks_cells || stmt.mode == ir::Mode::Multicast));
  if (stmt.kind == ir::StmtKind::BulkCopy) return count_bulk_copy(stmt, operands, lanes);
  if (needed && effects.result == ir::Result::Value) stored[0] = std::move(operands[0]);
  if (needed && effects.result == ir::Result::Shuffle) stored[0] = shuffled(stmt.mode, effects.team, operands, lanes);
  if (needed && effects.result == ir::Result::Vote) stored[0] = voted(stmt.mode, effects.team, operands, lanes);

  for (const ir::Access& access : effects.accesses) {
    const ir::Place& place = *access.place;
    if (access.use == ir::Use::Inspect) continue;
    if (place.box || kernel_.symbols[place.symbol].is_mbarrier) {
      count_indices(place, lanes);
      continue;
    }
    if (ir::is_memory(kernel_.symbols[place.symbol])) {
      touch(access, effects, operands, lanes);
      continue;
    }
    const Values at = offsets(place.symbol, place.indices, lanes);
    if (access.use != ir::Use::Read) {
      write(place, at, stored, lanes);
    } else if (needed && effects.result == ir::Result::Copy) {
      stored.resize(place.width);
      for (int i = 0; i < place.width; ++i) stored[i] = element(place.symbol, at, i, lanes);
    }
  }
  if (is_block_barrier(effects)) add_for_each(stmt.span, Metric::Barriers, 1, lanes, threads_);
  add_for_each(stmt.span, Metric::TensorOps, tensor_operations(kernel_, stmt), lanes, ir::kWarpSize);
  add_for_each(stmt.span, Metric::SharedAccesses, product_passes(kernel_, stmt), lanes, ir::kWarpgroupSize);
}

// Where the place itself changes no count.
void Walker::count_indices(const ir::Place& place, const Lanes& lanes) {
  for (const ir::Expr& index : place.indices) evaluate(index, lanes, false);
}

Values Walker::shuffled(ir::Mode mode, const ir::Team& team, const std::vector<Values>& operands, const Lanes& lanes) {
  spend(ir::kWarpSize * std::ssize(lanes));
  Values results;
  for (const Lane lane : lanes) {
    if (!operands[1][lane].known) continue;
    const int64_t own = lane % ir::kWarpSize, operand = box_.pin(operands[1][lane]) & (ir::kWarpSize - 1);
    store(results, held_by(operands[0], lanes, lane - own + source_lane(mode, own, operand, team.width)), lane);
  }
  return results;
}

Values Walker::voted(ir::Mode mode, const ir::Team& team, const std::vector<Values>& operands, const Lanes& lanes) {
  constexpr uint32_t kEveryLane = ~uint32_t{0};
  spend(ir::kWarpSize * std::ssize(lanes));
  if (team.scope == ir::Scope::Block) return {{ballot_result(mode, operands[0], lanes, 0, threads_, kEveryLane)}};
  Values results;
  for (const Lane lane : lanes) {
    const Value mask = team.mask != nullptr ? operands.back()[lane] : Value::of(kEveryLane);
    if (!mask.known) continue;
    const int64_t first = lane - lane % team.width, end = std::min<int64_t>(first + team.width, threads_);
    store(results, ballot_result(mode, operands[0], lanes, first, end, static_cast<uint32_t>(box_.pin(mask))), lane);
  }
  return results;
}

}  // namespace kv::cost
