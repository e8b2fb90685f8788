// A file with all that it imports, parsed, and the names at their top level.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "language/frontend/frontend.hpp"
#include "language/syntax/tree.hpp"

namespace kv::frontend {

inline std::array<int, 4> source_order(const ir::Span& span) {
  return {span.file, span.line, span.column, span.length};
}

struct Item {
  std::variant<const syntax::Stmt*, const syntax::Function*, const syntax::Kernel*, const syntax::Program*> node;
  ir::Span span;  // of its name

  template <class Node>
  const Node* as() const {
    const auto* found = std::get_if<const Node*>(&node);
    return found == nullptr ? nullptr : *found;
  }
};

class Workspace {
 public:
  // Fills result.sources, and adds to result.errors.
  Workspace(const std::string& path, std::string bytes, const Options& options, Compilation& result);

  // Whether every file was read and parsed.
  bool complete() const { return complete_; }
  const syntax::File& file(int index) const { return modules_[index].tree; }
  std::string text(const syntax::Expr& expr) const { return file(expr.span.file).text(expr); }

  // The item of that name in the file where the name stands; failing that, those in the files that it imports.
  std::vector<Item> find(const syntax::Name& name, bool is_called = false) const;
  std::vector<std::string> names_visible_in(int index) const;

  // Errors come out once each, however often a helper is inlined.
  void report(InputError error);

  const Options& options;
  Compilation& result;
  int64_t nodes = 0;  // lowered so far, against kMaxFileNodes

 private:
  struct Module {
    syntax::File tree;
    std::map<std::string, Item> items;
    std::set<int> imported;  // directly or not
    bool loading = true;
  };

  int load(const std::string& path, std::string bytes);
  std::optional<int> import(const syntax::Name& import);
  void declare_items(Module& module);

  std::deque<Module> modules_;
  std::multimap<std::string, int> by_canonical_path_;
  std::set<std::pair<std::array<int, 4>, std::string>> reported_;
  size_t imports_ = 0, imported_bytes_ = 0;
  bool complete_ = true;
};

}  // namespace kv::frontend
