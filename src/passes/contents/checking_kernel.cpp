#include "passes/contents/checking_kernel.hpp"

#include <algorithm>
#include <map>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "passes/contents/integers.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::contents {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;
using ir::Type;

constexpr int kThreads = 256;
constexpr int kMostBlocks = 1024;

// Gives the subject's symbols their numbers in the checking kernel, copying each when it is first met.
class SymbolCopier : public rewrite::Mutator {
 public:
  SymbolCopier(const ir::Kernel& from, ir::Kernel& to) : from_(from), to_(to) {}

  SymbolId symbol(SymbolId id) override {
    const auto [entry, is_new] = copies_.try_emplace(id, static_cast<SymbolId>(to_.symbols.size()));
    if (is_new) to_.symbols.push_back(from_.symbols[id]);
    return entry->second;
  }

 private:
  const ir::Kernel& from_;
  ir::Kernel& to_;
  std::map<SymbolId, SymbolId> copies_;
};

// How many quantifiers, one inside the other, can be shared out: those whose failure is that of the clause.
int shared_depth(const Expr& condition) {
  if (condition.op == Op::Forall) return 1 + shared_depth(condition.args[2]);
  if (condition.op == Op::Or) return shared_depth(condition.args[1]);
  if (condition.op != Op::And && condition.op != Op::Select) return 0;
  return std::max(shared_depth(condition.args.back()), shared_depth(condition.args[condition.args.size() - 2]));
}

// Those that reach a part of a clause together, and have not divided it yet.
enum class Team { Grid, Block, Thread };

// Every read is tested against its extents, so the kernel is safe whatever the buffers hold.
class ClauseWriter {
 public:
  ClauseWriter(const ir::Kernel& subject, SymbolCopier& symbols, Body& body)
      : subject_(subject), symbols_(symbols), body_(body), integers_(body) {}

  void demand(const Expr& condition, Team team) {
    const auto part = [&](size_t index) { return [&, index] { demand(condition.args[index], team); }; };
    if (condition.op == Op::And) {
      part(0)();
      part(1)();
    } else if (condition.op == Op::Or) {
      body_.branch(rewrite::negated(code(condition.args[0])), part(1));
    } else if (condition.op == Op::Select) {
      body_.branch(code(condition.args[0]), part(1), part(2));
    } else if (condition.op == Op::Forall) {
      share_out(condition, team);
    } else {
      body_.demand(code(condition), Failure::Broken);
    }
  }

 private:
  // Of two quantifiers, the blocks divide the outer and their threads the inner.
  void share_out(const Expr& forall, Team team) {
    const auto coordinate = [](Op op) { return rewrite::convert({.op = op, .type = Type::I32}, Type::I64); };
    const Expr thread = coordinate(Op::ThreadIdx), block = coordinate(Op::BlockIdx), blocks = coordinate(Op::GridDim);
    const Expr threads = body_.constant(Type::I64, kThreads);
    const auto divide = [&](const Expr& member, const Expr& members, Team inner) {
      each_round(forall, {member, 0, kThreads * kMostBlocks}, members, [&] { demand(forall.args[2], inner); });
    };
    if (team == Team::Thread) return divide(body_.constant(Type::I64, 0), body_.constant(Type::I64, 1), team);
    if (team == Team::Block) return divide(thread, threads, Team::Thread);
    if (shared_depth(forall) > 1) return divide(block, blocks, Team::Block);
    divide(body_.make(Op::Add, Type::I64, body_.make(Op::Multiply, Type::I64, block, threads), thread),
           body_.make(Op::Multiply, Type::I64, blocks, threads), Team::Thread);
  }

  void each_round(const Expr& forall, const Number& skipped, const Expr& step, const Body::Action& round) {
    const Number start = number(forall.args[0]), end = integers_.as_signed(number(forall.args[1]));
    const Number first = integers_.as_signed(integers_.binary(Op::Add, start, skipped));
    body_.loop(subject_.symbols[forall.symbol].name, first.code, end.code, step, [&](const Expr& counter) {
      counters_[forall.symbol] = {counter, first.low, std::max(first.low, end.high)};
      round();
    });
  }

  Number number(const Expr& e) {
    switch (e.op) {
      case Op::Constant: return integers_.constant(e.value);
      case Op::Read: return counters_.at(e.symbol);
      case Op::Convert:
        return e.args[0].type == Type::Exact ? number(e.args[0]) : integers_.of_machine(code(e.args[0]));
      case Op::Select: return chosen_number(e);
      default: break;
    }
    const Number first = number(e.args[0]);
    return e.args.size() == 1 ? integers_.unary(e.op, first) : integers_.binary(e.op, first, number(e.args[1]));
  }

  // The sides may differ in type, so each leaves its bits, and its bounds say how to read them.
  Number chosen_number(const Expr& select) {
    const Expr condition = code(select.args[0]), bits = body_.variable(body_.constant(Type::U64, 0));
    std::vector<Number> sides;
    const auto side = [&](size_t index) {
      return [&, index] {
        const Number value = number(select.args[index]);
        sides.push_back(value.low >= 0 && value.high <= ir::highest(Type::U64) ? value : integers_.as_signed(value));
        body_.assign(bits, integers_.bits(sides.back()));
      };
    };
    body_.branch(condition, side(1), side(2));
    const Integer low = std::min(sides[0].low, sides[1].low), high = std::max(sides[0].high, sides[1].high);
    if (low >= 0) return {bits, low, high};
    const Expr value = body_.variable(body_.make(Op::Bitcast, Type::I64, bits));
    for (size_t i = 0; i < 2; ++i) {
      if (sides[i].high <= ir::highest(Type::I64)) continue;
      body_.branch(i == 0 ? condition : rewrite::negated(condition),
                   [&] { integers_.demand_within(integers_.of_machine(value), 0, high, Failure::TooWide); });
    }
    return {value, low, std::min(high, ir::highest(Type::I64))};
  }

  // The low 64 bits of these operations need no others, as in a hash.
  Expr low_bits(const Expr& e) {
    static const std::map<Op, Op> modular = {{Op::Add, Op::WrappingAdd},
                                             {Op::Subtract, Op::WrappingSubtract},
                                             {Op::Multiply, Op::WrappingMultiply},
                                             {Op::BitAnd, Op::BitAnd},
                                             {Op::BitOr, Op::BitOr},
                                             {Op::BitXor, Op::BitXor}};
    if (e.op == Op::BitNot) return body_.make(e.op, Type::U64, low_bits(e.args[0]));
    if (!modular.contains(e.op)) return integers_.bits(number(e));
    const Expr first = low_bits(e.args[0]);
    return body_.variable(body_.make(modular.at(e.op), Type::U64, first, low_bits(e.args[1])));
  }

  // For an expression of any type but Exact.
  Expr code(const Expr& e) {
    if (e.op == Op::Read) return read(e);
    if (e.op == Op::Forall) return all_hold(e);
    if (e.op == Op::And || e.op == Op::Or || e.op == Op::Select) return short_circuit(e);
    if (!e.args.empty() && e.args[0].type == Type::Exact) {
      if (e.op == Op::Convert) return converted(e.args[0], e.type);
      const Number first = number(e.args[0]);
      return integers_.comparison(e.op, first, number(e.args[1]));
    }
    Expr copy = {.op = e.op, .type = e.type, .value = e.value, .span = e.span};
    for (const Expr& arg : e.args) copy.args.push_back(code(arg));
    return copy.args.empty() ? copy : body_.variable(copy);
  }

  Expr converted(const Expr& exact, Type type) {
    if (ir::is_unsigned(type)) return body_.variable(rewrite::convert(low_bits(exact), type));
    const Number value = number(exact);
    if (type == Type::Bool) return integers_.comparison(Op::NotEqual, value, integers_.constant(0));
    if (ir::is_signed(type)) return integers_.fitted(value, type);
    integers_.demand_within(value, ir::lowest(Type::I64), ir::highest(Type::U64), Failure::TooWide);
    return rewrite::convert(value.code, type);
  }

  Expr read(const Expr& e) {
    Expr cell = {.op = Op::Read, .type = e.type, .symbol = symbols_.symbol(e.symbol), .span = e.span};
    for (size_t d = 0; d < e.args.size(); ++d) {
      const Expr index = integers_.as_signed(number(e.args[d])).code;
      const Expr extent = {.op = Op::Extent, .type = Type::I64, .value = d, .symbol = cell.symbol, .span = e.span};
      body_.demand(body_.test(Op::And, body_.test(Op::GreaterEqual, index, body_.constant(Type::I64, 0)),
                              body_.test(Op::Less, index, extent)),
                   Failure::Broken);
      cell.args.push_back(index);
    }
    return e.args.empty() ? cell : body_.variable(cell, "element");
  }

  Expr short_circuit(const Expr& e) {
    const Expr first = code(e.args[0]);
    Expr result = body_.variable(body_.constant(e.type, e.op == Op::Or ? 1 : 0));
    const auto take = [&](size_t index) { return [&, index] { body_.assign(result, code(e.args[index])); }; };
    if (e.op == Op::Select) {
      body_.branch(first, take(1), take(2));
    } else {
      body_.branch(e.op == Op::And ? first : rewrite::negated(first), take(1));
    }
    return result;
  }

  Expr all_hold(const Expr& forall) {
    Expr result = body_.variable(body_.constant(Type::Bool, 1), "holds");
    each_round(forall, integers_.constant(0), body_.constant(Type::I64, 1), [&] {
      body_.branch(rewrite::negated(code(forall.args[2])), [&] {
        body_.assign(result, body_.constant(Type::Bool, 0));
        body_.leave_loop();
      });
    });
    return result;
  }

  const ir::Kernel& subject_;
  SymbolCopier& symbols_;
  Body& body_;
  Integers integers_;
  std::map<SymbolId, Number> counters_;
};

Expr exact(int value) { return rewrite::constant(Type::Exact, value, {}); }

// The range of a quantifier may itself be read from a buffer, so the buffers' shapes stand in for it. Any number of
// blocks gives the same result.
Expr blocks_for(const ir::Kernel& subject, const std::vector<ir::Clause>& clauses) {
  std::map<SymbolId, int> depths;
  for (const ir::Clause& clause : clauses) {
    ir::walk(clause.condition, [&](const Expr& part) {
      if (part.op != Op::Read || part.args.empty()) return;
      depths[part.symbol] = std::max(depths[part.symbol], shared_depth(clause.condition));
    });
  }
  const auto make = [](Op op, const Expr& a, const Expr& b) { return rewrite::make(op, Type::Exact, {}, a, b); };
  Expr blocks = exact(1);
  for (const auto& [id, depth] : depths) {
    const Expr& rows = subject.symbols[id].shape[0];
    if (depth > 0) blocks = make(Op::Max, blocks, depth > 1 ? rows : make(Op::CeilDivide, rows, exact(kThreads)));
  }
  return make(Op::Min, blocks, exact(kMostBlocks));
}

SymbolId add_flag(ir::Kernel& kernel) {
  std::string name = "Failure";
  while (std::ranges::count(kernel.symbols, name, &ir::Symbol::name) > 0) name += "_";
  kernel.symbols.push_back({.name = name,
                            .space = ir::Space::Buffer,
                            .type = Type::I32,
                            .shape = {exact(1)},
                            .direction = ir::Direction::InOut});
  return static_cast<SymbolId>(kernel.symbols.size() - 1);
}

}  // namespace

CheckingKernel checking_kernel(const ir::Kernel& subject, const std::vector<SymbolId>& arguments) {
  CheckingKernel check = {{.name = subject.name + "_contents", .files = subject.files, .target = subject.target}};
  ir::Kernel& kernel = check.kernel;
  kernel.span = subject.span;
  SymbolCopier symbols(subject, kernel);
  for (const SymbolId id : arguments) symbols.symbol(id);
  for (const SymbolId id : arguments) {
    // Copying a shape may add a symbol, so no reference into the list is kept.
    std::vector<Expr> shape = symbols.exprs(subject.symbols[id].shape);
    std::vector<Expr> strides = symbols.exprs(subject.symbols[id].strides);
    ir::Symbol& copy = kernel.symbols[symbols.symbol(id)];
    copy.shape = std::move(shape);
    copy.strides = std::move(strides);
    copy.direction = ir::Direction::In;
  }
  std::vector<ir::Clause> clauses;
  for (const ir::Clause& clause : subject.preconditions) {
    if (ir::reads_buffer(subject, clause.condition)) {
      clauses.push_back(clause);
    } else {
      kernel.preconditions.push_back({symbols.expr(clause.condition), clause.text});
    }
  }
  kernel.grid = {symbols.expr(blocks_for(subject, clauses)), exact(1), exact(1)};
  kernel.block = {exact(kThreads), exact(1), exact(1)};

  Body body(kernel, add_flag(kernel));
  ClauseWriter writer(subject, symbols, body);
  check.failures.resize(2 * clauses.size());
  int base = static_cast<int>(check.failures.size());
  for (const ir::Clause& clause : clauses) {
    base -= 2;
    const std::string quoted = "`requires " + (clause.text.empty() ? ir::text(subject, clause.condition) : clause.text);
    check.failures[base + static_cast<int>(Failure::Broken) - 1] = quoted + "` does not hold";
    check.failures[base + static_cast<int>(Failure::TooWide) - 1] = quoted + "` cannot be checked in 64 bits";
    body.start_clause(clause.condition.span, base);
    writer.demand(clause.condition, Team::Grid);
  }
  ir::validate(kernel);
  return check;
}

}  // namespace kv::contents
