// Bulk copies, and the products of a warpgroup.
#include <llvm/IR/Module.h>

#include "checker/ir/asynchronous.hpp"
#include "importer/lift/lifter.hpp"

namespace kv::importer {

// What an engine takes is one run of cells, whatever the rows of its array.
ir::Place Lifter::engine_place(ObjectId id, const Address& address) {
  if (!facts_[id].pointers.empty()) refuse("a bulk copy or `wgmma` on memory that holds pointers");
  facts_.learn(facts_[id].shape, {});
  Expr first = flat_index({id, address});
  return out_.place(symbol_of(id), {std::move(first)});
}

ObjectId Lifter::tensor_of(size_t map) {
  const MapSource& source = prepared_.tensor_maps()[map];
  for (ObjectId id = 0; id < facts_.count(); ++id) {
    const Object& holder = facts_[id];
    const bool holds_it = source.kind == MapSource::Kind::Variable
                              ? holder.global != nullptr && holder.global->getName() == source.variable
                              : holder.kind == Object::Kind::Argument &&
                                    holder.position == lifted::ArgumentPosition{source.parameter, source.pointer_byte};
    if (holds_it && holder.is_written) refuse("a tensor map in memory that the kernel writes");
  }
  if (source.kind != MapSource::Kind::Parameter) {
    result_.terms.insert("the tensor map `" + source.name +
                         "` is aligned, and no kernel has used another at its address");
  }
  return facts_.find_or_add(&source, {.kind = Object::Kind::Tensor,
                                      .variable = {source.name},
                                      .position = lifted::map_position(static_cast<int>(map)),
                                      .span = result_.kernel.span});
}

void Lifter::bulk_copy(const llvm::CallInst& site, bool has_map) {
  need_hopper("a bulk copy");
  const bool loads = site.arg_size() > 3;
  const Address near = operand_address(site.getArgOperand(0));
  const Address far = has_map ? Address{{tensor_of(known(site, 1))}} : address(site.getArgOperand(1));
  // The bytes, or the coordinates with the outermost first.
  std::vector<Expr> numbers;
  const Value given = value(site.getArgOperand(2));
  for (int64_t byte = value_bytes(site.getArgOperand(2)->getType()); (byte -= 4) >= 0;)
    numbers.push_back(number(slice(given, byte, 4), Type::I32));
  for_each_target(near, [&](ObjectId slot) {
    for_each_target(far, [&](ObjectId buffer) {
      Object& memory = facts_[buffer];
      if (!facts_[slot].is_shared() || !memory.is_buffer() || memory.kind == Object::Kind::Constant)
        refuse("a bulk copy that is not between global and shared memory");
      if (has_map && memory.rank == 0) facts_.learn(memory.rank, numbers.size());
      if (has_map && memory.rank != numbers.size()) refuse("copies of different ranks through one tensor map");
      facts_.share_cells(slot, buffer);
      facts_.limit_cells(slot, 4);
      note_write(loads ? slot : buffer);
      ir::Place tile = engine_place(slot, near);
      ir::Place corner = has_map ? out_.place(symbol_of(buffer), numbers) : engine_place(buffer, far);
      if (has_holes(slot)) {
        avoid_mbarriers(slot, offset(near),
                        has_map ? placeholder(lifted::Origin::Kind::BoxBytes, memory.position, "box_bytes")
                                : out_.convert(numbers[0], Type::I64));
      }
      if (has_map) {
        tile.box = {{1}};
        corner.box = {std::vector<int64_t>(numbers.size(), 1)};
      }
      ir::Stmt copy{
          .kind = ir::StmtKind::BulkCopy, .target = loads ? tile : corner, .sources = {loads ? corner : tile}};
      if (!has_map) copy.values = numbers;
      if (loads) copy.sources.push_back(mbarrier(site.getArgOperand(3)));
      if (site.arg_size() > 4) {
        copy.mode = ir::Mode::Multicast;
        copy.values.push_back(number(site.getArgOperand(4), Type::U32));
      }
      out_.emit(std::move(copy));
    });
  });
}

ir::Place Lifter::tile_operand(const llvm::Value* start, Type type, int64_t rows, bool is_transposed,
                               uint64_t descriptor) {
  constexpr uint64_t kField = 0x3fff, kUnit = 16;
  constexpr int kLeading = 16, kStride = 32, kSwizzle = 62;
  if ((descriptor & ~(kField << kLeading | kField << kStride | uint64_t{3} << kSwizzle)) != 0)
    refuse("a descriptor of `wgmma` with a base offset, or with bits set that are reserved");
  const Address address = operand_address(start);
  if (address.targets.size() > 1) refuse("an operand of `wgmma` that may lie in one of several variables");
  if (!facts_[*address.targets.begin()].is_shared())
    refuse("a descriptor of `wgmma` whose address is not in shared memory");
  const ObjectId id = data_part(*address.targets.begin(), address);
  facts_.demand_type(id, type);
  if (facts_.cell_type(id) != type)
    refuse("an operand of `wgmma` in memory that is also used with a narrower or another type");
  ir::Place place = engine_place(id, address);
  const ir::Box& box =
      place.box.emplace(ir::Box{.transposed = is_transposed,
                                .swizzle = std::array{0, 128, 64, 32}.at(descriptor >> kSwizzle),
                                .leading = static_cast<int64_t>((descriptor >> kLeading & kField) * kUnit),
                                .stride = static_cast<int64_t>((descriptor >> kStride & kField) * kUnit)});
  if (!has_holes(id)) return place;
  // As ir::effects() counts: whole lines, from the first to the last.
  const int64_t line = std::max<int64_t>(box.swizzle, ir::kBulkAlignment);
  const int64_t last = ir::descriptor_offset(box, ir::bytes(type), rows - 1, ir::kProductBytes / ir::bytes(type) - 1);
  const Expr lines = out_.binary(ir::Op::Divide, offset(address), out_.wide(line));
  avoid_mbarriers(id, out_.binary(ir::Op::Multiply, lines, out_.wide(line)), out_.wide((last / line + 1) * line));
  return place;
}

ir::Place Lifter::registers_operand(const llvm::Value* first, Type type, int64_t bytes, const Expr& reads,
                                    bool is_sum) {
  const Address address = this->address(first);
  const ObjectId id = *address.targets.begin();
  Object& array = facts_[id];
  facts_.demand_type(id, type);
  if (facts_.cell_type(id) != type) refuse("registers of `wgmma` that are also used with a narrower or another type");
  if (array.is_given_unset || !array.pointers.empty() || may_be_over(id))
    refuse("registers of `wgmma` that may hold a pointer or an unset local, or whose life may be over");
  facts_.learn(array.shape, {});
  if (is_sum && array.product_bytes == 0) facts_.learn(array.product_bytes, bytes);
  if (is_sum && (array.product_bytes != bytes || array.bytes % bytes != 0))
    refuse("an array that is no whole number of the sums of each `wgmma` that uses it");
  std::vector<Expr> cell = indices({id, address, 4, 4});
  ir::Place place = out_.place(symbol_of(id), std::move(cell), bytes / ir::bytes(type));

  std::set<int64_t>& set = set_cells_[id];
  const bool is_fixed = address.terms.empty();
  const int64_t begin = is_fixed ? address.constant : 0, end = is_fixed ? begin + bytes : array.bytes;
  if (!rewrite::is_constant(reads, 0) && request_.checks(Property::Ready) &&
      std::distance(set.lower_bound(begin), set.lower_bound(end)) != (end - begin) / ir::bytes(type))
    demand_set(id, place, reads);
  if (!is_sum) return place;
  for (int64_t byte = begin; is_fixed && byte < end; byte += ir::bytes(type)) set.insert(byte);
  if (array.is_read_unset) {
    Expr flag = is_set_by_product(id, place.indices[0]);
    out_.emit(rewrite::make_assign(out_.place(flag.symbol, std::move(flag.args)), out_.truth(true), out_.here));
  }
  return place;
}

void Lifter::demand_set(ObjectId id, const ir::Place& registers, Expr reads) {
  facts_.learn(facts_[id].is_read_unset, true);
  if (facts_[id].product_bytes > 0)
    reads = out_.binary(ir::Op::And, std::move(reads), out_.negation(is_set_by_product(id, registers.indices[0])));
  const ir::SymbolId counter = out_.add({.name = "element", .space = ir::Space::Counter, .type = Type::I64});
  Writer::Statements check = out_.nested([&] {
    const Expr is_set = out_.read(flags_of(id), {out_.binary(ir::Op::Add, registers.indices[0], out_.read(counter))});
    checked({.number = out_.constant(Type::U8, 0), .is_set = is_set, .local = local_numbers_[id]});
  });
  out_.branch(std::move(reads), out_.nested([&] {
    out_.emit({.kind = ir::StmtKind::For,
               .target = out_.place(counter),
               .values = {out_.wide(0), out_.wide(registers.width), out_.wide(1)},
               .body = std::move(check)});
  }));
}

// One flag for the sums of each product, which is less for the prover to follow than one for each cell.
ir::SymbolId Lifter::product_flags_of(ObjectId id) {
  const auto [entry, is_new] = product_flags_.try_emplace(id);
  const Object& array = facts_[id];
  if (is_new)
    entry->second = out_.local(array.variable.name + "_is_summed", Type::Bool, {array.bytes / array.product_bytes});
  return entry->second;
}

ir::Expr Lifter::is_set_by_product(ObjectId id, const Expr& index) {
  const Object& array = facts_[id];
  const int64_t width = array.product_bytes / ir::bytes(facts_.cell_type(id));
  return out_.read(
      product_flags_of(id),
      {array.bytes == array.product_bytes ? out_.wide(0) : out_.binary(ir::Op::Divide, index, out_.wide(width))});
}

void Lifter::wgmma(const llvm::CallInst& site) {
  constexpr int64_t kBytesOfA = 16;
  need_hopper("`wgmma`", true);
  result_.terms.insert("the compiler moves no other use of the registers of `wgmma` across its fence or wait");
  const auto type = [&](unsigned position) { return static_cast<Type>(known(site, position)); };
  const int64_t columns = 2 * known(site, 9) / ir::bytes(type(0));
  const Expr accumulates = number(site.getArgOperand(5), Type::Bool);
  ir::Place a =
      known(site, 10) == kInRegisters
          ? registers_operand(site.getArgOperand(7), type(1), kBytesOfA, out_.truth(true), false)
          : tile_operand(site.getArgOperand(7), type(1), ir::kProductRows, known(site, 3) != 0, known(site, 10));
  ir::Place b = tile_operand(site.getArgOperand(8), type(2), columns, known(site, 4) != 0, known(site, 11));
  out_.emit({.kind = ir::StmtKind::Wgmma,
             .target = registers_operand(site.getArgOperand(6), type(0), known(site, 9), accumulates, true),
             .sources = {std::move(a), std::move(b)},
             .values = {accumulates}});
}

}  // namespace kv::importer
