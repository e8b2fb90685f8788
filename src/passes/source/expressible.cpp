#include "passes/source/expressible.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"
#include "passes/source/plain.hpp"

namespace kv::source {
namespace {

using ir::StmtKind;

ir::Expr index_constant(int64_t value) { return rewrite::constant(ir::Type::I32, value, {}); }

// Finds the slots that one `shared` statement cannot stand for.
class SlotScopes : public rewrite::Mutator {
 public:
  explicit SlotScopes(const ir::Kernel& kernel) : kernel_(kernel) {}

  ir::SymbolId symbol(ir::SymbolId id) override {
    if (kernel_.symbols[id].space == ir::Space::Slot && !in_scope_.contains(id)) irregular.insert(id);
    return id;
  }

  ir::Stmt stmt(const ir::Stmt& old) override {
    if (old.kind == StmtKind::Allocate) {
      if (!allocated_.insert(old.target->symbol).second) irregular.insert(old.target->symbol);
      in_scope_.insert(old.target->symbol);
    }
    return Mutator::stmt(old);
  }

  std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old) override {
    std::set<ir::SymbolId> outer = in_scope_;
    for (const ir::Stmt& each : old) stmt(each);
    in_scope_ = std::move(outer);
    return {};
  }

  std::set<ir::SymbolId> irregular;

 private:
  const ir::Kernel& kernel_;
  std::set<ir::SymbolId> allocated_, in_scope_;
};

class Expresser : public rewrite::Mutator {
 public:
  explicit Expresser(Expressible& result) : kernel_(result.kernel), prolonged_(result.prolonged) {}

  ir::Expr expr(const ir::Expr& old) override { return plain(kernel_, old, context_); }

  std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old) override {
    std::vector<ir::Stmt> all;
    for (const ir::Stmt& each : old) {
      const bool bounds_a_life = each.kind == StmtKind::Allocate || each.kind == StmtKind::Free;
      if (bounds_a_life && prolonged_.contains(each.target->symbol)) continue;
      context_ = each.kind == StmtKind::Assert ? Context::Specification : Context::Code;
      add(stmt(each), all);
    }
    return all;
  }

 private:
  const ir::Symbol& symbol_of(const ir::Place& place) const { return kernel_.symbols[place.symbol]; }

  void add(ir::Stmt added, std::vector<ir::Stmt>& all) {
    if (added.kind == StmtKind::Block && added.body.size() == 1 && added.body[0].kind == StmtKind::Materialize) {
      return all.push_back(std::move(added.body[0]));  // it is printed with braces of its own
    }
    if (added.kind == StmtKind::If && added.body.empty() && !added.otherwise.empty()) {
      added.values[0] = rewrite::negated(std::move(added.values[0]));
      std::swap(added.body, added.otherwise);
    }
    std::vector<ir::Place*> places;
    if (added.target) places.push_back(&*added.target);
    for (ir::Place& source : added.sources) places.push_back(&source);
    for (ir::Place* each : places) {
      for (ir::Expr& index : each->indices) index = without_widening(std::move(index));
      if (overruns_its_row(*each)) return all.push_back(out_of_bounds(*each));
    }
    if (added.kind != StmtKind::Move) return all.push_back(std::move(added));
    ir::Place &to = *added.target, &from = added.sources[0];
    if (to.width == 1 && from.width == 1) {
      to.indices.resize(symbol_of(to).shape.size(), index_constant(0));
      from.indices.resize(symbol_of(from).shape.size(), index_constant(0));
    }
    if (shape_of(to) == shape_of(from) || (shape_of(to).size() < 2 && shape_of(from).size() < 2)) {
      return all.push_back(std::move(added));
    }
    all.push_back(through_a_row(to, from));
  }

  // The language refuses these, and the IR faults where it reaches them.
  bool overruns_its_row(const ir::Place& part) const {
    const ir::Symbol& array = symbol_of(part);
    return array.space == ir::Space::Local && !part.indices.empty() && part.width > array.shape.back().value;
  }

  ir::Stmt out_of_bounds(ir::Place part) const {
    part.indices.back() = index_constant(part.width - 1);
    part.width = 1;
    const ir::Type type = symbol_of(part).type;
    return rewrite::make_assign(std::move(part), rewrite::constant(type, 0, {}), {});
  }

  std::vector<int64_t> shape_of(const ir::Place& part) const {
    if (!part.indices.empty()) return part.width == 1 ? std::vector<int64_t>() : std::vector<int64_t>{part.width};
    std::vector<int64_t> shape;
    for (const ir::Expr& extent : symbol_of(part).shape) shape.push_back(extent.value.get_si());
    return shape;
  }

  // A copy between equally many elements in different shapes.
  ir::Stmt through_a_row(const ir::Place& to, const ir::Place& from) {
    const ir::Type type = symbol_of(to).type;
    const ir::Place row{static_cast<ir::SymbolId>(kernel_.symbols.size()), {}, std::max(to.width, from.width)};
    kernel_.symbols.push_back(
        {.name = "row", .type = type, .shape = {rewrite::constant(ir::Type::Exact, row.width, {})}});
    ir::Stmt block{.kind = StmtKind::Block};
    block.body.push_back({.kind = StmtKind::Declare, .target = row, .values = {rewrite::constant(type, 0, {})}});
    for (const bool fills : {true, false}) {
      for (auto [in_row, other] : matching_parts(row, fills ? from : to)) {
        if (!fills) std::swap(in_row, other);
        block.body.push_back({.kind = StmtKind::Move, .target = in_row, .sources = {other}});
      }
    }
    return block;
  }

  std::vector<std::pair<ir::Place, ir::Place>> matching_parts(const ir::Place& row, const ir::Place& other) const {
    const std::vector<int64_t> shape = shape_of(other);
    if (shape.size() < 2) return {{row, other}};
    const int width = static_cast<int>(shape.back());
    std::vector<std::pair<ir::Place, ir::Place>> parts;
    for (int64_t first = 0; first < row.width; first += width) {
      std::vector<ir::Expr> indices(shape.size());
      int64_t rest = first;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        indices[axis] = index_constant(rest % shape[axis]);
      parts.emplace_back(ir::Place{row.symbol, {index_constant(first)}, width},
                         ir::Place{other.symbol, std::move(indices), width});
    }
    return parts;
  }

  ir::Kernel& kernel_;
  const std::set<ir::SymbolId>& prolonged_;
  Context context_ = Context::Specification;  // the contract comes first
};

// The language has no slot without cells. Such a one gets a cell, which every access misses.
class EmptySlots : public rewrite::Mutator {
 public:
  void fill(ir::Kernel& kernel) {
    for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
      ir::Symbol& slot = kernel.symbols[id];
      if (slot.space != ir::Space::Slot || slot.shape.size() != 1 || !rewrite::is_constant(slot.shape[0], 0)) continue;
      slot.shape[0].value = 1;
      slots_.insert(id);
    }
    if (!slots_.empty()) kernel.body = list(kernel.body);
  }

  ir::Expr expr(const ir::Expr& old) override {
    ir::Expr result = Mutator::expr(old);
    if (old.op == ir::Op::Read && slots_.contains(old.symbol)) result.args = {index_constant(1)};
    return result;
  }

  ir::Place place(const ir::Place& old) override {
    ir::Place result = Mutator::place(old);
    if (!old.indices.empty() && slots_.contains(old.symbol)) result.indices = {index_constant(1)};
    return result;
  }

 private:
  std::set<ir::SymbolId> slots_;
};

// The language declares a size by naming it in a buffer's shape.
void make_scalars_of_unnamed_sizes(ir::Kernel& kernel) {
  std::set<ir::SymbolId> named;
  const auto note = [&](const ir::Expr& part) { named.insert(part.symbol); };
  for (const ir::Symbol& buffer : kernel.symbols) {
    if (buffer.space != ir::Space::Buffer) continue;
    for (const ir::Expr& extent : buffer.shape) ir::walk(extent, note);
    for (const ir::Expr& stride : buffer.strides) ir::walk(stride, note);
  }
  std::vector<ir::Clause> ranges;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    if (kernel.symbols[id].space != ir::Space::Size || named.contains(id)) continue;
    const int least = kernel.symbols[id].least_size();
    kernel.symbols[id].space = ir::Space::Scalar;
    kernel.symbols[id].allows_zero = false;
    const ir::Expr size = rewrite::convert({.op = ir::Op::Read, .symbol = id}, ir::Type::Exact);
    const auto bound = [&](ir::Op op, int64_t limit) {
      return rewrite::make(op, ir::Type::Bool, {}, size, rewrite::constant(ir::Type::Exact, limit, {}));
    };
    ranges.push_back({rewrite::make(ir::Op::And, ir::Type::Bool, {}, bound(ir::Op::GreaterEqual, least),
                                    bound(ir::Op::LessEqual, ir::kMaxSize))});
  }
  kernel.preconditions.insert(kernel.preconditions.begin(), ranges.begin(), ranges.end());
}

}  // namespace

Expressible expressible(const ir::Kernel& kernel) {
  SlotScopes scopes(kernel);
  scopes.list(kernel.body);
  Expressible result{kernel, std::move(scopes.irregular)};
  EmptySlots().fill(result.kernel);
  Expresser(result).apply(result.kernel);
  std::vector<ir::Stmt> allocations;
  allocations.reserve(result.prolonged.size());
  for (const ir::SymbolId slot : result.prolonged) {
    allocations.push_back({.kind = StmtKind::Allocate, .target = ir::Place{.symbol = slot}});
  }
  result.kernel.body.insert(result.kernel.body.begin(), allocations.begin(), allocations.end());
  make_scalars_of_unnamed_sizes(result.kernel);
  return result;
}

}  // namespace kv::source
