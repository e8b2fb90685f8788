#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {

// What follows an exit is checked, and then dropped.
void Lowering::statements(const std::vector<syntax::Stmt>& body) {
  Stmts unreachable;
  const Override dead(dead_, dead_);
  const Override list(out_, out_);
  for (const syntax::Stmt& stmt : body) {
    attempt([&] { statement(stmt); });
    if (out_ == &unreachable || !always_leaves(*out_)) continue;
    dead_ = true;
    out_ = &unreachable;
  }
}

Lowering::Stmts Lowering::block(const std::vector<syntax::Stmt>& body) {
  const Scope scope(*this);
  return collect([&] { statements(body); });
}

void Lowering::statement(const syntax::Stmt& stmt) {
  using Kind = syntax::StmtKind;
  const Override depth = descend(stmt.span);
  const auto simple = [&](ir::StmtKind kind) { emit({.kind = kind, .span = stmt.span}); };
  switch (stmt.kind) {
    case Kind::Block: return emit({.kind = ir::StmtKind::Block, .body = block(stmt.body), .span = stmt.span});
    case Kind::Phase:
      emit({.kind = ir::StmtKind::Block, .body = block(stmt.body), .span = stmt.span});
      if (!always_leaves(*out_)) simple(ir::StmtKind::Sync);
      return;
    case Kind::Const: return bind_or_break(stmt.name, "const", [&] { return constant_binding(stmt); });
    case Kind::Let: return bind_or_break(stmt.name, "let", [&] { return variable(stmt); });
    case Kind::Var: return bind_or_break(stmt.name, "var", [&] { return variable(stmt); });
    case Kind::Materialize: return bind_or_break(stmt.name, "let", [&] { return materialize(stmt); });
    case Kind::Shared: return bind_or_break(stmt.name, "shared", [&] { return allocate(stmt); });
    case Kind::Assign: return assignment(stmt);
    case Kind::Call:
      // An unused result is still computed, with the obligations that it carries.
      if (std::optional<Value> result = call(stmt.values[0], false); result && !result->expr.args.empty()) {
        hold(std::move(*result), {"unused", stmt.span}, stmt.span);
      }
      return;
    case Kind::If: return conditional(stmt);
    case Kind::For: return for_loop(stmt);
    case Kind::While: return while_loop(stmt);
    case Kind::Break:
    case Kind::Continue:
      if (frame_.loops == 0) {
        fail(stmt.span, fmt::format("`{}` is outside any loop", stmt.kind == Kind::Break ? "break" : "continue"),
             "`return` leaves a kernel or helper");
      }
      return simple(stmt.kind == Kind::Break ? ir::StmtKind::Break : ir::StmtKind::Continue);
    case Kind::Return: return return_statement(stmt);
    case Kind::Assert:
      return emit({.kind = ir::StmtKind::Assert,
                   .values = {specification(stmt.values[0], Context::Assertion, ir::Type::Bool)},
                   .span = stmt.span});
    case Kind::Free: return free_slot(stmt);
    case Kind::Sync: return simple(ir::StmtKind::Sync);
    case Kind::WarpSync: return emit(warp_statement({"warp_sync", stmt.span}, stmt.values, ir::Mode::None));
    case Kind::Load: return cooperative_load(stmt);
    case Kind::CopyAsync: return copy_async(stmt);
    case Kind::Commit: need_target(80, "`commit`", stmt.span); return simple(ir::StmtKind::Commit);
    case Kind::Wait:
      need_target(80, "`wait`", stmt.span);
      return emit({.kind = ir::StmtKind::Wait,
                   .count = constant_in(stmt.values[0], 0, ir::kMaxCount, "the count of `wait`"),
                   .span = stmt.span});
  }
}

Binding Lowering::constant_binding(const syntax::Stmt& stmt) {
  if (stmt.type && (!stmt.type->shape.empty() || !stmt.type->arguments.empty())) {
    fail(stmt.type->span, "a constant is one number or bool");
  }
  const Override code(context_, Context::Code);
  Value given;
  const Stmts needed = collect([&] { given = scalar(stmt.values[0]); });
  if (stmt.type) given = {coerce(std::move(given), scalar_type(stmt.type->name))};
  bool closed = needed.empty();
  ir::walk(given.expr, [&](const ir::Expr& part) {
    closed = closed && part.op != ir::Op::Read && (is_constant(part) || !part.args.empty());
  });
  if (!closed) {
    fail_configuration(stmt.values[0].span, fmt::format("`{}` must be known at compile time", stmt.name.text),
                       "use literals and other constants, or declare it with `let`");
  }
  // Float arithmetic is left to the device, so only integers and bools have to come out as one constant.
  const Override exactly(context_, Context::Assertion);
  const bool open = given.flexible && ir::is_integer(given.type());
  ir::walk(open ? settle(given) : given.expr, [&](const ir::Expr& part) {
    if (is_constant(part) || ir::is_float(part.type)) return;
    fail_configuration(stmt.values[0].span, fmt::format("`{}` cannot be computed at compile time", stmt.name.text),
                       "it overflows its type or the limit of 256 bits, divides by zero, shifts by more than 64 or "
                       "depends on float arithmetic");
  });
  return value_binding(std::move(given));
}

Binding Lowering::variable(const syntax::Stmt& stmt) {
  const bool immutable = stmt.kind == syntax::StmtKind::Let;
  const std::string_view read_only = immutable ? "declare it with `var` instead of `let`" : "";
  Value given = value(stmt.values[0]);
  if (stmt.type) {
    const DeclaredType type = declared_type(*stmt.type);
    Value wanted{.expr = {.type = type.element}};
    std::vector<ir::Expr> shape = constant_shape(*stmt.type, ir::kMaxLocalElements);
    for (const ir::Expr& extent : shape) wanted.shape.push_back(extent.value.get_si());
    if (given.array && (type.fragment || given.type() != type.element || given.shape != wanted.shape)) {
      fail(stmt.values[0].span, fmt::format("expected {}, found {}", type_text(wanted), type_text(given)));
    }
    if (!given.array && (type.fragment || !shape.empty())) {
      ir::Symbol local{.name = stmt.name.text,
                       .type = type.element,
                       .shape = std::move(shape),
                       .fragment = type.fragment,
                       .span = stmt.name.span};
      return storage_binding(declare(std::move(local), coerce(std::move(given), type.element), stmt.span).symbol,
                             read_only);
    }
    const bool temporary = given.temporary;
    if (!given.array) given = {coerce(std::move(given), type.element), false, temporary};
  }
  if (given.flexible) given = {settle(std::move(given))};
  if (immutable && !given.array && is_constant(given.expr)) return value_binding(std::move(given));
  return storage_binding(hold(std::move(given), stmt.name, stmt.span).symbol, read_only);
}

void Lowering::assignment(const syntax::Stmt& stmt) {
  const syntax::Expr& left = stmt.values[0];
  ir::Place target = place(left, Use::Write);
  const std::vector<int64_t> shape = shape_of(target, left);
  if (!stmt.op) {
    const size_t position = out_->size();
    Value given = value(stmt.values[1]);
    protect(target.indices, position);
    return store(std::move(target), shape, std::move(given), stmt.span);
  }
  if (!shape.empty() || symbol(target.symbol).fragment) {
    fail(stmt.span, fmt::format("`{}` works on one element at a time", stmt.name.text), "loop over the elements");
  }
  // The place is both read and written, and an index that comes from memory is loaded only once.
  for (ir::Expr& index : target.indices) {
    if (reads_memory(index)) index = frozen(std::move(index), "index");
  }
  Value before{read(target)};
  const size_t position = out_->size();
  Value operand = scalar(stmt.values[1]);
  protect(before, position);
  protect(target.indices, position);
  const syntax::Expr whole{
      .kind = syntax::ExprKind::Binary,
      .name = stmt.name,
      .op = *stmt.op,
      .span = {stmt.span.file, stmt.span.line, stmt.span.column, std::max(stmt.span.length - 1, 1)}};
  store(std::move(target), {}, binary(whole, std::move(before), std::move(operand)), stmt.span);
}

void Lowering::conditional(const syntax::Stmt& stmt) {
  ir::Expr test{.op = ir::Op::Read};
  const bool lowered = attempt([&] { test = condition(stmt.values[0]); });
  const auto arm = [&](const std::vector<syntax::Stmt>& body, int skipped_if) {
    const Override dead(dead_, dead_ || is_constant(test, skipped_if));
    return block(body);
  };
  Stmts body = arm(stmt.body, 0), otherwise = arm(stmt.otherwise, 1);
  if (!lowered) return;
  if (is_constant(test)) return append_scope(*out_, std::move(test.value != 0 ? body : otherwise), stmt.span);
  ir::Stmt branch = make_if(std::move(test), std::move(body), stmt.span);
  branch.otherwise = std::move(otherwise);
  emit(std::move(branch));
}

void Lowering::for_loop(const syntax::Stmt& stmt) {
  ir::Stmt loop{.kind = ir::StmtKind::For, .span = stmt.span};
  Binding counter;
  attempt([&] {
    std::vector<Value> values = scalars(stmt.values);
    if (values.size() == 2) values.push_back({constant(ir::Type::Exact, 1, stmt.span), true});
    for (const Value& each : values) {
      if (!ir::is_integer(each.type())) integer(each, "a loop's range and step");
    }
    unify(values, {.name = {"for"}, .span = stmt.span});
    for (Value& each : values) loop.values.push_back(settle(std::move(each)));
    const ir::SymbolId id = add_symbol(
        {.name = stmt.name.text, .space = ir::Space::Counter, .type = loop.values[0].type, .span = stmt.name.span});
    loop.target = {.symbol = id, .span = stmt.name.span};
    counter = storage_binding(id, "it counts the loop: use `while` with a `var` to move it yourself");
  });
  const Scope scope(*this);
  attempt([&] { bind(stmt.name, "for", std::move(counter)); });
  finish_loop(stmt, std::move(loop));
}

void Lowering::while_loop(const syntax::Stmt& stmt) {
  ir::Stmt loop{.kind = ir::StmtKind::While, .values = {{.op = ir::Op::Read}}, .span = stmt.span};
  loop.body = collect([&] { attempt([&] { loop.values[0] = condition(stmt.values[0]); }); });
  if (!loop.body.empty()) {
    const ir::Span span = stmt.values[0].span;
    ir::Expr test = std::exchange(loop.values[0], constant(ir::Type::Bool, 1, span));
    loop.body.push_back(make_if(make(ir::Op::Not, ir::Type::Bool, span, std::move(test)),
                                {{.kind = ir::StmtKind::Break, .span = span}}, stmt.span));
  }
  finish_loop(stmt, std::move(loop));
}

void Lowering::finish_loop(const syntax::Stmt& stmt, ir::Stmt loop) {
  // After a condition that needed statements, an invariant is an ordinary assertion.
  const ir::Mode mode = loop.body.empty() ? ir::Mode::Invariant : ir::Mode::None;
  for (const syntax::Expr& invariant : stmt.invariants) {
    attempt([&] {
      loop.body.push_back({.kind = ir::StmtKind::Assert,
                           .mode = mode,
                           .values = {specification(invariant, Context::Assertion, ir::Type::Bool)},
                           .span = invariant.span});
    });
  }
  if (const auto& unroll = stmt.unroll) {
    loop.count = ir::kUnrollFully;
    if (const auto& factor = unroll->factor) {
      attempt([&] { loop.count = constant_in(*factor, 1, ir::kMaxCount, "an unroll factor"); });
    }
  }
  const Override inside(frame_.loops, frame_.loops + 1);
  std::ranges::move(block(stmt.body), std::back_inserter(loop.body));
  emit(std::move(loop));
}

}  // namespace kv::frontend
