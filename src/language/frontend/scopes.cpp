#include "language/frontend/scopes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "language/frontend/errors.hpp"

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
      {"__threadfence", "fence();"},
      {"__threadfence_block", "fence(scope = block);"},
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

}  // namespace

void Scopes::bind(const syntax::Name& name, std::string_view keyword, Binding binding) {
  if (find_scalar_type(name.text)) fail(name.span, fmt::format("`{}` is a type", name.text), "choose another name");
  binding.keyword = keyword;
  binding.span = name.span;
  binding.at_launch = at_launch_;
  const auto [place, added] = innermost().try_emplace(name.text, std::move(binding));
  if (!added) {
    fail(name.span, fmt::format("`{}` is already declared on line {}", name.text, place->second.span.line),
         "choose another name; only an inner scope may shadow");
  }
  describer_.describe(name, place->second);
}

const Binding* Scopes::find_local(const std::string& name) const {
  for (const Scope* scope = innermost_; scope != nullptr; scope = scope->parent_) {
    if (const auto found = scope->names_.find(name); found != scope->names_.end()) return &found->second;
  }
  return nullptr;
}

std::optional<Item> Scopes::find_item(const syntax::Name& name, bool is_called) const {
  const std::vector<Item> items = workspace_.find(name, is_called);
  if (items.size() > 1) {
    const Sources& sources = workspace_.result.sources;
    fail(name.span,
         fmt::format("`{}` is declared in both {} and {}", name.text, sources[items[0].span.file].path,
                     sources[items[1].span.file].path),
         "rename one of them");
  }
  return items.empty() ? std::nullopt : std::optional(items[0]);
}

std::optional<ir::Type> Scopes::find_type(const syntax::Name& name) {
  if (const std::optional<ir::Type> type = find_scalar_type(name.text)) return type;
  const Binding* binding = find_local(name.text);
  if (binding != nullptr && binding->kind == Binding::Kind::Broken) throw Failure();
  if (binding == nullptr || binding->kind != Binding::Kind::Type) return std::nullopt;
  describer_.describe(name, *binding);
  return binding->type;
}

ir::Type Scopes::scalar_type(const syntax::Name& name) {
  if (const std::optional<ir::Type> type = find_type(name)) return *type;
  const std::string hint = suggestion(name.text, {});
  fail(name.span, fmt::format("`{}` is not a type", name.text),
       hint.empty() ? "the types are bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32 and f64" : hint);
}

void Scopes::fail_unknown(const syntax::Name& name, std::vector<std::string> builtins) const {
  if (const std::optional<Item> item = find_item(name)) {
    if (item->as<syntax::Function>() != nullptr) {
      fail(name.span, fmt::format("`{}` is a helper", name.text), fmt::format("call it: `{}(...)`", name.text));
    }
    if (item->as<syntax::Stmt>() == nullptr) {
      fail(name.span, fmt::format("`{}` runs only when it is launched", name.text), "put shared code in a `fn`");
    }
  }
  std::vector<std::string> candidates;
  for (const Scope* scope = innermost_; scope != nullptr; scope = scope->parent_) {
    for (const auto& [each, binding] : scope->names_) candidates.push_back(each);
  }
  std::ranges::move(workspace_.names_visible_in(name.span.file), std::back_inserter(candidates));
  std::ranges::move(builtins, std::back_inserter(candidates));
  std::string hint = suggestion(name.text, candidates);
  if (hint.empty()) {
    hint = calls_.top().function != nullptr ? "a helper sees only its own parameters and the top level of its file"
                                            : "declare it first; a name lasts to the end of its block";
  }
  fail(name.span, fmt::format("unknown name `{}`", name.text), hint);
}

void Scopes::add_view(View view) {
  if (find_view(view.slot) == nullptr) views_.push_back(std::move(view));
}

const Scopes::View* Scopes::find_view(ir::SymbolId slot) const {
  const auto found = std::ranges::find(views_, slot, &View::slot);
  return found == views_.end() ? nullptr : &*found;
}

}  // namespace kv::frontend
