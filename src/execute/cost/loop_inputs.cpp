#include "execute/cost/loop_inputs.hpp"

#include <map>

#include "checker/ir/effects.hpp"
#include "execute/interpreter/steering.hpp"

namespace kv::cost {
namespace {

using Symbols = std::set<ir::SymbolId>;

// What each symbol's values come from, with no regard to the order of statements.
struct Origins {
  const ir::Kernel& kernel;
  std::map<ir::SymbolId, Symbols> of_symbol;
  Symbols of_lengths;

  // The conditions around the body read `guards`, and those inside the outermost loop `loop_guards`.
  void follow(const std::vector<ir::Stmt>& body, const Symbols& guards, const Symbols* loop_guards) {
    for (const ir::Stmt& stmt : body) {
      Symbols own;
      for (const ir::Expr& value : stmt.values) own.merge(interpreter::symbols_in(value));
      Symbols all = guards;
      all.insert(own.begin(), own.end());
      follow_accesses(stmt, all);

      const bool loops = stmt.kind == ir::StmtKind::For || stmt.kind == ir::StmtKind::While;
      const bool leaves = stmt.kind == ir::StmtKind::Break || stmt.kind == ir::StmtKind::Return;
      if (loops) of_lengths.insert(own.begin(), own.end());
      if (leaves && loop_guards != nullptr) of_lengths.insert(loop_guards->begin(), loop_guards->end());
      if (loop_guards != nullptr) own.insert(loop_guards->begin(), loop_guards->end());
      const Symbols* inner = loops || loop_guards != nullptr ? &own : nullptr;
      follow(stmt.body, all, inner);
      follow(stmt.otherwise, all, inner);
    }
  }

  void follow_accesses(const ir::Stmt& stmt, Symbols read) {
    for (const ir::Access& access : ir::effects(kernel, stmt).accesses) {
      for (const ir::Expr& index : access.place->indices) read.merge(interpreter::symbols_in(index));
      if (access.use != ir::Use::Write) read.insert(access.place->symbol);
    }
    for (const ir::SymbolId id : ir::written_symbols(kernel, stmt)) of_symbol[id].insert(read.begin(), read.end());
  }
};

}  // namespace

std::set<ir::SymbolId> loop_inputs(const ir::Kernel& kernel, std::set<ir::SymbolId> results) {
  Origins origins{kernel};
  origins.follow(kernel.body, {}, nullptr);
  results.merge(origins.of_lengths);
  Symbols reached;
  while (!results.empty()) {
    const ir::SymbolId id = results.extract(results.begin()).value();
    if (reached.insert(id).second) results.merge(origins.of_symbol[id]);
  }
  std::erase_if(reached, [&](ir::SymbolId id) {
    return kernel.symbols[id].space != ir::Space::Buffer || kernel.symbols[id].direction == ir::Direction::Out;
  });
  return reached;
}

}  // namespace kv::cost
