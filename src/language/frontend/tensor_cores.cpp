#include <algorithm>

#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

using Role = ir::Fragment::Role;

std::string_view word_of(const syntax::Expr& expr) {
  return expr.kind == syntax::ExprKind::Name ? std::string_view(expr.name.text) : std::string_view();
}

bool is_column_major(const syntax::Expr& layout) {
  if (word_of(layout) != "row_major" && word_of(layout) != "col_major") {
    fail(layout.span, "expected `row_major` or `col_major`");
  }
  return word_of(layout) == "col_major";
}

ir::Fragment fragment_at(const ir::Kernel& kernel, const Location& operand, const syntax::Expr& expr) {
  const std::optional<ir::Fragment> fragment = kernel.symbols[operand.place.symbol].fragment;
  if (!fragment) fail(expr.span, fmt::format("`{}` is not a fragment", expr.name.text));
  if (!operand.shape.empty()) fail(expr.span, "expected one fragment, found an array of them", "index it");
  return *fragment;
}

template <bool kLoads>
ir::Stmt tile_statement(const ir::Kernel& kernel, const syntax::Expr& expr, std::vector<Location> both) {
  const size_t held = kLoads ? 0 : 1;
  const ir::Fragment fragment = fragment_at(kernel, both[held], expr.args[held]);
  const ir::Place& corner = both[1 - held].place;
  const ir::Symbol& memory = kernel.symbols[corner.symbol];
  const bool accumulates = fragment.role == Role::Accumulator;
  if (!kLoads && !accumulates) fail(expr.args[held].span, "only an `acc` fragment can be stored");
  const bool has_pitch = named_option(expr.args, "pitch") != nullptr;
  if (accumulates != (expr.args.size() == (has_pitch ? 4 : 3))) {
    fail(expr.span, accumulates ? "an `acc` fragment needs a layout here" : "this fragment has its layout in its type",
         accumulates ? "add `row_major` or `col_major` as a third argument" : "remove the third argument");
  }
  const bool is_cell = ir::is_memory(memory) && expr.args[1 - held].kind == syntax::ExprKind::Index;
  if (has_pitch && (!is_cell || memory.shape.size() != 1)) {
    fail(corner.span, "with a pitch, the corner of a tile lies in a buffer or slot of one dimension",
         "write `A[i]`, or leave out the pitch");
  }
  if (!has_pitch && (!is_cell || both[1 - held].rank < 2)) {
    fail(corner.span, "expected the corner of a tile, in a buffer or slot of two or more dimensions",
         both[1 - held].rank < memory.shape.size()
             ? "a tile would leave the row that this helper is given: pass two dimensions"
             : "write `A[r, c]`, or `A[i]` with `pitch = n`");
  }
  if (!memory.strides.empty() && !is_constant(memory.strides.back(), 1)) {
    fail_configuration(corner.span, fmt::format("a tile needs the last stride of `{}` to be 1", memory.name));
  }
  if (memory.swizzle != 0)
    fail_configuration(corner.span, "a fragment's tile cannot lie in a swizzled slot", "use `ldmatrix`");
  if (const ir::Type element = kernel.symbols[both[held].place.symbol].type; element != memory.type) {
    fail(corner.span,
         fmt::format("the fragment holds {}, and `{}` holds {}", ir::name(element), memory.name, ir::name(memory.type)),
         "go through a slot of the fragment's type");
  }
  const bool column_major = accumulates ? is_column_major(expr.args[2]) : fragment.column_major;
  return {.kind = kLoads ? ir::StmtKind::LoadTile : ir::StmtKind::StoreTile,
          .mode = column_major ? ir::Mode::ColumnMajor : ir::Mode::RowMajor,
          .target = std::move(both[0].place),
          .sources = {std::move(both[1].place)},
          .span = expr.span};
}

template <ir::Mode kMode>
ir::Stmt matrix_statement(const ir::Kernel& kernel, const syntax::Expr& expr, std::vector<Location> both) {
  const ir::Symbol &registers = kernel.symbols[both[0].place.symbol], &slot = kernel.symbols[both[1].place.symbol];
  const int element = ir::bytes(slot.type);
  if (slot.space != ir::Space::Slot || both[1].place.width * element != 16) {
    fail(both[1].place.span, fmt::format("`{}` reads 16 bytes of a slot", expr.name.text), "write `As[row, col +: 8]`");
  }
  if (element != 2 && (element != 1 || kMode == ir::Mode::Transposed)) {
    fail_configuration(both[1].place.span, fmt::format("`{}` cannot move {}", expr.name.text, ir::name(slot.type)),
                       "elements have 2 bytes, or 1 if they are not transposed");
  }
  const int size = both[0].place.width * element;
  if (registers.space != ir::Space::Local || registers.fragment || registers.type != slot.type ||
      (size != 4 && size != 8 && size != 16)) {
    fail(both[0].place.span,
         fmt::format("`{}` fills 4, 8 or 16 bytes of a per-thread array of {}", expr.name.text, ir::name(slot.type)));
  }
  return {.kind = ir::StmtKind::LoadMatrix,
          .mode = kMode,
          .target = std::move(both[0].place),
          .sources = {std::move(both[1].place)},
          .span = expr.span};
}

ir::Stmt mma_statement(const ir::Kernel& kernel, const syntax::Expr& expr, std::vector<Location> operands) {
  using enum ir::Type;
  const ir::Type sum = kernel.symbols[operands[0].place.symbol].type, a = kernel.symbols[operands[1].place.symbol].type,
                 b = kernel.symbols[operands[2].place.symbol].type;
  const bool is_tf32 = expr.name.text == "mma_tf32", of_bytes = ir::is_byte_float(a) && ir::is_byte_float(b);
  if (is_tf32 && (a != F32 || b != F32 || sum != F32))
    fail_configuration(expr.span, "`mma_tf32` takes f32 operands and sums");
  if (of_bytes) need_target(kernel, 89, "`mma` on floats of one byte", expr.span);
  if (!is_tf32 && !(of_bytes && sum == F32) &&
      (a != b || !((a == F16 && (sum == F16 || sum == F32)) || (a == BF16 && sum == F32) || (a == I8 && sum == I32)))) {
    fail_configuration(expr.span,
                       fmt::format("there is no `mma` of {} and {} into {}", ir::name(a), ir::name(b), ir::name(sum)),
                       "write `mma(acc, a, b)`: f16 adds into f16 or f32, bf16, e4m3 and e5m2 into f32, and i8 into "
                       "i32; `mma_tf32` takes f32");
  }
  const std::optional<ir::Fragment> accumulator = kernel.symbols[operands[0].place.symbol].fragment;
  if (!accumulator) need_target(kernel, 80, "`mma` on per-thread arrays", expr.span);
  const std::array<int, 3> widths = {4, 16 / ir::bytes(a), 8 / ir::bytes(a)};
  constexpr std::array kRoles = {Role::Accumulator, Role::A, Role::B};
  constexpr std::array<std::string_view, 3> kRoleNames = {"acc", "a", "b"};
  for (size_t i = 0; i < 3; ++i) {
    const ir::Symbol& operand = kernel.symbols[operands[i].place.symbol];
    if (accumulator) {
      const ir::Fragment fragment = fragment_at(kernel, operands[i], expr.args[i]);
      if (fragment.role != kRoles.at(i)) {
        fail(operands[i].place.span, fmt::format("expected a fragment of role `{}`", kRoleNames.at(i)),
             "write `mma(acc, a, b)`");
      }
      if (fragment.m != accumulator->m)
        fail(operands[i].place.span, "this fragment's shape differs from the accumulator's");
    } else if (operand.space != ir::Space::Local || operand.fragment || operands[i].place.width != widths.at(i)) {
      fail(operands[i].place.span, fmt::format("expected {} elements of a per-thread array", widths.at(i)),
           fmt::format("for {}, `mma` takes {}, {} and {} elements", ir::name(a), widths[0], widths[1], widths[2]));
    }
  }
  return {.kind = ir::StmtKind::Mma,
          .target = std::move(operands[0].place),
          .sources = {std::move(operands[1].place), std::move(operands[2].place)},
          .span = expr.span};
}

struct TensorCall {
  std::string_view name;
  size_t places;    // its first arguments
  bool moves_tile;  // it may also take a layout and a pitch
  ir::Stmt (*build)(const ir::Kernel&, const syntax::Expr&, std::vector<Location>);
};

constexpr std::array<TensorCall, 6> kTensorCalls = {{
    {"load_fragment", 2, true, tile_statement<true>},
    {"store_fragment", 2, true, tile_statement<false>},
    {"ldmatrix", 2, false, matrix_statement<ir::Mode::None>},
    {"ldmatrix_trans", 2, false, matrix_statement<ir::Mode::Transposed>},
    {"mma", 3, false, mma_statement},
    {"mma_tf32", 3, false, mma_statement},
}};

}  // namespace

Lowering::DeclaredType Lowering::declared_type(const syntax::Type& type) {
  const std::vector<syntax::Expr>& args = type.arguments;
  if (type.name.text == "mbarrier" && args.empty() && !scopes_.find_type(type.name))
    return {ir::Type::U64, std::nullopt, true};
  if (type.name.text != "fragment") {
    if (!args.empty()) fail(type.span, "only `fragment` takes `<...>`");
    return {scopes_.scalar_type(type.name)};
  }
  const std::string_view role = args.empty() ? "" : word_of(args[0]);
  const bool accumulates = role == "acc";
  if ((role != "a" && role != "b" && !accumulates) || args.size() != (accumulates ? 5 : 6) ||
      word_of(args[4]).empty()) {
    fail(type.span, "a fragment needs a role, m, n, k and a type, and for `a` and `b` a layout",
         "write `fragment<a, 16, 16, 16, f16, row_major>` or `fragment<acc, 16, 16, 16, f32>`");
  }
  ir::Fragment fragment{.role = accumulates ? Role::Accumulator : role == "a" ? Role::A : Role::B};
  fragment.m = static_cast<int>(constant_in(args[1], 8, 32, "m"));
  fragment.n = static_cast<int>(constant_in(args[2], 8, 32, "n"));
  fragment.k = static_cast<int>(constant_in(args[3], 8, 32, "k"));
  fragment.column_major = !accumulates && is_column_major(args[5]);
  if (fragment.k != 16 || fragment.m * fragment.n != 256) {
    fail_configuration(type.span, fmt::format("there is no {}x{}x{} fragment", fragment.m, fragment.n, fragment.k),
                       "the shapes are 16x16x16, 32x8x16 and 8x32x16");
  }
  using enum ir::Type;
  const ir::Type element = scopes_.scalar_type(args[4].name);
  if (element != F16 && (accumulates ? element != F32 && element != I32 : element != BF16 && element != I8)) {
    fail_configuration(args[4].span, fmt::format("an `{}` fragment cannot hold {}", role, ir::name(element)),
                       accumulates ? "it holds f16, f32 or i32" : "it holds f16, bf16 or i8");
  }
  if (element == BF16) need_target(kernel_, 80, "a bf16 fragment", type.span);
  return {element, fragment};
}

std::vector<std::string> Lowering::tensor_call_names() {
  std::vector<std::string> names;
  names.reserve(kTensorCalls.size());
  for (const TensorCall& call : kTensorCalls) names.emplace_back(call.name);
  return names;
}

// Whether the call is one of these.
bool Lowering::tensor_call(const syntax::Expr& expr) {
  const auto* const found = std::ranges::find(kTensorCalls, expr.name.text, &TensorCall::name);
  if (found == kTensorCalls.end()) return false;
  need_code(expr);
  const syntax::Expr* pitch = found->moves_tile ? named_option(expr.args, "pitch") : nullptr;
  const bool has_layout = found->moves_tile && expr.args.size() != found->places + (pitch != nullptr ? 1 : 0);
  need_arity(expr, found->places + (has_layout ? 1 : 0), pitch);
  std::vector<Location> places = locate_all(std::span(expr.args).first(found->places));
  std::vector<ir::Expr> values;
  if (pitch != nullptr) {
    const size_t position = out_.position();
    values.push_back(types_.coerce(scalar(*pitch), ir::Type::I32));
    for (size_t i = places.size(); i-- > 0;) out_.protect(places[i].place.indices, position);
  }
  ir::Stmt stmt = found->build(kernel_, expr, std::move(places));
  stmt.values = std::move(values);
  out_.emit(std::move(stmt));
  return true;
}

}  // namespace kv::frontend
