#include "execute/interpreter/specification.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <set>
#include <stdexcept>
#include <utility>

#include "checker/ir/query.hpp"
#include "execute/interpreter/arithmetic.hpp"

namespace kv::interpreter {
namespace {

// One exact operation takes about as long as this many machine ones.
constexpr int64_t kExactSteps = 12;

void set_from_bits(Integer& result, ir::Type type, Bits bits) {
  if (ir::is_signed(type)) {
    result = static_cast<long>(bits);
  } else {
    result = static_cast<unsigned long>(bits);
  }
}

Bits machine_bits(ir::Type type, const Integer& value) {
  return ir::is_signed(type) ? static_cast<Bits>(value.get_si()) : value.get_ui();
}

}  // namespace

using ir::Op;
using ir::Type;

int64_t saturated(const Integer& value) {
  if (value.fits_slong_p()) return value.get_si();
  return value < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

std::string cell_text(const ir::Symbol& symbol, std::span<const int64_t> cell, int width) {
  if (cell.empty()) return symbol.name;
  return fmt::format("{}[{}{}]", symbol.name, fmt::join(cell, ", "), width > 1 ? fmt::format(" +: {}", width) : "");
}

std::string outside_text(const ir::Symbol& symbol, std::span<const int64_t> cell, int width,
                         std::span<const int64_t> extents) {
  return fmt::format("`{}` {} outside `{}`, whose shape is [{}]", cell_text(symbol, cell, width),
                     width > 1 ? "reaches" : "is", symbol.name, fmt::join(extents, ", "));
}

Integer Specification::evaluate(const ir::Expr& expr) {
  indices_.clear();
  reads_old_ = false;
  Integer result = value(expr, 0);
  scope_.iterate(std::exchange(steps_, 0));
  return result;
}

// The result is stack_[depth]; deeper entries are free for the operands.
const Integer& Specification::value(const ir::Expr& expr, size_t depth) {
  while (stack_.size() <= depth) stack_.emplace_back();
  Integer& result = stack_[depth];
  const auto& args = expr.args;
  const Op op = expr.op;
  steps_ += kExactSteps;
  if (op == Op::Constant && floats_ != nullptr && ir::is_float(expr.type)) {
    result = floats_->constant(expr.type, expr.value.get_ui());
  } else if (op == Op::Constant) {
    result = expr.value;
  } else if (op == Op::Read) {
    read(expr, depth);
  } else if (op == Op::Extent) {
    result = scope_.extents(expr.symbol)[expr.value.get_ui()];
  } else if (args.empty()) {
    result = scope_.position(op, static_cast<int>(expr.value.get_si()));
  } else if (op == Op::And || op == Op::Or) {
    if ((value(args[0], depth) != 0) == (op == Op::And)) value(args[1], depth);
  } else if (op == Op::Select) {
    value(args[value(args[0], depth) != 0 ? 1 : 2], depth);
  } else if (op == Op::Forall) {
    result = holds_for_all(expr, depth) ? 1 : 0;
  } else if (ir::is_fold(op)) {
    fold(expr, depth);
  } else if (op == Op::Old) {
    const bool outer = std::exchange(reads_old_, true);
    value(args[0], depth);
    reads_old_ = outer;
  } else if (floats_ != nullptr && involves_floats(expr)) {
    in_domain(expr, depth);
  } else if (op == Op::Convert && (expr.type == Type::Exact || args[0].type == Type::Exact)) {
    convert(expr, value(args[0], depth + 1), result);
  } else if (args[0].type == Type::Exact) {
    const Integer& a = value(args[0], depth + 1);
    exact(expr, a, args.size() > 1 ? value(args[1], depth + 2) : a, result);
  } else {
    machine(expr, depth);
  }
  return result;
}

void Specification::read(const ir::Expr& expr, size_t depth) {
  const ir::Symbol& symbol = kernel_.symbols[expr.symbol];
  if (symbol.space == ir::Space::Bound) {
    stack_[depth] = bound_.at(expr.symbol);
    return;
  }
  const size_t first = indices_.size();
  for (const ir::Expr& index : expr.args) {
    const int64_t number = saturated(value(index, depth + 1));
    indices_.push_back(number);
  }
  const std::span<const int64_t> cell = std::span(indices_).subspan(first);
  if (!cell.empty()) {
    const auto extents = scope_.extents(expr.symbol);
    for (size_t d = 0; d < cell.size(); ++d) {
      if (cell[d] >= 0 && cell[d] < extents[d]) continue;
      throw Undefined{
          Property::Bounds, outside_text(symbol, cell, 1, extents), expr.span, expr.symbol, {cell.begin(), cell.end()}};
    }
  }
  set_from_bits(stack_[depth], symbol.type, scope_.read(expr, cell));
  indices_.resize(first);
}

bool Specification::holds_for_all(const ir::Expr& expr, size_t depth) {
  const Integer& start = value(expr.args[0], depth + 1);
  const Integer& end = value(expr.args[1], depth + 2);
  Integer& counter = bound_[expr.symbol];
  for (counter = start; counter < end; ++counter) {
    scope_.iterate(std::exchange(steps_, 0));
    if (value(expr.args[2], depth + 3) == 0) return false;
  }
  return true;
}

// A clause mostly has one sum for a whole row of elements. Folds stand only in `ensures`, where memory does not change.
void Specification::fold(const ir::Expr& expr, size_t depth) {
  const auto [entry, is_new] = folds_.try_emplace(&expr);
  Fold& last = entry->second;
  if (is_new) {
    std::set<ir::SymbolId> inner;
    ir::walk(expr, [&](const ir::Expr& part) {
      if (ir::is_binder(part.op)) inner.insert(part.symbol);
      if (part.op == Op::Read && kernel_.symbols[part.symbol].space == ir::Space::Bound) last.variables[part.symbol];
    });
    std::erase_if(last.variables, [&](const auto& variable) { return inner.contains(variable.first); });
  }
  const auto is_unchanged = [&](const auto& variable) { return bound_.at(variable.first) == variable.second; };
  if (last.result && std::ranges::all_of(last.variables, is_unchanged)) {
    stack_[depth] = *last.result;
    return;
  }
  expr.op == Op::Sum ? add_up(expr, depth) : find_extreme(expr, depth);
  for (auto& [id, number] : last.variables) number = bound_.at(id);
  last.result = stack_[depth];
}

void Specification::add_up(const ir::Expr& expr, size_t depth) {
  const bool of_floats = ir::is_float(expr.type);
  if (of_floats && floats_ == nullptr) throw std::logic_error("a `sum` of floats needs a domain");
  const Integer& start = value(expr.args[0], depth + 1);
  const Integer& end = value(expr.args[1], depth + 2);
  Integer &counter = bound_[expr.symbol], &total = stack_[depth];
  total = 0;
  for (counter = start; counter < end; ++counter) {
    scope_.iterate(std::exchange(steps_, 0));
    const Integer& term = value(expr.args[2], depth + 3);
    if (of_floats) {
      total = floats_->add(total.get_ui(), term.get_ui());
    } else {
      total += term;
    }
  }
}

void Specification::find_extreme(const ir::Expr& expr, size_t depth) {
  if (floats_ == nullptr) throw std::logic_error("a `max` or `min` over a range needs a domain");
  const Integer& start = value(expr.args[0], depth + 1);
  const Integer& end = value(expr.args[1], depth + 2);
  if (start >= end) throw Undefined{Property::Bounds, "the range of this `max` or `min` is empty", expr.span};
  const ir::Expr pairwise = {expr.op == Op::Greatest ? Op::Max : Op::Min, expr.type};
  Integer &counter = bound_[expr.symbol], &best = stack_[depth];
  for (counter = start; counter < end; ++counter) {
    scope_.iterate(std::exchange(steps_, 0));
    const Bits term = value(expr.args[2], depth + 3).get_ui();
    best = counter == start ? term : floats_->compute(pairwise, {best.get_ui(), term});
  }
}

// Exact integers pass into and out of a domain as i64.
void Specification::in_domain(const ir::Expr& expr, size_t depth) {
  const auto passed_as = [](Type type) { return type == Type::Exact ? Type::I64 : type; };
  std::array<Bits, 3> operands{};
  for (size_t i = 0; i < expr.args.size(); ++i) {
    const Integer& operand = value(expr.args[i], depth + 1);
    const Type type = expr.args[i].type;
    if (type == Type::Exact && !operand.fits_slong_p()) throw Stuck{"an integer needs more than 64 bits"};
    operands.at(i) = machine_bits(passed_as(type), operand);
  }
  set_from_bits(stack_[depth], passed_as(expr.type), floats_->compute(expr, operands));
}

void Specification::exact(const ir::Expr& expr, const Integer& a, const Integer& b, Integer& result) const {
  const Op op = expr.op;
  const bool divides = op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide;
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  if ((divides && b == 0) || (shifts && (b < 0 || b > 64))) undefined(expr, a, b);
  switch (op) {
    case Op::Negate: result = -a; return;
    case Op::Abs: result = abs(a); return;
    case Op::Add:
    case Op::WrappingAdd: result = a + b; return;
    case Op::Subtract:
    case Op::WrappingSubtract: result = a - b; return;
    case Op::Multiply:
    case Op::WrappingMultiply: result = a * b; return;
    case Op::Divide: result = a / b; return;
    case Op::Remainder: result = a % b; return;
    case Op::CeilDivide: mpz_cdiv_q(result.get_mpz_t(), a.get_mpz_t(), b.get_mpz_t()); return;
    case Op::Min: result = std::min(a, b); return;
    case Op::Max: result = std::max(a, b); return;
    case Op::BitNot: result = ~a; return;
    case Op::BitAnd: result = a & b; return;
    case Op::BitOr: result = a | b; return;
    case Op::BitXor: result = a ^ b; return;
    case Op::ShiftLeft: result = a << b.get_ui(); return;
    case Op::ShiftRight: result = a >> b.get_ui(); return;
    case Op::Equal: result = a == b ? 1 : 0; return;
    case Op::NotEqual: result = a != b ? 1 : 0; return;
    case Op::Less: result = a < b ? 1 : 0; return;
    case Op::LessEqual: result = a <= b ? 1 : 0; return;
    case Op::Greater: result = a > b ? 1 : 0; return;
    case Op::GreaterEqual: result = a >= b ? 1 : 0; return;
    case Op::Constant:
    case Op::Read:
    case Op::Extent:
    case Op::ThreadIdx:
    case Op::BlockIdx:
    case Op::BlockDim:
    case Op::GridDim:
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Select:
    case Op::Convert:
    case Op::Bitcast:
    case Op::Math:
    case Op::Forall:
    case Op::Sum:
    case Op::Greatest:
    case Op::Least:
    case Op::Old: break;
  }
  throw std::logic_error("an operation that exact integers do not have");
}

void Specification::convert(const ir::Expr& expr, const Integer& a, Integer& result) const {
  const Type from = expr.args[0].type;
  if (ir::is_float(from)) {
    set_from_bits(result, Type::I64, operation_for(Op::Convert, Type::I64, from).apply(a.get_ui()).value_or(0));
  } else if (expr.type == Type::Exact) {
    result = a;
  } else if (expr.type == Type::Bool) {
    result = a != 0 ? 1 : 0;
  } else {
    set_from_bits(result, expr.type, from_integer(expr.type, a));
    if (ir::is_signed(expr.type) && result != a) undefined(expr, a, a);
  }
}

void Specification::machine(const ir::Expr& expr, size_t depth) {
  std::array<Bits, 3> operands{};
  for (size_t i = 0; i < expr.args.size(); ++i) {
    const Integer& operand = value(expr.args[i], depth + 1 + i);
    const Type type = expr.args[i].type;
    operands.at(i) = type == Type::Exact ? static_cast<Bits>(saturated(operand)) : machine_bits(type, operand);
  }
  const std::optional<Bits> bits = operation_for(expr).apply(operands[0], operands[1], operands[2]);
  if (!bits) undefined(expr, stack_[depth + 1], stack_[depth + expr.args.size()]);
  set_from_bits(stack_[depth], expr.type, bits.value_or(0));
}

void Specification::undefined(const ir::Expr& expr, const Integer& a, const Integer& b) const {
  throw Undefined{Property::Overflow, undefined_text(kernel_, expr, a, b), expr.span};
}

}  // namespace kv::interpreter
