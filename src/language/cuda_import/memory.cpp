// Reads and writes through addresses. An array's cells have the size of its narrowest access, so that two accesses
// share a cell exactly if they share a byte.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

using ir::Type;

Address within(const Part& part, const Address& address) { return advanced(address, -part.offset); }

Scalar cell_index(const Part& part, const Address& address) {
  return offset_in(within(part, address), ir::bytes(part.cell));
}

std::string flag_text(const Part& part, const Scalar& index) {
  return part.kind == Part::Kind::Array ? fmt::format("{}[{}]", part.set_name, index.code) : part.set_name;
}

}  // namespace

Value Translator::read(const Value& value) {
  if (value.kind != Value::Kind::Place) return value;
  if (value.type.is_function()) return Value::pointer(value.type, value.address);
  return value.type.is_array() ? Value::pointer(value.type.element(), value.address) : load(value);
}

void Translator::merge(Object& object) {
  if (object.merged) return;
  object.parts = parts_of(object.type, true);
  object.merged = repeat_ = true;
  throw Unsupported{"", here_};  // the parts in use are gone, so this pass is over
}

Part* Translator::part_at(Object& object, const Address& address, int64_t bytes) {
  if (object.function) refuse("a function that is used as data");
  if (object.ended)
    refuse("a pointer or reference to a local that has ended, or that a constructor took to its own object");
  if (object.space != Object::Space::Local || object.merged) return &object.parts.at(0);
  const int64_t offset = constant_offset(address);
  for (Part& part : object.parts) {
    if (part.kind != Part::Kind::Array) {
      if (part.offset == offset && part.bytes == bytes && is_constant(address)) return &part;
    } else if (object.parts.size() == 1 || (offset >= part.offset && offset + bytes <= part.offset + part.bytes)) {
      return &part;
    }
  }
  merge(object);
  refuse("an access to an empty object");
}

void Translator::choose_cell(Part& part, Type type) {
  if (part.offset % ir::bytes(type) != 0) type = unsigned_type(std::gcd(part.offset, ir::bytes(type)));
  // A `bool` cell has two values, so it cannot stand for a byte of anything else.
  const bool mixes_bool = part.accessed && (type == Type::Bool) != (part.cell == Type::Bool);
  if (mixes_bool) type = Type::U8;
  if (type != part.cell && (!part.accessed || ir::bytes(type) < ir::bytes(part.cell) || part.cell == Type::Bool)) {
    if (ir::bytes(type) != ir::bytes(part.cell)) part.shape.clear();
    learn(part.cell, type);
  }
  part.accessed = true;
}

std::string Translator::cell_text(Part& part, const Address& address, int64_t width) {
  std::vector<std::string> indices;
  const Scalar flat = cell_index(part, address);
  if (address.subscripted && part.offset == 0 && address.terms.size() == part.shape.size()) {
    for (const Term& term : address.terms) indices.push_back(offset_in({.terms = {term}}, term.stride).code);
  } else if (flat.is_literal() && flat.low >= 0) {
    int64_t cells = part.bytes / ir::bytes(part.cell), rest = flat.low.get_si();
    for (const int64_t extent : part.shape) {
      cells /= extent;
      indices.push_back(std::to_string(rest / cells));
      rest %= cells;
    }
  }
  if (indices.empty() || width > 1) {
    learn(part.shape, {});
    indices = {flat.code};
  }
  const std::string slice = width > 1 ? fmt::format(" +: {}", width) : "";
  return marked(fmt::format("{}[{}{}]", part.name, fmt::join(indices, ", "), slice), here_);
}

void Translator::require_aligned(const Address& address, int64_t bytes) {
  if (granularity(address) % bytes == 0 || !options_.checks(Property::Assert)) return;
  const Scalar offset = convert(offset_in(address, 1), Type::I64);
  const Scalar rest = binary("%", offset, literal(Type::I64, bytes));
  emit(fmt::format("assert {};", bind(binary("==", rest, literal(Type::I64, 0)), "is_aligned").code));
}

void Translator::use_byte_cells(const Address& address) {
  for (Object* base : address.bases) {
    for (size_t i = 0; base != nullptr && i < base->parts.size(); ++i) {
      if (base->parts[i].kind == Part::Kind::Array) choose_cell(base->parts[i], Type::U8);
    }
  }
}

// Whether one instruction moves the whole place, as several cells.
bool Translator::is_vector_access(const Value& place, const std::vector<Leaf>& leaves) {
  Object* const object = place.address.bases.size() == 1 ? place.address.bases[0] : nullptr;
  const int64_t size = place.type.size();
  const auto is_unaligned = [&](const Leaf& leaf) {
    return std::gcd(place.type.alignment(), leaf.offset) < leaf.bytes();
  };
  if (place.address.packed || std::ranges::any_of(leaves, is_unaligned)) {
    use_byte_cells(place.address);
    return false;
  }
  if (object != nullptr && object->space == Object::Space::Local) {
    // Registers need no alignment for a vector.
    if (!leaves.empty()) require_aligned(place.address, std::ranges::max(leaves, {}, &Leaf::bytes).bytes());
    return false;
  }
  int64_t covered = 0;
  for (const Leaf& leaf : leaves) {
    if (!leaf.number) refuse("a pointer that is kept in memory");
    if (object != nullptr) choose_cell(object->parts[0], *leaf.number);
    covered += leaf.bytes();
  }
  const int64_t cell = object == nullptr ? size : ir::bytes(object->parts[0].cell);
  const bool is_vector =
      (size == 4 || size == 8 || size == 16) && place.type.alignment() >= size && covered == size && cell < size;
  require_aligned(place.address, is_vector ? cell : place.type.alignment());
  return is_vector;
}

void Translator::for_each_base(const Address& address, const std::function<void(Object&, const Address&)>& access) {
  const auto visit = [&](Object* base) {
    if (base == nullptr) return emit("assert false;  // the pointer is null");
    access(*base, {{base}, {}, address.terms, address.subscripted});
  };
  if (address.bases.size() <= 1) return visit(address.bases.empty() ? nullptr : address.bases[0]);
  const SetCells before = set_;
  for (Object* base : address.bases) {
    const Scalar is_it = binary("==", address.selector, literal(Type::I32, base == nullptr ? 0 : base->number));
    block("if " + is_it.code, nested([&] { visit(base); }));
    set_ = before;
  }
}

void Translator::require_set(Part& part, const Scalar& index) {
  if (!part.starts_unset || (index.affine && set_.contains({part.serial, *index.affine}))) return;
  const int64_t cells = part.kind == Part::Kind::Array ? part.bytes / ir::bytes(part.cell) : 1;
  int64_t cell = std::clamp<Integer>(index.low, 0, cells).get_si();
  const int64_t end = std::clamp<Integer>(index.high + 1, 0, cells).get_si();
  while (cell < end && set_.contains({part.serial, {{0, cell}}})) ++cell;
  if (cell >= end) return;
  learn(part.maybe_unset, true);
  if (!options_.checks(Property::Ready)) return;
  // A local has a value from the start in the kernel language, so the read is shown as one of a slot that nothing
  // writes.
  const Lines fault = nested([&] {
    emit(fmt::format("shared {}: u8[1];", part.name));
    emit(fmt::format("let {} = {}[0];", fresh("unset"), part.name));
  });
  block(fmt::format("if {} == 0", flag_text(part, index)), fault);
  if (index.affine) set_.insert({part.serial, *index.affine});
}

void Translator::note_set(Part& part, const Scalar& index) {
  if (hint_start_ && part.serial <= *hint_start_) refuse("an assumption with a side effect, which a compiler drops");
  learn(part.written, true);
  if (part.captured) learn(part.written_after_capture, true);
  part.pristine = false;
  if (!part.starts_unset || (index.affine && !set_.insert({part.serial, *index.affine}).second)) return;
  if (part.maybe_unset && options_.checks(Property::Ready)) emit(fmt::format("{} = 1;", flag_text(part, index)));
}

Scalar Translator::load_from(Object& object, const Address& address, Type type) {
  Part& part = *part_at(object, address, ir::bytes(type));
  if (part.kind == Part::Kind::Pointer) refuse("a pointer that is read as a number");
  if (part.kind == Part::Kind::Number) {
    require_set(part, literal(Type::I32, 0));
    const bool is_unchanged =
        !part.written || (in_condition_ && depth_ == 0 && part.pristine && part.initial.number.stable);
    return reinterpret(is_unchanged && !part.starts_unset ? part.initial.number : variable(part.cell, part.name), type);
  }
  choose_cell(part, type);
  std::vector<Scalar> cells;
  for (int byte = 0; byte < ir::bytes(type); byte += ir::bytes(part.cell)) {
    const Address at = advanced(address, byte);
    const Scalar index = cell_index(part, at);
    require_set(part, index);
    Scalar& cell = cells.emplace_back(variable(part.cell, cell_text(part, at)));
    cell.form = Scalar::Form::Call;
    cell.stable = object.space == Object::Space::Buffer && !part.written && index.stable;
    cell.contractual = cell.stable && index.contractual;
  }
  return assemble(type, cells);
}

Scalar Translator::load_number(const Address& address, Type type) {
  if (address.bases.size() == 1 && address.bases[0] != nullptr) return load_from(*address.bases[0], address, type);
  const std::string result = fresh("t");
  emit(fmt::format("var {}: {} = {};", result, name(type), literal(type, 0).code));
  for_each_base(address, [&](Object& base, const Address& at) {
    emit(fmt::format("{} = {};", result, load_from(base, at, type).code));
  });
  return renamed(variable(type, result), result);
}

void Translator::store_to(Object& object, const Address& address, const Scalar& number) {
  Part& part = *part_at(object, address, ir::bytes(number.type));
  if (part.kind == Part::Kind::Pointer) refuse("a pointer that is written as a number");
  if (part.kind == Part::Kind::Number) {
    emit(fmt::format("{} = {};", part.name, reinterpret(number, part.cell).code));
    return note_set(part, literal(Type::I32, 0));
  }
  choose_cell(part, number.type);
  const bool is_wide = ir::bytes(number.type) > ir::bytes(part.cell);
  Address at = is_wide || part.maybe_unset ? pin(Value::pointer({}, address)).address : address;
  for (const Scalar& cell : dissect(is_wide ? bind(number, "t") : number, part.cell)) {
    emit(fmt::format("{} = {};", cell_text(part, at), cell.code));
    note_set(part, cell_index(part, at));
    at = advanced(at, ir::bytes(part.cell));
  }
}

void Translator::store_number(const Address& address, const Scalar& number) {
  const bool is_shared = address.bases.size() > 1;
  const Scalar value = is_shared ? bind(number, "t") : number;
  for_each_base(is_shared ? pin(Value::pointer({}, address)).address : address,
                [&](Object& base, const Address& at) { store_to(base, at, value); });
}

Part& Translator::pointer_part(const Address& address) {
  Object* const object = address.bases.size() == 1 ? address.bases[0] : nullptr;
  if (object == nullptr || object->space != Object::Space::Local) refuse("a pointer that is kept in memory");
  Part& part = *part_at(*object, address, 8);
  if (part.kind != Part::Kind::Pointer) refuse("a number that is used as a pointer");
  return part;
}

Address Translator::load_pointer(Part& part) {
  require_set(part, literal(Type::I32, 0));
  if (!part.written && !part.starts_unset) return part.initial.address;
  Address address{part.bases};
  if (part.bases.size() > 1) address.selector = variable(Type::I32, part.base_name);
  if (part.unit != 0) address.terms.push_back({variable(Type::I64, part.name), part.unit});
  return address;
}

void Translator::admit(Part& part, const Address& address) {
  learn(part.unit, std::gcd(part.unit, granularity(address)));
  for (Object* base : address.bases) {
    if (std::ranges::count(part.bases, base) > 0) continue;
    part.bases.push_back(base);
    repeat_ = true;
  }
  for (Object* base : part.bases) {
    if (base != nullptr && base->parts.size() > 1 && part.unit != 0) merge(*base);
  }
}

Scalar Translator::selector_of(const Address& address) {
  if (address.bases.size() > 1) return address.selector;
  return literal(Type::I32, address.bases.empty() || address.bases[0] == nullptr ? 0 : address.bases[0]->number);
}

void Translator::store_pointer(Part& part, const Address& address) {
  admit(part, address);
  const Scalar selector = part.bases.size() > 1 ? pin(selector_of(address)) : Scalar{};
  if (part.unit != 0) emit(fmt::format("{} = {};", part.name, convert(offset_in(address, part.unit), Type::I64).code));
  if (part.bases.size() > 1) emit(fmt::format("{} = {};", part.base_name, selector.code));
  note_set(part, literal(Type::I32, 0));
}

// A pointer parameter may be null, unless the contract gives it extents.
Scalar Translator::is_null(const Address& address) {
  Scalar result = literal(Type::Bool, address.bases.empty() ? 1 : 0);
  for (Object* base : address.bases) {
    Scalar is_it = binary("==", selector_of(address), literal(Type::I32, base == nullptr ? 0 : base->number));
    if (base != nullptr) {
      if (!base->is_parameter || contract_.buffers.contains(base->name)) continue;
      if (base->null_name.empty()) base->null_name = lasting_name(base->name + "_is_null");
      Scalar passed_null = variable(Type::Bool, base->null_name);
      passed_null.stable = passed_null.contractual = true;
      is_it = binary("&&", is_it, passed_null);
    }
    result = binary("||", result, is_it);
  }
  return result;
}

Value Translator::load_leaf(const Address& address, const Leaf& leaf) {
  return leaf.number ? Value::of(load_number(address, *leaf.number))
                     : Value::pointer(leaf.type.pointee(), load_pointer(pointer_part(address)));
}

Value Translator::load(const Value& place) {
  const std::vector<Leaf> leaves = leaves_of(place.type);
  std::vector<Value> values;
  if (is_vector_access(place, leaves)) {
    Part& part = place.address.bases[0]->parts[0];
    const int64_t cell = ir::bytes(part.cell);
    const std::string vector = fresh("v");
    emit(fmt::format("let {} = {};", vector, cell_text(part, place.address, place.type.size() / cell)));
    for (const Leaf& leaf : leaves) {
      std::vector<Scalar> cells;
      for (int64_t byte = leaf.offset; byte < leaf.offset + leaf.bytes(); byte += cell) {
        cells.push_back(renamed(variable(part.cell, ""), fmt::format("{}[{}]", vector, byte / cell)));
      }
      values.push_back(Value::of(assemble(*leaf.number, cells)));
    }
  } else {
    const Address address = leaves.size() > 1 ? pin(place).address : place.address;
    for (const Leaf& leaf : leaves) values.push_back(load_leaf(advanced(address, leaf.offset), leaf));
  }
  return place.type.is_record() || place.type.is_array() ? Value::aggregate(place.type, values) : values.at(0);
}

void Translator::store(const Value& place, const Value& value) {
  if (place.kind != Value::Kind::Place) refuse("an assignment to this kind of expression");
  const std::vector<Leaf> leaves = leaves_of(place.type);
  const bool is_many = leaves.size() > 1;
  const std::vector<Value> values =
      value.kind == Value::Kind::Aggregate ? (is_many ? pin(value) : value).leaves : std::vector{value};
  if (values.size() != leaves.size()) refuse(fmt::format("this assignment of `{}`", place.type.spelling()));
  const auto is_unset = [](const Value& leaf) { return leaf.kind == Value::Kind::Nothing; };
  if (std::ranges::any_of(values, is_unset)) refuse("a copy of a value that is not set");
  if (is_vector_access(place, leaves)) {
    Part& part = place.address.bases[0]->parts[0];
    const int64_t width = place.type.size() / ir::bytes(part.cell);
    const std::string vector = fresh("v");
    emit(fmt::format("var {}: {}[{}] = {};", vector, name(part.cell), width, literal(part.cell, 0).code));
    int64_t lane = 0;
    for (const Value& leaf : values) {
      const Scalar whole = ir::bytes(leaf.number.type) > ir::bytes(part.cell) ? bind(leaf.number, "t") : leaf.number;
      for (const Scalar& cell : dissect(whole, part.cell)) emit(fmt::format("{}[{}] = {};", vector, lane++, cell.code));
    }
    emit(fmt::format("{} = {};", cell_text(part, place.address, width), vector));
    return learn(part.written, true);
  }
  const Address address = is_many ? pin(place).address : place.address;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Address at = advanced(address, leaves[i].offset);
    if (leaves[i].number) {
      store_number(at, convert(number_of(values[i]), *leaves[i].number));
    } else {
      store_pointer(pointer_part(at), values[i].address);
    }
  }
}

Scalar Translator::atomic(const std::string& function, const Value& pointer, const std::vector<Scalar>& operands) {
  const Type type = operands.at(0).type;
  const bool is_single = pointer.address.bases.size() == 1 && pointer.address.bases[0] != nullptr;
  const std::string result = fresh("old");
  Type result_type = type;
  if (!is_single) emit(fmt::format("var {}: {} = {};", result, name(type), literal(type, 0).code));
  require_aligned(pointer.address, ir::bytes(type));
  for_each_base(pointer.address, [&](Object& base, const Address& at) {
    if (base.space == Object::Space::Local) refuse("an atomic operation on a local variable");
    Part& part = base.parts[0];
    choose_cell(part, type);
    const bool is_as_wide = ir::bytes(part.cell) == ir::bytes(type);
    if (is_as_wide && !part.atomic) learn(part.cell, type);
    const bool ignores_sign =
        function != "atomic_min" && function != "atomic_max" && !is_float(type) && !is_float(part.cell);
    if (part.cell != type && !(is_as_wide && ignores_sign)) {
      refuse(fmt::format("an atomic operation on `{}`, which is also used as {}", base.name, name(part.cell)));
    }
    part.atomic = true;
    learn(part.written, true);
    std::string text = fmt::format("{}({}", function, cell_text(part, at));
    for (const Scalar& operand : operands) text += ", " + reinterpret(operand, part.cell).code;
    Scalar old = variable(part.cell, text + ")");
    if (is_single) result_type = part.cell;
    emit(is_single ? fmt::format("let {} = {};", result, old.code)
                   : fmt::format("{} = {};", result, reinterpret(old, type).code));
  });
  return reinterpret(renamed(variable(result_type, result), result), type);
}

}  // namespace kv::cuda_import
