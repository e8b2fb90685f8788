#include "execute/interpreter/contract.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "checker/ir/query.hpp"
#include "execute/interpreter/compiled_clause.hpp"
#include "execute/interpreter/specification.hpp"

namespace kv::interpreter {
namespace {

class ContractScope final : public Specification::Scope {
 public:
  ContractScope(const ir::Kernel& kernel, const Launch& launch, Admission& admission, int64_t max_steps)
      : kernel_(kernel), launch_(launch), admission_(admission), max_steps_(max_steps) {}

  std::span<const int64_t> extents(ir::SymbolId symbol) override {
    if (const auto found = admission_.geometry.buffers.find(symbol); found != admission_.geometry.buffers.end()) {
      return found->second.extents;
    }
    // A clause may ask for an extent before the shapes have had their turn.
    std::vector<int64_t> extents;
    for (const ir::Expr& extent : kernel_.symbols[symbol].shape) {
      extents.push_back(saturated(Specification(kernel_, *this).evaluate(extent)));
    }
    return early_extents_.emplace(symbol, std::move(extents)).first->second;
  }

  Bits read(const ir::Expr& read, std::span<const int64_t> cell) override {
    if (kernel_.symbols[read.symbol].space != ir::Space::Buffer) return launch_.arguments.at(read.symbol);
    const auto contents = launch_.buffers.find(read.symbol);
    if (contents == launch_.buffers.end()) return 0;
    const Shape& shape = admission_.geometry.buffers.at(read.symbol);
    return contents->second.at(read.type, std::inner_product(cell.begin(), cell.end(), shape.strides.begin(), 0L));
  }

  int64_t position(ir::Op op, int axis) override {
    const auto& extents = op == ir::Op::GridDim ? kernel_.grid : kernel_.block;
    return saturated(Specification(kernel_, *this).evaluate(extents.at(axis)));
  }

  void iterate(int64_t steps) override {
    admission_.steps += steps;
    if (admission_.steps > max_steps_) throw StepsSpent{};
  }

 private:
  const ir::Kernel& kernel_;
  const Launch& launch_;
  Admission& admission_;
  int64_t max_steps_;
  std::map<ir::SymbolId, std::vector<int64_t>> early_extents_;
};

// Looks for a difference of two cells, not all zeros, that moves the address by nothing.
class OverlapSearch {
 public:
  OverlapSearch(const Shape& shape, ContractScope& scope)
      : difference(shape.extents.size()), shape_(shape), scope_(scope), order_(shape.extents.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t d) { return shape.strides[d]; });
  }

  // `reach` is the furthest that the dimensions from `level` on can move the address.
  bool find(size_t level, int64_t moved, int64_t reach, bool distinct) {
    if (level == order_.size()) return distinct && moved == 0;
    const size_t d = order_[level];
    const int64_t stride = shape_.strides[d], most = shape_.extents[d] - 1, rest = reach - stride * most;
    int64_t low = 0, high = std::min<int64_t>(most, 1);
    if (stride > 0) {
      low = distinct ? std::max(-most, (-rest - moved) / stride) : 0;
      high = std::min(most, (rest - moved) / stride);
    }
    for (difference[d] = low; difference[d] <= high; ++difference[d]) {
      scope_.iterate(4);
      if (find(level + 1, moved + difference[d] * stride, rest, distinct || difference[d] != 0)) return true;
    }
    return false;
  }

  std::vector<int64_t> difference;

 private:
  const Shape& shape_;
  ContractScope& scope_;
  std::vector<size_t> order_;  // largest stride first
};

class Admitter {
 public:
  Admitter(const ir::Kernel& kernel, const Launch& launch, const ContractOptions& options, Admission& admission)
      : kernel_(kernel),
        launch_(launch),
        options_(options),
        admission_(admission),
        scope_(kernel, launch, admission, options.max_steps),
        specification_(kernel, scope_) {}

  void run() {
    try {
      if (sizes_fit() && clauses_hold(false) && shapes_fit() && (!options_.check_contents || clauses_hold(true))) {
        check_launch();
        check_views();
      }
    } catch (const Undefined& undefined) {
      admission_.fault.reset();
      fault(undefined.property, undefined.message, undefined.span, undefined.symbol, undefined.cell);
    } catch (const StepsSpent&) {
      admission_.out_of_steps = !admission_.fault;
    }
  }

 private:
  bool refuse(std::string message, ir::Span span, int clause = -1) {
    admission_.refusal = Refusal{std::move(message), span, clause};
    return false;
  }

  void fault(Property property, std::string message, ir::Span span, ir::SymbolId symbol = -1,
             std::vector<int64_t> cell = {}) {
    if (admission_.fault) return;
    Fault& made = admission_.fault.emplace();
    made.property = property;
    made.message = std::move(message);
    made.span = span.line > 0 ? span : kernel_.span;
    made.sizes = named_sizes(kernel_, launch_);
    made.grid = admission_.geometry.grid;
    made.block = admission_.geometry.block;
    made.symbol = symbol;
    made.cell = std::move(cell);
    made.replay = values_text(made.sizes);
  }

  bool sizes_fit() {
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (symbol.space != ir::Space::Size) continue;
      const auto size = static_cast<int64_t>(launch_.arguments.at(id));
      if (size < symbol.least_size() || size > ir::kMaxSize) {
        return refuse(fmt::format("the size `{}` is {}, but {} in {}..=2^30", symbol.name, size,
                                  symbol.allows_zero ? "it lies" : "sizes lie", symbol.least_size()),
                      symbol.span);
      }
    }
    return true;
  }

  // Nothing if it holds, and else the variables of the `forall` round that fails, where they are known.
  std::optional<NamedValues> failure_of(const ir::Expr& condition) {
    if (!CompiledClause::suits(kernel_, launch_, condition)) {
      return specification_.evaluate(condition) != 0 ? std::nullopt : std::optional(NamedValues());
    }
    CompiledClause clause(kernel_, launch_, admission_.geometry, scope_, condition);
    return clause.holds() ? std::nullopt : std::optional(clause.failing_round());
  }

  bool clauses_hold(bool on_contents) {
    for (int i = 0; i < std::ssize(kernel_.preconditions); ++i) {
      const ir::Clause& clause = kernel_.preconditions[i];
      if (ir::reads_buffer(kernel_, clause.condition) != on_contents) continue;
      const std::optional<NamedValues> round = failure_of(clause.condition);
      if (!round) continue;
      return refuse(fmt::format("`requires {}` does not hold{}{}", clause.text, round->empty() ? "" : " for ",
                                values_text(*round)),
                    clause.condition.span, i);
    }
    return true;
  }

  bool measure(const ir::Symbol& buffer, const std::vector<ir::Expr>& exprs, std::string_view what,
               std::vector<int64_t>& values) {
    for (const ir::Expr& expr : exprs) {
      const Integer value = specification_.evaluate(expr);
      if (value < 0 || value > ir::kMaxBufferBytes) {
        return refuse(
            fmt::format("{} {} of `{}` is {}, outside 0..=2^48", what, values.size(), buffer.name, value.get_str()),
            buffer.span);
      }
      values.push_back(value.get_si());
    }
    return true;
  }

  bool shapes_fit() {
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const ir::Symbol& buffer = kernel_.symbols[id];
      if (buffer.space != ir::Space::Buffer) continue;
      Shape shape;
      if (!measure(buffer, buffer.shape, "extent", shape.extents)) return false;
      if (!measure(buffer, buffer.strides, "stride", shape.strides)) return false;
      shape.strides.resize(shape.extents.size());
      Integer span = 1, inner = 1;
      for (size_t d = shape.extents.size(); d-- > 0;) {
        if (buffer.strides.empty()) shape.strides[d] = saturated(inner);
        inner *= shape.extents[d];
        span += Integer(shape.extents[d] - 1) * shape.strides[d];
      }
      if (inner == 0) span = 0;
      if (span * ir::bytes(buffer.type) > ir::kMaxBufferBytes) {
        return refuse(fmt::format("`{}` spans more than 2^48 bytes", buffer.name), buffer.span);
      }
      shape.span = span.get_si();
      const auto given = launch_.buffers.find(id);
      if (options_.check_contents && given != launch_.buffers.end() && !given->second.dense.empty() &&
          std::ssize(given->second.dense) < shape.span * ir::bytes(buffer.type)) {
        throw std::logic_error("the contents of `" + buffer.name + "` do not cover its shape");
      }
      admission_.geometry.buffers.emplace(id, std::move(shape));
    }
    return true;
  }

  void check_extents(std::string_view what, const Dim3& extents, const Dim3& limits,
                     const std::array<ir::Expr, 3>& exprs) {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (extents[axis] >= 1 && extents[axis] <= limits[axis]) continue;
      fault(Property::Launch,
            fmt::format("{}.{} is {}, outside the limits 1..={}", what, "xyz"[axis], extents[axis], limits[axis]),
            exprs[axis].span);
    }
  }

  void check_launch() {
    Dim3& grid = admission_.geometry.grid;
    Dim3& block = admission_.geometry.block;
    for (size_t axis = 0; axis < 3; ++axis) grid[axis] = saturated(specification_.evaluate(kernel_.grid[axis]));
    for (size_t axis = 0; axis < 3; ++axis) block[axis] = saturated(specification_.evaluate(kernel_.block[axis]));
    const ir::Symbol* dynamic = ir::dynamic_slot(kernel_);
    const Integer dynamic_extent = dynamic != nullptr ? specification_.evaluate(dynamic->shape[0]) : 0;
    admission_.geometry.shared_bytes = ir::shared_bytes(kernel_);
    if (std::ranges::count(grid, 0) > 0) return;
    check_extents("grid", grid, ir::kMaxGrid, kernel_.grid);
    check_extents("block", block, ir::kMaxBlock, kernel_.block);
    for (size_t axis = 0; axis < 3; ++axis) {
      if (grid[axis] % kernel_.cluster[axis] == 0) continue;
      fault(Property::Launch,
            fmt::format("grid.{} is {}, which is no multiple of the cluster's {}", "xyz"[axis], grid[axis],
                        kernel_.cluster[axis]),
            kernel_.grid[axis].span);
    }
    if (admission_.fault) return;
    if (const int64_t threads = block[0] * block[1] * block[2]; threads > ir::kMaxThreads) {
      fault(Property::Launch, fmt::format("a block has {} threads, and the limit is {}", threads, ir::kMaxThreads),
            kernel_.block[0].span);
    }
    check_slots(dynamic_extent, dynamic != nullptr ? dynamic_extent * ir::row_bytes(*dynamic) : Integer(0));
  }

  void check_slots(const Integer& dynamic_extent, const Integer& dynamic_bytes) {
    const Integer total = dynamic_bytes + ir::shared_bytes(kernel_);
    admission_.geometry.dynamic_extent = saturated(dynamic_extent);
    admission_.geometry.shared_bytes = saturated(total);
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const ir::Symbol& slot = kernel_.symbols[id];
      if (slot.space != ir::Space::Slot) continue;
      if (ir::is_dynamic(slot) && dynamic_extent < 0) {
        fault(Property::Allocated, fmt::format("`{}` has the extent {}", slot.name, dynamic_extent.get_str()),
              slot.span, id);
      }
      const Integer end = ir::is_dynamic(slot) ? total : Integer(slot.offset + ir::byte_count(slot));
      if (end <= kernel_.target.shared_bytes) continue;
      fault(Property::Allocated,
            fmt::format("`{}` does not fit: the slots take {} bytes of shared memory, and {} has {}", slot.name,
                        total.get_str(), kernel_.target.name, kernel_.target.shared_bytes),
            slot.span, id);
    }
  }

  void check_views() {
    for (const auto& [id, shape] : admission_.geometry.buffers) {
      const ir::Symbol& buffer = kernel_.symbols[id];
      if (buffer.strides.empty() || buffer.direction == ir::Direction::In || shape.span == 0) continue;
      OverlapSearch search(shape, scope_);
      if (!search.find(0, 0, shape.span - 1, false)) continue;
      std::vector<int64_t> one, other;
      for (const int64_t difference : search.difference) {
        one.push_back(std::max<int64_t>(difference, 0));
        other.push_back(std::max<int64_t>(-difference, 0));
      }
      fault(Property::Race,
            fmt::format("`{}` and `{}` have the same address in a view that is written", cell_text(buffer, one),
                        cell_text(buffer, other)),
            buffer.span, id, one);
    }
  }

  const ir::Kernel& kernel_;
  const Launch& launch_;
  const ContractOptions& options_;
  Admission& admission_;
  ContractScope scope_;
  Specification specification_;
};

}  // namespace

Admission admit(const ir::Kernel& kernel, const Launch& launch, const ContractOptions& options) {
  Admission admission;
  Admitter(kernel, launch, options, admission).run();
  return admission;
}

std::optional<Integer> evaluate(const ir::Kernel& kernel, const Launch& launch, const ir::Expr& expr) {
  Admission admission;
  ContractScope scope(kernel, launch, admission, std::numeric_limits<int64_t>::max());
  try {
    return Specification(kernel, scope).evaluate(expr);
  } catch (const Undefined&) {
    return std::nullopt;
  }
}

}  // namespace kv::interpreter
