#include "passes/contents/body.hpp"

#include <utility>

namespace kv::contents {

using ir::Expr;
using ir::StmtKind;

void Body::start_clause(const ir::Span& span, int base) {
  span_ = span;
  base_ = base;
}

Expr Body::introduce(const std::string& name, ir::Space space, ir::Type type) {
  const auto id = static_cast<ir::SymbolId>(kernel_.symbols.size());
  kernel_.symbols.push_back({.name = name, .space = space, .type = type, .span = span_});
  return {.op = ir::Op::Read, .type = type, .symbol = id, .span = span_};
}

std::vector<ir::Stmt> Body::written_by(const Action& action) {
  std::vector<ir::Stmt> inner;
  std::vector<ir::Stmt>* const outer = std::exchange(list_, &inner);
  action();
  list_ = outer;
  return inner;
}

Expr Body::variable(Expr value, const std::string& name) {
  Expr read = introduce(name, ir::Space::Local, value.type);
  list_->push_back({.kind = StmtKind::Declare, .target = place(read), .values = {std::move(value)}, .span = span_});
  return read;
}

void Body::assign(const Expr& variable, Expr value) {
  list_->push_back(rewrite::make_assign(place(variable), std::move(value), span_));
}

void Body::branch(Expr condition, const Action& then, const Action& otherwise) {
  ir::Stmt stmt = rewrite::make_if(std::move(condition), written_by(then), span_);
  stmt.otherwise = written_by(otherwise);
  list_->push_back(std::move(stmt));
}

void Body::loop(const std::string& name, Expr start, Expr end, Expr step,
                const std::function<void(const Expr& counter)>& round) {
  const Expr counter = introduce(name, ir::Space::Counter, start.type);
  std::vector<ir::Stmt> inner = written_by([&] { round(counter); });
  list_->push_back({.kind = StmtKind::For,
                    .target = place(counter),
                    .values = {std::move(start), std::move(end), std::move(step)},
                    .body = std::move(inner),
                    .span = span_});
}

void Body::leave_loop() { list_->push_back({.kind = StmtKind::Break, .span = span_}); }

void Body::demand(Expr condition, Failure failure) {
  if (rewrite::is_constant(condition, 1)) return;
  branch(rewrite::negated(std::move(condition)), [&] {
    list_->push_back({.kind = StmtKind::Atomic,
                      .mode = ir::Mode::AtomicMax,
                      .sources = {{.symbol = flag_, .indices = {constant(ir::Type::I32, 0)}, .span = span_}},
                      .values = {constant(ir::Type::I32, base_ + static_cast<int>(failure))},
                      .span = span_});
    list_->push_back({.kind = StmtKind::Return, .span = span_});
  });
}

}  // namespace kv::contents
