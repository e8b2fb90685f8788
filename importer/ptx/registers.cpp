#include "importer/ptx/registers.hpp"

#include <llvm/ADT/StringExtras.h>

#include <set>

#include "importer/ptx/syntax.hpp"

namespace kv::importer::ptx {
namespace {

unsigned bits_of(const Value& value) {
  return value.getType()->isPointerTy() ? 64 : value.getType()->getPrimitiveSizeInBits().getFixedValue();
}

void refuse_overlap(const std::set<unsigned>& read, const std::set<unsigned>& written) {
  if (llvm::any_of(read, [&](unsigned width) { return written.contains(width); }))
    throw Refusal{"an `asm` statement that reads an input after it writes an output with no `&` in its constraint"};
}

}  // namespace

void Registers::end_instruction() {
  refuse_overlap(read_.now, written_.earlier);
  for (Widths* each : {&read_, &written_}) each->earlier.merge(std::exchange(each->now, {}));
}

void Registers::jump_back() const { refuse_overlap(read_.earlier, written_.earlier); }

void Registers::declare(const std::string& name, llvm::Type* type, Value* first) {
  llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
  all_[name].cell = new llvm::AllocaInst(type, 0, "", entry.begin());
  // Promotion would give a register that is never set whatever value suits it.
  write(name, first != nullptr ? b_.as(first, type) : b_.arbitrary(type));
}

Value* Registers::read(const std::string& name) {
  const auto found = all_.find(name);
  if (found == all_.end()) return special(name);
  const Register& held = found->second;
  if (held.cell == nullptr) read_.now.insert(bits_of(*held.known));
  if (held.cell == nullptr || held.block == b_.GetInsertBlock()) return held.known;
  return b_.CreateLoad(held.cell->getAllocatedType(), held.cell);
}

llvm::Type* Registers::type_of_target(const std::string& name) {
  const auto found = all_.find(name);
  if (found == all_.end()) throw Refusal{"the PTX name `" + name + "`, which its `asm` statement does not declare"};
  if (found->second.cell == nullptr) throw Refusal{"PTX that writes an input of its `asm` statement"};
  return found->second.cell->getAllocatedType();
}

void Registers::write(const std::string& name, Value* value) {
  Register& held = all_.at(name);
  if (held.may_be_an_input) written_.now.insert(bits_of(*value));
  b_.CreateStore(value, held.cell);
  held.known = value;
  held.block = b_.GetInsertBlock();
}

Value* Registers::special(const std::string& name) {
  static const std::map<llvm::StringRef, ir::Op> kCoordinates = {{"%tid", ir::Op::ThreadIdx},
                                                                 {"%ntid", ir::Op::BlockDim},
                                                                 {"%ctaid", ir::Op::BlockIdx},
                                                                 {"%nctaid", ir::Op::GridDim}};
  const auto [stem, axis] = llvm::StringRef(name).split('.');
  if (kCoordinates.contains(stem) && (axis == "x" || axis == "y" || axis == "z"))
    return b_.coordinate(kCoordinates.at(stem), axis[0] - 'x');
  const auto extent = [&](int along) { return b_.primitive(Primitive::ClusterExtent, b_.getInt32Ty(), b_.tag(along)); };
  const auto in_cluster = [&](int along) {
    return b_.CreateSRem(b_.coordinate(ir::Op::BlockIdx, along), extent(along));
  };
  if (axis == "x" || axis == "y" || axis == "z") {
    const int along = axis[0] - 'x';
    if (stem == "%cluster_nctaid") return extent(along);
    if (stem == "%cluster_ctaid") return in_cluster(along);
    if (stem == "%clusterid" || stem == "%nclusterid")
      return b_.CreateSDiv(b_.coordinate(stem == "%clusterid" ? ir::Op::BlockIdx : ir::Op::GridDim, along),
                           extent(along));
  }
  if (name == "%cluster_nctarank") return b_.CreateNSWMul(b_.CreateNSWMul(extent(0), extent(1)), extent(2));
  if (name == "%cluster_ctarank") {
    Value* rank = in_cluster(2);
    for (const int along : {1, 0}) rank = b_.CreateNSWAdd(b_.CreateNSWMul(rank, extent(along)), in_cluster(along));
    return rank;
  }
  if (name == "%laneid") return b_.lane();

  // The bits of the lanes from `lane + offset` up.
  const auto from = [&](int offset) { return b_.CreateShl(b_.getInt32(~0U << offset), b_.lane()); };
  if (name == "%lanemask_eq") return b_.CreateShl(b_.getInt32(1), b_.lane());
  if (name == "%lanemask_ge") return from(0);
  if (name == "%lanemask_gt") return from(1);
  if (name == "%lanemask_lt") return b_.CreateNot(from(0));
  if (name == "%lanemask_le") return b_.CreateNot(from(1));

  // %warpid is where the warp runs at the moment, and not its number in the block.
  static const std::set<llvm::StringRef> kUnknown = {"%clock",
                                                     "%clock_hi",
                                                     "%globaltimer_lo",
                                                     "%globaltimer_hi",
                                                     "%smid",
                                                     "%nsmid",
                                                     "%warpid",
                                                     "%nwarpid",
                                                     "%envreg",
                                                     "%pm",
                                                     "%dynamic_smem_size",
                                                     "%total_smem_size",
                                                     "%aggr_smem_size",
                                                     "%reserved_smem_offset_",
                                                     "%reserved_smem_offset_begin",
                                                     "%reserved_smem_offset_end",
                                                     "%reserved_smem_offset_cap"};
  if (name == "%clock64" || name == "%globaltimer" || name == "%gridid") return b_.arbitrary(b_.getInt64Ty());
  if (kUnknown.contains(llvm::StringRef(name).rtrim("0123456789"))) return b_.arbitrary(b_.getInt32Ty());
  if (name.starts_with('%')) throw Refusal{"the PTX register `" + name + "`"};
  throw Refusal{"the PTX name `" + name + "`, which its `asm` statement does not declare"};
}

}  // namespace kv::importer::ptx
