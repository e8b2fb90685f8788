#include "passes/source/names.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "passes/source/source.hpp"

namespace kv::source {
namespace {

// The last five are not keywords, but a variable would hide them.
constexpr auto kReserved = std::to_array<std::string_view>(
    {"assert",    "bitcast", "break",       "const",     "continue", "copy_async", "else",   "ensures",
     "false",     "fn",      "for",         "forall",    "if",       "import",     "in",     "inout",
     "invariant", "let",     "materialize", "requires",  "return",   "sync",       "true",   "var",
     "warp_sync", "while",   "inf",         "threadIdx", "blockIdx", "blockDim",   "gridDim"});

constexpr size_t kLongestName = 240;  // leaves room for a suffix

class Namer {
 public:
  explicit Namer(ir::Kernel& kernel) : kernel_(kernel) {}

  void run() {
    kernel_.name = free_name(kernel_.name);
    std::vector<ir::SymbolId> renamed;
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const ir::Symbol& argument = kernel_.symbols[id];
      if (argument.space > ir::Space::Buffer) continue;
      free_name(argument.name) == argument.name ? introduce(id) : renamed.push_back(id);
    }
    for (const ir::SymbolId id : renamed) introduce(id);
    for (const ir::Symbol& symbol : kernel_.symbols) {
      if (symbol.space != ir::Space::Buffer) continue;
      visit(symbol.shape);
      visit(symbol.strides);
    }
    for (const ir::Clause& clause : kernel_.preconditions) visit(clause.condition);
    for (const ir::Clause& clause : kernel_.postconditions) visit(clause.condition);
    for (const ir::Expr& extent : kernel_.grid) visit(extent);
    for (const ir::Expr& extent : kernel_.block) visit(extent);
    visit(kernel_.body);
  }

 private:
  void introduce(ir::SymbolId id) {
    std::string& name = kernel_.symbols[id].name;
    const std::string stem = free_name(name);
    int number = ++stems_[stem];
    for (name = stem; !visible_.insert(name).second; ++number) name = stem + "_" + std::to_string(std::max(number, 2));
    introduced_.emplace_back(stem, name);
  }

  void forget_from(size_t count) {
    for (; introduced_.size() > count; introduced_.pop_back()) {
      --stems_[introduced_.back().first];
      visible_.erase(introduced_.back().second);
    }
  }

  void visit(const ir::Expr& expr) {
    const size_t outer = introduced_.size();
    if (ir::is_binder(expr.op)) introduce(expr.symbol);
    visit(expr.args);
    forget_from(outer);
  }

  void visit(const std::vector<ir::Expr>& exprs) {
    for (const ir::Expr& expr : exprs) visit(expr);
  }

  void visit(const std::vector<ir::Stmt>& body) {
    const size_t outer = introduced_.size();
    for (const ir::Stmt& stmt : body) {
      visit(stmt.values);
      if (stmt.kind == ir::StmtKind::Declare || stmt.kind == ir::StmtKind::Allocate) introduce(stmt.target->symbol);
      const size_t around = introduced_.size();
      if (stmt.kind == ir::StmtKind::For) introduce(stmt.target->symbol);
      visit(stmt.body);
      visit(stmt.otherwise);
      forget_from(around);
    }
    forget_from(outer);
  }

  ir::Kernel& kernel_;
  std::set<std::string> visible_;
  std::map<std::string, int> stems_;                             // how many visible names come from each
  std::vector<std::pair<std::string, std::string>> introduced_;  // stem and name, outermost first
};

}  // namespace

std::string free_name(std::string name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(
      name, [&](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  if (name.empty() || is_digit(name[0])) name.insert(0, "_");
  name.resize(std::min(name.size(), kLongestName));
  const bool is_type = name != ir::name(ir::Type::Exact) && std::ranges::count(ir::kTypeNames, name) > 0;
  return is_type || std::ranges::count(kReserved, name) > 0 ? name + "_" : name;
}

void give_names(ir::Kernel& kernel) { Namer(kernel).run(); }

}  // namespace kv::source
