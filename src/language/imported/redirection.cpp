#include "language/imported/redirection.hpp"

#include <algorithm>

#include "language/imported/specifications.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::imported {
namespace {

class Redirector : public rewrite::Mutator {
 public:
  Redirector(ir::Kernel& kernel, const std::map<ir::SymbolId, Redirection>& redirections)
      : kernel_(kernel), redirections_(redirections) {}

  std::optional<ir::Span> refused;

  ir::Expr expr(const ir::Expr& old) override {
    ir::Expr result = Mutator::expr(old);
    if (old.op == ir::Op::Read) send(result.symbol, result.args);
    return result;
  }

  ir::Stmt stmt(const ir::Stmt& old) override {
    ir::Stmt result = Mutator::stmt(old);
    if (result.target) send(result.target->symbol, result.target->indices);
    for (ir::Place& source : result.sources) send(source.symbol, source.indices);
    return result;
  }

  std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old) override {
    std::vector<ir::Stmt> all;
    for (const ir::Stmt& each : old) {
      add_own_accesses(each, all);
      all.push_back(stmt(each));
    }
    return all;
  }

 private:
  bool keeps_own(ir::SymbolId id) const {
    const auto found = redirections_.find(id);
    return found != redirections_.end() && found->second.keeps_own;
  }

  void send(ir::SymbolId& buffer, std::vector<ir::Expr>& indices) const {
    const auto found = redirections_.find(buffer);
    if (found == redirections_.end()) return;
    buffer = found->second.allocation;
    ir::Expr& index = indices.at(0);
    const ir::Type type = index.type == ir::Type::Exact ? ir::Type::Exact : ir::Type::I64;
    const ir::Span span = index.span;
    index = rewrite::make(ir::Op::Add, type, span, rewrite::convert(std::move(index), type),
                          rewrite::convert(found->second.offset, type));
  }

  void add_own_reads(const ir::Expr& part, bool is_certain, std::vector<ir::Stmt>& out) {
    const bool branches = part.op == ir::Op::And || part.op == ir::Op::Or || part.op == ir::Op::Select;
    for (size_t i = 0; i < part.args.size(); ++i) add_own_reads(part.args[i], is_certain && (i == 0 || !branches), out);
    if (part.op != ir::Op::Read || !keeps_own(part.symbol)) return;
    if (!is_certain) refused = part.span;
    const ir::SymbolId unused = add_symbol(kernel_, {.name = "unused", .type = part.type, .span = part.span});
    out.push_back({.kind = ir::StmtKind::Declare,
                   .target = ir::Place{.symbol = unused, .span = part.span},
                   .values = {{part.op, part.type, exprs(part.args), 0, part.symbol, part.span}},
                   .span = part.span});
  }

  void add_own_accesses(const ir::Stmt& old, std::vector<ir::Stmt>& out) {
    const bool runs_once = old.kind != ir::StmtKind::While && old.kind != ir::StmtKind::Assert;
    std::vector<ir::Place> places = old.sources;
    if (old.target) places.push_back(*old.target);
    for (const ir::Expr& value : old.values) add_own_reads(value, runs_once, out);
    for (const ir::Place& each : places) {
      for (const ir::Expr& index : each.indices) add_own_reads(index, true, out);
    }
    if (std::ranges::none_of(places, [&](const ir::Place& each) { return keeps_own(each.symbol); })) return;

    ir::Stmt own = Mutator::stmt(old);
    if (old.kind == ir::StmtKind::Atomic && old.mode != ir::Mode::AtomicLoad) own.target.reset();
    own.ordering = ir::Ordering::Relaxed;
    const bool changes_its_operands =
        own.target && !keeps_own(own.target->symbol) && std::ranges::any_of(old.sources, [&](const ir::Place& source) {
          return symbols_in(source.indices.at(0)).contains(own.target->symbol);
        });
    const bool is_mixed = std::ranges::any_of(
        places, [&](const ir::Place& each) { return redirections_.contains(each.symbol) && !keeps_own(each.symbol); });
    if (old.kind == ir::StmtKind::CopyAsync || old.kind == ir::StmtKind::BulkCopy || changes_its_operands || is_mixed)
      refused = old.span;
    out.push_back(std::move(own));
  }

  ir::Kernel& kernel_;
  const std::map<ir::SymbolId, Redirection>& redirections_;
};

}  // namespace

std::optional<ir::Span> redirect(ir::Kernel& kernel, const std::map<ir::SymbolId, Redirection>& redirections) {
  if (redirections.empty()) return std::nullopt;
  Redirector redirector(kernel, redirections);
  kernel.body = redirector.list(kernel.body);
  return redirector.refused;
}

}  // namespace kv::imported
