// Operations on numbers. LLVM's integers have no sign, so each operation reads its operands with the one that it needs.
#include <llvm/IR/IntrinsicInst.h>

#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

using ir::Op;
using llvm::CmpInst;
using llvm::Instruction;

Op relation(CmpInst::Predicate predicate) {
  switch (CmpInst::isIntPredicate(predicate) ? llvm::ICmpInst::getSignedPredicate(predicate) : predicate) {
    case CmpInst::ICMP_EQ:
    case CmpInst::FCMP_OEQ: return Op::Equal;
    case CmpInst::ICMP_SLT:
    case CmpInst::FCMP_OLT: return Op::Less;
    case CmpInst::ICMP_SLE:
    case CmpInst::FCMP_OLE: return Op::LessEqual;
    case CmpInst::ICMP_SGT:
    case CmpInst::FCMP_OGT: return Op::Greater;
    case CmpInst::ICMP_SGE:
    case CmpInst::FCMP_OGE: return Op::GreaterEqual;
    default: return Op::NotEqual;
  }
}

// For an operation to which the sign means nothing.
bool has_natural_sign(const ir::Expr& a, const ir::Expr& b) {
  return is_signed((rewrite::is_constant(a) ? b : a).type);
}

// Otherwise it is a `bool` that the kernel has kept in registers, or an argument.
bool may_be_any_byte(const llvm::Value& byte) {
  return byte.getType()->isIntegerTy(8) &&
         (llvm::isa<llvm::LoadInst, llvm::TruncInst>(byte) || primitive_of(&byte) == Primitive::Slice);
}

}  // namespace

Value Lifter::binary(const llvm::Operator& operation) {
  if (std::optional<Value> result = address_arithmetic(operation)) return std::move(*result);
  Expr a = number(operation.getOperand(0)), b = number(operation.getOperand(1));
  const unsigned opcode = operation.getOpcode();
  if (opcode == Instruction::FRem) return {{out_.math("fmod", a.type, {a, b})}};
  if (is_float(a.type)) {
    const Op op = opcode == Instruction::FAdd   ? Op::Add
                  : opcode == Instruction::FSub ? Op::Subtract
                  : opcode == Instruction::FMul ? Op::Multiply
                                                : Op::Divide;
    return {{out_.binary(op, std::move(a), std::move(b))}};
  }
  if (a.type == Type::Bool) {
    if (!Instruction::isBitwiseLogicOp(opcode)) refuse("arithmetic on single bits");
    if (opcode == Instruction::Xor && rewrite::is_constant(b, 1)) return {{out_.negation(std::move(a))}};
    const Op op = opcode == Instruction::And ? Op::And : opcode == Instruction::Or ? Op::Or : Op::NotEqual;
    return {{out_.binary(op, std::move(a), std::move(b))}};
  }
  const auto* flags = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(&operation);
  return {{integer_operation(opcode, flags == nullptr || !flags->hasNoSignedWrap(), std::move(a), std::move(b))}};
}

ir::Expr Lifter::integer_operation(unsigned opcode, bool may_wrap, Expr a, Expr b) {
  const auto with = [&](Op op, bool has_sign) {
    return out_.binary(op, out_.with_sign(std::move(a), has_sign), out_.with_sign(std::move(b), has_sign));
  };
  const bool sign = has_natural_sign(a, b);
  const auto ring = [&](Op exact, Op wrapping) {
    return !may_wrap ? with(exact, true) : with(sign ? wrapping : exact, sign);
  };
  const auto shift = [&](Op op, bool has_sign) {
    return out_.binary(op, out_.with_sign(std::move(a), has_sign), std::move(b));
  };
  switch (opcode) {
    case Instruction::Add: return ring(Op::Add, Op::WrappingAdd);
    case Instruction::Sub: return ring(Op::Subtract, Op::WrappingSubtract);
    case Instruction::Mul: return ring(Op::Multiply, Op::WrappingMultiply);
    case Instruction::SDiv: return with(Op::Divide, true);
    case Instruction::UDiv: return with(Op::Divide, false);
    case Instruction::SRem: return with(Op::Remainder, true);
    case Instruction::URem: return with(Op::Remainder, false);
    case Instruction::And: return with(Op::BitAnd, sign);
    case Instruction::Or: return with(Op::BitOr, sign);
    case Instruction::Xor:
      if (rewrite::is_constant(out_.with_sign(b, true), -1)) return out_.make(Op::BitNot, a.type, a);
      return with(Op::BitXor, sign);
    case Instruction::AShr: return shift(Op::ShiftRight, true);
    case Instruction::LShr: return shift(Op::ShiftRight, false);
    default:
      if (!may_wrap || !rewrite::is_constant(b) || b.value < 0 || b.value >= ir::longest_shift(a.type)) {
        return shift(Op::ShiftLeft, !may_wrap);
      }
      b = out_.constant(a.type, Integer(1) << b.value.get_ui());
      return ring(Op::Multiply, Op::WrappingMultiply);
  }
}

ir::Expr Lifter::comparison(const CmpInst& test) {
  const llvm::Value *left = test.getOperand(0), *right = test.getOperand(1);
  const bool are_addresses = value(left)[0].address && value(right)[0].address;
  // In 32 bits, the order of two addresses depends on where their object lies.
  if (left->getType()->isPointerTy() || (are_addresses && (test.isEquality() || left->getType()->isIntegerTy(64)))) {
    return address_comparison(test.getPredicate(), address(left), address(right));
  }
  Expr a = number(left), b = number(right);
  if (test.isFPPredicate()) return float_comparison(test.getPredicate(), a, b);
  if (a.type == Type::Bool && !test.isEquality()) refuse("an order of single bits");
  if (a.type == Type::Bool) return out_.binary(relation(test.getPredicate()), std::move(a), std::move(b));
  const bool sign = test.isEquality() ? has_natural_sign(a, b) : test.isSigned();
  return out_.binary(relation(test.getPredicate()), out_.with_sign(std::move(a), sign),
                     out_.with_sign(std::move(b), sign));
}

ir::Expr Lifter::float_comparison(CmpInst::Predicate predicate, const Expr& a, const Expr& b) {
  switch (predicate) {
    case CmpInst::FCMP_FALSE: return out_.truth(false);
    case CmpInst::FCMP_UNE: return out_.binary(Op::NotEqual, a, b);
    case CmpInst::FCMP_ONE: return out_.binary(Op::Or, out_.binary(Op::Less, a, b), out_.binary(Op::Greater, a, b));
    case CmpInst::FCMP_ORD: return out_.binary(Op::And, out_.binary(Op::Equal, a, a), out_.binary(Op::Equal, b, b));
    default:
      if (CmpInst::isOrdered(predicate)) return out_.binary(relation(predicate), a, b);
      return out_.negation(float_comparison(CmpInst::getInversePredicate(predicate), a, b));
  }
}

ir::Expr Lifter::address_comparison(CmpInst::Predicate predicate, const Address& a, const Address& b) {
  const Op op = relation(predicate);
  const bool is_equality = op == Op::Equal || op == Op::NotEqual;
  // A variable may lie at the address 0 of shared memory, and nvcc compares such addresses without a sign.
  for (const Address* side : {&a, &b}) {
    if (is_equality || !request_.checks(Property::Bounds)) break;
    const Expr is_within = by_target(*side, [&](ObjectId id) {
      return facts_[id].is_shared() ? out_.binary(Op::LessEqual, out_.wide(0), offset(*side)) : out_.truth(true);
    });
    demand_bounds(is_within, facts_[*side->targets.rbegin()].variable.name,
                  "this pointer lies before its variable in shared memory, so its order may be reversed");
  }
  return by_target(a, [&](ObjectId first) {
    return by_target(b, [&](ObjectId second) {
      Address left = a, right = b;
      left.targets = {first};
      right.targets = {second};
      if (first == second && first != kUntracked) return out_.binary(op, offset(left), offset(right));
      const Address& null = first == kNull ? left : right;
      const ObjectId other = first == kNull ? second : first;
      const bool is_null_test = (first == kNull || second == kNull) && null.terms.empty() && null.constant == 0;
      if (is_equality && is_null_test && other != kUntracked && facts_[other].kind != Object::Kind::Indirect) {
        if (facts_[other].kind != Object::Kind::Argument) return out_.truth(op == Op::NotEqual);
        facts_.learn(facts_[other].may_be_null, true);
        const Expr is_zero = out_.binary(Op::Equal, offset(first == kNull ? right : left), out_.wide(0));
        const Expr is_null = out_.binary(Op::And, extra_argument(lifted::Origin::Kind::IsNull, other), is_zero);
        return op == Op::Equal ? is_null : out_.negation(is_null);
      }
      if (is_equality && (facts_[first].is_local() || facts_[second].is_local())) return out_.truth(op == Op::NotEqual);
      const bool sign = CmpInst::isSigned(predicate);
      return out_.binary(op, out_.with_sign(as_number(left), sign), out_.with_sign(as_number(right), sign));
    });
  });
}

Value Lifter::conversion(const llvm::Operator& operation) {
  const llvm::Value* operand = operation.getOperand(0);
  llvm::Type* type = operation.getType();
  const unsigned opcode = operation.getOpcode();
  Value whole = value(operand);
  if (opcode == Instruction::AddrSpaceCast && whole[0].address) {
    // Clang's own casts of variables are constants.
    if (const unsigned space = operand->getType()->getPointerAddressSpace();
        space != kGenericSpace && space != kOperandSpace && !llvm::isa<llvm::Constant>(operand))
      demand_space(*whole[0].address, space);
    Forms& forms = whole[0].address->forms;
    // One that is converted twice has no right form.
    const bool is_repeated = forms.converted && Forms::of(*operand->getType()).generic;
    forms = Forms::of(*type) | Forms{is_repeated, is_repeated};
  }
  if (opcode == Instruction::BitCast || opcode == Instruction::AddrSpaceCast) return whole;
  if (type->isVectorTy()) refuse("a conversion of a whole vector");
  const int64_t bytes = value_bytes(type), from_bytes = value_bytes(operand->getType());
  if (opcode == Instruction::IntToPtr) {
    if (whole[0].address || from_bytes == 8) return pointer(unwrapped(address(whole)));
    return pointer(address(Value{{out_.convert(out_.with_sign(number(operand), false), Type::U64)}}));
  }
  if (opcode == Instruction::PtrToInt && !whole[0].address) whole = pointer(address(whole));
  if (whole.size() == 1 && whole[0].address && type->isIntegerTy() && bytes >= 4) {
    Address& kept = *whole[0].address;
    const bool is_shared = llvm::all_of(kept.targets, [&](ObjectId id) { return facts_[id].is_shared(); });
    if (bytes == 8 || (bytes == 4 && is_shared)) {  // shared memory has addresses of 32 bits
      kept.wraps = kept.wraps || bytes == 4;
      // Cut short, an ordinary pointer has no right form.
      if (bytes == 4 && kept.forms.generic) kept.forms.converted = true;
      whole[0].number = out_.constant(integer_type(bytes, false), 0);
      return whole;
    }
  }
  switch (opcode) {
    case Instruction::PtrToInt:
    case Instruction::Trunc:
      if (type->isIntegerTy(1)) {
        // nvcc may use the whole byte.
        if (!rewrite::is_constant(whole[0].number) && may_be_any_byte(*operand))
          result_.terms.insert("each `bool` in memory is 0 or 1");
        return {{number(slice(whole, 0, 1), Type::Bool)}};
      }
      if (type->getIntegerBitWidth() % 8 != 0) refuse("an integer that fills no whole bytes");
      return slice(whole, 0, bytes);
    case Instruction::ZExt:
    case Instruction::UIToFP: {
      const Expr narrow = number(operand);
      return {{out_.convert(narrow.type == Type::Bool ? narrow : out_.with_sign(narrow, false), type_of(type))}};
    }
    case Instruction::SExt:
    case Instruction::SIToFP: {
      const Expr narrow = number(operand);
      return {{out_.convert(narrow.type == Type::Bool ? out_.make(Op::Negate, Type::I8, out_.convert(narrow, Type::I8))
                                                      : out_.with_sign(narrow, true),
                            type_of(type))}};
    }
    default: return {{out_.convert(number(operand), type_of(type, opcode != Instruction::FPToUI))}};
  }
}

ir::Expr Lifter::intrinsic(const llvm::CallInst& site) {
  namespace id = llvm::Intrinsic;
  const auto operand = [&](unsigned position, bool has_sign) {
    return number(site.getArgOperand(position), type_of(site.getType(), has_sign));
  };
  switch (site.getIntrinsicID()) {
    case id::smin:
    case id::minnum: return out_.binary(Op::Min, operand(0, true), operand(1, true));
    case id::smax:
    case id::maxnum: return out_.binary(Op::Max, operand(0, true), operand(1, true));
    case id::umin: return out_.binary(Op::Min, operand(0, false), operand(1, false));
    case id::umax: return out_.binary(Op::Max, operand(0, false), operand(1, false));
    case id::abs:
      if (known(site, 1) == 0) {  // the lowest value stays as it is
        const Expr x = operand(0, true), zero = out_.constant(x.type, 0);
        return out_.make(Op::Select, x.type, out_.binary(Op::Less, x, zero), out_.binary(Op::WrappingSubtract, zero, x),
                         x);
      }
      [[fallthrough]];
    case id::fabs: return out_.make(Op::Abs, type_of(site.getType()), operand(0, true));
    default: refuse("a call of `" + site.getCalledOperand()->getName().str() + "`");
  }
}

}  // namespace kv::importer
