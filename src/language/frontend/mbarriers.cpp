// The declaration of mbarriers, and the calls that arrive and wait.
#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

using ir::StmtKind;
using ir::Type;

ir::Expr is_first_thread(const ir::Kernel& kernel, const ir::Span& span) {
  ir::Expr result = constant(Type::Bool, 1, span);
  for (int axis = 0; axis < 3; ++axis) {
    if (is_constant(kernel.block.at(axis), 1)) continue;
    ir::Expr is_first =
        make(ir::Op::Equal, Type::Bool, span, ir::Expr{.op = ir::Op::ThreadIdx, .value = axis, .span = span},
             constant(Type::I32, 0, span));
    result = make(ir::Op::And, Type::Bool, span, std::move(result), std::move(is_first));
  }
  return result;
}

ir::Reach reach_of(const std::optional<syntax::Expr>& scope) {
  const std::string_view word = !scope                                  ? "block"
                                : scope->kind == syntax::ExprKind::Name ? std::string_view(scope->name.text)
                                                                        : "";
  if (word != "block" && word != "cluster") fail(scope->span, "expected `block` or `cluster`");
  return word == "block" ? ir::Reach::Block : ir::Reach::Device;
}

}  // namespace

// With a count, the first thread initialises each cell, and a barrier of the block or cluster follows.
Binding Lowering::allocate_mbarriers(const syntax::Stmt& stmt, const syntax::Type& type) {
  constexpr int64_t kMostCells = 1024;
  const ir::Span span = stmt.span;
  need_target(kernel_, 90, "an mbarrier", type.span);
  if (type.arguments.size() > 1)
    fail(type.span, "`mbarrier` takes the arrivals of a phase", "write `mbarrier<1>[STAGES]`");
  const int64_t count =
      type.arguments.empty() ? 0 : constant_in(type.arguments[0], 1, ir::kMaxArrivals, "an mbarrier's count");
  budget_.charge_slot(span);
  const ir::SymbolId id = out_.add_symbol(
      {.name = stmt.name.text,
       .space = ir::Space::Slot,
       .type = Type::U64,
       .shape = type.shape.empty() ? std::vector{constant(Type::Exact, 1, span)} : constant_shape(type, kMostCells),
       .span = stmt.name.span,
       .is_mbarrier = true});
  if (count > 0) out_.retract_barrier(std::exchange(last_mbarriers_, span));
  out_.emit({.kind = StmtKind::Allocate, .target = ir::Place{.symbol = id, .span = stmt.name.span}, .span = span});
  Binding binding = storage_binding(id);
  if (type.shape.empty()) binding.indices.push_back(constant(Type::I32, 0, span));
  if (count == 0) return binding;

  ir::Place cell = {.symbol = id, .span = stmt.name.span};
  for (size_t i = 0; i < symbol(id).shape.size(); ++i)
    cell.indices.push_back(out_.read(
        {.symbol = out_.add_symbol({.name = "stage", .space = ir::Space::Counter, .span = span}), .span = span}));
  ir::Stmt fill = {
      .kind = StmtKind::InitBarrier, .sources = {cell}, .values = {constant(Type::I32, count, span)}, .span = span};
  for (size_t i = cell.indices.size(); i-- > 0;) {
    fill = {.kind = StmtKind::For,
            .target = ir::Place{.symbol = cell.indices[i].symbol, .span = span},
            .values = {constant(Type::I32, 0, span), constant(Type::I32, symbol(id).shape[i].value, span),
                       constant(Type::I32, 1, span)},
            .body = list_of<ir::Stmt>(std::move(fill)),
            .span = span};
  }
  out_.emit(make_if(is_first_thread(kernel_, span), list_of<ir::Stmt>(std::move(fill)), span));
  out_.emit(
      {.kind = StmtKind::Sync, .mode = kernel_.cluster_size() > 1 ? ir::Mode::Cluster : ir::Mode::None, .span = span});
  return binding;
}

ir::Place Lowering::mbarrier(const syntax::Expr& expr) {
  if (expr.kind == syntax::ExprKind::Slice) fail(expr.span, "expected one mbarrier");
  return locate(expr, Use::Signal).place;
}

std::optional<Value> Lowering::mbarrier_call(const syntax::Expr& expr, bool wants_value) {
  const std::string& name = expr.name.text;
  syntax::Expr call = expr;
  ir::Stmt stmt = {.kind = name == "await"           ? StmtKind::Await
                           : name == "mbarrier_init" ? StmtKind::InitBarrier
                                                     : StmtKind::Arrive,
                   .span = expr.span};
  if (stmt.kind != StmtKind::InitBarrier) stmt.reach = reach_of(take_option(call, "scope"));
  std::vector<std::pair<std::optional<syntax::Expr>, int>> arrival;  // each operand, and its default
  if (name == "arrive") arrival = {{take_option(call, "count"), 1}, {take_option(call, "bytes"), 0}};
  if (name == "expect") arrival = {{std::nullopt, 0}};
  const std::optional<syntax::Expr> rank = stmt.kind == StmtKind::Arrive ? take_option(call, "block") : std::nullopt;
  const std::optional<syntax::Expr> token = stmt.kind == StmtKind::Await ? take_option(call, "token") : std::nullopt;
  need_arity(call, name == "arrive" || token ? 1 : 2);
  stmt.sources = {mbarrier(call.args[0])};
  const size_t position = out_.position();
  for (const auto& [given, usual] : arrival)
    stmt.values.push_back(given ? operand(*given, Type::I32) : constant(Type::I32, usual, expr.span));
  if (token) {
    stmt.mode = ir::Mode::Token;
    stmt.values.push_back(operand(*token, Type::U64));
  } else if (name != "arrive") {
    stmt.values.push_back(operand(call.args[1], name == "await" ? Type::U32 : Type::I32));
  }
  if (rank) stmt.values.push_back(operand(*rank, Type::I32));
  out_.protect(stmt.sources[0].indices, position);
  if (!wants_value || name != "arrive") {
    out_.emit(std::move(stmt));
    return std::nullopt;
  }
  if (rank || !is_constant(stmt.values[0]) || stmt.values[0].value < 1)
    fail(expr.span, "only an arrival in the thread's own block, with a constant count, gives a token");
  return out_.result_of(std::move(stmt), "token", Type::U64);
}

}  // namespace kv::frontend
