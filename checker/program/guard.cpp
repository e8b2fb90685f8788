#include "checker/program/guard.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "checker/ir/json.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/facts.hpp"
#include "checker/program/guard_builder.hpp"
#include "checker/program/rules.hpp"

namespace kv::program {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;
using ir::Type;

Expr exact(const Integer& value) { return {.type = Type::Exact, .value = value}; }
Expr number(Op op, Expr left, Expr right) { return {op, Type::Exact, {std::move(left), std::move(right)}}; }
Expr within(const Expr& value, const Integer& low, const Integer& high) {
  return test(Op::And, test(Op::LessEqual, exact(low), value), test(Op::LessEqual, value, exact(high)));
}

// Of the extents from `first` on.
Expr product(const std::vector<Expr>& extents, size_t first) {
  if (first == extents.size()) return exact(1);
  if (first + 1 == extents.size()) return extents[first];
  return number(Op::Multiply, extents[first], product(extents, first + 1));
}

Expr stride(const ir::Symbol& buffer, size_t dimension) {
  return buffer.strides.empty() ? product(buffer.shape, dimension + 1) : buffer.strides[dimension];
}

// The indices of the same element in another row-major shape.
std::vector<Expr> reshaped(const std::vector<Expr>& indices, const std::vector<Expr>& from,
                           const std::vector<Expr>& to) {
  Expr offset = indices[0];
  for (size_t d = 1; d < from.size(); ++d) offset = number(Op::Add, number(Op::Multiply, offset, from[d]), indices[d]);
  std::vector<Expr> result(to.size());
  for (size_t d = to.size() - 1; d > 0; --d) {
    result[d] = number(Op::Remainder, offset, to[d]);
    offset = number(Op::Divide, offset, to[d]);
  }
  result[0] = std::move(offset);
  return result;
}

void place(Expr& expr, const ir::Span& span) {
  expr.span = span;
  for (Expr& arg : expr.args) place(arg, span);
}

std::string of_callee(const Scope& scope, const std::string& text) {
  return in_ticks(text) + " of " + in_ticks(scope.callee.name);
}

}  // namespace

GuardBuilder::GuardBuilder(const Program& program) : program_(program), frame_(program.frame) {
  ir::Kernel& kernel = guard.kernel = frame_;
  kernel.files.emplace_back("claims");
  kernel.postconditions.clear();
  kernel.grid = kernel.block = {exact(1), exact(1), exact(1)};
  // The guard only looks at buffers, and sees them as they were when the program started.
  for (ir::Symbol& symbol : kernel.symbols) symbol.direction = ir::Direction::In;
}

Expr GuardBuilder::unless_idle(Expr condition) const {
  if (idle_ < 0) return condition;
  const Expr idle = {Op::Convert, Type::Exact, {{.op = Op::Read, .symbol = idle_}}};
  return test(Op::Or, test(Op::NotEqual, idle, exact(0)), std::move(condition));
}

// In the order of admission (ir.hpp), so that each part is well defined once the earlier ones hold.
void GuardBuilder::claim(size_t index) {
  const Scope scope(program_, index, index);
  for (const auto& [id, value] : scope.launch.values) argument(scope, scope.callee.symbols[id], value);
  preconditions(scope, false);
  for (const auto& [id, given] : scope.launch.buffers) layout(scope, scope.callee.symbols[id], frame_.symbols[given]);
  preconditions(scope, true);
}

void GuardBuilder::lend(size_t index) {
  if (idle_ < 0) idle_ = add_argument({.name = "idle", .space = ir::Space::Scalar});
  guard.lenders.insert(index);
  claim(index);
  const Scope scope(program_, index, index + 1);
  // A result keeps the shape in which its facts speak of it.
  for (const auto& [id, given] : scope.launch.buffers) {
    if (has_own_rank(scope, id) || last_writer(program_, given, scope.ended) != index) continue;
    std::vector<Expr> shape = shape_of(scope, id);
    guard.kernel.symbols[stand_in(given, index)].shape = std::move(shape);
  }
  for (const ir::Clause& clause : scope.callee.postconditions) {
    if (is_fact(scope.callee, clause)) state(scope, translated(scope, clause.condition), "");
  }
}

// It is assumed of a lender, and claimed of any other launch.
void GuardBuilder::state(const Scope& scope, Expr condition, std::string text) {
  Claim stated = std::exchange(next_, {});
  const bool is_assumed = guard.lenders.contains(scope.index);
  // So the guard's example launch needs no contents that meet the facts.
  if (is_assumed ? reads_buffer(guard.kernel, condition) : !stated.writers.empty())
    condition = unless_idle(std::move(condition));
  place(condition, {});
  if (!stated_.insert(ir::to_json(condition).dump()).second) return;
  if (is_assumed) {
    place(condition, frame_.span);
    return guard.kernel.preconditions.push_back({std::move(condition)});
  }
  stated.text = std::move(text);
  guard.claims.push_back(std::move(stated));
  const ir::Span span{static_cast<int>(frame_.files.size()), static_cast<int>(guard.claims.size()), 1, 1};
  place(condition, span);
  guard.kernel.body.push_back({.kind = ir::StmtKind::Assert, .values = {std::move(condition)}, .span = span});
}

void GuardBuilder::argument(const Scope& scope, const ir::Symbol& parameter, const Expr& value) {
  const std::string subject = of_callee(scope, parameter.name) + ", here " + in_ticks(ir::text(frame_, value)) + ",";
  if (parameter.space == ir::Space::Size) {
    state(scope, within(value, parameter.least_size(), ir::kMaxSize),
          subject + " lies in " + std::to_string(parameter.least_size()) + "..=" + std::to_string(ir::kMaxSize));
  } else if (value.type == Type::Exact) {
    state(scope, within(value, lowest(parameter.type), highest(parameter.type)), subject + " fits its type");
  } else {
    state(scope, test(Op::Or, test(Op::Equal, value, value), {.type = Type::Bool, .value = 1}),
          subject + " is defined");
  }
}

void GuardBuilder::preconditions(const Scope& scope, bool of_contents) {
  for (const ir::Clause& clause : scope.callee.preconditions) {
    if (reads_buffer(scope.callee, clause.condition) != of_contents) continue;
    state(scope, translated(scope, clause.condition),
          of_callee(scope, "requires " + ir::text(scope.callee, clause.condition)) + " holds");
  }
}

// The callee's buffer is the same elements at the same addresses as the one it is given.
void GuardBuilder::layout(const Scope& scope, const ir::Symbol& parameter, const ir::Symbol& given) {
  const std::string text = in_ticks(given.name + ": " + type_text(frame_, given)) + " has the shape " +
                           of_callee(scope, parameter.name + ": " + type_text(scope.callee, parameter));
  const ir::Symbol wanted = translated(scope, parameter);
  if (wanted.shape.size() != given.shape.size()) {
    for (const Expr& extent : wanted.shape) state(scope, within(extent, 0, ir::kMaxBufferBytes), text);
    return state(scope, test(Op::Equal, product(wanted.shape, 0), product(given.shape, 0)), text);
  }
  for (size_t d = 0; d < given.shape.size(); ++d) state(scope, test(Op::Equal, wanted.shape[d], given.shape[d]), text);
  if (wanted.strides.empty() && given.strides.empty()) return;
  for (size_t d = 0; d < given.shape.size(); ++d) {
    state(scope, test(Op::Equal, stride(wanted, d), stride(given, d)), text);
    if (given.strides.empty()) state(scope, within(stride(given, d), 0, ir::kMaxBufferBytes), text);
  }
}

SymbolId GuardBuilder::add(ir::Symbol symbol) {
  symbol.span = {};
  guard.kernel.symbols.push_back(std::move(symbol));
  return static_cast<SymbolId>(guard.kernel.symbols.size() - 1);
}

SymbolId GuardBuilder::add_argument(ir::Symbol symbol) {
  while (std::ranges::count(guard.kernel.symbols, symbol.name, &ir::Symbol::name) > 0) symbol.name += "_";
  return add(std::move(symbol));
}

SymbolId GuardBuilder::stand_in(SymbolId buffer, size_t writer) {
  const auto [entry, is_new] = stand_ins.try_emplace({buffer, writer});
  if (is_new) entry->second = add_argument(guard.kernel.symbols[buffer]);
  return entry->second;
}

bool GuardBuilder::has_own_rank(const Scope& scope, SymbolId parameter) const {
  return scope.callee.symbols[parameter].shape.size() ==
         frame_.symbols[scope.launch.buffers.at(parameter)].shape.size();
}

std::vector<Expr> GuardBuilder::shape_of(const Scope& scope, SymbolId parameter) {
  std::vector<Expr> shape = translated(scope, scope.callee.symbols[parameter]).shape;
  for (Expr& extent : shape) place(extent, frame_.span);
  return shape;
}

void GuardBuilder::count_nodes(const Expr& copy) {
  ir::walk(copy, [&](const Expr& /*part*/) { ++copied_; });
  if (copied_ > ir::kMaxNodes) throw ir::InvalidKernel("too many nodes");
}

// The element of the callee's buffer, as the launches that have ended left it.
Expr GuardBuilder::element(const Scope& scope, SymbolId parameter, std::vector<Expr> indices) {
  const SymbolId given = scope.launch.buffers.at(parameter);
  Expr read{Op::Read, frame_.symbols[given].type, std::move(indices), 0, given};
  const std::optional<size_t> writer = last_writer(program_, given, scope.ended);
  if (writer) {
    read.symbol = stand_in(given, *writer);
    next_.writers.insert(*writer);
    next_.reads_floats = next_.reads_floats || is_float(read.type);
  }
  const std::vector<Expr> held = guard.kernel.symbols[read.symbol].shape;
  if (!has_own_rank(scope, parameter) || held.size() != read.args.size()) {
    if (const std::vector<Expr> seen = shape_of(scope, parameter); seen != held) {
      read.args = reshaped(read.args, seen, held);
      count_nodes(read);
    }
  }
  return writer && result ? result(read, given, *writer) : read;
}

ir::Symbol GuardBuilder::translated(const Scope& scope, ir::Symbol buffer) {
  for (Expr& extent : buffer.shape) extent = translated(scope, extent);
  for (Expr& step : buffer.strides) step = translated(scope, step);
  return buffer;
}

Expr GuardBuilder::translated(const Scope& scope, const Expr& e) {
  const auto is_argument = [&](const Expr& part) {
    return part.op == Op::Read && scope.launch.values.contains(part.symbol);
  };
  if (is_argument(e)) {
    const Expr& value = scope.launch.values.at(e.symbol);
    count_nodes(value);
    return value.type == e.type ? value : Expr{Op::Convert, e.type, {value}};
  }
  if (e.op == Op::Read && scope.given.contains(e.symbol)) {
    count_nodes(scope.given.at(e.symbol));
    return scope.given.at(e.symbol);
  }
  if (e.op == Op::Extent)
    return {Op::Convert, e.type, {translated(scope, scope.callee.symbols[e.symbol].shape[e.value.get_ui()])}};
  std::optional<Scope> inner;
  if (e.op == Op::Old) {
    inner.emplace(scope).ended = scope.index;
    return translated(*inner, e.args[0]);
  }
  Expr copy{e.op, e.type, {}, e.value};
  count_nodes(copy);
  if (is_binder(e.op)) inner.emplace(scope).renamed[e.symbol] = add(scope.callee.symbols[e.symbol]);
  const Scope& inside = inner ? *inner : scope;
  for (const Expr& arg : e.args) copy.args.push_back(translated(inside, arg));
  if (scope.launch.buffers.contains(e.symbol)) return element(scope, e.symbol, std::move(copy.args));
  if (e.symbol >= 0) copy.symbol = inside.renamed.at(e.symbol);
  // An earlier claim has shown that the argument fits its type.
  const bool widens =
      e.op == Op::Convert && e.type == Type::Exact && is_argument(e.args[0]) && e.args[0].type != Type::Bool;
  return widens ? copy.args[0].args[0] : copy;
}

Guard guard(const Program& program, size_t first, size_t count, size_t most_lenders) {
  GuardBuilder builder(program);
  for (const size_t index : lenders(program, first, count, most_lenders)) builder.lend(index);
  for (size_t index = first; index < first + count; ++index) builder.claim(index);
  ir::validate(builder.guard.kernel);
  return std::move(builder.guard);
}

}  // namespace kv::program
