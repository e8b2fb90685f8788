// Expressions, locals and assertions.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr int64_t kNodeSteps = 4;  // what an operation costs apart from its lanes
constexpr Bits kZeroBits = 0;

}  // namespace

Column Machine::same(int index, Bits value) {
  Bits* shared = column(index) + threads_;
  *shared = value;
  return Column::same(shared);
}

Column Machine::keep(int index, Column value, const Lanes& lanes) {
  if (value.uniform()) return same(index, value[0]);
  Bits* kept = column(index);
  for (const Lane lane : lanes) kept[lane] = value[lane];
  return Column::each(kept);
}

// Gives a variable its first value. No other thread can see it, unless the block is scattered.
Column Machine::define(int index, Column value, const Lanes& lanes) {
  const bool uniform = value.uniform() && !block_->scattered;
  block_->uniform[index] = uniform ? 1 : 0;
  if (uniform) return same(index, value[0]);
  Bits* values = column(index);
  for (const Lane lane : lanes) values[lane] = value[lane];
  return Column::each(values);
}

// Gives each thread its own copy of a variable.
void Machine::spread(int64_t index) {
  if (std::exchange(block_->uniform[index], 0) == 0) return;
  steps_ += threads_ / 4;
  Bits* values = column(index);
  std::fill_n(values, threads_, values[threads_]);
}

// `lanes` is not empty. The result may be a local's own column.
Column Machine::evaluate(const Node& node, const Lanes& lanes) {
  switch (node.kind) {
    case Node::Kind::Constant:
      return floats_ != nullptr && node.of_floats ? in_domain(node) : Column::same(&node.constant);
    case Node::Kind::Argument:
      return floats_ != nullptr && node.of_floats ? in_domain(node) : Column::same(&arguments_[node.source->symbol]);
    case Node::Kind::Position: return position_of(node);
    case Node::Kind::Extent: return same(node.column, extents(node.source->symbol)[node.constant]);
    case Node::Kind::Scalar: return scalar(node.source->symbol);
    case Node::Kind::Element: return read_element(node, lanes);
    case Node::Kind::Load: return load(node, lanes);
    case Node::Kind::Choice: return choose(node, lanes);
    case Node::Kind::Compute: break;
  }
  return compute(node, lanes);
}

Column Machine::in_domain(const Node& leaf) {
  return same(leaf.column, leaf.kind == Node::Kind::Constant ? floats_->constant(leaf.source->type, leaf.constant)
                                                             : floats_->load(leaf.source->symbol, 0));
}

Column Machine::position_of(const Node& node) {
  const ir::Op op = node.source->op;
  if (op != ir::Op::ThreadIdx) return same(node.column, position(op, static_cast<int>(node.constant)));
  if (geometry_.block[node.constant] == 1) return Column::same(&kZeroBits);
  return Column::each(thread_indices_[node.constant].data());
}

Column Machine::compute(const Node& node, const Lanes& lanes) {
  Operands operands;
  operands.fill(Column::same(&kZeroBits));
  bool uniform = true;
  for (size_t i = 0; i < node.args.size(); ++i) {
    operands[i] = evaluate(node.args[i], lanes);
    uniform = uniform && operands[i].uniform();
  }
  if (observer_ != nullptr) observer_->operation(*node.source, lanes);
  const auto shared = static_cast<Lane>(threads_);
  const std::span<const Lane> computed = uniform ? std::span<const Lane>(&shared, 1) : lanes;
  Bits* results = column(node.column);
  const Column result = uniform ? Column::same(results + threads_) : Column::each(results);
  if (floats_ != nullptr && node.of_floats) {
    const auto& [a, b, c] = operands;
    for (const Lane lane : computed) results[lane] = floats_->compute(*node.source, {a[lane], b[lane], c[lane]});
    spend(kNodeSteps + std::ssize(computed) + floats_->take_steps());
    return result;
  }
  const bool slow = node.operation.math != nullptr || (ir::is_float(node.operation.from) && node.operation.spare > 32);
  steps_ += kNodeSteps + std::ssize(computed) * (slow ? 16 : 1);
  const int failed = node.operation(operands, results, computed);
  if (failed >= 0 && wanted(Property::Overflow)) {
    const Lane lane = uniform ? lanes.front() : static_cast<Lane>(failed);
    const ir::Expr& expr = *node.source;
    fail_at(Action::Evaluate, Property::Overflow,
            undefined_text(kernel_, expr, to_integer(expr.args.front().type, operands[0][lane]),
                           to_integer(expr.args.back().type, operands[1][lane])),
            expr.span, lane);
  }
  return result;
}

Column Machine::choose(const Node& node, const Lanes& lanes) {
  const Column condition = evaluate(node.args[0], lanes);
  const ir::Op op = node.source->op;
  const auto arm = [&](bool taken, const Lanes& chosen) {
    if (op == ir::Op::Select) return evaluate(node.args[taken ? 1 : 2], chosen);
    return taken == (op == ir::Op::And) ? evaluate(node.args[1], chosen) : condition;
  };
  steps_ += kNodeSteps + 2 * std::ssize(lanes);
  if (condition.uniform()) return keep(node.column, arm(condition[0] != 0, lanes), lanes);
  Bits* results = column(node.column);
  for (const bool taken : {true, false}) {
    const Borrowed chosen(*this);
    for (const Lane lane : lanes) {
      if ((condition[lane] != 0) == taken) chosen.lanes.push_back(lane);
    }
    if (chosen.lanes.empty()) continue;
    const Column value = arm(taken, chosen.lanes);
    for (const Lane lane : chosen.lanes) results[lane] = value[lane];
  }
  return Column::each(results);
}

Column Machine::read_element(const Node& node, const Lanes& lanes) {
  const ir::SymbolId symbol = node.source->symbol;
  const Column offsets = locate({Action::Read, symbol, node.source->span}, node.args, node.column, lanes);
  if (offsets.uniform()) return Column::each(&local(symbol, offsets.number(0), 0));
  Bits* results = column(node.column);
  for (const Lane lane : lanes) results[lane] = local(symbol, offsets.number(lane), lane);
  return Column::each(results);
}

Column Machine::load(const Node& node, const Lanes& lanes) {
  const Access access{Action::Read, node.source->symbol, node.source->span};
  const Column offsets = locate(access, node.args, node.column, lanes);
  touch(access, offsets, lanes);
  Memory& source = memory(access.symbol);
  const auto value = [&](Lane lane) {
    return offsets.number(lane) == kNowhere ? 0 : source.load(offsets.number(lane));
  };
  if (offsets.uniform()) return same(node.column, value(0));
  Bits* results = column(node.column);
  for (const Lane lane : lanes) results[lane] = value(lane);
  return Column::each(results);
}

void Machine::set_scalar(ir::SymbolId symbol, Column value, const Lanes& lanes) {
  const int index = code_.storage[symbol].column;
  if (value.uniform() && lanes.size() == threads_) {
    define(index, value, lanes);
    return;
  }
  spread(index);
  Bits* values = column(index);
  for (const Lane lane : lanes) values[lane] = value[lane];
}

void Machine::declare(const Instruction& instruction, const Lanes& lanes) {
  const Storage& storage = code_.storage[instruction.target.symbol];
  const Column value = evaluate(instruction.values[0], lanes);
  if (storage.extents.empty() && storage.columns == 1) {
    if (!define(storage.column, value, lanes).uniform()) spend(std::ssize(lanes));
    return;
  }
  spend(storage.columns * std::ssize(lanes));
  if (const Bits start = 0; storage.holds_products)
    touch_registers({Action::Write, instruction.target.symbol, instruction.target.span, instruction.target.width},
                    Column::same(&start), lanes);
  std::fill_n(block_->uniform.begin() + storage.column, storage.columns, 0);
  for (int64_t offset = 0; offset < storage.columns; ++offset) {
    Bits* values = column(storage.column + offset);
    for (const Lane lane : lanes) values[lane] = value[lane];
  }
}

void Machine::assign(const Instruction& instruction, const Lanes& lanes) {
  const Site& target = instruction.target;
  const ir::Symbol& symbol = kernel_.symbols[target.symbol];
  const Column value = evaluate(instruction.values[0], lanes);
  if (symbol.space == ir::Space::Local && symbol.shape.empty() && !symbol.fragment) {
    return set_scalar(target.symbol, value, lanes);
  }
  const Column offsets = locate(target, Action::Write, lanes);
  if (ir::is_memory(symbol)) {
    touch({Action::Write, target.symbol, target.span}, offsets, lanes);
    Memory& written = memory(target.symbol);
    for (const Lane lane : lanes) {
      if (offsets.number(lane) != kNowhere) written.store(offsets.number(lane), value[lane]);
    }
    return;
  }
  const int64_t columns = int64_t{target.width} * code_.storage[target.symbol].element_columns;
  spend(columns * std::ssize(lanes));
  for (int64_t i = 0; i < columns; ++i) {
    for (const Lane lane : lanes) local(target.symbol, offsets.number(lane) + i, lane) = value[lane];
  }
}

void Machine::check_assertion(const Instruction& instruction, const Lanes& lanes) {
  const ir::Stmt& stmt = *instruction.source;
  if (!options_.detect) return;
  Observer* const observer = observer_;
  if (observer != nullptr && !observer->watches_assertions()) observer_ = nullptr;
  for (const Lane lane : lanes) {
    asserting_ = lane;
    try {
      if (specification_.evaluate(stmt.values[0]) != 0 || stmt.mode == ir::Mode::Decreases || !wanted(Property::Assert))
        continue;
    } catch (const Undefined& undefined) {
      if (!wanted(undefined.property)) continue;
      Event failed = event(Action::Evaluate, undefined.span, lane, "evaluates the assertion");
      failed.symbol = undefined.symbol;
      failed.cell = undefined.cell;
      fail(undefined.property, undefined.message, {lane, failed, "evaluates it"});
    }
    const char* keyword = stmt.mode == ir::Mode::Invariant ? "invariant" : "assert";
    fail(Property::Assert, fmt::format("`{} {}` does not hold", keyword, ir::text(kernel_, stmt.values[0])),
         {lane, event(Action::Evaluate, stmt.span, lane, "finds the assertion false"), "finds it false"});
  }
  observer_ = observer;
}

std::span<const int64_t> Machine::extents(ir::SymbolId symbol) {
  return memories_[symbol] ? memory(symbol).shape.extents : code_.storage[symbol].extents;
}

Bits Machine::read(const ir::Expr& read, std::span<const int64_t> cell) {
  const ir::Symbol& symbol = kernel_.symbols[read.symbol];
  if (symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar) {
    return floats_ != nullptr && ir::is_float(symbol.type) ? floats_->load(read.symbol, 0) : arguments_[read.symbol];
  }
  const int64_t offset = std::inner_product(cell.begin(), cell.end(), strides(read.symbol).begin(), 0L);
  if (!ir::is_memory(symbol)) {
    return cell.empty() ? scalar(read.symbol)[asserting_] : local(read.symbol, offset, asserting_);
  }
  const Borrowed alone(*this);
  alone.lanes.push_back(asserting_);
  const auto bits = static_cast<Bits>(offset);
  touch({Action::Read, read.symbol, read.span}, Column::same(&bits), alone.lanes);
  return memory(read.symbol).load(offset);
}

int64_t Machine::position(ir::Op op, int axis) {
  if (op == ir::Op::ThreadIdx) return thread_index(asserting_)[axis];
  return (op == ir::Op::BlockIdx ? block_->index : op == ir::Op::BlockDim ? geometry_.block : geometry_.grid)[axis];
}

}  // namespace kv::interpreter
