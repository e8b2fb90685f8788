// What threads do together, tensor cores apart: barriers, shuffles and votes.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

std::string mask_text(Mask mask) { return fmt::format("{:#010x}", mask); }

Mask first_lanes(unsigned count) { return count >= kWarp ? kAllLanes : (Mask{1} << count) - 1; }

std::string_view noun_of(const Instruction& instruction) {
  if (instruction.kind == ir::StmtKind::WarpSync) return "warp barrier";
  if (instruction.by_whole_warps()) return "operation, which needs all 32";
  return ir::is_shuffle(instruction.source->mode) ? "shuffle" : "vote";
}

std::string team_text(const Instruction& instruction, Mask team) {
  if (instruction.masked) return "the mask " + mask_text(team);
  const unsigned first = std::countr_zero(team);
  return fmt::format("the run of lanes {}..{}", first, first + instruction.width);
}

unsigned source_lane(ir::Mode mode, unsigned own, unsigned n, unsigned width) {
  const unsigned base = own & ~(width - 1);
  if (mode == ir::Mode::Shuffle) return base + (n & (width - 1));
  if (mode == ir::Mode::ShuffleUp) return own >= base + n ? own - n : own;
  const unsigned source = mode == ir::Mode::ShuffleDown ? own + n : own ^ n;
  return source < base + width ? source : own;
}

Mask mask_of(std::span<const Lane> of_one_warp) {
  if (of_one_warp.size() == kWarp) return kAllLanes;
  Mask mask = 0;
  for (const Lane lane : of_one_warp) mask |= bit_of(lane);
  return mask;
}

// Calls `visit` with the lanes of each warp that has some.
template <class Visit>
void for_each_warp(const Lanes& lanes, const Visit& visit) {
  for (auto first = lanes.begin(); first != lanes.end();) {
    const auto end = std::lower_bound(first, lanes.end(), (*first / kWarp + 1) * kWarp);
    visit(*first / kWarp, std::span<const Lane>(first, end));
    first = end;
  }
}

}  // namespace

void Machine::sync(const Instruction& instruction, const Lanes& lanes) {
  const ir::Span span = instruction.source->span;
  const bool votes = !instruction.values.empty();
  Bits ayes = 0;
  if (votes) {
    const Column predicate = evaluate(instruction.values[0], lanes);
    for (const Lane lane : lanes) ayes += predicate[lane];
  }
  // A vote that lacks some threads has no result to go on with.
  if (lanes.size() < threads_ && (votes || wanted(Property::Barrier))) {
    const Lane absent = *std::ranges::mismatch(lanes, all_lanes_).in2;
    fail(Property::Barrier, fmt::format("only {} of the block's {} threads reach this barrier", lanes.size(), threads_),
         {lanes.front(), event(Action::Sync, span, lanes.front(), "waits at the barrier"), "waits here"},
         absentee(absent));
  }
  block_->order.barrier();
  block_->post.relay(all_lanes_);
  note(Action::Sync, instruction, lanes, "passes the barrier");
  if (!votes) return;
  const ir::Mode mode = instruction.source->mode;
  const bool passed = mode == ir::Mode::Any ? ayes > 0 : ayes == threads_;
  const Bits result = mode == ir::Mode::Count ? ayes : passed ? 1 : 0;
  set_scalar(instruction.target.symbol, Column::same(&result), lanes);
}

Mask Machine::existing_lanes(unsigned warp) const { return first_lanes(threads_ - warp * kWarp); }

Column Machine::masks_of(const Instruction& instruction, const Lanes& lanes) {
  return instruction.masked ? evaluate(instruction.values.back(), lanes) : Column();
}

// The lanes of its warp that a thread executes the statement with, itself too unless its mask is at fault.
Mask Machine::team_of(const Instruction& instruction, Column masks, Lane lane) const {
  const Mask named = instruction.masked ? static_cast<Mask>(masks[lane])
                                        : first_lanes(instruction.width) << (lane % kWarp & ~(instruction.width - 1));
  return named & existing_lanes(lane / kWarp);
}

void Machine::require_teams(const Instruction& instruction, Column masks, const Lanes& lanes) {
  for_each_warp(lanes, [&](unsigned warp, std::span<const Lane> here) {
    const Mask present = mask_of(here);
    if (present == kAllLanes && !instruction.masked) return;
    for (Mask unchecked = present; unchecked != 0;) {
      unchecked &=
          ~require_team(instruction, masks, static_cast<Lane>(warp * kWarp + std::countr_zero(unchecked)), present);
    }
  });
}

// Gives the lane's team. `present` are the lanes of its warp that execute the statement.
Mask Machine::require_team(const Instruction& instruction, Column masks, Lane lane, Mask present) {
  const unsigned warp = lane / kWarp, base = warp * kWarp;
  const Mask team = team_of(instruction, masks, lane);
  const bool is_barrier = instruction.kind == ir::StmtKind::WarpSync;
  const bool whole_warp = instruction.by_whole_warps();
  const std::string_view noun = noun_of(instruction);
  const auto taking_part = [&](Lane each, const std::string& text, std::string phrase) {
    const Action action = is_barrier ? Action::WarpSync : Action::Collective;
    return Part{each, event(action, instruction.source->span, each, text), std::move(phrase)};
  };
  const auto waiting = [&] { return taking_part(lane, "waits for its warp", "waits here"); };
  const auto naming_mask = [&](Lane each) {
    const std::string text = "gives the mask " + mask_text(static_cast<Mask>(masks[each]));
    return taking_part(each, text, text);
  };

  if ((team & bit_of(lane)) == 0) {
    fail(Property::Barrier,
         fmt::format("lane {} of warp {} executes this {}, but its own mask leaves it out", lane - base, warp, noun),
         naming_mask(lane));
  }
  if (const Mask absent = team & ~present; absent != 0) {
    const int count = std::popcount(team & present);
    const char* verb = count == 1 ? "reaches" : "reach";
    fail(Property::Barrier,
         whole_warp
             ? fmt::format("only {} lane{} of warp {} {} this {}", count, count == 1 ? "" : "s", warp, verb, noun)
             : fmt::format("only {} of the {} lanes of warp {} in {} {} this {}", count, std::popcount(team), warp,
                           team_text(instruction, team), verb, noun),
         waiting(), absentee(static_cast<Lane>(base + std::countr_zero(absent))));
  }
  if (!instruction.masked) {
    if (is_barrier || std::popcount(team) == static_cast<int>(instruction.width)) return team;
    fail(Property::Barrier,
         fmt::format("warp {} has only {} lanes for this {}{}", warp, threads_ - base, noun,
                     whole_warp ? "" : ", which needs " + team_text(instruction, team)),
         waiting());
  }
  for (const unsigned other : LanesIn(team)) {
    const auto partner = static_cast<Lane>(base + other);
    if (team_of(instruction, masks, partner) == team) continue;
    fail(Property::Barrier,
         fmt::format("lane {} of warp {} has lane {} in its mask, which gives this {} another mask", lane - base, warp,
                     other, noun),
         naming_mask(lane), naming_mask(partner));
  }
  return team;
}

void Machine::warp_sync(const Instruction& instruction, const Lanes& lanes) {
  const Column masks = masks_of(instruction, lanes);
  if (wanted(Property::Barrier)) require_teams(instruction, masks, lanes);
  for_each_warp(lanes, [&](unsigned warp, std::span<const Lane> here) {
    for (Mask waiting = options_.detect ? mask_of(here) : 0; waiting != 0;) {
      const auto lane = static_cast<Lane>(warp * kWarp + std::countr_zero(waiting));
      const Mask team = team_of(instruction, masks, lane);
      block_->order.barrier(warp, team);
      block_->post.relay(warp, team);
      waiting &= ~(team | bit_of(lane));
    }
  });
  if (!describing()) return;
  note(lanes, [&](Lane lane) {
    std::string text = "passes the warp barrier";
    if (!instruction.by_whole_warps()) {
      text += " with " + team_text(instruction, team_of(instruction, masks, lane));
    }
    return event(Action::WarpSync, instruction.source->span, lane, text);
  });
}

void Machine::exchange(const Instruction& instruction, const Lanes& lanes) {
  const bool shuffles = ir::is_shuffle(instruction.source->mode);
  const Column value = evaluate(instruction.values[0], lanes);
  const Column operand = shuffles ? evaluate(instruction.values[1], lanes) : value;
  const Column masks = masks_of(instruction, lanes);
  require_teams(instruction, masks, lanes);
  note(Action::Collective, instruction, lanes, shuffles ? "shuffles, which orders no memory" : "votes");
  if (shuffles) {
    shuffle(instruction, value, operand, masks, lanes);
  } else {
    vote(instruction, value, masks, lanes);
  }
  set_scalar(instruction.target.symbol, Column::each(column(instruction.scratch)), lanes);
}

void Machine::vote(const Instruction& instruction, Column predicate, Column masks, const Lanes& lanes) {
  const ir::Mode mode = instruction.source->mode;
  Bits* results = column(instruction.scratch);
  for_each_warp(lanes, [&](unsigned /*warp*/, std::span<const Lane> here) {
    Mask ayes = 0;
    for (const Lane lane : here) ayes |= predicate[lane] != 0 ? bit_of(lane) : 0;
    for (const Lane lane : here) {
      const Mask team = team_of(instruction, masks, lane), ballot = ayes & team;
      const bool passed = mode == ir::Mode::Any ? ballot != 0 : ballot == team;
      results[lane] = mode == ir::Mode::Ballot ? ballot : passed ? 1 : 0;
    }
  });
}

void Machine::shuffle(const Instruction& instruction, Column value, Column operand, Column masks, const Lanes& lanes) {
  const ir::Stmt& stmt = *instruction.source;
  const bool whole_warps = instruction.by_whole_warps();
  Bits* results = column(instruction.scratch);
  for (const Lane lane : lanes) {
    if (operand[lane] >= kWarp && wanted(Property::Bounds)) {
      fail_at(Action::Collective, Property::Bounds,
              fmt::format("the lane operand of this shuffle is {}, outside 0..32",
                          value_text(stmt.values[1].type, operand[lane])),
              stmt.span, lane);
    }
    const unsigned own = lane % kWarp, warp = lane / kWarp;
    const unsigned source = source_lane(stmt.mode, own, operand[lane] % kWarp, instruction.width);
    if (!whole_warps && (team_of(instruction, masks, lane) & bit_of(source)) == 0) {
      const Mask team = team_of(instruction, masks, lane);
      const bool exists = (existing_lanes(warp) & bit_of(source)) != 0;
      fail_at(Action::Collective, Property::Barrier,
              fmt::format("lane {} of warp {} shuffles from lane {}, which {}", own, warp, source,
                          exists ? "is outside " + team_text(instruction, team) : "the block does not have"),
              stmt.span, lane);
    }
    results[lane] = value[lane - own + source];
  }
}

}  // namespace kv::interpreter
