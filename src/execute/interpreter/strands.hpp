// Where the threads of a block are. Those at one position form a strand, and run in lockstep.
#pragma once

#include <compare>

#include "execute/interpreter/code.hpp"
#include "execute/interpreter/repetition.hpp"

namespace kv::interpreter {

// A statement list that a strand is in. At `end`, a loop is about to decide on its next iteration.
struct Frame {
  const Instruction* owner = nullptr;
  const Instruction *begin = nullptr, *next = nullptr, *end = nullptr;  // `next` stays on a statement until it is done
  int64_t turn = 0;  // a loop's iteration; for an `if`, 0 in the arm that runs first and 1 in the other

  // For a `while`, to tell when it is waiting.
  Repetition states;
  int64_t next_look = 0;      // in steps
  int64_t last_progress = 0;  // the iteration in which it last lost a lane, or gave way
  bool repeats = false;       // when it last gave way, its own state had come back
};

struct Strand {
  enum class State {
    Ready,
    Held,      // so that others get ahead of it, in a random schedule
    Waiting,   // for threads that may yet come to its statement
    Spinning,  // in a loop that only others can end
  };
  Lanes lanes;
  std::vector<Frame> frames;  // outermost first
  State state = State::Ready;
  bool has_leavers = false;  // some lanes have just come here by `break` or `continue`

  void enter(const Instruction& owner, const std::vector<Instruction>& list, int64_t turn = 0) {
    frames.push_back({&owner, list.data(), list.data(), list.data() + list.size(), turn});
  }
  void leave() {
    frames.pop_back();
    ++frames.back().next;
  }
};

// In program order. A thread only ever moves to later positions.
std::strong_ordering compare_positions(const Strand& one, const Strand& other);

// The strands of a block that are not running. If the earliest one always runs next, threads that part come together
// again as soon as they can.
class Strands {
 public:
  Strand fork(const Strand& from);  // at the same position, with no lanes
  void park(Strand&& strand);       // it joins any that is at its position
  bool absorb(Strand& into);        // takes out the one at the same position, if there is one

  // Replaces `running`, which has no lanes, by the earliest strand that can move. False if none can.
  bool take(Strand& running);
  void wake();  // gives those that wait or spin another try

  bool empty() const { return parked_.empty(); }
  const std::vector<Strand>& all() const { return parked_; }  // the earliest is last

 private:
  std::vector<Strand>::iterator first_not_after(const Strand& strand);
  void merge(Strand& into, Strand&& from);

  std::vector<Strand> parked_, spare_;
  Lanes merged_;
};

}  // namespace kv::interpreter
