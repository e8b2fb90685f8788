#include "importer/ptx/builder.hpp"

#include <llvm/ADT/APSInt.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace kv::importer::ptx {

llvm::Constant* number(const Value* like, int64_t value) {
  return llvm::ConstantInt::get(like->getType(), llvm::APInt(64, value, true).sextOrTrunc(width_of(like)));
}

llvm::Constant* real(const Value* like, double value) { return llvm::ConstantFP::get(like->getType(), value); }

llvm::Constant* canonical_nan(const Value* like) {
  const llvm::APFloat nan(like->getType()->getFltSemantics(), llvm::APInt::getSignedMaxValue(width_of(like)));
  return llvm::ConstantFP::get(like->getType(), nan);
}

Builder::Builder(llvm::Instruction& replaced)
    : IRBuilder(replaced.getContext(), llvm::TargetFolder(replaced.getDataLayout())) {
  SetInsertPoint(&replaced);
  if (const auto* site = llvm::dyn_cast<llvm::CallInst>(&replaced)) {
    llvm::copy_if(site->args(), std::back_inserter(inputs_),
                  [](const Value* each) { return !each->getType()->isPointerTy(); });
  }
}

Value* Builder::primitive(Primitive which, llvm::Type* result, llvm::ArrayRef<Value*> operands) {
  return call(*this, which, result, operands);
}

Value* Builder::math(std::string_view function, llvm::ArrayRef<Value*> operands) {
  using Signature = ir::MathFunction::Signature;
  const auto& all = ir::math_functions();
  const size_t index = std::ranges::find(all, function, &ir::MathFunction::name) - all.begin();
  const Signature signature = all.at(index).signature;
  Values arguments = {tag(index)};
  llvm::append_range(arguments, operands);
  if (signature == Signature::Float) return primitive(Primitive::Math, operands[0]->getType(), arguments);
  return primitive(Primitive::Math, getIntNTy(signature == Signature::Predicate ? 1 : 32), arguments);
}

Value* Builder::approximate(llvm::Instruction::BinaryOps kind, Value* a, Value* b) {
  llvm::Instruction* result = Insert(llvm::BinaryOperator::Create(kind, a, b));
  result->setHasApproxFunc(true);
  return result;
}

Value* Builder::coordinate(ir::Op which, int axis) {
  return primitive(Primitive::Coordinate, getInt32Ty(), {tag(which), tag(axis)});
}

Value* Builder::lane() {
  Value* rank = coordinate(ir::Op::ThreadIdx, 2);
  for (const int axis : {1, 0}) {
    rank = CreateNSWMul(rank, coordinate(ir::Op::BlockDim, axis));
    rank = CreateNSWAdd(rank, coordinate(ir::Op::ThreadIdx, axis));
  }
  return CreateSRem(rank, getInt32(ir::kWarpSize));
}

Value* Builder::shuffle(ir::Mode mode, Value* value, Value* operand, int64_t width, Value* mask) {
  return primitive(Primitive::Shuffle, value->getType(), {tag(mode), value, operand, tag(width), mask});
}

Value* Builder::as(Value* value, llvm::Type* type, bool is_signed) {
  if (value->getType() == type) return value;
  if (value->getType()->isPointerTy()) {
    if (type->isPointerTy()) return CreateAddrSpaceCast(value, type);
    value = CreatePtrToInt(value, getInt64Ty());
  }
  if (type->isPointerTy()) return CreateIntToPtr(as(value, getInt64Ty()), type);
  const unsigned width = type->getPrimitiveSizeInBits().getFixedValue();
  if (width != width_of(value)) value = CreateIntCast(bits(value), getIntNTy(width), is_signed);
  return CreateBitCast(value, type);
}

Value* Builder::integer_of(Value* real, llvm::Type* type, bool is_signed) {
  const auto* known = llvm::dyn_cast<llvm::ConstantFP>(real);
  if (known == nullptr) return is_signed ? CreateFPToSI(real, type) : CreateFPToUI(real, type);
  // LLVM would fold a constant that is out of range to poison.
  llvm::APSInt result(type->getIntegerBitWidth(), !is_signed);
  bool is_exact = false;
  known->getValue().convertToInteger(result, llvm::RoundingMode::TowardZero, &is_exact);
  return getInt(result);
}

Value* Builder::pack(const Values& parts, bool as_vector) {
  if (parts.size() == 1) return parts[0];
  const unsigned width = parts.size() * width_of(parts[0]);
  llvm::Type* vector = llvm::FixedVectorType::get(parts[0]->getType(), parts.size());
  return primitive(Primitive::Join, width <= 64 && !as_vector ? getIntNTy(width) : vector, parts);
}

Values Builder::unpack(Value* whole, llvm::Type* part) {
  const unsigned width = part->getPrimitiveSizeInBits().getFixedValue();
  if (width == width_of(whole)) return {as(whole, part)};
  Values parts;
  for (unsigned bit = 0; bit < width_of(whole); bit += width)
    parts.push_back(primitive(Primitive::Slice, part, {whole, tag(bit / 8)}));
  return parts;
}

Value* Builder::choose(Value* condition, Value* then, Value* otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) return known->isOne() ? then : otherwise;
  return CreateSelect(condition, then, otherwise);
}

Value* Builder::is_negative(Value* value) { return CreateIsNeg(bits(value)); }

Value* Builder::has_bit(Value* value, Value* bit) {
  return CreateIsNotNull(CreateAnd(CreateLShr(value, as(bit, value->getType())), 1));
}

Value* Builder::absolute(Value* real) { return CreateUnaryIntrinsic(llvm::Intrinsic::fabs, real); }

Value* Builder::extreme(bool is_max, Value* a, Value* b, bool is_signed) {
  using namespace llvm::Intrinsic;
  // Never folded: of two zeros, nvcc takes another at compile time than the GPU does.
  if (a->getType()->isFloatingPointTy()) return CreateIntrinsic(is_max ? maxnum : minnum, {a->getType()}, {a, b});
  return CreateBinaryIntrinsic(is_signed ? (is_max ? smax : smin) : (is_max ? umax : umin), a, b);
}

Value* Builder::shift(llvm::Instruction::BinaryOps kind, Value* value, Value* amount) {
  const int64_t last = width_of(value) - 1;
  Value* is_short = CreateICmpULE(amount, number(amount, last));
  Value* shifted = CreateBinOp(kind, value, as(choose(is_short, amount, number(amount, last)), value->getType()));
  return kind == llvm::Instruction::AShr ? shifted : choose(is_short, shifted, number(value, 0));
}

llvm::BranchInst* Builder::split() {
  llvm::Instruction* next = &*GetInsertPoint();
  llvm::BasicBlock* block = GetInsertBlock();
  block->splitBasicBlock(next);
  SetInsertPoint(next);
  return llvm::cast<llvm::BranchInst>(block->getTerminator());
}

llvm::BranchInst* Builder::jump(Value* condition) {
  llvm::BranchInst* plain = split();
  if (condition == nullptr) return plain;
  auto* branch = llvm::BranchInst::Create(GetInsertBlock(), GetInsertBlock(), condition, plain->getIterator());
  branch->setDebugLoc(getCurrentDebugLocation());
  plain->eraseFromParent();
  return branch;
}

void Builder::when(Value* condition, llvm::function_ref<void()> body) {
  llvm::BranchInst* entry = jump(condition);
  body();
  split();
  entry->setSuccessor(1, GetInsertBlock());
}

Values Builder::loop(Values state, llvm::function_ref<Value*(const Values&)> goes_on,
                     llvm::function_ref<void(Values&)> body) {
  llvm::BasicBlock* before = split()->getParent();
  llvm::BasicBlock* header = GetInsertBlock();
  for (Value*& value : state) {
    llvm::PHINode* phi = CreatePHI(value->getType(), 2);
    phi->addIncoming(value, before);
    value = phi;
  }
  llvm::BranchInst* test = jump(goes_on(state));
  Values next = state;
  body(next);
  llvm::BranchInst* back = split();
  back->setSuccessor(0, header);
  test->setSuccessor(1, GetInsertBlock());
  for (size_t i = 0; i < state.size(); ++i)
    llvm::cast<llvm::PHINode>(state[i])->addIncoming(next[i], back->getParent());
  return state;
}

Values Builder::for_each(Value* count, Values state, llvm::function_ref<void(Value*, Values&)> body) {
  state.push_back(getInt32(0));
  return loop(
      state, [&](const Values& now) { return CreateICmpSLT(now.back(), count); },
      [&](Values& now) {
        body(now.back(), now);
        now.back() = CreateNSWAdd(now.back(), getInt32(1));
      });
}

void Builder::end_with(llvm::Instruction* terminator) {
  llvm::BranchInst* plain = split();
  terminator->insertBefore(plain->getIterator());
  terminator->setDebugLoc(getCurrentDebugLocation());
  plain->eraseFromParent();
}

void Builder::exit() { end_with(llvm::ReturnInst::Create(getContext())); }

void Builder::trap() {
  effect(Primitive::Assert, {getFalse()});
  end_with(new llvm::UnreachableInst(getContext()));
}

}  // namespace kv::importer::ptx
