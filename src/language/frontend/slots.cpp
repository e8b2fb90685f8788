#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"
#include "language/frontend/windows.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::frontend {
namespace {

void need_whole_patterns(const ir::Symbol& slot, int width, const ir::Span& span) {
  if (width != 32 && width != 64 && width != 128) fail_configuration(span, "a swizzle is 32, 64 or 128 bytes wide");
  if (slot.shape.size() >= 2 && !ir::is_dynamic(slot) && slot.shape.end()[-2].value % ir::kSwizzleRows == 0 &&
      slot.shape.back().value * ir::bytes(slot.type) % width == 0)
    return;
  fail_configuration(span, fmt::format("a swizzled slot has a multiple of 8 rows, each a multiple of {} bytes", width),
                     "its shape is constant, and ends in rows and columns");
}

}  // namespace

std::vector<ir::Expr> Lowering::slot_shape(const syntax::Type& type) {
  const syntax::Expr& written = type.shape[0];
  const ir::Expr given = specification(written, Context::Assertion, ir::Type::Exact);
  ir::Expr extent = replaced(given, [&](const ir::Expr& part) -> std::optional<ir::Expr> {
    if (part.op != ir::Op::Convert || part.type != ir::Type::Exact) return std::nullopt;
    const ir::Expr& operand = part.args[0];
    if (operand.op != ir::Op::BlockDim && operand.op != ir::Op::GridDim) return std::nullopt;
    return (operand.op == ir::Op::BlockDim ? kernel_.block : kernel_.grid).at(operand.value.get_ui());
  });
  bool is_closed = true;
  ir::walk(extent, [&](const ir::Expr& part) {
    if (is_constant(part) || (part.symbol < 0 && !part.args.empty())) return;
    is_closed = false;
    if (part.op == ir::Op::Read && symbol(part.symbol).space < ir::Space::Buffer) return;
    fail_configuration(written.span, "the first extent of a slot must be known at launch",
                       "use literals, constants, sizes, scalar arguments and `blockDim`");
  });
  if (is_closed && extent == given) return constant_shape(type, kMaxSlotCells);
  std::vector<ir::Expr> shape = constant_shape(type, kMaxSlotCells, 1);
  extent.span = written.span;
  shape.insert(shape.begin(), std::move(extent));
  return shape;
}

Binding Lowering::allocate(const syntax::Stmt& stmt) {
  const syntax::Type& type = stmt.type.value();  // NOLINT(bugprone-unchecked-optional-access): the grammar demands it
  if (type.name.text == "mbarrier" && !scopes_.find_type(type.name)) return allocate_mbarriers(stmt, type);
  const bool is_swizzled = type.name.text == "swizzled" && !type.arguments.empty();
  if (!is_swizzled && !type.arguments.empty())
    fail(type.span, "a slot holds numbers or bools", "declare a fragment with `var`");
  if (is_swizzled && (type.arguments.size() != 2 || type.arguments[0].kind != syntax::ExprKind::Name))
    fail(type.span, "`swizzled` takes a type and a width in bytes", "write `swizzled<f16, 128>[rows, columns]`");
  const ir::Type element = scopes_.scalar_type(is_swizzled ? type.arguments[0].name : type.name);
  if (type.shape.empty()) {
    fail(type.span, "a slot needs a shape", fmt::format("for one cell write `{}[1]`", type.name.text));
  }
  budget_.charge_slot(stmt.span);
  const ir::SymbolId id = out_.add_symbol({.name = stmt.name.text,
                                           .space = ir::Space::Slot,
                                           .type = element,
                                           .shape = slot_shape(type),
                                           .span = stmt.name.span});
  if (is_swizzled) {
    const auto width = static_cast<int>(constant_in(type.arguments[1], 32, 128, "a swizzle's width"));
    need_whole_patterns(symbol(id), width, type.span);
    symbol(id).swizzle = width;
  }
  out_.emit(
      {.kind = ir::StmtKind::Allocate, .target = ir::Place{.symbol = id, .span = stmt.name.span}, .span = stmt.span});
  return storage_binding(id);
}

Binding Lowering::whole_slot(const syntax::Expr& expr, std::string_view keyword) {
  const Binding* found = find(expr.name);
  if (found == nullptr) scopes_.fail_unknown(expr.name, {});
  if (found->kind != Binding::Kind::Storage || symbol(found->symbol).space != ir::Space::Slot) {
    fail(expr.span, fmt::format("`{}` needs a slot, and `{}` is not one", keyword, expr.name.text),
         "declare a slot with `shared`");
  }
  return *found;
}

Binding Lowering::materialize(const syntax::Stmt& stmt) {
  const syntax::Expr& operand = stmt.values[0];
  const Binding slot = whole_slot(operand, "materialize");
  check_access(slot, operand.name, Use::Read);
  if (!slot.indices.empty()) fail(operand.span, "`materialize` needs a whole slot, and this is a part of one");
  out_.emit({.kind = ir::StmtKind::Materialize,
             .target = ir::Place{.symbol = slot.symbol, .span = operand.span},
             .span = stmt.span});
  scopes_.add_view({slot.symbol, stmt.name});
  return storage_binding(slot.symbol, "a view from `materialize` is read-only");
}

void Lowering::free_slot(const syntax::Stmt& stmt) {
  const syntax::Expr& operand = stmt.values[0];
  const Binding slot = whole_slot(operand, "free");
  check_access(slot, operand.name, Use::Write);
  if (slot.keyword != "shared" || !scopes_.innermost().contains(operand.name.text)) {
    fail(stmt.span, fmt::format("`{}` can be freed only in the block that declares it", operand.name.text),
         fmt::format("it is declared on line {}", symbol(slot.symbol).span.line));
  }
  out_.emit({.kind = ir::StmtKind::Free,
             .target = ir::Place{.symbol = slot.symbol, .span = operand.span},
             .span = stmt.span});
}

void Lowering::cooperative_load(const syntax::Stmt& stmt) {
  using ir::Type;
  const syntax::Expr &to = stmt.values[0], &from = stmt.values[1];
  const ir::Span span = stmt.span;
  whole_slot(to, "load");
  if (to.kind == syntax::ExprKind::Slice || from.kind == syntax::ExprKind::Slice) {
    fail(span, "`load` takes no width: its window has the shape of the slot", "write `load s from A[r, c];`");
  }
  Binding slot = reference(to);
  check_access(slot, to.name, Use::Write);
  size_t position = out_.position();
  Location origin = locate(from, Use::Read);
  ir::Place& source = origin.place;
  out_.protect(slot.indices, position);
  const ir::Symbol window = symbol(slot.symbol);
  const size_t rank = window.shape.size() - slot.indices.size();
  if (!ir::is_memory(symbol(source.symbol)) || source.symbol == slot.symbol) {
    fail(from.span, "`load` reads a buffer or another slot");
  }
  if (rank == 0 || rank > origin.rank) {
    fail(span,
         fmt::format("a window of {} does not fit `{}`, which has {}", counted(rank, "dimension", "dimensions"),
                     from.name.text, origin.rank),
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
    position = out_.position();
    fill = types_.coerce(scalar(stmt.values[2]), window.type);
    out_.protect(source.indices, position);
    out_.protect(slot.indices, position);
  }

  // The loop computes these for each cell that needs them, which is right only for those that cannot fault.
  const auto once = [&](ir::Expr& expr, const char* name) {
    for (int copy = 0; copy < 3; ++copy) budget_.charge_copy(expr, span);
    if (ranges_.may_fault(expr)) expr = out_.frozen(std::move(expr), name);
  };
  for (ir::Expr& index : slot.indices) once(index, "part");
  for (ir::Expr& index : source.indices) once(index, "origin");
  if (fill) once(*fill, "fill");

  int64_t cells = 1;
  for (size_t i = std::max<size_t>(slot.indices.size(), ir::is_dynamic(window) ? 1 : 0); i < window.shape.size(); ++i) {
    cells *= window.shape[i].value.get_si();
  }
  if (!fits(cells, Type::I32)) fail_configuration(to.span, "this slot is too large to load");
  const ir::Span written{span.file, span.line, span.column,
                         to.span.line == span.line ? to.span.column + to.span.length - span.column : span.length};
  const ir::SymbolId counter = out_.add_symbol({.name = "e", .space = ir::Space::Counter, .span = span});
  out_.emit(window_loop(
      kernel_, ranges_,
      {{slot.symbol, std::move(slot.indices), 1, written}, std::move(source), std::move(fill), counter}, cells, span));
}

void Lowering::copy_async(const syntax::Stmt& stmt) {
  need_target(kernel_, 80, "`copy_async`", stmt.span);
  std::vector<Location> both = locate_all(std::span(stmt.values).first(2));
  ir::Place &to = both[0].place, &from = both[1].place;
  const ir::Type type = symbol(to.symbol).type;
  if (symbol(to.symbol).space != ir::Space::Slot) fail(to.span, "`copy_async` writes a slot");
  if (symbol(from.symbol).space != ir::Space::Buffer) fail(from.span, "`copy_async` reads a buffer");
  if (const ir::Type other = symbol(from.symbol).type; other != type || to.width != from.width) {
    fail(stmt.span, fmt::format("`copy_async` needs two sides of one type, and these are {}[{}] and {}[{}]",
                                ir::name(type), to.width, ir::name(other), from.width));
  }
  if (const int size = to.width * ir::bytes(type); size < 4) {
    fail_configuration(stmt.span, fmt::format("`copy_async` moves 4, 8 or 16 bytes, and this is {}", size),
                       "give a width, as in `s[i +: 8]`");
  }
  const syntax::Expr* limit = named_option(stmt.values, "bytes");
  const bool fills = stmt.values.size() == 3 && limit == nullptr;
  const size_t position = out_.position();
  std::vector<ir::Expr> values;
  if (limit != nullptr) values.push_back(types_.coerce(scalar(*limit), ir::Type::I32));
  if (fills && !is_constant(types_.coerce(scalar(stmt.values[2]), type), 0)) {
    fail_configuration(stmt.values[2].span, "`copy_async` can fill only with zero", "`load` fills with any value");
  }
  out_.protect(from.indices, position);
  out_.protect(to.indices, position);
  out_.emit({.kind = ir::StmtKind::CopyAsync,
             .mode = fills              ? ir::Mode::ZeroFill
                     : limit != nullptr ? ir::Mode::Partial
                                        : ir::Mode::None,
             .target = std::move(to),
             .sources = {std::move(from)},
             .values = std::move(values),
             .span = stmt.span});
}

}  // namespace kv::frontend
