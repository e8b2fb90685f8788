#include <algorithm>
#include <map>
#include <unordered_map>

#include "checker/ir/query.hpp"
#include "passes/rewrite/mutator.hpp"
#include "passes/simplify/steps.hpp"

namespace kv::simplify {
namespace {

class Sinker {
 public:
  explicit Sinker(const ir::Kernel& kernel) : kernel_(kernel), mentions_(kernel.symbols.size()) {}

  void run(List& body) {
    number(body, -1, 0);
    const std::set<SymbolId> held = product_registers(kernel_);  // their declarations may not pass a fence
    for (Position& position : positions_) {
      const SymbolId id = local_set_by(kernel_, *position.stmt);
      if (id < 0 || position.stmt->kind != StmtKind::Declare || !is_constant(position.stmt->values[0])) continue;
      if (mentions_[id].first >= 0 && !held.contains(id)) sink(position, id);
    }
    rebuild(body);
  }

 private:
  struct Position {
    Stmt* stmt;
    const List* list;
    int parent, depth;
    bool is_gone = false, declares = false;
    List preceded_by;
  };
  struct Mentions {
    int first = -1, last = -1;
  };

  void number(List& body, int parent, int depth) {
    for (Stmt& stmt : body) {
      const auto self = static_cast<int>(positions_.size());
      positions_.push_back({&stmt, &body, parent, depth});
      const auto note = [&](SymbolId id) {
        if (mentions_[id].first < 0) mentions_[id].first = self;
        mentions_[id].last = self;
      };
      for_reads(stmt, note);
      if (stmt.target && stmt.kind != StmtKind::Declare) note(stmt.target->symbol);
      number(stmt.body, self, depth + 1);
      number(stmt.otherwise, self, depth + 1);
    }
  }

  void sink(Position& declared, SymbolId id) {
    // The first statement that mentions it, in the innermost list that holds all mentions.
    Position *first = &positions_[mentions_[id].first], *last = &positions_[mentions_[id].last];
    while (first->list != last->list) {
      Position*& deeper = first->depth >= last->depth ? first : last;
      deeper = &positions_[deeper->parent];
    }
    if (local_set_by(kernel_, *first->stmt) == id && !reads(first->stmt->values[0], id)) {
      first->declares = true;
    } else {
      // The value may pass from one iteration to the next.
      for (Position* outer = first; outer->list != declared.list;) {
        outer = &positions_[outer->parent];
        if (rewrite::is_loop(*outer->stmt)) first = outer;
      }
      if (first->stmt->mode == ir::Mode::Invariant || first->stmt->mode == ir::Mode::Decreases) return;
      first->preceded_by.push_back(*declared.stmt);
    }
    declared.is_gone = true;
  }

  void rebuild(List& body) {
    List out;
    for (Stmt& stmt : body) {
      Position& position = positions_[next_++];
      rebuild(stmt.body);
      rebuild(stmt.otherwise);
      std::ranges::move(position.preceded_by, std::back_inserter(out));
      if (position.declares) stmt.kind = StmtKind::Declare;
      if (!position.is_gone) out.push_back(std::move(stmt));
    }
    body = std::move(out);
  }

  const ir::Kernel& kernel_;
  std::vector<Position> positions_;
  std::vector<Mentions> mentions_;
  size_t next_ = 0;
};

class Splitter : public rewrite::Mutator {
 public:
  explicit Splitter(ir::Kernel& kernel) : kernel_(kernel) {}

  void run() {
    constexpr int64_t kMaxElements = 64;
    std::set<SymbolId> arrays;
    const auto note = [&](SymbolId id, const std::vector<Expr>& indices) {
      if (arrays.contains(id) && !position(id, indices)) arrays.erase(id);
    };
    ir::walk(kernel_.body, [&](const Stmt& stmt) {
      for_operands(stmt, [&](const Expr& operand) {
        ir::walk(operand, [&](const Expr& part) { note(part.symbol, part.args); });
      });
      for (const ir::Place& source : stmt.sources) arrays.erase(source.symbol);
      if (!stmt.target) return;
      const SymbolId id = stmt.target->symbol;
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (stmt.kind == StmtKind::Assign && stmt.target->width == 1) return note(id, stmt.target->indices);
      arrays.erase(id);
      if (stmt.kind == StmtKind::Declare && is_constant(stmt.values[0]) && !symbol.shape.empty() && !symbol.fragment &&
          !ir::is_float(symbol.type) && ir::element_count(symbol) <= kMaxElements) {
        arrays.insert(id);
      }
    });
    if (arrays.empty()) return;
    for (const SymbolId id : arrays) {
      const ir::Symbol array = kernel_.symbols[id];
      first_[id] = static_cast<SymbolId>(kernel_.symbols.size());
      for (int64_t i = 0; i < ir::element_count(array); ++i) {
        add_symbol(kernel_, array.name + "_" + std::to_string(i), ir::Space::Local, array.type, array.span);
      }
    }
    kernel_.body = list(kernel_.body);
  }

  Expr expr(const Expr& old) override {
    return first_.contains(old.symbol) ? read_of(kernel_, element(old.symbol, old.args), old.span) : Mutator::expr(old);
  }

  ir::Place place(const ir::Place& old) override {
    if (!first_.contains(old.symbol)) return Mutator::place(old);
    return {.symbol = element(old.symbol, old.indices), .span = old.span};
  }

  List list(const List& old) override {
    List out;
    for (const Stmt& each : old) {
      if (each.kind != StmtKind::Declare || !first_.contains(each.target->symbol)) {
        out.push_back(stmt(each));
        continue;
      }
      for (int i = 0; i < each.target->width; ++i) {
        out.push_back(declaration(first_.at(each.target->symbol) + i, each.values[0], each.span));
      }
    }
    return out;
  }

 private:
  std::optional<int> position(SymbolId id, const std::vector<Expr>& indices) const {
    const std::vector<Expr>& shape = kernel_.symbols[id].shape;
    Integer flat = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      if (!is_constant(indices[i]) || indices[i].value < 0 || indices[i].value >= shape[i].value) return std::nullopt;
      flat = flat * shape[i].value + indices[i].value;
    }
    return static_cast<int>(flat.get_si());
  }

  SymbolId element(SymbolId id, const std::vector<Expr>& indices) const {
    return first_.at(id) + position(id, indices).value_or(0);
  }

  ir::Kernel& kernel_;
  std::map<SymbolId, SymbolId> first_;
};

}  // namespace

void sink_declarations(ir::Kernel& kernel) { Sinker(kernel).run(kernel.body); }
void split_arrays(ir::Kernel& kernel) { Splitter(kernel).run(); }

}  // namespace kv::simplify
