// Builds the symbols, statements and expressions of a kernel.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::importer {

ir::Type integer_type(int64_t bytes, bool is_signed);

class Writer {
 public:
  using Statements = std::vector<ir::Stmt>;

  std::vector<ir::Symbol> symbols;
  Statements statements;  // the list that is being written
  ir::Span here;

  // An argument or slot gets a name of its own. A local is only assigned: declare_locals() adds its Declare.
  ir::SymbolId add(ir::Symbol symbol);
  ir::SymbolId local(const std::string& name, ir::Type type, const std::vector<int64_t>& shape = {});

  ir::Expr constant(ir::Type type, const Integer& value) const;  // an integer wraps
  ir::Expr truth(bool value) const { return constant(ir::Type::Bool, value ? 1 : 0); }
  ir::Expr wide(int64_t value) const { return constant(ir::Type::I64, value); }
  ir::Expr read(ir::SymbolId symbol, std::vector<ir::Expr> indices = {}) const;
  ir::Place place(ir::SymbolId symbol, std::vector<ir::Expr> indices = {}, int64_t width = 1) const;
  ir::Place whole(ir::SymbolId local) const;

  template <class... Operands>
  ir::Expr make(ir::Op op, ir::Type type, Operands&&... operands) const {
    return rewrite::make(op, type, here, std::forward<Operands>(operands)...);
  }
  ir::Expr binary(ir::Op op, ir::Expr a, ir::Expr b) const;  // of the type of `a`, or a bool for a comparison
  ir::Expr negation(ir::Expr condition) const;
  ir::Expr math(std::string_view name, ir::Type type, std::vector<ir::Expr> operands) const;
  ir::Expr convert(ir::Expr value, ir::Type type) const { return make(ir::Op::Convert, type, std::move(value)); }
  // The same bits. A bool counts as a byte, of which only the lowest bit is read.
  ir::Expr cast(ir::Expr value, ir::Type type) const;
  ir::Expr with_sign(ir::Expr value, bool is_signed) const;

  void emit(ir::Stmt stmt);
  void assign(ir::SymbolId local, ir::Expr value);  // fills an array
  // Evaluates it here and now, unless it is a constant or a variable.
  ir::Expr bind(ir::Expr value, const std::string& name);
  Statements nested(const std::function<void()>& write);
  void branch(ir::Expr condition, Statements body, Statements otherwise = {});

 private:
  std::set<std::string> names_;
};

// Declares each local in the innermost list that holds all its uses, and drops those that have none.
// Gives the new id of each old one.
std::vector<ir::SymbolId> declare_locals(ir::Kernel& kernel);

}  // namespace kv::importer
