// In a pipeline, an object in shared memory is cut into slots: its mbarriers always, and its data if each access is
// confined to a part. Otherwise the data keeps its one slot, in which the mbarriers leave holes.
#include <numeric>

#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

const Stretch& stretch_at(const std::vector<Stretch>& parts, int64_t byte) {
  return *llvm::find_if(parts, [&](const Stretch& each) { return each.holds(byte); });
}

}  // namespace

// What an access of so many bytes may not leave. 0 stands for any number of them.
std::optional<Stretch> Lifter::confinement(ObjectId id, const Address& address, int64_t bytes) {
  Stretch stretch = address.member;
  const auto is_subscript = [](const Address::Term& term) { return term.extent > 0 && term.scale > 0; };
  if (stretch.is_empty() && bytes > 0 && llvm::all_of(address.terms, is_subscript)) {
    stretch = {address.constant, address.constant + bytes};
    for (const Address::Term& term : address.terms) stretch.end += (term.extent - 1) * term.scale;
  }
  const int64_t room = facts_[id].bytes < 0 ? request_.target.shared_bytes : facts_[id].bytes;
  return stretch.is_empty() || stretch.begin < 0 || stretch.end > room ? std::nullopt : std::optional(stretch);
}

ObjectId Lifter::data_part(ObjectId id, const Address& address) {
  if (!prepared_.is_pipelined() || !facts_[id].is_shared()) return id;
  Partition& partition = facts_[id].partition;
  const bool is_plain = llvm::isa<llvm::LoadInst, llvm::StoreInst>(current_);
  const std::optional<Stretch> stretch =
      confinement(id, address, is_plain ? value_bytes(llvm::getLoadStoreType(current_)) : 0);
  if (stretch) {
    facts_.learn_member(partition.data.confined, *stretch);
  } else {
    facts_.learn(partition.has_loose_data, true);
    if (address.absorbed) facts_.learn_member(partition.data.anchors, *address.absorbed + address.constant);
  }
  if (!stretch || !partition.is_split()) return id;
  const Stretch part = stretch_at(partition.data_parts(), stretch->begin);
  check_dynamic_bytes(id, out_.wide(part.end));
  return facts_.part_of(id, part, false);
}

ir::Place Lifter::mbarrier(const llvm::Value* operand) {
  need_hopper("an mbarrier");
  const Address address = operand_address(operand);
  const ObjectId id = *address.targets.begin();
  if (address.targets.size() > 1) refuse("an mbarrier that may lie in one of several variables");
  Object& whole = facts_[id];
  if (!whole.is_shared()) refuse("an mbarrier that is not in shared memory");
  Partition& partition = whole.partition;
  int64_t first = address.absorbed ? *address.absorbed + address.constant : 0;
  if (const std::optional<Stretch> stretch = confinement(id, address, 8)) {
    facts_.learn_member(partition.mbarriers.confined, *stretch);
    first = stretch->begin;
  } else {
    const int64_t room = whole.bytes < 0 ? request_.target.shared_bytes : whole.bytes;
    first = std::max<int64_t>(0, std::min(first, room - 8));
    facts_.learn_member(partition.mbarriers.anchors, first);
  }
  const Stretch stretch = stretch_at(partition.mbarrier_parts(whole.bytes), first);
  if (partition.has_data_in(stretch)) refuse("an mbarrier that is not at a fixed place, apart from all data");
  if (stretch.begin % 8 != 0 || stretch.end % 8 != 0) refuse("an mbarrier that is not aligned to 8 bytes");
  facts_.learn(whole.shape, {});
  check_dynamic_bytes(id, out_.binary(ir::Op::Add, offset(address), out_.wide(8)));
  const ObjectId part = facts_.part_of(id, stretch, true);
  std::vector<Expr> cell = indices({part, address, 8, 8});
  return out_.place(symbol_of(part), std::move(cell));
}

void Lifter::check_dynamic_bytes(ObjectId whole, const Expr& end) {
  if (facts_[whole].kind != Object::Kind::DynamicShared) return;
  symbol_of(whole);
  const Expr bytes = placeholder(lifted::Origin::Kind::DynamicBytes, {}, "dynamic_shared_bytes");
  demand_bounds(out_.binary(ir::Op::LessEqual, end, bytes), facts_[whole].variable.name,
                "the dynamic shared memory ends before this part of it does");
}

bool Lifter::has_holes(ObjectId id) {
  const Partition::Uses& mbarriers = facts_[id].partition.mbarriers;
  return !mbarriers.confined.empty() || !mbarriers.anchors.empty();
}

void Lifter::avoid_mbarriers(ObjectId id, const Expr& first, const Expr& bytes) {
  using ir::Op;
  if (!has_holes(id)) return;
  const Expr end = out_.binary(Op::Add, first, bytes);
  for (const Stretch& hole : facts_[id].partition.mbarrier_parts(facts_[id].bytes)) {
    demand_bounds(out_.binary(Op::Or, out_.binary(Op::LessEqual, end, out_.wide(hole.begin)),
                              out_.binary(Op::GreaterEqual, first, out_.wide(hole.end))),
                  facts_[id].variable.name, "this access reaches the mbarriers in `" + facts_[id].variable.name + "`");
  }
}

void Lifter::demand_bounds(const Expr& condition, const std::string& array, std::string fault) {
  if (rewrite::is_constant(condition, 1) || !request_.checks(Property::Bounds)) return;
  remark(Property::Bounds, std::move(fault));
  check_bounds(array, 1, out_.make(ir::Op::Select, Type::I64, condition, out_.wide(0), out_.wide(-1)));
}

void Lifter::describe_slot(ObjectId id, ir::Symbol& slot, lifted::Origin& origin) {
  const Object &object = facts_[id], &whole = object.kind == Object::Kind::Part ? facts_[object.whole] : object;
  slot.is_mbarrier = object.is_mbarrier;
  origin.alignment = std::gcd(certain_alignment(whole), object.start);
  origin.is_split = object.partition.is_split();
  if (&whole != &object && whole.kind == Object::Kind::DynamicShared) origin.kind = lifted::Origin::Kind::DynamicPart;
}

}  // namespace kv::importer
