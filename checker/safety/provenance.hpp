// Where the values came from that the model leaves opaque. No safety obligation depends on this record: it is for
// checker/ensures.
#pragma once

#include <map>
#include <set>

#include "checker/logic/terms.hpp"

namespace kv::checker {

using logic::Formula;
using logic::Term;

// A place in a thread's run.
struct Moment {
  std::vector<int> loops;
  Formula guard, facts;
  size_t events = 0, local_writes = 0;  // how many of each stand before it
};

// What an opaque function stands for. The fields are terms over the arguments of `application`.
struct Source {
  enum class Kind {
    Operation,  // `expr` on `operands`
    Copy,       // operands[0]
    Load,       // the element of `symbol` at the indices `operands`
    Sum,        // operands[1], added up over the values of the variable operands[0] that meet the guard
    Greatest,   // as Sum, but their maximum. All three have the variable's first value for operands[2]
    Least,
    Carried,  // at the head of the innermost loop: operands[0] at first, then operands[1] of the iteration before
  };
  Kind kind = Kind::Operation;
  ir::Type type = ir::Type::F32;
  Term application;
  std::vector<Term> operands;
  const ir::Expr* expr = nullptr;
  ir::SymbolId symbol = -1;
  Moment moment;
  bool after_launch = false;  // it stands in an `ensures` clause
};

// To a local array whose cells the model does not follow. A fragment counts as the cells of its whole tile, row by row.
struct LocalWrite {
  ir::SymbolId symbol = -1;
  Term offset;
  int width = 1;
  Term value;  // null if it is not known
  Moment moment;
  Term previous;  // set if it adds to the cells: a load of each, just before it
};

struct Provenance {
  Term lane;  // in a written value: the position within the place, row by row
  std::map<logic::Function, Source> sources;
  std::map<size_t, Term> stored;  // by event: what a write stores or an atomic adds, if that is known
  std::vector<LocalWrite> local_writes;
  std::vector<Source> saturations;             // a Copy of each operand that is converted to a float of one byte
  std::set<ir::SymbolId> divergent_fragments;  // the lanes of a warp may disagree about their tiles
  std::vector<Formula> claims;                 // by `ensures` clause, with the variables of its outer `forall`s free
};

}  // namespace kv::checker
