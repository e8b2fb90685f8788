// Lowered::run_warp. Values are LLVM's constants, so plain instructions mean what LLVM says.
#include <llvm/ADT/APSInt.h>
#include <llvm/Analysis/ConstantFolding.h>

#include <cmath>

#include "checker/ir/ir.hpp"
#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

using importer::Primitive;
using Constants = std::vector<llvm::Constant*>;

llvm::APInt bits_of(const llvm::Constant* value) {
  if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) return real->getValue().bitcastToAPInt();
  if (const auto* cast = llvm::dyn_cast<llvm::ConstantExpr>(value)) return bits_of(cast->getOperand(0));  // inttoptr
  REQUIRE(llvm::isa<llvm::ConstantInt>(value));
  return value->getUniqueInteger();
}

uint64_t integer(const llvm::Constant* value) { return bits_of(value).getZExtValue(); }

llvm::Constant* of_bits(const llvm::APInt& bits, llvm::Type* type) {
  llvm::Constant* whole = llvm::ConstantInt::get(
      type->getContext(), bits.zextOrTrunc(type->isPointerTy() ? 64 : type->getScalarSizeInBits()));
  return type->isPointerTy() ? llvm::ConstantExpr::getIntToPtr(whole, type)
                             : llvm::ConstantExpr::getBitCast(whole, type);
}

llvm::Constant* of_bits(uint64_t bits, llvm::Type* type) { return of_bits(llvm::APInt(64, bits), type); }

llvm::Constant* math_value(const Constants& x, llvm::Type* type) {
  const std::string_view name = ir::math_functions().at(integer(x[0])).name;
  const llvm::APInt bits = bits_of(x[1]);
  if (name == "popc") return of_bits(bits.popcount(), type);
  if (name == "clz") return of_bits(bits.countl_zero(), type);
  if (name == "ffs") return of_bits(bits.isZero() ? 0 : bits.countr_zero() + 1, type);
  const auto real = [&](size_t i) { return llvm::cast<llvm::ConstantFP>(x.at(i))->getValue().convertToDouble(); };
  if (name == "isnan" || name == "isinf" || name == "isfinite")
    return of_bits(
        name == "isnan" ? std::isnan(real(1)) : (name == "isinf" ? std::isinf(real(1)) : std::isfinite(real(1))), type);
  static const std::map<std::string_view, double (*)(double)> kUnary = {
      {"rint", std::rint}, {"floor", std::floor}, {"ceil", std::ceil}, {"trunc", std::trunc}, {"round", std::round},
      {"sqrt", std::sqrt}, {"exp", std::exp},     {"exp2", std::exp2}, {"log2", std::log2},   {"sin", std::sin},
      {"cos", std::cos},   {"erf", std::erf},     {"erfc", std::erfc}};
  if (name == "fma") return llvm::ConstantFP::get(type, std::fma(real(1), real(2), real(3)));
  if (name == "copysign") return llvm::ConstantFP::get(type, std::copysign(real(1), real(2)));
  if (name == "hypot") return llvm::ConstantFP::get(type, std::hypot(real(1), real(2)));
  return llvm::ConstantFP::get(type, kUnary.at(name)(real(1)));
}

class Warp {
 public:
  Warp(size_t lanes, std::map<uint64_t, uint64_t>& memory) : values(lanes), memory_(memory) {}

  std::vector<std::map<const llvm::Value*, llvm::Constant*>> values;

  llvm::Constant* get(size_t lane, llvm::Value* value) const {
    return llvm::isa<llvm::Constant>(value) ? llvm::cast<llvm::Constant>(value) : values.at(lane).at(value);
  }

  llvm::Constant* execute(size_t lane, llvm::Instruction& instruction) {
    Constants x;
    for (llvm::Value* operand : instruction.operand_values()) x.push_back(get(lane, operand));
    llvm::Type* type = instruction.getType();
    if (const auto primitive = importer::primitive_of(&instruction))
      return of_primitive(lane, *primitive, instruction, x);
    if (llvm::isa<llvm::GetElementPtrInst>(instruction)) return of_bits(integer(x[0]) + integer(x[1]), type);
    if (llvm::isa<llvm::LoadInst>(instruction)) return of_bits(memory_.at(integer(x[0])), type);
    if (llvm::isa<llvm::StoreInst>(instruction)) return memory_[integer(x[1])] = integer(x[0]), x[0];
    if (llvm::isa<llvm::AtomicCmpXchgInst>(instruction)) {
      llvm::Constant* old = of_bits(memory_.at(integer(x[0])), x[1]->getType());
      if (old == x[1]) memory_[integer(x[0])] = integer(x[2]);
      return llvm::ConstantStruct::getAnon({old, llvm::ConstantInt::getBool(old->getContext(), old == x[1])});
    }
    if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) {  // the lifter's saturate
      llvm::APSInt result(type->getIntegerBitWidth(), llvm::isa<llvm::FPToUIInst>(instruction));
      bool is_exact = false;
      llvm::cast<llvm::ConstantFP>(x[0])->getValue().convertToInteger(result, llvm::RoundingMode::TowardZero,
                                                                      &is_exact);
      return of_bits(result, type);
    }
    llvm::Constant* result = llvm::ConstantFoldInstOperands(&instruction, x, instruction.getDataLayout());
    if (result == nullptr || llvm::isa<llvm::UndefValue>(result)) FAIL("a fault in " << instruction.getOpcodeName());
    return result;
  }

 private:
  llvm::Constant* of_primitive(size_t lane, Primitive primitive, llvm::Instruction& call, Constants x) {
    llvm::Type* type = call.getType();
    x.pop_back();  // the callee
    switch (primitive) {
      case Primitive::Math: return math_value(x, type);
      case Primitive::Arbitrary: return of_bits(0xa5a5a5a5a5a5a5a5, type);
      case Primitive::Converge: return nullptr;
      case Primitive::Assert: REQUIRE(integer(x[0]) == 1); return nullptr;
      case Primitive::InForm:
      case Primitive::InSpace: return of_bits(1, type);
      case Primitive::Slice: return of_bits(bits_of(x[0]).lshr(8 * integer(x[1])), type);
      case Primitive::Join: {
        llvm::APInt whole = bits_of(x[0]);
        for (const llvm::Constant* part : llvm::drop_begin(x)) whole = bits_of(part).concat(whole);
        return of_bits(whole, type);
      }
      case Primitive::Coordinate: {  // the second warp of a block of 4 x 4 x 4
        const bool is_size = integer(x[0]) == static_cast<uint64_t>(ir::Op::BlockDim);
        return of_bits(is_size ? 4 : (32 + lane) >> (2 * integer(x[1])) & 3, type);
      }
      case Primitive::Vote: return of_bits(vote(call, static_cast<ir::Mode>(integer(x[0])), integer(x[2])), type);
      case Primitive::Shuffle:
        return get(source(lane, static_cast<ir::Mode>(integer(x[0])), integer(x[2]), integer(x[3])),
                   call.getOperand(1));
      default: FAIL("a primitive with no value"); return nullptr;
    }
  }

  uint64_t vote(const llvm::Instruction& call, ir::Mode mode, uint64_t mask) const {
    uint64_t yes = 0;
    for (size_t lane = 0; lane < values.size(); ++lane) yes |= integer(get(lane, call.getOperand(1))) << lane;
    mask &= (uint64_t{1} << values.size()) - 1;
    if (mode == ir::Mode::Ballot) return yes & mask;
    return mode == ir::Mode::All ? (yes & mask) == mask : (yes & mask) != 0;
  }

  // By specs/semantics.md.
  static size_t source(size_t lane, ir::Mode mode, size_t operand, size_t width) {
    REQUIRE(operand < 32);
    const size_t base = lane - lane % width;
    if (mode == ir::Mode::Shuffle) return base + operand % width;
    if (mode == ir::Mode::ShuffleUp) return lane >= base + operand ? lane - operand : lane;
    const size_t other = mode == ir::Mode::ShuffleDown ? lane + operand : lane ^ operand;
    return other < base + width ? other : lane;
  }

  std::map<uint64_t, uint64_t>& memory_;
};

Bits members_of(const llvm::Constant* result) {
  if (!result->getType()->isStructTy()) return {integer(result)};
  Bits members;
  for (unsigned i = 0; i < result->getType()->getStructNumElements(); ++i)
    members.push_back(integer(result->getAggregateElement(i)));
  return members;
}

}  // namespace

std::vector<Bits> Lowered::run_warp(const std::vector<Bits>& arguments) {
  REQUIRE(refusal().empty());
  const size_t lanes = arguments.size();
  Warp warp(lanes, memory);
  for (size_t lane = 0; lane < lanes; ++lane) {
    for (llvm::Argument& each : function_->args())
      warp.values[lane][&each] = of_bits(arguments[lane].at(each.getArgNo()), each.getType());
  }
  llvm::BasicBlock* block = &function_->getEntryBlock();
  while (true) {
    for (llvm::Instruction& each : llvm::make_range(block->getFirstNonPHIIt(), block->getTerminator()->getIterator())) {
      for (size_t lane = 0; lane < lanes; ++lane) warp.values[lane][&each] = warp.execute(lane, each);
    }
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (branch == nullptr) break;
    const auto target = [&](size_t lane) {
      return branch->getSuccessor(branch->isConditional() && integer(warp.get(lane, branch->getCondition())) == 0 ? 1
                                                                                                                  : 0);
    };
    llvm::BasicBlock* next = target(0);
    for (size_t lane = 0; lane < lanes; ++lane) {
      if (target(lane) != next) FAIL("the lanes diverge");
      std::map<const llvm::Value*, llvm::Constant*> incoming;
      for (llvm::PHINode& phi : next->phis()) incoming[&phi] = warp.get(lane, phi.getIncomingValueForBlock(block));
      for (const auto& [phi, value] : incoming) warp.values[lane][phi] = value;
    }
    block = next;
  }
  llvm::Value* result = llvm::cast<llvm::ReturnInst>(block->getTerminator())->getReturnValue();
  std::vector<Bits> results(lanes);
  for (size_t lane = 0; result != nullptr && lane < lanes; ++lane) results[lane] = members_of(warp.get(lane, result));
  return results;
}

}  // namespace kv::test
