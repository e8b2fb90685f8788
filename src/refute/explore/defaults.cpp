#include "refute/explore/defaults.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "refute/counterexample/programs.hpp"
#include "refute/counterexample/repair.hpp"

namespace kv::explore {
namespace {

using ir::Op;

constexpr int kLastByDefault = 8;
constexpr int64_t kLargestFactor = 1024;  // that is taken for a tile, and not for a mere number
constexpr size_t kMostFactors = 12;
// Limits on the product of a launch's arguments: where several are raised together, and in any case.
constexpr int64_t kLargestJointVolume = 1 << 17, kLargestVolume = 1 << 22;

std::optional<int64_t> small_constant(const ir::Expr& expr, int64_t most) {
  if (expr.op != Op::Constant || !ir::is_integer(expr.type) || expr.value < 1 || expr.value > most) return std::nullopt;
  return expr.value.get_si();
}

// Constants that tile the work though they are no extent, step or divisor: `b * 64`, `i >> 5`, `0..32`, `k < 100`.
// Those that occur most come first, because unrolled code has many others.
std::vector<int64_t> factors_in(const ir::Kernel& kernel) {
  std::map<int64_t, int> uses;
  const auto count = [&](const ir::Expr& expr) {
    if (const auto value = small_constant(expr, kLargestFactor); value > 2) ++uses[*value];
  };
  const auto search = [&](const ir::Expr& whole) {
    ir::walk(whole, [&](const ir::Expr& expr) {
      const bool compares = expr.op >= Op::Equal && expr.op <= Op::GreaterEqual;
      if (compares || expr.op == Op::Multiply || expr.op == Op::Min) std::ranges::for_each(expr.args, count);
      if (expr.op != Op::ShiftLeft && expr.op != Op::ShiftRight) return;
      if (const auto bits = small_constant(expr.args[1], 10)) ++uses[int64_t{1} << *bits];
    });
  };
  std::ranges::for_each(kernel.grid, search);
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    std::ranges::for_each(stmt.values, search);
    for (const ir::Place& source : stmt.sources) std::ranges::for_each(source.indices, search);
    if (stmt.target) std::ranges::for_each(stmt.target->indices, search);
    if (stmt.kind == ir::StmtKind::For) count(stmt.values[1]);
  });
  std::vector<int64_t> factors;
  factors.reserve(uses.size());
  for (const auto& entry : uses) factors.push_back(entry.first);
  std::ranges::stable_sort(factors, std::greater(), [&](int64_t factor) { return uses[factor]; });
  factors.resize(std::min(factors.size(), kMostFactors));
  return factors;
}

// The sizes at which a kernel starts on another warp, block, tile, or round of its grid.
std::set<int64_t> edges_of(const ir::Kernel& kernel, const counterexample::Features& features) {
  std::set<int64_t> edges(features.tiles.begin(), features.tiles.end());
  for (const int64_t factor : factors_in(kernel)) edges.insert(factor);
  int64_t threads = 1;
  for (const ir::Expr& extent : kernel.block) threads *= small_constant(extent, ir::kMaxThreads).value_or(1);
  edges.insert({ir::kWarpSize, threads});
  for (const ir::Expr& extent : kernel.grid) {
    std::optional<int64_t> blocks = small_constant(extent, kLargestVolume);
    int64_t share = threads;
    for (const ir::Expr& operand : extent.args) {
      if (extent.op != Op::Min) break;
      if (operand.op == Op::Constant) {
        blocks = small_constant(operand, kLargestVolume);
      } else {
        share = operand.op == Op::CeilDivide ? small_constant(operand.args[1], kLargestVolume).value_or(1) : 1;
      }
    }
    if (blocks > 1) edges.insert({*blocks, *blocks * share});
  }
  return edges;
}

class EdgeLaunches {
 public:
  EdgeLaunches(const ir::Kernel& kernel, const counterexample::Features& features, const Plan& plan,
               std::vector<ir::SymbolId> open)
      : kernel_(kernel),
        open_(std::move(open)),
        repairer_(kernel, features),
        plain_(counterexample::plain_trial(kernel)) {
    for (const auto& [id, bits] : plan.floats) plain_.arguments[id] = bits;
    for (const auto& [id, intervals] : plan.ranges) set_argument(kernel, plain_, id, intervals.back().last);
  }

  // A full tile, a ragged second and third, and enough to go round a ring of stages.
  void cross(int64_t edge) {
    for (const ir::SymbolId id : open_) {
      for (const int64_t value : {edge, edge + 1, 2 * edge + 1}) add({id}, value, 1);
      if (edge <= kLargestFactor / 4) add({id}, 4 * edge + 1, 1);
      add({id}, edge + 1, 2);
      for (const ir::SymbolId other : open_) {
        if (other < id) add({id, other}, edge + 1, 1);
      }
    }
    add(open_, edge + 1, 1);
  }

  std::set<Plan::Edge> launches;

 private:
  Integer volume(const counterexample::Trial& trial) const {
    Integer product = 1;
    for (const ir::SymbolId id : open_) product *= std::max(Integer(1), Integer(abs(argument(kernel_, trial, id))));
    return product;
  }

  void add(const std::vector<ir::SymbolId>& raised, int64_t value, int others) {
    counterexample::Trial trial = plain_;
    for (const ir::SymbolId id : open_) {
      set_argument(kernel_, trial, id, std::ranges::count(raised, id) > 0 ? value : others);
    }
    if (raised.size() > 1 && volume(trial) > kLargestJointVolume) return;
    // The contract may tie other arguments to the raised one, or else round it.
    counterexample::Trial fitted = trial;
    if (!repairer_.fit_arguments(fitted, raised.front())) fitted = trial;
    if (!repairer_.fit_arguments(fitted) || volume(fitted) > kLargestVolume) return;
    Plan::Edge launch;
    for (const ir::SymbolId id : open_) launch[id] = argument(kernel_, fitted, id);
    const auto is_past_range = [](const auto& entry) { return entry.second > kLastByDefault || entry.second < 0; };
    if (std::ranges::any_of(launch, is_past_range)) launches.insert(std::move(launch));
  }

  const ir::Kernel& kernel_;
  std::vector<ir::SymbolId> open_;
  counterexample::Repairer repairer_;
  counterexample::Trial plain_;
};

Plan with_edges(const ir::Kernel& kernel, const counterexample::Features& features, const std::set<int64_t>& crossed,
                Plan plan) {
  std::vector<ir::SymbolId> open;
  for (const ir::SymbolId id : features.integers) {
    if (kernel.symbols[id].type == ir::Type::Bool) plan.ranges.insert({id, {{0, 1}}});
    if (!plan.ranges.contains(id)) open.push_back(id);
  }
  if (open.empty()) return plan;
  EdgeLaunches edges(kernel, features, plan, open);
  for (const int64_t edge : crossed) edges.cross(edge);
  plan.edges.assign(edges.launches.begin(), edges.launches.end());
  for (const ir::SymbolId id : open) {
    plan.ranges[id] = {
        {kernel.symbols[id].space == ir::Space::Size ? kernel.symbols[id].least_size() : 0, kLastByDefault}};
  }
  return plan;
}

}  // namespace

Plan with_defaults(const ir::Kernel& kernel, Plan plan) {
  const counterexample::Features features(kernel);
  return with_edges(kernel, features, edges_of(kernel, features), std::move(plan));
}

Plan with_defaults(const program::Program& program, Plan plan) {
  const counterexample::Features features = counterexample::features_of(program);
  std::set<int64_t> edges;
  for (const ir::Kernel& kernel : program.kernels) edges.merge(edges_of(kernel, features));
  return with_edges(program.frame, features, edges, std::move(plan));
}

}  // namespace kv::explore
