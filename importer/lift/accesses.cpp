// Loads and stores.
#include <numeric>

#include "checker/ir/query.hpp"
#include "importer/lift/lifter.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

bool may_touch(const std::set<Footprint>& footprints, const Footprint& access) {
  return llvm::any_of(footprints, [&](const Footprint& each) { return each.may_overlap(access); });
}

// An access that leaves its member array is a fault of `bounds`.
Footprint footprint(const Address& address, int64_t byte, int64_t bytes) {
  Footprint place{address.stride(), address.constant + byte, bytes};
  const auto is_subscript = [](const Address::Term& term) { return term.extent > 0 && term.scale > 0; };
  if (!address.wraps && llvm::all_of(address.terms, is_subscript)) {
    place.begin = place.offset;
    place.end = place.offset + bytes;
    for (const Address::Term& term : address.terms) place.end += (term.extent - 1) * term.scale;
  } else if (address.window && rewrite::is_constant(address.window->start) &&
             llvm::none_of(address.terms, is_subscript)) {
    place.begin = address.window->start.value.get_si();
    place.end = place.begin + address.window->bytes;
  }
  return place;
}

}  // namespace

// In cells: those that one instruction moves, if it must be aligned to all of them.
int64_t Lifter::vector_width(const Access& access) {
  const int64_t bytes = std::gcd(std::gcd(access.bytes, access.alignment), 16);
  return bytes < 4 || facts_[access.object].is_local() ? 1 : bytes / ir::bytes(facts_.cell_type(access.object));
}

// The check speaks of the offset, so the object's start must be aligned too.
void Lifter::need_alignment(ObjectId id, const Address& address, int64_t bytes) {
  check_alignment(address, bytes);
  Object& object = facts_[id];
  if (object.local == nullptr)
    facts_.learn(object.needed_alignment, std::max(object.needed_alignment, std::gcd(bytes, 16)));
}

void Lifter::note_access(const Access& access, llvm::Type* type) {
  note_local_alignment(access);
  // A vector's place checks its own alignment, and a cell's index that of the cell.
  const int64_t needed = std::gcd(access.alignment, 32);
  if (needed > vector_width(access) * ir::bytes(facts_.cell_type(access.object)) &&
      facts_[access.object].kind != Object::Kind::Indirect)
    need_alignment(access.object, access.address, needed);
  const int64_t leaf = value_bytes(type->getScalarType());
  // A `memcpy` through `void*` claims no alignment. In a local, the offset shows whether it splits a cell.
  const int64_t from_offset = std::gcd(std::gcd(access.address.stride(), access.address.constant), 8);
  const int64_t alignment = std::max(access.alignment, facts_[access.object].is_local() ? from_offset : 1);
  // A copy of a whole struct says nothing of its members, which are mostly words.
  facts_.limit_cells(access.object, std::gcd(leaf > 8 ? std::gcd(leaf, 4) : leaf, alignment));
  if (leaf <= 8) facts_.prefer_type(access.object, piece_types(type)[0]);
}

// Two atomics of different sizes on the same bytes race, and the IR would take them for one at a time.
void Lifter::note_atomic(const Access& access) {
  const std::string subject = "atomic operations of different sizes";
  const Footprint place = footprint(access.address, 0, access.bytes);
  for (ObjectId id = 0; id < facts_.count(); ++id) {
    for (const Footprint& earlier : facts_[id].atomics) {
      if (earlier.bytes == place.bytes) continue;
      for (const std::optional<int64_t> distance : distances(access.object, id, subject)) {
        if (!distance) continue;
        const Footprint moved = *distance == 0 ? place : Footprint{place.stride, place.offset + *distance, place.bytes};
        if (earlier.may_overlap(moved)) refuse(subject + " that may touch the same bytes");
      }
    }
  }
  facts_[access.object].atomics.insert(place);
  if (!facts_[access.object].exclusive_accesses.empty()) note_exclusive(facts_[access.object]);
}

void Lifter::note_exclusive(Object& object) {
  if (object.is_shared() && prepared_.is_pipelined())
    refuse("a `__restrict__` pointer into a pipeline's shared memory, which is used across its barriers");
  facts_.learn_member(object.exclusive_accesses, out_.here);
  remark(Property::Race, "two threads share a cell of `" + object.variable.name +
                             "`, and no barrier or fence can order them while its pointer is `__restrict__`");
}

// Of the current load or store.
void Lifter::check_plain_access(const Address& address) {
  if (llvm::getLoadStoreAddressSpace(current_) == kGenericSpace)
    demand(is_in_form(address, false), "is_generic", "this address is converted for PTX, and is no pointer");
  for (const ObjectId id : address.targets) {
    Object& object = facts_[id];
    if (!object.is_local() && (object.is_exclusive || has_mark(*current_, Mark::AcrossBarrier))) note_exclusive(object);
    if (!is_cached_read(*current_)) continue;
    if ((object.is_shared() || object.local) && llvm::getLoadStoreAddressSpace(current_) != kGlobalSpace) {
      refuse(std::string("a read of ") + (object.local ? "a local" : "shared memory") +
             " in an `asm` statement that is neither `volatile` nor clobbers `memory`");
    }
    if (object.is_buffer()) facts_.learn_member(object.cached_reads, out_.here);
  }
}

Value Lifter::load(const llvm::LoadInst& load) {
  const Address source = address(load.getPointerOperand());
  check_plain_access(source);
  if (load.getPointerAddressSpace() == kGlobalSpace) demand_space(source, kGlobalSpace);  // as Clang's __ldg is
  const auto is_written = [&](ObjectId id) { return facts_[id].is_written && !facts_[id].is_local(); };
  if (load.isAtomic() && llvm::any_of(source.targets, is_written)) return atomic(load);
  return from_each_target(load, source, [&](ObjectId id) {
    return this->load({id, source, value_bytes(load.getType()), static_cast<int64_t>(load.getAlign().value())},
                      load.getType());
  });
}

Value Lifter::load(const Access& access, llvm::Type* type) {
  note_access(access, type);
  Object& object = facts_[access.object];
  const std::vector<Expr> first = indices(access);
  const ir::SymbolId symbol = symbol_of(access.object);
  const Type cell = facts_.cell_type(access.object);
  const int64_t count = access.bytes / ir::bytes(cell), width = vector_width(access);
  out_.symbols[symbol].type = cell;

  bool may_be_unset = object.kind == Object::Kind::Local && (request_.checks(Property::Ready) || !is_float(cell));
  if (may_be_unset) {
    const std::set<int64_t>& set = set_cells_[access.object];
    const bool is_fixed = access.address.terms.empty();
    const int64_t begin = is_fixed ? access.address.constant : 0, end = is_fixed ? begin + access.bytes : object.bytes;
    may_be_unset = object.is_given_unset ||
                   std::distance(set.lower_bound(begin), set.lower_bound(end)) != (end - begin) / ir::bytes(cell);
    if (may_be_unset) facts_.learn(object.is_read_unset, true);
  }
  Value loaded;
  for (int64_t at = 0; at < count; at += width) {
    if (width > 1) {
      const ir::SymbolId vector = out_.local(object.variable.name + "_part", cell, {width});
      out_.emit({.kind = ir::StmtKind::Move,
                 .target = out_.whole(vector),
                 .sources = {out_.place(symbol, advanced(first, at), width)}});
      llvm::append_range(loaded, elements_of(vector));
      continue;
    }
    loaded.push_back({out_.bind(out_.read(symbol, advanced(first, at)), name_.empty() ? "value" : name_)});
    if (!may_be_unset) continue;
    Expr is_set = out_.read(flags_of(access.object), advanced(first, at));
    if (object.product_bytes > 0)
      is_set = out_.binary(ir::Op::Or, is_set_by_product(access.object, advanced(first, at).back()), std::move(is_set));
    loaded.back().is_set = out_.bind(std::move(is_set), "is_set");
    loaded.back().local = local_numbers_[access.object];
  }
  if (!object.is_buffer()) return object.pointers.empty() ? loaded : with_pointers(access, loaded);
  for (Piece& piece : loaded) piece.buffer = access.object;
  return loaded;
}

Value Lifter::with_pointers(const Access& access, const Value& loaded) {
  const Object& holder = facts_[access.object];
  const int64_t cell = loaded[0].bytes();
  Value result;
  for (int64_t byte = 0; byte < access.bytes; byte += result.back().bytes()) {
    if (!may_touch(holder.pointers, footprint(access.address, byte, cell))) {
      result.push_back(loaded[byte / cell]);
      continue;
    }
    if (byte + 8 > access.bytes || std::gcd(access.alignment, byte) % 8 != 0 ||
        may_touch(holder.numbers, footprint(access.address, byte, 8))) {
      refuse("memory that holds both pointers and numbers at one place");
    }
    const Value part = slice(loaded, byte, 8);
    result.push_back(pointer(from_kept_form(access.object, bits(part, Type::I64)))[0]);
    result.back().is_set = part[0].is_set;
    result.back().local = part[0].local;
  }
  return result;
}

void Lifter::store(const llvm::StoreInst& store) {
  if (store.isAtomic()) {
    atomic(store);
    return;
  }
  const Value stored = value(store.getValueOperand());
  const Address target = address(store.getPointerOperand());
  check_plain_access(target);
  llvm::Type* type = store.getValueOperand()->getType();
  const Cells before = target.targets.size() > 1 ? set_cells_ : Cells{};
  for_each_target(target, [&](ObjectId id) {
    this->store({id, target, value_bytes(type), static_cast<int64_t>(store.getAlign().value())}, type, stored);
    if (target.targets.size() > 1) set_cells_ = before;
  });
}

void Lifter::store(const Access& access, llvm::Type* type, const Value& value) {
  note_access(access, type);
  note_write(access.object);
  const Object& object = facts_[access.object];
  const Value stored = object.is_buffer() ? value : without_pointers(access, value);
  const std::vector<Expr> first = indices(access);
  const ir::SymbolId symbol = symbol_of(access.object);
  const Type cell = facts_.cell_type(access.object);
  const int64_t size = ir::bytes(cell), width = vector_width(access);
  const bool has_flags = object.is_read_unset;
  const auto is_whole = [](const Piece& piece) { return !piece.is_set; };
  if (object.is_local() && !llvm::all_of(stored, is_whole)) {
    facts_.learn(facts_[access.object].is_given_unset, true);
  } else if (object.is_local() && access.address.terms.empty()) {
    for (int64_t byte = 0; byte < access.bytes; byte += size)
      set_cells_[access.object].insert(access.address.constant + byte);
  }

  const auto is_zero = [](const Piece& piece) { return !piece.is_set && rewrite::is_constant(piece.number, 0); };
  if (object.is_local() && access.bytes == object.bytes && llvm::all_of(stored, is_zero) &&
      access.address.terms.empty() && access.address.constant == 0) {
    out_.assign(symbol, out_.constant(cell, 0));
    if (has_flags) out_.assign(flags_of(access.object), out_.truth(true));
    return;
  }
  for (int64_t at = 0; at * size < access.bytes; at += width) {
    const Value part = slice(stored, at * size, width * size);
    if (width > 1) {
      out_.emit({.kind = ir::StmtKind::Move,
                 .target = out_.place(symbol, advanced(first, at), width),
                 .sources = {out_.whole(array_of(part, cell))}});
      continue;
    }
    out_.emit(rewrite::make_assign(out_.place(symbol, advanced(first, at)),
                                   object.is_local() ? bits(part, cell) : number(part, cell), out_.here));
    if (!has_flags) continue;
    Expr is_set = out_.truth(true);
    for (const Piece& piece : part)
      is_set = out_.binary(ir::Op::And, std::move(is_set), piece.is_set.value_or(out_.truth(true)));
    out_.emit(
        rewrite::make_assign(out_.place(flags_of(access.object), advanced(first, at)), std::move(is_set), out_.here));
  }
}

Value Lifter::without_pointers(const Access& access, const Value& stored) {
  Object& holder = facts_[access.object];
  Value result;
  int64_t byte = 0;
  for (const Piece& piece : stored) {
    const Footprint place = footprint(access.address, std::exchange(byte, byte + piece.bytes()), piece.bytes());
    result.push_back(piece);
    if (piece.address && piece.bytes() == 8) {
      facts_.learn_member(holder.pointers, place);
      result.back() = {
          .number = kept_form(access.object, *piece.address), .is_set = piece.is_set, .local = piece.local};
    } else if (holder.pointers.empty() || (piece.is_set && rewrite::is_constant(*piece.is_set, 0))) {
      continue;
    } else if (piece.address || !rewrite::is_constant(piece.number, 0)) {
      facts_.learn_member(holder.numbers, place);
    } else if (may_touch(holder.pointers, place)) {
      facts_.learn_member(holder.pointees, kNull);
    }
  }
  return result;
}

void Lifter::forget(const llvm::CallInst& mark) {
  const ObjectId id = object_of(*llvm::cast<llvm::AllocaInst>(mark.getArgOperand(0)));
  if (facts_[id].is_used_late) out_.assign(life_of(id), out_.truth(!ends_life(mark)));
  if (ends_life(mark) && !facts_[id].is_used_late) return;
  local_numbers_[id] = known(mark, 1);
  set_cells_.erase(id);
  // It also keeps the array's declaration outside whatever follows.
  out_.assign(symbol_of(id), out_.constant(facts_.cell_type(id), 0));
  if (facts_[id].is_read_unset) out_.assign(flags_of(id), out_.truth(false));
  if (facts_[id].is_read_unset && facts_[id].product_bytes > 0) out_.assign(product_flags_of(id), out_.truth(false));
}

ir::SymbolId Lifter::array_of(const Value& value, Type type) {
  int64_t count = 0;
  for (const Piece& piece : value) count += piece.bytes();
  count /= ir::bytes(type);
  const ir::SymbolId array = out_.local("part", type, {count});
  for (int64_t i = 0; i < count; ++i) {
    Expr element = number(slice(value, i * ir::bytes(type), ir::bytes(type)), type);
    out_.emit(rewrite::make_assign(out_.place(array, {out_.constant(Type::I32, i)}), std::move(element), out_.here));
  }
  return array;
}

Value Lifter::elements_of(ir::SymbolId array) {
  Value elements;
  for (int64_t i = 0; i < ir::element_count(out_.symbols[array]); ++i) {
    elements.push_back({out_.read(array, {out_.constant(Type::I32, i)})});
  }
  return elements;
}

}  // namespace kv::importer
