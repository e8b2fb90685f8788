// The registers of `wgmma`. C++ loads them before the `asm` statement and stores them after it, but the compiler keeps
// each in one register, so those are no accesses.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include <set>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/pipelines.hpp"

namespace kv::importer {
namespace {

// The operands of the statement that stand in a list of some `wgmma`.
std::set<unsigned> listed_operands(llvm::StringRef text) {
  constexpr llvm::StringRef kProduct = "wgmma.mma_async";
  std::set<unsigned> listed;
  while (text.contains(kProduct)) {
    text = text.split(kProduct).second;
    // The lists come first.
    llvm::StringRef lists = text.split(';').first;
    lists = lists.take_front(lists.rfind('}') + 1);
    while (lists.contains('$')) {
      lists = lists.split('$').second;
      if (unsigned position = 0; !lists.consumeInteger(10, position)) listed.insert(position);
    }
  }
  return listed;
}

// The store that takes this output, if nothing else does.
llvm::StoreInst* store_of(llvm::CallInst& site, unsigned output) {
  llvm::Value* result = site.getType()->isStructTy() ? nullptr : &site;
  for (llvm::User* user : site.users()) {
    auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(user);
    if (part != nullptr && part->getIndices()[0] == output) result = part;
  }
  return result != nullptr && result->hasOneUse() ? llvm::dyn_cast<llvm::StoreInst>(result->user_back()) : nullptr;
}

void hold_operands(llvm::CallInst& site) {
  const auto& assembly = llvm::cast<llvm::InlineAsm>(*site.getCalledOperand());
  const bool is_empty = assembly.getAsmString().trim().empty();
  const std::set<unsigned> listed = listed_operands(assembly.getAsmString());
  unsigned outputs = 0, inputs = 0;
  for (const llvm::InlineAsm::ConstraintInfo& constraint : assembly.ParseConstraints()) {
    if (constraint.isIndirect) return;
    outputs += constraint.Type == llvm::InlineAsm::isOutput ? 1 : 0;
    if (constraint.Type != llvm::InlineAsm::isInput) continue;
    unsigned position = outputs + inputs;
    auto* load = llvm::dyn_cast<llvm::LoadInst>(site.getArgOperand(inputs++));
    const bool is_tied = llvm::to_integer(llvm::join(constraint.Codes, ""), position, 10);
    if (load == nullptr || !load->isSimple() || !load->hasOneUse() || value_bytes(load->getType()) != 4 ||
        !(listed.contains(position) || (is_empty && is_tied)))
      continue;
    llvm::Value* cell = load->getPointerOperand();
    llvm::StoreInst* store = is_tied ? store_of(site, position) : nullptr;
    if (is_tied && (store == nullptr || store->getPointerOperand() != cell)) continue;
    llvm::IRBuilder<> builder(load);
    load->replaceAllUsesWith(call(builder, Primitive::Held, load->getType(), cell));
    load->eraseFromParent();
    if (store == nullptr) continue;
    builder.SetInsertPoint(store);
    call(builder, Primitive::PutBack, builder.getVoidTy(), {cell, store->getValueOperand()});
    store->eraseFromParent();
  }
}

bool is_same_value(const llvm::Value* a, const llvm::Value* b) {
  const auto *first = llvm::dyn_cast<llvm::Instruction>(a), *second = llvm::dyn_cast<llvm::Instruction>(b);
  if (a == b || first == nullptr || second == nullptr) return a == b;
  return llvm::isa<llvm::BinaryOperator, llvm::CastInst>(first) && first->isSameOperationAs(second) &&
         std::ranges::equal(first->operands(), second->operands(), is_same_value);
}

// An address as a sum. Indices that wrap change nothing here, since the first cell and the last are within bounds.
class Sum {
 public:
  void add_address(const llvm::Value* address, int64_t sign, const llvm::DataLayout& layout) {
    const auto* step = llvm::dyn_cast<llvm::GEPOperator>(address);
    if (step == nullptr) return add(address, sign);
    for (auto index = llvm::gep_type_begin(step); index != llvm::gep_type_end(step); ++index) {
      if (llvm::StructType* record = index.getStructTypeOrNull()) {
        const uint64_t member = llvm::cast<llvm::ConstantInt>(index.getOperand())->getZExtValue();
        constant_ += sign * layout.getStructLayout(record)->getElementOffset(member).getFixedValue();
      } else {
        add(index.getOperand(), sign * index.getSequentialElementStride(layout).getFixedValue());
      }
    }
    add_address(step->getPointerOperand(), sign, layout);
  }

  bool equals(uint64_t bytes) const {
    return constant_ == bytes && llvm::all_of(terms_, [](const auto& term) { return term.second == 0; });
  }

 private:
  void add(const llvm::Value* value, uint64_t scale) {
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      constant_ += scale * number->getSExtValue();
    } else if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value) &&
               llvm::cast<llvm::CastInst>(value)->getSrcTy()->isIntegerTy(32)) {
      add(llvm::cast<llvm::User>(value)->getOperand(0), scale);
    } else if (llvm::Operator::getOpcode(value) == llvm::Instruction::Add) {
      for (const llvm::Value* operand : llvm::cast<llvm::User>(value)->operand_values()) add(operand, scale);
    } else if (const auto same =
                   llvm::find_if(terms_, [&](const auto& term) { return is_same_value(term.first, value); });
               same != terms_.end()) {
      same->second += scale;
    } else {
      terms_.emplace_back(value, scale);
    }
  }

  std::vector<std::pair<const llvm::Value*, uint64_t>> terms_;
  uint64_t constant_ = 0;
};

bool puts_back(const llvm::User* user, const llvm::Value* held) {
  return primitive_of(user) == Primitive::PutBack && user->getOperand(1) == held &&
         user->getOperand(0) == llvm::cast<llvm::User>(held)->getOperand(0);
}

// The address of the first of the joined registers, if they are neighbours in a local and serve for nothing else.
llvm::Value* first_cell(llvm::Value* registers) {
  if (primitive_of(registers) != Primitive::Join) return nullptr;
  auto& join = llvm::cast<llvm::CallInst>(*registers);
  llvm::Value* first = nullptr;
  for (const llvm::Use& held : join.args()) {
    if (primitive_of(held) != Primitive::Held) return nullptr;
    const auto is_allowed = [&](const llvm::User* user) {
      const auto multiplies = [](const llvm::User* each) { return primitive_of(each) == Primitive::Wgmma; };
      return puts_back(user, held) ||
             (primitive_of(user) == Primitive::Join && llvm::all_of(user->users(), multiplies));
    };
    llvm::Value* cell = llvm::cast<llvm::User>(held)->getOperand(0);
    first = first != nullptr ? first : cell;
    Sum distance;
    distance.add_address(cell, 1, join.getDataLayout());
    distance.add_address(first, -1, join.getDataLayout());
    if (!llvm::all_of(held->users(), is_allowed) || !distance.equals(uint64_t{4} * held.getOperandNo())) return nullptr;
  }
  return llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(first, 0)) ? first : nullptr;
}

// Adds the locals that it uses to `arrays`. Gives what is wrong, or null.
const char* add_resolved(llvm::CallInst& product, std::set<const llvm::Value*>& arrays) {
  constexpr unsigned kSums = 6, kOperands = 9;
  llvm::IRBuilder<> builder(&product);
  std::vector<llvm::Value*> operands(product.arg_begin(), product.arg_end());
  for (unsigned position = kSums; position < kOperands; ++position) {
    llvm::Value* given = operands[position];
    if (given->getType()->isVectorTy()) {
      operands[position] = first_cell(given);
      if (operands[position] == nullptr)
        return "a `wgmma` whose registers are not neighbouring elements of one local array, named as they are";
      arrays.insert(llvm::getUnderlyingObject(operands[position], 0));
      operands.push_back(builder.getInt64(position == kSums ? value_bytes(given->getType()) : kInRegisters));
      continue;
    }
    const Descriptor descriptor = read_descriptor(given);
    if (descriptor.start == nullptr)
      return "a descriptor of `wgmma` that is not an address, cut to its 14 bits, beside fields that are constant";
    operands[position] = descriptor.start;
    operands.push_back(builder.getInt64(descriptor.rest));
  }
  call(builder, Primitive::Wgmma, builder.getVoidTy(), operands);
  return nullptr;
}

}  // namespace

void hold_registers(llvm::Function& function) {
  std::vector<llvm::CallInst*> sites;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (auto* site = llvm::dyn_cast<llvm::CallInst>(&each); site != nullptr && site->isInlineAsm())
      sites.push_back(site);
  }
  for (llvm::CallInst* site : sites) hold_operands(*site);
}

void resolve_products(llvm::Function& function) {
  std::set<const llvm::Value*> arrays;
  const std::vector<llvm::CallInst*> products = calls_of(function, Primitive::Wgmma);
  for (llvm::CallInst* product : products) {
    llvm::IRBuilder<> builder(product);
    if (const char* problem = add_resolved(*product, arrays)) refuse(builder, builder.getVoidTy(), problem);
  }
  std::set<const llvm::Value*> multiplied;
  for (llvm::CallInst* product : products) {
    const llvm::SmallVector<llvm::Value*> operands(product->args());
    product->eraseFromParent();
    for (llvm::Value* operand : operands) {
      if (primitive_of(operand) != Primitive::Join || !operand->getType()->isVectorTy() || !operand->use_empty())
        continue;
      for (const llvm::Value* held : llvm::cast<llvm::CallInst>(operand)->args()) multiplied.insert(held);
      llvm::cast<llvm::Instruction>(operand)->eraseFromParent();
    }
  }
  // What names any other variable is an ordinary load and store after all.
  const auto is_in_array = [&](llvm::Value* cell) { return arrays.contains(llvm::getUnderlyingObject(cell, 0)); };
  for (llvm::CallInst* end : calls_of(function, Primitive::PutBack)) {
    llvm::Value *cell = end->getArgOperand(0), *value = end->getArgOperand(1);
    if (!is_in_array(cell) || primitive_of(value) != Primitive::Held || !puts_back(end, value))
      llvm::IRBuilder<>(end).CreateStore(value, cell);
    end->eraseFromParent();
  }
  for (llvm::CallInst* held : calls_of(function, Primitive::Held)) {
    llvm::IRBuilder<> builder(held);
    llvm::Value* cell = held->getArgOperand(0);
    if (!held->use_empty() || !is_in_array(cell)) {
      held->replaceAllUsesWith(builder.CreateLoad(held->getType(), cell));
    } else if (!multiplied.contains(held)) {
      call(builder, Primitive::Mention, builder.getVoidTy(), cell);
    }
    held->eraseFromParent();
  }
}

}  // namespace kv::importer
