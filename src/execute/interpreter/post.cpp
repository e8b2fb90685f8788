#include "execute/interpreter/post.hpp"

namespace kv::interpreter {

void Post::start(int64_t block, unsigned threads) {
  block_ = block;
  threads_.assign(threads, {});
  has_news_ = false;
}

bool Post::reaches(const ir::Stmt& stmt, const Address& address) const {
  return address.block == block_ || (address.block == Address::kAnyBlock && stmt.reach == ir::Reach::Device);
}

void Post::add(Parcels& to, const Address& address, const Clock& clock) {
  constexpr int64_t kStepsPerPast = 8;
  Clock& held = to[address];
  steps_ += kStepsPerPast * (held && held != clock ? std::ssize(*held) + std::ssize(*clock) : 1);
  held = joined(held, clock);
  has_news_ = true;
}

void Post::release(Order& order, Lane lane, const ir::Stmt& stmt, Stamp date, Parcels& to) {
  const Clock past = order.signal(lane / kWarp, bit_of(lane), date);
  for (const int64_t block : {block_, Address::kAnyBlock}) {
    const Address address = {block, stmt.ordering == ir::Ordering::Sequential};
    if (reaches(stmt, address)) add(to, address, past);
  }
}

void Post::acquire(Order& order, Lane lane, const ir::Stmt& stmt, const Address& address, const Clock& clock) {
  const bool fits = !address.is_relayed || (address.is_sequential && stmt.ordering == ir::Ordering::Sequential);
  if (!ir::acquires(stmt.ordering) || !reaches(stmt, address) || !fits) return;
  steps_ += std::ssize(*clock);
  order.wait(lane / kWarp, bit_of(lane), clock);
}

void Post::fence(Order& order, Lane lane, const ir::Stmt& fence, Stamp date) {
  Thread& thread = threads_[lane];
  for (const auto& [address, clock] : thread.observed) acquire(order, lane, fence, address, clock);
  if (ir::releases(fence.ordering)) release(order, lane, fence, date, thread.released);
}

void Post::observe(Order& order, Lane lane, const Mailbox& mailbox, const ir::Stmt& atomic) {
  for (const int64_t block : {block_, Address::kAnyBlock}) {
    const Parcels& all = mailbox.parcels;
    for (auto parcel = all.lower_bound({block}); parcel != all.end() && parcel->first.block == block; ++parcel) {
      if (!reaches(atomic, parcel->first)) continue;
      add(threads_[lane].observed, parcel->first, parcel->second);
      acquire(order, lane, atomic, parcel->first, parcel->second);
    }
  }
}

void Post::publish(Order& order, Lane lane, Mailbox& mailbox, const ir::Stmt& atomic, Stamp date) {
  for (const auto& [address, clock] : threads_[lane].released) {
    if (reaches(atomic, address)) add(mailbox.parcels, address, clock);
  }
  if (ir::releases(atomic.ordering)) release(order, lane, atomic, date, mailbox.parcels);
}

void Post::relay(const Lanes& lanes) {
  if (!has_news_) return;
  for (Parcels Thread::*held : {&Thread::released, &Thread::observed}) {
    Parcels pooled;
    for (const Lane lane : lanes) {
      for (const auto& [address, clock] : threads_[lane].*held) {
        if (address.is_sequential) add(pooled, {address.block, true, true}, clock);
      }
    }
    for (const Lane lane : lanes) {
      for (const auto& [address, clock] : pooled) (threads_[lane].*held)[address] = clock;
    }
  }
  has_news_ = lanes.size() < threads_.size();
}

void Post::relay(unsigned warp, Mask lanes) {
  if (!has_news_) return;
  Lanes team;
  for (const unsigned lane : LanesIn(lanes)) team.push_back(static_cast<Lane>(warp * kWarp + lane));
  relay(team);
}

}  // namespace kv::interpreter
