// The model checker: runs every launch in given ranges. What it finds holds for those launches only.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "checker/ir/program.hpp"
#include "refute/counterexample/explain.hpp"

namespace kv::explore {

struct Interval {
  Integer first, last;  // both included
};

struct Plan {
  using Edge = std::map<ir::SymbolId, Integer>;

  // For every size, and every integer or bool scalar: rising, apart, and inside the type.
  std::map<ir::SymbolId, std::vector<Interval>> ranges;
  // Further values, all for the same arguments. Each runs with every value of the others.
  std::vector<Edge> edges;
  std::map<ir::SymbolId, interpreter::Bits> floats;  // the other float scalars are searched like contents
  int64_t fillings = 32;                             // a launch, if contents steer the kernel
  int64_t orders = 16;                               // a filling, if atomics steer it
  int64_t max_steps = 1'000'000'000;                 // a run, and all the runs with an extreme element together
  std::set<Property> only;
  std::optional<std::chrono::steady_clock::time_point> deadline;

  Integer launches() const;
};

struct Finding {
  counterexample::Counterexample example;  // the smallest
  int64_t launches = 0;                    // that showed this cause
  const ir::Kernel* kernel = nullptr;      // whose symbols the fault names
};

struct Exploration {
  // Each launch is counted in one of these.
  int64_t clean = 0, faulty = 0;
  int64_t refused = 0;    // by the contract, whatever the contents
  int64_t unfilled = 0;   // no contents were found that meet the contract
  int64_t cut_short = 0;  // by the step limit, a hang, or a fault that `only` leaves out and that ends the run
  Integer not_reached;    // before the deadline

  int64_t hung = 0;  // of those that were cut short
  std::optional<interpreter::Hang> first_hang;

  // Of the clean launches, those in which every `ensures` clause holds for all contents, or for the ones tried.
  int64_t ensured_for_all = 0, ensured_for_samples = 0;
  int64_t ensures_unchecked = 0;
  std::string ensures_shortfall;  // why some launch is not among the first

  int64_t runs = 0;
  std::vector<ir::SymbolId> searched;  // the inputs whose values were varied; no other can change the outcome
  int64_t extremes_left_out = 0;  // launches in which the steps did not reach to an extreme element in each position
  bool orders_searched = false;
  bool has_phases = false;  // then that is so of the threads too
  std::optional<interpreter::Refusal> first_refusal;
  std::vector<Finding> findings;  // one a cause, in source order

  bool complete() const { return unfilled == 0 && cut_short == 0 && not_reached == 0 && ensures_unchecked == 0; }
};

using Progress = std::function<void(const interpreter::NamedValues&)>;  // called before each launch

Exploration explore(const ir::Kernel& kernel, const Plan& plan, const Progress& progress = {});

// The plan is for the frame, and a call of the program counts as one launch. The kernels' `ensures` are left out.
Exploration explore(const program::Program& program, const Plan& plan, const Progress& progress = {});

}  // namespace kv::explore
