// The event graph: what one thread may do to memory and with other threads, and in which order.
// The prover, the planner and the fixes search it for suggestions; no proof rests on it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::events {

enum class Kind {
  Entry,
  Exit,
  Branch,
  Loop,
  Allocate,
  Free,  // written, or at the end of the slot's scope
  Materialize,
  Read,
  Write,
  Atomic,
  CopyRead,  // the two ends of an asynchronous copy, where it is issued
  CopyWrite,
  Commit,
  Wait,
  Sync,  // a block barrier, with or without a vote
  WarpSync,
  Collective,  // needs a team, and orders nothing
  Before,      // these two lie around each statement, and only with Detail::Statements
  After,
};

using EventId = size_t;

struct Event {
  Kind kind = Kind::Entry;
  const ir::Stmt* stmt = nullptr;  // null for Entry and Exit
  ir::SymbolId symbol = -1;        // the buffer or slot, if any
  ir::Span span;
  const ir::Expr* operand = nullptr;  // an access has one of these two
  const ir::Place* place = nullptr;
};

enum class Outcome { None, Yes, No, Done };

struct Edge {
  EventId from = 0, to = 0;
  bool back = false;                // to a loop's next iteration
  Outcome outcome = Outcome::None;  // of the branch or loop that it leaves
  const ir::Stmt* jump = nullptr;   // the `break`, `continue` or `return` that it takes
};

// Not for several threads at once: the searches fill a cache.
class Graph {
 public:
  enum class Direction { Forward, Backward };
  enum class Detail { Effects, Statements };

  // The kernel must be valid, and outlive this.
  explicit Graph(const ir::Kernel& kernel, Detail detail = Detail::Effects);
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  // In program order, from Entry to Exit.
  const std::vector<Event>& events() const { return events_; }
  const std::vector<Edge>& edges() const { return edges_; }
  std::vector<EventId> successors(EventId event) const;

  // The events that a path of one edge or more joins to some start, in program order. A path ends where `stops` holds.
  std::vector<EventId> reachable(const std::vector<EventId>& starts, Direction direction,
                                 const std::function<bool(EventId)>& stops) const;

  // The block barriers, warp barriers and copy waits on the paths that leave `from`, nearest first. A statement reads
  // before it synchronises, so a voting barrier is after itself. A statement that has no event has none.
  const std::vector<const ir::Stmt*>& synchronisations_after(const ir::Stmt& from) const;
  // Those of them that also lie on a path to `to`. It may be another path, since another thread may run `to`.
  std::vector<const ir::Stmt*> synchronisations(const ir::Stmt& from, const ir::Stmt& to) const;

 private:
  class Searches;
  std::vector<Event> events_;
  std::vector<Edge> edges_;
  std::unique_ptr<Searches> searches_;
};

// "read As[threadIdx.y, k]"
std::string label(const ir::Kernel& kernel, const Event& event);

// The graph in Graphviz's DOT language: `--emit events`.
std::string dot(const ir::Kernel& kernel);

}  // namespace kv::events
