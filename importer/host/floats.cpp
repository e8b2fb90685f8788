// Floats are known only as constants, and as quotients of integers on their way back to an integer.
#include <llvm/ADT/APSInt.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IntrinsicInst.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {

using ir::Op;

namespace {

constexpr unsigned kFloatPrecision = 24, kDoublePrecision = 53;

// 0 for any type but float and double.
unsigned precision_of(const llvm::Type* type) {
  return type->isFloatTy() ? kFloatPrecision : type->isDoubleTy() ? kDoublePrecision : 0;
}

// Whether every host computes the same. A product and a sum may be fused, and maths functions differ in the last bit.
bool is_exactly_defined(const llvm::Instruction& instruction) {
  const auto is_product = [](const llvm::Value* operand) {
    const auto* made = llvm::dyn_cast<llvm::Instruction>(operand);
    return made && made->getOpcode() == llvm::Instruction::FMul;
  };
  if (instruction.getOpcode() == llvm::Instruction::FAdd || instruction.getOpcode() == llvm::Instruction::FSub) {
    return llvm::none_of(instruction.operands(), is_product);
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (!call) return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::FCmpInst>(instruction);
  return llvm::is_contained({llvm::Intrinsic::ceil, llvm::Intrinsic::floor, llvm::Intrinsic::trunc,
                             llvm::Intrinsic::round, llvm::Intrinsic::fabs},
                            call->getIntrinsicID());
}

bool may_change_rounding(const llvm::Module& module) {
  return llvm::any_of(std::array{"fesetround", "fesetenv", "fesetmode", "feupdateenv", "llvm.x86.sse.ldmxcsr"},
                      [&](const char* name) { return module.getFunction(name) != nullptr; });
}

}  // namespace

std::optional<Value> Executor::float_operation(Frame& frame, llvm::Instruction& instruction, State& state) {
  if (!is_exactly_defined(instruction)) return {};
  llvm::Type *from = instruction.getOperand(0)->getType(), *to = instruction.getType();
  if ((precision_of(from) == 0 && precision_of(to) == 0) || may_change_rounding(survey_.module())) return {};
  if (std::optional<Value> constant = folded(frame, instruction)) return constant;
  if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(instruction) && is_machine_width(from->getIntegerBitWidth())) {
    const Term number = integer(frame, instruction.getOperand(0), llvm::isa<llvm::SIToFPInst>(instruction));
    return Value{Quotient{number, algebra_.number(1), precision_of(to)}};
  }
  std::optional<Quotient> result = quotient(value_of(frame, instruction.getOperand(0)));
  if (!result) return {};
  if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction) && is_machine_width(to->getIntegerBitWidth())) {
    return Value{Number{values_.bounded(rounded(*result, instruction, state), to->getIntegerBitWidth())}};
  }
  if (instruction.getOpcode() == llvm::Instruction::FPExt && precision_of(to) != 0) return Value{*result};
  if (result->rounding != Quotient::Rounding::None) return {};
  if (instruction.getOpcode() == llvm::Instruction::FMul) {
    // As in `1.0 * n`.
    const Quotient factor = quotient(value_of(frame, instruction.getOperand(1))).value_or(Quotient{});
    const auto is_one = [](const Quotient& each) { return each.dividend->equals(1) && each.divisor->equals(1); };
    if (!factor.dividend || (!is_one(factor) && !is_one(*result))) return {};
    return Value{is_one(factor) ? *result : factor};
  }
  if (instruction.getOpcode() == llvm::Instruction::FDiv) {
    const std::optional<Quotient> divisor = quotient(value_of(frame, instruction.getOperand(1)));
    if (!divisor || !divisor->divisor->equals(1) || !result->divisor->equals(1)) return {};
    const unsigned precision = std::min({result->precision, divisor->precision, precision_of(to)});
    return Value{Quotient{result->dividend, divisor->dividend, precision}};
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const llvm::Intrinsic::ID function = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
  if (function != llvm::Intrinsic::ceil && function != llvm::Intrinsic::floor) return {};
  result->rounding = function == llvm::Intrinsic::ceil ? Quotient::Rounding::Up : Quotient::Rounding::Down;
  return Value{*result};
}

std::optional<Value> Executor::folded(Frame& frame, llvm::Instruction& instruction) {
  std::vector<llvm::Constant*> operands;
  for (llvm::Value* operand : instruction.operands()) {
    llvm::Type* type = operand->getType();
    auto* constant = llvm::dyn_cast<llvm::Constant>(operand);
    const Value value = constant ? Value{} : value_of(frame, operand);
    if (const auto* known = value.as<Float>(); known && known->constant->getType() == type) constant = known->constant;
    if (const auto* number = value.as<Number>(); number && number->term->is_constant() && type->isIntegerTy()) {
      const llvm::APInt wide(128, number->term->value.get_str(), 10);
      constant = llvm::ConstantInt::get(type, wide.sextOrTrunc(type->getIntegerBitWidth()));
    }
    if (!constant) return {};
    operands.push_back(constant);
  }
  llvm::Constant* result = llvm::ConstantFoldInstOperands(&instruction, operands, layout_);
  if (!result) return {};
  return values_.constant(*result);
}

std::optional<Quotient> Executor::quotient(const Value& value) {
  if (const auto* known = value.as<Quotient>()) return *known;
  const auto* constant = value.as<Float>();
  if (!constant || precision_of(constant->constant->getType()) == 0) return {};
  llvm::APSInt number(64, false);
  bool is_exact = false;
  llvm::cast<llvm::ConstantFP>(constant->constant)
      ->getValueAPF()
      .convertToInteger(number, llvm::APFloat::rmTowardZero, &is_exact);
  if (!is_exact) return {};
  return Quotient{algebra_.number(number.getSExtValue()), algebra_.number(1), kDoublePrecision};
}

// With p bits, and n below 2^p, rounding moves n / k by less than 1 / k and so past no integer. For a larger n, the
// three roundings (of n, k and the quotient) act as an error in n of at most 4 units in its last place, plus 1.
Term Executor::rounded(const Quotient& value, llvm::Instruction& conversion, State& state) {
  const llvm::DILocation* place = conversion.getDebugLoc().get();
  const Term zero = algebra_.number(0), exact_limit = algebra_.number(Integer(1) << value.precision);
  const auto negated = [&](Term term) { return algebra_.arithmetic(Op::Subtract, zero, term); };
  const Term units = algebra_.arithmetic(Op::Divide, algebra_.magnitude(value.dividend), exact_limit);
  const Term most_error = algebra_.arithmetic(Op::Multiply, units, algebra_.number(8));
  Term dividend = value.dividend;
  if (!most_error->equals(0)) {
    const Term error = algebra_.terms().unknown("rounding_error", ir::Type::I64, false, {}, lifted::Basis::Given);
    state.path.push_back(algebra_.compare(Op::LessEqual, error, most_error));
    state.path.push_back(algebra_.compare(Op::LessEqual, negated(most_error), error));
    dividend = algebra_.add(dividend, error);
  }
  const Term divisor = algebra_.check(Form::NonZero, value.divisor, ir::Type::I64, place);
  const Term result = value.rounding == Quotient::Rounding::Up ? algebra_.arithmetic(Op::CeilDivide, dividend, divisor)
                      : value.rounding == Quotient::Rounding::Down
                          ? negated(algebra_.arithmetic(Op::CeilDivide, negated(dividend), divisor))
                          : algebra_.arithmetic(Op::Divide, dividend, divisor);
  const ir::Type type =
      integer_type(conversion.getType()->getIntegerBitWidth(), llvm::isa<llvm::FPToSIInst>(conversion));
  return algebra_.check(Form::Fits, result, type, place);
}

}  // namespace kv::importer::host
