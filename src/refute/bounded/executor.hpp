// Runs a launch with floats read as real numbers, and evaluates its `ensures` clauses. The kernel is taken to have no
// fault, so one schedule stands for all: a block's threads go through each statement together.
#pragma once

#include <chrono>
#include <unordered_map>

#include "execute/interpreter/contract.hpp"
#include "refute/bounded/reals.hpp"

namespace kv::ensures_bounded {

inline constexpr int kWarpSize = ir::kWarpSize;

struct Limits {
  int64_t max_steps = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

// Where a clause is false.
struct Mismatch {
  size_t clause = 0;
  interpreter::NamedValues bound;  // the variables of its `forall`s
  ir::SymbolId buffer = -1;        // if one side of the equation that fails is an element
  std::vector<int64_t> cell;
  std::string computed, expected;  // the two sides; empty if it is no equation
  bool approximate = false;
};

class Executor {
 public:
  // With `symbolic`, the floats of the launch are ignored, and each stands for any number.
  Executor(const ir::Kernel& kernel, const interpreter::Launch& launch, const interpreter::Geometry& geometry,
           bool symbolic, const Limits& limits);

  // Throws Stuck or Undecided.
  std::optional<Mismatch> run();

  int64_t steps() const { return steps_ + reals_.work(); }
  bool is_approximate() const { return reals_.is_approximate(); }
  bool read_integers() const { return read_integers_; }    // from a buffer as it was at launch
  bool order_mattered() const { return order_mattered_; }  // of atomics

 private:
  using Lanes = std::vector<int>;
  struct Exits {
    Lanes breaks, continues;
  };
  struct Storage {
    std::vector<int64_t> extents, strides;
    int64_t size = 1;  // of one thread's part of `cells`; for fragments, of one warp's
    std::vector<Bits> cells;
    std::unordered_map<int64_t, Bits> initial, written;  // for a launch argument, by offset
    ir::Mode atomic = ir::Mode::None;                    // the kind that last changed it
  };

  // expressions.cpp
  Bits value(const ir::Expr& expr, int lane);
  Bits machine_operation(const ir::Expr& expr, int lane);
  Bits real_operation(const ir::Expr& expr, int lane);
  Bits from_real(const ir::Expr& expr, int lane);
  Bits bound_operation(const ir::Expr& expr, int lane);
  void note_equation(const ir::Expr& equation, int lane);
  int64_t number(const ir::Expr& expr, int lane) { return static_cast<int64_t>(value(expr, lane)); }
  std::vector<int64_t> cell_of(const std::vector<ir::Expr>& indices, int lane);
  int64_t offset(ir::SymbolId id, const std::vector<ir::Expr>& indices, int lane);
  Bits load(ir::SymbolId id, int64_t offset, int lane);
  void store(ir::SymbolId id, int64_t offset, int lane, Bits bits);
  Bits& own_cell(ir::SymbolId id, int64_t offset, int lane);

  // statements.cpp
  void run_block();
  void execute(const std::vector<ir::Stmt>& list, Lanes& lanes, Exits& exits);
  void execute(const ir::Stmt& stmt, Lanes& lanes, Exits& exits);
  void loop(const ir::Stmt& stmt, Lanes& lanes);
  void copy(const ir::Stmt& stmt, int lane);
  void atomic(const ir::Stmt& stmt, int lane);
  void spend(int64_t steps);

  // collectives.cpp; each is for the warp that starts at thread `first`
  void exchange(const ir::Stmt& stmt, int first);
  void move_tile(const ir::Stmt& stmt, int first);
  void load_matrix(const ir::Stmt& stmt, int first);
  void multiply_matrices(const ir::Stmt& stmt, int first);

  const ir::Symbol& symbol(ir::SymbolId id) const { return kernel_.symbols[id]; }

  const ir::Kernel& kernel_;
  const interpreter::Launch& launch_;
  const interpreter::Geometry& geometry_;
  bool symbolic_;
  Limits limits_;
  Reals reals_;
  std::vector<Storage> storage_;  // by symbol
  std::map<std::pair<ir::Type, Bits>, Real> float_constants_;
  interpreter::Dim3 block_{};
  int threads_;
  bool judging_ = false, reads_old_ = false, read_integers_ = false, order_mattered_ = false;
  Mismatch mismatch_;
  int64_t steps_ = 0, next_look_at_clock_ = 0;
};

}  // namespace kv::ensures_bounded
