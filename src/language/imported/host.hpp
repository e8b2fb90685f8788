// One launch of the host's, put on the symbols of the kernel.
#pragma once

#include "language/imported/ranges.hpp"
#include "language/imported/specifications.hpp"
#include "language/imported/tensor_maps.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::imported {

// Clauses in which each divisor and shift is in range by the time it is evaluated, and that are not evidently true.
class Premises {
 public:
  void add(const ir::Expr& condition, const ir::Span& span);
  void add_within(const ir::Expr& value, const Integer& low, const Integer& high, const ir::Span& span);
  void add_operands_of(const ir::Expr& expr, const ir::Span& span);

  std::vector<ir::Expr> conditions;
  Ranges ranges;
};

struct Host {
  ir::Span site;
  Premises path;  // what the arguments are, and the conditions on the way
  std::vector<ir::Expr> defined;
  Dimensions grid, block;
  ir::Expr shared_bytes;
  int64_t allowed_shared_bytes = 0;
  std::map<ir::SymbolId, lifted::HostPointer> pointers;  // by buffer
  std::map<ir::SymbolId, HostMap> maps;
  std::optional<std::array<int64_t, 3>> cluster;
  std::map<ir::SymbolId, std::set<Integer>> floats;  // as in lifted::Launch

  std::map<ir::SymbolId, ir::Expr> arguments;  // the value of each that is no unknown of its own
  // Scalars that rest on an unknown that is not Given, that is Computed or Lost, and that is Lost.
  std::set<ir::SymbolId> unfollowed, computed, lost;
  // What the operations behind its conditions demand, and a path that holds even where they overflow.
  std::vector<ir::Expr> tested;
  Premises wary_path;
};

// `kernel` has the symbols of the lifted kernel, and gets a scalar for each unknown that is no argument of its own.
Host adopt(const lifted::Launch& launch, const lifted::Kernel& lifted, ir::Kernel& kernel);

// Drops the conditions that nothing links to a symbol of `wanted`.
void keep_linked(std::vector<ir::Expr>& conditions, std::set<ir::SymbolId>& wanted);

}  // namespace kv::imported
