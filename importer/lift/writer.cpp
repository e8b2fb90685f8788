#include "importer/lift/writer.hpp"

#include <algorithm>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"
#include "passes/source/source.hpp"

namespace kv::importer {

using ir::Op;
using ir::Type;

Type integer_type(int64_t bytes, bool is_signed) {
  if (bytes == 1) return is_signed ? Type::I8 : Type::U8;
  if (bytes == 2) return is_signed ? Type::I16 : Type::U16;
  if (bytes == 4) return is_signed ? Type::I32 : Type::U32;
  return is_signed ? Type::I64 : Type::U64;
}

ir::SymbolId Writer::add(ir::Symbol symbol) {
  const std::string stem = symbol.name = source::free_name(symbol.name);
  for (int copy = 2; symbol.space != ir::Space::Local && !names_.insert(symbol.name).second; ++copy) {
    symbol.name = stem + "_" + std::to_string(copy);
  }
  if (symbol.span.line == 0) symbol.span = here;
  symbols.push_back(std::move(symbol));
  return static_cast<ir::SymbolId>(symbols.size()) - 1;
}

ir::SymbolId Writer::local(const std::string& name, Type type, const std::vector<int64_t>& shape) {
  ir::Symbol symbol{.name = name.empty() ? "t" : name, .type = type};
  for (const int64_t extent : shape) symbol.shape.push_back(constant(Type::Exact, extent));
  return add(std::move(symbol));
}

ir::Expr Writer::constant(Type type, const Integer& value) const {
  return rewrite::constant(type,
                           rewrite::fits(value, type)
                               ? value
                               : ir::wrapped(value, is_float(type) ? integer_type(ir::bytes(type), false) : type),
                           here);
}

ir::Expr Writer::read(ir::SymbolId symbol, std::vector<ir::Expr> indices) const {
  return {.op = Op::Read, .type = symbols[symbol].type, .args = std::move(indices), .symbol = symbol, .span = here};
}

ir::Place Writer::place(ir::SymbolId symbol, std::vector<ir::Expr> indices, int64_t width) const {
  return {symbol, std::move(indices), static_cast<int>(width), here};
}

ir::Place Writer::whole(ir::SymbolId local) const { return place(local, {}, ir::element_count(symbols[local])); }

ir::Expr Writer::binary(Op op, ir::Expr a, ir::Expr b) const {
  const Type type = op >= Op::Equal && op <= Op::GreaterEqual ? Type::Bool : a.type;
  return make(op, type, std::move(a), std::move(b));
}

ir::Expr Writer::negation(ir::Expr condition) const {
  return condition.op == Op::Not ? std::move(condition.args[0]) : make(Op::Not, Type::Bool, std::move(condition));
}

ir::Expr Writer::math(std::string_view name, Type type, std::vector<ir::Expr> operands) const {
  const auto& functions = ir::math_functions();
  const int64_t index = std::ranges::find(functions, name, &ir::MathFunction::name) - functions.begin();
  return {.op = Op::Math, .type = type, .args = std::move(operands), .value = index, .span = here};
}

ir::Expr Writer::cast(ir::Expr value, Type type) const {
  if (value.type == type) return value;
  if (value.type == Type::Bool) return convert(std::move(value), type);
  if (type == Type::Bool) {
    const ir::Expr one = constant(value.type, 1);
    return binary(Op::Equal, binary(Op::BitAnd, std::move(value), one), one);
  }
  if (rewrite::is_constant(value)) return constant(type, value.value);
  if (value.op == Op::Bitcast) return cast(std::move(value.args[0]), type);
  return make(Op::Bitcast, type, std::move(value));
}

ir::Expr Writer::with_sign(ir::Expr value, bool is_signed) const {
  const Type type = integer_type(ir::bytes(value.type), is_signed);
  return cast(std::move(value), type);
}

void Writer::emit(ir::Stmt stmt) {
  stmt.span = here;
  statements.push_back(std::move(stmt));
}

void Writer::assign(ir::SymbolId local, ir::Expr value) {
  emit(rewrite::make_assign(whole(local), std::move(value), here));
}

ir::Expr Writer::bind(ir::Expr value, const std::string& name) {
  if (value.args.empty()) return value;
  const ir::SymbolId variable = local(name, value.type);
  assign(variable, std::move(value));
  return read(variable);
}

Writer::Statements Writer::nested(const std::function<void()>& write) {
  Statements outer = std::exchange(statements, {});
  const ir::Span place = here;
  write();
  here = place;
  return std::exchange(statements, std::move(outer));
}

void Writer::branch(ir::Expr condition, Statements body, Statements otherwise) {
  const auto append = [&](Statements& rest) { std::ranges::move(rest, std::back_inserter(statements)); };
  if (rewrite::is_constant(condition)) return append(condition.value != 0 ? body : otherwise);
  if (body.empty() && otherwise.empty()) return;
  const bool leaves = rewrite::always_leaves(body), other_leaves = rewrite::always_leaves(otherwise);
  if (body.empty() || (other_leaves && (!leaves || otherwise.size() < body.size()))) {
    std::swap(body, otherwise);
    condition = negation(std::move(condition));
  }
  emit(rewrite::make_if(std::move(condition), std::move(body), here));
  if (rewrite::always_leaves(statements.back().body)) return append(otherwise);
  statements.back().otherwise = std::move(otherwise);
}

}  // namespace kv::importer
