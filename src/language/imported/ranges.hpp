// Bounds on specifications, to leave out the wrapping and the clauses that say nothing.
#pragma once

#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::imported {

struct Range {
  Integer low, high;
  bool fits(ir::Type type) const { return low >= ir::lowest(type) && high <= ir::highest(type); }
};

class Ranges {
 public:
  void learn(const ir::Expr& condition);  // it holds from now on

  Range of(const ir::Expr& expr) const;
  bool shows(const ir::Expr& condition) const;

  // The Exact value that is congruent to `expr` and lies in the machine type.
  ir::Expr wrapped(const ir::Expr& expr, ir::Type type) const;
  // With each wrapping in it made anew.
  ir::Expr tidied(const ir::Expr& expr) const;

 private:
  Range of_form(const ir::Expr& expr) const;

  std::vector<std::pair<ir::Expr, Range>> known_;
};

// What the expression wraps into a type of at least so many bytes; otherwise, the expression itself.
const ir::Expr& unwrapped(const ir::Expr& expr, int bytes);

}  // namespace kv::imported
