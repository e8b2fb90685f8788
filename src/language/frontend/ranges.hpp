// Which expressions are plainly safe, so that the code around them can stay simple. No proof rests on this.
#pragma once

#include <map>
#include <optional>

#include "checker/ir/ir.hpp"

namespace kv::frontend {

// Both ends are included.
struct Interval {
  Integer low, high;
};

class Ranges {
 public:
  explicit Ranges(const ir::Kernel& kernel) : kernel_(kernel) {}

  // For an expression of a machine integer type.
  Interval of(const ir::Expr& expr) const;

  // Reading memory always may.
  bool may_fault(const ir::Expr& expr) const { return facts(expr).may_fault; }

  // The variable keeps this value, or stays within this interval, for all of its life.
  void fix(ir::SymbolId variable, const ir::Expr& value);
  void confine(ir::SymbolId variable, Interval interval) { known_[variable] = std::move(interval); }

 private:
  struct Facts {
    std::optional<Interval> values;  // none for a float or bool, or an exact integer without bounds
    bool may_fault = false;
  };

  Facts facts(const ir::Expr& expr) const;
  std::optional<Interval> leaf(const ir::Expr& expr) const;
  Integer at_most(const ir::Expr& extent, int64_t limit) const;

  const ir::Kernel& kernel_;
  std::map<ir::SymbolId, Interval> known_;
  mutable std::map<const ir::Expr*, Integer> extents_;  // at_most() of the kernel's own, which can be large
};

}  // namespace kv::frontend
