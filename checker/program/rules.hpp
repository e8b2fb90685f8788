// What must hold of the buffers of a valid program, beyond the safety of each of its kernels.
#pragma once

#include "checker/ir/program.hpp"

namespace kv::program {

// A rule about whole buffers that the program breaks, whatever its sizes.
struct Violation {
  Property property = Property::Ready;  // `race` (aliasing), `ready`, `coverage` or `allocated` (the memory plan)
  std::string message;
  ir::SymbolId buffer = -1;
  ir::Span span;
};
std::vector<Violation> violations(const Program& program);

inline std::string in_ticks(const std::string& text) { return "`" + text + "`"; }

}  // namespace kv::program
