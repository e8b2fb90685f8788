#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {

// A name with as many indices as are written; of a slice, its first element.
Binding Lowering::reference(const syntax::Expr& expr) {
  using Kind = syntax::ExprKind;
  if (expr.kind != Kind::Name && expr.kind != Kind::Index && expr.kind != Kind::Slice) {
    fail(expr.span, "expected a variable, or an element of an array, slot or buffer");
  }
  const Binding* found = find(expr.name);
  if (found == nullptr) scopes_.fail_unknown(expr.name, {});
  const std::string& name = expr.name.text;
  if (found->kind != Binding::Kind::Storage) {
    if (expr.kind != Kind::Name) fail(expr.name.span, fmt::format("`{}` is not an array", name));
    fail(expr.span, fmt::format("`{}` cannot be changed", name), "declare a variable with `var`");
  }
  Binding storage = *found;
  for (ir::Expr& index : storage.indices) {
    budget_.charge_copy(index, expr.span);
    index = types_.lift(std::move(index));
    if (scopes_.at_launch() && !storage.at_launch) index = carried_into_old(std::move(index));
  }
  const std::span indices = std::span(expr.args).first(expr.args.size() - (expr.kind == Kind::Slice ? 1 : 0));
  const size_t rank = symbol(storage.symbol).shape.size() - storage.indices.size();
  if (rank == 0 && !indices.empty()) {
    fail(expr.name.span, fmt::format("`{}` is not an array", name),
         fmt::format("it is one {}", describer_.storage_text(storage)));
  }
  if (indices.size() > rank) {
    fail(expr.span,
         fmt::format("`{}` has {}, and this gives {}", name, counted(rank, "dimension", "dimensions"),
                     counted(indices.size(), "index", "indices")),
         fmt::format("it is {}", describer_.storage_text(storage)));
  }
  for (Value& index : scalars(indices)) storage.indices.push_back(types_.integer(std::move(index), "an index"));
  return storage;
}

void Lowering::check_access(const Binding& storage, const syntax::Name& name, Use use) {
  const ir::Symbol& stored = symbol(storage.symbol);
  if (stored.space == ir::Space::Buffer && types_.context() == Context::Geometry) {
    fail(name.span, fmt::format("a shape, `grid` or `block` cannot read the buffer `{}`", name.text),
         "pass the value as a scalar");
  }
  if (stored.direction == ir::Direction::Out && (types_.context() == Context::Precondition || scopes_.at_launch())) {
    fail(name.span, fmt::format("the `out` buffer `{}` has no contents at launch", name.text), "declare it `inout`");
  }
  if (stored.is_mbarrier != (use == Use::Signal)) {
    fail(name.span, fmt::format("`{}` is {}an mbarrier", name.text, stored.is_mbarrier ? "" : "not "),
         stored.is_mbarrier ? "it is used through `arrive`, `await` and the bulk copies"
                            : "declare one with `shared name: mbarrier<arrivals>[stages];`");
  }
  if (use != Use::Write) return;
  if (!storage.read_only.empty()) {
    fail(name.span, fmt::format("`{}` cannot be changed", name.text), std::string(storage.read_only));
  }
  if (const Scopes::View* view = scopes_.find_view(storage.symbol)) {
    fail(name.span, fmt::format("`{}` cannot be changed while its view `{}` is in scope", name.text, view->name.text),
         fmt::format("end the block that holds the `materialize` of line {} first", view->name.span.line));
  }
}

Location Lowering::locate(const syntax::Expr& expr, Use use) {
  Binding storage = reference(expr);
  check_access(storage, expr.name, use);
  const std::string& name = expr.name.text;
  const int64_t width =
      expr.kind == syntax::ExprKind::Slice ? constant_in(expr.args.back(), 1, ir::kMaxLocalElements, "a width") : 1;
  const ir::Symbol& stored = symbol(storage.symbol);
  const size_t missing = stored.shape.size() - storage.indices.size();
  const size_t given = expr.args.size() - (expr.kind == syntax::ExprKind::Slice ? 1 : 0);
  const auto located = [&](std::vector<int64_t> shape, int64_t cells) {
    return Location{{storage.symbol, std::move(storage.indices), static_cast<int>(cells), expr.span},
                    std::move(shape),
                    missing + given};
  };
  if (missing > 0 && expr.kind == syntax::ExprKind::Name && stored.space == ir::Space::Local) {
    if (storage.indices.empty())
      return located(out_.local_value(storage.symbol, expr.span).shape, ir::element_count(stored));
    if (missing == 1) {
      const int64_t row = stored.shape.back().value.get_si();
      storage.indices.push_back(constant(ir::Type::I32, 0, expr.span));
      return located({row}, row);
    }
  }
  if (missing > 0) {
    storage.indices.resize(storage.indices.size() - given);
    fail(expr.span,
         fmt::format("`{}` has {}, and this gives {}", name, counted(missing + given, "dimension", "dimensions"),
                     counted(given, "index", "indices")),
         fmt::format("it is {}", describer_.storage_text(storage)));
  }
  if (width > 1 && ir::is_memory(stored)) {
    if (const int64_t size = width * ir::bytes(stored.type); size != 4 && size != 8 && size != 16) {
      fail_configuration(
          expr.span, fmt::format("a vector access covers 4, 8 or 16 bytes, and this one {}", size),
          fmt::format("an element of `{}` has {}", name, counted(ir::bytes(stored.type), "byte", "bytes")));
    }
    if (!stored.strides.empty() && !is_constant(stored.strides.back(), 1)) {
      fail_configuration(expr.span, fmt::format("a vector access needs the last stride of `{}` to be 1", name));
    }
  } else if (width > 1 && width > stored.shape.back().value) {
    fail_configuration(expr.span,
                       fmt::format("a row of `{}` has only {} elements", name, stored.shape.back().value.get_str()));
  }
  return located(expr.kind == syntax::ExprKind::Slice ? std::vector{width} : std::vector<int64_t>(), width);
}

// The first is written and the others are read.
std::vector<Location> Lowering::locate_all(std::span<const syntax::Expr> exprs) {
  std::vector<Location> all;
  std::vector<size_t> positions;
  for (const syntax::Expr& expr : exprs) {
    all.push_back(locate(expr, all.empty() ? Use::Write : Use::Read));
    positions.push_back(out_.position());
  }
  for (size_t i = all.size(); i-- > 0;) out_.protect(all[i].place.indices, positions[i]);
  return all;
}

// The extents from the `first` on.
std::vector<ir::Expr> Lowering::constant_shape(const syntax::Type& type, int64_t most_elements, size_t first) {
  if (type.shape.size() > ir::kMaxRank) {
    fail(type.span, fmt::format("this has more than the limit of {} dimensions", ir::kMaxRank));
  }
  std::vector<ir::Expr> shape;
  Integer count = 1;
  for (const syntax::Expr& extent : std::span(type.shape).subspan(first)) {
    shape.push_back(constant(ir::Type::Exact, constant_in(extent, 1, most_elements, "an extent"), extent.span));
    count *= shape.back().value;
  }
  if (count > most_elements) {
    fail_configuration(type.span, fmt::format("this has more than the limit of {} elements", most_elements));
  }
  return shape;
}

}  // namespace kv::frontend
