// The meaning of the IR's operations on known operands. The interpreter keeps its own, as the checker's oracle.
#pragma once

#include <functional>

#include "checker/ir/ir.hpp"

namespace kv::ir {

// The value of the machine integer type that is congruent to `value`.
Integer wrapped(const Integer& value, Type type);

// An operation with a result of `type`, on integers or bools that it evaluates both of. One with a single operand
// ignores `b`. Nothing if it faults, or is of another sort.
std::optional<Integer> integer_result(Op op, Type type, const Integer& a, const Integer& b);

// Evaluates expressions. A bool is 0 or 1, and a float its bit pattern.
class Evaluator {
 public:
  // Thrown where an expression faults, meets a NaN, needs a maths function or a thread, or passes a limit.
  struct Undefined {};
  // Gives a variable or element, whose indices lie inside its extents. It may throw.
  using Reader = std::function<Integer(SymbolId, const std::vector<Integer>& indices)>;

  Evaluator(const Kernel& kernel, Reader reader) : kernel_(kernel), reader_(std::move(reader)) {}

  // All calls together take a million steps at most.
  Integer value(const Expr& expr);

 private:
  Integer read(const Expr& expr);
  bool holds_for_all(const Expr& expr);

  const Kernel& kernel_;
  Reader reader_;
  std::vector<std::pair<SymbolId, Integer>> bound_;
  int steps_ = 0;
};

// Nothing if the expression reads anything, or is undefined.
std::optional<Integer> constant_value(const Kernel& kernel, const Expr& expr);

}  // namespace kv::ir
