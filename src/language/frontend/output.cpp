#include "language/frontend/output.hpp"

#include <fmt/core.h>

#include <iterator>
#include <set>
#include <span>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/errors.hpp"

namespace kv::frontend {

void Output::emit(ir::Stmt stmt) {
  budget_.charge(1, stmt.span);
  list_->push_back(std::move(stmt));
}

void Output::retract_barrier(const ir::Span& span) {
  if (!list_->empty() && list_->back().kind == ir::StmtKind::Sync && list_->back().span == span) list_->pop_back();
}

Stmts Output::collect(const std::function<void()>& step, Stmts start) {
  const Override inside(list_, &start);
  step();
  return start;
}

ir::SymbolId Output::add_symbol(ir::Symbol added) {
  budget_.charge(1 + std::ssize(added.shape), added.span);
  kernel_.symbols.push_back(std::move(added));
  return static_cast<ir::SymbolId>(kernel_.symbols.size()) - 1;
}

ir::Expr Output::read(const ir::Place& place) const {
  return {ir::Op::Read, symbol(place.symbol).type, place.indices, 0, place.symbol, place.span};
}

Value Output::local_value(ir::SymbolId id, const ir::Span& span) const {
  Value result{.expr = read({.symbol = id, .span = span}), .temporary = true};
  for (const ir::Expr& extent : symbol(id).shape) result.shape.push_back(extent.value.get_si());
  if (!result.shape.empty()) result.array = {id, {}, static_cast<int>(ir::element_count(symbol(id))), span};
  return result;
}

ir::Place Output::declare(ir::Symbol local, ir::Expr fill, const ir::Span& span) {
  ir::Place whole{.width = static_cast<int>(ir::element_count(local)), .span = local.span};
  whole.symbol = add_symbol(std::move(local));
  emit({.kind = ir::StmtKind::Declare, .target = whole, .values = list_of<ir::Expr>(std::move(fill)), .span = span});
  return whole;
}

ir::Place Output::hold(Value value, const syntax::Name& name, const ir::Span& span) {
  if (value.temporary) {
    ir::Symbol& adopted = kernel_.symbols[value.expr.symbol];
    adopted.name = name.text;
    adopted.span = name.span;
    return {value.expr.symbol, {}, static_cast<int>(ir::element_count(adopted)), name.span};
  }
  if (!value.array) {
    ir::Expr initial = types_.settle(std::move(value));
    const ir::Type type = initial.type;
    return declare({.name = name.text, .type = type, .span = name.span}, std::move(initial), span);
  }
  ir::Symbol local{.name = name.text, .type = value.type(), .span = name.span};
  for (const int64_t extent : value.shape) local.shape.push_back(constant(ir::Type::Exact, extent, name.span));
  ir::Place whole = declare(std::move(local), constant(value.type(), 0, span), span);
  emit({.kind = ir::StmtKind::Move, .target = whole, .sources = {std::move(*value.array)}, .span = span});
  return whole;
}

ir::Place Output::keep(Value value, const syntax::Name& name, const ir::Span& span) {
  const bool is_plain = !value.array && !value.temporary;
  ir::Place place = hold(std::move(value), name, span);
  if (is_plain) ranges_.fix(place.symbol, list_->back().values[0]);
  return place;
}

void Output::store(ir::Place target, std::vector<int64_t> shape, Value value, const ir::Span& span) {
  const ir::Type type = symbol(target.symbol).type;
  if (!value.array && (target.width == 1 || !ir::is_memory(symbol(target.symbol)))) {
    return emit(make_assign(std::move(target), types_.coerce(std::move(value), type), span));
  }
  if (!value.array) {
    ir::Symbol local{
        .name = "filled", .type = type, .shape = {constant(ir::Type::Exact, target.width, span)}, .span = span};
    value = local_value(declare(std::move(local), types_.coerce(std::move(value), type), span).symbol, span);
  }
  if (const std::optional<ir::Fragment>& fragment = symbol(target.symbol).fragment) {
    if (!shape.empty()) fail(span, "only a scalar can be assigned to an array of fragments, which it fills");
    shape = {fragment->elements(type)};
  }
  if (value.type() != type || value.shape != shape) {
    const bool cell = shape.empty() && value.type() == type;
    fail(
        value.expr.span,
        fmt::format("expected {}, found {}", type_text(Value{.expr = {.type = type}, .shape = shape}),
                    type_text(value)),
        cell ? "to write several neighbours, give a width, as in `A[i +: 4]`" : "arrays convert one element at a time");
  }
  if (!value.array) return;
  // A fragment is exchanged only with a per-thread array.
  const ir::Symbol &to = symbol(target.symbol), &from = symbol(value.array->symbol);
  const bool is_direct = to.fragment ? !from.fragment && !ir::is_memory(from) : !from.fragment || !ir::is_memory(to);
  ir::Place source = is_direct ? std::move(*value.array) : hold(std::move(value), {"elements", span}, span);
  emit({.kind = ir::StmtKind::Move, .target = std::move(target), .sources = {std::move(source)}, .span = span});
}

Value Output::result_of(ir::Stmt stmt, const std::string& name, ir::Type type) {
  const ir::Span span = stmt.span;
  const ir::Place target = declare({.name = name, .type = type, .span = span}, constant(type, 0, span), span);
  stmt.target = target;
  emit(std::move(stmt));
  return local_value(target.symbol, span);
}

ir::Expr Output::frozen(ir::Expr expr, const std::string& name) {
  const bool variable = expr.op == ir::Op::Read && symbol(expr.symbol).space == ir::Space::Local;
  if (types_.exact() || (expr.args.empty() && !variable)) return expr;
  const ir::Span span = expr.span;
  return read(keep({std::move(expr)}, {name, span}, span));
}

void Output::walk_from(size_t position, const std::function<void(const ir::Stmt&)>& visit) const {
  for (const ir::Stmt& stmt : std::span(*list_).subspan(position)) {
    visit(stmt);
    ir::walk(stmt.body, visit);
    ir::walk(stmt.otherwise, visit);
  }
}

bool Output::disturbed(const ir::Expr& expr, size_t position) const {
  if (position == list_->size()) return false;
  std::set<ir::SymbolId> written;
  bool orders = false;
  walk_from(position, [&](const ir::Stmt& stmt) {
    for (const ir::SymbolId id : ir::written_symbols(kernel_, stmt)) written.insert(id);
    const ir::Effects effects = ir::effects(kernel_, stmt);
    orders = orders || effects.orders || effects.ordering != ir::Ordering::Relaxed ||
             effects.copies == ir::Copies::Wait || stmt.kind >= ir::StmtKind::InitBarrier;
  });
  bool found = false;
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.op != ir::Op::Read) return;
    const ir::Symbol& source = kernel_.symbols[part.symbol];
    const bool shared = source.space == ir::Space::Slot || source.direction != ir::Direction::In;
    found = found || written.contains(part.symbol) || (orders && shared);
  });
  return found;
}

// Whether a thread may never get past the statements from `position` on, or gets past only with something established.
bool Output::may_stall(size_t position) const {
  bool found = false;
  walk_from(position, [&](const ir::Stmt& stmt) {
    found = found || stmt.kind == ir::StmtKind::While || stmt.kind == ir::StmtKind::Assert ||
            ir::effects(kernel_, stmt).team.scope != ir::Scope::Thread;
  });
  return found;
}

void Output::protect(Value& value, size_t position) {
  if (position == list_->size()) return;
  const ir::Expr computed = value.array ? read(*value.array) : value.expr;
  // Ranges know neither the width of a vector nor the type that a flexible value gets later.
  const auto may_fault = [&] {
    return value.flexible || value.array ? !computed.args.empty() : ranges_.may_fault(computed);
  };
  if (!disturbed(computed, position) && !(may_stall(position) && may_fault())) return;
  const ir::Span span = value.expr.span;
  Stmts saving = collect([&] {
    if (value.flexible) {
      value = types_.defer(std::move(value), declare({.name = "saved", .span = span}, {.span = span}, span).symbol);
    } else {
      value = local_value(keep(std::move(value), {"saved", span}, span).symbol, span);
    }
  });
  list_->insert(list_->begin() + static_cast<std::ptrdiff_t>(position), std::make_move_iterator(saving.begin()),
                std::make_move_iterator(saving.end()));
}

void Output::protect(std::vector<ir::Expr>& exprs, size_t position) {
  for (size_t i = exprs.size(); i-- > 0;) {
    Value each{std::move(exprs[i])};
    protect(each, position);
    exprs[i] = std::move(each.expr);
  }
}

}  // namespace kv::frontend
