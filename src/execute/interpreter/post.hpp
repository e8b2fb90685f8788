// Release and acquire. A release wraps up what its thread has done, an atomic write leaves that at a cell, an atomic
// read picks it up, and an acquire unwraps it. "Release and acquire" in specs/semantics.md has the rules.
#pragma once

#include <map>
#include <utility>

#include "execute/interpreter/order.hpp"

namespace kv::interpreter {

// Who may unwrap a parcel.
struct Address {
  static constexpr int64_t kAnyBlock = -1;
  int64_t block = kAnyBlock;
  bool is_sequential = false;  // a sequential fence released it
  bool is_relayed = false;     // it has changed hands at a barrier, so only another such fence acquires it
  auto operator<=>(const Address&) const = default;
};
using Parcels = std::map<Address, Clock>;

// What lies at one cell.
struct Mailbox {
  Stamp since = 0;  // the cell's last plain write
  Parcels parcels;
};

// Of one block. `date` is later than all that the thread has done.
class Post {
 public:
  void start(int64_t block, unsigned threads);

  void fence(Order& order, Lane lane, const ir::Stmt& fence, Stamp date);
  void observe(Order& order, Lane lane, const Mailbox& mailbox, const ir::Stmt& atomic);
  void publish(Order& order, Lane lane, Mailbox& mailbox, const ir::Stmt& atomic, Stamp date);

  // At a barrier of the block, or of some lanes.
  void relay(const Lanes& lanes);
  void relay(unsigned warp, Mask lanes);

  int64_t take_steps() { return std::exchange(steps_, 0); }

 private:
  struct Thread {
    Parcels released, observed;
  };

  bool reaches(const ir::Stmt& stmt, const Address& address) const;
  void add(Parcels& to, const Address& address, const Clock& clock);
  void release(Order& order, Lane lane, const ir::Stmt& stmt, Stamp date, Parcels& to);
  void acquire(Order& order, Lane lane, const ir::Stmt& stmt, const Address& address, const Clock& clock);

  int64_t block_ = 0, steps_ = 0;
  std::vector<Thread> threads_;
  bool has_news_ = false;  // since the last barrier of the block
};

}  // namespace kv::interpreter
