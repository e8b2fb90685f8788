#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"
#include "language/frontend/passes.hpp"

namespace kv::frontend {

Binding Lowering::allocate(const syntax::Stmt& stmt) {
  const syntax::Type& type = stmt.type.value();  // NOLINT(bugprone-unchecked-optional-access): the grammar demands it
  if (!type.arguments.empty()) fail(type.span, "a slot holds numbers or bools", "declare a fragment with `var`");
  const ir::Type element = scalar_type(type.name);
  if (type.shape.empty()) {
    fail(type.span, "a slot needs a shape", fmt::format("for one cell write `{}[1]`", type.name.text));
  }
  if (++slots_ > kMaxKernelSlots) {
    throw LimitExceeded{
        {fmt::format("the kernel has more than the limit of {} slots", kMaxKernelSlots), stmt.span, ""}};
  }
  const ir::SymbolId id = add_symbol({.name = stmt.name.text,
                                      .space = ir::Space::Slot,
                                      .type = element,
                                      .shape = constant_shape(type, kMaxSlotCells),
                                      .span = stmt.name.span});
  emit({.kind = ir::StmtKind::Allocate, .target = ir::Place{.symbol = id, .span = stmt.name.span}, .span = stmt.span});
  return storage_binding(id);
}

Binding Lowering::whole_slot(const syntax::Expr& expr, std::string_view keyword) {
  const Binding* found = find(expr.name);
  if (found == nullptr) fail_unknown(expr.name, {});
  if (found->kind != Binding::Kind::Storage || symbol(found->symbol).space != ir::Space::Slot) {
    fail(expr.span, fmt::format("`{}` needs a slot, and `{}` is not one", keyword, expr.name.text),
         "declare a slot with `shared`");
  }
  return *found;
}

Binding Lowering::materialize(const syntax::Stmt& stmt) {
  const syntax::Expr& operand = stmt.values[0];
  const Binding slot = whole_slot(operand, "materialize");
  if (!slot.indices.empty()) fail(operand.span, "`materialize` needs a whole slot, and this is a part of one");
  emit({.kind = ir::StmtKind::Materialize,
        .target = ir::Place{.symbol = slot.symbol, .span = operand.span},
        .span = stmt.span});
  if (std::ranges::count(views_, slot.symbol, &View::slot) == 0) views_.push_back({slot.symbol, stmt.name});
  return storage_binding(slot.symbol, "a view from `materialize` is read-only");
}

void Lowering::free_slot(const syntax::Stmt& stmt) {
  const syntax::Expr& operand = stmt.values[0];
  const Binding slot = whole_slot(operand, "free");
  check_access(slot, operand.name, Use::Write);
  if (slot.keyword != "shared" || !scope_->names.contains(operand.name.text)) {
    fail(stmt.span, fmt::format("`{}` can be freed only in the block that declares it", operand.name.text),
         fmt::format("it is declared on line {}", symbol(slot.symbol).span.line));
  }
  emit({.kind = ir::StmtKind::Free,
        .target = ir::Place{.symbol = slot.symbol, .span = operand.span},
        .span = stmt.span});
}

// An i32 where the shape has one as it stands, else an i64.
ir::Expr Lowering::extent_of(ir::SymbolId memory, size_t dimension, const ir::Span& span) {
  const ir::Expr& extent = symbol(memory).shape[dimension];
  if (is_constant(extent) && fits(extent.value, ir::Type::I32)) return constant(ir::Type::I32, extent.value, span);
  if (is_constant(extent) && fits(extent.value, ir::Type::I64)) return constant(ir::Type::I64, extent.value, span);
  if (extent.op == ir::Op::Convert && extent.args[0].op == ir::Op::Read && extent.args[0].type == ir::Type::I32) {
    return read({.symbol = extent.args[0].symbol, .span = span});
  }
  return {ir::Op::Extent, ir::Type::I64, {}, static_cast<unsigned long>(dimension), memory, span};
}

void Lowering::cooperative_load(const syntax::Stmt& stmt) {
  using enum ir::Op;
  using ir::Type;
  const syntax::Expr &to = stmt.values[0], &from = stmt.values[1];
  const ir::Span span = stmt.span;
  whole_slot(to, "load");
  if (to.kind == syntax::ExprKind::Slice || from.kind == syntax::ExprKind::Slice) {
    fail(span, "`load` takes no width: its window has the shape of the slot", "write `load s from A[r, c];`");
  }
  Binding slot = reference(to);
  check_access(slot, to.name, Use::Write);
  size_t position = out_->size();
  ir::Place source = place(from, Use::Read);
  protect(slot.indices, position);
  const ir::Symbol window = symbol(slot.symbol);
  const size_t rank = window.shape.size() - slot.indices.size();
  if (!ir::is_memory(symbol(source.symbol)) || source.symbol == slot.symbol) {
    fail(from.span, "`load` reads a buffer or another slot");
  }
  if (rank == 0 || rank > source.indices.size()) {
    fail(span,
         fmt::format("a window of {} does not fit `{}`, which has {}", counted(rank, "dimension", "dimensions"),
                     from.name.text, source.indices.size()),
         "the window has the shape of the slot; `load s[i] from ...` fills one part of it");
  }
  if (const Type element = symbol(source.symbol).type; element != window.type) {
    fail(from.span,
         fmt::format("`{}` holds {}, and `{}` holds {}", to.name.text, ir::name(window.type), from.name.text,
                     ir::name(element)),
         "to convert, write the loop yourself");
  }
  std::optional<ir::Expr> fill;
  if (stmt.values.size() == 3) {
    position = out_->size();
    fill = coerce(scalar(stmt.values[2]), window.type);
    protect(source.indices, position);
    protect(slot.indices, position);
  }

  // The loop repeats these, so one that comes from memory is read before it.
  const auto once = [&](ir::Expr& expr) {
    for (int copy = 0; copy < 3; ++copy) charge_copy(expr, span);
    if (reads_memory(expr)) expr = frozen(std::move(expr), "origin");
  };
  std::ranges::for_each(slot.indices, once);
  std::ranges::for_each(source.indices, once);
  if (fill) once(*fill);

  int64_t cells = 1;
  for (size_t i = slot.indices.size(); i < window.shape.size(); ++i) cells *= window.shape[i].value.get_si();
  if (!fits(cells, Type::I32)) fail_configuration(to.span, "this slot is too large to load");
  const auto number = [&](int64_t value) { return constant(Type::I32, value, span); };
  const ir::Place counter{.symbol = add_symbol({.name = "e", .space = ir::Space::Counter, .span = span}), .span = span};
  const ir::Span written{span.file, span.line, span.column,
                         to.span.line == span.line ? to.span.column + to.span.length - span.column : span.length};
  ir::Place target{slot.symbol, std::move(slot.indices), 1, written};
  const size_t leading = source.indices.size() - rank;
  int64_t inner = cells;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t extent = window.shape[window.shape.size() - rank + i].value.get_si();
    inner /= extent;
    ir::Expr offset = make(Divide, Type::I32, span, read(counter), number(inner));
    if (i > 0) offset = make(Remainder, Type::I32, span, std::move(offset), number(extent));
    target.indices.push_back(offset);
    ir::Expr& index = source.indices[leading + i];
    const Type type = index.type == Type::U32 ? Type::I64 : ir::bytes(index.type) < 4 ? Type::I32 : index.type;
    index = make(Add, type, from.span, convert(std::move(index), type), convert(std::move(offset), type));
  }

  ir::Expr loaded = read(source);
  if (fill) {
    ir::Expr inside = constant(Type::Bool, 1, span);
    for (size_t i = 0; i < source.indices.size(); ++i) {
      const ir::Expr& index = source.indices[i];
      ir::Expr extent = extent_of(source.symbol, i, from.span);
      const Type type = index.type == extent.type || index.type == Type::U64 ? index.type : Type::I64;
      ir::Expr above = make(LessEqual, Type::Bool, from.span, constant(type, 0, from.span), convert(index, type));
      ir::Expr below = make(Less, Type::Bool, from.span, convert(index, type), convert(std::move(extent), type));
      if (!ir::is_unsigned(index.type)) inside = make(And, Type::Bool, from.span, std::move(inside), std::move(above));
      inside = make(And, Type::Bool, from.span, std::move(inside), std::move(below));
    }
    loaded = make(Select, window.type, span, std::move(inside), std::move(loaded), std::move(*fill));
  }

  ir::Expr thread{.op = ThreadIdx, .span = span};
  ir::Expr threads = block_extent(0, span);
  for (int axis = 1; axis < 3; ++axis) {
    ir::Expr extent = block_extent(axis, span);
    if (is_constant(extent, 1)) continue;
    ir::Expr skipped = make(Multiply, Type::I32, span, ir::Expr{.op = ThreadIdx, .value = axis, .span = span}, threads);
    thread = make(Add, Type::I32, span, std::move(skipped), std::move(thread));
    threads = make(Multiply, Type::I32, span, std::move(threads), std::move(extent));
  }
  emit({.kind = ir::StmtKind::For,
        .target = counter,
        .values = list_of<ir::Expr>(std::move(thread), number(cells), std::move(threads)),
        .body = list_of<ir::Stmt>(make_assign(std::move(target), std::move(loaded), span)),
        .span = span});
}

void Lowering::copy_async(const syntax::Stmt& stmt) {
  need_target(80, "`copy_async`", stmt.span);
  std::vector<ir::Place> both = places(std::span(stmt.values).first(2));
  const ir::Type type = symbol(both[0].symbol).type;
  if (symbol(both[0].symbol).space != ir::Space::Slot) fail(both[0].span, "`copy_async` writes a slot");
  if (symbol(both[1].symbol).space != ir::Space::Buffer) fail(both[1].span, "`copy_async` reads a buffer");
  if (const ir::Type other = symbol(both[1].symbol).type; other != type || both[0].width != both[1].width) {
    fail(stmt.span, fmt::format("`copy_async` needs two sides of one type, and these are {}[{}] and {}[{}]",
                                ir::name(type), both[0].width, ir::name(other), both[1].width));
  }
  if (const int size = both[0].width * ir::bytes(type); size < 4) {
    fail_configuration(stmt.span, fmt::format("`copy_async` moves 4, 8 or 16 bytes, and this is {}", size),
                       "give a width, as in `s[i +: 8]`");
  }
  const bool fills = stmt.values.size() == 3;
  if (fills && !is_constant(coerce(scalar(stmt.values[2]), type), 0)) {
    fail_configuration(stmt.values[2].span, "`copy_async` can fill only with zero", "`load` fills with any value");
  }
  emit({.kind = ir::StmtKind::CopyAsync,
        .mode = fills ? ir::Mode::ZeroFill : ir::Mode::None,
        .target = std::move(both[0]),
        .sources = {std::move(both[1])},
        .span = stmt.span});
}

void lay_out_slots(ir::Kernel& kernel) {
  const std::vector<int64_t> required = ir::required_alignments(kernel);
  // The CUDA compiler merges neighbouring accesses to a slot that is 16-byte aligned, so that is tried first.
  for (const int64_t least : {16, 1}) {
    int64_t end = 0;
    for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
      ir::Symbol& slot = kernel.symbols[id];
      if (slot.space != ir::Space::Slot) continue;
      const int64_t alignment = std::max(least, required[id]);
      slot.offset = (end + alignment - 1) / alignment * alignment;
      end = slot.offset + ir::byte_count(slot);
    }
    if (end <= kernel.target.shared_bytes) return;
  }
}

}  // namespace kv::frontend
