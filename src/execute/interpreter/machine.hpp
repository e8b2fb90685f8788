// The state of one run. Its work is divided among control.cpp, expressions.cpp, accesses.cpp, copies.cpp,
// collectives.cpp and describe.cpp.
#pragma once

#include <deque>
#include <random>

#include "execute/interpreter/code.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/memory.hpp"
#include "execute/interpreter/observer.hpp"
#include "execute/interpreter/specification.hpp"

namespace kv::interpreter {

// A thread whose history a run keeps. The first run of a faulty launch finds them, and a second one follows them.
struct Watch {
  int64_t block = 0;  // how many blocks ran before its own
  Lane lane = 0;
  Stamp until = 0;  // the date of its part in the fault, if that came before the fault showed
  Dim3 block_index{};
  std::deque<Event> history;
  int64_t left_out = 0;
  Stamp newest = 0;  // the date of the last event
};

class Machine final : private Specification::Scope {
 public:
  // `steps` were already spent on the contract.
  Machine(const ir::Kernel& kernel, const Code& code, Launch& launch, const Geometry& geometry, const Options& options,
          int64_t steps, std::vector<Watch> watches = {});

  Result run();

  // After a fault: the threads to follow for its full description.
  const std::vector<Watch>& involved() const { return involved_; }

 private:
  struct Stop {
    Status status;
  };

  // A thread's part in a fault. `phrase` goes into the label: "reads it".
  struct Part {
    Lane lane = 0;
    Event event;
    std::string phrase;
  };

  struct Frame {
    const Instruction* instruction;  // an If, For or While
    const Lanes* entered;
    int64_t iteration = 0;
  };

  struct Copy {
    const Instruction* instruction;
    int64_t target, source;
    int copied;  // the rest of the target is filled with zeros
    int64_t group;
    Stamp write_issued, read_issued;
    NamedValues iterations;  // kept only for a watched thread
  };

  struct Thread {
    const Instruction* exit = nullptr;  // the Break, Continue or Return that it is following
    std::vector<Copy> copies;           // in flight, oldest first
    int64_t commits = 0;
    Stamp last_buffer_read = 0;  // kept only while describing
  };

  // A list of lanes from a pool, for the time of a scope.
  class Borrowed {
   public:
    explicit Borrowed(Machine& machine);
    Borrowed(const Borrowed&) = delete;
    Borrowed& operator=(const Borrowed&) = delete;
    ~Borrowed() { --machine_.lists_used_; }
    Lanes& lanes;

   private:
    Machine& machine_;
  };

  // The offset of an access that was out of bounds, when that is passed over.
  static constexpr int64_t kNowhere = -1;

  // control.cpp
  void run_blocks();
  void run_block(const Dim3& index);
  void check_coverage();
  void run_list(const std::vector<Instruction>& list, Lanes& lanes);
  void run_in_turns(std::span<const Instruction> list, Lanes& lanes);
  void execute(const Instruction& instruction, Lanes& lanes);
  void run_if(const Instruction& instruction, Lanes& lanes);
  void run_for(const Instruction& instruction, Lanes& lanes);
  void run_while(const Instruction& instruction, Lanes& lanes);
  void run_iteration(const Instruction& loop, Lanes& lanes);
  void leave(const Instruction& exit, Lanes& lanes);
  void drop_leavers(Lanes& lanes);
  void end_loop(Lanes& lanes, int64_t exits_before);
  void sync(const Instruction& instruction, const Lanes& lanes);
  void reorder(Lanes& lanes);
  void poll();
  void spend(int64_t steps) {
    steps_ += steps;
    if (steps_ > next_poll_) poll();
  }

  // expressions.cpp
  Bits* column(int64_t index) { return registers_.get() + index * (threads_ + 1); }
  Column same(int index, Bits value);
  Column keep(int index, Column value, const Lanes& lanes);
  Column scalar(ir::SymbolId symbol);
  Column evaluate(const Node& node, const Lanes& lanes);
  Column position_of(const Node& node);
  Column compute(const Node& node, const Lanes& lanes);
  Column choose(const Node& node, const Lanes& lanes);
  Column read_element(const Node& node, const Lanes& lanes);
  Column load(const Node& node, const Lanes& lanes);
  void set_scalar(ir::SymbolId symbol, Column value, const Lanes& lanes);
  void declare(const Instruction& instruction, const Lanes& lanes);
  void assign(const Instruction& instruction, const Lanes& lanes);
  Bits& local(ir::SymbolId symbol, int64_t offset, unsigned lane) {
    return column(code_.storage[symbol].column + offset)[lane];
  }
  void check_assertion(const Instruction& instruction, const Lanes& lanes);
  std::span<const int64_t> extents(ir::SymbolId symbol) override;
  Bits read(const ir::Expr& read, std::span<const int64_t> cell) override;
  int64_t position(ir::Op op, int axis) override;
  void iterate(int64_t steps) override { spend(steps); }

  // accesses.cpp
  Memory& memory(ir::SymbolId symbol) { return *memories_[symbol]; }
  std::span<const int64_t> strides(ir::SymbolId symbol);
  size_t push_indices(const std::vector<Node>& indices, const Lanes& lanes);
  std::vector<int64_t> cell_of(size_t first_index, Lane lane) const;
  Column locate(const Access& access, const std::vector<Node>& indices, int result, const Lanes& lanes);
  Column locate(const Site& site, Action action, const Lanes& lanes);
  Column offsets_of(const Access& access, size_t first_index, int result, const Lanes& lanes);
  void check_alignment(const Access& access, Column offsets, const Lanes& lanes);
  Stamp touch(const Access& access, Column offsets, const Lanes& lanes);
  void check_slot(const Access& access, Column offsets, Lane lane, Stamp stamp);
  void check_cells(const Access& access, Column offsets, const Lanes& lanes, Stamp date);
  void overwrite_overlaid(const Access& access, Column offsets, const Lanes& lanes);
  bool ready(const Memory& memory, const Cell& cell, Stamp stamp) const;
  void move(const Instruction& instruction, const Lanes& lanes);
  void atomic(const Instruction& instruction, const Lanes& lanes);
  void allocate(const Instruction& instruction, const Lanes& lanes);
  void end_slot(const Instruction& instruction, Lane lane);
  void materialize(const Instruction& instruction, const Lanes& lanes);

  // copies.cpp
  void copy_async(const Instruction& instruction, const Lanes& lanes);
  Column locate_with_fill(const Site& site, Bits* widths, const Lanes& lanes);
  void wait(const Instruction& instruction, const Lanes& lanes);
  void complete(const Copy& copy, Lane lane);
  Stamp copy_in_flight(ir::SymbolId symbol, std::optional<int64_t> offset) const;

  // collectives.cpp
  void require_warps(const Instruction& instruction, const Lanes& lanes, bool whole);
  void warp_sync(const Instruction& instruction, const Lanes& lanes);
  void exchange(const Instruction& instruction, const Lanes& lanes);
  void move_tile(const Instruction& instruction, const Lanes& lanes);
  Column locate_tile(const Access& access, const Site& site, const Lanes& lanes);
  void load_matrix(const Instruction& instruction, const Lanes& lanes);
  void multiply(const Instruction& instruction, const Lanes& lanes);

  // describe.cpp
  bool wanted(Property property) const { return options_.only.empty() || options_.only.contains(property); }
  bool describing() const { return !watches_.empty(); }
  Dim3 thread_index(Lane lane) const;
  NamedValues iterations(Lane lane, size_t depth);
  Event event(Action action, ir::Span span, Lane lane, std::string text);
  Event event(const Access& access, std::vector<int64_t> cell, Lane lane);
  Part part(const Access& access, std::vector<int64_t> cell, Lane lane);
  Part absentee(Lane lane);
  void note(const Lanes& lanes, const std::function<Event(Lane)>& make);
  void note(Action action, const Instruction& instruction, const Lanes& lanes, std::string_view text);
  Fault fault(Property property, std::string message, ir::Span span, ir::SymbolId symbol, std::vector<int64_t> cell);
  Party party(const Part& part, const Dim3& block, const Watch* watch, bool name_block) const;
  std::optional<Tile> picture(ir::SymbolId symbol, const std::vector<int64_t>& cell) const;
  // These end the run: as Faulted if the property is wanted, and otherwise as Abandoned.
  [[noreturn]] void fail(Fault found);
  [[noreturn]] void fail(Property property, std::string message, const Part& first,
                         const std::optional<Part>& second = std::nullopt, Stamp earlier = 0);
  [[noreturn]] void fail_at(Action action, Property property, std::string message, ir::Span span, Lane lane);
  [[noreturn]] void fail_race(const Access& access, int64_t offset, Stamp stamp, Stamp earlier);
  [[noreturn]] void fail_unready(const Access& access, int64_t offset, Lane lane);

  const ir::Kernel& kernel_;
  const Code& code_;
  Launch& launch_;
  const Geometry& geometry_;
  const Options& options_;
  Observer* observer_;
  int64_t steps_, next_poll_ = 0;
  std::optional<std::mt19937_64> random_;  // for schedules from 2 on

  unsigned threads_ = 0;
  Lanes all_lanes_;
  std::unique_ptr<Bits[]> registers_;  // each column has one more entry, for a value that all threads share
  std::array<std::vector<Bits>, 3> thread_indices_;
  std::vector<Bits> arguments_;   // by symbol
  std::vector<uint8_t> uniform_;  // by symbol: a local scalar is held in the shared entry
  std::vector<std::unique_ptr<Memory>> memories_;
  std::vector<Thread> states_;
  Order order_;

  Dim3 block_index_{};
  int64_t block_number_ = -1;
  std::vector<Stamp> block_starts_;
  std::vector<Frame> frames_;
  int64_t exits_ = 0;  // counts the Break, Continue and Return statements that ran
  Stamp statement_start_ = 0;
  std::deque<Lanes> lists_;
  size_t lists_used_ = 0;
  std::vector<Column> indices_;
  std::vector<Bits> values_;
  Specification specification_;
  Lane asserting_ = 0;

  std::vector<Watch> watches_, involved_;
  std::set<int64_t> contested_;
  std::optional<Fault> fault_;
};

}  // namespace kv::interpreter
