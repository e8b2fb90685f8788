#include <algorithm>
#include <iterator>
#include <set>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {

// A name with as many indices as are written; of a slice, its first element.
Binding Lowering::reference(const syntax::Expr& expr) {
  using Kind = syntax::ExprKind;
  if (expr.kind != Kind::Name && expr.kind != Kind::Index && expr.kind != Kind::Slice) {
    fail(expr.span, "expected a variable, or an element of an array, slot or buffer");
  }
  const Binding* found = find(expr.name);
  if (found == nullptr) fail_unknown(expr.name, {});
  const std::string& name = expr.name.text;
  if (found->kind != Binding::Kind::Storage) {
    if (expr.kind != Kind::Name) fail(expr.name.span, fmt::format("`{}` is not an array", name));
    fail(expr.span, fmt::format("`{}` cannot be changed", name), "declare a variable with `var`");
  }
  Binding storage = *found;
  for (ir::Expr& index : storage.indices) {
    charge_copy(index, expr.span);
    index = lift(std::move(index));
  }
  const std::span indices = std::span(expr.args).first(expr.args.size() - (expr.kind == Kind::Slice ? 1 : 0));
  const size_t rank = symbol(storage.symbol).shape.size() - storage.indices.size();
  if (rank == 0 && !indices.empty()) {
    fail(expr.name.span, fmt::format("`{}` is not an array", name), fmt::format("it is one {}", type_text(storage)));
  }
  if (indices.size() > rank) {
    fail(expr.span,
         fmt::format("`{}` has {}, and this gives {}", name, counted(rank, "dimension", "dimensions"),
                     counted(indices.size(), "index", "indices")),
         fmt::format("it is {}", type_text(storage)));
  }
  for (Value& index : scalars(indices)) storage.indices.push_back(integer(std::move(index), "an index"));
  return storage;
}

void Lowering::check_access(const Binding& storage, const syntax::Name& name, Use use) {
  const ir::Symbol& stored = symbol(storage.symbol);
  if (stored.space == ir::Space::Buffer && context_ == Context::Geometry) {
    fail(name.span, fmt::format("a shape, `grid` or `block` cannot read the buffer `{}`", name.text),
         "pass the value as a scalar");
  }
  if (stored.direction == ir::Direction::Out && (context_ == Context::Precondition || at_launch_)) {
    fail(name.span, fmt::format("the `out` buffer `{}` has no contents at launch", name.text), "declare it `inout`");
  }
  if (use == Use::Read) return;
  if (!storage.read_only.empty()) {
    fail(name.span, fmt::format("`{}` cannot be changed", name.text), std::string(storage.read_only));
  }
  if (const auto view = std::ranges::find(views_, storage.symbol, &View::slot); view != views_.end()) {
    fail(name.span, fmt::format("`{}` cannot be changed while its view `{}` is in scope", name.text, view->name.text),
         fmt::format("end the block that holds the `materialize` of line {} first", view->name.span.line));
  }
}

ir::Place Lowering::place(const syntax::Expr& expr, Use use) {
  Binding storage = reference(expr);
  check_access(storage, expr.name, use);
  const std::string& name = expr.name.text;
  const int64_t width =
      expr.kind == syntax::ExprKind::Slice ? constant_in(expr.args.back(), 1, ir::kMaxLocalElements, "a width") : 1;
  const ir::Symbol& stored = symbol(storage.symbol);
  const size_t missing = stored.shape.size() - storage.indices.size();
  if (missing > 0 && expr.kind == syntax::ExprKind::Name && stored.space == ir::Space::Local) {
    if (storage.indices.empty()) return {storage.symbol, {}, static_cast<int>(ir::element_count(stored)), expr.span};
    if (missing == 1) {
      storage.indices.push_back(constant(ir::Type::I32, 0, expr.span));
      return {storage.symbol, std::move(storage.indices), static_cast<int>(stored.shape.back().value.get_si()),
              expr.span};
    }
  }
  if (missing > 0) {
    const size_t given = expr.args.size() - (expr.kind == syntax::ExprKind::Slice ? 1 : 0);
    storage.indices.resize(storage.indices.size() - given);
    fail(expr.span,
         fmt::format("`{}` has {}, and this gives {}", name, counted(missing + given, "dimension", "dimensions"),
                     counted(given, "index", "indices")),
         fmt::format("it is {}", type_text(storage)));
  }
  if (width > 1 && ir::is_memory(stored)) {
    if (const int64_t size = width * ir::bytes(stored.type); size != 4 && size != 8 && size != 16) {
      fail_configuration(
          expr.span, fmt::format("a vector access covers 4, 8 or 16 bytes, and this one {}", size),
          fmt::format("an element of `{}` has {}", name, counted(ir::bytes(stored.type), "byte", "bytes")));
    }
    if (!stored.strides.empty() && !is_constant(stored.strides.back(), 1)) {
      fail_configuration(expr.span, fmt::format("a vector access needs the last stride of `{}` to be 1", name));
    }
  } else if (width > 1 && width > stored.shape.back().value) {
    fail_configuration(expr.span,
                       fmt::format("a row of `{}` has only {} elements", name, stored.shape.back().value.get_str()));
  }
  return {storage.symbol, std::move(storage.indices), static_cast<int>(width), expr.span};
}

// Empty for one cell.
std::vector<int64_t> Lowering::shape_of(const ir::Place& place, const syntax::Expr& expr) {
  if (expr.kind == syntax::ExprKind::Slice) return {place.width};
  if (expr.kind == syntax::ExprKind::Index) return {};
  const std::vector<ir::Expr>& extents = symbol(place.symbol).shape;
  const Binding* named = find_local(expr.name.text);
  std::vector<int64_t> shape;
  for (size_t i = named->indices.size(); i < extents.size(); ++i) shape.push_back(extents[i].value.get_si());
  return shape;
}

std::vector<ir::Expr> Lowering::constant_shape(const syntax::Type& type, int64_t most_elements) {
  if (type.shape.size() > ir::kMaxRank) {
    fail(type.span, fmt::format("this has more than the limit of {} dimensions", ir::kMaxRank));
  }
  std::vector<ir::Expr> shape;
  Integer count = 1;
  for (const syntax::Expr& extent : type.shape) {
    shape.push_back(constant(ir::Type::Exact, constant_in(extent, 1, most_elements, "an extent"), extent.span));
    count *= shape.back().value;
  }
  if (count > most_elements) {
    fail_configuration(type.span, fmt::format("this has more than the limit of {} elements", most_elements));
  }
  return shape;
}

ir::Expr Lowering::read(const ir::Place& place) {
  return {ir::Op::Read, symbol(place.symbol).type, place.indices, 0, place.symbol, place.span};
}

Value Lowering::local_value(ir::SymbolId id, const ir::Span& span) {
  Value result{.expr = read({.symbol = id, .span = span}), .temporary = true};
  for (const ir::Expr& extent : symbol(id).shape) result.shape.push_back(extent.value.get_si());
  if (!result.shape.empty()) result.array = {id, {}, static_cast<int>(ir::element_count(symbol(id))), span};
  return result;
}

ir::Place Lowering::declare(ir::Symbol local, ir::Expr fill, const ir::Span& span) {
  ir::Place whole{.width = static_cast<int>(ir::element_count(local)), .span = local.span};
  whole.symbol = add_symbol(std::move(local));
  emit({.kind = ir::StmtKind::Declare, .target = whole, .values = list_of<ir::Expr>(std::move(fill)), .span = span});
  return whole;
}

// A local of that name with the value in it.
ir::Place Lowering::hold(Value value, const syntax::Name& name, const ir::Span& span) {
  if (value.temporary) {
    ir::Symbol& adopted = symbol(value.expr.symbol);
    adopted.name = name.text;
    adopted.span = name.span;
    return {value.expr.symbol, {}, static_cast<int>(ir::element_count(adopted)), name.span};
  }
  if (!value.array) {
    ir::Expr initial = settle(std::move(value));
    const ir::Type type = initial.type;
    return declare({.name = name.text, .type = type, .span = name.span}, std::move(initial), span);
  }
  ir::Symbol local{.name = name.text, .type = value.type(), .span = name.span};
  for (const int64_t extent : value.shape) local.shape.push_back(constant(ir::Type::Exact, extent, name.span));
  ir::Place whole = declare(std::move(local), constant(value.type(), 0, span), span);
  emit({.kind = ir::StmtKind::Move, .target = whole, .sources = {std::move(*value.array)}, .span = span});
  return whole;
}

void Lowering::store(ir::Place target, const std::vector<int64_t>& shape, Value value, const ir::Span& span) {
  const ir::Type type = symbol(target.symbol).type;
  if (!value.array && (target.width == 1 || !ir::is_memory(symbol(target.symbol)))) {
    return emit(make_assign(std::move(target), coerce(std::move(value), type), span));
  }
  if (!value.array) {
    ir::Symbol local{
        .name = "filled", .type = type, .shape = {constant(ir::Type::Exact, target.width, span)}, .span = span};
    value = local_value(declare(std::move(local), coerce(std::move(value), type), span).symbol, span);
  }
  if (symbol(target.symbol).fragment) fail(span, "only a scalar can be assigned to a fragment, which it fills");
  if (value.type() != type || value.shape != shape) {
    const bool cell = shape.empty() && value.type() == type;
    fail(
        value.expr.span,
        fmt::format("expected {}, found {}", type_text(Value{.expr = {.type = type}, .shape = shape}),
                    type_text(value)),
        cell ? "to write several neighbours, give a width, as in `A[i +: 4]`" : "arrays convert one element at a time");
  }
  if (value.array) {
    emit({.kind = ir::StmtKind::Move, .target = std::move(target), .sources = {std::move(*value.array)}, .span = span});
  }
}

// An expression that keeps the value that `expr` has now.
ir::Expr Lowering::frozen(ir::Expr expr, const std::string& name) {
  const bool variable = expr.op == ir::Op::Read && symbol(expr.symbol).space == ir::Space::Local;
  if (exact() || (expr.args.empty() && !variable)) return expr;
  const ir::Span span = expr.span;
  return read(hold({std::move(expr)}, {name, span}, span));
}

Lowering::Stmts Lowering::collect(const std::function<void()>& step) {
  Stmts list;
  const Override inside(out_, &list);
  step();
  return list;
}

void Lowering::emit(ir::Stmt stmt) {
  charge(1, stmt.span);
  out_->push_back(std::move(stmt));
}

bool Lowering::reads_memory(const ir::Expr& expr) const {
  if (expr.op == ir::Op::Read && ir::is_memory(kernel_.symbols[expr.symbol])) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return reads_memory(arg); });
}

// Whether the statements from `position` on could change what `expr` gives, or whether reading it is safe.
bool Lowering::disturbed(const ir::Expr& expr, size_t position) const {
  if (position == out_->size()) return false;
  std::set<ir::SymbolId> written;
  bool orders = false;
  const auto note = [&](const ir::Stmt& stmt) {
    for (const ir::SymbolId id : ir::written_symbols(kernel_, stmt)) written.insert(id);
    const ir::Effects effects = ir::effects(kernel_, stmt);
    orders = orders || effects.orders || effects.copies == ir::Copies::Wait;
  };
  for (const ir::Stmt& stmt : std::span(*out_).subspan(position)) {
    note(stmt);
    ir::walk(stmt.body, note);
    ir::walk(stmt.otherwise, note);
  }
  bool found = false;
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.op != ir::Op::Read) return;
    const ir::Symbol& source = kernel_.symbols[part.symbol];
    const bool shared = source.space == ir::Space::Slot || source.direction != ir::Direction::In;
    found = found || written.contains(part.symbol) || (orders && shared);
  });
  return found;
}

// `value` was lowered when the list had `position` statements. If later ones disturb it, it is saved before them.
void Lowering::protect(Value& value, size_t position) {
  if (!disturbed(value.array ? read(*value.array) : value.expr, position)) return;
  const ir::Span span = value.expr.span;
  Stmts saving = collect([&] { value = local_value(hold(std::move(value), {"saved", span}, span).symbol, span); });
  out_->insert(out_->begin() + static_cast<std::ptrdiff_t>(position), std::make_move_iterator(saving.begin()),
               std::make_move_iterator(saving.end()));
}

void Lowering::protect(std::vector<ir::Expr>& exprs, size_t position) {
  for (size_t i = exprs.size(); i-- > 0;) {
    Value each{std::move(exprs[i])};
    protect(each, position);
    exprs[i] = std::move(each.expr);
  }
}

}  // namespace kv::frontend
