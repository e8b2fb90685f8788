#include "backend/cuda/statements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cuda/instructions.hpp"
#include "checker/ir/held_arrays.hpp"
#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using ir::Type;

std::string local_type(const ir::Symbol& symbol) {
  if (!symbol.fragment) return type_name(symbol.type);
  using Role = ir::Fragment::Role;
  const ir::Fragment& fragment = *symbol.fragment;
  const char* role = fragment.role == Role::A ? "matrix_a" : fragment.role == Role::B ? "matrix_b" : "accumulator";
  const char* layout = fragment.column_major ? ", wmma::col_major" : ", wmma::row_major";
  return fmt::format("wmma::fragment<wmma::{}, {}, {}, {}, {}{}>", role, fragment.m, fragment.n, fragment.k,
                     type_name(symbol.type), fragment.role == Role::Accumulator ? "" : layout);
}

bool is_zero(const Expr& expr) { return expr.op == Op::Constant && expr.value == 0; }

}  // namespace

std::string extents_text(const ir::Symbol& symbol, size_t first) {
  std::string text;
  for (size_t d = first; d < symbol.shape.size(); ++d) text += "[" + symbol.shape[d].value.get_str() + "]";
  return text;
}

Statements::Statements(Expressions& expressions, Writer& out)
    : expr_(expressions), out_(out), unrolled_(ir::held_arrays(expressions.kernel()).counters) {
  const auto note = [&](const Expr& expr) { read_.insert(expr.symbol); };
  const auto use = [&](const ir::Access& access) {
    if (access.use == ir::Use::Read || access.use == ir::Use::Atomic) read_.insert(access.place->symbol);
  };
  ir::walk(expr_.kernel().body, [&](const Stmt& stmt) {
    visit_compiled(expr_.kernel(), stmt, use, note);
    if (stmt.kind == StmtKind::Wgmma) multiplied_.insert({target(stmt).symbol, stmt.sources[0].symbol});
  });
}

void Statements::list(const std::vector<Stmt>& body) {
  expr_.names().enter();
  const size_t outer = multiplied_here_.size();
  for (const Stmt& stmt : body) statement(stmt);
  multiplied_here_.resize(outer);
  expr_.names().leave();
}

void Statements::mark(const ir::Span& span) {
  if (span.line == 0 || marked_ == std::pair(span.file, span.line)) return;
  marked_ = {span.file, span.line};
  out_.annotate(fmt::format("{}:{}", expr_.kernel().files.at(span.file), span.line));
}

void Statements::statement(const Stmt& stmt) {
  const bool erased = stmt.kind == StmtKind::Assert || stmt.kind == StmtKind::Allocate || stmt.kind == StmtKind::Free ||
                      stmt.kind == StmtKind::Materialize;
  if (!erased) mark(stmt.span);
  switch (stmt.kind) {
    case StmtKind::Assert:
    case StmtKind::Allocate:
    case StmtKind::Free:
    case StmtKind::Materialize: return;
    case StmtKind::Declare: return declare(stmt);
    case StmtKind::Assign: return assign(stmt);
    case StmtKind::Move: return move(target(stmt), stmt.sources[0]);
    case StmtKind::Block:
      out_.open("");
      list(stmt.body);
      return out_.close();
    case StmtKind::If: return branch(stmt);
    case StmtKind::For: {
      const std::optional<Integer> trips = shared_trip_count(stmt);
      return trips ? counted_loop(stmt, *trips) : for_loop(stmt);
    }
    case StmtKind::While:
      unroll_advice(stmt);
      out_.open("while (" + expr_(stmt.values[0]).text + ")");
      out_.line("asm volatile(\"\");  // or C++ may assume that the loop ends");
      list(stmt.body);
      return out_.close();
    case StmtKind::Break: return out_.line("break;");
    case StmtKind::Continue: return out_.line("continue;");
    case StmtKind::Return: return out_.line("return;");
    case StmtKind::Sync: return write_block_barrier(expr_, out_, stmt);
    case StmtKind::WarpSync: return write_warp_barrier(expr_, out_, stmt);
    case StmtKind::Atomic: return write_atomic(expr_, out_, stmt);
    case StmtKind::Warp: return write_exchange(expr_, out_, stmt);
    case StmtKind::CopyAsync:
    case StmtKind::Commit:
    case StmtKind::Wait:
      if (stmt.mode == ir::Mode::Products) return write_warpgroup(expr_, out_, stmt, multiplied_here_);
      if (stmt.mode == ir::Mode::Bulk || stmt.mode == ir::Mode::BulkRead) return write_bulk_copy(expr_, out_, stmt);
      return write_async_copy(expr_, out_, stmt);
    case StmtKind::Fence: return write_fence(expr_, out_, stmt.reach, stmt.ordering);
    case StmtKind::LoadTile:
    case StmtKind::StoreTile:
    case StmtKind::LoadMatrix:
    case StmtKind::Mma: return write_tensor_core(expr_, out_, stmt);
    case StmtKind::InitBarrier:
    case StmtKind::Arrive:
    case StmtKind::Await: return write_mbarrier(expr_, out_, stmt);
    case StmtKind::NamedSync: return write_named_barrier(expr_, out_, stmt);
    case StmtKind::BulkCopy:
    case StmtKind::ProxyFence: return write_bulk_copy(expr_, out_, stmt);
    case StmtKind::Wgmma:
    case StmtKind::WgmmaFence:
    case StmtKind::SetRegisters: return write_warpgroup(expr_, out_, stmt, multiplied_here_);
  }
}

void Statements::declare(const Stmt& stmt) {
  const ir::SymbolId id = target(stmt).symbol;
  const ir::Symbol& local = expr_.symbol(id);
  const bool scalar = local.shape.empty() && !local.fragment;
  if (expr_.has_warp_number() && expr_.ranges().is_thread_x(stmt.values[0])) read_.erase(id);  // that may stand in
  if (multiplied_.contains(id)) multiplied_here_.push_back(id);
  const std::string head =
      fmt::format("{}{}{} {}{}", attribute(id), scalar && !expr_.ranges().changes(id) ? "const " : "",
                  local_type(local), expr_.names().bind(id, local.name), extents_text(local));
  if (scalar) return out_.line(head + " = " + expr_(stmt.values[0]).text + ";");
  if (!local.fragment && is_zero(stmt.values[0])) return out_.line(head + " = {};");
  out_.line(head + ";");
  assign(stmt);
}

void Statements::assign(const Stmt& stmt) {
  const ir::Place& place = target(stmt);
  const ir::Symbol& written = expr_.symbol(place);
  const Expr& value = stmt.values[0];
  const bool whole_array = place.indices.empty() && !written.shape.empty();
  if (written.fragment) {
    expr_.use(Helper::FillFragment);
    if (whole_array || place.width == 1)
      return out_.statement(call("kv::fill_fragments", {expr_.cell(place), expr_(value)}));
    return out_.statement(
        call(fmt::format("kv::fill_fragments<{}>", place.width), {expr_.address(place), expr_(value)}));
  }
  if (whole_array || place.width > 1) {
    expr_.use(Helper::Fill);
    if (whole_array) return out_.statement(call("kv::fill", {expr_.cell(place), expr_(value)}));
    return out_.statement(call(fmt::format("kv::fill<{}>", place.width), {expr_.address(place), expr_(value)}));
  }
  const std::string left = expr_.cell(place).text;
  const Code right = expr_(value);
  // An operator at the top of the text is the IR's own, so `x = x + y` can be `x += y`.
  const bool compound = right.binding >= Binding::BitOr && right.binding <= Binding::Product &&
                        value.type != Type::Bool && !infix_sign(value.op).empty() && expr_(value.args[0]).text == left;
  if (!compound) return out_.line(left + " = " + right.text + ";");
  out_.line(fmt::format("{} {}= {};", left, infix_sign(value.op), expr_(value.args[1]).text));
}

void Statements::move(const ir::Place& to, const ir::Place& from) {
  if (to.width == 1 && from.width == 1) {
    return out_.line(expr_.first_element(to).text + " = " + expr_.first_element(from).text + ";");
  }
  const bool to_memory = ir::is_memory(expr_.symbol(to)), from_memory = ir::is_memory(expr_.symbol(from));
  // A whole array decays to a pointer through which all of it may be reached.
  const auto pointer = [&](const ir::Place& place) {
    if (expr_.symbol(place).fragment) return Code{expr_.cell(place).at(Binding::Atom) + ".x"};
    return place.indices.empty() ? expr_.cell(place) : expr_.address(place);
  };
  std::string function;
  if (to_memory || from_memory) {
    expr_.use(Helper::Vector);
    function = fmt::format("kv::{}<{}>", !to_memory ? "load" : from_memory ? "copy" : "store", to.width);
  } else {
    expr_.use(Helper::CopyLocal);
    function = fmt::format("kv::move<{}, {}>", type_name(expr_.symbol(to).type), std::max(to.width, from.width));
  }
  out_.statement(call(function, {pointer(to), pointer(from)}));
}

void Statements::branch(const Stmt& stmt) {
  out_.open("if (" + expr_(stmt.values[0]).text + ")");
  list(stmt.body);
  const std::vector<Stmt>* rest = &stmt.otherwise;
  while (rest->size() == 1 && rest->front().kind == StmtKind::If) {
    const Stmt& next = rest->front();
    mark(next.span);
    out_.reopen("else if (" + expr_(next.values[0]).text + ")");
    list(next.body);
    rest = &next.otherwise;
  }
  if (!rest->empty()) {
    out_.reopen("else");
    list(*rest);
  }
  out_.close();
}

void Statements::unroll_advice(const Stmt& stmt) {
  const bool indexes_registers = stmt.count == 0 && stmt.target && unrolled_.contains(stmt.target->symbol);
  if (stmt.count == ir::kUnrollFully || indexes_registers) out_.line("#pragma unroll");
  if (stmt.count > 0) out_.line(fmt::format("#pragma unroll {}", stmt.count));
}

// Whether it is cheap, and has one value all through a loop.
bool Statements::is_stable(const Expr& expr) const {
  if (expr.op == Op::Read) return expr.args.empty() && !expr_.ranges().changes(expr.symbol);
  return expr.args.empty();
}

// In `for e in threadIdx.x..1024 step 256`, all threads start apart yet make as many trips. CUDA's compiler cannot see
// that, as it does not know the block's shape.
std::optional<Integer> Statements::shared_trip_count(const Stmt& stmt) const {
  const Expr &end = stmt.values[1], &step = stmt.values[2];
  if (end.type != Type::I32 || end.op != Op::Constant || step.op != Op::Constant || step.value < 1) return std::nullopt;
  const Range start = expr_.ranges().of(stmt.values[0]);
  if (start.low < 0 || start.low == start.high || start.high >= end.value) return std::nullopt;
  const auto trips_from = [&](const Integer& first) { return Integer((end.value - 1 - first) / step.value + 1); };
  if (trips_from(start.low) != trips_from(start.high)) return std::nullopt;
  return trips_from(start.low);
}

void Statements::counted_loop(const Stmt& stmt, const Integer& trips) {
  Names& names = expr_.names();
  const ir::SymbolId id = target(stmt).symbol;
  const std::string& wanted = expr_.symbol(id).name;
  bool jumps = false;
  ir::walk(stmt.body, [&](const Stmt& inner) {
    jumps = jumps || inner.kind == StmtKind::Break || inner.kind == StmtKind::Continue;
  });

  names.enter();
  const std::string counter = names.bind(id, wanted);
  std::string value = expr_(stmt.values[0]).text;
  if (trips == 1 && !jumps) {
    out_.open("");
  } else {
    const std::string trip = names.fresh(wanted + "_trip"), first = names.fresh(wanted + "_first");
    unroll_advice(stmt);
    out_.open(fmt::format("for (int {0} = 0, {1} = {2}; {0} < {3}; ++{0})", trip, first, value, trips.get_str()));
    value = fmt::format("{} + {} * {}", first, trip, stmt.values[2].value.get_str());
  }
  out_.line(fmt::format("{}const int {} = {};", attribute(id), counter, value));
  list(stmt.body);
  out_.close();
  names.leave();
}

void Statements::for_loop(const Stmt& stmt) {
  Names& names = expr_.names();
  const ir::SymbolId id = target(stmt).symbol;
  const ir::Symbol& counter = expr_.symbol(id);
  const Range end_range = expr_.ranges().of(stmt.values[1]), step_range = expr_.ranges().of(stmt.values[2]);
  // The last step may carry the counter past the end of its type. It is then kept in 64 bits, or stopped at the end.
  const bool may_overflow = end_range.high - 1 + step_range.high > ir::highest(counter.type);
  const bool widen = may_overflow && ir::bytes(counter.type) < 8;
  const std::string type = type_name(widen ? Type::I64 : counter.type);

  names.enter();
  const std::string visible = names.bind(id, counter.name);
  const std::string variable = widen ? names.fresh(counter.name + "_wide") : visible;
  std::string start = fmt::format("{} {} = {}", type, variable, expr_(stmt.values[0]).text);
  const auto once = [&](const Expr& value, const char* role) {
    Code code = expr_(value);
    if (is_stable(value)) return code;
    Code kept = {names.fresh(counter.name + role)};
    start += ", " + kept.text + " = " + code.text;
    return kept;
  };
  const Code end = once(stmt.values[1], "_end");
  const Code step = once(stmt.values[2], "_step");
  std::string advance = step.text == "1" ? "++" + variable : variable + " += " + step.text;
  if (may_overflow && !widen) {
    expr_.use(Helper::Advance);
    advance = variable + " = " + call("kv::advance<" + type + ">", {{variable}, end, step}).text;
  }

  unroll_advice(stmt);
  out_.open(fmt::format("for ({}; {}; {})", start, infix(Op::Less, {variable}, end).text, advance));
  if (widen && read_.contains(id)) {
    out_.line(fmt::format("const {} {} = {};", type_name(counter.type), visible, cast(counter.type, {variable}).text));
  }
  list(stmt.body);
  out_.close();
  names.leave();
}

}  // namespace kv::cuda
