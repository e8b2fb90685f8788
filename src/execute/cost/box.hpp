// The analysis runs many blocks and iterations at once. A box is a set of them, and a value is an affine function on
// it. A question whose answer varies over the box throws a Split, and whoever owns that axis tries again with the
// pieces.
#pragma once

#include <array>
#include <vector>

#include "execute/interpreter/arithmetic.hpp"

namespace kv::cost {

inline constexpr size_t kAxes = 7;  // the grid's three, then one for each enclosing loop

// start, start + stride, ...
struct Range {
  int64_t start = 0, stride = 1, count = 1;
};

struct Split {
  size_t axis = 0;
  int64_t cut = 0;     // into the first `cut` points and the rest,
  int64_t period = 0;  // or else into the classes of points modulo this
};

// The pieces of a range that are still to do.
class Pieces {
 public:
  explicit Pieces(Range whole) : waiting_{{whole, 1}} {}
  Pieces(const Range& whole, const Split& split) { add(whole, split); }
  bool empty() const { return waiting_.empty(); }
  Range take();
  void add(const Range& range, const Split& split);

 private:
  struct Classes {
    Range range;
    int64_t period = 1, next = 0;
  };
  std::vector<Classes> waiting_;
};

// base + the sum of slope times the position along each axis. A slope is 0 on an axis with one point.
struct Value {
  int64_t base = 0;
  std::array<int64_t, kAxes> slopes{};
  bool known = false;  // otherwise it depends on data, or nothing needs it

  static Value of(int64_t constant) { return {.base = constant, .known = true}; }
  bool constant() const { return slopes == std::array<int64_t, kAxes>{}; }
};

class Box {
 public:
  std::array<Range, kAxes> ranges;

  Integer points() const;
  Value position(size_t axis) const;

  // These take known values.
  int64_t pin(const Value& value) const;
  bool negative(const Value& value) const;
  Value floor_divide(const Value& value, int64_t divisor) const;

  // An operation with one to three operands, of which any may be unknown.
  Value apply(ir::Op op, const interpreter::Operation& operation, const Value& a, const Value& b, const Value& c) const;

 private:
  using Wide = __int128;
  std::pair<Wide, Wide> extremes(const Value& value) const;
  bool moderate(const Value& value, ir::Type type) const;
  Split cut_at_zero(const Value& value) const;
  std::optional<Value> affine(ir::Op op, const Value& a, const Value& b) const;
  std::optional<Value> mask(ir::Op op, const Value& value, int64_t bits) const;
};

// a + factor * b, wrapping.
Value plus(Value a, const Value& b, int64_t factor = 1);

}  // namespace kv::cost
