// A lifted kernel with its contract and one launch on its symbols, before they constrain it.
#pragma once

#include "language/imported/assumptions.hpp"
#include "language/imported/contract.hpp"
#include "language/imported/host.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::imported {

struct Frame {
  Frame(const Kernel& imported, const lifted::Launch* launch);  // it has no obstacle

  // Those of the comment, or else of the host. One of the two gives them.
  const Dimensions& grid() const { return contract.grid ? *contract.grid : host.value().grid; }
  const Dimensions& block() const { return contract.block ? *contract.block : host.value().block; }
  ir::Expr in_launch(const ir::Expr& expr) const { return imported::in_launch(expr, grid(), block()); }

  bool checks(Property property) const { return source.options.checks(property); }
  const lifted::Origin* origin(ir::SymbolId id) const;
  std::optional<ir::Expr> stated_bytes(ir::SymbolId buffer) const;
  bool is_in_clause(ir::SymbolId buffer) const;
  ir::SymbolId dynamic_slot() const;  // or -1
  // The buffers that are used, in one list for each allocation of the host's.
  std::vector<std::vector<ir::SymbolId>> allocations() const;

  // That the host has no overflow, and that CUDA accepts the launch.
  void assume_it_runs(Premises& premises) const;
  // The comment's `requires`, the `__requires` on arguments, and what the launch makes the sizes.
  std::vector<ir::Clause> requirements() const;
  std::set<ir::Span> contract_places() const;
  // Whether the launch settles each size that the expression reads.
  bool is_settled(const ir::Expr& expr) const;

  const Kernel& source;
  ir::Kernel kernel;
  Contract contract;  // --grid and --block stand in it, and in `host`
  Hoisted hoisted;
  std::optional<Host> host;
  std::set<ir::SymbolId> used, written;
  std::map<ir::SymbolId, TensorMap> maps;  // those that the kernel has been given: the contract's, or else the host's

 private:
  void tie_sizes();

  std::vector<ir::Clause> ties_;
  std::set<ir::SymbolId> settled_;
};

}  // namespace kv::imported
