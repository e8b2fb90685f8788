#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/integer_clauses.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"
#include "language/frontend/size_inference.hpp"
#include "passes/unroll/unroll.hpp"

namespace kv::frontend {
namespace {

std::optional<ir::SymbolId> find_launch_argument(const ir::Kernel& kernel, const std::string& name) {
  const auto found = std::ranges::find_if(
      kernel.symbols, [&](const ir::Symbol& each) { return each.space <= ir::Space::Buffer && each.name == name; });
  return found == kernel.symbols.end() ? std::nullopt : std::optional<ir::SymbolId>(found - kernel.symbols.begin());
}

bool has_generic(const syntax::Signature& signature, const std::string& name) {
  return std::ranges::any_of(signature.generics, [&](const syntax::Generic& each) { return each.name.text == name; });
}

bool same_argument(const Arguments::value_type& one, const Arguments::value_type& other) {
  const Binding &a = one.second, &b = other.second;
  return one.first == other.first && a.kind == b.kind && a.type == b.type && a.value.flexible == b.value.flexible &&
         same(a.value.expr, b.value.expr);
}

// The launch of one instance as that of another, which has the same arguments or fewer.
program::Launch redirected(const program::Launch& launch, size_t kernel, const program::Program& program) {
  program::Launch result{.kernel = kernel, .span = launch.span};
  const auto counterpart = [&](ir::SymbolId id) {
    return find_launch_argument(program.kernels[kernel], program.kernels[launch.kernel].symbols[id].name);
  };
  for (const auto& [id, given] : launch.buffers) {
    if (const std::optional<ir::SymbolId> kept = counterpart(id)) result.buffers[*kept] = given;
  }
  for (const auto& [id, value] : launch.values) result.values[counterpart(id).value()] = value;
  return result;
}

void drop_unlaunched_kernels(program::Program& program) {
  std::vector<ir::Kernel> launched;
  std::map<size_t, size_t> positions;
  for (program::Launch& launch : program.launches) {
    const auto [position, is_first] = positions.try_emplace(launch.kernel, launched.size());
    if (is_first) launched.push_back(std::move(program.kernels[launch.kernel]));
    launch.kernel = position->second;
  }
  program.kernels = std::move(launched);
}

}  // namespace

std::optional<program::Program> Lowering::lower(const syntax::Program& source) {
  const Scope scope(scopes_, Scope::TopLevelOnly);
  parameters(source.signature, {});
  kernel_.grid.fill(constant(ir::Type::Exact, 1, kernel_.span));
  kernel_.block = kernel_.grid;
  for (const syntax::Clause& clause : source.signature.clauses) {
    errors_.attempt([&] {
      if (clause.kind == syntax::Clause::Kind::Requires) return precondition(clause.values[0]);
      if (clause.kind == syntax::Clause::Kind::AllowZero) return;
      if (clause.kind != syntax::Clause::Kind::Ensures) {
        fail(clause.span, "a program's only clauses are `requires`, `ensures` and `allow_zero`",
             "put this clause on a kernel");
      }
      kernel_.postconditions.push_back(
          {specification(clause.values[0], Context::Postcondition, ir::Type::Bool), workspace_.text(clause.values[0])});
    });
  }

  // A helper may repeat or drop a `forall` that it is given, and this gives each one a variable of its own.
  if (!errors_.failed()) unroll::unroll_loops(kernel_);

  program::Program result;
  Instances instances;
  for (const syntax::ProgramStep& step : source.steps) {
    errors_.attempt([&] { step.type ? temporary(step.name, *step.type, result) : launch(step, result, instances); });
  }
  errors_.attempt([&] {
    if (result.launches.empty() && !errors_.failed())
      fail(kernel_.span, fmt::format("`{}` launches nothing", kernel_.name));
  });
  if (errors_.failed()) return std::nullopt;
  drop_unlaunched_kernels(result);

  // A --set that reached a launched kernel tells this program from its other configurations.
  for (const ir::Kernel& kernel : result.kernels) {
    for (const ir::Setting& each : kernel.settings) {
      const auto set = workspace_.options.settings.find(each.name);
      if (set == workspace_.options.settings.end() || !workspace_.result.settings_used.contains(each.name)) continue;
      if (std::ranges::count(kernel_.settings, each.name, &ir::Setting::name) > 0) continue;
      kernel_.settings.push_back({each.name, set->second});
    }
  }
  result.frame = std::move(kernel_);
  return result;
}

void Lowering::temporary(const syntax::Name& name, const syntax::Type& type, program::Program& result) {
  const syntax::Parameter declaration{name, ir::Direction::Out, type};
  bind_or_break(name, "buffer", [&] {
    if (type.shape.empty()) fail(type.span, "a `buffer` needs a shape", fmt::format("write `{}[1]`", type.name.text));
    if (scopes_.innermost().size() >= ir::kMaxArguments) {
      throw LimitExceeded{
          {fmt::format("the program has more than the limit of {} names", ir::kMaxArguments), name.span, ""}};
    }
    Binding buffer = launch_argument(declaration);
    result.regions.emplace(buffer.symbol, result.regions.size());
    return buffer;
  });
  buffer_shape(declaration);
}

// The index of the kernel with the launch's compile-time parameters, lowered at its first launch.
size_t Lowering::instance(const syntax::ProgramStep& step, const syntax::Kernel& source, const Aliases& aliases,
                          program::Program& result, Instances& instances) {
  Arguments arguments;
  for (const syntax::Generic& each : step.generics) {
    const std::string& name = each.name.text;
    if (!each.value || each.kind)
      fail(each.name.span, "expected a name and a value", fmt::format("write `{} = ...`", name));
    const auto is_named_so = [&](const syntax::Generic& other) { return other.name.text == name; };
    if (std::ranges::count_if(step.generics, is_named_so) > 1)
      fail(each.name.span, fmt::format("`{}` is given twice", name));
    if (!has_generic(source.signature, name)) continue;
    const syntax::Expr& written = *each.value;
    const std::optional<ir::Type> type =
        written.kind == syntax::ExprKind::Name ? scopes_.find_type(written.name) : std::nullopt;
    arguments[name] = type ? type_binding(*type) : constant_binding({.name = each.name, .values = {written}});
  }
  for (size_t index = 0; index < instances.size(); ++index) {
    const auto& [its_source, its_arguments, its_aliases] = instances[index];
    if (its_source == &source && its_aliases == aliases &&
        std::ranges::equal(its_arguments, arguments, same_argument)) {
      return index;
    }
  }
  syntax::Kernel plain = source;
  const size_t promises = std::erase_if(
      plain.signature.clauses, [](const syntax::Clause& each) { return each.kind == syntax::Clause::Kind::Ensures; });
  std::optional<ir::Kernel> kernel = Lowering(workspace_).lower(plain, arguments, aliases);
  if (!kernel) throw Failure();
  if (kernel->target != kernel_.target) {
    fail(step.name.span,
         fmt::format("`{}` is for {}, and the program for {}", kernel->name, kernel->target.name, kernel_.target.name),
         fmt::format("all kernels of a program have one target; pass `--arch {}`", kernel->target.name));
  }
  const bool composes = !kernel_.postconditions.empty();
  if (promises > 0 && (composes || has_integer_results(*kernel))) {
    // Without the aliases, so that the clauses still tell an input from the result that overwrites it.
    const std::optional<ir::Kernel> contract = Lowering(workspace_).lower(syntax::Kernel{source.signature}, arguments);
    if (!contract) throw Failure();
    add_integer_clauses(*kernel, *contract, aliases);
    if (composes) add_real_clauses(*kernel, *contract, aliases);
  }
  instances.emplace_back(&source, std::move(arguments), aliases);
  result.kernels.push_back(std::move(*kernel));
  return result.kernels.size() - 1;
}

void Lowering::launch(const syntax::ProgramStep& step, program::Program& result, Instances& instances) {
  const std::string& name = step.name.text;
  const std::optional<Item> item = scopes_.find_item(step.name);
  if (!item) scopes_.fail_unknown(step.name, {});
  const auto* source = item->as<syntax::Kernel>();
  if (source == nullptr)
    fail(step.name.span, fmt::format("`{}` is not a kernel", name), "only a kernel can be launched");
  if (result.launches.size() == program::kMaxLaunches) {
    throw LimitExceeded{
        {fmt::format("the program has more than the limit of {} launches", program::kMaxLaunches), step.span, ""}};
  }
  const std::vector<syntax::Parameter>& declared = source->signature.parameters;
  if (step.arguments.size() != declared.size()) {
    fail(step.span,
         fmt::format("`{}` takes {}, and is given {}", name, counted(declared.size(), "argument", "arguments"),
                     step.arguments.size()),
         "give its buffers and scalars in order; its sizes come from the buffers");
  }

  program::Launch made{.kernel = instance(step, *source, {}, result, instances), .span = step.span};
  const ir::Kernel& callee = result.kernels[made.kernel];
  for (size_t i = 0; i < declared.size(); ++i) {
    const ir::SymbolId id = find_launch_argument(callee, declared[i].name.text).value();
    if (callee.symbols[id].space == ir::Space::Buffer) {
      made.buffers[id] = launched_buffer(step.arguments[i], callee, callee.symbols[id]);
    } else {
      made.values[id] = launched_value(step.arguments[i], callee.symbols[id].type);
    }
  }
  for (const syntax::Generic& each : step.generics) {
    if (has_generic(source->signature, each.name.text)) continue;
    const std::optional<ir::SymbolId> id = find_launch_argument(callee, each.name.text);
    if (!id || callee.symbols[*id].space != ir::Space::Size) {
      fail(each.name.span, fmt::format("`{}` has no compile-time parameter or size `{}`", name, each.name.text));
    }
    made.values[*id] = launched_value(*each.value, ir::Type::I32);
  }
  infer_sizes(kernel_, callee, made);
  for (ir::SymbolId id = 0; std::cmp_less(id, callee.symbols.size()); ++id) {
    const ir::Symbol& size = callee.symbols[id];
    if (size.space != ir::Space::Size || made.values.contains(id)) continue;
    fail(step.span, fmt::format("the buffers do not settle the size `{}` of `{}`", size.name, name),
         fmt::format("give it: `launch {}<{} = ...>(...)`", name, size.name));
  }
  if (const Aliases aliases = aliases_of(made, callee); !aliases.empty()) {
    made = redirected(made, instance(step, *source, aliases, result, instances), result);
  }
  result.launches.push_back(std::move(made));
}

ir::SymbolId Lowering::launched_buffer(const syntax::Expr& expr, const ir::Kernel& callee,
                                       const ir::Symbol& parameter) {
  const std::string wanted =
      fmt::format("`{}` takes `{}: {}`", callee.name, parameter.name, ir::type_text(callee, parameter));
  const Binding* binding = expr.kind == syntax::ExprKind::Name ? find(expr.name) : nullptr;
  if (binding == nullptr && expr.kind == syntax::ExprKind::Name) scopes_.fail_unknown(expr.name, {});
  if (binding == nullptr || binding->kind != Binding::Kind::Storage ||
      symbol(binding->symbol).space != ir::Space::Buffer) {
    fail(expr.span, "expected the name of a buffer", wanted);
  }
  const ir::Symbol& given = symbol(binding->symbol);
  if (given.type != parameter.type) {
    fail(expr.span,
         fmt::format("expected a buffer of {}, and `{}` holds {}", ir::name(parameter.type), given.name,
                     ir::name(given.type)),
         wanted);
  }
  if (given.direction == ir::Direction::In && parameter.direction != ir::Direction::In) {
    fail(expr.span,
         fmt::format("`{}` writes `{}`, and `{}` is an `in` buffer", callee.name, parameter.name, given.name),
         "declare it `inout` or `out`");
  }
  if (given.shape.size() != parameter.shape.size() && !(given.strides.empty() && parameter.strides.empty())) {
    fail(expr.span, "a strided view cannot change its number of dimensions", wanted);
  }
  return binding->symbol;
}

ir::Expr Lowering::launched_value(const syntax::Expr& expr, ir::Type type) {
  ir::Expr value = specification(expr, Context::Geometry, ir::is_integer(type) ? ir::Type::Exact : type);
  ir::walk(value, [&](const ir::Expr& part) {
    if (part.op == ir::Op::Forall) fail(expr.span, "an argument of a launch cannot use `forall`");
  });
  return value;
}

}  // namespace kv::frontend
