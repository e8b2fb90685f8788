// Integers are machine values, and exact ones are held in 64 bits. A float is a handle of Reals.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "execute/interpreter/arithmetic.hpp"
#include "refute/bounded/executor.hpp"

namespace kv::ensures_bounded {

using ir::Op;
using ir::Space;
using ir::Type;

namespace {

Type held_as(Type type) { return type == Type::Exact ? Type::I64 : type; }

bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

bool satisfies(Op comparison, int sign) {
  if (comparison == Op::Equal || comparison == Op::NotEqual) return (sign == 0) == (comparison == Op::Equal);
  if (comparison == Op::Less || comparison == Op::GreaterEqual) return (sign < 0) == (comparison == Op::Less);
  return (sign > 0) == (comparison == Op::Greater);
}

}  // namespace

std::vector<int64_t> Executor::cell_of(const std::vector<ir::Expr>& indices, int lane) {
  std::vector<int64_t> cell;
  cell.reserve(indices.size());
  for (const ir::Expr& index : indices) cell.push_back(number(index, lane));
  return cell;
}

int64_t Executor::offset(ir::SymbolId id, const std::vector<ir::Expr>& indices, int lane) {
  int64_t total = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = number(indices[i], lane);
    if (index < 0 || index >= storage_[id].extents[i])
      throw Stuck{"an index of `" + symbol(id).name + "` is out of bounds"};
    total += index * storage_[id].strides[i];
  }
  return total;
}

Bits& Executor::own_cell(ir::SymbolId id, int64_t offset, int lane) {
  Storage& storage = storage_[id];
  if (offset >= storage.size) throw Stuck{"an index of `" + symbol(id).name + "` is out of bounds"};
  const bool is_shared = symbol(id).space == Space::Slot || symbol(id).space == Space::Bound;
  const int owner = is_shared ? 0 : symbol(id).fragment ? lane / kWarpSize : lane;
  return storage.cells[owner * storage.size + offset];
}

Bits Executor::load(ir::SymbolId id, int64_t offset, int lane) {
  const ir::Symbol& source = symbol(id);
  if (source.space > Space::Buffer) return own_cell(id, offset, lane);
  if (source.space != Space::Buffer && !is_float(source.type)) return launch_.arguments.at(id);
  Storage& storage = storage_[id];
  if (const auto found = storage.written.find(offset); !reads_old_ && found != storage.written.end())
    return found->second;
  const auto [entry, is_new] = storage.initial.try_emplace(offset);
  if (!is_new) return entry->second;
  const auto contents = launch_.buffers.find(id);
  const Bits given = source.space != Space::Buffer       ? launch_.arguments.at(id)
                     : contents == launch_.buffers.end() ? 0
                                                         : contents->second.at(source.type, offset);
  read_integers_ = read_integers_ || !is_float(source.type);
  if (!is_float(source.type)) return entry->second = given;
  if (symbolic_) return entry->second = reals_.unknown();
  const double held = ir::float_value(source.type, given);
  if (!std::isfinite(held)) throw Stuck{"an input is no real number"};
  return entry->second = reals_.constant(held);
}

void Executor::store(ir::SymbolId id, int64_t offset, int lane, Bits bits) {
  (symbol(id).space == Space::Buffer ? storage_[id].written[offset] : own_cell(id, offset, lane)) = bits;
}

Bits Executor::machine_operation(const ir::Expr& expr, int lane) {
  const Bits a = value(expr.args[0], lane);
  const Bits b = expr.args.size() > 1 ? value(expr.args[1], lane) : 0;
  const interpreter::Operation operation =
      expr.op == Op::Math ? interpreter::operation_for(expr)
                          : interpreter::operation_for(expr.op, held_as(expr.type), held_as(expr.args[0].type));
  const std::optional<Bits> result = operation.apply(a, b);
  if (!result)
    throw Stuck{fmt::format("an integer at line {} is undefined, or needs more than 64 bits", expr.span.line)};
  return *result;
}

Bits Executor::real_operation(const ir::Expr& expr, int lane) {
  const Type from = expr.args[0].type;
  const Bits a = value(expr.args[0], lane);
  if (expr.op == Op::Convert) return is_float(from) ? a : reals_.constant(interpreter::to_integer(held_as(from), a));
  if (expr.op == Op::Negate) return reals_.negate(a);
  if (expr.op == Op::Abs) return reals_.extreme(true, a, reals_.negate(a));
  const Real b = expr.args.size() > 1 ? value(expr.args[1], lane) : 0;
  if (expr.op == Op::Add) return reals_.add(a, b);
  if (expr.op == Op::Subtract) return reals_.add(a, reals_.negate(b));
  if (expr.op == Op::Multiply) return reals_.multiply(a, b);
  if (expr.op == Op::Divide) return reals_.divide(a, b);
  if (expr.op == Op::Min || expr.op == Op::Max) return reals_.extreme(expr.op == Op::Max, a, b);
  if (expr.op != Op::Math) throw Stuck{"a real number has no bits to cast"};
  const std::string_view function = ir::math_functions()[expr.value.get_ui()].name;
  if (function == "fma") return reals_.add(reals_.multiply(a, b), value(expr.args[2], lane));
  return reals_.call(function, expr.args.size() > 1 ? std::vector{a, b} : std::vector{a},
                     interpreter::operation_for(expr).math);
}

// An integer or bool from floats.
Bits Executor::from_real(const ir::Expr& expr, int lane) {
  const Real a = value(expr.args[0], lane);
  if (is_comparison(expr.op)) return satisfies(expr.op, reals_.compare(a, value(expr.args[1], lane))) ? 1 : 0;
  if (expr.op == Op::Bitcast) throw Stuck{"a real number has no bits to cast"};
  const Rational exact = reals_.value(a);
  if (expr.op == Op::Math) return ir::math_functions()[expr.value.get_ui()].name == "isfinite" ? 1 : 0;
  if (expr.type == Type::Bool) return exact != 0 ? 1 : 0;
  const Type type = held_as(expr.type);
  return interpreter::from_integer(type, std::clamp(Integer(exact), ir::lowest(type), ir::highest(type)));
}

Bits Executor::bound_operation(const ir::Expr& expr, int lane) {
  const int64_t end = number(expr.args[1], lane);
  Bits total = 0;
  for (int64_t variable = number(expr.args[0], lane); variable < end; ++variable) {
    spend(1);
    own_cell(expr.symbol, 0, lane) = static_cast<Bits>(variable);
    if (expr.op == Op::Forall) mismatch_ = {};
    const Bits each = value(expr.args[2], lane);
    if (expr.op == Op::Forall && each == 0) {
      mismatch_.bound.emplace(mismatch_.bound.begin(), symbol(expr.symbol).name, static_cast<long>(variable));
      return 0;
    }
    if (expr.op == Op::Forall) continue;
    const std::optional<Bits> sum = is_float(expr.type)
                                        ? reals_.add(total, each)
                                        : interpreter::operation_for(Op::Add, Type::I64, Type::I64).apply(total, each);
    if (!sum) throw Stuck{"a `sum` needs more than 64 bits"};
    total = *sum;
  }
  return expr.op == Op::Forall ? 1 : total;
}

// Keeps the sides of an equation that is false, if one of them is an element that the kernel may write.
void Executor::note_equation(const ir::Expr& equation, int lane) {
  for (const size_t side : {0U, 1U}) {
    const ir::Expr* element = &equation.args[side];
    while (element->op == Op::Convert) element = element->args.data();
    if (element->op != Op::Read || symbol(element->symbol).space != Space::Buffer ||
        symbol(element->symbol).direction == ir::Direction::In) {
      continue;
    }
    const auto text = [&](const ir::Expr& expr) {
      const Bits bits = value(expr, lane);
      if (!is_float(expr.type)) return interpreter::to_integer(held_as(expr.type), bits).get_str();
      const Rational exact = reals_.value(bits);
      return reals_.is_approximate() ? fmt::format("about {:.7g}", exact.get_d()) : exact.get_str();
    };
    mismatch_ = {.buffer = element->symbol,
                 .cell = cell_of(element->args, lane),
                 .computed = text(equation.args[side]),
                 .expected = text(equation.args[1 - side])};
    return;
  }
}

Bits Executor::value(const ir::Expr& expr, int lane) {
  ++steps_;
  const Op op = expr.op;
  const std::vector<ir::Expr>& args = expr.args;
  if (op == Op::Read) return load(expr.symbol, offset(expr.symbol, args, lane), lane);
  if (op == Op::Constant && is_float(expr.type)) {
    const auto [entry, is_new] = float_constants_.try_emplace({expr.type, expr.value.get_ui()});
    if (is_new) entry->second = reals_.of_float(ir::float_value(expr.type, expr.value.get_ui()));
    return entry->second;
  }
  if (op == Op::Constant) {
    if (expr.type == Type::Exact && !expr.value.fits_slong_p()) throw Stuck{"a constant needs more than 64 bits"};
    return expr.value < 0 ? static_cast<Bits>(expr.value.get_si()) : expr.value.get_ui();
  }
  if (args.empty()) {
    const size_t axis = expr.value.get_ui();
    if (op == Op::Extent) return storage_[expr.symbol].extents[axis];
    if (op != Op::ThreadIdx)
      return (op == Op::BlockIdx ? block_ : op == Op::BlockDim ? geometry_.block : geometry_.grid)[axis];
    int64_t rest = lane;
    for (size_t before = 0; before < axis; ++before) rest /= geometry_.block[before];
    return rest % geometry_.block[axis];
  }
  if (op == Op::And || op == Op::Or) {
    const Bits left = value(args[0], lane);
    return (left != 0) == (op == Op::And) ? value(args[1], lane) : left;
  }
  if (op == Op::Select) return value(args[value(args[0], lane) != 0 ? 1 : 2], lane);
  if (op == Op::Forall || op == Op::Sum) return bound_operation(expr, lane);
  if (op == Op::Old) {
    const bool outer = std::exchange(reads_old_, true);
    const Bits result = value(args[0], lane);
    reads_old_ = outer;
    return result;
  }
  if (is_float(expr.type)) return real_operation(expr, lane);
  const Bits result = is_float(args[0].type) ? from_real(expr, lane) : machine_operation(expr, lane);
  if (op == Op::Equal && result == 0 && judging_ && !symbolic_) note_equation(expr, lane);
  return result;
}

}  // namespace kv::ensures_bounded
