#include "language/imported/assumptions.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "language/imported/ranges.hpp"
#include "language/imported/specifications.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

using ir::Op;
using ir::StmtKind;
using ir::Type;

constexpr int kLargestHoisted = 200;  // nodes

using Values = std::map<ir::SymbolId, ir::Expr>;  // of the locals that depend on the arguments alone

// The operation on operands that are specifications.
std::optional<ir::Expr> specified(const ir::Expr& code, std::vector<ir::Expr> args) {
  const Op op = code.op;
  if (op == Op::Not) return negation(args[0]);
  if (op == Op::Select) return choice(args[0], args[1], args[2]);
  if (op >= Op::Equal && op <= Op::Or) return combined(op, args[0], args[1]);
  if (op > Op::Bitcast || ir::is_float(code.type) || ir::is_float(args[0].type)) return std::nullopt;
  if (code.type == Type::Bool) return args[0].type == Type::Bool ? args[0] : combined(Op::NotEqual, args[0], number(0));
  const bool always_wraps = op == Op::Bitcast || (op >= Op::WrappingAdd && op <= Op::WrappingMultiply);
  const Op exact = op == Op::WrappingAdd        ? Op::Add
                   : op == Op::WrappingSubtract ? Op::Subtract
                   : op == Op::WrappingMultiply ? Op::Multiply
                   : op == Op::Bitcast          ? Op::Convert
                                                : op;
  const ir::Expr result = rewrite::fold({.op = exact, .type = Type::Exact, .args = std::move(args)});
  return always_wraps || ir::is_unsigned(code.type) ? Ranges().wrapped(result, code.type) : result;
}

// For a condition of the lifter's, whose numbers fit in 64 bits.
ir::Expr as_code(const ir::Expr& specification) {
  return rewritten(specification, [](ir::Expr part) {
    if (part.type == Type::Exact) part.type = Type::I64;
    return rewrite::fold(std::move(part));
  });
}

class Hoister {
 public:
  Hoister(const Kernel& source, ir::Kernel& kernel) : source_(source), kernel_(kernel) {}

  Hoisted run() {
    bool has_work = false;
    ir::walk(kernel_.body, [&](const ir::Stmt& stmt) { has_work = has_work || is_assumed(stmt); });
    Values values;
    if (has_work) list(kernel_.body, truth(true), values);
    return std::move(hoisted_);
  }

 private:
  bool is_required(const ir::Stmt& stmt) const { return source_.lifted.requirements.contains(stmt.span); }
  bool is_assumed(const ir::Stmt& stmt) const {
    return stmt.kind == StmtKind::Assert && stmt.mode == ir::Mode::None &&
           (is_required(stmt) || !source_.options.checks(Property::Assert));
  }

  std::optional<ir::Expr> value(const ir::Expr& code, const Values& values) const {
    if (code.op == Op::Constant || code.op == Op::GridDim || code.op == Op::BlockDim) {
      return ir::is_integer(code.type) ? rewrite::convert(code, Type::Exact) : code;
    }
    if (code.op == Op::Read) {
      if (const auto known = values.find(code.symbol); known != values.end()) return known->second;
      const auto origin = source_.lifted.origins.find(code.symbol);
      const bool is_argument = kernel_.symbols[code.symbol].space == ir::Space::Scalar &&
                               origin != source_.lifted.origins.end() &&
                               origin->second.kind != lifted::Origin::Kind::Arbitrary;
      return is_argument ? std::optional(value_of(kernel_, code.symbol)) : std::nullopt;
    }
    std::vector<ir::Expr> args;
    for (const ir::Expr& arg : code.args) {
      std::optional<ir::Expr> operand = value(arg, values);
      if (!operand) return std::nullopt;
      args.push_back(std::move(*operand));
    }
    return args.empty() ? std::nullopt : specified(code, std::move(args));
  }

  static void set(Values& values, ir::SymbolId local, std::optional<ir::Expr> known) {
    values.erase(local);
    if (known && node_count(*known) <= kLargestHoisted) values[local] = std::move(*known);
  }

  // `if (!c) assert(false)` is `assert(c)`.
  void straighten(ir::Stmt& stmt) const {
    if (stmt.kind != StmtKind::If || stmt.body.size() + stmt.otherwise.size() != 1) return;
    ir::Stmt inner = stmt.body.empty() ? stmt.otherwise[0] : stmt.body[0];
    if (!is_assumed(inner) || !rewrite::is_constant(inner.values[0], 0)) return;
    const ir::Expr& condition = stmt.values[0];
    if (condition.op != Op::Read || !condition.args.empty()) return;  // else it may be no specification
    inner.values[0] = stmt.body.empty() ? condition : negation(condition);
    stmt = std::move(inner);
  }

  void assume(const ir::Stmt& stmt, const std::optional<ir::Expr>& path, const Values& values,
              std::vector<ir::Stmt>& out) {
    const std::optional<ir::Expr> condition = value(stmt.values[0], values);
    if (path && condition && !may_have_stopped_) {
      for (ir::Expr& part : conjuncts(combined(Op::Or, negation(*path), *condition))) {
        if (rewrite::is_constant(part, 1)) continue;
        part.span = stmt.span.line > 0 ? stmt.span : kernel_.span;
        (is_required(stmt) ? hoisted_.required : hoisted_.asserted).push_back(std::move(part));
      }
      return;
    }
    // A thread that waits for ever is not missed at a barrier.
    const ir::SymbolId flag = add_symbol(kernel_, {.name = "assumed", .type = Type::Bool, .span = stmt.span});
    const ir::Expr holds{.op = Op::Read, .type = Type::Bool, .symbol = flag, .span = stmt.span};
    out.push_back({.kind = StmtKind::Declare,
                   .target = ir::Place{.symbol = flag, .span = stmt.span},
                   .values = {as_code(stmt.values[0])},
                   .span = stmt.span});
    out.push_back({.kind = StmtKind::While,
                   .mode = ir::Mode::Unbounded,
                   .values = {negation(holds)},
                   .count = 1,
                   .span = stmt.span});
    if (source_.options.checks(Property::Assert)) return;
    out.push_back({.kind = StmtKind::Assert, .values = {holds}, .span = stmt.span});  // the prover learns from this
  }

  void branch(ir::Stmt& stmt, const ir::Expr& path, const ir::Expr& condition, Values& values) {
    Values then = values, otherwise = values;
    list(stmt.body, combined(Op::And, path, condition), then);
    list(stmt.otherwise, combined(Op::And, path, negation(condition)), otherwise);
    values.clear();
    for (const auto& [local, first] : then) {
      const auto second = otherwise.find(local);
      if (second != otherwise.end()) set(values, local, choice(condition, first, second->second));
    }
  }

  // `path` says for which arguments each thread comes here, if they alone decide that.
  void list(std::vector<ir::Stmt>& body, const std::optional<ir::Expr>& path, Values& values) {
    std::vector<ir::Stmt> out;
    for (ir::Stmt& stmt : body) {
      straighten(stmt);
      if (is_assumed(stmt)) {
        assume(stmt, path, values, out);
        continue;
      }
      statement(stmt, path, values);
      out.push_back(std::move(stmt));
    }
    body = std::move(out);
  }

  void statement(ir::Stmt& stmt, const std::optional<ir::Expr>& path, Values& values) {
    if (stmt.kind == StmtKind::Return || stmt.kind == StmtKind::While) may_have_stopped_ = true;
    if (stmt.kind == StmtKind::Block) return list(stmt.body, path, values);
    const bool sets_scalar = (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::Assign) && stmt.target &&
                             kernel_.symbols[stmt.target->symbol].shape.empty() &&
                             !kernel_.symbols[stmt.target->symbol].fragment;
    if (sets_scalar && path) return set(values, stmt.target->symbol, value(stmt.values[0], values));
    if (stmt.kind == StmtKind::If && path && !may_have_stopped_) {
      if (const auto condition = value(stmt.values[0], values)) return branch(stmt, *path, *condition, values);
    }
    for (const ir::SymbolId id : ir::written_symbols(kernel_, stmt)) values.erase(id);
    list(stmt.body, std::nullopt, values);
    list(stmt.otherwise, std::nullopt, values);
  }

  const Kernel& source_;
  ir::Kernel& kernel_;
  Hoisted hoisted_;
  bool may_have_stopped_ = false;  // by a return, or in a loop that never ends
};

}  // namespace

Hoisted assume_assertions(const Kernel& source, ir::Kernel& kernel) { return Hoister(source, kernel).run(); }

}  // namespace kv::imported
