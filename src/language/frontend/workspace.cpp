#include "language/frontend/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/io/files.hpp"
#include "language/frontend/limits.hpp"
#include "language/syntax/decode.hpp"
#include "language/syntax/limits.hpp"
#include "language/syntax/parse.hpp"

namespace kv::frontend {
namespace {

std::string canonical_path(const std::string& path) {
  std::error_code failure;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, failure);
  return failure ? path : resolved.string();
}

// The folder in which a file's imports are sought. For a link that is not the folder of its target.
std::string import_folder(const std::filesystem::path& path) { return canonical_path(path.parent_path() / "."); }

bool names_file(const syntax::Name& import) { return io::has_ending(import.text, ".kv"); }

}  // namespace

Workspace::Workspace(const std::string& path, std::string bytes, const Options& given, Compilation& compilation)
    : options(given), result(compilation) {
  load(path, std::move(bytes));
}

int Workspace::load(const std::string& path, std::string bytes) {
  const int index = static_cast<int>(modules_.size());
  Module& module = modules_.emplace_back();
  by_canonical_path_.emplace(canonical_path(path), index);
  const char* line_end = bytes.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  const std::optional<InputError> undecodable = syntax::decode(bytes, index);
  result.sources.push_back({path, std::move(bytes), line_end});

  std::optional<syntax::File> tree;
  if (undecodable) {
    report(*undecodable);
  } else {
    tree = syntax::parse(result.sources.back().text, index, result.errors);
  }
  complete_ = complete_ && tree;
  if (tree) module.tree = std::move(*tree);
  for (const syntax::Name& name : module.tree.imports) {
    const std::optional<int> other = import(name);
    complete_ = complete_ && other;
    if (!other) continue;
    module.imported.insert(*other);
    module.imported.insert(modules_[*other].imported.begin(), modules_[*other].imported.end());
  }
  declare_items(module);
  module.loading = false;
  return index;
}

std::optional<int> Workspace::import(const syntax::Name& import) {
  namespace fs = std::filesystem;
  const auto refuse = [&](std::string message, std::string hint) {
    report({std::move(message), import.span, std::move(hint)});
    return std::nullopt;
  };
  if (++imports_ > kMaxImports) {
    throw LimitExceeded{
        {fmt::format("with those of the imported files, there are more than the limit of {} imports", kMaxImports),
         import.span, ""}};
  }
  const bool from_library = !names_file(import);
  const fs::path file = from_library ? fs::path(options.library) / (import.text + ".kv")
                                     : fs::path(result.sources[import.span.file].path).parent_path() / import.text;
  std::error_code failure;
  const bool exists = fs::is_regular_file(file, failure);
  if (from_library && (options.library.empty() || !exists)) {
    return refuse(fmt::format("the library has no `{}`", import.text),
                  "to import a file of your own, write its path with `.kv` at the end");
  }
  if (!exists) {
    return refuse(fmt::format("there is no file `{}`", file.string()), "the path is relative to the importing file");
  }
  for (auto [known, end] = by_canonical_path_.equal_range(canonical_path(file)); known != end; ++known) {
    const Module& module = modules_[known->second];
    const bool elsewhere = import_folder(result.sources[known->second].path) != import_folder(file);
    if (elsewhere && std::ranges::any_of(module.tree.imports, names_file)) continue;
    if (!module.loading) return known->second;
    return refuse(fmt::format("importing `{}` makes a cycle", import.text), "move what both need into a third file");
  }
  try {
    std::string bytes = io::read_file(file, syntax::kMaxFileBytes);
    imported_bytes_ += bytes.size();
    if (imported_bytes_ > kMaxImportedBytes) {
      throw LimitExceeded{
          {fmt::format("the imports hold more than the limit of {} bytes", kMaxImportedBytes), import.span, ""}};
    }
    return load(file.string(), std::move(bytes));
  } catch (const UsageError& unreadable) {
    return refuse(unreadable.what(), "");
  }
}

void Workspace::declare_items(Module& module) {
  const auto declare = [&](const syntax::Name& name, const auto& node) {
    const auto [place, added] = module.items.try_emplace(name.text, Item{&node, name.span});
    if (added) return;
    const auto [earlier, later] = std::ranges::minmax(place->second.span, name.span, {}, source_order);
    report({fmt::format("`{}` is already declared on line {}", name.text, earlier.line), later, "rename one of them"});
    complete_ = false;
  };
  for (const syntax::Stmt& each : module.tree.constants) declare(each.name, each);
  for (const syntax::Function& each : module.tree.functions) declare(each.signature.name, each);
  for (const syntax::Kernel& each : module.tree.kernels) declare(each.signature.name, each);
  for (const syntax::Program& each : module.tree.programs) declare(each.signature.name, each);
}

// Nothing calls a kernel or a program, and nothing launches a helper, so a kernel may share its name with its imported
// specification.
std::vector<Item> Workspace::find(const syntax::Name& name, bool is_called) const {
  std::vector<Item> found;
  const auto is_launched = [](const Item& item) {
    return item.as<syntax::Kernel>() != nullptr || item.as<syntax::Program>() != nullptr;
  };
  const auto search = [&](int index) {
    const std::map<std::string, Item>& items = modules_[index].items;
    const auto item = items.find(name.text);
    if (item != items.end() && !(is_called && is_launched(item->second))) found.push_back(item->second);
  };
  search(name.span.file);
  if (found.empty()) std::ranges::for_each(modules_[name.span.file].imported, search);
  if (std::ranges::any_of(found, is_launched)) {
    std::erase_if(found, [](const Item& item) { return item.as<syntax::Function>() != nullptr; });
  }
  return found;
}

std::vector<std::string> Workspace::names_visible_in(int index) const {
  std::vector<std::string> names;
  const auto add = [&](int each) {
    for (const auto& [name, item] : modules_[each].items) names.push_back(name);
  };
  add(index);
  std::ranges::for_each(modules_[index].imported, add);
  return names;
}

void Workspace::report(InputError error) {
  if (!reported_.emplace(source_order(error.span), error.message).second) return;
  if (result.errors.size() >= syntax::kMaxErrors) {
    throw LimitExceeded{{fmt::format("stopped after {} errors", syntax::kMaxErrors), error.span, ""}};
  }
  result.errors.push_back(std::move(error));
}

}  // namespace kv::frontend
