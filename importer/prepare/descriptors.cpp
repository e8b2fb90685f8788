// Takes a descriptor of `wgmma` apart: its low 14 bits are an address in shared memory, in units of 16 bytes, and the
// others must be constant. Adding to it moves that address. No carry leaves the field unless the first address or
// the operand is out of bounds, since the field spans more than a block's shared memory.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <bit>
#include <map>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/pipelines.hpp"

namespace kv::importer {
namespace {

constexpr unsigned kFieldBits = 14, kUnitBits = 4;
constexpr uint64_t kField = (uint64_t{1} << kFieldBits) - 1;

// `rest`, plus `start` over 16 unless that is null. The bits of `spill` may hold anything: in a cluster, an address
// has more bits than the field.
struct Bits {
  llvm::Value* start = nullptr;
  uint64_t rest = 0, spill = 0;
};
using Reading = std::optional<Bits>;

uint64_t all_bits(const llvm::Value& value) {
  return llvm::maskTrailingOnes<uint64_t>(8 * value_bytes(value.getType()));
}

Reading masked(Reading bits, uint64_t mask) {
  if (!bits) return bits;
  if (bits->start != nullptr && (mask & kField) != kField && (mask & kField) != 0) return std::nullopt;
  return Bits{(mask & kField) == 0 ? nullptr : bits->start, bits->rest & mask, bits->spill & mask};
}

// An offset that is added to a descriptor is often shifted just as its address is.
bool comes_from_pointer(llvm::Value* number) {
  llvm::SmallPtrSet<llvm::Value*, 8> seen;
  for (llvm::SmallVector<llvm::Value*> pending{number}; !pending.empty();) {
    llvm::Value* next = without_casts(pending.pop_back_val());
    if (next->getType()->isPointerTy()) return true;
    const unsigned opcode = llvm::Operator::getOpcode(next);
    using llvm::Instruction;
    if (llvm::is_contained<unsigned>(
            {Instruction::Add, Instruction::Sub, Instruction::And, Instruction::PHI, Instruction::Select}, opcode) &&
        seen.insert(next).second)
      llvm::append_range(pending, llvm::cast<llvm::User>(next)->operand_values());
  }
  return false;
}

class DescriptorReader {
 public:
  Reading read(llvm::Value* value) {
    if (!value->getType()->isIntegerTy() || value->getType()->isIntegerTy(1) || value_bytes(value->getType()) > 8)
      return std::nullopt;
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) return Bits{.rest = number->getZExtValue()};
    auto* each = llvm::dyn_cast<llvm::Instruction>(value);
    if (each == nullptr) return std::nullopt;
    if (const auto known = readings_.find(each); known != readings_.end()) return known->second;
    readings_[each] = std::nullopt;
    return readings_[each] = masked(result_of(*each), all_bits(*each));
  }

  // Gives the new phis their values. Each was taken to have the fields of its first value.
  bool close_phis() {
    bool agree = true;
    while (!open_.empty()) {
      auto [old, made] = open_.pop_back_val();
      const Bits assumed = readings_.at(old).value_or(Bits{});
      for (unsigned i = 0; i < old->getNumIncomingValues(); ++i) {
        const Bits given = read(old->getIncomingValue(i)).value_or(Bits{});
        const bool fits = given.start != nullptr && given.rest == assumed.rest && given.spill == assumed.spill;
        made->addIncoming(fits ? given.start : llvm::Constant::getNullValue(made->getType()), old->getIncomingBlock(i));
        agree = agree && fits;
      }
    }
    return agree;
  }

 private:
  static llvm::Value* moved(llvm::Value* start, llvm::Value* units, llvm::Instruction& place) {
    llvm::IRBuilder<> builder(&place);
    return builder.CreateGEP(llvm::ArrayType::get(builder.getInt8Ty(), 1 << kUnitBits), start,
                             builder.CreateSExt(units, builder.getInt64Ty()));
  }

  // `shifted` is to be shifted right by 4 bits.
  static Reading from_address(llvm::Value* shifted, llvm::Instruction& place) {
    using namespace llvm::PatternMatch;
    uint64_t mask = all_bits(*shifted), constant = 0;
    llvm::Value* address = shifted;
    for (llvm::Value* inner = nullptr;; address = inner) {
      if (match(address, m_c_And(m_Value(inner), m_ConstantInt(constant)))) {
        mask &= constant;
      } else if (match(address, m_ZExt(m_Value(inner))) || match(address, m_Trunc(m_Value(inner)))) {
        mask &= all_bits(*inner);
      } else {
        break;
      }
    }
    mask >>= kUnitBits;
    if ((mask & kField) != kField) return std::nullopt;
    if (!comes_from_pointer(address)) return std::nullopt;
    llvm::IRBuilder<> builder(&place);
    llvm::Value* converted = builder.CreateIntToPtr(address, builder.getPtrTy());
    assert_that(builder, call(builder, Primitive::InForm, builder.getInt1Ty(), {converted, builder.getTrue()}),
                "the address in this descriptor is not converted, as by `__cvta_generic_to_shared`");
    llvm::Value* start = without_casts(address);
    start = start->getType()->isPointerTy() ? builder.CreateAddrSpaceCast(start, builder.getPtrTy()) : converted;
    assert_that(builder, call(builder, Primitive::IsInside, builder.getInt1Ty(), start),
                "the address in this descriptor lies outside its variable");
    return Bits{start, 0, mask & ~kField};
  }

  Reading sum(llvm::Instruction& each) {
    llvm::Value* other = each.getOperand(1);
    Reading bits = read(each.getOperand(0));
    if ((!bits || bits->start == nullptr) && each.isCommutative() && read(other).value_or(Bits{}).start != nullptr)
      bits = read(std::exchange(other, each.getOperand(0)));
    const bool is_or = each.getOpcode() == llvm::Instruction::Or;
    const Reading amount = is_or || llvm::isa<llvm::Constant>(other) ? read(other) : std::nullopt;
    if (!bits || (amount && amount->start != nullptr)) return std::nullopt;
    if (is_or) {
      if (!amount || (bits->start != nullptr && (amount->rest & kField) != 0)) return std::nullopt;
      return Bits{bits->start, bits->rest | amount->rest, bits->spill | amount->spill};
    }
    const bool subtracts = each.getOpcode() == llvm::Instruction::Sub;
    if (amount) {
      const uint64_t added = subtracts ? -amount->rest : amount->rest;
      if (bits->spill != 0 || amount->spill != 0) return std::nullopt;
      if (bits->start == nullptr) return Bits{.rest = bits->rest + added};
      const int64_t whole = llvm::SignExtend64(added, 8 * value_bytes(each.getType()));
      const int64_t units = whole < 0 && whole >= -int64_t{kField} ? whole : static_cast<int64_t>(added & kField);
      llvm::Value* step = llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(each.getContext()), units);
      return Bits{moved(bits->start, step, each), bits->rest + added - units};
    }
    if (bits->start == nullptr || bits->spill != 0 ||
        llvm::computeKnownBits(other, each.getDataLayout()).countMinTrailingZeros() >= kFieldBits)
      return std::nullopt;
    return Bits{moved(bits->start, subtracts ? llvm::IRBuilder<>(&each).CreateNeg(other) : other, each), bits->rest};
  }

  static Reading shifted(Reading bits, int64_t left) {
    if (!bits || left == 0) return bits;
    if (std::abs(left) >= 64 || (bits->start != nullptr && left > -int64_t{kFieldBits})) return std::nullopt;
    const auto shift = [&](uint64_t word) { return left > 0 ? word << left : word >> -left; };
    return Bits{nullptr, shift(bits->rest), shift(bits->spill)};
  }

  Reading joined(llvm::CallInst& join) {
    Bits whole;
    int64_t done = 0;
    for (llvm::Value* operand : join.args()) {
      const Reading part = shifted(read(operand), std::exchange(done, done + 8 * value_bytes(operand->getType())));
      if (!part) return std::nullopt;
      whole = {whole.start != nullptr ? whole.start : part->start, whole.rest | part->rest, whole.spill | part->spill};
    }
    return whole;
  }

  Reading chosen(llvm::Instruction& each) {
    llvm::IRBuilder<> builder(&each);
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&each)) {
      // Blocks stand in the order of the source, so the first value from an earlier one does not depend on the phi.
      for (llvm::BasicBlock& from : *phi->getFunction()) {
        if (phi->getBasicBlockIndex(&from) < 0) continue;
        Reading bits = read(phi->getIncomingValueForBlock(&from));
        if (!bits || bits->start == nullptr) return std::nullopt;
        bits->start = open_.emplace_back(phi, builder.CreatePHI(builder.getPtrTy(), 2)).second;
        return bits;
      }
      return std::nullopt;
    }
    const Bits then = read(each.getOperand(1)).value_or(Bits{}), otherwise = read(each.getOperand(2)).value_or(Bits{});
    if (then.start == nullptr || otherwise.start == nullptr || then.rest != otherwise.rest) return std::nullopt;
    return Bits{builder.CreateSelect(each.getOperand(0), then.start, otherwise.start), then.rest,
                then.spill | otherwise.spill};
  }

  Reading result_of(llvm::Instruction& each) {
    using llvm::Instruction;
    const auto* number = each.getNumOperands() > 1 ? llvm::dyn_cast<llvm::ConstantInt>(each.getOperand(1)) : nullptr;
    const auto amount = static_cast<int64_t>(number != nullptr ? number->getLimitedValue(64) : 0);
    if (primitive_of(&each) == Primitive::Join) return joined(llvm::cast<llvm::CallInst>(each));
    if (primitive_of(&each) == Primitive::Slice) return shifted(read(each.getOperand(0)), -8 * amount);
    switch (each.getOpcode()) {
      case Instruction::Trunc:
      case Instruction::ZExt: return read(each.getOperand(0));
      case Instruction::Add:
      case Instruction::Sub:
      case Instruction::Or: return sum(each);
      case Instruction::PHI:
      case Instruction::Select: return chosen(each);
      case Instruction::And: {
        const unsigned mask = number != nullptr ? 1 : 0;
        const auto* kept = llvm::dyn_cast<llvm::ConstantInt>(each.getOperand(mask));
        return kept != nullptr ? masked(read(each.getOperand(1 - mask)), kept->getZExtValue()) : std::nullopt;
      }
      case Instruction::Shl: return number != nullptr ? shifted(read(each.getOperand(0)), amount) : std::nullopt;
      case Instruction::UDiv: return amount == 1 << kUnitBits ? from_address(each.getOperand(0), each) : std::nullopt;
      case Instruction::LShr:
        if (amount == kUnitBits) return from_address(each.getOperand(0), each);
        return number != nullptr ? shifted(read(each.getOperand(0)), -amount) : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::map<llvm::Instruction*, Reading> readings_;
  llvm::SmallVector<std::pair<llvm::PHINode*, llvm::PHINode*>> open_;
};

}  // namespace

Descriptor read_descriptor(llvm::Value* value) {
  DescriptorReader reader;
  const Reading bits = reader.read(value);
  return reader.close_phis() && bits && bits->spill == 0 ? Descriptor{bits->start, bits->rest} : Descriptor{};
}

}  // namespace kv::importer
