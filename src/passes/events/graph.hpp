// The event graph: what one thread may do to memory and with other threads, and in which order.
// It suggests barriers and overlays; no proof rests on it.
#pragma once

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
  Sync,
  WarpSync,
  Collective,  // a shuffle, a vote or a tensor-core operation
};

using EventId = size_t;

struct Event {
  Kind kind = Kind::Entry;
  const ir::Stmt* stmt = nullptr;  // null for Entry and Exit
  ir::SymbolId symbol = -1;        // the buffer or slot, if any
  ir::Span span;
  std::string label;  // "read As[threadIdx.y, k]"
};

struct Edge {
  EventId from = 0, to = 0;
  bool back = false;  // to a loop's next iteration
  std::string label;  // the guard's outcome, or the jump: "yes", "done", "break"...
};

class Graph {
 public:
  enum class Direction { Forward, Backward };
  static constexpr EventId kEntry = 0;

  // The kernel must be valid, and outlive this.
  explicit Graph(const ir::Kernel& kernel);

  // In program order, from Entry to Exit.
  const std::vector<Event>& events() const { return events_; }
  const std::vector<Edge>& edges() const { return edges_; }
  std::vector<EventId> successors(EventId event) const;

  // `start`, and the events on the paths from or to it that pass through no block barrier. A barrier at the far end
  // of such a path is included.
  std::vector<EventId> until_barrier(EventId start, Direction direction) const;

 private:
  struct Adjacency;
  std::vector<Event> events_;
  std::vector<Edge> edges_;
  std::shared_ptr<const Adjacency> adjacency_;
};

// The graph in Graphviz's DOT language: `--emit events`.
std::string dot(const ir::Kernel& kernel);

}  // namespace kv::events
