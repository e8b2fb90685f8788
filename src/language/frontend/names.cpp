#include <algorithm>
#include <numeric>

#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

// Letters that differ only in case cost nothing.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (std::tolower(letter) == std::tolower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string suggestion(const std::string& name, const std::vector<std::string>& candidates) {
  constexpr auto kFromCuda = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"float", "f32"},
      {"double", "f64"},
      {"half", "f16"},
      {"int", "i32"},
      {"unsigned", "u32"},
      {"__syncthreads", "sync;"},
      {"__syncthreads_or", "sync_any"},
      {"__syncthreads_and", "sync_all"},
      {"__syncthreads_count", "sync_count"},
      {"__syncwarp", "warp_sync;"},
      {"fmaxf", "max"},
      {"fminf", "min"},
      {"fabsf", "abs"},
      {"INFINITY", "inf"},
      {"warpSize", "32"},
  });
  for (const auto& [cuda, ours] : kFromCuda) {
    if (name == cuda) return fmt::format("write `{}`", ours);
  }
  constexpr size_t kLongestSuggested = 32;
  const std::string* best = nullptr;
  size_t closest = (name.size() + 1) / 3 + 1;
  for (const std::string& candidate : candidates) {
    const size_t longer = std::max(name.size(), candidate.size()), shorter = std::min(name.size(), candidate.size());
    if (longer > kLongestSuggested || longer - shorter >= closest || candidate == name) continue;
    if (const size_t distance = edit_distance(name, candidate); distance < closest) {
      closest = distance;
      best = &candidate;
    }
  }
  return best == nullptr ? "" : fmt::format("did you mean `{}`?", *best);
}

int expression_depth(const ir::Expr& expr, int64_t& nodes) {
  int deepest = 0;
  for (const ir::Expr& arg : expr.args) deepest = std::max(deepest, expression_depth(arg, nodes));
  ++nodes;
  return deepest + 1;
}

std::string bracketed(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "[" : ", ") + part;
  return parts.empty() ? text : text + "]";
}

}  // namespace

void fail(const ir::Span& span, std::string message, std::string hint) {
  throw Failure{{std::move(message), span, std::move(hint)}};
}

void fail_configuration(const ir::Span& span, std::string message, std::string hint) {
  throw Failure{{std::move(message), span, std::move(hint)}, true};
}

std::optional<ir::Type> find_scalar_type(std::string_view name) {
  const auto type = static_cast<ir::Type>(std::ranges::find(ir::kTypeNames, name) - ir::kTypeNames.begin());
  return type < ir::Type::Exact ? std::optional(type) : std::nullopt;
}

std::string constant_text(const Value& value) {
  const ir::Expr& expr = value.expr;
  if (!is_constant(expr)) return "...";
  if (expr.type == ir::Type::Bool) return expr.value != 0 ? "true" : "false";
  if (!ir::is_float(expr.type)) return expr.value.get_str();
  const std::string text = expr.type == ir::Type::F64 ? fmt::format("{}", float_of(expr))
                                                      : fmt::format("{}", static_cast<float>(float_of(expr)));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

bool Lowering::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (Failure& failure) {
    ++failures_;
    charge(kMaxKernelNodes / 10'000,
           failure.error.span.line > 0 ? failure.error.span : frame_.call);  // throwing is slow
    if (dead_ && (failure.of_configuration || failure.error.message.empty())) return false;
    failed_ = true;
    if (failure.error.message.empty()) return false;
    if (failure.error.hint.empty() && frame_.call.line > 0) {
      failure.error.hint = fmt::format("in the call on line {}", frame_.call.line);
    }
    workspace_.report(std::move(failure.error));
    return false;
  }
}

Override<int> Lowering::descend(const ir::Span& span) {
  charge(1, span);
  if (depth_ >= kMaxExpandedDepth) {
    throw LimitExceeded{{fmt::format("with helpers and constants put in, this is deeper than the limit of {} levels",
                                     kMaxExpandedDepth),
                         span, ""}};
  }
  return {depth_, depth_ + 1};
}

void Lowering::charge(int64_t nodes, const ir::Span& span) {
  nodes_ += nodes;
  workspace_.nodes += nodes;
  const bool kernel = nodes_ > kMaxKernelNodes;
  if (!kernel && workspace_.nodes <= kMaxFileNodes) return;
  throw LimitExceeded{
      {fmt::format("with helpers and constants put in, the {} is larger than the limit of {} operations",
                   kernel ? "kernel" : "file", kernel ? kMaxKernelNodes : kMaxFileNodes),
       span, kernel ? "call helpers from loops instead of repeating the calls" : "split the file"}};
}

// A few lines of constants or helpers can stand for an expression of any size.
void Lowering::charge_copy(const ir::Expr& expr, const ir::Span& span) {
  int64_t nodes = 0;
  const Override substituted(depth_, depth_ + expression_depth(expr, nodes));
  const Override checked = descend(span);
  charge(nodes - 1, span);
}

void Lowering::bind(const syntax::Name& name, std::string_view keyword, Binding binding) {
  if (find_scalar_type(name.text)) fail(name.span, fmt::format("`{}` is a type", name.text), "choose another name");
  binding.keyword = keyword;
  binding.span = name.span;
  binding.at_launch = at_launch_;
  const auto [place, added] = scope_->names.try_emplace(name.text, std::move(binding));
  if (!added) {
    fail(name.span, fmt::format("`{}` is already declared on line {}", name.text, place->second.span.line),
         "choose another name; only an inner scope may shadow");
  }
  describe(name, place->second);
}

void Lowering::bind_or_break(const syntax::Name& name, std::string_view keyword,
                             const std::function<Binding()>& make_binding) {
  Binding binding;
  attempt([&] { binding = make_binding(); });
  attempt([&] { bind(name, keyword, std::move(binding)); });
}

const Binding* Lowering::find_local(const std::string& name) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
  }
  return nullptr;
}

std::optional<Item> Lowering::find_item(const syntax::Name& name) const {
  const std::vector<Item> items = workspace_.find(name);
  if (items.size() > 1) {
    const Sources& sources = workspace_.result.sources;
    fail(name.span,
         fmt::format("`{}` is declared in both {} and {}", name.text, sources[items[0].span.file].path,
                     sources[items[1].span.file].path),
         "rename one of them");
  }
  return items.empty() ? std::nullopt : std::optional(items[0]);
}

const Binding* Lowering::find(const syntax::Name& name) {
  const Binding* binding = find_local(name.text);
  if (binding == nullptr) {
    const std::optional<Item> item = find_item(name);
    if (!item || item->as<syntax::Stmt>() == nullptr) return nullptr;
    binding = &top_level_constant(*item->as<syntax::Stmt>(), name.span);
  }
  if (binding->kind == Binding::Kind::Broken) throw Failure();
  describe(name, *binding);
  return binding;
}

const Binding& Lowering::top_level_constant(const syntax::Stmt& declaration, const ir::Span& use) {
  const auto [entry, added] = constants_.try_emplace(&declaration);
  std::optional<Binding>& known = entry->second;
  if (known) return *known;
  if (!added) fail(use, fmt::format("the constant `{}` is defined in terms of itself", declaration.name.text));
  const Override depth = descend(use);
  const Scope top_level(*this, nullptr);
  const Override live(dead_, false);
  const Override frame(frame_, {});
  Binding binding;
  attempt([&] { binding = constant_binding(declaration); });
  binding.keyword = "const";
  binding.span = declaration.name.span;
  describe(declaration.name, binding);
  return known.emplace(std::move(binding));
}

void Lowering::fail_unknown(const syntax::Name& name, std::vector<std::string> builtins) const {
  if (const std::optional<Item> item = find_item(name)) {
    if (item->as<syntax::Function>() != nullptr) {
      fail(name.span, fmt::format("`{}` is a helper", name.text), fmt::format("call it: `{}(...)`", name.text));
    }
    if (item->as<syntax::Stmt>() == nullptr) {
      fail(name.span, fmt::format("`{}` runs only when it is launched", name.text), "put shared code in a `fn`");
    }
  }
  std::vector<std::string> candidates;
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
    for (const auto& [each, binding] : scope->names) candidates.push_back(each);
  }
  std::ranges::move(workspace_.names_visible_in(name.span.file), std::back_inserter(candidates));
  std::ranges::move(builtins, std::back_inserter(candidates));
  std::string hint = suggestion(name.text, candidates);
  if (hint.empty()) {
    hint = frame_.function != nullptr ? "a helper sees only its own parameters and the top level of its file"
                                      : "declare it first; a name lasts to the end of its block";
  }
  fail(name.span, fmt::format("unknown name `{}`", name.text), hint);
}

std::optional<ir::Type> Lowering::find_type(const syntax::Name& name) {
  if (const std::optional<ir::Type> type = find_scalar_type(name.text)) return type;
  const Binding* binding = find_local(name.text);
  if (binding != nullptr && binding->kind == Binding::Kind::Broken) throw Failure();
  if (binding == nullptr || binding->kind != Binding::Kind::Type) return std::nullopt;
  describe(name, *binding);
  return binding->type;
}

ir::Type Lowering::scalar_type(const syntax::Name& name) {
  if (const std::optional<ir::Type> type = find_type(name)) return *type;
  const std::string hint = suggestion(name.text, {});
  fail(name.span, fmt::format("`{}` is not a type", name.text),
       hint.empty() ? "the types are bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32 and f64" : hint);
}

std::string Lowering::type_text(const Binding& storage) const {
  const ir::Symbol& stored = kernel_.symbols[storage.symbol];
  std::string text(ir::name(stored.type));
  if (const auto& fragment = stored.fragment) {
    constexpr std::array<std::string_view, 3> kRoles = {"a", "b", "acc"};
    const bool accumulates = fragment->role == ir::Fragment::Role::Accumulator;
    text = fmt::format("fragment<{}, {}, {}, {}, {}{}>", kRoles.at(static_cast<size_t>(fragment->role)), fragment->m,
                       fragment->n, fragment->k, text,
                       accumulates              ? ""
                       : fragment->column_major ? ", col_major"
                                                : ", row_major");
  }
  std::vector<std::string> extents;
  for (size_t i = storage.indices.size(); i < stored.shape.size(); ++i) {
    const ir::Expr& extent = stored.shape[i];
    const ir::Span& span = extent.span;
    if (is_constant(extent)) {
      extents.push_back(extent.value.get_str());
      continue;
    }
    const std::string_view line = workspace_.result.sources[span.file].line(span.line);
    extents.emplace_back(first_code_points(line.substr(first_code_points(line, span.column - 1).size()), span.length));
  }
  return text + bracketed(extents);
}

std::string Lowering::type_text(const Value& value) const {
  if (value.flexible) return ir::is_float(value.type()) ? "a float" : "an integer";
  if (value.type() == ir::Type::Exact) return "an integer";
  std::vector<std::string> extents;
  extents.reserve(value.shape.size());
  for (const int64_t extent : value.shape) extents.push_back(std::to_string(extent));
  return std::string(ir::name(value.type())) + bracketed(extents);
}

void Lowering::describe(const syntax::Name& name, const Binding& binding) {
  if (!workspace_.options.describe || name.span.file != 0 || binding.kind == Binding::Kind::Broken) return;
  std::string text = binding.keyword.empty() ? name.text : fmt::format("{} {}", binding.keyword, name.text);
  if (binding.kind == Binding::Kind::Type) text += fmt::format(": type = {}", ir::name(binding.type));
  if (binding.kind == Binding::Kind::Storage) text += ": " + type_text(binding);
  if (binding.kind == Binding::Kind::Value) {
    if (!binding.value.flexible && binding.value.type() != ir::Type::Exact) text += ": " + type_text(binding.value);
    if (is_constant(binding.value.expr)) text += " = " + constant_text(binding.value);
  }
  workspace_.result.descriptions.push_back({name.span, binding.span, std::move(text)});
}

void Lowering::describe(const syntax::Name& name, const syntax::Function& function) {
  if (!workspace_.options.describe || name.span.file != 0) return;
  const auto written = [&](const syntax::Type& type) {
    std::vector<std::string> extents;
    extents.reserve(type.shape.size());
    for (const syntax::Expr& extent : type.shape) extents.push_back(workspace_.text(extent));
    return type.name.text + bracketed(extents);
  };
  std::string parameters;
  for (const syntax::Parameter& each : function.signature.parameters) {
    constexpr std::array<std::string_view, 3> kDirections = {"in ", "inout ", "out "};
    parameters += fmt::format("{}{}{}: {}", parameters.empty() ? "" : ", ",
                              each.direction ? kDirections.at(static_cast<size_t>(*each.direction)) : "",
                              each.name.text, written(each.type));
  }
  workspace_.result.descriptions.push_back(
      {name.span, function.signature.name.span,
       fmt::format("fn {}({}){}", name.text, parameters, function.result ? " -> " + written(*function.result) : "")});
}

ir::SymbolId Lowering::add_symbol(ir::Symbol added) {
  charge(1 + std::ssize(added.shape), added.span);
  kernel_.symbols.push_back(std::move(added));
  return static_cast<ir::SymbolId>(kernel_.symbols.size()) - 1;
}

void Lowering::need_target(int version, std::string_view feature, const ir::Span& span) const {
  const ir::Target& target = workspace_.options.target;
  if (target.version >= version) return;
  fail_configuration(span, fmt::format("{} needs sm_{} or later, and the target is {}", feature, version, target.name),
                     fmt::format("pass `--arch sm_{}`", version));
}

}  // namespace kv::frontend
