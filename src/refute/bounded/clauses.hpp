// Runs a launch with floats read as real numbers, and judges its `ensures` clauses.
#pragma once

#include <chrono>

#include "execute/interpreter/interpreter.hpp"
#include "execute/programs/sequence.hpp"

namespace kv::ensures_bounded {

struct Limits {
  int64_t max_steps = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  bool only_last_elements = false;  // each `forall` counts down, and the clauses get few steps

  bool is_late() const { return deadline && std::chrono::steady_clock::now() > *deadline; }
};

// Where a clause is false.
struct Mismatch {
  size_t clause = 0;
  interpreter::NamedValues bound;  // the variables of its `forall`s
  ir::SymbolId buffer = -1;        // if one side of the equation that fails is an element
  std::vector<int64_t> cell;
  std::string computed, expected;  // the two sides; empty if it is no equation
  bool approximate = false;        // some numbers were known only within bounds
};

// The clauses hold if there is neither a mismatch nor an obstacle.
struct Judgement {
  std::optional<Mismatch> mismatch;  // it is certain
  std::string obstacle;              // why the clauses are neither true nor false
  bool undecided = false;            // the run ended, but bounds leave a clause open
  bool is_cut_short = false;         // the kernel itself did not get to its end
  std::string shortfall;             // what the run left out, even if it was symbolic
  int64_t steps = 0;
};

// The launch must be admitted. It is taken to have no race, so that one schedule stands for all. With `symbolic`, its
// floats are ignored and each stands for any number.
Judgement judge(const interpreter::Interpreter& interpreter, interpreter::Launch& launch,
                const interpreter::Geometry& geometry, bool symbolic, const Limits& limits);

// The same for a call of a program, which must have no fault. Its launches are run, and their own clauses left out.
Judgement judge(const programs::Sequence& sequence, const interpreter::Launch& call,
                const interpreter::Geometry& geometry, bool symbolic, const Limits& limits);

}  // namespace kv::ensures_bounded
