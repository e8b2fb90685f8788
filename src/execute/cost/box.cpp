#include "execute/cost/box.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace kv::cost {
namespace {

using ir::Op;

// Values that vary stay below this, so that sums of a few cannot overflow.
constexpr int64_t kModerate = int64_t{1} << 60;

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
Value truth(bool holds) { return Value::of(holds ? 1 : 0); }

}  // namespace

Range Pieces::take() {
  Classes& top = waiting_.back();
  const Range whole = top.range;
  const int64_t first = top.next++, period = top.period;
  if (top.next == period) waiting_.pop_back();
  return {whole.start + first * whole.stride, whole.stride * period, (whole.count - first + period - 1) / period};
}

void Pieces::add(const Range& range, const Split& split) {
  if (split.period > 0) {
    waiting_.push_back({range, std::min(split.period, range.count)});
    return;
  }
  waiting_.push_back({{range.start + split.cut * range.stride, range.stride, range.count - split.cut}});
  waiting_.push_back({{range.start, range.stride, split.cut}});
}

Value plus(Value a, const Value& b, int64_t factor) {
  const auto add = [&](int64_t& sum, int64_t term) {
    sum =
        static_cast<int64_t>(static_cast<uint64_t>(sum) + static_cast<uint64_t>(term) * static_cast<uint64_t>(factor));
  };
  add(a.base, b.base);
  for (size_t axis = 0; axis < kAxes; ++axis) add(a.slopes[axis], b.slopes[axis]);
  a.known = a.known && b.known;
  return a;
}

Integer Box::points() const {
  Integer product = 1;
  for (const Range& range : ranges) product *= range.count;
  return product;
}

Value Box::position(size_t axis) const {
  Value value = Value::of(ranges[axis].start);
  if (ranges[axis].count > 1) value.slopes[axis] = ranges[axis].stride;
  return value;
}

std::pair<Box::Wide, Box::Wide> Box::extremes(const Value& value) const {
  Wide low = value.base, high = value.base;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    (value.slopes[axis] < 0 ? low : high) += Wide{value.slopes[axis]} * (ranges[axis].count - 1);
  }
  return {low, high};
}

int64_t Box::pin(const Value& value) const {
  for (size_t axis = kAxes; axis-- > 0;) {
    if (value.slopes[axis] != 0) throw Split{.axis = axis, .period = ranges[axis].count};
  }
  return value.base;
}

// For a value that is negative at some points only: cuts off the longest start of its steepest axis that has one sign.
Split Box::cut_at_zero(const Value& value) const {
  size_t steepest = 0;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    if (std::abs(value.slopes[axis]) > std::abs(value.slopes[steepest])) steepest = axis;
  }
  Value first = value;
  const int64_t slope = std::exchange(first.slopes[steepest], 0);
  const auto [low, high] = extremes(first);
  const Wide room = slope > 0 ? -1 - high : low;
  const Wide cut = room < 0 ? 1 : room / std::abs(slope) + 1;
  return {.axis = steepest, .cut = static_cast<int64_t>(std::min<Wide>(cut, ranges[steepest].count - 1))};
}

bool Box::negative(const Value& value) const {
  const auto [low, high] = extremes(value);
  if ((low < 0) != (high < 0)) throw cut_at_zero(value);
  return low < 0;
}

Value Box::floor_divide(const Value& value, int64_t divisor) const {
  Value quotient = Value::of(floor_quotient(value.base, divisor));
  Value rest = Value::of(value.base - quotient.base * divisor);
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const int64_t slope = value.slopes[axis];
    (slope % divisor == 0 ? quotient.slopes[axis] : rest.slopes[axis]) = slope % divisor == 0 ? slope / divisor : slope;
  }
  const auto [low, high] = extremes(rest);
  if (low >= 0 && high < divisor) return quotient;

  // Either the axis is cut wherever the quotient changes, or it is split by the period of the remainder.
  const Split cut = cut_at_zero(low < 0 ? rest : plus(rest, Value::of(-divisor)));
  const int64_t slope = std::abs(rest.slopes[cut.axis]), period = divisor / std::gcd(divisor, slope);
  if (period <= Wide{slope} * ranges[cut.axis].count / divisor + 1) throw Split{.axis = cut.axis, .period = period};
  throw Split{cut};
}

// Whether the value lies well inside 64 bits, and inside the type.
bool Box::moderate(const Value& value, ir::Type type) const {
  const auto [low, high] = extremes(value);
  const int digits = std::min(8 * ir::bytes(type) - (ir::is_signed(type) ? 1 : 0), 60);
  return high < Wide{1} << digits && low >= (ir::is_signed(type) ? -(Wide{1} << digits) : 0);
}

// A constant changes only the low bits, which are the same everywhere once the slopes are multiples of their range.
std::optional<Value> Box::mask(Op op, const Value& value, int64_t bits) const {
  const int64_t unit = int64_t{1} << std::bit_width(static_cast<uint64_t>(bits < 0 ? ~bits : bits));
  if (op == Op::BitAnd && (bits == unit - 1 || bits == -unit)) {
    const Value high = plus(Value::of(0), floor_divide(value, unit), unit);
    return bits < 0 ? high : plus(value, high, -1);
  }
  for (size_t axis = kAxes; axis-- > 0;) {
    const int64_t slope = value.slopes[axis];
    if (slope % unit != 0) throw Split{.axis = axis, .period = unit / std::gcd(unit, slope)};
  }
  const int64_t base = op == Op::BitAnd ? value.base & bits : op == Op::BitOr ? value.base | bits : value.base ^ bits;
  const int64_t factor = op == Op::BitAnd ? (bits < 0 ? 1 : 0) : bits >= 0 ? 1 : op == Op::BitOr ? 0 : -1;
  Value result = plus(Value::of(0), value, factor);
  result.base = base;
  return result;
}

// The exact result for integers, if it is affine.
std::optional<Value> Box::affine(Op op, const Value& a, const Value& b) const {
  const Value zero = Value::of(0);
  const auto less = [&](const Value& x, const Value& y) { return negative(plus(x, y, -1)); };
  const auto scaled = [&](const Value& value, int64_t factor) -> std::optional<Value> {
    const auto [low, high] = extremes(value);
    if (std::max(-low, high) * std::abs(factor) >= kModerate) return std::nullopt;
    return plus(zero, value, factor);
  };
  if (op == Op::Convert) return a;
  if (op == Op::Add || op == Op::WrappingAdd) return plus(a, b);
  if (op == Op::Subtract || op == Op::WrappingSubtract) return plus(a, b, -1);
  if (op == Op::Negate || op == Op::Abs) return op == Op::Negate || negative(a) ? plus(zero, a, -1) : a;
  if (op == Op::BitNot) return plus(Value::of(-1), a, -1);
  if (op == Op::Min || op == Op::Max) return less(a, b) == (op == Op::Min) ? a : b;
  if (op == Op::Less || op == Op::GreaterEqual) return truth(less(a, b) == (op == Op::Less));
  if (op == Op::Greater || op == Op::LessEqual) return truth(less(b, a) == (op == Op::Greater));
  if (op == Op::Equal || op == Op::NotEqual) return truth((less(a, b) || less(b, a)) == (op == Op::NotEqual));
  if (op == Op::Multiply || op == Op::WrappingMultiply) return a.constant() ? scaled(b, a.base) : scaled(a, pin(b));
  if (op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor) {
    return a.constant() ? mask(op, b, a.base) : mask(op, a, pin(b));
  }
  if (op == Op::ShiftLeft || op == Op::ShiftRight) {
    if (pin(b) < 0 || b.base >= 60) return std::nullopt;
    return op == Op::ShiftLeft ? scaled(a, int64_t{1} << b.base) : floor_divide(a, int64_t{1} << b.base);
  }
  if ((op != Op::Divide && op != Op::Remainder && op != Op::CeilDivide) || pin(b) <= 0) return std::nullopt;
  const bool up = op == Op::CeilDivide || negative(a);
  const Value quotient = floor_divide(plus(a, Value::of(up ? b.base - 1 : 0)), b.base);
  return op == Op::Remainder ? plus(a, quotient, -b.base) : quotient;
}

Value Box::apply(Op op, const interpreter::Operation& operation, const Value& a, const Value& b, const Value& c) const {
  if (!a.known || !b.known || !c.known) return {};
  if (!a.constant() || !b.constant()) {
    const bool integers = ir::is_integer(operation.from) && !ir::is_float(operation.type) &&
                          (op != Op::Convert || operation.type != ir::Type::Bool);
    const ir::Type range = ir::is_signed(operation.from) ? ir::Type::I64 : ir::Type::U64;
    if (integers && moderate(a, range) && moderate(b, range)) {
      const std::optional<Value> result = affine(op, a, b);
      if (result && moderate(*result, operation.type)) return *result;
      if (result && ir::is_unsigned(operation.type) && operation.spare >= 32) {
        const int64_t modulus = int64_t{1} << (64 - operation.spare);
        return plus(*result, floor_divide(*result, modulus), -modulus);
      }
    }
  }
  const std::optional<interpreter::Bits> bits = operation.apply(pin(a), pin(b), pin(c));
  return bits ? Value::of(static_cast<int64_t>(*bits)) : Value();
}

}  // namespace kv::cost
