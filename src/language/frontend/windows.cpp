#include "language/frontend/windows.hpp"

#include "checker/ir/query.hpp"
#include "language/frontend/values.hpp"

namespace kv::frontend {
namespace {

// One index of the source.
struct Axis {
  ir::Expr index;
  std::vector<ir::Expr> tests;  // in this order, they say that it lies inside
};

ir::Expr not_negative(ir::Expr index, const ir::Span& span) {
  const ir::Type type = index.type;
  return make(ir::Op::LessEqual, ir::Type::Bool, span, constant(type, 0, span), std::move(index));
}

Axis checked(ir::Expr index, const ir::Expr& extent, const ir::Span& span) {
  const ir::Type type = index.type == extent.type || index.type == ir::Type::U64 ? index.type : ir::Type::I64;
  std::vector<ir::Expr> tests;
  if (!ir::is_unsigned(index.type)) tests.push_back(not_negative(convert(index, type), span));
  tests.push_back(make(ir::Op::Less, ir::Type::Bool, span, convert(index, type), convert(extent, type)));
  return {std::move(index), std::move(tests)};
}

// `origin + offset`, which is at most `last`.
Axis shifted(ir::Expr origin, ir::Expr offset, const Integer& last, const ir::Expr& extent, bool is_tested,
             const ir::Span& span) {
  using enum ir::Type;
  ir::Type type = origin.type == U32 ? I64 : ir::bytes(origin.type) < 4 ? I32 : origin.type;
  if (type == I32 && !fits(last, I32) && !(is_tested && extent.type == I32)) type = I64;
  origin = convert(std::move(origin), type);
  offset = convert(std::move(offset), type);
  if (!fits(last, type) && is_tested && ir::is_signed(type)) {
    // The first test keeps the sum below the extent, so it needs no wider type.
    ir::Expr index = make(ir::Op::Add, type, span, origin, offset);
    ir::Expr room = make(ir::Op::Subtract, type, span, convert(extent, type), std::move(offset));
    return {index, list_of<ir::Expr>(make(ir::Op::Less, Bool, span, std::move(origin), std::move(room)),
                                     not_negative(index, span))};
  }
  // No type is wider. A window that starts past this is as far outside every buffer as one that starts here.
  if (!fits(last, type))
    origin = make(ir::Op::Min, type, span, std::move(origin), constant(type, Integer(1) << 62, span));
  return checked(make(ir::Op::Add, type, span, std::move(origin), std::move(offset)), extent, span);
}

}  // namespace

ir::Stmt window_loop(const ir::Kernel& kernel, const Ranges& ranges, Window window, int64_t cells,
                     const ir::Span& span) {
  using enum ir::Op;
  const auto number = [&](int64_t value) { return constant(ir::Type::I32, value, span); };
  const ir::Symbol& slot = kernel.symbols[window.target.symbol];
  const ir::Span from = window.origin.span;
  const size_t leading = window.origin.indices.size() - (slot.shape.size() - window.target.indices.size());
  const ir::Expr cell{.op = Read, .symbol = window.counter, .span = span};

  ir::Expr loaded{.op = Read, .type = slot.type, .symbol = window.origin.symbol, .span = from};
  ir::Expr inside = constant(ir::Type::Bool, 1, span);
  ir::Expr count = number(cells);
  int64_t inner = cells;
  for (size_t i = 0; i < window.origin.indices.size(); ++i) {
    ir::Expr& origin = window.origin.indices[i];
    const ir::Expr extent = extent_of(kernel, window.origin.symbol, i, from);
    Axis axis;
    if (i < leading) {
      axis = checked(std::move(origin), extent, from);
    } else {
      int64_t length = kernel.target.shared_bytes;  // at most, where the launch sets it
      if (window.target.indices.empty() && ir::is_dynamic(slot)) {
        ir::Expr rows = convert(extent_of(kernel, window.target.symbol, 0, span), ir::Type::I32);
        count = make(Multiply, ir::Type::I32, span, std::move(rows), std::move(count));
      } else {
        length = slot.shape[window.target.indices.size()].value.get_si();
        inner /= length;
      }
      ir::Expr offset = make(Divide, ir::Type::I32, span, cell, number(inner));
      if (i > leading) offset = make(Remainder, ir::Type::I32, span, std::move(offset), number(length));
      window.target.indices.push_back(offset);
      const Integer last = ranges.of(origin).high + (length - 1);
      axis = shifted(std::move(origin), std::move(offset), last, extent, window.fill.has_value(), from);
    }
    loaded.args.push_back(std::move(axis.index));
    for (ir::Expr& test : axis.tests) inside = make(And, ir::Type::Bool, from, std::move(inside), std::move(test));
  }
  if (window.fill)
    loaded = make(Select, slot.type, span, std::move(inside), std::move(loaded), std::move(*window.fill));

  ir::Expr thread{.op = ThreadIdx, .span = span};
  ir::Expr threads = block_extent(kernel, 0, span);
  for (int axis = 1; axis < 3; ++axis) {
    ir::Expr extent = block_extent(kernel, axis, span);
    if (is_constant(extent, 1)) continue;
    ir::Expr skipped =
        make(Multiply, ir::Type::I32, span, ir::Expr{.op = ThreadIdx, .value = axis, .span = span}, threads);
    thread = make(Add, ir::Type::I32, span, std::move(skipped), std::move(thread));
    threads = make(Multiply, ir::Type::I32, span, std::move(threads), std::move(extent));
  }
  return {.kind = ir::StmtKind::For,
          .target = ir::Place{.symbol = window.counter, .span = span},
          .values = list_of<ir::Expr>(std::move(thread), std::move(count), std::move(threads)),
          .body = list_of<ir::Stmt>(make_assign(std::move(window.target), std::move(loaded), span)),
          .span = span};
}

}  // namespace kv::frontend
