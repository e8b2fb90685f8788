#include <algorithm>
#include <map>

#include "checker/ir/query.hpp"
#include "importer/lift/writer.hpp"
#include "language/lifted/renumbering.hpp"

namespace kv::importer {
namespace {

using Statements = Writer::Statements;

class Scopes {
 public:
  explicit Scopes(ir::Kernel& kernel) : kernel_(kernel), homes_(kernel.symbols.size()) {
    find(kernel.body);
    for (ir::SymbolId id = 0; id < std::ssize(homes_); ++id) {
      if (!homes_[id].empty()) needed_[homes_[id].back()].push_back(id);
    }
    declare(kernel.body);
  }

  bool is_used(ir::SymbolId id) const { return !homes_[id].empty(); }

 private:
  using Position = std::pair<const Statements*, size_t>;

  // A home is the way to the first use, cut after the last list that all uses share.
  void use(ir::SymbolId id) {
    if (kernel_.symbols[id].space != ir::Space::Local) return;
    std::vector<Position>& home = homes_[id];
    if (home.empty()) home = way_;
    home.erase(std::ranges::mismatch(home, way_, {}, &Position::first, &Position::first).in1, home.end());
  }

  void use(const std::vector<ir::Expr>& values) {
    for (const ir::Expr& value : values) {
      if (value.symbol >= 0) use(value.symbol);
      use(value.args);
    }
  }

  void use(const ir::Place& place) {
    use(place.symbol);
    use(place.indices);
  }

  void find(const Statements& list) {
    way_.emplace_back(&list, 0);
    for (const ir::Stmt& stmt : list) {
      if (stmt.target) use(*stmt.target);
      for (const ir::Place& source : stmt.sources) use(source);
      use(stmt.values);
      find(stmt.body);
      find(stmt.otherwise);
      ++way_.back().second;
    }
    way_.pop_back();
  }

  void declare(Statements& list) {
    Statements declared;
    for (size_t i = 0; i < list.size(); ++i) {
      ir::Stmt& stmt = list[i];
      declare(stmt.body);
      declare(stmt.otherwise);
      for (const ir::SymbolId id : needed_[{&list, i}]) {
        if (stmt.kind == ir::StmtKind::Assign && stmt.target->symbol == id && stmt.target->indices.empty()) {
          stmt.kind = ir::StmtKind::Declare;
          continue;
        }
        const ir::Symbol& symbol = kernel_.symbols[id];
        declared.push_back({.kind = ir::StmtKind::Declare,
                            .target = ir::Place{id, {}, static_cast<int>(ir::element_count(symbol)), stmt.span},
                            .values = {rewrite::constant(symbol.type, 0, stmt.span)},
                            .span = stmt.span});
      }
      declared.push_back(std::move(stmt));
    }
    list = std::move(declared);
  }

  ir::Kernel& kernel_;
  std::vector<Position> way_;
  std::vector<std::vector<Position>> homes_;
  std::map<Position, std::vector<ir::SymbolId>> needed_;
};

}  // namespace

std::vector<ir::SymbolId> declare_locals(ir::Kernel& kernel) {
  const Scopes scopes(kernel);
  lifted::Renumbering renumbering(kernel.symbols, [&](ir::SymbolId id) {
    return kernel.symbols[id].space != ir::Space::Local || scopes.is_used(id);
  });
  kernel.body = renumbering.list(kernel.body);
  return renumbering.ids();
}

}  // namespace kv::importer
