#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

using llvm::Instruction;

bool is_number(const llvm::Value* value) {
  return llvm::isa<llvm::ConstantInt, llvm::ConstantFP>(value) && !value->getType()->isVectorTy();
}

bool can_fault(const Instruction& each) {
  if (each.isIntDivRem() || each.isShift()) {
    const auto* right = llvm::dyn_cast<llvm::ConstantInt>(each.getOperand(1));
    if (right == nullptr) return true;
    return each.isShift() ? right->getValue().uge(right->getBitWidth()) : right->isZero() || right->isMinusOne();
  }
  return llvm::isa<llvm::BinaryOperator>(each) && llvm::isa<llvm::OverflowingBinaryOperator>(each) &&
         each.hasNoSignedWrap();
}

bool overflows(const Instruction& each) {
  if (!llvm::isa<llvm::BinaryOperator>(each) || !llvm::isa<llvm::OverflowingBinaryOperator>(each) ||
      !each.hasNoSignedWrap()) {
    return false;
  }
  const llvm::APInt& a = llvm::cast<llvm::ConstantInt>(each.getOperand(0))->getValue();
  const llvm::APInt& b = llvm::cast<llvm::ConstantInt>(each.getOperand(1))->getValue();
  bool does = true;
  if (each.getOpcode() == Instruction::Add) (void)a.sadd_ov(b, does);
  if (each.getOpcode() == Instruction::Sub) (void)a.ssub_ov(b, does);
  if (each.getOpcode() == Instruction::Mul) (void)a.smul_ov(b, does);
  return does;
}

std::optional<llvm::APInt> bits_of(const llvm::Value* value) {
  if (!is_number(value)) return std::nullopt;
  const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value);
  return (real != nullptr ? real->getValue().bitcastToAPInt() : llvm::cast<llvm::ConstantInt>(value)->getValue())
      .zext(8 * value_bytes(value->getType()));
}

llvm::Value* from_bits(const llvm::APInt& bits, llvm::Type* type) {
  if (type->isFloatingPointTy()) return llvm::ConstantFP::get(type, llvm::APFloat(type->getFltSemantics(), bits));
  if (type->isPointerTy() && bits.isZero()) return llvm::Constant::getNullValue(type);
  return type->isIntegerTy() ? llvm::ConstantInt::get(type, bits.trunc(type->getIntegerBitWidth())) : nullptr;
}

int64_t constant_operand(const Instruction& each, unsigned position) {
  return llvm::cast<llvm::ConstantInt>(each.getOperand(position))->getSExtValue();
}

// The value that already is these bytes of `whole`, if there is one.
llvm::Value* known_part(llvm::Value* whole, int64_t byte, llvm::Type* type) {
  const int64_t bytes = value_bytes(type);
  for (;;) {
    if (byte == 0 && whole->getType() == type) return whole;
    if (const std::optional<llvm::APInt> bits = bits_of(whole); bits && bytes > 0) {
      return from_bits(bits->extractBits(8 * bytes, 8 * byte), type);
    }
    auto* source = llvm::dyn_cast<Instruction>(whole);
    if (source == nullptr) return nullptr;
    if (primitive_of(source) == Primitive::Slice) {
      byte += constant_operand(*source, 1);
      whole = source->getOperand(0);
    } else if (const auto* extraction = llvm::dyn_cast<llvm::ExtractValueInst>(source)) {
      whole = source->getOperand(0);
      byte += value_offset(whole->getType(), extraction->getIndices());
    } else if (primitive_of(source) == Primitive::Join) {
      whole = nullptr;
      for (llvm::Value* part : llvm::cast<llvm::CallInst>(source)->args()) {
        if (byte >= 0 && byte + bytes <= value_bytes(part->getType())) whole = part;
        if (whole != nullptr) break;
        byte -= value_bytes(part->getType());
      }
      if (whole == nullptr) return nullptr;
    } else if (const auto* insertion = llvm::dyn_cast<llvm::InsertValueInst>(source)) {
      const int64_t begin = value_offset(source->getType(), insertion->getIndices());
      const int64_t end = begin + value_bytes(source->getOperand(1)->getType());
      const bool is_inside = begin <= byte && byte + bytes <= end;
      if (!is_inside && byte < end && begin < byte + bytes) return nullptr;
      whole = source->getOperand(is_inside ? 1 : 0);
      byte -= is_inside ? begin : 0;
    } else {
      return nullptr;
    }
  }
}

llvm::Value* joined(llvm::CallInst& join) {
  if (join.arg_size() == 1) return known_part(join.getArgOperand(0), 0, join.getType());
  if (join.arg_size() == 0 || !llvm::all_of(join.args(), is_number)) return nullptr;
  llvm::APInt bits(8 * value_bytes(join.getType()), 0);
  unsigned done = 0;
  for (const llvm::Value* part : join.args()) {
    const llvm::APInt added = bits_of(part).value_or(llvm::APInt());
    bits.insertBits(added, std::exchange(done, done + added.getBitWidth()));
  }
  return from_bits(bits, join.getType());
}

// The pointers that a kernel is given are to global memory.
std::optional<unsigned> space_of(const llvm::Value* pointer, bool counts_parameters_as_local = false) {
  while (llvm::isa<llvm::PtrToIntOperator>(pointer)) pointer = llvm::cast<llvm::User>(pointer)->getOperand(0);
  if (!pointer->getType()->isPointerTy()) return std::nullopt;
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
  std::optional<unsigned> common;
  for (const llvm::Value* object : objects) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
    unsigned space = variable != nullptr ? space_under_nvcc(*variable).value_or(kGenericSpace) : kGenericSpace;
    const auto* local = llvm::dyn_cast<llvm::AllocaInst>(object);
    if (local != nullptr && (counts_parameters_as_local || !has_mark(*local, Mark::GridConstant))) space = kLocalSpace;
    if (primitive_of(object) == Primitive::Argument) space = kGlobalSpace;
    if (space == kGenericSpace || common.value_or(space) != space) return std::nullopt;
    common = space;
  }
  return common;
}

llvm::Value* loaded_coordinates(llvm::LoadInst& load, const llvm::GlobalVariable& variable, int64_t byte) {
  const int64_t end = byte + value_bytes(load.getType());
  if (byte < 0 || byte % 4 != 0 || end % 4 != 0 || end > 12 || load.isAtomic()) return nullptr;
  llvm::IRBuilder<> builder(&load);
  std::vector<llvm::Value*> axes;
  for (; byte < end; byte += 4) {
    const auto which = static_cast<unsigned>(coordinate_of(variable).value_or(ir::Op::ThreadIdx));
    axes.push_back(call(builder, Primitive::Coordinate, builder.getInt32Ty(),
                        {builder.getInt32(which), builder.getInt32(byte / 4)}));
  }
  return load.getType() == axes[0]->getType() ? axes[0] : call(builder, Primitive::Join, load.getType(), axes);
}

llvm::Value* loaded_constant(llvm::LoadInst& load) {
  const llvm::DataLayout& layout = load.getDataLayout();
  llvm::APInt offset(layout.getIndexTypeSizeInBits(load.getPointerOperandType()), 0);
  auto* table = llvm::dyn_cast<llvm::GlobalVariable>(
      load.getPointerOperand()->stripAndAccumulateConstantOffsets(layout, offset, true));
  if (table != nullptr && coordinate_of(*table)) return loaded_coordinates(load, *table, offset.getSExtValue());
  if (table == nullptr || !has_fixed_contents(*table) || offset.isNegative() ||
      (load.getPointerAddressSpace() == kGlobalSpace && space_under_nvcc(*table) != kGlobalSpace) ||
      !llvm::isAligned(load.getAlign(), offset.getZExtValue()) ||
      offset.getZExtValue() + value_bytes(load.getType()) > layout.getTypeAllocSize(table->getValueType())) {
    return nullptr;
  }
  llvm::Constant* value = llvm::ConstantFoldLoadFromConst(table->getInitializer(), load.getType(), offset, layout);
  return value == nullptr || llvm::isa<llvm::UndefValue>(value) ? nullptr : value;
}

// A bool is kept in a byte.
llvm::Value* unwidened(Instruction& each) {
  auto* wide = llvm::dyn_cast<llvm::ZExtInst>(each.getOperand(0));
  if (wide == nullptr || wide->getSrcTy() != each.getType()) return nullptr;
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&each);
  const auto* zero = test != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(each.getOperand(1)) : nullptr;
  const bool undoes = test == nullptr || (test->getPredicate() == llvm::CmpInst::ICMP_NE && zero && zero->isZero());
  return undoes ? wide->getOperand(0) : nullptr;
}

llvm::Value* folded(Instruction& each) {
  if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&each)) {
    return phi->getNumIncomingValues() > 0 ? phi->hasConstantValue() : nullptr;
  }
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&each)) return loaded_constant(*load);
  if (llvm::isa<llvm::ExtractValueInst>(each)) {
    return known_part(
        each.getOperand(0),
        value_offset(each.getOperand(0)->getType(), llvm::cast<llvm::ExtractValueInst>(each).getIndices()),
        each.getType());
  }
  const std::optional<Primitive> primitive = primitive_of(&each);
  if (primitive == Primitive::Slice) return known_part(each.getOperand(0), constant_operand(each, 1), each.getType());
  if (primitive == Primitive::Join) return joined(llvm::cast<llvm::CallInst>(each));
  if (primitive == Primitive::InSpace) {
    const std::optional<unsigned> space = space_of(each.getOperand(0));
    const int64_t asked =
        constant_operand(each, 1) == kClusterSpace ? int64_t{kSharedSpace} : constant_operand(each, 1);
    return space ? llvm::ConstantInt::getBool(each.getContext(), *space == asked) : nullptr;
  }
  const auto is_local = [&](unsigned position) { return space_of(each.getOperand(position), true) == kLocalSpace; };
  // These would keep a local from being split.
  if ((primitive == Primitive::InForm && is_local(0) && constant_operand(each, 1) == 0) ||
      (primitive == Primitive::Exclusive && is_local(0)))
    return llvm::ConstantInt::getTrue(each.getContext());
  if (llvm::isa<llvm::SelectInst>(each) && is_number(each.getOperand(0))) {
    return each.getOperand(constant_operand(each, 0) != 0 ? 1 : 2);
  }
  if (llvm::isa<llvm::TruncInst, llvm::ICmpInst>(each)) {
    if (llvm::Value* narrow = unwidened(each)) return narrow;
  }
  if (!llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst>(each)) return nullptr;
  const auto is_plain = [](const llvm::Value* operand) {
    return is_number(operand) || llvm::isa<llvm::ConstantPointerNull, llvm::Function>(operand);
  };
  // The compiler may fuse a product into a sum, so its value is not known.
  if (each.getOpcode() == Instruction::FMul) return nullptr;
  if (llvm::isa<llvm::FPMathOperator>(each) && each.hasApproxFunc()) return nullptr;
  if (!llvm::all_of(each.operand_values(), is_plain) || overflows(each)) return nullptr;
  llvm::Constant* value = llvm::ConstantFoldInstruction(&each, each.getDataLayout());
  if (value == nullptr || !is_plain(value)) return nullptr;
  // The bits of a NaN that arithmetic gives are the GPU's choice.
  return value->isNaN() && each.isBinaryOp() ? nullptr : value;
}

}  // namespace

bool is_removable(const Instruction& each) {
  if (const std::optional<Primitive> primitive = primitive_of(&each)) {
    return llvm::is_contained(
        {Primitive::Coordinate, Primitive::Arbitrary, Primitive::Math, Primitive::InSpace, Primitive::InForm,
         Primitive::Join, Primitive::Slice, Primitive::Argument, Primitive::Unset, Primitive::ClusterExtent},
        *primitive);
  }
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst, llvm::GetElementPtrInst,
                   llvm::SelectInst, llvm::PHINode, llvm::ExtractValueInst, llvm::InsertValueInst>(each) &&
         !can_fault(each);
}

bool fold(llvm::Function& function) {
  bool has_changed = llvm::EliminateUnreachableBlocks(function, nullptr, true);
  for (llvm::BasicBlock& block : function) {
    for (Instruction& each : llvm::make_early_inc_range(block)) {
      llvm::Value* value = folded(each);
      if (value == nullptr || value == &each) continue;
      each.replaceAllUsesWith(value);
      each.eraseFromParent();
      has_changed = true;
    }
    const Instruction* end = block.getTerminator();
    // On anything but a constant, LLVM would also drop a `default` that is unreachable.
    if (end->getNumSuccessors() > 1 && is_number(end->getOperand(0))) {
      has_changed = llvm::ConstantFoldTerminator(&block) || has_changed;
    }
  }
  has_changed = llvm::EliminateUnreachableBlocks(function, nullptr, true) || has_changed;
  // Only neighbours merge, since their order tells which blocks the source has inside a loop.
  for (llvm::BasicBlock& block : llvm::make_early_inc_range(function)) {
    if (block.getPrevNode() != nullptr && block.getSinglePredecessor() == block.getPrevNode() && block.phis().empty()) {
      llvm::MergeBlockIntoPredecessor(&block);
    }
  }
  return erase_unneeded(function, std::not_fn(is_removable)) || has_changed;
}

}  // namespace kv::importer
