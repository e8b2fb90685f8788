// A program at concrete sizes: what each launch is given, and where the temporaries lie.
#pragma once

#include "checker/program/program.hpp"
#include "interpreter/interpreter.hpp"

namespace kv::programs {

// The sizes and scalars of one launch. `call` holds those of the frame, and the program admits it.
std::map<ir::SymbolId, interpreter::Bits> launch_arguments(const program::Program& program,
                                                           const program::Launch& launch,
                                                           const interpreter::Launch& call);

struct Workspace {
  std::map<ir::SymbolId, int64_t> offsets;  // of the temporaries, in bytes
  int64_t bytes = 0;
};
// `geometry` is that of the frame.
Workspace workspace(const program::Program& program, const interpreter::Geometry& geometry);

// Checks the program's contract and interprets its launches, with the temporaries in one workspace as planned.
// `call` has the frame's arguments, and dense contents for each buffer but the temporaries.
interpreter::Result interpret(const program::Program& program, interpreter::Launch& call,
                              const interpreter::Options& options = {});

}  // namespace kv::programs
