// Lets a caller watch a run: to count its work, or to learn which cells it reads.
#pragma once

#include "execute/interpreter/fault.hpp"
#include "execute/interpreter/lanes.hpp"

namespace kv::interpreter {

// What each of some threads does to a buffer or slot, starting at an offset of its own.
struct Access {
  Action action = Action::Read;
  ir::SymbolId symbol = -1;
  ir::Span span;
  int width = 1;
  bool by_warp = false;  // any lane of the warp may be the one that makes it
  int rows = 1;          // above 1 for a wmma tile, which the first lane of each warp stands for
  int64_t pitch = 0;
  const Bits* widths = nullptr;         // by lane, in place of `width`, for the source of a copy that fills with zeros
  ir::Reach reach = ir::Reach::Device;  // of an atomic
  bool only_loads = false;              // likewise

  int width_of(Lane lane) const { return widths != nullptr ? static_cast<int>(widths[lane]) : width; }
};

// Assertions are erased from compiled code, so an observer sees their accesses only if it asks to.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void statement(const ir::Stmt& /*stmt*/, const Lanes& /*lanes*/) {}
  virtual void operation(const ir::Expr& /*expr*/, const Lanes& /*lanes*/) {}  // all but leaves, reads and choices
  virtual void access(const Access& /*access*/, Column /*offsets*/, const Lanes& /*lanes*/) {}
  virtual bool watches_assertions() const { return false; }
};

}  // namespace kv::interpreter
