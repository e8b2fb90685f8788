// A kernel as formulas over one symbolic thread of one symbolic block. specs/obligations.md says why it is faithful.
#pragma once

#include <functional>
#include <limits>
#include <map>

#include "checker/ir/effects.hpp"
#include "checker/logic/arithmetic.hpp"
#include "checker/safety/provenance.hpp"
#include "checker/safety/ring_hints.hpp"

namespace kv::checker {

using logic::Function;
using logic::Role;
using Triple = std::array<Term, 3>;

// A statement's position in the IR, from 1, each before those inside it. It depends on the kernel alone, and not on
// the rules or the hints, so certificates key everything by it.
using StatementId = int;
inline constexpr StatementId kContract = 0;

// Which thread runs something, and when. An axis of extent 1 is the constant 0.
struct Coordinates {
  Triple block, thread;
  std::vector<Term> iterations;  // counted from 0, outermost loop first

  std::vector<Term> flat() const;
};

// One Allocate statement. Its generations differ in the iterations of the `depth` loops around it.
struct Allocation {
  StatementId id = -1;
  size_t depth = 0;
};

// The threads that must execute an event together with `self`.
struct Team {
  ir::Scope scope = ir::Scope::Thread;
  // Within a warp:
  Formula has_mate;  // the lane Model::mate is one of them
  Term mask;         // null if there is none
  int64_t width = ir::kWarpSize;
  bool spans_grid = false, spans_cluster = false;
  Term first;  // with Scope::Warpgroup, the team is `width` threads from this one on

  bool is_part_of_a_warp() const { return mask || width < ir::kWarpSize; }
};

enum class EventKind { Read, Write, Atomic, Materialize, Barrier, Collective, Wait, Fence, ProxyFence, Signal };

// What a thread has done for a ring so far. The first three count towards the block of rank Model::peer.
struct Progress {
  Term steps, arrivals, bytes, waits;
};

// Numbers of events: barriers of the block, and of the whole warp. A block barrier serves the warp too.
struct Fences {
  int block = -1, warp = -1;
};

// Events are numbered in program order.
struct Event {
  struct Key {
    StatementId statement = kContract;
    int ordinal = 0;
    auto operator<=>(const Key&) const = default;
  };
  EventKind kind = EventKind::Read;
  Key key;
  ir::Span span;
  std::vector<int> loops;
  Formula guard;        // a thread of the launch gets here, unless it faults or loops forever first
  Formula facts;        // true whenever a thread really gets here
  Fences last_barrier;  // in its current iterations, the thread has passed a barrier at least this late

  Team team;  // of a Barrier or Collective

  ir::SymbolId memory = -1;
  std::vector<Term> indices;       // of an access's first cell; for a Collective, values that the team must share
  std::vector<int64_t> footprint;  // cells along each dimension
  Allocation allocation;
  ir::Agent agent = ir::Agent::Thread;
  ir::Reach reach = ir::Reach::Device;  // of an Atomic or Fence
  ir::Ordering ordering = ir::Ordering::Relaxed;
  bool only_loads = false;  // of an Atomic, as are the next two
  bool changes_cell = false, has_result = false;
  // Of an access to memory that has a hint, by cell of its row. Each is empty if it is not known.
  std::vector<Term> found, stored;
  Term amount;  // that an integer Atomic adds; null if it does anything else
  Term limit;   // from which it goes back to 0 instead, if it has one
  // Of a ballot: its result, and that the lane Model::mate is set there.
  Term ballot;
  Formula has_vote;
  // Of a tile in one dimension. The indices and footprint are those of its first line.
  int lines = 1;
  Term pitch;

  Term group;                           // of an Engine's access; for a Wait, the groups below this one are complete
  std::vector<StatementId> live;        // for a Wait, the allocations that are alive
  ir::Queue queue = ir::Queue::Copies;  // of both
  bool only_reads = false;              // a Wait leaves the writes of its groups in flight
  bool only_slots = false;              // of a ProxyFence

  Term length;  // of an access's row, if that is no constant. Its footprint is then an upper bound
  Term rank;    // of the block whose slot it touches; null for the thread's own
  bool invalidates = false;
  int signal = -1;                 // of a bulk copy's access: the step that completes it
  std::vector<Progress> progress;  // by ring, before the event

  bool is_asynchronous() const { return agent == ir::Agent::Engine && queue != ir::Queue::Copies; }
};

// What a statement does to an mbarrier or a named barrier.
struct Signal {
  enum class Kind { Init, Arrival, Copy, Parity, Token, Passage };  // the last three wait
  Kind kind = Kind::Init;
  int event = -1;
  ir::SymbolId memory = -1;
  Term cell;
  Term operand;  // the count of an Init or of a named barrier, a parity, or a token
  Term arrivals, expected, copied;
  Formula reaches;  // a step counts towards Model::peer
  bool is_remote = false;

  bool is_step() const { return kind == Kind::Arrival || kind == Kind::Copy; }
  bool is_wait() const { return kind >= Kind::Parity; }
};

// Accesses of one shape that no barrier or wait lies between. Member j has the indices of members[0] plus j * stride.
// Each access but a Materialize is in one series, perhaps by itself. The lines of a tile with a pitch are one too.
struct Series {
  std::vector<int> members;  // events; where several have the same indices, the first
  std::vector<Term> stride;  // in the sizes and scalars, or a tile's pitch
  Formula guard;             // for each member: some event with its indices executes
  int first = 0, last = 0;   // in program order, of all of its events
};

// An event, or some member of a series, at given coordinates.
struct Instance {
  int event = -1;
  int first = -1, last = -1;  // it stands between these two in program order
  Coordinates at;
  Formula executes;
  std::vector<Term> indices;
  Term group;
  int series = -1;
  Term member;  // of the series
  Term length;
  Triple home;  // the block whose slot it touches
};

// The end of a round of a ring, in one block.
struct Round {
  int ring = -1;
  Triple block;
  Term number;
  int crew = -1;  // in a chain, after another round: whose first thread leads from that one to this
};

// Holds if the goal, the facts, the axioms and the premises of its form contradict each other.
struct Obligation {
  enum class Form {
    Plain,
    Race,      // premise `unordered`, on two subjects
    Overlay,   // as Race, but only a chain with a block barrier orders
    Ready,     // premise `unwritten`, on one subject and the cell
    Coverage,  // premise `unwritten`, on the cell; axioms of termination
    Copy,      // premise `unfinished`, on one subject
    Early,     // premise `untimely`, from `round` to the subject
    Known,     // as Early, but an order in time is not enough
    Late,      // premise `untimely`, from the subject to `round`
    Lemma,     // of `ensures`: axioms of termination
  };
  struct Key {
    StatementId statement = kContract;
    Property property = Property::Assert;
    int ordinal = 0;  // among the statement's obligations of that property
    auto operator<=>(const Key&) const = default;
  };
  Form form = Form::Plain;
  Property property = Property::Assert;
  ir::Span span;
  ir::SymbolId symbol = -1;
  std::string claim;  // for messages
  Formula goal;       // describes a fault
  Formula facts;
  StatementId statement = kContract;
  int ordinal = 0;
  size_t axiom_count = std::numeric_limits<size_t>::max();  // a clause is judged by the ones before it
  std::vector<Instance> subjects;
  std::vector<Term> cell;
  size_t rounds = 0;     // of a Ready: the writer shares the iterations of so many loops with the subject
  bool of_hint = false;  // the other obligations lean on it, whatever their property
  Round round;

  Key key() const { return {statement, property, ordinal}; }
  bool assumes_termination() const { return form == Form::Coverage || form == Form::Lemma; }
};

// True for all values of its variables.
struct Axiom {
  std::vector<Term> variables;
  Formula body;
  int loop = -1;  // the loop whose exit it describes, if any
  bool needs_termination = false;
  ir::Span span;    // of the clause or buffer that it comes from
  int series = -1;  // whose total it defines. Its variables are then the total's arguments, and a second count

  bool is_of_contract() const { return loop < 0 && series < 0; }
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
  Term measure;  // of a loop that must end, and declares none
};
using Hints = std::map<StatementId, LoopHint>;

// A bound on what the atomics add to a cell in one round. Each addition gets an interval of its own in 0..total.
struct Count {
  Term total;
  std::map<StatementId, Term> places;  // where the interval starts, for each atomic that may add something
  bool is_complete = false;            // it holds of additions that are yet to come, too
};

// What the prover says about a buffer or slot that the kernel writes: specs/contents.md.
struct MemoryHint {
  bool is_followed = false;         // only barriers order its accesses
  std::vector<Formula> invariants;  // of every cell that has been written
  std::vector<Count> counts;        // with any, the memory is a tally
  size_t depth = 0;                 // a round of a followed tally is one iteration of so many loops
  // With any, the memory is a lock. For each atomic that gives a cell back, the one that took it.
  std::map<StatementId, StatementId> sections;
};
using MemoryHints = std::map<ir::SymbolId, MemoryHint>;

struct ValueHints {
  MemoryHints memory;
  bool follows_shuffles = false;  // the facts tell of each one's source lane
  PipelineHints pipeline;
};

struct Loop {
  // An integer or bool that the body changes.
  struct Variable {
    ir::SymbolId symbol = -1;  // -1 for what only the model counts, such as commits
    Term initial, head, next;
    bool uniform = false;  // neither `initial` nor `next` depends on the thread
  };
  std::map<int, size_t> waits;  // by ring: the variable that counts them, if the body has any
  StatementId statement = kContract;
  ir::Span span;
  std::optional<LoopHint> hint;  // empty if the loop takes none
  Term iteration;
  Term exit;                   // the iteration that leaves, or in which the condition first fails
  bool has_open_exit = false;  // `exit` is a function of its own, and no quotient of the bounds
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
  Term declared_measure;
  std::optional<size_t> ending;  // its obligation of termination, if it must end
  // With hints on memory, the application of Role::Repeated to this iteration, and what holds if it is set.
  Term repeated;
  Formula on_repeating;
};

struct Model {
  const ir::Kernel* kernel = nullptr;
  logic::Store* store = nullptr;
  logic::Arithmetic arithmetic;
  Triple grid, block_size;
  Coordinates self;                                 // without iterations
  Formula domain;                                   // `self` is a thread of the launch
  Term mate;                                        // stands for a number in 0..32
  std::vector<std::vector<Term>> extents, strides;  // by symbol
  std::vector<Event> events;
  std::vector<Series> series;
  std::vector<Loop> loops;
  std::vector<Axiom> axioms;
  MemoryHints memory;
  bool follows_shuffles = false;
  bool hands_over = false, is_cooperative = false;
  bool is_pipelined = false;
  PipelineHints pipeline;
  Term peer, round;  // stand for any rank of the cluster, and any round
  std::vector<Signal> signals;
  std::vector<std::pair<int, Skip>> skips;  // each with its event
  std::vector<Event> endings;               // where a thread may end, if there are rings
  std::set<ir::SymbolId> remote_barriers;   // some step may be towards another block
  std::set<ir::SymbolId> narrow_barriers;   // some arrival or wait has the scope of a block
  std::vector<Obligation> obligations;
  int evident_races = 0;                   // pairs of series whose obligation is false as it stands, and is not stored
  std::shared_ptr<Provenance> provenance;  // exactly if the kernel has `ensures` clauses

  std::map<Property, int> obligation_counts() const;

  Coordinates coordinates(const std::vector<int>& enclosing_loops) const;
  std::vector<Term> arguments(const Coordinates& at) const;  // without the axes of extent 1
  bool is_followed(ir::SymbolId id) const { return memory.contains(id) && memory.at(id).is_followed; }
  bool orders_blocks() const { return hands_over || is_cooperative || kernel->cluster_size() > 1; }
  // No other block writes a cell of it that a block touches.
  bool stays_in_block(ir::SymbolId id) const {
    return kernel->symbols[id].space == ir::Space::Slot || (is_followed(id) && !is_cooperative);
  }
  Term thread_count() const { return block_size[0] * block_size[1] * block_size[2]; }
  Term thread_id(const Triple& thread) const {
    return thread[0] + block_size[0] * (thread[1] + block_size[1] * thread[2]);
  }
  Term warp(const Triple& thread) const { return quotient(thread_id(thread), store->constant(ir::kWarpSize)); }
  Term lane(const Triple& thread) const { return remainder(thread_id(thread), store->constant(ir::kWarpSize)); }
};

// By StatementId; the contract's is null.
std::vector<const ir::Stmt*> statements_of(const ir::Kernel& kernel);

// Gives the model up to the end of the loop as it would be under a hint, and changes nothing.
using Rehearsal = std::function<Model(const LoopHint&)>;
// Asked about each loop that changes an integer or has an exit other than its bound. `loop` is its place in
// Model::loops.
using HintSource = std::function<LoopHint(StatementId statement, int loop, const Rehearsal&)>;

struct BadHint : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Derives every obligation of a valid kernel. Throws BadHint, also for a hint that nothing uses, or logic::TooLarge.
Model derive(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints, const ValueHints& values = {});
Model derive(const ir::Kernel& kernel, logic::Store& store, const Hints& hints, const ValueHints& values = {});

}  // namespace kv::checker
