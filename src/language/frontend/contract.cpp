#include <algorithm>

#include "checker/ir/validate.hpp"
#include "language/frontend/finish.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"
#include "language/syntax/limits.hpp"
#include "language/syntax/parse.hpp"

namespace kv::frontend {

void Lowering::parameters(const syntax::Signature& signature, const Arguments& arguments) {
  kernel_.name = signature.name.text;
  kernel_.span = signature.name.span;
  for (const SourceFile& file : workspace_.result.sources) kernel_.files.push_back(file.name());

  for (const syntax::Generic& each : signature.generics) {
    bind_or_break(each.name, "", [&] {
      Binding binding = generic(each, arguments);
      const bool is_type = binding.kind == Binding::Kind::Type;
      kernel_.settings.push_back(
          {each.name.text, is_type ? std::string(ir::name(binding.type)) : constant_text(binding.value)});
      return binding;
    });
  }
  for (const syntax::Parameter& each : signature.parameters) {
    constexpr std::array<std::string_view, 3> kKeywords = {"in", "inout", "out"};
    bind_or_break(each.name, each.direction ? kKeywords.at(static_cast<size_t>(*each.direction)) : "",
                  [&] { return launch_argument(each); });
  }
  for (const syntax::Parameter& each : signature.parameters) {
    std::vector<std::string> bound;
    for (const syntax::Expr& extent : each.type.shape) errors_.attempt([&] { declare_sizes(extent, bound); });
    for (const syntax::Expr& stride : each.strides) errors_.attempt([&] { declare_sizes(stride, bound); });
  }
  // Before any expression is lowered, since their types follow the ranges of the sizes.
  for (const syntax::Clause& clause : signature.clauses) {
    if (clause.kind == syntax::Clause::Kind::AllowZero) errors_.attempt([&] { allow_zero(clause); });
  }
  for (const syntax::Parameter& each : signature.parameters) buffer_shape(each);
}

void Lowering::allow_zero(const syntax::Clause& clause) {
  if (clause.values.empty()) fail(clause.span, "`allow_zero` needs the sizes that may be 0");
  for (const syntax::Expr& size : clause.values) {
    const Binding* binding = size.kind == syntax::ExprKind::Name ? scopes_.find_local(size.name.text) : nullptr;
    if (binding == nullptr || binding->kind != Binding::Kind::Storage ||
        symbol(binding->symbol).space != ir::Space::Size) {
      fail(size.span, "expected a size", "`allow_zero` takes names that stand in the shapes of the buffers");
    }
    symbol(binding->symbol).allows_zero = true;
    describer_.describe(size.name, *binding);
  }
}

std::optional<ir::Kernel> Lowering::lower(const syntax::Kernel& source, const Arguments& arguments,
                                          const Aliases& aliases) {
  const Scope scope(scopes_, Scope::TopLevelOnly);
  parameters(source.signature, arguments);
  const std::vector<ir::Clause> same_layouts = merge_parameters(aliases);
  clauses(source.signature);
  std::ranges::copy(same_layouts, std::back_inserter(kernel_.preconditions));
  kernel_.body = block(source.body);
  if (errors_.failed()) return std::nullopt;

  types_.complete_deferred(kernel_);
  if (!errors_.attempt([&] { workspace_.nodes += finish(kernel_); })) return std::nullopt;
  budget_.charge(0, kernel_.span);
  return std::move(kernel_);
}

void Lowering::check(const std::vector<syntax::Stmt>& constants) {
  for (const syntax::Stmt& each : constants) top_level_constant(each, each.name.span);
}

Binding Lowering::generic(const syntax::Generic& parameter, const Arguments& arguments) {
  const std::string& name = parameter.name.text;
  const bool is_type = parameter.kind && parameter.kind->text == "type";
  const auto given = arguments.find(name);
  const auto set = workspace_.options.settings.find(name);
  const bool is_set = given == arguments.end() && set != workspace_.options.settings.end();
  if (is_set) workspace_.result.settings_used.insert(name);
  if (!parameter.value) {
    fail(parameter.name.span, fmt::format("`{}` needs a default", name),
         fmt::format("write `{}{}`", name, is_type ? ": type = f32" : " = 16"));
  }
  const syntax::Expr& written = *parameter.value;

  Binding fallback;
  if (is_type) {
    if (written.kind != syntax::ExprKind::Name) fail(written.span, "expected a type");
    fallback = type_binding(scopes_.scalar_type(written.name));
  } else {
    if (written.kind == syntax::ExprKind::Name && scopes_.find_type(written.name)) {
      fail(written.span, fmt::format("`{}` is a type", written.name.text),
           fmt::format("write `{}: type = {}`", name, written.name.text));
    }
    syntax::Stmt declaration{.name = parameter.name, .values = {written}};
    if (parameter.kind) declaration.type = {.name = *parameter.kind};
    fallback = constant_binding(declaration);
    if (fallback.value.flexible && ir::is_integer(fallback.value.type())) {
      const Override exactly = types_.enter(Context::Assertion);
      fallback.value.expr = types_.settle(fallback.value);
    }
  }
  if (given == arguments.end() && !is_set) return fallback;

  // The default decides what kind of thing the parameter is.
  Binding chosen = is_set ? setting(parameter, set->second, is_type) : given->second;
  const Value& model = fallback.value;
  const Value& value = chosen.value;
  const bool suits = is_type || value.type() == model.type() ||
                     (ir::is_float(model.type()) && value.type() != ir::Type::Bool) ||
                     (ir::is_integer(model.type()) && ir::is_integer(value.type()));
  if (chosen.kind != fallback.kind || !suits) {
    fail(parameter.name.span,
         fmt::format("`{}` needs {}, and it is given {}", name, is_type ? "a type" : type_text(model),
                     chosen.kind == Binding::Kind::Type ? "a type" : type_text(value)));
  }
  if (!is_type)
    chosen.value = {types_.coerce({value.expr, value.type() != ir::Type::Bool}, model.type()), model.flexible};
  return chosen;
}

Binding Lowering::setting(const syntax::Generic& parameter, const std::string& text, bool is_type) {
  const ir::Span& span = parameter.name.span;
  if (const std::optional<ir::Type> type = find_scalar_type(text)) return type_binding(*type);
  if (text == "true" || text == "false") return value_binding({constant(ir::Type::Bool, text == "true" ? 1 : 0, span)});
  const bool negative = text.starts_with('-');
  const std::optional<syntax::Expr> number =
      text.size() > syntax::kMaxTokenLength ? std::nullopt : syntax::parse_number(text.substr(negative ? 1 : 0));
  if (!number || !fits(number->integer, ir::Type::Exact)) {
    fail(span,
         fmt::format("`--set {}={}` does not give {}", parameter.name.text, text,
                     is_type ? "a type" : "a number or bool"),
         is_type ? "name a type, such as f16 or f32" : "write a literal, such as 32, 0.5 or true");
  }
  const int sign = negative ? -1 : 1;
  return value_binding({number->kind == syntax::ExprKind::Float
                            ? float_constant(ir::Type::F64, sign * number->real, span)
                            : constant(ir::Type::Exact, sign * number->integer, span),
                        true});
}

// Without its shape, which may use any other argument.
Binding Lowering::launch_argument(const syntax::Parameter& parameter) {
  const syntax::Type& type = parameter.type;
  const std::string& name = parameter.name.text;
  if (!type.arguments.empty()) fail(type.span, "a kernel's parameter is a scalar or a buffer of numbers or bools");
  ir::Symbol argument{
      .name = name, .space = ir::Space::Scalar, .type = scopes_.scalar_type(type.name), .span = parameter.name.span};
  if (type.shape.empty()) {
    if (parameter.direction || !parameter.strides.empty()) {
      fail(parameter.name.span, fmt::format("`{}` has no shape, so it is a scalar, which is passed by value", name),
           fmt::format("write `{}: {}`, or give the buffer a shape, as in `{}[N]`", name, type.name.text,
                       type.name.text));
    }
    return storage_binding(out_.add_symbol(std::move(argument)),
                           "it is an argument of the launch: copy it into a `var`");
  }
  if (!parameter.direction) {
    fail(parameter.name.span, fmt::format("the buffer `{}` needs a direction", name),
         "put `in`, `out` or `inout` before it");
  }
  if (type.shape.size() > ir::kMaxRank) {
    fail(type.span, fmt::format("this has more than the limit of {} dimensions", ir::kMaxRank));
  }
  if (!parameter.strides.empty() && parameter.strides.size() != type.shape.size()) {
    fail(parameter.strides[0].span,
         fmt::format("`{}` has {} and {}", name, counted(type.shape.size(), "dimension", "dimensions"),
                     counted(parameter.strides.size(), "stride", "strides")),
         "give one stride a dimension, in elements");
  }
  argument.space = ir::Space::Buffer;
  argument.direction = *parameter.direction;
  argument.shape.resize(type.shape.size());
  const bool writable = argument.direction != ir::Direction::In;
  return storage_binding(out_.add_symbol(std::move(argument)),
                         writable ? "" : "it is an `in` buffer: declare it `inout` or `out`");
}

void Lowering::declare_sizes(const syntax::Expr& expr, std::vector<std::string>& bound) {
  using Kind = syntax::ExprKind;
  const std::string& name = expr.name.text;
  if (expr.kind == Kind::Member) return;
  if (expr.kind == Kind::Name && scopes_.find_local(name) == nullptr && !find_scalar_type(name) &&
      std::ranges::count(bound, name) == 0) {
    if (const std::optional<Item> item = scopes_.find_item(expr.name); item && item->as<syntax::Stmt>() != nullptr)
      return;
    if (scopes_.innermost().size() >= ir::kMaxArguments) {
      throw LimitExceeded{
          {fmt::format("the kernel has more than the limit of {} arguments", ir::kMaxArguments), expr.span, ""}};
    }
    const ir::SymbolId id = out_.add_symbol({.name = name, .space = ir::Space::Size, .span = expr.span});
    scopes_.bind(expr.name, "size", storage_binding(id, "it is a size: copy it into a `var`"));
  }
  const bool binds = expr.kind >= Kind::Forall && expr.kind <= Kind::Least;
  if (binds) bound.push_back(name);
  for (const syntax::Expr& arg : expr.args) declare_sizes(arg, bound);
  if (binds) bound.pop_back();
}

void Lowering::buffer_shape(const syntax::Parameter& parameter) {
  const auto found = scopes_.innermost().find(parameter.name.text);
  if (found == scopes_.innermost().end() || found->second.span != parameter.name.span) return;
  Binding& buffer = found->second;
  if (buffer.kind == Binding::Kind::Broken) return;
  const auto geometry = [&](const std::vector<syntax::Expr>& exprs, std::string_view role) {
    std::vector<ir::Expr> all;
    for (const syntax::Expr& expr : exprs) {
      all.push_back(specification(expr, Context::Geometry, ir::Type::Exact));
      all.back().span = expr.span;
      if (is_constant(all.back()) && all.back().value < 0) fail(expr.span, fmt::format("{} cannot be negative", role));
    }
    return all;
  };
  const bool lowered = errors_.attempt([&] {
    std::vector<ir::Expr> shape = geometry(parameter.type.shape, "an extent"),
                          strides = geometry(parameter.strides, "a stride");
    symbol(buffer.symbol).shape = std::move(shape);
    symbol(buffer.symbol).strides = std::move(strides);
  });
  if (!lowered) buffer.kind = Binding::Kind::Broken;
  describer_.describe(parameter.name, buffer);
}

void Lowering::clauses(const syntax::Signature& signature) {
  using Kind = syntax::Clause::Kind;
  const auto single = [&](Kind kind, std::string_view keyword) {
    const syntax::Clause* found = nullptr;
    for (const syntax::Clause& clause : signature.clauses) {
      if (clause.kind != kind) continue;
      if (found != nullptr)
        fail(clause.span, fmt::format("`{}` is already given on line {}", keyword, found->span.line));
      found = &clause;
    }
    return found;
  };
  const auto geometry = [&](Kind kind, std::string_view keyword, std::array<ir::Expr, 3>& extents) {
    const syntax::Clause* found = single(kind, keyword);
    if (found == nullptr) {
      fail(signature.name.span, fmt::format("`{}` has no `{}` clause", signature.name.text, keyword),
           fmt::format("add one before the body, such as `{}`",
                       kind == Kind::Grid ? "grid(ceil_div(N, 256))" : "block(256)"));
    }
    if (found->values.empty() || found->values.size() > 3) {
      fail(found->span, fmt::format("`{}` takes one, two or three extents", keyword));
    }
    for (size_t axis = 0; axis < 3; ++axis) {
      extents.at(axis) = axis < found->values.size()
                             ? specification(found->values[axis], Context::Geometry, ir::Type::Exact)
                             : constant(ir::Type::Exact, 1, found->span);
    }
  };
  errors_.attempt([&] { pipeline_clauses(single(Kind::Cluster, "cluster"), single(Kind::Target, "target")); });
  errors_.attempt([&] { geometry(Kind::Grid, "grid", kernel_.grid); });
  errors_.attempt([&] { geometry(Kind::Block, "block", kernel_.block); });
  errors_.attempt([&] {
    const syntax::Clause* found = single(Kind::MinBlocks, "min_blocks");
    if (found == nullptr) return;
    if (found->values.size() != 1) fail(found->span, "`min_blocks` takes one number");
    kernel_.min_blocks = static_cast<int>(constant_in(found->values[0], 1, ir::kMaxResidentBlocks, "`min_blocks`"));
  });
  for (const syntax::Clause& clause : signature.clauses) {
    if (clause.kind == Kind::Requires) precondition(clause.values[0]);
    if (clause.kind != Kind::Ensures) continue;
    errors_.attempt([&] {
      kernel_.postconditions.push_back(
          {specification(clause.values[0], Context::Postcondition, ir::Type::Bool), workspace_.text(clause.values[0])});
    });
  }
}

// Each side of an `&&` is a clause of its own, so that a launcher can name the one that fails.
void Lowering::precondition(const syntax::Expr& expr) {
  if (expr.kind == syntax::ExprKind::Binary && expr.op == ir::Op::And) {
    for (const syntax::Expr& side : expr.args) precondition(side);
    return;
  }
  errors_.attempt([&] {
    ir::Clause clause{specification(expr, Context::Precondition, ir::Type::Bool), workspace_.text(expr)};
    if (is_constant(clause.condition, 0)) {
      std::string settings;
      for (const auto& [name, value] : kernel_.settings) {
        settings += fmt::format("{}{} = {}", settings.empty() ? "it is false with " : ", ", name, value);
      }
      fail(expr.span, fmt::format("no launch can meet `requires {}`", clause.text), settings);
    }
    if (!is_constant(clause.condition)) kernel_.preconditions.push_back(std::move(clause));
  });
}

}  // namespace kv::frontend
