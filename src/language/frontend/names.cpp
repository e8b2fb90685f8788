#include "language/frontend/lowering.hpp"

namespace kv::frontend {

void Lowering::bind_or_break(const syntax::Name& name, std::string_view keyword,
                             const std::function<Binding()>& make_binding) {
  Binding binding;
  errors_.attempt([&] { binding = make_binding(); });
  errors_.attempt([&] { scopes_.bind(name, keyword, std::move(binding)); });
}

const Binding* Lowering::find(const syntax::Name& name) {
  const Binding* binding = scopes_.find_local(name.text);
  if (binding == nullptr) {
    const std::optional<Item> item = scopes_.find_item(name);
    if (!item || item->as<syntax::Stmt>() == nullptr) return nullptr;
    binding = &top_level_constant(*item->as<syntax::Stmt>(), name.span);
  }
  if (binding->kind == Binding::Kind::Broken) throw Failure();
  describer_.describe(name, *binding);
  return binding;
}

const Binding& Lowering::top_level_constant(const syntax::Stmt& declaration, const ir::Span& use) {
  const auto [entry, added] = constants_.try_emplace(&declaration);
  std::optional<Binding>& known = entry->second;
  if (known) return *known;
  if (!added) fail(use, fmt::format("the constant `{}` is defined in terms of itself", declaration.name.text));
  const Override depth = budget_.descend(use);
  const Scope top_level(scopes_, Scope::TopLevelOnly);
  const Override live = errors_.alive();
  const CallStack::Entry frame(calls_, {});
  Binding binding;
  errors_.attempt([&] { binding = constant_binding(declaration); });
  binding.keyword = "const";
  binding.span = declaration.name.span;
  describer_.describe(declaration.name, binding);
  return known.emplace(std::move(binding));
}

}  // namespace kv::frontend
