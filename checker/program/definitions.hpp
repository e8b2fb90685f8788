// What the clauses of a program's kernels say of the floats that its launches leave.
#pragma once

#include <set>

#include "checker/ir/program.hpp"

namespace kv::program {

// `forall ...: element == value`, for an element of floats whose indices name each of the variables.
struct Definition {
  std::vector<const ir::Expr*> binders;
  const ir::Expr* element = nullptr;
  const ir::Expr* value = nullptr;

  size_t dimension_of(const ir::Expr& binder) const;  // the first whose index is its variable, or the rank
};
std::vector<Definition> definitions(const ir::Kernel& kernel, ir::SymbolId buffer);

// A kernel's clauses take its inputs to be finite, but a launch may leave an infinity or a NaN for the next.
class Finiteness {
 public:
  explicit Finiteness(const Program& program) : program_(program) {}

  bool has_finite_inputs(size_t launch);
  bool leaves_finite(ir::SymbolId buffer, size_t writer);

  std::set<size_t> used;  // the kernels whose clauses the answers rely on

 private:
  const Program& program_;
  std::map<size_t, bool> answers_;  // by launch
};

}  // namespace kv::program
