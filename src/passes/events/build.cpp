#include "passes/events/build.hpp"

#include <map>
#include <utility>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::events {
namespace {

using ir::StmtKind;

Kind kind_of(const ir::Access& access) {
  if (access.use == ir::Use::Inspect) return Kind::Materialize;
  if (access.use == ir::Use::Atomic) return Kind::Atomic;
  if (access.agent == ir::Agent::Engine) return access.use == ir::Use::Read ? Kind::CopyRead : Kind::CopyWrite;
  return access.use == ir::Use::Read ? Kind::Read : Kind::Write;
}

class Builder {
 public:
  Builder(const ir::Kernel& kernel, Graph::Detail detail, std::vector<Event>& events, std::vector<Edge>& edges)
      : kernel_(kernel), detail_(detail), events_(events), edges_(edges) {}

  void run() {
    add({.kind = Kind::Entry, .span = kernel_.span});
    list(kernel_.body);
    merge(returns_);
    add({.kind = Kind::Exit});
  }

 private:
  // Edges that have left an event and wait for the next one.
  using Loose = std::vector<Edge>;
  struct Jumps {
    Loose breaks, continues;
  };

  void merge(const Loose& more) { loose_.insert(loose_.end(), more.begin(), more.end()); }

  void connect(EventId to, bool back) {
    for (const Edge& edge : loose_) edges_.push_back({edge.from, to, back, edge.outcome, edge.jump});
    loose_.clear();
  }

  EventId add(const Event& event) {
    const EventId id = events_.size();
    events_.push_back(event);
    connect(id, false);
    loose_.push_back({.from = id});
    return id;
  }

  EventId add(Kind kind, const ir::Stmt& stmt, ir::SymbolId symbol = -1) {
    return add({kind, &stmt, symbol, stmt.span});
  }

  void jump(Loose& to, const ir::Stmt& stmt) {
    for (const Edge& edge : loose_) to.push_back({.from = edge.from, .outcome = edge.outcome, .jump = &stmt});
    loose_.clear();
  }

  void reads(const ir::Stmt& stmt, const std::vector<ir::Expr>& operands) {
    for (const ir::Expr& operand : operands) {
      reads(stmt, operand.args);
      if (operand.op != ir::Op::Read || !ir::is_memory(kernel_.symbols[operand.symbol])) continue;
      add({.kind = Kind::Read, .stmt = &stmt, .symbol = operand.symbol, .span = operand.span, .operand = &operand});
    }
  }

  void own_effects(const ir::Stmt& stmt) {
    reads(stmt, stmt.values);
    for (const ir::Place& source : stmt.sources) reads(stmt, source.indices);
    if (stmt.target) reads(stmt, stmt.target->indices);
    const ir::Effects effects = ir::effects(kernel_, stmt);
    if (effects.team.scope != ir::Scope::Thread && !effects.orders) add(Kind::Collective, stmt);
    for (const ir::Access& access : effects.accesses) {
      const ir::Place& place = *access.place;
      if (!ir::is_memory(kernel_.symbols[place.symbol])) continue;
      add({kind_of(access), &stmt, place.symbol, place.span.line > 0 ? place.span : stmt.span, nullptr, &place});
    }
    if (effects.copies != ir::Copies::Untouched)
      add(effects.copies == ir::Copies::Commit ? Kind::Commit : Kind::Wait, stmt);
    if (effects.orders) add(effects.team.scope == ir::Scope::Block ? Kind::Sync : Kind::WarpSync, stmt);
  }

  void list(const std::vector<ir::Stmt>& body) {
    std::map<ir::SymbolId, const ir::Stmt*> alive;
    for (const ir::Stmt& stmt : body) {
      if (detail_ == Graph::Detail::Statements) add(Kind::Before, stmt);
      statement(stmt);
      if (detail_ == Graph::Detail::Statements) add(Kind::After, stmt);
      if (stmt.kind == StmtKind::Allocate) alive[stmt.target->symbol] = &stmt;
      if (stmt.kind == StmtKind::Free) alive.erase(stmt.target->symbol);
    }
    for (const auto& [slot, stmt] : alive) add({Kind::Free, stmt, slot});
  }

  // A `while` evaluates its condition again in each iteration, so it goes back to the first of those reads.
  void loop(const ir::Stmt& stmt, EventId first) {
    const EventId head = add(Kind::Loop, stmt);
    loops_.emplace_back();
    list(stmt.body);
    merge(loops_.back().continues);
    connect(stmt.kind == StmtKind::While ? first : head, true);
    loose_ = {{.from = head, .outcome = Outcome::Done}};
    merge(loops_.back().breaks);
    loops_.pop_back();
  }

  void branch(const ir::Stmt& stmt) {
    const EventId fork = add(Kind::Branch, stmt);
    loose_ = {{.from = fork, .outcome = Outcome::Yes}};
    list(stmt.body);
    const Loose taken = std::exchange(loose_, {{.from = fork, .outcome = Outcome::No}});
    list(stmt.otherwise);
    merge(taken);
  }

  void statement(const ir::Stmt& stmt) {
    const EventId first = events_.size();
    own_effects(stmt);
    switch (stmt.kind) {
      case StmtKind::Block: list(stmt.body); break;
      case StmtKind::If: branch(stmt); break;
      case StmtKind::For:
      case StmtKind::While: loop(stmt, first); break;
      case StmtKind::Break: jump(loops_.back().breaks, stmt); break;
      case StmtKind::Continue: jump(loops_.back().continues, stmt); break;
      case StmtKind::Return: jump(returns_, stmt); break;
      case StmtKind::Allocate: add(Kind::Allocate, stmt, stmt.target->symbol); break;
      case StmtKind::Free: add(Kind::Free, stmt, stmt.target->symbol); break;
      default: break;
    }
  }

  const ir::Kernel& kernel_;
  Graph::Detail detail_;
  std::vector<Event>& events_;
  std::vector<Edge>& edges_;
  Loose loose_, returns_;
  std::vector<Jumps> loops_;
};

}  // namespace

void build(const ir::Kernel& kernel, Graph::Detail detail, std::vector<Event>& events, std::vector<Edge>& edges) {
  Builder(kernel, detail, events, edges).run();
}

}  // namespace kv::events
