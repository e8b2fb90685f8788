// Counts the work of a launch without running it. docs/cost.md defines each count.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "execute/interpreter/contract.hpp"

namespace kv::cost {

enum class Metric { FloatOps, IntegerOps, TensorOps, GlobalBytes, Sectors, SharedAccesses, BankConflicts, Barriers };
inline constexpr std::array<std::string_view, 8> kMetricNames = {"float_ops",      "integer_ops", "tensor_ops",
                                                                 "global_bytes",   "sectors",     "shared_accesses",
                                                                 "bank_conflicts", "barriers"};

// Bounds over all contents of the buffers.
struct Count {
  Integer low, high;
  bool unbounded = false;  // then `high` counts one iteration of each loop whose length is not known

  bool exact() const { return !unbounded && low == high; }
  Count& operator+=(const Count& other);
};

struct Counts {
  std::array<Count, kMetricNames.size()> all;

  Count& operator[](Metric metric) { return all.at(static_cast<size_t>(metric)); }
  const Count& operator[](Metric metric) const { return all.at(static_cast<size_t>(metric)); }
  Counts& operator+=(const Counts& other);
  bool exact() const;
};

struct Line {
  int file = 0, number = 0;
  bool operator<(const Line& other) const { return std::pair(file, number) < std::pair(other.file, other.number); }
};

struct Cost {
  interpreter::Dim3 grid{}, block{};
  int64_t shared_bytes = 0;
  std::map<Line, Counts> lines;
  Counts total;
  bool complete = true;        // otherwise the analysis ran out of steps, and the counts are lower bounds
  double share_counted = 1;    // of the blocks
  bool has_open_loop = false;  // even in those, a loop was not followed to its end
};

// The sizes, and the scalars that the contract reads or that can change the work.
std::vector<ir::SymbolId> arguments_needed(const ir::Kernel& kernel);

// `arguments` holds at least those. Both throw std::invalid_argument, with a message for the user, if the contract
// refuses them or the launch passes the target's limits. The kernel must be valid; it need not be proved.
interpreter::Geometry admitted(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments);
Cost analyse(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments);

struct Occupancy {
  int blocks = 0, warps = 0;  // that one multiprocessor holds at a time
  int most_warps = 0;
  std::string_view limit;  // "threads", "blocks", "shared memory" or "registers"
};

// `registers` is a thread's number, from ptxas. Without it, registers are taken not to be the limit.
Occupancy occupancy(const ir::Target& target, const Cost& cost, std::optional<int> registers = std::nullopt);

// A figure to rank configurations of one kernel by, lowest first. It is a model's cycles, and predicts no time.
// It is infinite if no block fits on a multiprocessor.
double score(const ir::Target& target, const Cost& cost, std::optional<int> registers = std::nullopt);

}  // namespace kv::cost
