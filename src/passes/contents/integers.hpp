// The exact integers of a specification, in 64 bits. A result is either right, or the thread ends with a failure.
// Operations wrap and are then tested, so that the kernel's proof needs no arithmetic.
#pragma once

#include "passes/contents/body.hpp"

namespace kv::contents {

struct Number {
  ir::Expr code;      // an i64 or u64. It means nothing for a constant that fits neither
  Integer low, high;  // by types alone: the tests that these rule out are not written
};

class Integers {
 public:
  explicit Integers(Body& body) : body_(body) {}

  Number constant(const Integer& value) const;
  Number of_machine(const ir::Expr& code) const;  // from any integer or bool

  Number unary(ir::Op op, const Number& a);
  Number binary(ir::Op op, const Number& a, const Number& b);
  ir::Expr comparison(ir::Op op, const Number& a, const Number& b) const;

  Number as_signed(const Number& a);
  ir::Expr bits(const Number& a) const;  // a u64: the value modulo 2^64
  ir::Expr fitted(const Number& a, ir::Type type);
  void demand_within(const Number& a, const Integer& low, const Integer& high, Failure failure);

 private:
  Number named(ir::Expr code, const Integer& low, const Integer& high);
  Number ring(ir::Op op, const Number& a, const Number& b);
  Number division(ir::Op op, const Number& a, const Number& b);
  Number shift(ir::Op op, const Number& a, const Number& count);

  Body& body_;
};

}  // namespace kv::contents
