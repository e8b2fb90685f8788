// Follows the threads of a box of blocks through a kernel, and counts. Control is in walker.cpp, the other
// statements in instructions.cpp, expressions in values.cpp, and memory in accesses.cpp and bulk_copies.cpp.
#pragma once

#include <limits>
#include <set>

#include "checker/ir/effects.hpp"
#include "execute/cost/box.hpp"
#include "execute/cost/cost.hpp"
#include "execute/cost/traffic.hpp"

namespace kv::cost {

using interpreter::Lane;
using interpreter::Lanes;
using Tally = std::map<Line, Counts>;

struct TooLong {};

// A value for each thread.
struct Values {
  std::vector<Value> lanes = std::vector<Value>(1);  // one entry stands for all
  bool uniform() const { return lanes.size() == 1; }
  const Value& operator[](Lane lane) const { return lanes[uniform() ? 0 : lane]; }
};

class Walker {
 public:
  Walker(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments,
         const interpreter::Geometry& geometry);

  // Throws Split for an axis of the grid, or TooLong once the steps of all calls together pass the limit.
  Tally count(const std::array<Range, 3>& blocks);

  // After TooLong: what had been counted.
  const Tally& partial() const { return tally_; }

 private:
  // Whether a thread gets here may depend on data. Its doubt is then the depth of the construct at whose end it is
  // certain again; the counts' upper bounds include it, and the lower bounds do not.
  static constexpr int kCertain = std::numeric_limits<int>::max();

  struct Loop {
    int depth = 0;  // a doubtful `break` lasts to this depth, and a doubtful `continue` to the next
    Lanes continued, broken;
  };

  struct Access {
    const ir::Symbol* symbol;
    ir::Span span;
    Values offsets;
    int width = 1, rows = 1;
    int64_t pitch = 0;
    bool atomic = false;
    std::vector<int> widths;  // by lane, for a copy that fills with zeros; -1 if not known
  };

  // walker.cpp
  void walk(const std::vector<ir::Stmt>& body, Lanes& lanes);
  void walk(const ir::Stmt& stmt, Lanes& lanes);
  void declare(const ir::Stmt& stmt, const Lanes& lanes);
  void walk_if(const ir::Stmt& stmt, Lanes& lanes);
  void leave(const ir::Stmt& stmt, Lanes& lanes);
  void walk_loop(const ir::Stmt& stmt, Lanes& lanes);
  void walk_for(const ir::Stmt& stmt, Lanes& running);
  void walk_while(const ir::Stmt& stmt, Lanes& running);
  void walk_iteration(const ir::Stmt& loop, Lanes& running);
  void walk_at_once(const ir::Stmt& loop, const Values& start, const Values& step, Range iterations,
                    const Lanes& lanes);
  void walk_unknown_times(const ir::Stmt& loop, Lanes& running);
  void set_counter(const ir::Stmt& loop, const Values& start, const Values& step, const Value& iteration,
                   const Lanes& lanes);
  bool iterations_are_alike(const ir::Stmt& loop);
  void settle(int depth);
  void spend(int64_t steps);
  void add(ir::Span span, Metric metric, int64_t low, int64_t high, const Integer& times);
  void add_for_each(ir::Span span, Metric metric, int64_t amount, const Lanes& lanes, unsigned group = 1);

  // instructions.cpp
  void perform(const ir::Stmt& stmt, const Lanes& lanes);
  void count_indices(const ir::Place& place, const Lanes& lanes);
  Values shuffled(ir::Mode mode, const ir::Team& team, const std::vector<Values>& operands, const Lanes& lanes);
  Values voted(ir::Mode mode, const ir::Team& team, const std::vector<Values>& operands, const Lanes& lanes);

  // values.cpp
  Values evaluate(const ir::Expr& expr, const Lanes& lanes, bool needed);
  Values read(const ir::Expr& expr, const Lanes& lanes, bool needed);
  Values compute(const ir::Expr& expr, const Lanes& lanes, bool needed);
  Values choose(const ir::Expr& expr, const Lanes& lanes, bool needed);
  std::pair<Lanes, Lanes> divide(const Values& condition, const Lanes& lanes);
  Values offsets(ir::SymbolId symbol, const std::vector<ir::Expr>& indices, const Lanes& lanes);
  Values element(ir::SymbolId symbol, const Values& offsets, int64_t after, const Lanes& lanes);
  void write(const ir::Place& place, const Values& at, const std::vector<Values>& values, const Lanes& lanes);
  void store(Values& target, Value value, Lane lane) const;

  // accesses.cpp
  void touch(const ir::Access& access, const ir::Effects& effects, const std::vector<Values>& operands,
             const Lanes& lanes);
  void apply_swizzle(Access& access, const Lanes& lanes);
  Access access_with_fill(const ir::Place& place, const Lanes& lanes);
  void count_access(const Access& access, const Lanes& lanes);
  void count_warp(const Access& access, std::span<const Lane> lanes);
  std::map<int64_t, Integer> shifts(const Value& offset, int64_t element_bytes, int64_t modulus) const;

  // bulk_copies.cpp
  void count_bulk_copy(const ir::Stmt& copy, const std::vector<Values>& operands, const Lanes& lanes);
  void count_box(const ir::Place& place, const std::vector<Values>& corner, std::vector<int64_t> extents, Lane lane);

  const ir::Kernel& kernel_;
  const std::map<ir::SymbolId, interpreter::Bits>& arguments_;
  const interpreter::Geometry& geometry_;
  std::set<ir::SymbolId> steering_;  // only these locals have their values followed
  unsigned threads_;
  std::map<const ir::Stmt*, ir::Effects> effects_;
  std::map<const ir::Stmt*, bool> alike_;
  int64_t steps_ = 0;

  Box box_;
  Integer points_;  // of the box
  size_t next_axis_ = 3;
  std::vector<std::vector<Values>> locals_;  // by symbol, then by element
  std::vector<int> doubts_;
  int depth_ = 0;
  int unbounded_loops_ = 0;
  std::vector<Loop> loops_;
  Tally tally_;
};

}  // namespace kv::cost
