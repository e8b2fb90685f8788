#include "language/imported/decided.hpp"

#include <algorithm>

#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

using ir::Op;

ir::Expr unless(const ir::Expr& condition, const ir::Expr& consequence) {
  if (rewrite::is_constant(condition)) return condition.value == 1 ? truth(true) : consequence;
  return combined(Op::Or, condition, consequence);
}

ir::Expr both_hold(const ir::Expr& a, const ir::Expr& b) {
  if (rewrite::is_constant(a)) return a.value == 1 ? b : a;
  if (rewrite::is_constant(b)) return b.value == 1 ? a : b;
  return combined(Op::And, a, b);
}

// The condition under which the host's choices make the value a constant.
ir::Expr when_constant(const ir::Expr& value) {
  if (value.op == Op::Read) return truth(false);
  if (value.op == Op::Select) {
    ir::Expr then = when_constant(value.args[1]), otherwise = when_constant(value.args[2]);
    if (rewrite::same(then, otherwise)) return then;
    return both_hold(unless(then, negation(value.args[0])), unless(otherwise, value.args[0]));
  }
  ir::Expr all = truth(true);
  for (const ir::Expr& arg : value.args) all = both_hold(all, when_constant(arg));
  return all;
}

// Adds what the clause comes to for each value that the file gives its floats.
void add_outcomes(const ir::Expr& clause, const Host& host, std::set<std::optional<bool>>& outcomes) {
  constexpr size_t kMostValues = 32;
  for (const ir::SymbolId id : symbols_in(clause)) {
    const auto values = host.floats.find(id);
    if (values == host.floats.end()) continue;
    if (values->second.contains(lifted::Launch::kUnknownFloat) || values->second.size() > kMostValues) break;
    for (const Integer& bits : values->second) {
      const auto put_in = [&](ir::Expr part) {
        const bool is_it = part.op == Op::Read && part.symbol == id;
        return is_it ? ir::Expr{.op = Op::Constant, .type = part.type, .value = bits} : rewrite::fold(std::move(part));
      };
      add_outcomes(rewritten(clause, put_in), host, outcomes);
    }
    return;
  }
  outcomes.insert(rewrite::is_constant(clause) ? std::optional(clause.value == 1) : std::nullopt);
}

void claim_floats(const ir::Expr& clause, const Host& host, std::vector<Claim>& claims) {
  if (std::ranges::none_of(symbols_in(clause), [&](ir::SymbolId id) { return host.floats.contains(id); })) return;
  std::set<std::optional<bool>> outcomes;
  add_outcomes(clause, host, outcomes);
  outcomes.erase(true);
  if (outcomes.empty()) return;
  claims.push_back({.condition = truth(false),
                    .fault = "this launch breaks the kernel's contract",
                    .place = {clause.span, "it does not always meet this"},
                    .is_exact = outcomes.contains(false) && symbols_in(clause).size() == 1});
}

class Decisions {
 public:
  explicit Decisions(const Frame& frame) : frame_(frame), host_(frame.host.value()) {}

  // The condition under which no caller has a say in it. False for mere constants, which a launch meets or never meets.
  ir::Expr when_decided(const ir::Expr& expr) const {
    const std::set<ir::SymbolId> read = symbols_in(expr);
    if (std::ranges::any_of(read, [&](ir::SymbolId id) { return host_.computed.contains(id); })) return truth(true);
    ir::Expr all = truth(true);
    bool varies = false;
    for (const ir::SymbolId id : read) {
      const auto found = host_.arguments.find(id);
      if (found == host_.arguments.end()) return truth(false);
      all = both_hold(all, when_constant(found->second));
      varies = varies || !symbols_in(found->second).empty();
    }
    return varies ? all : truth(false);
  }

  bool is_decided(const ir::Expr& expr) const { return !rewrite::is_constant(when_decided(expr), 0); }

  // A size that equals a decided value gives way to that value, since its range must be shown too.
  void replace_sizes(std::vector<ir::Clause>& clauses, std::vector<Claim>& claims) const {
    for (ir::Clause& clause : clauses) {
      for (size_t side = 0; side < 2 && clause.condition.op == Op::Equal; ++side) {
        const ir::SymbolId size = bare_symbol(clause.condition.args[side]);
        const ir::Expr value = rewrite::convert(clause.condition.args[1 - side], ir::Type::Exact);
        if (size < 0 || frame_.kernel.symbols[size].space != ir::Space::Size || !is_decided(value)) continue;
        const auto replace = [&](ir::Expr& expr) {
          const ir::Span span = expr.span;
          expr = rewritten(expr, [&](ir::Expr part) {
            return part.op == Op::Read && part.symbol == size ? rewrite::convert(value, part.type) : std::move(part);
          });
          expr.span = span;
        };
        const ir::Span span = clause.condition.span;
        clause.condition = combined(Op::And, combined(Op::GreaterEqual, value, number(1)),
                                    combined(Op::LessEqual, value, number(ir::kMaxSize)));
        clause.condition.span = span;
        for (ir::Clause& other : clauses) replace(other.condition);
        for (Claim& claim : claims) {
          replace(claim.condition);
          for (auto& entry : claim.shown) replace(entry.second);
        }
      }
    }
  }

  Claim claim(const ir::Expr& clause) const {
    Claim made{.condition = unless(negation(when_decided(clause)), clause),
               .fault = "this launch breaks the kernel's contract",
               .place = {clause.span, "it does not always meet this"}};
    for (const ir::SymbolId id : symbols_in(clause)) {
      const ir::Symbol& symbol = frame_.kernel.symbols[id];
      // No assertion can hold a quantifier.
      if (symbol.space != ir::Space::Scalar && symbol.space != ir::Space::Size) made.condition = truth(false);
      // A caller may keep the clause by its choice of another value.
      const auto argument = host_.arguments.find(id);
      const bool is_fixed =
          argument != host_.arguments.end() && !rewrite::is_constant(when_constant(argument->second), 0);
      made.is_exact = made.is_exact && (is_fixed || host_.computed.contains(id)) && !host_.lost.contains(id);
    }
    return made;
  }

 private:
  const Frame& frame_;
  const Host& host_;
};

}  // namespace

void claim_what_is_decided(const Frame& frame, std::vector<ir::Clause>& assumed, std::vector<Claim>& claims) {
  const Decisions decisions(frame);
  std::vector<ir::Clause> parts;
  for (const ir::Clause& clause : assumed) {
    for (ir::Expr& part : conjuncts(clause.condition)) {
      part.span = clause.condition.span;
      parts.push_back({std::move(part), ""});
    }
  }
  for (const ir::Clause& part : parts) claim_floats(part.condition, frame.host.value(), claims);
  decisions.replace_sizes(parts, claims);
  if (std::ranges::none_of(parts, [&](const ir::Clause& part) { return decisions.is_decided(part.condition); })) return;
  assumed.clear();
  std::vector<Claim> added;
  for (const ir::Clause& part : parts) {
    if (decisions.is_decided(part.condition)) added.push_back(decisions.claim(part.condition));
    ir::Expr rest = unless(decisions.when_decided(part.condition), part.condition);
    rest.span = part.condition.span;
    if (!rewrite::is_constant(rest, 1)) assumed.push_back({std::move(rest), ""});
  }
  claims.insert(claims.begin(), added.begin(), added.end());
}

}  // namespace kv::imported
