// Mbarriers, named barriers and the pool of registers: all that a thread of a pipeline can wait for.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

// If none of the running threads does, they are suspended.
bool Machine::gets_past(const Instruction& instruction) {
  if (instruction.kind == ir::StmtKind::Await) return passes_phase(instruction);
  if (instruction.kind == ir::StmtKind::NamedSync) return passes_named_barrier(instruction);
  return instruction.kind == ir::StmtKind::SetRegisters ? gets_registers(instruction) : passes_grid_barrier();
}

// Suspends the running threads that must wait, and tells whether any others are left.
template <class Waits>
bool Machine::hold_back(const Waits& waits) {
  spend(std::ssize(running_.lanes) + kStatementSteps);
  Strand held = split_off(waits);
  held.state = Strand::State::Spinning;
  if (!held.lanes.empty()) scatter();
  block_->strands.park(std::move(held));
  return !running_.lanes.empty();
}

Machine::Part Machine::gate_part(Action action, const Site& site, int64_t offset, Lane lane, std::string_view deed) {
  const std::vector<int64_t> cell = memory(site.symbol).indices(offset);
  Event made =
      event(action, site.span, lane, fmt::format("{} `{}`", deed, cell_text(kernel_.symbols[site.symbol], cell)));
  made.symbol = site.symbol;
  made.cell = cell;
  return {lane, std::move(made), fmt::format("{} it", deed)};
}

Gate& Machine::gate_at(Block& home, const Site& site, int64_t offset, Lane lane) {
  if (offset == kNowhere) throw Stop{Status::Abandoned};
  Gate& gate = home.pipeline.gates[{site.symbol, offset}];
  const bool is_ordered = !options_.detect || !wanted(Property::Ready) ||
                          block_->order.gap(gate.initialised, timeline_.now() | lane, true) == Gap::Ordered;
  if (gate.count > 0 && is_ordered) return gate;
  const Part use = gate_part(Action::Signal, site, offset, lane, "uses");
  fail(Property::Ready,
       fmt::format("`{}` is used {}", cell_text(kernel_.symbols[site.symbol], use.event.cell),
                   gate.count > 0 ? "with no barrier after its initialisation" : "while it is not initialised"),
       use, std::nullopt, gate.initialised);
}

Machine::Block& Machine::peer(int64_t rank, const Site& site, Lane lane) {
  if (rank < 0 || rank >= std::ssize(cluster_))
    fail_at(Action::Signal, Property::Bounds, fmt::format("the cluster has no block of rank {}", rank), site.span,
            lane);
  if (cluster_[rank] != nullptr) return *cluster_[rank];
  fail_at(Action::Signal, Property::Allocated,
          fmt::format("`{}` of rank {} is used after its block has ended", kernel_.symbols[site.symbol].name, rank),
          site.span, lane);
}

void Machine::init_barrier(const Instruction& instruction, const Lanes& lanes) {
  const Site& site = instruction.sources[0];
  const Column offsets = locate(site, Action::Write, lanes);
  if (instruction.values.empty()) {
    for (const Lane lane : lanes) gate_at(*block_, site, offsets.number(lane), lane) = {};
    return;
  }
  const Column counts = evaluate(instruction.values[0], lanes);
  const Stamp date = timeline_.tick();
  note(lanes,
       [&](Lane lane) { return gate_part(Action::Write, site, offsets.number(lane), lane, "initialises").event; });
  for (const Lane lane : lanes) {
    const int64_t count = counts.number(lane), offset = offsets.number(lane);
    Gate& gate = block_->pipeline.gates[{site.symbol, offset}];
    const auto refuse = [&](const std::string& problem, Stamp earlier) {
      const Part use = gate_part(Action::Write, site, offset, lane, "initialises");
      fail(Property::Barrier, fmt::format("`{}` {}", cell_text(kernel_.symbols[site.symbol], use.event.cell), problem),
           use, std::nullopt, earlier);
    };
    if (gate.count > 0) refuse("is initialised twice", gate.initialised);
    if (count < 1 || count > ir::kMaxArrivals) refuse(fmt::format("counts {} arrivals, outside 1..2^20", count), 0);
    gate = {.count = count, .pending = count, .initialised = options_.detect ? date | lane : 0};
  }
}

// `bytes` are those expected, or below 0 those that have come.
void Machine::add_to_phase(Block& home, const Site& site, int64_t offset, Lane lane, int64_t arrivals, int64_t bytes,
                           const Clock& known) {
  Gate& gate = gate_at(home, site, offset, lane);
  const auto refuse = [&](const std::string& problem) {
    const Part use = gate_part(Action::Signal, site, offset, lane, arrivals > 0 ? "arrives at" : "counts bytes on");
    fail(Property::Barrier,
         fmt::format("phase {} of `{}` {}", gate.phase, cell_text(kernel_.symbols[site.symbol], use.event.cell),
                     problem),
         use);
  };
  if (!gate.was_seen && arrivals > 0 && wanted(Property::Barrier))
    refuse("gets an arrival before any thread has seen the phase before it end");
  if (arrivals < 0 || arrivals > gate.pending)
    refuse(fmt::format("gets {} more when it lacks {} of its {} arrivals", arrivals, gate.pending, gate.count));
  if (std::abs(gate.bytes += bytes) > ir::kMaxArrivals) refuse("counts 2^20 bytes or more");
  gate.pending -= arrivals;
  gate.gathered = joined(gate.gathered, known);
  ++home.pipeline.changes;
  if (gate.pending > 0 || gate.bytes != 0) return;
  ++gate.phase;
  gate.pending = gate.count;
  gate.passed = gate.gathered;
  gate.was_seen = false;
}

void Machine::arrive(const Instruction& instruction, const Lanes& lanes) {
  constexpr int64_t kArrivalSteps = 60;
  const Site& site = instruction.sources[0];
  const Column offsets = locate(site, Action::Atomic, lanes);
  std::vector<Column> values;
  for (const Node& value : instruction.values) values.push_back(evaluate(value, lanes));
  spend(kArrivalSteps * std::ssize(lanes));
  const Stamp date = timeline_.tick();
  note(lanes, [&](Lane lane) {
    Event made = gate_part(Action::Signal, site, offsets.number(lane), lane,
                           values[0][lane] != 0 ? "arrives at" : "counts bytes on")
                     .event;
    if (values[1][lane] != 0) made.text += fmt::format(", expecting {} bytes", values[1].number(lane));
    return made;
  });
  const Stamp until = timeline_.tick();
  Bits* tokens = column(instruction.scratch);
  for (const Lane lane : lanes) {
    Block& home = values.size() > 2 ? peer(values[2].number(lane), site, lane) : *block_;
    if (values[1].number(lane) < 0)
      fail_at(Action::Signal, Property::Barrier, "this expects fewer than 0 bytes", site.span, lane);
    const bool releases = options_.detect && values[0][lane] != 0;
    if (releases && &home != block_)
      home.pipeline.debts[block_->number * ir::kMaxThreads + lane] = {date | lane, site.symbol, site.span};
    tokens[lane] = gate_at(home, site, offsets.number(lane), lane).phase;
    add_to_phase(home, site, offsets.number(lane), lane, values[0].number(lane), values[1].number(lane),
                 releases ? block_->order.signal(lane / kWarp, bit_of(lane), until) : nullptr);
  }
  if (instruction.target.symbol >= 0) set_scalar(instruction.target.symbol, Column::each(tokens), lanes);
}

// As on the device, a token tells no more than a parity.
bool Machine::passes_phase(const Instruction& instruction) {
  const Site& site = instruction.sources[0];
  const Column offsets = locate(site, Action::Atomic, running_.lanes),
               parities = evaluate(instruction.values[0], running_.lanes);
  std::vector<Gate*> gates(threads_);
  for (const Lane lane : running_.lanes) {
    if (parities[lane] > 1 && instruction.source->mode != ir::Mode::Token)
      fail_at(Action::Wait, Property::Barrier, fmt::format("a parity is 0 or 1, and this is {}", parities[lane]),
              instruction.source->span, lane);
    gates[lane] = &gate_at(*block_, site, offsets.number(lane), lane);
  }
  if (!hold_back([&](Lane lane) { return static_cast<Bits>(gates[lane]->phase % 2) == parities[lane] % 2; }))
    return false;
  note(running_.lanes, [&](Lane lane) {
    const int64_t ended = gates[lane]->phase - 1;
    return gate_part(Action::Wait, site, offsets.number(lane), lane,
                     ended < 0 ? "passes the fresh" : fmt::format("sees the end of phase {} of", ended))
        .event;
  });
  for (auto first = running_.lanes.begin(); first != running_.lanes.end();) {
    Gate& gate = *gates[*first];
    const unsigned warp = *first / kWarp;
    Mask alike = 0;
    for (; first != running_.lanes.end() && *first / kWarp == warp && gates[*first] == &gate; ++first)
      alike |= bit_of(*first);
    gate.was_seen = true;
    if (gate.passed) block_->order.wait(warp, alike, gate.passed);
  }
  return true;
}

void Machine::arrive_by_warp(const Instruction& instruction, Column numbers, Lane first) {
  const ir::Stmt& stmt = *instruction.source;
  const int64_t number = numbers.number(first);
  const Mask warp = Mask{1} << first / kWarp;
  const auto refuse = [&](const std::string& message) {
    fail(Property::Barrier, message, {first, event(Action::Signal, stmt.span, first, "arrives"), "arrives here"});
  };
  for (unsigned lane = first; lane < first + kWarp; ++lane) {
    if (numbers[lane] != numbers[first])
      refuse(fmt::format("the lanes of warp {} name different barriers", first / kWarp));
  }
  if (number < 0 || number >= ir::kNamedBarriers)
    refuse(fmt::format("a barrier's number lies in 0..16, and this is {}", number));
  Gate& gate = block_->pipeline.gates[{-1, number}];
  if (gate.arrived == 0) gate.count = gate.pending = stmt.count;
  if (gate.count != stmt.count)
    refuse(fmt::format("barrier {} counts {} threads here, and {} in a warp that is there", number, stmt.count,
                       gate.count));
  if ((gate.arrived & warp) != 0)
    refuse(fmt::format("warp {} arrives at barrier {} again before it has let anyone through", first / kWarp, number));
  gate.arrived |= warp;
  if (stmt.mode != ir::Mode::ArriveOnly) gate.waiting |= warp;
  if (options_.detect)
    gate.gathered = joined(gate.gathered, block_->order.signal(first / kWarp, kAllLanes, timeline_.tick()));
  ++block_->pipeline.changes;
  if ((gate.pending -= kWarp) > 0) return;
  for (const unsigned waiter : LanesIn(options_.detect ? gate.waiting : 0))
    block_->order.wait(waiter, kAllLanes, gate.gathered);
  gate = {};
}

bool Machine::passes_named_barrier(const Instruction& instruction) {
  Pipeline& pipeline = block_->pipeline;
  const Column numbers = evaluate(instruction.values[0], running_.lanes);
  require_teams(instruction, {}, running_.lanes);
  for (const Lane lane : running_.lanes) {
    const Mask warp = Mask{1} << lane / kWarp;
    if ((std::exchange(pipeline.at_named_barrier, pipeline.at_named_barrier | warp) & warp) == 0)
      arrive_by_warp(instruction, numbers, lane);
  }
  Mask waiting = 0;
  for (const auto& [place, gate] : pipeline.gates) waiting |= gate.waiting;
  if (!hold_back([&](Lane lane) { return (waiting >> lane / kWarp & 1) != 0; })) return false;
  for (const Lane lane : running_.lanes) pipeline.at_named_barrier &= ~(Mask{1} << lane / kWarp);
  note(running_.lanes, [&](Lane lane) {
    const bool waits = instruction.source->mode != ir::Mode::ArriveOnly;
    return event(Action::Signal, instruction.source->span, lane,
                 fmt::format("{} barrier {}", waits ? "passes" : "arrives at", numbers.number(lane)));
  });
  return true;
}

bool Machine::gets_registers(const Instruction& instruction) {
  Pipeline& pipeline = block_->pipeline;
  require_warpgroups(instruction, running_.lanes);
  const int64_t wanted_count = instruction.source->count;
  const auto count_of = [&](Lane lane) -> int64_t& {
    return pipeline.register_counts.try_emplace(lane / ir::kWarpgroupSize, kernel_.registers).first->second;
  };
  for (const Lane lane : running_.lanes) {
    const int64_t more = wanted_count - count_of(lane);
    if (more == 0 || more > pipeline.spare_registers) continue;
    pipeline.spare_registers -= more;
    count_of(lane) = wanted_count;
    ++pipeline.changes;
  }
  return hold_back([&](Lane lane) { return count_of(lane) != wanted_count; });
}

}  // namespace kv::interpreter
