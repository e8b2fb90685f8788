// Clang writes a bit-field by masking it into its word, and names those instructions `bf.*`. Following each bit back
// finds what a read gives, even where the rest of the word has no value.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "importer/library/library.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer::library {
namespace {

struct Bit {
  llvm::Value* source = nullptr;  // none for a constant
  uint64_t index = 0;             // or the constant
  bool is_forwarded = false;      // from a write of a bit-field
  bool is_zero() const { return source == nullptr && index == 0; }
};

bool is_named(const llvm::Value* value, llvm::StringRef step) { return value->getName().starts_with(step); }

Bit origin_of(llvm::Value* value, uint64_t index) {
  using namespace llvm::PatternMatch;
  const llvm::APInt* constant = nullptr;
  llvm::Value *inner = nullptr, *other = nullptr;
  if (!value->getType()->isIntegerTy()) return {value, index};
  const unsigned width = value->getType()->getIntegerBitWidth();
  if (index >= width) return {};
  if (match(value, m_APInt(constant))) return {nullptr, constant->extractBitsAsZExtValue(1, index)};
  if (match(value, m_ZExt(m_Value(inner))) || match(value, m_Trunc(m_Value(inner)))) return origin_of(inner, index);
  if (primitive_of(value) == Primitive::Slice) {
    const auto& slice = llvm::cast<llvm::CallInst>(*value);
    return origin_of(slice.getOperand(0),
                     index + 8 * llvm::cast<llvm::ConstantInt>(slice.getOperand(1))->getZExtValue());
  }
  if (primitive_of(value) == Primitive::Join) {
    uint64_t rest = index;
    for (llvm::Value* part : llvm::cast<llvm::CallInst>(value)->args()) {
      if (!part->getType()->isIntegerTy() || part->getType()->getIntegerBitWidth() % 8 != 0) break;
      if (rest < part->getType()->getIntegerBitWidth()) return origin_of(part, rest);
      rest -= part->getType()->getIntegerBitWidth();
    }
  }
  if (!is_named(value, "bf.")) return {value, index};
  if (match(value, m_And(m_Value(inner), m_APInt(constant))))
    return (*constant)[index] ? origin_of(inner, index) : Bit{};
  if (match(value, m_Shift(m_Value(inner), m_APInt(constant))) && constant->ult(width)) {
    const uint64_t amount = constant->getZExtValue();
    if (match(value, m_LShr(m_Value(), m_Value()))) return origin_of(inner, index + amount);
    if (match(value, m_Shl(m_Value(), m_Value()))) return index < amount ? Bit{} : origin_of(inner, index - amount);
  }
  if (match(value, m_Or(m_Value(inner), m_Value(other)))) {
    const Bit kept = origin_of(inner, index), written = origin_of(other, index);
    Bit only = kept.is_zero() ? written : kept;
    only.is_forwarded = true;
    if (kept.is_zero() || written.is_zero()) return only;
  }
  return {value, index};
}

// A constant, or a run of bits of what was written. Null if it is neither.
llvm::Value* value_read(llvm::Instruction& read) {
  std::vector<Bit> bits;
  for (unsigned i = 0; i < read.getType()->getIntegerBitWidth(); ++i) bits.push_back(origin_of(&read, i));
  llvm::IRBuilder<> builder(&read);
  llvm::APInt mask(bits.size(), 0);
  if (llvm::none_of(bits, [](const Bit& bit) { return bit.source != nullptr; })) {
    for (unsigned i = 0; i < bits.size(); ++i) mask.setBitVal(i, bits[i].index != 0);
    return builder.getInt(mask);
  }
  const Bit first = bits[0];
  if (first.source == nullptr || !first.is_forwarded || !first.source->getType()->isIntegerTy()) return nullptr;
  for (unsigned i = 0; i < bits.size(); ++i) {
    if (bits[i].is_zero()) continue;
    if (bits[i].source != first.source || bits[i].index != first.index + i) return nullptr;
    mask.setBit(i);
  }
  llvm::Value* moved = first.index == 0 ? first.source : builder.CreateLShr(first.source, first.index, "bf.lshr");
  return builder.CreateAnd(builder.CreateZExtOrTrunc(moved, read.getType()), mask, "bf.clear");
}

}  // namespace
}  // namespace kv::importer::library

bool kv::importer::forward_bit_fields(llvm::Function& function) {
  using library::is_named;
  bool has_changed = false;
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    const bool ends_read = (is_named(&each, "bf.lshr") || is_named(&each, "bf.clear")) &&
                           each.getType()->isIntegerTy() && llvm::isa<llvm::BinaryOperator>(each) &&
                           llvm::none_of(each.users(), [](const llvm::User* user) { return is_named(user, "bf.set"); });
    llvm::Value* value = ends_read ? library::value_read(each) : nullptr;
    if (value == nullptr) continue;
    each.replaceAllUsesWith(value);
    each.eraseFromParent();
    has_changed = true;
  }
  return has_changed;
}
