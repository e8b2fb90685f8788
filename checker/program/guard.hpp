// That each launch of a program meets its kernel's contract, stated as the safety of another kernel.
#pragma once

#include <set>

#include "checker/ir/program.hpp"

namespace kv::program {

// One part of a kernel's contract, in the program's terms.
struct Claim {
  std::string text;           // "`requires M <= 1024` of `matmul`"
  std::set<size_t> writers;   // the launches whose results it reads
  bool reads_floats = false;  // among those results
};

// A kernel of one thread that takes what the program takes and asserts the contracts of some consecutive launches. If
// it is safe, each of them is admitted whenever the program and the launches before them are. Claim i is asserted on
// line i + 1 of its last file, and what it assumes of its lenders stands at the program's name.
struct Guard {
  ir::Kernel kernel;
  std::vector<Claim> claims;
  std::set<size_t> lenders;
};
// Throws ir::InvalidKernel if the guard would be too large.
Guard guard(const Program& program, size_t first, size_t count, size_t most_lenders);

// A kernel that does nothing, and whose clauses are the program's with the kernels' own clauses put in for what the
// launches leave. If both are proved, so are the program's.
struct Composition {
  ir::Kernel kernel;
  std::set<size_t> used;             // the kernels whose clauses it relies on
  std::set<ir::SymbolId> stand_ins;  // the buffers that stand for results where no clause defines them
};
// Throws as guard() does, and also if it would read a float that may be no real number.
Composition composition(const Program& program);

}  // namespace kv::program
