// A kernel as formulas over one symbolic thread of one symbolic block. specs/obligations.md says why it is faithful.
#pragma once

#include <functional>
#include <limits>
#include <map>

#include "checker/ir/ir.hpp"
#include "checker/logic/arithmetic.hpp"

namespace kv::checker {

using logic::Formula;
using logic::Term;
using Triple = std::array<Term, 3>;

// Which thread runs something, and when. An axis of extent 1 is the constant 0.
struct Coordinates {
  Triple block, thread;
  std::vector<Term> iterations;  // counted from 0, outermost loop first

  std::vector<Term> flat() const;
};

// One Allocate statement. Its generations differ in the iterations of the `depth` loops around it.
struct Allocation {
  int id = -1;
  size_t depth = 0;
};

enum class EventKind { Read, Write, Atomic, Materialize, BlockBarrier, WarpBarrier, Collective, Wait };

// Numbers of events. A block barrier serves the warp too.
struct Fences {
  int block = -1, warp = -1;
};

// Events are numbered in program order.
struct Event {
  EventKind kind = EventKind::Read;
  ir::Span span;
  std::vector<int> loops;
  Formula guard;        // a thread of the launch gets here, unless it faults or loops forever first
  Formula facts;        // true whenever a thread really gets here
  Fences last_barrier;  // in its current iterations, the thread has passed a barrier at least this late

  ir::SymbolId memory = -1;
  std::vector<Term> indices;       // of an access's first cell; for a Collective, values that all lanes must share
  std::vector<int64_t> footprint;  // cells along each dimension
  Allocation allocation;
  bool by_warp = false;  // any lane of the warp may be the one that makes the access

  Term group;             // of an asynchronous copy; for a Wait, the groups below this one are complete
  std::vector<int> live;  // for a Wait, the allocations that are alive
};

// An event at given coordinates.
struct Instance {
  int event = -1;
  Coordinates at;
  Formula executes;
  std::vector<Term> indices;
  Term group;
};

// Holds if the goal, the facts, the axioms and the premises of its form contradict each other.
struct Obligation {
  enum class Form {
    Plain,
    Race,      // premise `unordered`, on two subjects
    Overlay,   // as Race, but only a block barrier orders
    Ready,     // premise `unwritten`, on one subject and the cell
    Coverage,  // premise `unwritten`, on the cell; axioms of termination
    Copy,      // premise `unfinished`, on one subject
  };
  Form form = Form::Plain;
  Property property = Property::Assert;
  ir::Span span;
  ir::SymbolId symbol = -1;
  std::string claim;  // for messages
  Formula goal;       // describes a fault
  Formula facts;
  size_t axiom_count = std::numeric_limits<size_t>::max();  // a clause is judged by the ones before it
  std::vector<Instance> subjects;
  std::vector<Term> cell;
  bool of_hint = false;  // the other obligations lean on it, whatever their property
};

// True for all values of its variables.
struct Axiom {
  std::vector<Term> variables;
  Formula body;
  int loop = -1;  // the loop whose exit it describes, or -1 for the contract
  bool needs_termination = false;
  ir::Span span;  // of the clause or buffer that it comes from
};

// What the prover says about a loop. Each part gives rise to an obligation or a syntactic check.
struct LoopHint {
  struct Variable {
    Term closed_form;      // the value at the start of an iteration; null to leave it opaque
    bool uniform = false;  // the opaque value is the same in all threads of a block
  };
  std::vector<Variable> variables;  // for the first so many of Loop::variables
  bool uniform_exit = false;
  std::vector<Formula> invariants;
};

struct Loop {
  // An integer or bool that the body changes.
  struct Variable {
    ir::SymbolId symbol = -1;  // -1 for the count of commits
    Term initial, head, next;
    bool uniform = false;  // neither `initial` nor `next` depends on the thread
  };
  ir::Span span;
  Term iteration;
  Term exit;  // the iteration that leaves, or in which the condition first fails
  std::vector<Variable> variables;
  Formula condition;
  Formula continues;
  bool uniform_exit = false;  // `continues` does not depend on the thread
  bool uniformity_holds = true;
  int first_event = 0;
  Fences closing_barrier;  // Event::last_barrier at the end of any iteration that continues
  // Ranges of Model::obligations. The hint gives two each, on entry and on repeating: first the closed forms, in
  // the order of the variables, then the invariants.
  size_t first_obligation = 0, first_hint_obligation = 0;
};

struct Model {
  const ir::Kernel* kernel = nullptr;
  logic::Store* store = nullptr;
  logic::Arithmetic arithmetic;
  Triple grid, block_size;
  Coordinates self;                                 // without iterations
  Formula domain;                                   // `self` is a thread of the launch
  std::vector<std::vector<Term>> extents, strides;  // by symbol
  std::vector<Event> events;
  std::vector<Loop> loops;
  std::vector<Axiom> axioms;
  std::vector<Obligation> obligations;
  int evident_races = 0;  // pairs of accesses whose obligation is false as it stands, and is not stored

  std::map<Property, int> obligation_counts() const;

  Coordinates coordinates(const std::vector<int>& enclosing_loops) const;
  Term thread_count() const { return block_size[0] * block_size[1] * block_size[2]; }
  Term thread_id(const Triple& thread) const {
    return thread[0] + block_size[0] * (thread[1] + block_size[1] * thread[2]);
  }
  Term warp(const Triple& thread) const { return quotient(thread_id(thread), store->constant(ir::kWarpSize)); }
};

// The function that stands for a launch argument, or for a buffer's contents at launch.
inline std::string argument_name(ir::SymbolId symbol) { return "$" + std::to_string(symbol); }

// Gives the model up to the end of the loop as it would be under a hint, and changes nothing.
using Rehearsal = std::function<Model(const LoopHint&)>;
// Asked about each loop that changes an integer or has an exit other than its bound.
using HintSource = std::function<LoopHint(int loop, const Rehearsal&)>;

struct BadHint : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Derives every obligation of a valid kernel. Throws BadHint or logic::TooLarge.
Model derive(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints);

}  // namespace kv::checker
