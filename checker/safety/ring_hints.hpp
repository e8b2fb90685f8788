// What the prover says about a kernel's mbarriers and named barriers: specs/pipelines.md.
#pragma once

#include <map>
#include <set>

#include "checker/logic/terms.hpp"

namespace kv::checker {

// Threads that do the same in each round of a ring. A step is an arrival, an expectation of bytes, or a bulk copy.
struct Crew {
  int64_t first = 0, last = 0, step = 1;  // numbers of threads
  int64_t from = 1, to = 1;               // masks: the ranks of their blocks, and of the blocks whose ring they serve
  bool at_home = false;                   // only where these two are the same
  int64_t steps = 1, arrivals = 0;
  int64_t bytes = 0;  // those expected, less those copied
  // By ring: when thread `first` makes a step of round Model::round, it has waited for the rounds below this one.
  std::map<int, logic::Term> knows;
  bool runs_ahead = false;  // it may also make steps of rounds that never end
  int64_t turn = -1;        // if any, it serves only the rounds of this turn, with one arrival each
};

// Round n is phase n / length of the cell first + stride * (n % length).
struct Ring {
  ir::SymbolId memory = -1;  // -1 for the named barriers, whose numbers are its cells
  int64_t first = 0, stride = 1, length = 1;
  int64_t first_wait = 0;   // the round that each thread waits for first. A wait for one below 0 passes at once
  logic::Term rounds;       // how many there are
  logic::Term rank;         // of round Model::round: a thread waits only for lower ranks than those it owes a step
  logic::Term keeper;       // a thread that waits for them all before it ends, if any
  std::vector<Crew> crews;  // a thread belongs to the first that holds it
  int64_t turns = 1;        // round n belongs to turn n / turn_length % turns
  logic::Term turn_length;
};

// Before a statement, the thread leaves rounds to others: one of its counts rises to `count`.
struct Skip {
  int ring = -1;
  bool of_waits = false;  // or else of its steps and arrivals
  logic::Term count;
};

// The threads that meet at a named barrier, always at one statement.
struct NamedTeam {
  int64_t first = 0, count = 0;
};

struct PipelineHints {
  std::vector<Ring> rings;
  std::map<int, NamedTeam> teams;          // by the barrier's number
  std::set<int> team_statements;           // the other uses of named barriers belong to rings
  std::map<int, std::vector<Skip>> skips;  // by statement
  std::vector<logic::Term> series;  // each in Model::round. Role::Total adds up those of its terms that are positive

  bool empty() const {
    return rings.empty() && teams.empty() && team_statements.empty() && skips.empty() && series.empty();
  }
};

}  // namespace kv::checker
