// Expressions and locals. A value is worked out only if it is `needed`, for a condition or an address.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "execute/cost/arithmetic.hpp"
#include "execute/cost/walker.hpp"

namespace kv::cost {

using ir::Op;

void Walker::store(Values& target, Value value, Lane lane) const {
  if (target.uniform()) target.lanes.assign(threads_, Value(target.lanes[0]));
  target.lanes[lane] = value;
}

Values Walker::evaluate(const ir::Expr& expr, const Lanes& lanes, bool needed) {
  spend(8 + std::ssize(lanes) / 16);
  if (expr.op == Op::Read) return read(expr, lanes, needed);
  if (expr.op == Op::And || expr.op == Op::Or || expr.op == Op::Select) return choose(expr, lanes, needed);
  if (!expr.args.empty()) return compute(expr, lanes, needed);
  if (!needed) return {};
  if (expr.op == Op::Constant)
    return {{Value::of(expr.value < 0 ? expr.value.get_si() : static_cast<int64_t>(expr.value.get_ui()))}};
  const size_t axis = expr.value.get_ui();
  const interpreter::Dim3& block = geometry_.block;
  if (expr.op == Op::Extent && kernel_.symbols[expr.symbol].space == ir::Space::Slot) {
    const ir::Symbol& slot = kernel_.symbols[expr.symbol];
    return {
        {Value::of(axis == 0 && ir::is_dynamic(slot) ? geometry_.dynamic_extent : slot.shape[axis].value.get_si())}};
  }
  if (expr.op == Op::Extent) return {{Value::of(geometry_.buffers.at(expr.symbol).extents[axis])}};
  if (expr.op == Op::BlockIdx) return {{box_.position(axis)}};
  if (expr.op != Op::ThreadIdx) return {{Value::of((expr.op == Op::BlockDim ? block : geometry_.grid)[axis])}};
  Values indices;
  const int64_t inner = axis == 0 ? 1 : axis == 1 ? block[0] : block[0] * block[1];
  for (const Lane lane : lanes) store(indices, Value::of(lane / inner % block[axis]), lane);
  return indices;
}

Values Walker::read(const ir::Expr& expr, const Lanes& lanes, bool needed) {
  const ir::Symbol& symbol = kernel_.symbols[expr.symbol];
  if (const auto argument = arguments_.find(expr.symbol); argument != arguments_.end()) {
    return {{Value::of(static_cast<int64_t>(argument->second))}};
  }
  const Values at = offsets(expr.symbol, expr.args, lanes);
  if (ir::is_memory(symbol)) count_access({&symbol, expr.span, at}, lanes);
  return needed ? element(expr.symbol, at, 0, lanes) : Values();
}

Values Walker::compute(const ir::Expr& expr, const Lanes& lanes, bool needed) {
  std::array<Values, 3> operands;
  for (size_t i = 0; i < 3; ++i) {
    operands[i] = i < expr.args.size() ? evaluate(expr.args[i], lanes, needed) : Values{{Value::of(0)}};
  }
  const auto [metric, amount] = operation_cost(expr);
  add_for_each(expr.span, metric, amount, lanes);
  if (!needed) return {};
  const interpreter::Operation operation = interpreter::operation_for(expr);
  const auto at = [&](Lane lane) {
    return box_.apply(expr.op, operation, operands[0][lane], operands[1][lane], operands[2][lane]);
  };
  if (std::ranges::all_of(operands, &Values::uniform)) return {{at(0)}};
  spend(3 * std::ssize(lanes));
  Values results;
  for (const Lane lane : lanes) store(results, at(lane), lane);
  return results;
}

// A thread whose condition is not known takes both ways, in doubt.
std::pair<Lanes, Lanes> Walker::divide(const Values& condition, const Lanes& lanes) {
  Lanes yes, no;
  for (const Lane lane : lanes) {
    const Value& value = condition[lane];
    if (!value.known) doubts_[lane] = std::min(doubts_[lane], depth_);
    if (!value.known || value.base != 0) yes.push_back(lane);
    if (!value.known || value.base == 0) no.push_back(lane);
  }
  return {yes, no};
}

Values Walker::choose(const ir::Expr& expr, const Lanes& lanes, bool needed) {
  const bool arms_work =
      std::any_of(expr.args.begin() + 1, expr.args.end(), [](const ir::Expr& arm) { return !arm.args.empty(); });
  const Values condition = evaluate(expr.args[0], lanes, needed || arms_work);
  ++depth_;
  const auto [yes, no] = divide(condition, lanes);
  const auto arm = [&](bool taken, const Lanes& chosen) {
    if (chosen.empty()) return Values();
    if (expr.op == Op::Select) return evaluate(expr.args[taken ? 1 : 2], chosen, needed);
    return taken == (expr.op == Op::And) ? evaluate(expr.args[1], chosen, needed) : condition;
  };
  const Values if_yes = arm(true, yes), if_no = arm(false, no);
  settle(depth_--);
  if (!needed) return {};
  if (yes.empty() || no.empty()) return yes.empty() ? if_no : if_yes;
  Values results;
  for (const Lane lane : lanes) {
    if (condition[lane].known) store(results, (condition[lane].base != 0 ? if_yes : if_no)[lane], lane);
  }
  return results;
}

Values Walker::offsets(ir::SymbolId id, const std::vector<ir::Expr>& indices, const Lanes& lanes) {
  const ir::Symbol& symbol = kernel_.symbols[id];
  const bool needed = ir::is_memory(symbol) || steering_.contains(id);
  Values sum{{Value::of(0)}};
  int64_t stride = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const Values index = evaluate(indices[d], lanes, needed);
    stride = symbol.space == ir::Space::Buffer ? geometry_.buffers.at(id).strides[d]
             : d == 0                          ? ir::row_bytes(symbol) / ir::bytes(symbol.type)
                                               : stride / symbol.shape[d].value.get_si();
    if (sum.uniform() && index.uniform()) {
      sum.lanes[0] = plus(sum[0], index[0], stride);
      continue;
    }
    spend(std::ssize(lanes));
    if (sum.uniform()) store(sum, sum[0], 0);
    for (const Lane lane : lanes) sum.lanes[lane] = plus(sum[lane], index[lane], stride);
  }
  return sum;
}

Values Walker::element(ir::SymbolId symbol, const Values& offsets, int64_t after, const Lanes& lanes) {
  const std::vector<Values>& elements = locals_[symbol];
  const auto find = [&](Lane lane) -> const Values* {
    if (elements.empty() || !offsets[lane].known) return nullptr;
    const int64_t offset = box_.pin(offsets[lane]) + after;
    return offset >= 0 && offset < std::ssize(elements) ? &elements[offset] : nullptr;
  };
  if (offsets.uniform()) return find(0) != nullptr ? *find(0) : Values();
  Values results;
  for (const Lane lane : lanes) {
    if (const Values* found = find(lane)) store(results, (*found)[lane], lane);
  }
  return results;
}

// The place is in a local, at the offsets `at`. `values` has one entry for each element of the place, or one that fills
// it.
void Walker::write(const ir::Place& place, const Values& at, const std::vector<Values>& values, const Lanes& lanes) {
  if (!steering_.contains(place.symbol)) return;
  std::vector<Values>& elements = locals_[place.symbol];
  spend(std::ssize(lanes) * place.width);
  const bool everyone = lanes.size() == threads_ && std::ranges::count(doubts_, kCertain) == std::ssize(doubts_);
  if (everyone && elements.size() == 1) {
    elements[0] = values[0];
    return;
  }
  for (const Lane lane : lanes) {
    const int64_t first = at[lane].known ? box_.pin(at[lane]) : -1;
    if (first < 0 || first + place.width > std::ssize(elements)) {
      for (Values& each : elements) store(each, {}, lane);
      continue;
    }
    for (int i = 0; i < place.width; ++i) {
      store(elements[first + i], doubts_[lane] == kCertain ? values[i % values.size()][lane] : Value(), lane);
    }
  }
}

}  // namespace kv::cost
