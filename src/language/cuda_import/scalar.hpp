// Scalar expressions of the kernel language, as text, built with the meaning that C++ gives its operators.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::cuda_import {

// A sum of multiples of loop counters, by their numbers. The constant has the number 0.
using Affine = std::map<int, int64_t>;

struct Scalar {
  enum class Form { Choice, Or, And, Bitwise, Comparison, Shift, Sum, Product, Prefix, Call, Name, Literal };

  ir::Type type = ir::Type::I32;
  std::string code = "0";  // with marks
  Form form = Form::Literal;
  Integer low = 0, high = 0;             // an integer or bool lies between these, unless a signed operation overflows
  double real = 0;                       // the value of a float literal
  bool stable = true;                    // no statement can change its value
  bool contractual = true;               // it means the same in a `requires` clause
  std::shared_ptr<const Scalar> origin;  // the same number, before conversions that kept its value
  std::optional<Affine> affine;

  bool is_literal() const { return form == Form::Literal; }
  bool is_atom() const { return form >= Form::Name; }
  bool is(int64_t value) const { return is_literal() && !is_float(type) && low == value; }
  bool fits(ir::Type other) const { return low >= ir::lowest(other) && high <= ir::highest(other); }
};

Scalar literal(ir::Type type, const Integer& value);
Scalar real_literal(ir::Type type, double value);
Scalar variable(ir::Type type, std::string name);  // of any value, and not stable
Scalar renamed(Scalar value, std::string name);    // what `let name = value;` declares

std::string typed(const Scalar& value);  // its code, such that it has its type in any context
ir::Type unsigned_type(int64_t bytes);
ir::Type promoted(ir::Type type);

Scalar convert(const Scalar& value, ir::Type type);
Scalar reinterpret(const Scalar& value, ir::Type type);  // the same bits

// The operands have one type, except for a shift's count.
Scalar binary(std::string_view op, const Scalar& a, const Scalar& b);
Scalar unary(char op, const Scalar& value);
Scalar select(const Scalar& condition, const Scalar& then, const Scalar& otherwise);
Scalar apply_function(const std::string& function, ir::Type result, const std::vector<Scalar>& arguments,
                      const std::vector<std::string>& named = {});

}  // namespace kv::cuda_import
