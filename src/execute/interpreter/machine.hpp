// The state of one run. The comments among its functions name the files that divide up its work.
#pragma once

#include <deque>
#include <random>

#include "execute/interpreter/code.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/memory.hpp"
#include "execute/interpreter/observer.hpp"
#include "execute/interpreter/pipeline.hpp"
#include "execute/interpreter/post.hpp"
#include "execute/interpreter/specification.hpp"
#include "execute/interpreter/strands.hpp"

namespace kv::interpreter {

// Unlike std::shuffle, this is the same in every standard library.
template <class Item>
void shuffle_items(std::vector<Item>& items, std::mt19937_64& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random() % i]);
}

// A thread whose history a run keeps. The first run of a faulty launch finds them, and a second one follows them.
struct Watch {
  int64_t block = 0;  // how many blocks started before its own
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

  enum class AtGridBarrier { No, Waiting, Released };

  // A block that has started. One that has ended lends its storage to the next.
  struct Block {
    explicit Block(Order own_order) : order(std::move(own_order)) {}

    Dim3 index{};
    int64_t number = 0;                 // how many blocks started before it
    std::unique_ptr<Bits[]> registers;  // each column has one more entry, for a value that all threads share
    std::vector<uint8_t> uniform;       // by column: a variable is held in that entry
    std::vector<Thread> threads;
    std::deque<Memory> slots;
    Order order;
    Post post;
    std::map<std::pair<ir::SymbolId, int64_t>, Mailbox> mailboxes;  // by cell of a slot
    Strands strands;
    bool yields = false;                             // its turn ends when its threads next stop
    AtGridBarrier grid_barrier = AtGridBarrier::No;  // or at that of its cluster
    Clock before_barrier;
    Pipeline pipeline;
    Bits else_first = 0;                                   // a bit for each `if`, by its number
    bool scattered = false;                                // some threads have overtaken others, or may
    std::map<std::vector<int64_t>, uint32_t> generations;  // begun while it is scattered, by position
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
  static constexpr int64_t kStatementSteps = 8;  // what a statement costs apart from its lanes

  // blocks.cpp
  void run_blocks();
  void start_cluster(const Dim3& index, std::vector<std::unique_ptr<Block>>& spare);
  Shape slot_shape(ir::SymbolId slot) const;
  int64_t block_bytes() const;
  std::unique_ptr<Block> make_block();
  void switch_to(Block& block);
  void start(Block& block, const Dim3& index);
  bool take_turn();
  void check_coverage();
  void poll();
  void spend(int64_t steps) {
    steps_ += steps;
    if (steps_ > next_poll_) poll();
  }

  // control.cpp
  void run_strands();
  void suspend(Strand::State state);
  void absorb();
  void forget_exits();
  void reconverge();
  void execute(const Instruction& instruction, const Lanes& lanes);
  void end_list();
  void jump(const Instruction& exit);
  void branch(const Instruction& instruction);
  template <class Leaves>
  bool iterate_unless(bool uniform, const Leaves& leaves);
  void start_for(const Instruction& loop);
  void advance_for(const Instruction& loop);
  void test_while(const Instruction& loop);
  // Moves some of the running threads to a strand of their own.
  template <class Goes>
  Strand split_off(const Goes& goes) {
    Strand other = block_->strands.fork(running_);
    auto kept = running_.lanes.begin();
    for (const Lane lane : running_.lanes) {
      if (goes(lane)) {
        other.lanes.push_back(lane);
      } else {
        *kept++ = lane;
      }
    }
    running_.lanes.erase(kept, running_.lanes.end());
    return other;
  }

  // waiting.cpp
  void scatter();
  void gather_again();
  void send_some_ahead();
  bool meet(const Instruction& instruction);
  void give_way_if_spinning();
  void maybe_let_other_blocks_run(const Instruction& atomic);
  Bits fingerprint_of(const Strand& strand, int64_t& values);
  Bits fingerprint_of_memory() const;
  Bits fingerprint_of_launch();
  void fail_if_a_loop_must_end();
  Hang hang_of(const Block& block, bool blocks_remain) const;
  [[noreturn]] void hang(bool blocks_remain);

  // grid_barriers.cpp
  bool passes_grid_barrier();
  void release_grid(bool blocks_remain);
  void release(const std::vector<Block*>& waiting, int64_t blocks, std::string_view whose);

  // gates.cpp
  bool gets_past(const Instruction& instruction);
  template <class Waits>
  bool hold_back(const Waits& waits);
  Gate& gate_at(Block& home, const Site& site, int64_t offset, Lane lane);
  Block& peer(int64_t rank, const Site& site, Lane lane);
  void init_barrier(const Instruction& instruction, const Lanes& lanes);
  void arrive(const Instruction& instruction, const Lanes& lanes);
  void add_to_phase(Block& home, const Site& site, int64_t offset, Lane lane, int64_t arrivals, int64_t bytes,
                    const Clock& known);
  bool passes_phase(const Instruction& instruction);
  bool passes_named_barrier(const Instruction& instruction);
  void arrive_by_warp(const Instruction& instruction, Column numbers, Lane first);
  bool gets_registers(const Instruction& instruction);
  Part gate_part(Action action, const Site& site, int64_t offset, Lane lane, std::string_view deed);

  // deadlocks.cpp
  struct Waiter {
    Block* block;
    const Strand* strand;
    Lanes lanes;
    ir::SymbolId symbol;  // -1 unless they wait for an mbarrier
    int64_t offset;
    std::string cause;
  };
  std::vector<Waiter> waiters_of(Block& block);
  void fail_if_deadlocked();
  std::vector<Ring> rings(const std::vector<Waiter>& waiters) const;

  // engines.cpp
  Stamp touch_by_engine(const Access& access, Block& home, std::span<const int64_t> offsets, Lane lane, int64_t engine);
  void require_proxy_fence(const Access& access, int64_t offset, Stamp earlier, bool was_read, Stamp issue);
  void proxy_fence(const Instruction& instruction, const Lanes& lanes);
  void commit_to_engine(const Instruction& instruction, const Lanes& lanes);
  void wait_for_engine(const Instruction& instruction, const Lanes& lanes);
  void settle_debts();
  std::vector<std::vector<int64_t>> corners_of(const Site& site, const Lanes& lanes);
  int64_t offset_in_slot(const Access& access, const std::vector<int64_t>& corner, int64_t alignment, Lane lane);

  // bulk_copies.cpp
  void bulk_copy(const Instruction& instruction, const Lanes& lanes);
  std::vector<int64_t> box_in_buffer(const Access& access, const ir::Box& box, const std::vector<int64_t>& corner,
                                     Lane lane);
  void transfer(const Instruction& instruction, std::span<const Access, 2> ends,
                std::span<const std::vector<int64_t>, 2> offsets, Block& home, Lane lane, int64_t gate);

  // products.cpp
  void require_warpgroups(const Instruction& instruction, const Lanes& lanes);
  std::span<Pipeline::Register> registers_of(ir::SymbolId symbol, int64_t offset);
  void touch_registers(const Access& access, Column offsets, const Lanes& lanes);
  Column hold_registers(const Site& site, const Lanes& lanes);
  std::vector<double> tile_operand(const Instruction& instruction, size_t which,
                                   const std::vector<std::vector<int64_t>>& corners, const Lanes& group);
  void multiply_by_warpgroups(const Instruction& instruction, const Lanes& lanes);

  // expressions.cpp
  Bits* column(int64_t index) { return registers_ + index * (threads_ + 1); }
  Column same(int index, Bits value);
  Column keep(int index, Column value, const Lanes& lanes);
  Column variable(int64_t index) {
    return block_->uniform[index] != 0 ? Column::same(column(index) + threads_) : Column::each(column(index));
  }
  Column scalar(ir::SymbolId symbol) { return variable(code_.storage[symbol].column); }
  Column define(int index, Column value, const Lanes& lanes);
  void spread(int64_t index);
  Column evaluate(const Node& node, const Lanes& lanes);
  Column in_domain(const Node& leaf);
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
  Stamp out_of_reach(const Access& access, int64_t offset, Stamp stamp);
  void overwrite_overlaid(const Access& access, Column offsets, const Lanes& lanes);
  bool ready(const Memory& memory, const Cell& cell, uint32_t generation, Stamp stamp) const;
  void move(const Instruction& instruction, const Lanes& lanes);

  // atomics.cpp
  void atomic(const Instruction& instruction, const Lanes& lanes);
  void hand_over(const Instruction& instruction, int64_t offset, Lane lane, bool writes);
  void fence(const Instruction& instruction, const Lanes& lanes);

  // slots.cpp
  void allocate(const Instruction& instruction, const Lanes& lanes);
  void free_slot(const Instruction& instruction, const Lanes& lanes);
  void end_slots();
  void end_slot(const Instruction& instruction, const Lanes& lanes);
  void materialize(const Instruction& instruction, const Lanes& lanes);

  // copies.cpp
  void copy_async(const Instruction& instruction, const Lanes& lanes);
  Column locate_with_fill(const Site& site, Bits* widths, const Lanes& lanes);
  Column locate_partial(const Site& site, Column limits, Bits* widths, const Lanes& lanes);
  void commit(const Instruction& instruction, const Lanes& lanes);
  void wait(const Instruction& instruction, const Lanes& lanes);
  void complete(const Copy& copy, Lane lane);
  Stamp copy_in_flight(ir::SymbolId symbol, std::optional<int64_t> offset) const;

  // collectives.cpp
  void sync(const Instruction& instruction, const Lanes& lanes);
  Mask existing_lanes(unsigned warp) const;
  Column masks_of(const Instruction& instruction, const Lanes& lanes);
  Mask team_of(const Instruction& instruction, Column masks, Lane lane) const;
  void require_teams(const Instruction& instruction, Column masks, const Lanes& lanes);
  Mask require_team(const Instruction& instruction, Column masks, Lane lane, Mask present);
  void warp_sync(const Instruction& instruction, const Lanes& lanes);
  void exchange(const Instruction& instruction, const Lanes& lanes);
  void vote(const Instruction& instruction, Column predicate, Column masks, const Lanes& lanes);
  void shuffle(const Instruction& instruction, Column value, Column operand, Column masks, const Lanes& lanes);

  // tensor_cores.cpp
  void move_tile(const Instruction& instruction, const Lanes& lanes);
  void require_one_tile(const Access& access, size_t first_index, Column pitches, const Lanes& lanes);
  Column locate_tile(const Access& access, size_t first_index, int result, const Lanes& lanes);
  void transfer_tile(const Instruction& instruction, const Access& access, Column corners, Column registers,
                     const Lanes& lanes);
  void deal_rows(const Instruction& instruction, const Lanes& lanes);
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
  std::optional<Tile> picture(ir::SymbolId symbol, const std::vector<int64_t>& cell, Lane lane) const;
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
  FloatDomain* floats_;
  int64_t steps_, next_poll_ = 0;
  std::optional<std::mt19937_64> random_;  // for schedules from 2 on

  unsigned threads_ = 0;
  Lanes all_lanes_;
  std::array<std::vector<Bits>, 3> thread_indices_;
  std::vector<Bits> arguments_;  // by symbol
  std::deque<Memory> buffers_;
  std::vector<Memory*> memories_;  // by symbol: the buffers, and the slots of the block that is running
  Timeline timeline_;
  std::map<std::pair<ir::SymbolId, int64_t>, Mailbox> mailboxes_;  // by cell of a buffer
  uint32_t generations_ = kFirstGeneration;
  int64_t blocks_started_ = 0;
  std::vector<std::unique_ptr<Block>> suspended_;
  std::vector<Block*> cluster_;  // by rank; null for a block that has ended
  // By block, thread and whether they cover buffers too.
  std::map<std::tuple<int64_t, Lane, bool>, std::vector<Stamp>> proxy_fences_;

  Block* block_ = nullptr;  // the one that is running
  Bits* registers_ = nullptr;
  Strand running_;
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
  std::optional<Hang> hang_;
};

}  // namespace kv::interpreter
