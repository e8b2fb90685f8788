// Atomics and fences.
#include <algorithm>

#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

using ir::Mode;

constexpr std::array kAtomicModes = {Mode::AtomicAdd,  Mode::AtomicMin,   Mode::AtomicMax,      Mode::AtomicAnd,
                                     Mode::AtomicOr,   Mode::AtomicXor,   Mode::AtomicExchange, Mode::AtomicCas,
                                     Mode::AtomicLoad, Mode::AtomicStore, Mode::AtomicInc};

template <class Enum>
Enum choose_word(const syntax::Expr& given, const std::vector<Enum>& allowed) {
  std::string expected;
  for (const Enum each : allowed) {
    if (given.kind == syntax::ExprKind::Name && given.name.text == name(each)) return each;
    expected += fmt::format("{}`{}`", expected.empty() ? "" : each == allowed.back() ? " or " : ", ", name(each));
  }
  fail(given.span, "expected " + expected);
}

std::vector<ir::Ordering> orderings_for(const ir::Stmt& stmt) {
  using enum ir::Ordering;
  if (stmt.kind == ir::StmtKind::Fence) return {Acquire, Release, AcquireRelease, Sequential};
  if (stmt.mode == Mode::AtomicLoad) return {Relaxed, Acquire};
  if (stmt.mode == Mode::AtomicStore) return {Relaxed, Release};
  return {Relaxed, Acquire, Release, AcquireRelease};
}

// Sets `scope =` and `order =`, and gives the call without them.
syntax::Expr take_options(syntax::Expr call, ir::Stmt& stmt) {
  for (bool has_scope = false, has_order = false;; call.args.pop_back()) {
    const syntax::Expr *scope = named_option(call.args, "scope"), *order = named_option(call.args, "order");
    if (scope == nullptr && order == nullptr) return call;
    const syntax::Name& option = call.args.back().name;
    if (std::exchange(scope != nullptr ? has_scope : has_order, true)) {
      fail(option.span, fmt::format("`{}` is given twice", option.text));
    }
    if (scope != nullptr) stmt.reach = choose_word<ir::Reach>(*scope, {ir::Reach::Block, ir::Reach::Device});
    if (order != nullptr) stmt.ordering = choose_word(*order, orderings_for(stmt));
  }
}

void need_atomic_type(const syntax::Expr& call, Mode mode, ir::Type type) {
  if (mode == Mode::AtomicInc && type != ir::Type::U32)
    fail_configuration(call.span, fmt::format("CUDA has no `atomic_inc` for {}", ir::name(type)), "it takes u32");
  const bool adds = mode == Mode::AtomicAdd, exchanges = mode == Mode::AtomicExchange;
  const bool moves = mode == Mode::AtomicLoad || mode == Mode::AtomicStore;
  const bool exists = ir::is_float(type) && !moves
                          ? (adds && !ir::is_byte_float(type)) || (exchanges && type == ir::Type::F32)
                          : ir::bytes(type) >= 4;
  if (exists) return;
  const char* floats = adds        ? ", and every float of 2 bytes or more"
                       : exchanges ? ", and f32"
                       : moves     ? ", and f32 and f64"
                                   : "";
  fail_configuration(call.span, fmt::format("CUDA has no `{}` for {}", call.name.text, ir::name(type)),
                     fmt::format("it takes i32, u32, i64 and u64{}", floats));
}

}  // namespace

std::vector<std::string> Lowering::atomic_call_names() {
  std::vector<std::string> names = {std::string(name(ir::StmtKind::Fence))};
  for (const Mode mode : kAtomicModes) names.emplace_back(name(mode));
  return names;
}

std::optional<Value> Lowering::atomic_call(const syntax::Expr& expr, bool wants_value) {
  need_code(expr);
  const auto* const mode = std::ranges::find(kAtomicModes, expr.name.text, [](Mode each) { return name(each); });
  if (mode == kAtomicModes.end()) {
    ir::Stmt fence{.kind = ir::StmtKind::Fence, .span = expr.span, .ordering = ir::Ordering::Sequential};
    need_arity(take_options(expr, fence), 0);
    out_.emit(std::move(fence));
    return std::nullopt;
  }
  ir::Stmt stmt{.kind = ir::StmtKind::Atomic, .mode = *mode, .span = expr.span};
  const size_t operands = *mode == Mode::AtomicCas ? 2 : *mode == Mode::AtomicLoad ? 0 : 1;
  need_arity(take_options(expr, stmt), 1 + operands);
  ir::Place cell = locate(expr.args[0], Use::Write).place;
  const ir::Type type = symbol(cell.symbol).type;
  if (!ir::is_memory(symbol(cell.symbol)) || expr.args[0].kind == syntax::ExprKind::Slice) {
    fail(cell.span, fmt::format("`{}` needs one element of a buffer or slot", expr.name.text));
  }
  need_atomic_type(expr, *mode, type);
  if (type == ir::Type::BF16) need_target(kernel_, 80, "`atomic_add` on bf16", expr.span);

  const size_t position = out_.position();
  for (Value& each : scalars(std::span(expr.args).subspan(1, operands)))
    stmt.values.push_back(types_.coerce(std::move(each), type));
  out_.protect(cell.indices, position);
  for (std::vector<ir::Expr>* exprs : {&cell.indices, &stmt.values}) {
    for (ir::Expr& each : *exprs) {
      if (ir::releases(stmt.ordering) && ir::reads_memory(kernel_, each))
        each = out_.frozen(std::move(each), "operand");
    }
  }
  stmt.sources.push_back(std::move(cell));
  if (*mode == Mode::AtomicLoad) return out_.result_of(std::move(stmt), "loaded", type);
  if (wants_value && *mode != Mode::AtomicStore) return out_.result_of(std::move(stmt), "previous", type);
  out_.emit(std::move(stmt));
  return std::nullopt;
}

}  // namespace kv::frontend
