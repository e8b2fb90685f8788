#include "execute/interpreter/strands.hpp"

#include <algorithm>

namespace kv::interpreter {

std::strong_ordering compare_positions(const Strand& one, const Strand& other) {
  const size_t shared = std::min(one.frames.size(), other.frames.size());
  for (size_t level = 0; level < shared; ++level) {
    const Frame &a = one.frames[level], &b = other.frames[level];
    if (a.turn != b.turn) return a.turn <=> b.turn;
    if (a.next != b.next) return a.next <=> b.next;
  }
  return one.frames.size() <=> other.frames.size();
}

Strand Strands::fork(const Strand& from) {
  Strand made;
  if (!spare_.empty()) {
    made = std::move(spare_.back());
    spare_.pop_back();
  }
  made.lanes.clear();
  made.frames = from.frames;
  made.state = Strand::State::Ready;
  made.has_leavers = false;
  return made;
}

std::vector<Strand>::iterator Strands::first_not_after(const Strand& strand) {
  return std::ranges::partition_point(parked_,
                                      [&](const Strand& each) { return std::is_gt(compare_positions(each, strand)); });
}

void Strands::merge(Strand& into, Strand&& from) {
  merged_.resize(into.lanes.size() + from.lanes.size());
  std::ranges::merge(into.lanes, from.lanes, merged_.begin());
  into.lanes.swap(merged_);
  if (into.state != from.state) into.state = Strand::State::Ready;
  into.has_leavers = into.has_leavers || from.has_leavers;
  spare_.push_back(std::move(from));
}

void Strands::park(Strand&& strand) {
  if (strand.lanes.empty()) return spare_.push_back(std::move(strand));
  const auto place = first_not_after(strand);
  if (place != parked_.end() && std::is_eq(compare_positions(*place, strand))) return merge(*place, std::move(strand));
  parked_.insert(place, std::move(strand));
}

bool Strands::absorb(Strand& into) {
  const auto place = first_not_after(into);
  if (place == parked_.end() || std::is_neq(compare_positions(*place, into))) return false;
  merge(into, std::move(*place));
  parked_.erase(place);
  return true;
}

bool Strands::take(Strand& running) {
  using State = Strand::State;
  auto chosen = std::ranges::find(parked_.rbegin(), parked_.rend(), State::Ready, &Strand::state);
  if (chosen == parked_.rend()) chosen = std::ranges::find(parked_.rbegin(), chosen, State::Held, &Strand::state);
  if (chosen == parked_.rend()) {
    // If the earliest strand waits, nobody is left to come. Running it shows that fault.
    if (parked_.empty() || parked_.back().state != State::Waiting) return false;
    chosen = parked_.rbegin();
  }
  if (running.frames.capacity() > 0) spare_.push_back(std::move(running));
  running = std::move(*chosen);
  parked_.erase(std::next(chosen).base());
  return true;
}

void Strands::wake() {
  for (Strand& strand : parked_) strand.state = Strand::State::Ready;
}

}  // namespace kv::interpreter
