// What an application applies. To the rules of arithmetic a function is only equal to another or not; the roles are
// those of specs/obligations.md.
#pragma once

#include <string>

#include "checker/ir/ir.hpp"

namespace kv::logic {

enum class Role {
  Argument,   // the size or scalar `owner`, or that buffer's contents at launch
  Total,      // of the series `owner` of a pipeline's hints: in a cluster, the sum of its first so many terms
  Operation,  // `op` on operands of `type`, as the device computes it
  Real,       // `op` on real numbers, which floats of `type` stand for. Divide is the reciprocal
  Block,      // the coordinate on axis `owner`
  Thread,
  // These belong to the statement `owner`, or to the contract if that is 0.
  Iteration,
  Exit,
  Ends,
  Carried,  // the cell `index` at the head of the loop
  Value,    // its `index`th value that may differ in every instance
  Copied,   // what it copies, by lane
  Vote,
  Loaded,    // a cell of the memory `index / 2`, in the stretch that it starts; an odd index means after its loop
  Rank,      // how many of a number's lowest bits are set
  Crossing,  // where the buffer `owner` passes a value along dimension `index / 2`; an odd index means downwards
  Token,     // what a thread's arrival at the ring `owner` gave, after so many earlier ones
  Measure,   // of `ensures`: the reading `owner` of a float of the type `index`
  // These tell how far the run has got, so no hint may use them.
  Reached,   // the event `index` of the statement `owner` has happened
  Repeated,  // an iteration of the loop `owner` has gone on to the next
  Source,    // the write whose value that event read
  Turn,      // when that event happened, if it is an atomic
  Start,     // a cell of the memory `owner`, before a round of additions
  Bound,     // the variable of its `index`th quantifier
  // Variables that an obligation or a rule ranges over.
  Cell,    // along dimension `owner`
  Stored,  // the value in a cell
  Lane,    // within a place of several cells
  Mate,    // a lane of the warp
  Peer,    // a rank of the cluster
  Round,   // of a ring
  Member,  // of a series of `owner` accesses
  Summed,  // variable `index` of a goal of `ensures` at depth `owner`
  Rival,
};

// Copies of one variable.
enum class Copy {
  Own,
  Other,    // in a second instance
  Unknown,  // one that a search solves for
};

struct Function {
  Role role = Role::Cell;
  int owner = 0;
  int index = 0;  // of an Operation or Real: the maths function, or the type that it converts to
  Copy copy = Copy::Own;
  ir::Op op = ir::Op::Constant;
  ir::Type type = ir::Type::Exact;

  static Function argument(ir::SymbolId symbol) { return {Role::Argument, symbol}; }
  static Function operation(Role role, ir::Op op, ir::Type type, int index = 0) {
    return {role, 0, index, Copy::Own, op, type};
  }
  Function as(Copy other) const { return {role, owner, index, other, op, type}; }

  // It depends on its arguments and the launch alone, wherever it is applied.
  bool is_pure() const { return role <= Role::Real; }
  bool tells_progress() const { return role >= Role::Reached && role <= Role::Start; }
  bool is_variable() const { return (role >= Role::Block && role <= Role::Iteration) || role >= Role::Bound; }
  size_t hash() const;
  auto operator<=>(const Function&) const = default;
};

inline constexpr auto kRoleNames = std::to_array<std::string_view>(
    {"argument", "total",    "operation", "real",   "block",  "thread", "iteration", "exit",   "ends",
     "carried",  "value",    "copied",    "vote",   "loaded", "rank",   "crossing",  "token",  "measure",
     "reached",  "repeated", "source",    "turn",   "start",  "bound",  "cell",      "stored", "lane",
     "mate",     "peer",     "round",     "member", "summed", "rival"});
inline constexpr auto kCopyNames = std::to_array<std::string_view>({"own", "other", "unknown"});
static_assert(kRoleNames.size() == static_cast<size_t>(Role::Rival) + 1);

// Different for different functions, and made of letters, digits, `_` and `.`: "value.12.0", "thread.1.0.other".
std::string name(const Function& function);

}  // namespace kv::logic
