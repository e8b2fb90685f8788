#include "checker/safety/routes.hpp"

#include "checker/logic/step.hpp"
#include "checker/safety/ordering.hpp"
#include "checker/safety/rings.hpp"

namespace kv::checker {
namespace {

void must(bool holds, const char* complaint) {
  if (!holds) throw logic::BadStep(complaint);
}

}  // namespace

Route::Route(const Model& model, Stop start, bool in_time)
    : model_(&model), at_(std::move(start)), whole_warp_(model.store->truth(false)), in_time_(in_time) {}

Route::Route(const Model& model, const Instance& first, const Instance& second, bool needs_block_barrier)
    : Route(model, first, false) {
  const Event &a = event(first), &b = event(second);
  const ir::Symbol& memory = model.kernel->symbols[a.memory];
  must(!a.invalidates, "nothing may follow the end of an mbarrier");
  in_buffer_ = memory.space == ir::Space::Buffer;
  if (!in_buffer_) parts_.push_back(same(first.home, second.home));
  home_ = first.home;
  in_flight_ = a.agent == ir::Agent::Engine;
  any_lane_ = a.agent == ir::Agent::AnyLane;
  needs_block_barrier_ = needs_block_barrier;
  in_time_ = a.is_asynchronous() && b.is_asynchronous() && b.kind == EventKind::Write && !in_buffer_;
  if (b.is_asynchronous() && !a.is_asynchronous() && !memory.is_mbarrier)
    fence_ = a.kind == EventKind::Read ? Fence::Anywhere : Fence::ByWriter;
}

// The copy is a step of that round, and counts its bytes in that block.
Formula Route::completes(const Instance& copy, const Round& round) const {
  const Event& access = event(copy);
  must(access.queue == ir::Queue::Phase, "no mbarrier completes this access");
  const Signal& signal = model_->signals[access.signal];
  const Ring& ring = model_->pipeline.rings[round.ring];
  must(signal.memory == ring.memory && (!signal.is_remote || access.rank), "another mbarrier completes this access");
  const Term peer = rank_of(*model_, round.block), steps = progress_at(*model_, copy, round.ring, peer).steps;
  std::vector<Formula> cases;
  for (size_t crew = 0; crew < ring.crews.size(); ++crew) {
    cases.push_back(is_in_crew(*model_, round.ring, crew, model_->thread_id(copy.at.thread),
                               rank_of(*model_, copy.at.block), peer) &&
                    equal(round.number, quotient(steps, model_->store->constant(ring.crews[crew].steps))));
  }
  return model_->store->all({is_in_ring(ring, placed_at(*model_, access, copy.at)(signal.cell)),
                             same(copy.home, round.block), model_->store->any(std::move(cases))});
}

// The round cannot end without an arrival that the thread has yet to make; in time alone, without any such step.
Formula Route::signals(const Instance& from, const Round& round) const {
  const Ring& ring = model_->pipeline.rings[round.ring];
  const bool crosses = is_remote(*model_, round.ring) && (in_time_ || !model_->narrow_barriers.contains(ring.memory));
  const Term peer = rank_of(*model_, round.block);
  const Progress done = progress_at(*model_, from, round.ring, peer);
  std::vector<Formula> cases;
  for (size_t index = 0; index < ring.crews.size(); ++index) {
    const Crew& crew = ring.crews[index];
    const bool holds_warps =
        index == 0 && crew.step == 1 && crew.first % ir::kWarpSize == 0 && (crew.last + 1) % ir::kWarpSize == 0;
    if (any_lane_ &&
        !(holds_warps && is_alike_in_block(progress_at(*model_, event(from), round.ring, event(from).guard).arrivals)))
      continue;
    if (!in_time_ && crew.arrivals == 0) continue;
    cases.push_back(is_in_crew(*model_, round.ring, index, model_->thread_id(from.at.thread),
                               rank_of(*model_, from.at.block), peer) &&
                    has_turn(*model_, round.ring, index, round.block, round.number) &&
                    (in_time_ ? less(done.steps, (round.number + 1) * crew.steps)
                              : less(done.arrivals, (round.number + 1) * crew.arrivals)));
  }
  return model_->store->any(std::move(cases)) &&
         (crosses ? in_one_cluster(*model_, from.at.block, round.block) : same(from.at.block, round.block));
}

// The crew's first thread, in the earlier round's block, has waited for that round before it serves this one.
Formula Route::teaches(const Round& earlier, const Round& round) const {
  const Ring& ring = model_->pipeline.rings[round.ring];
  must(round.crew >= 0 && round.crew < std::ssize(ring.crews), "there is no such crew");
  const Crew& crew = ring.crews[round.crew];
  must(crew.knows.contains(earlier.ring) && crew.first < model_->thread_count()->constant,
       "the crew does not know of that ring");
  must(in_time_ || crew.arrivals > 0, "a copy orders nothing that its thread did before");
  const bool crosses = is_remote(*model_, round.ring) && (in_time_ || !model_->narrow_barriers.contains(ring.memory));
  return model_->store->all(
      {crosses ? in_one_cluster(*model_, earlier.block, round.block) : same(earlier.block, round.block),
       is_in_crew(*model_, round.ring, round.crew, model_->store->constant(crew.first), rank_of(*model_, earlier.block),
                  rank_of(*model_, round.block)),
       nonnegative(round.number), has_turn(*model_, round.ring, round.crew, round.block, round.number),
       less(earlier.number, lesson_of(*model_, crew.knows.at(earlier.ring), earlier.block, round.number))});
}

Formula Route::has_waited(const Round& round, const Instance& waiter) const {
  const Term waits = progress_at(*model_, waiter, round.ring, model_->store->constant(0)).waits;
  return same(round.block, waiter.at.block) && less(round.number, waits);
}

void Route::pass_fence(const Instance& fence) {
  must(!in_buffer_ || !event(fence).only_slots, "the fence is for shared memory alone");
  if (fence_ != Fence::None && event(fence).only_slots) parts_.push_back(same(fence.at.block, home_));
  fence_ = Fence::None;
}

void Route::pass(const Instance& from, const Instance& next) {
  const Event& stop = event(next);
  if (in_flight_ || stop.kind == EventKind::Barrier) {
    must(in_flight_ || fence_ != Fence::ByWriter, "a write needs a proxy fence in its own thread");
    const Link made = link(*model_, from, next);
    parts_.push_back(made.holds && (any_lane_ ? made.whole_warp : model_->store->truth(true)));
    whole_warp_ = made.whole_warp;
    needs_block_barrier_ = needs_block_barrier_ && !made.whole_block;
    in_flight_ = any_lane_ = false;
    return;
  }
  whole_warp_ = model_->store->truth(false);
  if (stop.kind == EventKind::ProxyFence) {
    // Every lane that may have made the access must fence it.
    must(!any_lane_ || (stop.guard == event(from).guard && stop.loops == event(from).loops),
         "not all lanes of the warp fence");
    parts_.push_back(next.executes && follows_in_thread(*model_, from, next) &&
                     same_iterations(from, next, any_lane_ ? stop.loops.size() : 0));
    return pass_fence(next);
  }
  must(stop.kind == EventKind::Collective && in_time_, "the event is of the wrong kind");
  parts_.push_back(model_->store->all(
      {next.executes, same(from.at.block, next.at.block), in_team(*model_, next, from.at.thread),
       equal(model_->warp(from.at.thread), model_->warp(next.at.thread)), in_program_order(*model_, from, next)}));
}

void Route::go(const Stop& next) {
  const auto *from = std::get_if<Instance>(&at_), *to = std::get_if<Instance>(&next);
  if (from != nullptr && to != nullptr) {
    pass(*from, *to);
    at_ = next;
  } else if (to != nullptr) {
    // The thread has got as far as the event, and a link from there may lead through the event itself.
    const EventKind kind = event(*to).kind;
    must(kind == EventKind::Barrier || kind == EventKind::Collective || kind == EventKind::ProxyFence,
         "the event is of the wrong kind");
    parts_.push_back(to->executes && has_waited(std::get<Round>(at_), *to));
    if (kind == EventKind::ProxyFence) pass_fence(*to);
    Instance arrival = *to;
    if (kind != EventKind::ProxyFence) --arrival.last;
    at_ = std::move(arrival);
  } else {
    const auto& round = std::get<Round>(next);
    must(fence_ != Fence::ByWriter, "a write needs a proxy fence in its own thread");
    parts_.push_back(from == nullptr ? teaches(std::get<Round>(at_), round)
                     : in_flight_    ? completes(*from, round)
                                     : signals(*from, round));
    whole_warp_ = model_->store->truth(false);
    in_flight_ = any_lane_ = false;
    at_ = next;
  }
}

Formula Route::ending_at(const Instance& last) const {
  must(!in_flight_ && !any_lane_, "the first access is not its thread's own, and needs a link");
  must(fence_ == Fence::None, "the asynchronous proxy needs a fence");
  must(!needs_block_barrier_, "slots that share bytes need a block barrier");
  const Event& access = event(last);
  const bool by_any_lane = access.agent == ir::Agent::AnyLane;
  if (const auto* from = std::get_if<Instance>(&at_))
    return model_->store->all(
        {holds(), follows_in_thread(*model_, *from, last), by_any_lane ? whole_warp_ : model_->store->truth(true)});
  const auto& round = std::get<Round>(at_);
  must(!by_any_lane || is_alike_in_block(progress_at(*model_, access, round.ring, access.guard).waits),
       "not all lanes of the warp have waited");
  return holds() && has_waited(round, last);
}

Formula Route::ending_at(const Round& last) const {
  const auto* round = std::get_if<Round>(&at_);
  must(round != nullptr && round->ring == last.ring, "the chain does not end at that ring");
  return model_->store->all({holds(), same(round->block, last.block), equal(round->number, last.number)});
}

}  // namespace kv::checker
