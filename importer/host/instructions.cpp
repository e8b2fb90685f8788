// The meaning of instructions other than calls and jumps.
#include <llvm/IR/GetElementPtrTypeIterator.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {

using ir::Op;

namespace {

bool is_read_as_integer(const llvm::Type* type) {
  return type->isIntegerTy(1) || (type->isIntegerTy() && is_machine_width(type->getIntegerBitWidth()));
}

}  // namespace

Value Executor::value_of(Frame& frame, llvm::Value* value) {
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(value)) return values_.constant(*constant);
  const auto found = frame.registers.find(value);
  return found != frame.registers.end() ? found->second : values_.unknown();
}

Term Executor::integer(Frame& frame, llvm::Value* value) {
  return values_.integer(value_of(frame, value), value->getType()->getIntegerBitWidth());
}

Term Executor::integer(Frame& frame, llvm::Value* value, bool is_signed) {
  const Term term = integer(frame, value);
  if (term->is_bool()) return algebra_.select(term, algebra_.number(is_signed ? -1 : 1), algebra_.number(0));
  return algebra_.wrap(term, integer_type(value->getType()->getIntegerBitWidth(), is_signed));
}

int64_t Executor::size_of(llvm::Type* type) const {
  return static_cast<int64_t>(layout_.getTypeStoreSize(type).getKnownMinValue());
}

Value Executor::unknown_result(Frame& frame, llvm::Instruction& instruction) {
  Value result = values_.unknown(frame.body.variable(instruction));
  llvm::Type* type = instruction.getType();
  const bool may_be_address = type->isSized() && !type->isFloatingPointTy() && size_of(type) >= Origins::kWordBytes;
  for (llvm::Value* operand : instruction.operands()) {
    const Value value = value_of(frame, operand);
    values_.lose(value);
    if (!may_be_address || !operand->getType()->isSized()) continue;
    values_.draw(values_.origins().every_part(values_.whole_origin(*result.as<Bytes>())), value,
                 size_of(operand->getType()));
  }
  return result;
}

// An atomic update. It may give what the memory held, and leave its last operand there.
Value Executor::exchange(Frame& frame, llvm::Instruction& instruction, State& state) {
  llvm::Value* last = instruction.getOperand(instruction.getNumOperands() - 1);
  const int64_t size = size_of(last->getType());
  const Value address = value_of(frame, instruction.getOperand(0));
  Value old = values_.standing_for(memory_.load(state, address, size), size, frame.body.variable(instruction));
  const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
  const bool replaces = !update || update->getOperation() == llvm::AtomicRMWInst::Xchg;
  // What the memory held stays among its origins.
  memory_.store(state, address, size, replaces ? values_.standing_for(value_of(frame, last), size) : values_.unset());
  values_.lose(value_of(frame, last));
  values_.lose(address);
  memory_.forget_exposed(state);
  return old;
}

Value Executor::execute(Frame& frame, llvm::Instruction& instruction, State& state) {
  const auto operand = [&](unsigned i) { return value_of(frame, instruction.getOperand(i)); };
  if (auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
    const std::optional<llvm::TypeSize> size = alloca->getAllocationSize(layout_);
    const Pointer local =
        values_.new_object(Object::Kind::Private, frame.body.variable(instruction),
                           size && size->isFixed() ? algebra_.number(size->getFixedValue()) : nullptr);
    values_.object(local.object).type = alloca->getAllocatedType();
    frame.locals.push_back(local.object);
    return {local};
  }
  // Body makes one for what a variable holds before it is set.
  if (llvm::isa<llvm::FreezeInst>(instruction) && instruction.getType()->isPointerTy()) {
    const Pointer unset = values_.new_object(Object::Kind::Foreign, frame.body.variable(instruction).pointee());
    values_.object(unset.object).is_hosts = true;
    return {unset};
  }
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    Value loaded = memory_.load(state, operand(0), size_of(load->getType()));
    if (load->isSimple()) return loaded;
    if (load->isAtomic()) memory_.forget_exposed(state);
    return values_.standing_for(loaded, size_of(load->getType()), frame.body.variable(instruction));
  }
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    const Value stored = operand(0);
    memory_.store(state, operand(1), size_of(store->getValueOperand()->getType()), stored);
    // C++17 has the value computed before the place, but nvcc's programs do not always.
    if (!llvm::isa<llvm::AllocaInst, llvm::Constant>(store->getPointerOperand()->stripInBoundsConstantOffsets()))
      forget_unsequenced(frame, instruction, state);
    return {};
  }
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) return exchange(frame, instruction, state);
  if (llvm::isa<llvm::BinaryOperator, llvm::CmpInst, llvm::GetElementPtrInst>(instruction) &&
      !unsequenced(instruction).operands.empty()) {
    forget_unsequenced(frame, instruction, state);
    return unknown_result(frame, instruction);
  }
  if (auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
      element && element->getType()->isPointerTy()) {
    return element_address(frame, *element);
  }
  if (llvm::isa<llvm::SelectInst>(instruction) && instruction.getOperand(0)->getType()->isIntegerTy()) {
    return values_.choice(integer(frame, instruction.getOperand(0)), operand(1), operand(2));
  }
  if (llvm::isa<llvm::ExtractValueInst, llvm::InsertValueInst>(instruction)) {
    return aggregate_operation(frame, instruction);
  }
  if (llvm::isa<llvm::PtrToIntInst, llvm::IntToPtrInst>(instruction) && !instruction.getType()->isVectorTy() &&
      size_of(instruction.getType()) == size_of(instruction.getOperand(0)->getType())) {
    return operand(0);
  }
  if (std::optional<Value> result = float_operation(frame, instruction, state)) return std::move(*result);
  if (is_read_as_integer(instruction.getType()) && instruction.getNumOperands() > 0) {
    llvm::Type* from = instruction.getOperand(0)->getType();
    Term result = nullptr;
    if (auto* compare = llvm::dyn_cast<llvm::ICmpInst>(&instruction)) {
      if (from->isPointerTy() || is_read_as_integer(from)) result = comparison(frame, *compare);
    } else if (auto* arithmetic = llvm::dyn_cast<llvm::BinaryOperator>(&instruction)) {
      result = binary(frame, *arithmetic);
    } else if (llvm::isa<llvm::ZExtInst, llvm::SExtInst, llvm::TruncInst>(instruction) && is_read_as_integer(from)) {
      result = conversion(frame, llvm::cast<llvm::CastInst>(instruction));
    }
    if (result && result->size <= Values::kLargestTerm) return {Number{result}};
  }
  Value result = unknown_result(frame, instruction);
  if (instruction.mayWriteToMemory()) memory_.forget_exposed(state);
  return result;
}

Value Executor::aggregate_operation(Frame& frame, llvm::Instruction& instruction) {
  auto* insertion = llvm::dyn_cast<llvm::InsertValueInst>(&instruction);
  llvm::Type* type = instruction.getOperand(0)->getType();
  const Cell whole{0, size_of(type), value_of(frame, instruction.getOperand(0))};
  uint64_t offset = 0;
  for (const unsigned index :
       insertion ? insertion->indices() : llvm::cast<llvm::ExtractValueInst>(instruction).indices()) {
    auto* record = llvm::dyn_cast<llvm::StructType>(type);
    type = record ? record->getElementType(index) : type->getArrayElementType();
    offset +=
        record ? layout_.getStructLayout(record)->getElementOffset(index) : index * layout_.getTypeAllocSize(type);
  }
  if (!insertion) return values_.part(whole, static_cast<int64_t>(offset), size_of(type));
  const Cell inserted{static_cast<int64_t>(offset), size_of(type), value_of(frame, instruction.getOperand(1))};
  return Values::bundle(values_.spliced({whole}, inserted));
}

Value Executor::element_address(Frame& frame, llvm::GetElementPtrInst& instruction) {
  Term bytes = algebra_.number(0);
  for (auto step = llvm::gep_type_begin(instruction); step != llvm::gep_type_end(instruction); ++step) {
    if (!is_read_as_integer(step.getOperand()->getType())) return unknown_result(frame, instruction);
    const Term index = integer(frame, step.getOperand(), true);
    if (llvm::StructType* record = step.getStructTypeOrNull()) {
      const uint64_t offset = layout_.getStructLayout(record)->getElementOffset(index->value.get_ui());
      bytes = algebra_.add(bytes, algebra_.number(offset));
    } else {
      const Term stride = algebra_.number(step.getSequentialElementStride(layout_).getKnownMinValue());
      bytes = algebra_.add(bytes, algebra_.arithmetic(Op::Multiply, index, stride));
    }
  }
  return advanced(value_of(frame, instruction.getPointerOperand()), bytes);
}

Value Executor::advanced(const Value& address, Term bytes) {
  if (const auto* chosen = address.as<Choice>()) {
    const Value then = advanced(*chosen->then, bytes);
    return values_.choice(chosen->condition, then, advanced(*chosen->otherwise, bytes));
  }
  const Pointer base = values_.pointer(address);
  return {Pointer{base.object, values_.bounded(algebra_.add(base.offset, bytes), 64)}};
}

// Null if it has no term.
Term Executor::binary(Frame& frame, llvm::BinaryOperator& instruction) {
  using llvm::Instruction;
  static const std::map<unsigned, Op> kOps = {
      {Instruction::Add, Op::Add},         {Instruction::Sub, Op::Subtract},  {Instruction::Mul, Op::Multiply},
      {Instruction::SDiv, Op::Divide},     {Instruction::UDiv, Op::Divide},   {Instruction::SRem, Op::Remainder},
      {Instruction::URem, Op::Remainder},  {Instruction::Shl, Op::ShiftLeft}, {Instruction::AShr, Op::ShiftRight},
      {Instruction::LShr, Op::ShiftRight}, {Instruction::And, Op::BitAnd},    {Instruction::Or, Op::BitOr},
      {Instruction::Xor, Op::BitXor}};
  const unsigned opcode = instruction.getOpcode(), bits = instruction.getType()->getIntegerBitWidth();
  const Op op = kOps.at(opcode);
  llvm::Value *left = instruction.getOperand(0), *right = instruction.getOperand(1);
  if (bits == 1) {
    const Term a = integer(frame, left), b = integer(frame, right);
    if (op == Op::BitAnd || op == Op::BitOr) return op == Op::BitAnd ? algebra_.both(a, b) : algebra_.either(a, b);
    return op == Op::BitXor ? algebra_.select(b, algebra_.negation(a), a) : nullptr;
  }
  const Value first = value_of(frame, left), second = value_of(frame, right);
  const auto *to = first.as<Pointer>(), *from = second.as<Pointer>();
  if (op == Op::Subtract && to && from && to->object == from->object) {
    return algebra_.wrap(algebra_.arithmetic(op, to->offset, from->offset), ir::Type::I64);
  }
  if (instruction.isBitwiseLogicOp()) {
    const Term a = integer(frame, left);
    return algebra_.either_sign(algebra_.arithmetic(op, a, integer(frame, right)), bits);
  }

  const llvm::DILocation* place = instruction.getDebugLoc().get();
  const bool may_overflow = llvm::isa<llvm::OverflowingBinaryOperator>(instruction);
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem || opcode == Instruction::AShr ||
                         (may_overflow && instruction.hasNoSignedWrap());
  const ir::Type type = integer_type(bits, is_signed);
  // The low bits of these results depend only on the low bits of the operands.
  const bool is_modular = may_overflow && !is_signed;
  const auto read = [&](llvm::Value* value) {
    return is_modular ? unwrapped(integer(frame, value), bits) : integer(frame, value, is_signed);
  };
  const Term a = read(left);
  Term b = instruction.isShift() ? algebra_.check(Form::ShiftCount, integer(frame, right), type, place) : read(right);
  if (instruction.isIntDivRem()) b = algebra_.check(Form::NonZero, b, type, place);
  const Term exact = algebra_.arithmetic(op, a, b);
  if (is_signed) return algebra_.check(Form::Fits, exact, type, place);
  if (op == Op::ShiftLeft && algebra_.range(integer(frame, left)).low < 0) {
    return algebra_.wrap(exact, integer_type(bits, true));
  }
  return algebra_.wrap(exact, type);
}

Term Executor::conversion(Frame& frame, llvm::CastInst& instruction) {
  llvm::Value* operand = instruction.getOperand(0);
  if (!llvm::isa<llvm::TruncInst>(instruction)) return integer(frame, operand, llvm::isa<llvm::SExtInst>(instruction));
  const unsigned bits = instruction.getType()->getIntegerBitWidth();
  const Term wide = integer(frame, operand);
  if (bits == 1) {
    const bool is_bit = algebra_.range(wide).within({0, 1});
    const Term low_bit = is_bit ? wide : algebra_.arithmetic(Op::Remainder, wide, algebra_.number(2));
    return algebra_.compare(Op::NotEqual, low_bit, algebra_.number(0));
  }
  if (algebra_.range(wide).within(Range::of(integer_type(bits, false)))) return wide;
  return algebra_.wrap(wide, integer_type(bits, !frame.body.variable(instruction).is_unsigned()));
}

Term Executor::ordered(llvm::CmpInst::Predicate predicate, Term a, Term b) {
  using llvm::ICmpInst;
  if (ICmpInst::isEquality(predicate)) {
    return algebra_.compare(predicate == ICmpInst::ICMP_EQ ? Op::Equal : Op::NotEqual, a, b);
  }
  if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate)) std::swap(a, b);
  return algebra_.compare(ICmpInst::isStrictPredicate(predicate) ? Op::Less : Op::LessEqual, a, b);
}

Term Executor::comparison(Frame& frame, llvm::ICmpInst& instruction) {
  llvm::Value *left = instruction.getOperand(0), *right = instruction.getOperand(1);
  if (left->getType()->isPointerTy()) {
    return pointers_compared(instruction.getPredicate(), value_of(frame, left), value_of(frame, right));
  }
  bool is_signed = instruction.isSigned();
  if (instruction.isEquality() && !left->getType()->isIntegerTy(1)) {
    const auto size = [&](bool sign) { return integer(frame, left, sign)->size + integer(frame, right, sign)->size; };
    is_signed = size(true) <= size(false);
  }
  const Term a = integer(frame, left, is_signed);
  return ordered(instruction.getPredicate(), a, integer(frame, right, is_signed));
}

Term Executor::pointers_compared(llvm::CmpInst::Predicate predicate, const Value& a, const Value& b) {
  if (const auto* chosen = a.as<Choice>(); chosen && !b.as<Choice>()) {
    const Term then = pointers_compared(predicate, *chosen->then, b);
    return values_.bounded(
        algebra_.select(chosen->condition, then, pointers_compared(predicate, *chosen->otherwise, b)), 1);
  }
  if (!a.as<Choice>() && !b.as<Choice>()) {
    const Pointer first = values_.pointer(a), second = values_.pointer(b);
    if (first.object == second.object) return ordered(predicate, first.offset, second.offset);
    if (llvm::ICmpInst::isEquality(predicate) && second.object == Pointer::kNull && second.offset->equals(0)) {
      const Term is_null = values_.is_null(first);
      return predicate == llvm::CmpInst::ICMP_EQ ? is_null : algebra_.negation(is_null);
    }
  }
  return algebra_.terms().unknown("pointers_compared", ir::Type::Bool, false);
}

}  // namespace kv::importer::host
