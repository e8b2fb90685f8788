// A fault that the interpreter saw, as plain data for reports.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

enum class Action {
  Read,
  Write,
  Atomic,
  CopyRead,  // the two ends of an asynchronous copy
  CopyWrite,
  Sync,
  WarpSync,
  Collective,  // a shuffle, a vote or a tensor-core operation
  Commit,
  Wait,
  Allocate,
  Free,
  Materialize,
  Return,
  Evaluate,  // arithmetic, an assertion, a clause
  Fence,
  Signal,   // initialises, or arrives at, an mbarrier or a named barrier
  Product,  // a wgmma's read
};
std::string_view name(Action action);  // "read", "copy_write"...

struct Event {
  Action action = Action::Evaluate;
  ir::Span span;
  NamedValues iterations;     // outermost loop first; a `while` counts from 0 under the name "iteration"
  ir::SymbolId symbol = -1;   // the buffer or slot, if any
  std::vector<int64_t> cell;  // the first cell that it touches, if any
  std::string text;           // "writes `As[0, 1]`"
};

// A thread that takes part in a fault.
struct Party {
  Dim3 block{}, thread{};
  Event event;        // its part in the fault
  std::string label;  // for the source place: "thread (1, 0) writes it when k0 = 16"
  // What it did from the last block barrier before `event` (which comes first, if there is one) up to and including
  // `event`. Of a long history, only the newest events are kept.
  std::vector<Event> history;
  int64_t events_left_out = 0;
};

// A window on the last two dimensions of the buffer or slot concerned, at the moment of the fault.
struct Tile {
  enum class Cell : uint8_t {
    Unwritten,
    Written,    // or initialised by the caller
    Contested,  // two threads touch it without order
    Outside,    // past the extent: the ragged edge of a buffer
  };
  std::vector<int64_t> shape;   // of the whole symbol
  std::vector<int64_t> origin;  // the indices of the window's first cell
  int rows = 0, columns = 0;    // at most 64 each; one row if the symbol has one dimension
  std::vector<Cell> cells;      // row by row
  // For a slot, its ragged edge: the cells whose value did not come from a buffer, if others did. Row by row.
  std::vector<bool> padding;
  int fault_row = -1, fault_column = -1;  // the fault's cell within the window, if it lies there
};

// An array of mbarriers in the block where a fault showed.
struct Ring {
  struct Stage {
    bool is_initialised = false;
    int64_t phase = 0;                 // the one that has yet to end
    int64_t count = 0, pending = 0;    // of its arrivals
    int64_t bytes = 0;                 // expected, and not yet there
    std::vector<std::string> waiting;  // "threads 128..256"
  };
  ir::SymbolId symbol = -1;
  std::vector<Stage> stages;
};

struct Fault {
  Property property = Property::Race;
  std::string message;                 // "two threads touch `As[0, 1]` with no barrier between them"
  ir::Span span;                       // that of parties[0], or of the clause or declaration if no thread takes part
  NamedValues sizes;                   // with the integer scalars
  Dim3 grid{1, 1, 1}, block{1, 1, 1};  // the launch's extents
  ir::SymbolId symbol = -1;            // the buffer, slot or array concerned, if any
  std::vector<int64_t> cell;
  std::vector<Party> parties;  // none, one or two; the one at which the fault showed comes first
  std::optional<Tile> tile;
  std::string replay;              // "M = 1, N = 1, K = 17, in block (0, 0)"; may be empty
  std::vector<std::string> notes;  // such as the contents and float scalars that the fault depends on
  std::vector<Ring> rings;
};

// A launch that never ends, where that is no fault: the loop is `unbounded`, or may be waiting for blocks that did not
// run.
struct Hang {
  std::string message;
  ir::Span span;  // of the loop
  NamedValues sizes;
  std::string replay;  // as in a Fault
  std::vector<std::string> notes;
};

// An index as the kernel's author sees it: "(1, 0)" within extents of 16 x 16 x 1, and "1" within 256 x 1 x 1.
std::string index_text(const Dim3& index, const Dim3& extents);

}  // namespace kv::interpreter
