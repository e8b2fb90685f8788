// Binds the operands of an `asm` statement to PTX registers.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <array>
#include <map>

#include "importer/library/site.hpp"
#include "importer/ptx/syntax.hpp"

namespace kv::importer::library {
namespace {

using Constraint = llvm::InlineAsm::ConstraintInfo;

[[noreturn]] void refuse_constraint(const Constraint& constraint) {
  throw Refusal{"an `asm` operand with the constraint `" + llvm::join(constraint.Codes, "") + "`"};
}

// The value's own type if it fills the register, which saves casts.
llvm::Type* register_for(Builder& b, const Constraint& constraint, llvm::Type* type) {
  static const std::map<std::string, unsigned> kWidths = {{"b", 1},  {"c", 16}, {"h", 16}, {"r", 32},
                                                          {"f", 32}, {"l", 64}, {"N", 64}, {"d", 64}};
  const auto found = kWidths.find(llvm::join(constraint.Codes, ""));
  if (found == kWidths.end() || !type->isSingleValueType()) refuse_constraint(constraint);
  const unsigned width = type->isPointerTy() ? 64 : type->getPrimitiveSizeInBits().getFixedValue();
  if (width == found->second) return type;
  if (width > found->second) throw Refusal{"an `asm` operand that is wider than its register"};
  return b.getIntNTy(found->second);
}

// nvcc gives each value a register of its own, and joins those that are copied into one variable.
bool may_merge(const llvm::Value& result) {
  return llvm::any_of(result.users(), [](const llvm::User* user) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(user))
      return llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(store->getPointerOperand(), 0));
    if (llvm::isa<llvm::ExtractValueInst, llvm::CastInst>(user) || primitive_of(user) == Primitive::Join ||
        primitive_of(user) == Primitive::Slice)
      return may_merge(*user);
    return llvm::isa<llvm::PHINode, llvm::SelectInst>(user);
  });
}

// Resolves LLVM's escapes. A constant may stand anywhere, even in an opcode.
std::string expand(llvm::StringRef text, const std::map<unsigned, std::string>& constants) {
  std::string result;
  while (text.contains('$')) {
    const auto [before, after] = text.split('$');
    result += before;
    text = after;
    const bool is_braced = text.consume_front("{");
    unsigned position = 0;
    if (is_braced ? text.consume_front(":uid") : text.consume_front("$")) {
      result += is_braced ? "0" : "_$";
    } else if (!text.consumeInteger(10, position)) {
      result += constants.contains(position) ? constants.at(position) : "$" + std::to_string(position);
    } else {
      throw Refusal{"an `asm` statement with an escape that is not known"};
    }
    if (is_braced && !text.consume_front("}")) throw Refusal{"an `asm` operand with a modifier"};
  }
  return result + text.str();
}

// nvcc takes a statement that is neither `volatile` nor clobbers `memory` for a pure function. It drops one whose
// outputs are unused, and moves one out of a loop, past barriers.
void read_as_pure(const Site& site, const std::string& text) {
  constexpr std::array kEffects{"st", "atom", "red",  "bar",      "barrier",  "mbarrier",  "membar",     "fence",
                                "cp", "exit", "trap", "ldmatrix", "stmatrix", "wmma.load", "wmma.store", "wgmma"};
  bool has_load = false;
  for (const ptx::Instruction& instruction : ptx::parse(text).instructions) {
    const std::string dotted = instruction.mnemonic + ".";
    const auto is_it = [&](const std::string& name) { return dotted.starts_with(name + "."); };
    const auto has = [&](const char* order) { return llvm::StringRef(dotted).contains(order); };
    if (std::ranges::any_of(kEffects, is_it) ||
        std::ranges::any_of(std::array{".relaxed", ".acquire", ".volatile"}, has))
      throw Refusal{"`" + instruction.mnemonic +
                    "` in an `asm` statement that is neither `volatile` nor clobbers `memory`"};
    has_load = has_load || is_it("ld");
  }
  if (!has_load) return;
  site.call.setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(site.b.getContext(), {}));
  site.b.CollectMetadataToCopy(&site.call, {llvm::LLVMContext::MD_invariant_load});
}

}  // namespace

Values lower_assembly(const Site& site) {
  const auto& assembly = llvm::cast<llvm::InlineAsm>(*site.call.getCalledOperand());
  const std::vector<llvm::Type*> types = site.result_types();
  std::vector<ptx::Output> outputs;
  Values inputs;
  std::map<unsigned, std::string> constants;
  for (const Constraint& constraint : assembly.ParseConstraints()) {
    if (constraint.Type == llvm::InlineAsm::isClobber) continue;
    if (constraint.isIndirect || constraint.Type == llvm::InlineAsm::isLabel) refuse_constraint(constraint);
    if (constraint.Type == llvm::InlineAsm::isOutput) {
      llvm::Type* type = register_for(site.b, constraint, types.at(outputs.size()));
      outputs.push_back(
          {.type = type->isPointerTy() ? site.b.getInt64Ty() : type,
           .may_be_an_input = !constraint.isEarlyClobber && (constraint.hasMatchingInput() || may_merge(site.call))});
      continue;
    }
    Value* value = site.args.at(inputs.size());
    const auto position = static_cast<unsigned>(outputs.size() + inputs.size());
    const std::string code = llvm::join(constraint.Codes, "");
    if (unsigned tied = 0; llvm::to_integer(code, tied, 10)) {
      if (value->getType()->isIntegerTy() && width_of(value) > 1 && value->getType() != outputs.at(tied).type)
        throw Refusal{"an `asm` operand that is read and written, and is narrower than its register"};
      outputs.at(tied).first = value;
      constants[position] = "$" + code;
    } else if (code == "n" || code == "i") {
      if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(value))
        constants[position] = llvm::toString(known->getValue(), 10, known->getBitWidth() > 1);
    } else {
      // Only a bool tells how it is extended, so no instruction may read more of any other value than it has.
      llvm::Type* type = register_for(site.b, constraint, value->getType());
      if (value->getType()->isIntegerTy(1)) value = site.b.as(value, type);
    }
    inputs.push_back(value);
  }
  for (ptx::Output& output : outputs) {
    if (output.first == nullptr)
      output.first = site.b.primitive(Primitive::Unset, output.type, site.b.getInt64(kAssemblyOutput));
  }
  const std::string text = expand(assembly.getAsmString(), constants);
  if (site.call.doesNotAccessMemory()) read_as_pure(site, text);
  return ptx::translate(site.b, text, outputs, inputs);
}

}  // namespace kv::importer::library
