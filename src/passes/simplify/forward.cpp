#include <algorithm>
#include <unordered_map>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/simplify/steps.hpp"

namespace kv::simplify {
namespace {

class Forwarder {
 public:
  Forwarder(const ir::Kernel& kernel, const Faults& faults)
      : kernel_(kernel), faults_(faults), symbols_(kernel.symbols.size()) {
    ir::walk(kernel.body, [&](const Stmt& stmt) {
      for_reads(stmt, [&](SymbolId id) { ++symbols_[id].reads; });
      if (stmt.target) ++symbols_[stmt.target->symbol].writes;
    });
  }

  void list(List& body) {
    Pending pending;
    for (Stmt& stmt : body) {
      // The first is evaluated again and again, the second is a specification, and the third may not read memory.
      if (stmt.kind != StmtKind::While && stmt.kind != StmtKind::Assert && !ir::releases(stmt.ordering)) {
        for_operands(stmt, [&](Expr& operand) { fill(operand, pending, true); });
      }
      const int now = ++time_;
      const SymbolId id = variable_set_by(kernel_, stmt);
      for (const SymbolId written : ir::written_symbols(kernel_, stmt)) symbols_[written].last_write = now;
      list(stmt.body);
      list(stmt.otherwise);
      if (id < 0) last_effect_ = ++time_;
      if (id >= 0 && symbols_[id].reads == 1 && symbols_[id].writes == 1) pending[id] = {&stmt, now};
    }
    std::erase_if(body, [](const Stmt& stmt) { return stmt.kind == StmtKind::Declare && stmt.values.empty(); });
  }

 private:
  struct Uses {
    int reads = 0, writes = 0, last_write = 0;
  };
  struct Definition {
    Stmt* stmt = nullptr;
    int time = 0;
  };
  using Pending = std::unordered_map<SymbolId, Definition>;

  bool can_move(const Definition& definition, bool is_always_evaluated) const {
    constexpr int kMaxNodes = 40;  // more would be hard to read, and could nest too deeply
    const Expr& value = definition.stmt->values[0];
    int nodes = 0;
    bool is_current = true;
    ir::walk(value, [&](const Expr& part) {
      ++nodes;
      is_current = is_current && (part.op != Op::Read || symbols_[part.symbol].last_write < definition.time);
    });
    return is_current && nodes <= kMaxNodes &&
           (!faults_.within(value) || (is_always_evaluated && last_effect_ < definition.time));
  }

  void fill(Expr& expr, const Pending& pending, bool is_always_evaluated) {
    for (Expr& arg : expr.args) fill(arg, pending, is_always_evaluated && (!is_lazy(expr) || &arg == &expr.args[0]));
    const auto found = expr.op == Op::Read ? pending.find(expr.symbol) : pending.end();
    if (found == pending.end() || !can_move(found->second, is_always_evaluated)) return;
    std::vector<Expr>& values = found->second.stmt->values;
    expr = std::move(values[0]);
    values.clear();
  }

  const ir::Kernel& kernel_;
  const Faults& faults_;
  std::vector<Uses> symbols_;
  int time_ = 0, last_effect_ = 0;
};

}  // namespace

void forward_temporaries(ir::Kernel& kernel, const Faults& faults) { Forwarder(kernel, faults).list(kernel.body); }

}  // namespace kv::simplify
