#include "backend/cuda/signature.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "backend/cuda/ranges.hpp"
#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;

Expr exact_number(const Integer& value) { return {.type = ir::Type::Exact, .value = value}; }

// A sum, difference or product.
Expr combined(Op op, Expr a, Expr b) {
  const auto is = [](const Expr& expr, int value) { return expr.op == Op::Constant && expr.value == value; };
  if (a.op == Op::Constant && b.op == Op::Constant)
    return exact_number(ir::integer_result(op, ir::Type::Exact, a.value, b.value).value());
  if (op == Op::Multiply && (is(a, 0) || is(b, 0))) return exact_number(0);
  const int neutral = op == Op::Multiply ? 1 : 0;
  if (is(b, neutral)) return a;
  if (is(a, neutral) && op != Op::Subtract) return b;
  return {op, ir::Type::Exact, {std::move(a), std::move(b)}};
}

class ShapeSolver {
 public:
  ShapeSolver(const ir::Kernel& kernel, const std::vector<SymbolId>& inputs) : kernel_(kernel), ranges_(kernel) {
    for (const Derived::Kind kind : {Derived::Kind::Extent, Derived::Kind::Stride}) {
      for (const SymbolId id : inputs) {
        const ir::Symbol& buffer = kernel.symbols[id];
        const size_t count = (kind == Derived::Kind::Extent ? buffer.shape : buffer.strides).size();
        for (size_t d = 0; d < count; ++d) sources_.push_back({id, kind, d});
      }
    }
    // A name by itself is the surest source, and gives the plainest message if tensors disagree.
    std::ranges::stable_sort(sources_, {}, [&](const Derived& source) {
      return std::pair(source.kind, source.expr(kernel).op != Op::Convert);
    });
  }

  std::vector<Inference> solve() {
    while (std::ranges::any_of(sources_, [&](const Derived& source) { return infer_from(source); }) ||
           std::ranges::any_of(sources_, [&](const Derived& source) { return ask_for(source); })) {
    }
    return inferred_;
  }

 private:
  struct Line {
    Expr factor, offset;
  };

  std::set<SymbolId> open_in(const Expr& expr) const {
    std::set<SymbolId> open;
    ir::walk(expr, [&](const Expr& part) {
      const bool is_argument = part.op == Op::Read && kernel_.symbols[part.symbol].space != ir::Space::Bound;
      if (is_argument && !known_.contains(part.symbol)) open.insert(part.symbol);
    });
    return open;
  }

  // As a linear function of the one open name in it.
  std::optional<Line> line(const Expr& expr) const {
    if (open_in(expr).empty()) return Line{exact_number(0), expr};
    if (expr.op == Op::Convert && expr.args[0].op == Op::Read && ir::is_integer(expr.args[0].type))
      return Line{exact_number(1), exact_number(0)};
    if (expr.op == Op::Negate) return line({Op::Subtract, expr.type, {exact_number(0), expr.args[0]}});
    if (expr.op == Op::ShiftLeft && expr.args[1].op == Op::Constant) {
      const auto power = ir::integer_result(Op::ShiftLeft, expr.type, 1, expr.args[1].value);
      return power ? line({Op::Multiply, expr.type, {expr.args[0], exact_number(*power)}}) : std::nullopt;
    }
    if (expr.op != Op::Add && expr.op != Op::Subtract && expr.op != Op::Multiply) return std::nullopt;
    const std::optional<Line> a = line(expr.args[0]), b = line(expr.args[1]);
    if (!a || !b) return std::nullopt;
    const Expr offset = combined(expr.op, a->offset, b->offset);
    if (expr.op != Op::Multiply) return Line{combined(expr.op, a->factor, b->factor), offset};
    if (open_in(expr.args[0]).empty()) return Line{combined(expr.op, a->offset, b->factor), offset};
    if (open_in(expr.args[1]).empty()) return Line{combined(expr.op, a->factor, b->offset), offset};
    return std::nullopt;
  }

  bool infer_from(const Derived& source) {
    const std::set<SymbolId> open = open_in(source.expr(kernel_));
    const std::optional<Line> solved = open.size() == 1 ? line(source.expr(kernel_)) : std::nullopt;
    if (!solved) return false;
    const Range factor = ranges_.of(solved->factor);
    if (factor.low <= 0 && factor.high >= 0) return false;
    inferred_.push_back({*open.begin(), source, solved->factor, solved->offset});
    known_.insert(*open.begin());
    return true;
  }

  // Scalars first: a caller expects to give those, and they may settle the sizes beside them.
  bool ask_for(const Derived& source) {
    std::set<SymbolId> open = open_in(source.expr(kernel_));
    const auto is_size = [&](SymbolId id) { return kernel_.symbols[id].space == ir::Space::Size; };
    if (!std::ranges::all_of(open, is_size)) std::erase_if(open, is_size);
    known_.insert(open.begin(), open.end());
    return !open.empty();
  }

  const ir::Kernel& kernel_;
  Ranges ranges_;
  std::vector<Derived> sources_;
  std::set<SymbolId> known_;
  std::vector<Inference> inferred_;
};

}  // namespace

OperatorSignature operator_signature(const ir::Kernel& kernel, const std::vector<SymbolId>& parameters) {
  OperatorSignature signature;
  for (const SymbolId id : parameters) {
    const ir::Symbol& each = kernel.symbols[id];
    (each.space != ir::Space::Buffer        ? signature.asked
     : each.direction == ir::Direction::Out ? signature.outputs
                                            : signature.inputs)
        .push_back(id);
  }
  signature.inferred = ShapeSolver(kernel, signature.inputs).solve();
  for (const Inference& each : signature.inferred) std::erase(signature.asked, each.symbol);
  return signature;
}

}  // namespace kv::cuda
