// What must hold of a valid program, beyond the safety of each of its kernels.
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

// One part of a kernel's contract, in the program's terms.
struct Claim {
  std::string text;           // "`requires M <= 1024` of `matmul`"
  bool reads_result = false;  // it is about what an earlier launch wrote, of which nothing is known
};

// A kernel of one thread that takes what the program takes and asserts the contracts of some consecutive launches. If
// it is safe, each of them is admitted whenever the program is. Claim i is asserted on line i + 1 of its last file.
struct Guard {
  ir::Kernel kernel;
  std::vector<Claim> claims;
};
// Throws ir::InvalidKernel if the guard would be too large, or if a precondition reads a buffer given in another rank.
Guard guard(const Program& program, size_t first, size_t count);

}  // namespace kv::program
