// The one description of what a statement does. The checker, the event graph, the planner and the cost model read it,
// and name only the kinds that steer control or a slot's life. The interpreter does not: it is the checker's oracle.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

enum class Scope { Thread, Warp, Warpgroup, Block };

// The threads that must execute a statement together.
struct Team {
  Scope scope = Scope::Thread;
  // Within a warp: the lanes whose bits are set in `mask` or, with no mask, the thread's own run of `width` lanes.
  const Expr* mask = nullptr;
  int64_t width = kWarpSize;
  bool spans_grid = false;  // every block takes part
  bool spans_cluster = false;
};

enum class Use {
  Read,
  Write,
  Atomic,
  Inspect,  // needs the cells to be ready, and touches none
};

enum class Agent {
  Thread,
  AnyLane,  // which lane of the warp touches a cell is open
  Engine,   // it starts here, and lasts until its Queue completes it
};

// What completes an Engine's access: a Wait for its group in one of the first three, or the phase of an mbarrier.
enum class Queue { Copies, Bulk, Products, Phase };
inline constexpr size_t kGroupQueues = 3;

struct Access {
  const Place* place = nullptr;  // in memory or in a local
  Use use = Use::Read;
  Agent agent = Agent::Thread;
  int64_t rows = 1, columns = 1;  // the cells covered in the last two dimensions, unless a box or Inspect says more
  int64_t alignment = 1;          // of the first cell, in bytes
  bool is_tile = false;           // the whole team names one corner, and rows lie a multiple of 16 bytes apart
  bool is_clipped = false;        // cells outside the symbol are not touched, and read as 0
  // These two are values[0] of the statement, or null.
  const Expr* pitch = nullptr;       // the rows of the tile lie in one dimension, so many elements apart
  const Expr* byte_limit = nullptr;  // only the cells that hold so many bytes are touched; other bytes read as 0
  Reach reach = Reach::Device;       // of an atomic
  Queue queue = Queue::Copies;       // of an Engine. All but Copies work through the asynchronous proxy
  const Expr* byte_count = nullptr;  // values[0], if the access covers so many bytes of its row
  // In a slot of one dimension with a swizzle: the first cell may lie so many cells after the aligned start of
  // `columns`.
  int64_t skew = 0;
  bool is_remote = false;  // the last value names the blocks whose slot is meant
};

// What the statement stores where it writes.
enum class Result {
  Unknown,
  Value,    // values[0]
  Copy,     // what it read, cell by cell
  Shuffle,  // values[0], as another lane computed it
  Vote,     // one value in the whole team
  Old,      // what its atomic access found in the cell
};

enum class Copies {
  Untouched,
  Commit,  // closes the thread's group of Engine accesses
  Wait,    // completes its closed groups but the newest Stmt::count
};

// The operands, which are Stmt::values and the indices of the places, are evaluated before all of this.
struct Effects {
  Team team;
  bool orders = false;           // a barrier: what the team did before happens before what it does after
  std::vector<Access> accesses;  // those that read come first
  Result result = Result::Unknown;
  Copies copies = Copies::Untouched;
  Ordering ordering = Ordering::Relaxed;  // towards the threads of Stmt::reach. With no access, it is a fence
  Queue queue = Queue::Copies;            // of `copies`
  bool is_proxy_fence = false;
};

// Of the statement itself, without those inside it. The result points into `stmt`, which must be valid.
Effects effects(const Kernel& kernel, const Stmt& stmt);

// The symbols whose contents the statement itself changes.
std::vector<SymbolId> written_symbols(const Kernel& kernel, const Stmt& stmt);

// In bytes, by symbol: the most that any access asks of the base of a buffer or slot.
std::vector<int64_t> required_alignments(const Kernel& kernel);

}  // namespace kv::ir
