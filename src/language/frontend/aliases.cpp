// A launch that gives one buffer to several parameters gets a kernel in which they are one. That happens before the
// body is lowered, because the order of evaluation depends on what a helper may write.
#include <algorithm>

#include "checker/ir/text.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

ir::Expr row_major_stride(const std::vector<ir::Expr>& shape, size_t dimension, const ir::Span& span) {
  ir::Expr stride = constant(ir::Type::Exact, 1, span);
  for (size_t i = dimension + 1; i < shape.size(); ++i) {
    stride = make(ir::Op::Multiply, ir::Type::Exact, span, std::move(stride), shape[i]);
  }
  return stride;
}

// Gives `kept` the more exact form of each extent and stride, for code may rely on a constant. The conditions in the
// result make the two forms equal.
std::vector<ir::Expr> merge_layouts(ir::Symbol& kept, ir::Symbol other) {
  std::vector<ir::Expr> conditions;
  const auto merge = [&](ir::Expr& ours, ir::Expr theirs) {
    if (same(ours, theirs)) return;
    if (is_constant(theirs)) std::swap(ours, theirs);
    conditions.push_back({ir::Op::Equal, ir::Type::Bool, {ours, std::move(theirs)}, 0, -1, other.span});
  };
  for (size_t i = 0; i < kept.shape.size(); ++i) merge(kept.shape[i], other.shape[i]);
  if (other.strides.empty()) std::swap(kept.strides, other.strides);
  for (size_t i = 0; i < other.strides.size(); ++i) {
    ir::Expr dense = row_major_stride(kept.shape, i, other.span);
    merge(kept.strides.empty() ? dense : kept.strides[i], other.strides[i]);
  }
  return conditions;
}

}  // namespace

// Buffers that the kernel only reads may overlap, so those stay apart.
Aliases Lowering::aliases_of(const program::Launch& launch, const ir::Kernel& callee) const {
  std::map<ir::SymbolId, std::vector<const ir::Symbol*>> receivers;
  for (const auto& [id, given] : launch.buffers) receivers[given].push_back(&callee.symbols[id]);
  Aliases aliases;
  for (const auto& [given, group] : receivers) {
    if (std::ranges::count(group, ir::Direction::In, &ir::Symbol::direction) == std::ssize(group)) continue;
    const ir::Symbol& first = *group.front();
    for (const ir::Symbol* later : std::span(group).subspan(1)) {
      if (later->shape.size() != first.shape.size()) {
        fail(launch.span,
             fmt::format("`{}` gets `{}` as both `{}` and `{}`, which differ in their number of dimensions",
                         callee.name, kernel_.symbols[given].name, first.name, later->name),
             "give the two parameters one shape, or give the kernel another `buffer` to write");
      }
      aliases[later->name] = first.name;
    }
  }
  return aliases;
}

// Gives the preconditions under which the merged parameters are the same elements at the same addresses.
std::vector<ir::Clause> Lowering::merge_parameters(const Aliases& aliases) {
  std::vector<ir::Clause> clauses;
  for (const auto& [later, first] : aliases) {
    Binding& alias = scopes_.innermost().at(later);
    const ir::SymbolId id = scopes_.innermost().at(first).symbol;
    // As a local that nothing uses, it leaves the kernel when that is finished.
    const ir::Symbol other = std::exchange(symbol(alias.symbol), {});
    alias.symbol = id;
    if (other.direction != symbol(id).direction) symbol(id).direction = ir::Direction::InOut;
    for (ir::Expr& condition : merge_layouts(symbol(id), other)) {
      std::string text = ir::text(kernel_, condition);
      clauses.push_back({std::move(condition), std::move(text)});
    }
    kernel_.settings.push_back({later, first});
  }
  return clauses;
}

}  // namespace kv::frontend
