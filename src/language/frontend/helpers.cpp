#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"
#include "language/frontend/returns.hpp"

namespace kv::frontend {
namespace {

constexpr std::string_view kParameterIsReadOnly = "declare the parameter `inout`, or copy it into a `var`";

bool writes_through(const syntax::Parameter& parameter) {
  return parameter.direction && parameter.direction != ir::Direction::In;
}

bool is_plain_scalar(const syntax::Type& type) { return type.shape.empty() && type.arguments.empty(); }

size_t count_returns(const std::vector<ir::Stmt>& body) {
  size_t count = 0;
  ir::walk(body, [&](const ir::Stmt& stmt) { count += stmt.kind == ir::StmtKind::Return ? 1 : 0; });
  return count;
}

void check_signature(const syntax::Function& function) {
  for (const syntax::Generic& generic : function.signature.generics) {
    if (!generic.kind || generic.kind->text != "type" || generic.value) {
      fail(generic.name.span, "a helper's `<...>` holds only types, which its arguments decide",
           "write `<T: type>`, and pass numbers as ordinary arguments: constants stay constant");
    }
  }
  for (const syntax::Parameter& parameter : function.signature.parameters) {
    if (!parameter.strides.empty()) {
      fail(parameter.strides[0].span, "a helper's parameter has no `stride`", "it takes the strides of its argument");
    }
  }
  if (function.result && !function.result->arguments.empty()) {
    fail(function.result->span, "a helper cannot return a fragment", "pass the fragment as `inout`");
  }
}

}  // namespace

// In the caller's scope: storage if the helper works on the caller's own, else a value.
Binding Lowering::argument(const syntax::Expr& expr, const syntax::Parameter& parameter) {
  const bool names_storage = [&] {
    if (expr.kind != syntax::ExprKind::Name && expr.kind != syntax::ExprKind::Index) return false;
    const Binding* found = scopes_.find_local(expr.name.text);
    return found != nullptr && found->kind == Binding::Kind::Storage;
  }();
  if (!writes_through(parameter) && (is_plain_scalar(parameter.type) || !names_storage)) {
    return value_binding(is_plain_scalar(parameter.type) ? scalar(expr) : value(expr));
  }
  if (expr.kind == syntax::ExprKind::Slice) {
    fail(expr.span, "a slice cannot be passed as `inout`", "pass the whole array, or one row of it as `a[i]`");
  }
  Binding storage = reference(expr);
  if (writes_through(parameter)) check_access(storage, expr.name, Use::Write);
  for (ir::Expr& index : storage.indices) index = out_.frozen(std::move(index), "index");
  return storage;
}

// An argument that is passed by value keeps the value that it had at `position`. An array is copied only if it could
// change before the helper returns.
void Lowering::isolate(const syntax::Expr& expr, Binding& argument, size_t position, bool aliased) {
  if (argument.kind == Binding::Kind::Storage) {
    if (symbol(argument.symbol).space != ir::Space::Local) return;
    if (!aliased && !out_.disturbed(out_.read({.symbol = argument.symbol}), position)) return;
    if (symbol(argument.symbol).fragment || !argument.indices.empty()) {
      fail(expr.span, fmt::format("`{}` cannot be copied, and this call also changes it", expr.name.text),
           "pass both as `inout`");
    }
    argument = value_binding(out_.local_value(argument.symbol, expr.span));
    argument.value.temporary = false;
  }
  out_.protect(argument.value, position);
}

std::optional<Value> Lowering::inline_call(const syntax::Expr& call, const syntax::Function& function) {
  const std::vector<syntax::Parameter>& parameters = function.signature.parameters;
  describer_.describe(call.name, function);
  calls_.admit(call, function);
  check_signature(function);
  need_arity(call, parameters.size());

  std::vector<Binding> arguments;
  std::vector<size_t> positions;
  for (size_t i = 0; i < parameters.size(); ++i) {
    arguments.push_back(argument(call.args[i], parameters[i]));
    positions.push_back(out_.position());
  }
  for (size_t i = arguments.size(); i-- > 0;) {
    if (writes_through(parameters[i])) continue;
    bool aliased = false;
    for (size_t other = 0; other < arguments.size(); ++other) {
      aliased = aliased || (writes_through(parameters[other]) && arguments[other].symbol == arguments[i].symbol);
    }
    isolate(call.args[i], arguments[i], positions[i], aliased);
  }

  std::vector<ir::Expr> computed;
  for (size_t i = 0; types_.exact() && i < arguments.size(); ++i) {
    if (arguments[i].kind == Binding::Kind::Value) computed.push_back(arguments[i].value.expr);
    computed.insert(computed.end(), arguments[i].indices.begin(), arguments[i].indices.end());
  }

  const Scope scope(scopes_, Scope::TopLevelOnly);
  const CallStack::Entry frame(calls_, {&function, call.span});
  bind_parameters(call, function, std::move(arguments));
  if (!types_.exact()) return inline_body(function, call.span);
  if (!function.result || !function.result->shape.empty()) {
    fail(call.span, fmt::format("`{}` gives no single value, so a specification cannot call it", call.name.text));
  }
  return with_faults_of(computed, specified_result(function.body, scopes_.scalar_type(function.result->name)));
}

void Lowering::bind_parameters(const syntax::Expr& call, const syntax::Function& function,
                               std::vector<Binding> arguments) {
  const std::vector<syntax::Parameter>& parameters = function.signature.parameters;
  for (const syntax::Generic& generic : function.signature.generics) {
    std::optional<ir::Type> inferred, of_literal;
    for (size_t i = parameters.size(); i-- > 0;) {
      const syntax::Type& type = parameters[i].type;
      if ((type.arguments.size() > 4 ? type.arguments[4].name : type.name).text != generic.name.text) continue;
      const Value& given = arguments[i].value;
      if (arguments[i].kind == Binding::Kind::Storage) {
        inferred = symbol(arguments[i].symbol).type;
      } else if (given.written) {
        inferred = given.written;
      } else if (given.flexible || given.type() == ir::Type::Exact) {
        of_literal = ir::is_float(given.type()) || of_literal == ir::Type::F32 ? ir::Type::F32 : ir::Type::I32;
      } else {
        inferred = given.type();
      }
    }
    if (!inferred) inferred = of_literal;
    if (!inferred) fail(generic.name.span, fmt::format("no parameter has the type `{}`", generic.name.text));
    scopes_.bind(generic.name, "", type_binding(*inferred));
  }

  // Scalars come first, because shapes may use them.
  const bool may_write = std::ranges::any_of(parameters, writes_through);
  const auto by_value = [&](size_t i) { return is_plain_scalar(parameters[i].type) && !writes_through(parameters[i]); };
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!by_value(i)) continue;
    const bool temporary = arguments[i].value.temporary;
    Value given = types_.declared_as(std::move(arguments[i].value), scopes_.scalar_type(parameters[i].type.name));
    const bool shared =
        types_.exact() || is_constant(given.expr) || (given.expr.args.empty() && !may_write && !temporary);
    given.temporary = temporary && !shared;
    scopes_.bind(parameters[i].name, "",
                 shared ? value_binding(std::move(given))
                        : storage_binding(out_.keep(std::move(given), parameters[i].name, call.args[i].span).symbol,
                                          kParameterIsReadOnly));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!by_value(i)) bind_array(parameters[i], std::move(arguments[i]), call.args[i].span);
  }
}

// Also for fragments and `inout` scalars.
void Lowering::bind_array(const syntax::Parameter& parameter, Binding argument, const ir::Span& span) {
  const DeclaredType type = declared_type(parameter.type);
  if (argument.kind == Binding::Kind::Value) {
    if (!argument.value.array) {
      fail(span, fmt::format("`{}` needs {}, and this is {}", parameter.name.text,
                             type.fragment ? "a fragment" : "an array, a slot or a buffer", type_text(argument.value)));
    }
    argument = storage_binding(out_.hold(std::move(argument.value), parameter.name, span).symbol);
  }
  const ir::Symbol& stored = symbol(argument.symbol);
  const bool in_memory = ir::is_memory(stored);
  if (stored.type != type.element || stored.fragment != type.fragment || stored.is_mbarrier != type.is_mbarrier ||
      stored.shape.size() != argument.indices.size() + parameter.type.shape.size()) {
    fail(span,
         fmt::format("this is {}, which is not the type of `{}`", describer_.storage_text(argument),
                     parameter.name.text),
         fmt::format("the parameter is declared on line {}", parameter.name.span.line));
  }
  for (size_t i = 0; i < parameter.type.shape.size(); ++i) {
    match_extent(parameter.type.shape[i], argument, argument.indices.size() + i, span);
  }
  if (parameter.direction == ir::Direction::In || (!parameter.direction && !in_memory)) {
    argument.read_only = kParameterIsReadOnly;
  }
  scopes_.bind(parameter.name, writes_through(parameter) ? "inout" : "", std::move(argument));
}

// A new name takes the argument's extent; anything else must equal it.
void Lowering::match_extent(const syntax::Expr& wanted, const Binding& storage, size_t dimension,
                            const ir::Span& span) {
  const ir::Expr actual = symbol(storage.symbol).shape[dimension];
  if (actual.type != ir::Type::Exact) {
    const std::string& name = symbol(storage.symbol).name;
    fail(span, fmt::format("the shape of `{}` is not known yet", name),
         "a shape can pass to a helper only the buffers that are declared before it");
  }
  budget_.charge_copy(actual, span);
  if (wanted.kind == syntax::ExprKind::Name && find(wanted.name) == nullptr) {
    if (is_constant(actual)) return scopes_.bind(wanted.name, "", value_binding({actual, true}));
    return scopes_.bind(wanted.name, "",
                        {.kind = Binding::Kind::Extent, .symbol = storage.symbol, .dimension = dimension});
  }
  ir::Expr expected = specification(wanted, types_.exact() ? types_.context() : Context::Assertion, ir::Type::Exact);
  if (same(expected, actual)) return;
  if (types_.exact() || (is_constant(expected) && is_constant(actual))) {
    fail_configuration(
        span,
        fmt::format("this is {}, and the parameter needs an extent of {}", describer_.storage_text(storage),
                    is_constant(expected) ? expected.value.get_str() : workspace_.text(wanted)),
        "a new name in a parameter's shape, as in `s: f32[N]`, takes any extent");
  }
  out_.emit({.kind = ir::StmtKind::Assert,
             .values = {make(ir::Op::Equal, ir::Type::Bool, span, actual, std::move(expected))},
             .span = span});
}

std::optional<Value> Lowering::inline_body(const syntax::Function& function, const ir::Span& span) {
  const syntax::Name& name = function.signature.name;
  std::optional<ir::SymbolId> result;
  Stmts declaration = out_.collect([&] {
    if (!function.result) return;
    const ir::Type type = scopes_.scalar_type(function.result->name);
    calls_.top().result = out_.declare({.name = name.text,
                                        .type = type,
                                        .shape = constant_shape(*function.result, ir::kMaxLocalElements),
                                        .span = span},
                                       constant(type, 0, span), span);
    result = calls_.top().result->symbol;
  });
  const int failures = errors_.count();
  Stmts body = block(function.body);
  if (errors_.spoiled_since(failures)) throw Failure();
  if (result && !always_leaves(body)) {
    fail(name.span, fmt::format("`{}` can reach its end without returning a value", name.text), "add a `return`");
  }

  // With one `return`, at the end, the value needs no variable.
  const size_t size = body.size();
  const bool allocates = std::ranges::count(body, ir::StmtKind::Allocate, &ir::Stmt::kind) > 0;
  if (result && symbol(*result).shape.empty() && !allocates && body.back().kind == ir::StmtKind::Return &&
      count_returns(body) == 1) {
    Value returned{std::move(body[size - 2].values[0])};
    if (returned.expr.args.empty()) returned.expr.span = span;
    body.resize(size - 2);
    out_.emit_scope(std::move(body), span);
    return returned;
  }
  if (const std::optional<ir::Span> obstacle = remove_returns(kernel_, body)) {
    fail(*obstacle, "`free` cannot follow an early `return` in a helper", "declare the slot after the `return`");
  }
  out_.emit_scope(std::move(declaration), span);
  out_.emit_scope(std::move(body), span);
  return result ? std::optional(out_.local_value(*result, span)) : std::nullopt;
}

void Lowering::return_statement(const syntax::Stmt& stmt) {
  if (stmt.values.empty() == calls_.top().result.has_value()) {
    const bool helper = calls_.top().function != nullptr;
    fail(stmt.span,
         stmt.values.empty() ? "this `return` needs a value"
         : helper            ? "this helper returns no value"
                             : "a kernel returns no value",
         stmt.values.empty() ? ""
         : helper            ? "give it a result type, as in `-> f32`"
                             : "write the result to an `out` buffer");
  }
  if (const std::optional<ir::Place> result = calls_.top().result) {
    out_.store(*result, out_.local_value(result->symbol, stmt.span).shape, value(stmt.values[0]), stmt.span);
  }
  out_.emit({.kind = ir::StmtKind::Return, .span = stmt.span});
}

// For a helper as such, whether or not a kernel calls it: all that does not depend on its arguments.
void Lowering::check(const syntax::Function& function) {
  const Scope scope(scopes_, Scope::TopLevelOnly);
  const Override dead = errors_.dead_if(true);
  const CallStack::Entry frame(calls_, {&function});
  describer_.describe(function.signature.name, function);
  if (!errors_.attempt([&] { check_signature(function); })) return;
  for (const syntax::Generic& generic : function.signature.generics)
    errors_.attempt([&] { scopes_.bind(generic.name, "", {}); });
  for (const syntax::Parameter& parameter : function.signature.parameters) {
    bind_or_break(parameter.name, writes_through(parameter) ? "inout" : "", [&] {
      const ir::Type type = declared_type(parameter.type).element;
      if (!is_plain_scalar(parameter.type)) return Binding();
      return storage_binding(out_.add_symbol({.name = parameter.name.text, .type = type, .span = parameter.name.span}),
                             writes_through(parameter) ? "" : kParameterIsReadOnly);
    });
  }
  for (const syntax::Parameter& parameter : function.signature.parameters) {
    for (const syntax::Expr& extent : parameter.type.shape) {
      const bool fresh = extent.kind == syntax::ExprKind::Name && workspace_.find(extent.name).empty();
      if (fresh) scopes_.innermost().try_emplace(extent.name.text);
    }
  }
  errors_.attempt([&] { inline_body(function, function.signature.name.span); });
}

}  // namespace kv::frontend
