#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {

// What follows an exit is checked, and then dropped.
void Lowering::statements(const std::vector<syntax::Stmt>& body) {
  auto next = body.begin();
  const auto lower_next = [&] { errors_.attempt([&] { statement(*next); }); };
  for (; next != body.end() && !out_.has_left(); ++next) lower_next();
  const Override dead = errors_.dead_if(true);
  out_.collect([&] {
    for (; next != body.end(); ++next) lower_next();
  });
}

Stmts Lowering::block(const std::vector<syntax::Stmt>& body) {
  const Scope scope(scopes_);
  return out_.collect([&] { statements(body); });
}

void Lowering::statement(const syntax::Stmt& stmt) {
  using Kind = syntax::StmtKind;
  const Override depth = budget_.descend(stmt.span);
  const auto simple = [&](ir::StmtKind kind) { out_.emit({.kind = kind, .span = stmt.span}); };
  switch (stmt.kind) {
    case Kind::Block: return out_.emit({.kind = ir::StmtKind::Block, .body = block(stmt.body), .span = stmt.span});
    case Kind::Phase:
      out_.emit({.kind = ir::StmtKind::Block, .body = block(stmt.body), .span = stmt.span});
      if (!out_.has_left()) simple(ir::StmtKind::Sync);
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
        out_.hold(std::move(*result), {"unused", stmt.span}, stmt.span);
      }
      return;
    case Kind::If: return conditional(stmt);
    case Kind::For: return for_loop(stmt);
    case Kind::While: return while_loop(stmt);
    case Kind::Break:
    case Kind::Continue:
      if (calls_.top().loops == 0) {
        fail(stmt.span, fmt::format("`{}` is outside any loop", stmt.kind == Kind::Break ? "break" : "continue"),
             "`return` leaves a kernel or helper");
      }
      return simple(stmt.kind == Kind::Break ? ir::StmtKind::Break : ir::StmtKind::Continue);
    case Kind::Return: return return_statement(stmt);
    case Kind::Assert:
      return out_.emit({.kind = ir::StmtKind::Assert,
                        .values = {specification(stmt.values[0], Context::Assertion, ir::Type::Bool)},
                        .span = stmt.span});
    case Kind::Free: return free_slot(stmt);
    case Kind::Sync: return simple(ir::StmtKind::Sync);
    case Kind::WarpSync: return out_.emit(warp_statement({"warp_sync", stmt.span}, stmt.values, ir::Mode::None));
    case Kind::Load: return cooperative_load(stmt);
    case Kind::CopyAsync: return copy_async(stmt);
    case Kind::Commit: need_target(kernel_, 80, "`commit`", stmt.span); return simple(ir::StmtKind::Commit);
    case Kind::Wait:
      need_target(kernel_, 80, "`wait`", stmt.span);
      return out_.emit({.kind = ir::StmtKind::Wait,
                        .count = constant_in(stmt.values[0], 0, ir::kMaxCount, "the count of `wait`"),
                        .span = stmt.span});
  }
}

Binding Lowering::constant_binding(const syntax::Stmt& stmt) {
  if (stmt.type && (!stmt.type->shape.empty() || !stmt.type->arguments.empty())) {
    fail(stmt.type->span, "a constant is one number or bool");
  }
  const Override code = types_.enter(Context::Code);
  Value given;
  const Stmts needed = out_.collect([&] { given = scalar(stmt.values[0]); });
  if (stmt.type) given = {types_.coerce(std::move(given), scopes_.scalar_type(stmt.type->name))};
  bool closed = needed.empty();
  ir::walk(given.expr, [&](const ir::Expr& part) {
    closed = closed && part.op != ir::Op::Read && (is_constant(part) || !part.args.empty());
  });
  if (!closed) {
    fail_configuration(stmt.values[0].span, fmt::format("`{}` must be known at compile time", stmt.name.text),
                       "use literals and other constants, or declare it with `let`");
  }
  // Float arithmetic is left to the device, so only integers and bools have to come out as one constant.
  const Override exactly = types_.enter(Context::Assertion);
  const bool open = given.flexible && ir::is_integer(given.type());
  ir::walk(open ? types_.settle(given) : given.expr, [&](const ir::Expr& part) {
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
    if (type.is_mbarrier) fail(stmt.type->span, "an mbarrier lies in shared memory", "declare it with `shared`");
    Value wanted{.expr = {.type = type.element}};
    std::vector<ir::Expr> shape = constant_shape(*stmt.type, ir::kMaxLocalElements);
    for (const ir::Expr& extent : shape) wanted.shape.push_back(extent.value.get_si());
    if (given.array && !type.fragment && (given.type() != type.element || given.shape != wanted.shape)) {
      fail(stmt.values[0].span, fmt::format("expected {}, found {}", type_text(wanted), type_text(given)));
    }
    if (type.fragment || (!given.array && !shape.empty())) {
      ir::Symbol local{.name = stmt.name.text,
                       .type = type.element,
                       .shape = std::move(shape),
                       .fragment = type.fragment,
                       .span = stmt.name.span};
      ir::Expr fill = given.array ? constant(type.element, 0, stmt.span) : types_.coerce(given, type.element);
      const ir::Place whole = out_.declare(std::move(local), std::move(fill), stmt.span);
      if (given.array) out_.store(whole, wanted.shape, std::move(given), stmt.span);
      return storage_binding(whole.symbol, read_only);
    }
    const bool temporary = given.temporary;
    if (!given.array) given = {types_.coerce(std::move(given), type.element), false, temporary};
  }
  if (given.flexible) given = {types_.settle(std::move(given))};
  if (immutable && !given.array && is_constant(given.expr)) return value_binding(std::move(given));
  const ir::Place place =
      immutable ? out_.keep(std::move(given), stmt.name, stmt.span) : out_.hold(std::move(given), stmt.name, stmt.span);
  return storage_binding(place.symbol, read_only);
}

void Lowering::assignment(const syntax::Stmt& stmt) {
  auto [target, shape, rank] = locate(stmt.values[0], Use::Write);
  if (!stmt.op) {
    const size_t position = out_.position();
    Value given = value(stmt.values[1]);
    out_.protect(target.indices, position);
    return out_.store(std::move(target), shape, std::move(given), stmt.span);
  }
  if (!shape.empty() || symbol(target.symbol).fragment) {
    fail(stmt.span, fmt::format("`{}` works on one element at a time", stmt.name.text), "loop over the elements");
  }
  // The place is both read and written, and an index that comes from memory is loaded only once.
  for (ir::Expr& index : target.indices) {
    if (reads_memory(kernel_, index)) index = out_.frozen(std::move(index), "index");
  }
  Value before{out_.read(target)};
  const size_t position = out_.position();
  Value operand = scalar(stmt.values[1]);
  out_.protect(before, position);
  out_.protect(target.indices, position);
  const syntax::Expr whole{
      .kind = syntax::ExprKind::Binary,
      .name = stmt.name,
      .op = *stmt.op,
      .span = {stmt.span.file, stmt.span.line, stmt.span.column, std::max(stmt.span.length - 1, 1)}};
  out_.store(std::move(target), {}, types_.binary(whole, std::move(before), std::move(operand)), stmt.span);
}

void Lowering::conditional(const syntax::Stmt& stmt) {
  ir::Expr test{.op = ir::Op::Read};
  const bool lowered = errors_.attempt([&] { test = condition(stmt.values[0]); });
  const auto arm = [&](const std::vector<syntax::Stmt>& body, int skipped_if) {
    const Override dead = errors_.dead_if(is_constant(test, skipped_if));
    return block(body);
  };
  Stmts body = arm(stmt.body, 0), otherwise = arm(stmt.otherwise, 1);
  if (!lowered) return;
  if (is_constant(test)) return out_.emit_scope(std::move(test.value != 0 ? body : otherwise), stmt.span);
  ir::Stmt branch = make_if(std::move(test), std::move(body), stmt.span);
  branch.otherwise = std::move(otherwise);
  out_.emit(std::move(branch));
}

void Lowering::for_loop(const syntax::Stmt& stmt) {
  ir::Stmt loop{.kind = ir::StmtKind::For, .span = stmt.span};
  Binding counter;
  errors_.attempt([&] {
    std::vector<Value> values = scalars(stmt.values);
    if (values.size() == 2) values.push_back({constant(ir::Type::Exact, 1, stmt.span), true});
    for (const Value& each : values) {
      if (!ir::is_integer(each.type())) types_.integer(each, "a loop's range and step");
    }
    types_.unify(values, {.name = {"for"}, .span = stmt.span});
    for (Value& each : values) loop.values.push_back(types_.settle(std::move(each)));
    const ir::SymbolId id = out_.add_symbol(
        {.name = stmt.name.text, .space = ir::Space::Counter, .type = loop.values[0].type, .span = stmt.name.span});
    const Integer first = ranges_.of(loop.values[0]).low, last = ranges_.of(loop.values[1]).high - 1;
    ranges_.confine(id, {first, std::max(first, last)});
    loop.target = {.symbol = id, .span = stmt.name.span};
    counter = storage_binding(id, "it counts the loop: use `while` with a `var` to move it yourself");
  });
  const Scope scope(scopes_);
  const Override depth = budget_.enter_loop(stmt.span);
  errors_.attempt([&] { scopes_.bind(stmt.name, "for", std::move(counter)); });
  finish_loop(stmt, std::move(loop));
}

void Lowering::while_loop(const syntax::Stmt& stmt) {
  ir::Stmt loop{.kind = ir::StmtKind::While, .values = {{.op = ir::Op::Read}}, .span = stmt.span};
  const Override depth = budget_.enter_loop(stmt.span);
  loop.body = out_.collect([&] { errors_.attempt([&] { loop.values[0] = condition(stmt.values[0]); }); });
  if (!loop.body.empty()) {
    const ir::Span span = stmt.values[0].span;
    ir::Expr test = std::exchange(loop.values[0], constant(ir::Type::Bool, 1, span));
    loop.body.push_back(make_if(make(ir::Op::Not, ir::Type::Bool, span, std::move(test)),
                                {{.kind = ir::StmtKind::Break, .span = span}}, stmt.span));
  }
  if (stmt.is_unbounded) loop.mode = ir::Mode::Unbounded;
  finish_loop(stmt, std::move(loop));
}

void Lowering::finish_loop(const syntax::Stmt& stmt, ir::Stmt loop) {
  // After a condition that needed statements, an invariant is an ordinary assertion.
  const ir::Mode mode = loop.body.empty() ? ir::Mode::Invariant : ir::Mode::None;
  for (const syntax::Expr& invariant : stmt.invariants) {
    errors_.attempt([&] {
      loop.body.push_back({.kind = ir::StmtKind::Assert,
                           .mode = mode,
                           .values = {specification(invariant, Context::Assertion, ir::Type::Bool)},
                           .span = invariant.span});
    });
  }
  if (const auto& measure = stmt.measure) {
    errors_.attempt([&] {
      loop.body.insert(loop.body.begin(), {.kind = ir::StmtKind::Assert,
                                           .mode = ir::Mode::Decreases,
                                           .values = {specification(*measure, Context::Assertion, ir::Type::Exact)},
                                           .span = measure->span});
    });
  }
  if (const auto& unroll = stmt.unroll) {
    loop.count = ir::kUnrollFully;
    if (const auto& factor = unroll->factor) {
      errors_.attempt([&] { loop.count = constant_in(*factor, 1, ir::kMaxCount, "an unroll factor"); });
    }
  }
  const Override inside(calls_.top().loops, calls_.top().loops + 1);
  std::ranges::move(block(stmt.body), std::back_inserter(loop.body));
  out_.emit(std::move(loop));
}

}  // namespace kv::frontend
