// The operations on machine types.
#pragma once

#include <optional>
#include <span>

#include "execute/interpreter/lanes.hpp"

namespace kv::interpreter {

using Operands = std::array<Column, 3>;

struct Operation {
  // Gives the first lane whose result is undefined, or -1. Such a result wraps, or is 0.
  int (*loop)(const Operation&, const Operands&, Bits* results, std::span<const Lane>) = nullptr;
  ir::Type type = ir::Type::I32, from = ir::Type::I32;  // of the result, and of the first operand
  int spare = 0;                                        // the bits of a Bits that the result's type does not use
  double (*math)(double, double, double) = nullptr;

  int operator()(const Operands& operands, Bits* results, std::span<const Lane> lanes) const {
    return loop(*this, operands, results, lanes);
  }
  std::optional<Bits> apply(Bits a, Bits b = 0, Bits c = 0) const;
};

// For an operation that evaluates all of its operands, none of which is Exact.
Operation operation_for(ir::Op op, ir::Type type, ir::Type from);
Operation operation_for(const ir::Expr& expr);

// Why `expr` has no value for these operands: "`i * n` overflows i32: 65536 * 65536".
std::string undefined_text(const ir::Kernel& kernel, const ir::Expr& expr, const Integer& a, const Integer& b);

}  // namespace kv::interpreter
