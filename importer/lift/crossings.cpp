#include "importer/lift/crossings.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::importer {
namespace {

class Dependence {
 public:
  Dependence(const ir::Kernel& kernel, const std::map<ir::SymbolId, ir::SymbolId>& owners)
      : kernel_(kernel), addresses_(kernel.symbols.size()) {
    for (const auto& [argument, owner] : owners) addresses_[argument] = {owner};
    while (std::exchange(has_grown_, false)) ir::walk(kernel.body, [&](const ir::Stmt& stmt) { follow(stmt); });
  }

  std::optional<ir::Span> crossing;

 private:
  using Owners = std::set<ir::SymbolId>;

  static bool keeps_low_bits(const ir::Expr& expr) {
    constexpr int kLargestAlignment = 1024;
    return (expr.op == ir::Op::BitAnd || expr.op == ir::Op::Remainder) && expr.args[1].op == ir::Op::Constant &&
           expr.args[1].value >= 0 && expr.args[1].value <= kLargestAlignment;
  }

  Owners of(const ir::Expr& expr) {
    if (expr.op == ir::Op::Read) return of(expr.symbol, expr.args, expr.span);
    Owners all;
    for (const ir::Expr& operand : expr.args) all.merge(of(operand));
    return expr.type == ir::Type::Bool || keeps_low_bits(expr) ? Owners{} : all;
  }

  Owners of(ir::SymbolId symbol, const std::vector<ir::Expr>& indices, const ir::Span& span) {
    for (const ir::Expr& index : indices) {
      if (std::ranges::any_of(of(index), [&](ir::SymbolId owner) { return owner != symbol; })) crossing = span;
    }
    return addresses_[symbol];
  }

  void follow(const ir::Stmt& stmt) {
    Owners all;
    for (const ir::Expr& value : stmt.values) all.merge(of(value));
    for (const ir::Place& source : stmt.sources) all.merge(of(source.symbol, source.indices, source.span));
    if (stmt.target) of(stmt.target->symbol, stmt.target->indices, stmt.target->span);
    for (const ir::SymbolId written : ir::written_symbols(kernel_, stmt)) {
      for (const ir::SymbolId owner : all) has_grown_ = addresses_[written].insert(owner).second || has_grown_;
    }
  }

  const ir::Kernel& kernel_;
  std::vector<Owners> addresses_;  // by symbol: whose addresses its values depend on
  bool has_grown_ = true;
};

}  // namespace

std::optional<ir::Span> find_crossing(const ir::Kernel& kernel, const std::map<ir::SymbolId, ir::SymbolId>& owners) {
  return owners.empty() ? std::nullopt : Dependence(kernel, owners).crossing;
}

}  // namespace kv::importer
