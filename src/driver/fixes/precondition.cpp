#include "driver/fixes/precondition.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "execute/interpreter/steering.hpp"
#include "passes/rewrite/build.hpp"
#include "refute/counterexample/equations.hpp"

namespace kv::fixes {

std::optional<Term> term_for(const ir::Kernel& kernel, ir::SymbolId id, const std::string& name) {
  const ir::Symbol& symbol = kernel.symbols[id];
  const bool is_size = symbol.space == ir::Space::Size;
  if ((!is_size && symbol.space != ir::Space::Scalar) || !ir::is_integer(symbol.type)) return std::nullopt;
  ir::Expr value = rewrite::convert({.op = ir::Op::Read, .type = symbol.type, .symbol = id}, ir::Type::Exact);
  if (interpreter::symbols_in(counterexample::Equations(kernel).expanded(value)).empty()) return std::nullopt;
  const Term::Kind kind = is_size && !symbol.allows_zero ? Term::Kind::Size
                          : ir::is_signed(symbol.type)   ? Term::Kind::Signed
                                                         : Term::Kind::Unsigned;
  return Term{name, kind, std::move(value)};
}

std::string Precondition::text() const {
  std::vector<std::string> parts;
  for (const Bounds& each : bounds) {
    if (each.least) parts.push_back(fmt::format("{} >= {}", each.name, *each.least));
    if (each.most) parts.push_back(fmt::format("{} <= {}", each.name, *each.most));
    if (each.multiple > 1) parts.push_back(fmt::format("{} % {} == 0", each.name, each.multiple));
  }
  for (const Product& product : products) {
    std::vector<std::string> names;
    names.reserve(product.factors.size());
    for (const size_t factor : product.factors) names.push_back(bounds[factor].name);
    parts.push_back(fmt::format("{} <= {}", fmt::join(names, " * "), product.most));
  }
  return fmt::to_string(fmt::join(parts, " && "));
}

std::string Precondition::wording() const {
  const bool divides = std::ranges::any_of(bounds, [](const Bounds& each) { return each.multiple > 1; });
  return fmt::format("`requires {}`{}", text(), divides ? kRaggedEdge : "");
}

}  // namespace kv::fixes
