// Bulk copies and warpgroup products, and the tiles that they take.
#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {

// A slot's last two dimensions, as in `As[stage]`; some of those rows, as in `As[stage, 64 +: 64]`; or one row.
ir::Place Lowering::tile(const syntax::Expr& expr, Use use) {
  Binding storage = reference(expr);
  check_access(storage, expr.name, use);
  const bool is_slice = expr.kind == syntax::ExprKind::Slice;
  const int64_t width = is_slice ? constant_in(expr.args.back(), 1, ir::kMaxLocalElements, "a width") : 1;
  const ir::Symbol& slot = symbol(storage.symbol);
  const size_t rank = slot.shape.size(), first = storage.indices.size() - (is_slice ? 1 : 0);
  if (slot.space != ir::Space::Slot || first >= rank || first + 2 < rank ||
      (is_slice && rank > 1 && first + 2 != rank) || (first == 0 && !is_slice && ir::is_dynamic(slot))) {
    fail(expr.span, "expected a tile of a slot",
         "name its last two dimensions, as in `As[stage]`, or some rows, as in `As[stage, 64 +: 64]`");
  }
  ir::Box box = {std::vector<int64_t>(rank, 1)};
  for (size_t i = first; i < rank; ++i) box.extents[i] = is_slice && i == first ? width : slot.shape[i].value.get_si();
  storage.indices.resize(rank, constant(ir::Type::I32, 0, expr.span));
  return {storage.symbol, std::move(storage.indices), 1, expr.span, std::move(box)};
}

ir::Stmt Lowering::bulk_copy(const syntax::Expr& expr) {
  const bool loads = expr.name.text.ends_with("load"), has_box = expr.name.text.starts_with("tma");
  syntax::Expr call = expr;
  const std::optional<syntax::Expr> mask = loads ? take_option(call, "multicast") : std::nullopt;
  need_arity(call, 2 + (has_box ? 0 : 1) + (loads ? 1 : 0));
  std::vector<ir::Place> places;
  std::vector<size_t> positions;
  size_t visible_rank = 0;
  for (size_t i = 0; i < 2; ++i) {
    const Use use = i == 0 ? Use::Write : Use::Read;
    if (has_box && loads == (i == 0)) {
      places.push_back(tile(call.args[i], use));
    } else {
      if (call.args[i].kind != syntax::ExprKind::Index)
        fail(call.args[i].span, "expected the first element of what is copied");
      Location first = locate(call.args[i], use);
      visible_rank = first.rank;
      places.push_back(std::move(first.place));
    }
    positions.push_back(out_.position());
  }
  ir::Place &near = places[loads ? 0 : 1], &far = places[loads ? 1 : 0];
  if (symbol(near.symbol).space != ir::Space::Slot || symbol(far.symbol).space != ir::Space::Buffer)
    fail(expr.span, fmt::format("`{}` goes from a {} to a {}", expr.name.text, loads ? "buffer" : "slot",
                                loads ? "slot" : "buffer"));
  const ir::Type element = symbol(near.symbol).type;
  if (element != symbol(far.symbol).type) {
    fail(expr.span, fmt::format("`{}` holds {}, and `{}` holds {}", symbol(near.symbol).name, ir::name(element),
                                symbol(far.symbol).name, ir::name(symbol(far.symbol).type)));
  }
  ir::Stmt stmt = {
      .kind = ir::StmtKind::BulkCopy, .mode = mask ? ir::Mode::Multicast : ir::Mode::None, .span = expr.span};
  if (near.box) {
    const int64_t columns = near.box->extents.back(), rows = ir::cell_count(*near.box) / columns;
    if (rows > 1 && visible_rank < 2) fail(far.span, "a tile of several rows needs a buffer of two or more dimensions");
    far.box = {std::vector<int64_t>(far.indices.size(), 1)};
    far.box->extents.back() = columns;
    if (rows > 1) far.box->extents.end()[-2] = rows;
  } else {
    ir::Expr count = operand(call.args[2], ir::Type::I32);
    stmt.values.push_back(make(ir::Op::Multiply, ir::Type::I32, call.args[2].span, std::move(count),
                               constant(ir::Type::I32, ir::bytes(element), expr.span)));
  }
  if (loads) {
    places.push_back(mbarrier(call.args.back()));
    positions.push_back(out_.position());
  }
  if (mask) stmt.values.push_back(operand(*mask, ir::Type::U32));
  for (size_t i = places.size(); i-- > 0;) out_.protect(places[i].indices, positions[i]);
  stmt.target = places[0];
  stmt.sources.assign(places.begin() + 1, places.end());
  if (const char* problem = ir::bulk_copy_problem(kernel_, stmt)) fail_configuration(expr.span, problem);
  return stmt;
}

// A is 64 x k and B is k x n, unless `transposed` says that the slot holds it the other way round.
ir::Stmt Lowering::warpgroup_product(const syntax::Expr& expr) {
  syntax::Expr call = expr;
  const std::optional<syntax::Expr> accumulates = take_option(call, "accumulate");
  need_arity(call, 3);
  std::vector<ir::Place> places;
  std::vector<size_t> positions;
  for (size_t i = 0; i < 3; ++i) {
    const bool is_transposed =
        i > 0 && call.args[i].kind == syntax::ExprKind::Call && call.args[i].name.text == "transposed";
    if (is_transposed) need_arity(call.args[i], 1);
    const syntax::Expr& given = is_transposed ? call.args[i].args[0] : call.args[i];
    const Binding* named = find(given.name);
    if (i == 2 || is_transposed ||
        (i == 1 && named != nullptr && named->symbol >= 0 && ir::is_memory(symbol(named->symbol)))) {
      places.push_back(tile(given, Use::Read));
      places.back().box->transposed = is_transposed == (i == 1);
      if (symbol(places.back().symbol).swizzle == 0)
        fail(given.span, "`wgmma` reads a swizzled slot", "declare it as `swizzled<f16, 128>[rows, columns]`");
    } else {
      places.push_back(locate(given, i == 0 ? Use::Write : Use::Read).place);
      const ir::Symbol& held = symbol(places.back().symbol);
      if (held.space != ir::Space::Local || held.fragment || held.shape.empty())
        fail(given.span, "expected a per-thread array, or a part of one");
    }
    positions.push_back(out_.position());
  }
  ir::Expr adds = accumulates ? condition(*accumulates) : constant(ir::Type::Bool, 1, expr.span);
  for (size_t i = places.size(); i-- > 0;) out_.protect(places[i].indices, positions[i]);
  ir::Stmt stmt = {.kind = ir::StmtKind::Wgmma,
                   .target = places[0],
                   .sources = {places[1], places[2]},
                   .values = {std::move(adds)},
                   .span = expr.span};
  if ((symbol(places[2].symbol).type == ir::Type::F32) != (expr.name.text == "wgmma_tf32"))
    fail_configuration(expr.span, "`wgmma_tf32` takes f32 operands, and `wgmma` all others",
                       "tf32 ignores the low 13 bits of each");
  if (const char* problem = ir::wgmma_problem(kernel_, stmt)) {
    fail_configuration(expr.span, problem,
                       "A is 64 x k, B is k x n, and each thread holds n / 2 sums; write `transposed(...)` for a slot "
                       "that holds k x 64 or n x k");
  }
  return stmt;
}

}  // namespace kv::frontend
