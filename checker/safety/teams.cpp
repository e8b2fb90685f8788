// Statements that several threads execute together: who they are, and what they pass to each other.
#include <algorithm>

#include "checker/safety/execution.hpp"

namespace kv::checker {

// Takes the thread to lane `lane` of its warp.
logic::Substitution Execution::in_lane(Term lane) {
  logic::Arithmetic& math = arithmetic();
  Term rest = math.floor_quotient(model_.thread_id(model_.self.thread), number(ir::kWarpSize)) * ir::kWarpSize + lane;
  logic::Substitution substitution;
  for (size_t axis = 0; axis < 3; ++axis) {
    substitution.bind(model_.self.thread[axis], math.floor_remainder(rest, model_.block_size[axis]));
    rest = math.floor_quotient(rest, model_.block_size[axis]);
  }
  return substitution;
}

Term Execution::own_lane() {
  return arithmetic().floor_remainder(model_.thread_id(model_.self.thread), number(ir::kWarpSize));
}

Formula Execution::lane_exists(Term lane) {
  return arithmetic().less(model_.thread_id(model_.self.thread) - own_lane() + lane, model_.thread_count());
}

// For a position below `positions`.
Formula Execution::has_bit(Term mask, Term position, int positions) {
  if (!mask.is_constant()) {
    const Term shifted = arithmetic().shift(mask, position, positions - 1, false);
    return nonnegative(arithmetic().floor_remainder(shifted, number(2)) - 1);
  }
  const auto bit = [&](int which) { return which < positions && mpz_tstbit(mask->constant.get_mpz_t(), which) != 0; };
  Formula result = boolean(false);
  for (int low = 0, high = 0; low < positions; low = ++high) {
    while (bit(high)) ++high;
    if (high > low) result = result || arithmetic().fits(position, {low, high - 1});
  }
  return result;
}

// Bit `mate` of the mask is set.
Formula Execution::names_mate(Term mask) {
  if (const auto known = mates_of_mask_.find(mask.id()); known != mates_of_mask_.end()) return known->second;
  const logic::Atom atom = mask.as_atom();
  if (atom == nullptr || atom->kind != logic::AtomKind::Choice)
    return mates_of_mask_[mask.id()] = has_bit(mask, model_.mate, ir::kWarpSize);
  const Formula then = names_mate(atom->args[0]);
  const Formula result = select(atom->condition, then, names_mate(atom->args[1]));
  return mates_of_mask_[mask.id()] = result;
}

Formula Execution::has_lane(const Team& team, Term lane) const {
  logic::Substitution as_mate;
  as_mate.bind(model_.mate, lane);
  return as_mate(team.has_mate);
}

// Whole warps in a row: a warpgroup, or those of a named barrier.
Team Execution::meet_warps(Term first, int64_t count, bool orders, std::vector<Term> shared, ir::Span span) {
  require(Property::Barrier, arithmetic().at_most(first + count, model_.thread_count()), span,
          "the block has all " + std::to_string(count) + " threads that take part");
  Event& meeting = event(orders ? EventKind::Barrier : EventKind::Collective, span);
  meeting.team = {.scope = ir::Scope::Warpgroup, .has_mate = boolean(true), .width = count, .first = first};
  meeting.indices = std::move(shared);
  if (orders) state_.last_barrier.warp = static_cast<int>(model_.events.size()) - 1;
  return meeting.team;
}

// `values` are those of the statement, and `shared` what else the whole team must agree on.
Team Execution::meet(const ir::Stmt& stmt, const ir::Effects& effects, const std::vector<Term>& values,
                     std::vector<Term> shared) {
  logic::Arithmetic& math = arithmetic();
  Team team = {effects.team.scope, boolean(true),           {},
               effects.team.width, effects.team.spans_grid, effects.team.spans_cluster};
  const Term width = number(team.width);
  if (team.scope == ir::Scope::Warpgroup) {
    const Term first = math.floor_quotient(model_.thread_id(model_.self.thread), width) * width;
    return meet_warps(first, team.width, false, std::move(shared), stmt.span);
  }
  if (effects.team.mask != nullptr) {
    shared.push_back(team.mask = values.back());
    team.has_mate = names_mate(team.mask);
    require(Property::Barrier, has_lane(team, own_lane()), stmt.span, "the mask names the thread's own lane");
  } else if (team.scope == ir::Scope::Warp) {
    team.has_mate = math.equal(math.floor_quotient(model_.mate, width), math.floor_quotient(own_lane(), width));
    const Term run = math.floor_quotient(model_.thread_id(model_.self.thread), width);
    if (!effects.orders) {
      require(Property::Barrier, math.at_most((run + 1) * width, model_.thread_count()), stmt.span,
              (team.is_part_of_a_warp() ? "the group has " : "the warp has ") + std::to_string(team.width) + " lanes");
    }
  }
  Event& meeting = event(effects.orders ? EventKind::Barrier : EventKind::Collective, stmt.span);
  meeting.team = team;
  meeting.indices = std::move(shared);
  if (effects.orders && model_.hands_over && !model_.memory.empty())
    record_fact(is_set(progress(Role::Reached, meeting.key.ordinal)));
  if (effects.orders && !team.is_part_of_a_warp()) {
    state_.last_barrier.warp = static_cast<int>(model_.events.size()) - 1;
    if (team.scope == ir::Scope::Block) state_.last_barrier.block = state_.last_barrier.warp;
  }
  return team;
}

// The whole team is at this instance, so a shuffle gives the operand as its source thread computed it.
Term Execution::shuffled(const ir::Stmt& stmt, const Team& team, const std::vector<Term>& values) {
  logic::Arithmetic& math = arithmetic();
  const Term operand = values[1];
  require(Property::Bounds, math.below(operand, number(ir::kWarpSize)), stmt.span, "the lane operand is in 0..32");
  const Term lane = own_lane();
  const Term width = number(team.width);
  const Term base = math.floor_quotient(lane, width) * width;
  const bool is_narrow = team.width < ir::kWarpSize;
  const auto unless_past_the_end = [&](Term source) { return choice(math.less(source, base + width), source, lane); };
  Term from = is_narrow ? base + math.floor_remainder(operand, width) : operand;
  if (stmt.mode == ir::Mode::ShuffleUp) from = choice(math.at_most(base + operand, lane), lane - operand, lane);
  if (stmt.mode == ir::Mode::ShuffleDown) from = unless_past_the_end(lane + operand);
  if (stmt.mode == ir::Mode::ShuffleXor) {
    from = is_narrow ? unless_past_the_end(bit_xor(lane, operand)) : bit_xor(lane, operand);
  }
  if (team.is_part_of_a_warp()) {
    require(Property::Barrier, has_lane(team, from) && lane_exists(from), stmt.span, "the source lane takes part");
  }
  const ir::Type type = stmt.values[0].type;
  logic::Substitution in_source = in_lane(from);
  const Term result = in_source(values[0]);
  if (model_.follows_shuffles && !is_float(type)) {
    record_fact(is_set(in_source(progress(Role::Reached, model_.events.back().key.ordinal))));
    // Each round of a reduction doubles the cases that a proof of this would take.
    if (math.range(values[0]).low >= 0) record_fact(nonnegative(values[0]) && nonnegative(result));
  }
  return is_float(type) ? traced(Source::Kind::Copy, type, {result}) : result;
}

// Its arguments tell the team from any other at this instance.
Term Execution::voted(const ir::Stmt& stmt, const Team& team, Term predicate) {
  std::vector<Term> args = instance_arguments(true);
  if (team.scope == ir::Scope::Warp) {
    const Term width = number(team.width);
    args.push_back(arithmetic().floor_quotient(model_.thread_id(model_.self.thread), width));
    if (team.mask) args.push_back(team.mask);
  }
  logic::Interval range = logic::Interval::of(symbol(stmt.target->symbol).type);
  if (stmt.mode == ir::Mode::Count) {
    range = {0, std::clamp<Integer>(arithmetic().range(model_.thread_count()).high, 0, ir::kMaxThreads)};
  }
  const Term result = function({Role::Vote, site_.statement}, std::move(args), range);
  if (stmt.mode == ir::Mode::Ballot) {
    model_.events.back().ballot = result;
    model_.events.back().has_vote = mates_of_mask_[result.id()] =
        model_.store->all({team.has_mate, lane_exists(model_.mate), in_lane(model_.mate)(is_set(predicate))});
  }
  return result;
}

}  // namespace kv::checker
