// Writes the code that replaces one instruction, in front of it.
#pragma once

#include <llvm/Analysis/TargetFolder.h>
#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "checker/ir/ir.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer::ptx {

using llvm::Value;
using Values = std::vector<Value*>;

inline unsigned width_of(const Value* value) { return value->getType()->getPrimitiveSizeInBits().getFixedValue(); }

// Constants of the type of `like`.
llvm::Constant* number(const Value* like, int64_t value);
llvm::Constant* real(const Value* like, double value);
llvm::Constant* canonical_nan(const Value* like);

class Builder : public llvm::IRBuilder<llvm::TargetFolder> {
 public:
  explicit Builder(llvm::Instruction& replaced);

  Value* primitive(Primitive which, llvm::Type* result, llvm::ArrayRef<Value*> operands = {});
  void effect(Primitive which, llvm::ArrayRef<Value*> operands = {}) { primitive(which, getVoidTy(), operands); }
  template <typename Enum>
  Value* tag(Enum value) {
    return getInt32(static_cast<uint32_t>(value));
  }
  Value* arbitrary(llvm::Type* type) { return primitive(Primitive::Arbitrary, type, inputs_); }
  Value* math(std::string_view function, llvm::ArrayRef<Value*> operands);
  // Float arithmetic whose result may not be IEEE's, and is therefore never folded.
  Value* approximate(llvm::Instruction::BinaryOps kind, Value* a, Value* b);
  Value* coordinate(ir::Op which, int axis);
  Value* lane();
  Value* shuffle(ir::Mode mode, Value* value, Value* operand, int64_t width, Value* mask);

  // The same bits in another type. Integers and pointers are also cut, or extended.
  Value* as(Value* value, llvm::Type* type, bool is_signed = false);
  Value* bits(Value* value) { return CreateBitCast(value, getIntNTy(width_of(value))); }
  Value* integer_of(Value* real, llvm::Type* type, bool is_signed);  // truncates and saturates, and NaN gives 0
  // Least significant first.
  Value* pack(const Values& parts, bool as_vector = false);  // otherwise an integer, if one is wide enough
  Values unpack(Value* whole, llvm::Type* part);

  Value* choose(Value* condition, Value* then, Value* otherwise);
  Value* is_negative(Value* value);  // by its sign bit
  Value* has_bit(Value* value, Value* bit);
  Value* absolute(Value* real);
  Value* extreme(bool is_max, Value* a, Value* b, bool is_signed = true);
  // Any amount is allowed, and acts as at most the width.
  Value* shift(llvm::Instruction::BinaryOps kind, Value* value, Value* amount);

  // Ends the current block with a jump to a new one, where the code goes on. Returns that jump.
  llvm::BranchInst* split();
  // Likewise, with a condition unless that is null. Every successor is the new block, until the caller sets it.
  llvm::BranchInst* jump(Value* condition);
  void when(Value* condition, llvm::function_ref<void()> body);
  // `while (goes_on(state)) body(state);` Returns the last state.
  Values loop(Values state, llvm::function_ref<Value*(const Values&)> goes_on, llvm::function_ref<void(Values&)> body);
  // The body also gets each i32 in 0..count, which is kept at the end of the state.
  Values for_each(Value* count, Values state, llvm::function_ref<void(Value*, Values&)> body);
  void exit();
  void trap();

 private:
  void end_with(llvm::Instruction* terminator);

  Values inputs_;  // of the replaced call: an unknown result uses them all
};

}  // namespace kv::importer::ptx
