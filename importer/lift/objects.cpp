#include "importer/lift/objects.hpp"

#include <numeric>

#include "importer/lift/writer.hpp"

#include "importer/support/llvm_ir.hpp"

namespace kv::importer {

Forms Forms::of(const llvm::Type& pointer) {
  const bool is_generic = llvm::is_contained({kGenericSpace, kGlobalSpace}, pointer.getPointerAddressSpace());
  return {is_generic, !is_generic};
}

bool Footprint::may_overlap(const Footprint& other) const {
  if (end <= other.begin || other.end <= begin) return false;
  const int64_t period = std::gcd(stride, other.stride), distance = other.offset - offset;
  if (period == 0) return distance < bytes && -distance < other.bytes;
  const int64_t ahead = (distance % period + period) % period;
  return ahead < bytes || period - ahead < other.bytes;
}

Facts::Facts() : objects_(2) { objects_[kUntracked].leader = kUntracked; }

ObjectId Facts::find_or_add(const void* key, Object object) {
  const auto [entry, is_new] = ids_.try_emplace({object.kind, key}, count());
  if (!is_new) return entry->second;
  object.leader = entry->second;
  if (object.bytes > 0) object.cell_bytes = std::gcd(object.cell_bytes, object.bytes);
  // A contract counts a buffer's elements, so its cells are no wider. Other arrays of bytes are mostly just room.
  const std::optional<ir::Type> declared = uniform_type(object.variable.type);
  if (declared && (object.is_buffer() || ir::bytes(*declared) > 1) && object.kind != Object::Kind::DynamicShared) {
    object.cell_bytes = std::gcd(object.cell_bytes, ir::bytes(*declared));
    object.preferred = declared == ir::Type::Bool ? ir::Type::U8 : declared;
  }
  objects_.push_back(std::move(object));
  return entry->second;
}

ObjectId Facts::part_of(ObjectId whole, const Stretch& stretch, bool is_mbarrier) {
  const Object& outer = objects_[whole];
  const std::string& name = outer.variable.name;
  const bool is_all = stretch.end - stretch.begin == outer.bytes;
  return find_or_add(&*parts_.emplace(whole, stretch.begin, stretch.end, is_mbarrier).first,
                     {.kind = Object::Kind::Part,
                      .variable = {!stretch.name.empty() ? stretch.name
                                   : is_all              ? name
                                                         : name + "_from_" + std::to_string(stretch.begin)},
                      .bytes = stretch.end - stretch.begin,
                      .span = outer.span,
                      .cell_bytes = std::gcd(stretch.begin, 8),
                      .whole = whole,
                      .start = stretch.begin,
                      .is_mbarrier = is_mbarrier});
}

Object& Facts::leader(ObjectId id) {
  while (objects_[id].leader != id) id = objects_[id].leader;
  return objects_[id];
}

void Facts::limit_cells(ObjectId id, int64_t bytes) {
  learn(leader(id).cell_bytes, std::gcd(leader(id).cell_bytes, bytes));
}

void Facts::prefer_type(ObjectId id, ir::Type type) {
  Object& cells = leader(id);
  const bool is_settled = cells.preferred && ir::bytes(*cells.preferred) == cells.cell_bytes;
  if (!is_settled && ir::bytes(type) == cells.cell_bytes && type != ir::Type::Bool) {
    learn(cells.preferred, std::optional(type));
  }
}

void Facts::demand_type(ObjectId id, ir::Type type) {
  limit_cells(id, ir::bytes(type));
  Object& cells = leader(id);
  const bool is_settled = cells.demanded && ir::bytes(*cells.demanded) == cells.cell_bytes;
  if (!is_settled && ir::bytes(type) == cells.cell_bytes) learn(cells.demanded, std::optional(type));
}

void Facts::share_cells(ObjectId a, ObjectId b) {
  Object& other = leader(b);
  if (&other == &leader(a)) return;
  learn(other.leader, leader(a).leader);
  limit_cells(a, other.cell_bytes);
  if (other.demanded) demand_type(a, *other.demanded);
  if (other.preferred) prefer_type(a, *other.preferred);
}

ir::Type Facts::cell_type(ObjectId id) {
  const Object& cells = leader(id);
  for (const std::optional<ir::Type>& type : {cells.demanded, cells.preferred}) {
    if (type && ir::bytes(*type) == cells.cell_bytes) return *type;
  }
  return integer_type(cells.cell_bytes, false);
}

}  // namespace kv::importer
