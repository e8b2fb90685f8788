// ldmatrix, mma.sync and wmma. LLVM has a fragment in registers, so each operation moves them into one and out again.
#include "importer/lift/lifter.hpp"

namespace kv::importer {

Value Lifter::tensor_core_operation(Primitive which, const llvm::CallInst& site) {
  switch (which) {
    case Primitive::LoadMatrix: return load_matrix(site);
    case Primitive::Mma: return mma(site);
    case Primitive::LoadTile:
    case Primitive::StoreTile:
    case Primitive::TileMma: return tile_operation(which, site);
    default: refuse("an unknown primitive");
  }
}

Value Lifter::load_matrix(const llvm::CallInst& site) {
  const Address row = address(site.getArgOperand(1));
  const auto mode = static_cast<ir::Mode>(known(site, 0));
  return from_each_target(site, row, [&](ObjectId id) {
    facts_.limit_cells(id, 2);
    const Type cell = facts_.cell_type(id);
    if (!facts_[id].is_shared()) refuse("an `ldmatrix` that is not from shared memory");
    std::vector<Expr> first = indices({id, row, 16, 16});
    // The IR transposes only elements of 2 bytes. Without that it touches the same cells.
    const bool is_exact = mode == ir::Mode::None || ir::bytes(cell) == 2;
    const ir::SymbolId registers = out_.local("matrices", cell, {value_bytes(site.getType()) / ir::bytes(cell)});
    out_.emit({.kind = ir::StmtKind::LoadMatrix,
               .mode = is_exact ? mode : ir::Mode::None,
               .target = out_.whole(registers),
               .sources = {out_.place(symbol_of(id), std::move(first), 16 / ir::bytes(cell))}});
    return is_exact ? elements_of(registers) : arbitrary(site.getType());
  });
}

Value Lifter::mma(const llvm::CallInst& site) {
  const auto registers = [&](unsigned position, unsigned type) {
    return out_.whole(array_of(value(site.getArgOperand(position)), static_cast<Type>(known(site, type))));
  };
  const ir::Place sum = registers(4, 1);
  out_.emit({.kind = ir::StmtKind::Mma, .target = sum, .sources = {registers(2, 0), registers(3, 0)}});
  return elements_of(sum.symbol);
}

// `registers` may be null.
ir::SymbolId Lifter::fragment(ir::Fragment::Role role, int64_t m, Type type, ir::Mode layout,
                              const llvm::Value* registers) {
  const bool by_columns = role != ir::Fragment::Role::Accumulator && layout == ir::Mode::ColumnMajor;
  const ir::Fragment shape{role, static_cast<int>(m), static_cast<int>(256 / m), 16, by_columns};
  const ir::SymbolId held = out_.add({.name = "tile", .type = type, .fragment = shape});
  if (registers != nullptr) {
    out_.emit({.kind = ir::StmtKind::Move,
               .target = out_.place(held),
               .sources = {out_.whole(array_of(value(registers), type))}});
  }
  return held;
}

Value Lifter::registers_of(ir::SymbolId held) {
  const Type type = out_.symbols[held].type;
  const ir::SymbolId registers =
      out_.local("elements", type, {out_.symbols[held].fragment.value_or(ir::Fragment{}).elements(type)});
  out_.emit({.kind = ir::StmtKind::Move, .target = out_.whole(registers), .sources = {out_.place(held)}});
  return elements_of(registers);
}

ir::Place Lifter::tile_corner(ObjectId id, const Address& corner, Type type) {
  if (facts_[id].is_local()) refuse("a tile in a local array");
  if (has_holes(id)) refuse("a tile of wmma in memory that also holds mbarriers");
  facts_.learn(facts_[id].shape, {});
  return out_.place(symbol_of(id), {flat_index({id, corner, ir::bytes(type)})});
}

// Lanes race where the rows of a stored tile overlap, but the IR's rule for the pitch belongs to `alignment`.
void Lifter::assume_rows_apart(const Expr& pitch, int64_t length) {
  if (request_.checks(Property::Alignment) || !request_.checks(Property::Race)) return;
  if (!rewrite::is_constant(pitch)) {
    result_.terms.insert("the rows of a tile that wmma stores do not overlap");
  } else if (pitch.value < length) {
    refuse("a stored tile whose rows overlap");
  }
}

Value Lifter::tile_operation(Primitive which, const llvm::CallInst& site) {
  using Role = ir::Fragment::Role;
  const auto type_at = [&](unsigned position) { return static_cast<Type>(known(site, position)); };
  const auto mode_at = [&](unsigned position) { return static_cast<ir::Mode>(known(site, position)); };
  if (which == Primitive::TileMma) {
    const int64_t m = known(site, 0);
    const ir::SymbolId a = fragment(Role::A, m, type_at(1), mode_at(3), site.getArgOperand(5));
    const ir::SymbolId b = fragment(Role::B, m, type_at(1), mode_at(4), site.getArgOperand(6));
    const ir::SymbolId sum = fragment(Role::Accumulator, m, type_at(2), ir::Mode::None, site.getArgOperand(7));
    out_.emit({.kind = ir::StmtKind::Mma, .target = out_.place(sum), .sources = {out_.place(a), out_.place(b)}});
    return registers_of(sum);
  }
  const bool loads = which == Primitive::LoadTile;
  const unsigned first = loads ? 1 : 0;
  const Role role = loads ? static_cast<Role>(known(site, 0)) : Role::Accumulator;
  const Type type = type_at(first + 1);
  const ir::Mode layout = mode_at(first + 2);
  const Address corner = address(site.getArgOperand(first + 3));
  const Expr pitch = number(site.getArgOperand(first + 4), Type::I32);
  if (corner.targets.size() > 1) refuse("a tile that may lie in one of several arrays");
  const ir::SymbolId held = fragment(role, known(site, first), type, layout, loads ? nullptr : site.getArgOperand(5));
  for_each_target(corner, [&](ObjectId id) {
    facts_.demand_type(id, type);
    if (facts_.cell_type(id) != type) refuse("a tile in memory that is also used with another type");
    if (!loads && !facts_[id].pointers.empty()) refuse("a tile that is stored in memory that holds pointers");
    if (!loads) note_write(id);
    const ir::Place memory = tile_corner(id, corner, type);
    const ir::Fragment shape = out_.symbols[held].fragment.value_or(ir::Fragment{});
    int64_t lines = shape.rows(), length = shape.columns();
    if (layout == ir::Mode::ColumnMajor) std::swap(lines, length);
    if (!loads) assume_rows_apart(pitch, length);
    if (corner.member_window) {
      const Expr last_line =
          out_.binary(ir::Op::Multiply, out_.convert(pitch, Type::I64), out_.wide((lines - 1) * ir::bytes(type)));
      const Expr span = out_.binary(ir::Op::Add, last_line, out_.wide((length - 1) * ir::bytes(type)));
      check_window(*corner.member_window, offset(corner));
      check_window(*corner.member_window, out_.binary(ir::Op::Add, offset(corner), span));
    }
    out_.emit({.kind = loads ? ir::StmtKind::LoadTile : ir::StmtKind::StoreTile,
               .mode = layout,
               .target = loads ? out_.place(held) : memory,
               .sources = {loads ? memory : out_.place(held)},
               .values = {pitch}});
  });
  return loads ? registers_of(held) : Value{};
}

}  // namespace kv::importer
