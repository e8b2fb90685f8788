#include "importer/prepare/temporaries.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include <map>
#include <set>

#include "importer/prepare/source_types.hpp"

namespace kv::importer {
namespace {

class TemporaryFinder {
 public:
  explicit TemporaryFinder(llvm::Function& function) : function_(function) {
    for (llvm::Instruction& each : llvm::instructions(function)) {
      for (const llvm::DbgVariableRecord& record : llvm::filterDbgVars(each.getDbgRecordRange())) {
        // The names of a structured binding describe parts of what it refers to.
        const bool is_whole = record.getExpression()->getNumElements() == 0;
        if (record.isDbgDeclare())
          declared_[record.getAddress()] = is_whole ? record.getVariable()->getType() : nullptr;
      }
    }
  }

  std::vector<Temporary> run() {
    std::vector<Temporary> found;
    for (llvm::Instruction& each : function_.getEntryBlock()) {
      if (!is_temporary(&each) || each.use_empty()) continue;
      Temporary& temporary = found.emplace_back(Temporary{llvm::cast<llvm::AllocaInst>(&each)});
      temporary.block = extending_block(each);
      const Expression expression = expression_of(each);
      temporary.start = start_of(expression);
      if (temporary.block == nullptr) temporary.ends = ends_of(expression, *temporary.start->getParent());
    }
    return found;
  }

 private:
  using Expression = llvm::SetVector<llvm::Instruction*>;

  bool is_temporary(const llvm::Value* value) const {
    const auto is_named = [&](const char* start) { return value->getName().starts_with(start); };
    return llvm::isa<llvm::AllocaInst>(value) && !declared_.contains(value) &&
           llvm::any_of(std::array{"ref.tmp", "agg.tmp", "tmp", "coerce", ".compoundliteral"}, is_named);
  }

  // Whether the store binds a reference in a variable, or the array of its `initializer_list`.
  bool binds(const llvm::StoreInst& store) const {
    const auto* member = llvm::dyn_cast<llvm::GetElementPtrInst>(store.getPointerOperand());
    const auto* record = member != nullptr ? llvm::dyn_cast<llvm::StructType>(member->getSourceElementType()) : nullptr;
    if (record != nullptr && record->hasName() && record->getName().contains("::initializer_list")) return true;
    llvm::APInt byte(64, 0);
    const llvm::Value* holder =
        store.getPointerOperand()->stripAndAccumulateConstantOffsets(store.getDataLayout(), byte, true);
    if (const auto* result = llvm::dyn_cast<llvm::Argument>(holder)) return result->hasStructRetAttr();
    if (!llvm::isa<llvm::AllocaInst>(holder)) return false;
    const auto variable = declared_.find(holder);
    const llvm::DIType* type =
        variable != declared_.end() ? member_at(variable->second, byte.getSExtValue(), 8).type : nullptr;
    return type == nullptr || type->getTag() != llvm::dwarf::DW_TAG_pointer_type;
  }

  // Null if it ends with its statement. Only an address that goes through no call can extend a life.
  const llvm::DIScope* extending_block(const llvm::Value& temporary) {
    if (const auto [known, is_new] = blocks_.try_emplace(&temporary); !is_new) return known->second;
    llvm::SetVector<const llvm::Value*> addresses;
    addresses.insert(&temporary);
    for (size_t i = 0; i < addresses.size(); ++i) {
      for (const llvm::User* user : addresses[i]->users()) {
        if (llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst>(user)) addresses.insert(user);
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
        if (store == nullptr || store->getValueOperand() != addresses[i]) continue;
        const llvm::Value* holder = llvm::getUnderlyingObject(store->getPointerOperand(), 0);
        const llvm::DIScope* block = nullptr;
        if (is_temporary(holder)) {
          block = extending_block(*holder);
        } else if (binds(*store) && store->getDebugLoc()) {
          block = store->getDebugLoc()->getScope()->getNonLexicalBlockFileScope();
        }
        if (block != nullptr) return blocks_[&temporary] = block;
      }
    }
    return nullptr;
  }

  // All that uses it, or a result of that, or another temporary on the way.
  Expression expression_of(llvm::Instruction& temporary) {
    Expression found;
    const auto add_users = [&](llvm::Value& value) {
      for (llvm::User* user : value.users()) found.insert(llvm::cast<llvm::Instruction>(user));
    };
    add_users(temporary);
    for (size_t next = 0; next < found.size();) {
      llvm::Instruction* each = found[next++];
      add_users(*each);
      for (llvm::Value* operand : each->operand_values()) {
        llvm::Value* object = llvm::getUnderlyingObject(operand, 0);
        if (is_temporary(object) && extending_block(*object) == nullptr) add_users(*object);
      }
    }
    return found;
  }

  llvm::Instruction* start_of(const Expression& expression) {
    if (!dominators_) dominators_.emplace(function_);
    llvm::Instruction* start = expression.front();
    for (llvm::Instruction* each : expression) start = dominators_->findNearestCommonDominator(start, each);
    return llvm::isa<llvm::PHINode>(start) ? &*start->getParent()->getFirstInsertionPt() : start;
  }

  // The first places from which no part of the expression is reached, but by starting it again.
  static std::vector<llvm::Instruction*> ends_of(const Expression& expression, llvm::BasicBlock& first) {
    std::map<const llvm::BasicBlock*, llvm::Instruction*> lasts;
    llvm::SetVector<llvm::BasicBlock*> blocks;
    blocks.insert(&first);
    for (llvm::Instruction* each : expression) {
      llvm::Instruction*& last = lasts[each->getParent()];
      if (last == nullptr || last->comesBefore(each)) last = each;
      blocks.insert(each->getParent());
    }
    for (size_t i = 1; i < blocks.size(); ++i) blocks.insert_range(llvm::predecessors(blocks[i]));
    const auto goes_on = [&](llvm::BasicBlock* block) { return block != &first && blocks.contains(block); };
    std::vector<llvm::Instruction*> ends;
    for (llvm::BasicBlock* block : blocks) {
      if (llvm::any_of(llvm::successors(block), goes_on)) {
        for (llvm::BasicBlock* next : llvm::successors(block)) {
          if (!goes_on(next)) ends.push_back(&*next->getFirstInsertionPt());
        }
      } else if (llvm::Instruction* last = lasts[block]; last == nullptr || llvm::isa<llvm::PHINode>(last)) {
        ends.push_back(&*block->getFirstInsertionPt());
      } else {
        ends.push_back(last->isTerminator() ? last : last->getNextNode());
      }
    }
    return ends;
  }

  llvm::Function& function_;
  std::map<const llvm::Value*, const llvm::DIType*> declared_;
  std::map<const llvm::Value*, const llvm::DIScope*> blocks_;
  std::optional<llvm::DominatorTree> dominators_;  // made when first needed
};

}  // namespace

std::vector<Temporary> find_temporaries(llvm::Function& function) { return TemporaryFinder(function).run(); }

}  // namespace kv::importer
