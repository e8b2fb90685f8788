// Addresses in other blocks, and the barrier of the cluster.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

#include <set>

#include "importer/prepare/pipelines.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/support/llvm_ir.hpp"

namespace kv::importer {
namespace {

bool has_tag(const llvm::Instruction& site, unsigned position, auto value) {
  return llvm::cast<llvm::ConstantInt>(site.getOperand(position))->equalsInt(static_cast<uint64_t>(value));
}

bool runs_only_if(const llvm::Instruction& each, const llvm::Value* condition) {
  const llvm::BasicBlock* before = each.getParent()->getSinglePredecessor();
  const auto* branch = before != nullptr ? llvm::dyn_cast<llvm::BranchInst>(before->getTerminator()) : nullptr;
  return branch != nullptr && branch->isConditional() && branch->getCondition() == condition &&
         branch->getSuccessor(0) == each.getParent();
}

// Where the result of one MapRank goes.
struct RemoteUses {
  std::vector<llvm::Instruction*> arrivals;
  std::vector<llvm::SelectInst*> guarded;  // as `@p mapa` leaves it

  // False if it goes anywhere but to arrivals. It is that address only where `guard` holds, unless that is null.
  bool follow(llvm::Value& address, const llvm::Value* guard) {
    return llvm::all_of(address.uses(), [&](llvm::Use& use) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (primitive_of(user) == Primitive::InForm) return true;
      if (primitive_of(user) == Primitive::Arrive) {
        arrivals.push_back(user);
        return use.getOperandNo() == 1 && has_tag(*user, 4, Remoteness::MayBeRemote) &&
               (guard == nullptr || runs_only_if(*user, guard));
      }
      if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(user)) {
        guarded.push_back(choice);
        return guard == nullptr && use.getOperandNo() == 1 && follow(*choice, choice->getCondition());
      }
      const bool moves = user->getOpcode() == llvm::Instruction::Add ||
                         (llvm::isa<llvm::GetElementPtrInst>(user) && use.getOperandNo() == 0);
      return (moves || without_casts(user) != user) && follow(*user, guard);
    });
  }
};

void resolve_rank(llvm::CallInst& mapping) {
  RemoteUses uses;
  if (!uses.follow(mapping, nullptr))
    return refuse_in_place_of(mapping, "an address in another block that serves for more than arriving at an mbarrier");
  for (llvm::Instruction* arrival : uses.arrivals) {
    arrival->setOperand(4, llvm::IRBuilder<>(arrival).getInt32(static_cast<uint32_t>(Remoteness::Remote)));
    arrival->setOperand(5, mapping.getArgOperand(1));
  }
  for (llvm::SelectInst* choice : uses.guarded) choice->replaceAllUsesWith(choice->getTrueValue());
  mapping.replaceAllUsesWith(mapping.getArgOperand(0));
  mapping.eraseFromParent();
}

// It touches no memory but the thread's own, and meets no other thread.
bool is_private(const llvm::Instruction& each) {
  if (const std::optional<Primitive> primitive = primitive_of(&each)) {
    return is_removable(each) || llvm::is_contained({Primitive::Assert, Primitive::Prove, Primitive::Requires,
                                                     Primitive::Forget, Primitive::Apart, Primitive::Elect},
                                                    *primitive);
  }
  if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each))
    return llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer, 0));
  return !each.mayReadOrWriteMemory();
}

// The one wait that follows each time, that nothing else leads to, and before which all is private. Otherwise null.
llvm::Instruction* wait_after(llvm::Instruction& arrival) {
  std::set<llvm::Instruction*> waits;
  std::set<llvm::BasicBlock*> entered, left;
  for (llvm::SmallVector<llvm::Instruction*> pending{arrival.getNextNode()}; !pending.empty();) {
    llvm::Instruction* each = pending.pop_back_val();
    while (!each->isTerminator() && is_private(*each)) each = each->getNextNode();
    if (primitive_of(each) == Primitive::ClusterWait) {
      waits.insert(each);
      continue;
    }
    if (!each->isTerminator() || llvm::isa<llvm::ReturnInst>(each)) return nullptr;
    left.insert(each->getParent());
    for (llvm::BasicBlock* next : llvm::successors(each)) {
      if (entered.insert(next).second) pending.push_back(&next->front());
    }
  }
  const bool has_one_entry = llvm::all_of(entered, [&](llvm::BasicBlock* block) {
    return llvm::all_of(llvm::predecessors(block), [&](llvm::BasicBlock* from) { return left.contains(from); });
  });
  return has_one_entry && waits.size() == 1 ? *waits.begin() : nullptr;
}

// Whether a relaxed arrival does all that a release would: since the start or the last barrier of the cluster, the
// thread has at most initialised mbarriers, and fenced them.
bool has_nothing_to_release(llvm::Instruction& arrival) {
  std::set<std::pair<llvm::Instruction*, bool>> seen;
  for (llvm::SmallVector<std::pair<llvm::Instruction*, bool>> pending{{&arrival, false}}; !pending.empty();) {
    auto [each, is_fenced] = pending.pop_back_val();
    llvm::BasicBlock* block = each->getParent();
    while ((each = each->getPrevNode()) != nullptr && primitive_of(each) != Primitive::ClusterSync) {
      const std::optional<Primitive> primitive = primitive_of(each);
      is_fenced = is_fenced || primitive == Primitive::InitFence;
      const bool only_orders =
          primitive && llvm::is_contained({Primitive::InitFence, Primitive::ProxyFence, Primitive::Sync,
                                           Primitive::WarpSync, Primitive::Shuffle, Primitive::Vote},
                                          *primitive);
      if (!is_private(*each) && !only_orders && !(is_fenced && primitive == Primitive::InitBarrier)) return false;
    }
    if (each != nullptr) continue;
    for (llvm::BasicBlock* from : llvm::predecessors(block)) {
      if (seen.emplace(from->getTerminator(), is_fenced).second) pending.emplace_back(from->getTerminator(), is_fenced);
    }
  }
  return true;
}

}  // namespace

void resolve_clusters(llvm::Function& function) {
  for (llvm::CallInst* mapping : calls_of(function, Primitive::MapRank)) resolve_rank(*mapping);
  const std::string apart =
      "a barrier of the cluster whose arrival and wait do not follow each other with no access between";
  for (llvm::CallInst* arrival : calls_of(function, Primitive::ClusterArrive)) {
    llvm::Instruction* wait = wait_after(*arrival);
    if (wait == nullptr) {
      refuse_in_place_of(*arrival, apart);
    } else if (has_tag(*arrival, 0, true) && !has_nothing_to_release(*arrival)) {
      refuse_in_place_of(*arrival,
                         "a `.relaxed` arrival at the cluster's barrier, which orders no memory, after an access other "
                         "than `mbarrier.init` with its `fence.mbarrier_init`");
    } else {
      llvm::IRBuilder<> builder(wait);
      call(builder, Primitive::ClusterSync, builder.getVoidTy());
      wait->eraseFromParent();
      arrival->eraseFromParent();
    }
  }
  for (llvm::CallInst* wait : calls_of(function, Primitive::ClusterWait)) refuse_in_place_of(*wait, apart);
  for (llvm::CallInst* fence : calls_of(function, Primitive::InitFence)) fence->eraseFromParent();
}

}  // namespace kv::importer
