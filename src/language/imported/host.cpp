#include "language/imported/host.hpp"

#include <algorithm>
#include <utility>

#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::imported {
namespace {

using ir::Op;
using ir::Type;

class Adoption {
 public:
  Adoption(const lifted::Launch& launch, const lifted::Kernel& lifted, ir::Kernel& kernel)
      : launch_(launch), lifted_(lifted), kernel_(kernel) {}

  Host run() {
    const std::vector<std::pair<ir::SymbolId, const ir::Expr*>> computed = name_unknowns();
    for (const auto* list : {&launch_.conditions, &launch_.defined}) {
      for (const ir::Expr& condition : *list) facts_.learn(renamed(condition));
    }
    Host host{.site = launch_.site.line > 0 ? launch_.site : lifted_.kernel.span};
    for (const auto& [id, value] : computed) define(id, *value, host);
    for (const ir::Expr& condition : launch_.conditions) host.path.add(plain(condition), host.site);
    for (const ir::Expr& condition : launch_.defined) host.defined.push_back(plain(condition));
    for (size_t axis = 0; axis < 3; ++axis) {
      host.grid[axis] = dimension(launch_.grid[axis]);
      host.block[axis] = dimension(launch_.block[axis]);
    }
    host.shared_bytes = extent(launch_.shared_bytes);
    // A call that asks for more than the target has fails, and allows nothing.
    const int64_t most = kernel_.target.shared_bytes - lifted_.static_shared_bytes;
    if (launch_.allowed_shared_bytes <= most || !launch_.is_allowance_exact)
      host.allowed_shared_bytes = std::min(launch_.allowed_shared_bytes, most);
    for (const auto& [id, origin] : lifted_.origins) {
      if (origin.kind == lifted::Origin::Kind::Argument && ir::is_float(kernel_.symbols[id].type) &&
          launch_.floats.contains(origin.position))
        host.floats[id] = launch_.floats.at(origin.position);
      const auto found = launch_.pointers.find(origin.position);
      const bool is_map = origin.kind == lifted::Origin::Kind::TensorMap;
      if (is_map)
        host.maps[id] = host_map(launch_, origin.position, [&](const ir::Expr& value) { return extent(value); });
      const bool is_parameter =
          is_map || (origin.kind == lifted::Origin::Kind::Argument && kernel_.symbols[id].space == ir::Space::Buffer);
      if (found == launch_.pointers.end() || (!is_parameter && origin.kind != lifted::Origin::Kind::IsNull)) continue;
      const lifted::HostPointer& pointer = found->second;
      lifted::HostPointer& adopted = host.pointers[id] = {.allocation = pointer.allocation, .offset = number(0)};
      if (pointer.allocation < 0) continue;
      adopted.offset = extent(pointer.offset);
      adopted.most_bytes = pointer.most_bytes;
      adopted.is_lost = pointer.is_lost;
      if (pointer.bytes) adopted.bytes = extent(*pointer.bytes);
    }
    host.cluster = cluster();
    add_wary_path(host);
    add_unfollowed(host);
    return host;
  }

 private:
  std::optional<std::array<int64_t, 3>> cluster() const {
    std::array<int64_t, 3> extents{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto found = launch_.numbers.find(lifted::cluster_position(axis));
      if (found == launch_.numbers.end() || !rewrite::is_constant(found->second) || found->second.value < 1)
        return std::nullopt;
      extents.at(axis) = found->second.value.get_si();
    }
    return extents;
  }

  void add_wary_path(Host& host) {
    if (launch_.tested_demands == 0) {
      host.wary_path = host.path;
      return;
    }
    ir::Expr all = truth(true);
    for (int i = 0; i < launch_.tested_demands; ++i) {
      host.tested.push_back(renamed(launch_.defined[i]));
      host.tested.back().span = launch_.defined[i].span;
      all = combined(Op::And, std::move(all), host.tested.back());
    }
    const std::set<ir::SymbolId> tested_arguments = symbols_in(by_arguments(all));
    const ir::Expr overflows = negation(all);
    const auto add = [&](const ir::Expr& condition, bool is_unsafe) {
      host.wary_path.add(is_unsafe ? combined(Op::Or, overflows, condition) : condition, host.site);
    };
    for (int i = 0; i < std::ssize(launch_.conditions); ++i) {
      add(renamed(launch_.conditions[i]), launch_.unsafe_conditions.contains(i));
    }
    for (const auto& [id, value] : host.arguments) {
      add(combined(Op::Equal, value_of(kernel_, id), value), tested_arguments.contains(id));
    }
  }

  void add_unfollowed(Host& host) const {
    for (const auto& [unknown, basis] : launch_.unfollowed) {
      const auto found = arguments_.find(unknown);
      if (found == arguments_.end()) continue;
      std::set<ir::SymbolId> resting{found->second};
      for (const auto& [id, value] : host.arguments) {
        if (symbols_in(value).contains(found->second)) resting.insert(id);
      }
      if (basis != lifted::Basis::Called) host.computed.insert(resting.begin(), resting.end());
      if (basis == lifted::Basis::Lost) host.lost.insert(resting.begin(), resting.end());
      host.unfollowed.merge(resting);
    }
  }

  // An unknown that is passed as it is becomes that argument. Gives the other arguments, the simplest first.
  std::vector<std::pair<ir::SymbolId, const ir::Expr*>> name_unknowns() {
    std::vector<std::pair<ir::SymbolId, const ir::Expr*>> computed;
    for (const auto& [id, origin] : lifted_.origins) {
      const ir::Symbol& scalar = kernel_.symbols[id];
      const auto found = launch_.numbers.find(origin.position);
      if (origin.kind != lifted::Origin::Kind::Argument || scalar.space != ir::Space::Scalar ||
          ir::is_float(scalar.type) || found == launch_.numbers.end()) {
        continue;
      }
      // A type may differ between the two sides.
      const auto bytes = launch_.number_bytes.find(origin.position);
      if (bytes != launch_.number_bytes.end() && bytes->second < ir::bytes(scalar.type)) continue;
      const ir::SymbolId unknown = bare_symbol(unwrapped(found->second, ir::bytes(scalar.type)));
      const Type type = unknown < 0 ? Type::Exact : launch_.unknowns[unknown].type;
      const bool has_same_bits =
          ir::bytes(type) == ir::bytes(scalar.type) && (type == Type::Bool) == (scalar.type == Type::Bool);
      if (!has_same_bits || !arguments_.emplace(unknown, id).second) computed.emplace_back(id, &found->second);
    }
    std::ranges::stable_sort(computed, {}, [](const auto& entry) { return node_count(*entry.second); });
    return computed;
  }

  ir::SymbolId scalar_for(ir::SymbolId unknown) {
    const auto [entry, is_new] = arguments_.try_emplace(unknown);
    if (!is_new) return entry->second;
    const ir::Symbol& symbol = launch_.unknowns[unknown];
    const bool is_taken = std::ranges::any_of(kernel_.symbols, [&](const ir::Symbol& other) {
      return other.space <= ir::Space::Slot && other.name == symbol.name;
    });
    return entry->second = add_symbol(kernel_, {.name = (is_taken ? "host_" : "") + symbol.name,
                                                .space = ir::Space::Scalar,
                                                .type = symbol.type,
                                                .span = symbol.span});
  }

  ir::Expr renamed(const ir::Expr& expr) {
    return Ranges().tidied(rewritten(expr, [&](ir::Expr part) {
      if (part.op != Op::Read) return part;
      const ir::SymbolId id = scalar_for(part.symbol);
      if (kernel_.symbols[id].type == part.type) return ir::Expr{.op = Op::Read, .type = part.type, .symbol = id};
      const ir::Expr value = value_of(kernel_, id);
      if (ir::is_unsigned(part.type)) return rewrite::convert(value, part.type);
      return rewrite::make(Op::Bitcast, part.type, {}, rewrite::convert(value, kernel_.symbols[id].type));
    }));
  }

  // The prover does better with an argument than with the product that it is.
  ir::Expr by_arguments(const ir::Expr& expr) const {
    ir::Expr result = rewrite::replaced(expr, [&](const ir::Expr& part) -> std::optional<ir::Expr> {
      for (const auto& [id, value] : definitions_) {
        if (rewrite::same(part, value)) return value_of(kernel_, id);
      }
      return std::nullopt;
    });
    result.span = expr.span;
    return result;
  }

  ir::Expr plain(const ir::Expr& expr) { return by_arguments(facts_.tidied(renamed(expr))); }
  ir::Expr extent(const ir::Expr& expr) { return rewrite::convert(plain(expr), Type::Exact); }

  // A negative int lies outside the limits whether or not it is made unsigned.
  ir::Expr dimension(const ir::Expr& expr) {
    const ir::Expr value = facts_.tidied(rewrite::convert(renamed(expr), Type::Exact));
    const ir::Expr& inner = unwrapped(value, 4);
    return by_arguments(facts_.of(inner).fits(Type::I32) ? inner : value);
  }

  void define(ir::SymbolId id, const ir::Expr& passed, Host& host) {
    const Type type = kernel_.symbols[id].type;
    ir::Expr value = renamed(passed);
    if (type != Type::Bool) {
      value = facts_.wrapped(rewrite::convert(std::move(value), Type::Exact), type);
    } else if (value.type != Type::Bool) {
      value = combined(Op::NotEqual, facts_.wrapped(value, Type::U8), number(0));
    }
    value = facts_.tidied(value);
    host.path.add(combined(Op::Equal, value_of(kernel_, id), by_arguments(value)), host.site);
    host.arguments[id] = value;
    if (!rewrite::is_constant(value) && bare_symbol(value) < 0) definitions_.emplace_back(id, std::move(value));
  }

  const lifted::Launch& launch_;
  const lifted::Kernel& lifted_;
  ir::Kernel& kernel_;
  std::map<ir::SymbolId, ir::SymbolId> arguments_;  // by unknown
  std::vector<std::pair<ir::SymbolId, ir::Expr>> definitions_;
  Ranges facts_;
};

}  // namespace

void Premises::add(const ir::Expr& condition, const ir::Span& span) {
  for (ir::Expr& part : conjuncts(condition)) {
    add_operands_of(part, span);
    const auto repeats = [&](const ir::Expr& other) { return rewrite::same(part, other); };
    if (ranges.shows(part) || std::ranges::any_of(conditions, repeats)) continue;
    part.span = span;
    ranges.learn(part);
    conditions.push_back(std::move(part));
  }
}

void Premises::add_within(const ir::Expr& value, const Integer& low, const Integer& high, const ir::Span& span) {
  add(combined(Op::GreaterEqual, value, number(low)), span);
  add(combined(Op::LessEqual, value, number(high)), span);
}

void Premises::add_operands_of(const ir::Expr& expr, const ir::Span& span) {
  if (expr.op == Op::And || expr.op == Op::Or || expr.op == Op::Select) return add_operands_of(expr.args[0], span);
  for (const ir::Expr& arg : expr.args) add_operands_of(arg, span);
  if (expr.type != Type::Exact) return;
  if (expr.op == Op::Divide || expr.op == Op::Remainder || expr.op == Op::CeilDivide) {
    add(combined(Op::NotEqual, expr.args[1], number(0)), span);
  } else if (expr.op == Op::ShiftLeft || expr.op == Op::ShiftRight) {
    add_within(expr.args[1], 0, ir::longest_shift(Type::Exact), span);
  }
}

Host adopt(const lifted::Launch& launch, const lifted::Kernel& lifted, ir::Kernel& kernel) {
  return Adoption(launch, lifted, kernel).run();
}

void keep_linked(std::vector<ir::Expr>& conditions, std::set<ir::SymbolId>& wanted) {
  const auto is_linked = [&](const ir::Expr& condition) {
    const std::set<ir::SymbolId> read = symbols_in(condition);
    return read.empty() || std::ranges::any_of(read, [&](ir::SymbolId id) { return wanted.contains(id); });
  };
  for (size_t before = 0; std::exchange(before, wanted.size()) != wanted.size();) {
    for (const ir::Expr& condition : conditions) {
      if (is_linked(condition)) wanted.merge(symbols_in(condition));
    }
  }
  std::erase_if(conditions, [&](const ir::Expr& condition) { return !is_linked(condition); });
}

}  // namespace kv::imported
