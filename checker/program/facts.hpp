// What a launch may know of the contents that earlier ones left. specs/programs.md has the argument.
#pragma once

#include <set>

#include "checker/ir/program.hpp"

namespace kv::program {

// Whether later launches may rely on the `ensures` clause: it reads a buffer, and has no float and no `sum`.
bool is_fact(const ir::Kernel& kernel, const ir::Clause& clause);

// The last of the first `count` launches that may write the frame's buffer.
std::optional<size_t> last_writer(const Program& program, ir::SymbolId buffer, size_t count);

// The launches whose facts the guard of a run assumes: those that wrote what its preconditions read, and in turn what
// those facts read, the latest `most` of them. All lie before the run, or a launch could vouch for itself.
std::set<size_t> lenders(const Program& program, size_t first, size_t count, size_t most);

}  // namespace kv::program
