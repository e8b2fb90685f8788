// A test of an mbarrier is a wait if a failure leads back to it with no effect, and if nothing afterwards can tell how
// often it failed. It then succeeds at once, and folding removes the loop.
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include <set>

#include "importer/prepare/pipelines.hpp"
#include "importer/prepare/steps.hpp"

namespace kv::importer {
namespace {

// One way through the code after the test, with the values that its result decides.
class Walk {
 public:
  Walk(llvm::CallInst& test, bool result) : at(test.getNextNode()) {
    known[&test] = llvm::ConstantInt::getBool(test.getContext(), result);
  }

  // Up to the end of the block, or to `stop`.
  template <class Visit>
  void run(const llvm::Instruction* stop, const Visit& visit) {
    for (; at != stop; at = at->getNextNode()) {
      visit(*at);
      if (at->isTerminator()) return;
      if (!llvm::isa<llvm::PHINode>(at)) known[at] = evaluated(*at);
    }
  }

  std::vector<llvm::BasicBlock*> successors() const {
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(at);
    const llvm::Constant* condition = branch && branch->isConditional() ? constant(branch->getCondition()) : nullptr;
    if (condition != nullptr) return {branch->getSuccessor(condition->isOneValue() ? 0 : 1)};
    return {llvm::succ_begin(at), llvm::succ_end(at)};
  }

  void enter(llvm::BasicBlock& block) {
    std::vector<std::pair<llvm::Value*, llvm::Constant*>> values;
    for (llvm::PHINode& phi : block.phis())
      values.emplace_back(&phi, constant(phi.getIncomingValueForBlock(at->getParent())));
    for (const auto& [phi, value] : values) known[phi] = value;
    at = &block.front();
  }

  llvm::Constant* constant(llvm::Value* value) const {
    auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
    return number != nullptr ? number : known.lookup(value);
  }

  llvm::Instruction* at;
  llvm::DenseMap<llvm::Value*, llvm::Constant*> known;

 private:
  llvm::Constant* evaluated(llvm::Instruction& each) const {
    if (llvm::isa<llvm::SelectInst>(each)) {
      const llvm::Constant* condition = constant(each.getOperand(0));
      return condition != nullptr ? constant(each.getOperand(condition->isOneValue() ? 1 : 2)) : nullptr;
    }
    if (!llvm::isa<llvm::BinaryOperator, llvm::CastInst, llvm::ICmpInst>(each)) return nullptr;
    llvm::SmallVector<llvm::Constant*> operands;
    for (llvm::Value* operand : each.operand_values()) operands.push_back(constant(operand));
    if (llvm::is_contained(operands, nullptr)) return nullptr;
    return llvm::dyn_cast_or_null<llvm::ConstantInt>(
        llvm::ConstantFoldInstOperands(&each, operands, each.getDataLayout()));
  }
};

class Retries {
 public:
  Retries(llvm::CallInst& test, const llvm::DominatorTree& dominators) : test_(test), dominators_(dominators) {}

  bool are_a_wait() {
    if (!leads_back(Walk(test_, false))) return false;
    find_varying();
    if (llvm::any_of(test_.args(), [&](const llvm::Value* operand) { return varying_.contains(operand); }))
      return false;
    return llvm::all_of(retried_, [&](const llvm::Instruction* each) { return is_idle(*each); }) && leaves_no_trace();
  }

 private:
  bool leads_back(Walk walk) {
    walk.run(&test_, [&](llvm::Instruction& each) { retried_.insert(&each); });
    if (walk.at == &test_) return true;
    const std::vector<llvm::BasicBlock*> next = walk.successors();
    return !next.empty() && llvm::all_of(next, [&](llvm::BasicBlock* block) {
      Walk onward = walk;
      onward.enter(*block);
      return --blocks_left_ > 0 && leads_back(std::move(onward));
    });
  }

  bool is_chosen_by_varying(const llvm::BasicBlock& join) const {
    const llvm::BasicBlock* fork = dominators_.getNode(&join)->getIDom()->getBlock();
    if (!retried_.contains(fork->getTerminator())) return true;  // it heads the loop
    return llvm::any_of(varying_, [&](const llvm::Value* value) {
      const auto* end = llvm::cast<llvm::Instruction>(value);
      return end->isTerminator() && dominators_.dominates(fork, end->getParent()) &&
             !dominators_.dominates(&join, end->getParent());
    });
  }

  // What may differ from one try to the next. A phi that is entered from later on does.
  void find_varying() {
    const auto varies = [&](const llvm::Instruction& each) {
      const llvm::BasicBlock* block = each.getParent();
      const auto is_later = [&](const llvm::BasicBlock* from) { return dominators_.dominates(block, from); };
      if (llvm::isa<llvm::PHINode>(each) &&
          (llvm::any_of(llvm::predecessors(block), is_later) || is_chosen_by_varying(*block)))
        return true;
      return primitive_of(&each) == Primitive::Arbitrary ||
             llvm::any_of(each.operand_values(),
                          [&](const llvm::Value* operand) { return varying_.contains(operand); });
    };
    for (size_t before = SIZE_MAX; std::exchange(before, varying_.size()) != varying_.size();) {
      for (const llvm::Instruction* each : retried_) {
        if (!varying_.contains(each) && varies(*each)) varying_.insert(each);
      }
    }
  }

  // What can fault must do just what it did before the first try.
  bool is_idle(const llvm::Instruction& each) const {
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&each);
    if (is_removable(each) || llvm::isa<llvm::BranchInst>(each) ||
        llvm::isa_and_nonnull<llvm::MinMaxIntrinsic>(intrinsic))
      return true;
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&each);
    const bool repeats = load != nullptr
                             ? llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(load->getPointerOperand()))
                             : each.isBinaryOp() || primitive_of(&each) == Primitive::Assert;
    return repeats && !varying_.contains(&each) && dominators_.dominates(&each, &test_);
  }

  // Success leaves the loop by one way, and what is used afterwards does not vary, or is decided by the success.
  bool leaves_no_trace() {
    Walk walk(test_, true);
    for (;;) {
      walk.run(&test_, [](llvm::Instruction&) {});
      if (walk.at == &test_ || --blocks_left_ <= 0) return false;
      if (!retried_.contains(walk.at)) break;
      const std::vector<llvm::BasicBlock*> next = walk.successors();
      if (next.size() != 1) return false;
      walk.enter(*next[0]);
    }
    return llvm::all_of(retried_, [&](llvm::Instruction* each) {
      return !varying_.contains(each) || walk.constant(each) != nullptr ||
             llvm::all_of(each->users(),
                          [&](llvm::User* user) { return retried_.contains(llvm::cast<llvm::Instruction>(user)); });
    });
  }

  llvm::CallInst& test_;
  const llvm::DominatorTree& dominators_;
  llvm::DenseSet<llvm::Instruction*> retried_;  // what may run between a failure and the next try
  std::set<const llvm::Value*> varying_;
  int blocks_left_ = 512;
};

}  // namespace

void resolve_waits(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  for (llvm::CallInst* test : calls_of(function, Primitive::TryWait)) {
    if (!Retries(*test, dominators).are_a_wait()) {
      refuse_in_place_of(*test, "a test of an mbarrier that is not in a loop which does nothing but wait for it");
      continue;
    }
    llvm::IRBuilder<> builder(test);
    call(builder, Primitive::Await, builder.getVoidTy(), llvm::SmallVector<llvm::Value*>(test->args()));
    test->replaceAllUsesWith(builder.getTrue());
    test->eraseFromParent();
  }
}

}  // namespace kv::importer
