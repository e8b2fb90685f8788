#include "checker/ir/query.hpp"

#include <algorithm>

namespace kv::ir {

const std::vector<MathFunction>& math_functions() {
  static const auto functions = [] {
    std::vector<MathFunction> all = {{"fma", 3}};
    for (const char* name : {"pow", "atan2", "fmod", "hypot", "copysign"}) all.push_back({name, 2});
    for (const char* name : {"sqrt",  "rsqrt", "cbrt",  "exp", "exp2", "exp10", "expm1", "log",   "log2",  "log10",
                             "log1p", "sin",   "cos",   "tan", "asin", "acos",  "atan",  "sinh",  "cosh",  "tanh",
                             "asinh", "acosh", "atanh", "erf", "erfc", "floor", "ceil",  "trunc", "round", "rint"}) {
      all.push_back({name, 1});
    }
    for (const char* name : {"isnan", "isinf", "isfinite"})
      all.push_back({name, 1, MathFunction::Signature::Predicate});
    for (const char* name : {"popc", "clz", "ffs"}) all.push_back({name, 1, MathFunction::Signature::BitCount});
    return all;
  }();
  return functions;
}

void walk(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& arg : expr.args) walk(arg, visit);
}

void walk(const std::vector<Stmt>& body, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : body) {
    visit(stmt);
    walk(stmt.body, visit);
    walk(stmt.otherwise, visit);
  }
}

void walk_operands(const std::vector<Stmt>& body, const std::function<void(const Expr&)>& visit) {
  walk(body, [&](const Stmt& stmt) {
    std::ranges::for_each(stmt.values, visit);
    if (stmt.target) std::ranges::for_each(stmt.target->indices, visit);
    for (const Place& source : stmt.sources) std::ranges::for_each(source.indices, visit);
  });
}

bool hands_over(const Kernel& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Stmt& stmt) { found = found || stmt.ordering != Ordering::Relaxed; });
  return found;
}

bool has_grid_barrier(const std::vector<Stmt>& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    return stmt.mode == Mode::Grid || has_grid_barrier(stmt.body) || has_grid_barrier(stmt.otherwise);
  });
}

bool is_cooperative(const Kernel& kernel) { return has_grid_barrier(kernel.body); }

bool reads_buffer(const Kernel& kernel, const Expr& expr) {
  bool found = false;
  walk(expr, [&](const Expr& part) {
    found = found || (part.op == Op::Read && kernel.symbols[part.symbol].space == Space::Buffer);
  });
  return found;
}

bool reads_memory(const Kernel& kernel, const Expr& expr) {
  if (expr.op == Op::Read && is_memory(kernel.symbols[expr.symbol])) return true;
  return std::ranges::any_of(expr.args, [&](const Expr& arg) { return reads_memory(kernel, arg); });
}

bool is_dynamic(const Symbol& symbol) {
  return symbol.space == Space::Slot && (symbol.shape[0].op != Op::Constant || symbol.shape[0].value <= 0);
}

const Symbol* dynamic_slot(const Kernel& kernel) {
  const auto found = std::ranges::find_if(kernel.symbols, is_dynamic);
  return found == kernel.symbols.end() ? nullptr : &*found;
}

int64_t row_bytes(const Symbol& array) {
  int64_t size = bytes(array.type);
  for (size_t i = 1; i < array.shape.size(); ++i) size *= array.shape[i].value.get_si();
  return size;
}

int64_t element_count(const Symbol& symbol) {
  if (is_dynamic(symbol)) return 0;
  int64_t count = 1;
  for (const Expr& extent : symbol.shape) count *= extent.value.get_si();
  return count;
}

int64_t byte_count(const Symbol& symbol) { return element_count(symbol) * bytes(symbol.type); }

int64_t shared_bytes(const Kernel& kernel) {
  int64_t end = 0;
  for (const Symbol& symbol : kernel.symbols) {
    if (symbol.space == Space::Slot) end = std::max(end, symbol.offset + byte_count(symbol));
  }
  return end;
}

bool share_bytes(const Symbol& slot, const Symbol& other) {
  return slot.offset < other.offset + byte_count(other) && other.offset < slot.offset + byte_count(slot);
}

}  // namespace kv::ir
