#include "execute/cost/measure.hpp"

#include <algorithm>
#include <stdexcept>

#include "checker/ir/query.hpp"
#include "execute/cost/arithmetic.hpp"
#include "execute/cost/traffic.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/observer.hpp"

namespace kv::cost {
namespace {

class Meter final : public interpreter::Observer {
 public:
  explicit Meter(const ir::Kernel& kernel) : kernel_(kernel) {}

  void statement(const ir::Stmt& stmt, const interpreter::Lanes& lanes) override {
    executions_[&stmt] += std::ssize(lanes);
  }

  void operation(const ir::Expr& expr, const interpreter::Lanes& lanes) override {
    const auto [metric, amount] = operation_cost(expr);
    add(metric, amount * std::ssize(lanes));
  }

  void access(const interpreter::Access& access, interpreter::Column offsets,
              const interpreter::Lanes& lanes) override {
    const ir::Symbol& symbol = kernel_.symbols[access.symbol];
    if (symbol.is_mbarrier) return;
    const int size = ir::bytes(symbol.type);
    for (auto lane = lanes.begin(); lane != lanes.end();) {
      requests_.clear();
      for (const int warp = *lane / 32; lane != lanes.end() && *lane / 32 == warp; ++lane) {
        const Request own = {*lane % 32, symbol.offset + ir::swizzled_offset(symbol, offsets.number(*lane)),
                             access.width_of(*lane) * size};
        if (own.bytes > 0) add_requests(own, access.rows, access.pitch * size, requests_);
      }
      if (symbol.space == ir::Space::Buffer) {
        for (const Request& request : requests_) add(Metric::GlobalBytes, request.bytes);
        add(Metric::Sectors, count_sectors(requests_, 0));
        continue;
      }
      const Passes passes = count_passes(requests_, 0, access.action == interpreter::Action::Atomic);
      add(Metric::SharedAccesses, passes.accesses);
      add(Metric::BankConflicts, passes.conflicts);
    }
  }

  Counts total(int64_t block_threads) const {
    Counts counts;
    for (size_t i = 0; i < amounts_.size(); ++i) counts.all.at(i).low = amounts_.at(i);
    for (const auto& [stmt, threads] : executions_) {
      if (is_block_barrier(ir::effects(kernel_, *stmt))) counts[Metric::Barriers].low += threads / block_threads;
      counts[Metric::TensorOps].low += Integer(threads / ir::kWarpSize) * tensor_operations(kernel_, *stmt);
      counts[Metric::SharedAccesses].low += Integer(threads / ir::kWarpgroupSize) * product_passes(kernel_, *stmt);
      if (stmt->kind == ir::StmtKind::BulkCopy) add_bulk_copies(*stmt, threads, counts);
    }
    for (Count& count : counts.all) count.high = count.low;
    return counts;
  }

 private:
  // An observer is not told what an engine touches, so a box counts whole, and a length only if it is constant.
  void add_bulk_copies(const ir::Stmt& copy, int64_t times, Counts& counts) const {
    constexpr int64_t kSectorBytes = 32;
    const ir::Place& far = ir::buffer_side(copy);
    const int64_t bytes = far.box ? ir::cell_count(*far.box) * ir::bytes(kernel_.symbols[far.symbol].type)
                          : copy.values[0].op == ir::Op::Constant ? copy.values[0].value.get_si()
                                                                  : 0;
    counts[Metric::GlobalBytes].low += Integer(times) * bytes;
    counts[Metric::Sectors].low += Integer(times) * ((bytes + kSectorBytes - 1) / kSectorBytes);
    counts[Metric::SharedAccesses].low += Integer(times) * engine_passes(bytes);
  }

  void add(Metric metric, int64_t amount) { amounts_.at(static_cast<size_t>(metric)) += amount; }

  const ir::Kernel& kernel_;
  std::array<int64_t, kMetricNames.size()> amounts_{};
  std::map<const ir::Stmt*, int64_t> executions_;  // by all threads together
  std::vector<Request> requests_;
};

}  // namespace

std::optional<Cost> measure(const ir::Kernel& kernel, interpreter::Launch& launch,
                            const interpreter::Geometry& geometry, std::chrono::steady_clock::time_point deadline) {
  Meter meter(kernel);
  const interpreter::Result result = interpreter::run(
      kernel, launch, {.deadline = deadline, .detect = false, .check_contents = false, .observer = &meter});
  if (result.hang) throw interpreter::Hang(*result.hang);
  if (result.status == interpreter::Status::TimedOut) return std::nullopt;
  if (result.status != interpreter::Status::Finished) {
    throw std::logic_error("a proved kernel faulted on the interpreter");
  }
  const interpreter::Dim3& block = geometry.block;
  return Cost{.grid = geometry.grid,
              .block = block,
              .shared_bytes = geometry.shared_bytes,
              .total = meter.total(block[0] * block[1] * block[2])};
}

}  // namespace kv::cost
