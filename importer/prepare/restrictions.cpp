// `__restrict__` promises that no other pointer or thread shares what is written through a pointer. So nvcc keeps such
// a value in a register across barriers and fences, and drops a store that a later one overwrites.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "importer/prepare/steps.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

bool calls_any(const llvm::Instruction& each, std::initializer_list<const char*> words) {
  const auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
  if (site == nullptr) return false;
  const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(site->getCalledOperand());
  const llvm::StringRef text = assembly != nullptr ? assembly->getAsmString() : site->getCalledOperand()->getName();
  return llvm::any_of(words, [&](const char* word) { return text.contains(word); });
}

bool is_barrier(const llvm::Instruction& each) { return calls_any(each, {"bar.", "barrier", "grid_group"}); }

bool may_hand_over(const llvm::Instruction& each) {
  return each.isAtomic() || calls_any(each, {"membar", "fence", ".acq", ".release"});
}

using Accesses = std::set<llvm::Instruction*>;

struct Uses {
  Accesses accesses;     // loads and stores
  Accesses others;       // atomics, and calls that may be
  bool is_kept = false;  // in memory, where it is lost from sight
};

Uses uses_of(llvm::Instruction& pointer) {
  Uses uses;
  llvm::SetVector<llvm::Value*> derived;
  derived.insert(&pointer);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (llvm::User* user : derived[i]->users()) {
      if (llvm::getLoadStorePointerOperand(user) == derived[i]) {
        uses.accesses.insert(llvm::cast<llvm::Instruction>(user));
      } else if (llvm::isa<llvm::StoreInst>(user)) {
        uses.is_kept = uses.is_kept || derived[i]->getType()->isPointerTy();
      } else if (llvm::isa<llvm::GetElementPtrInst, llvm::CastInst, llvm::BinaryOperator, llvm::PHINode,
                           llvm::SelectInst>(user) ||
                 primitive_of(user) == Primitive::Restrict) {
        if (llvm::isa<llvm::GetElementPtrInst>(user) && user->getOperand(0) != derived[i]) continue;
        derived.insert(user);
      } else if (llvm::isa<llvm::CallInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(user) && !primitive_of(user)) {
        uses.others.insert(llvm::cast<llvm::Instruction>(user));
      }
    }
  }
  return uses;
}

// How far a path has come, at most.
enum class Progress { Unused, Used, PastBarrier };

// Both threads pass the barrier, so some path leads from the one's access over it to the other's.
bool spans_barrier(llvm::Instruction& pointer, const Uses& uses) {
  std::map<const llvm::BasicBlock*, Progress> entries;
  for (llvm::SmallVector<llvm::BasicBlock*> pending{pointer.getParent()}; !pending.empty();) {
    llvm::BasicBlock* block = pending.pop_back_val();
    Progress progress = entries[block];
    for (llvm::Instruction& each : *block) {
      if (&each == &pointer) progress = Progress::Unused;
      if (uses.accesses.contains(&each) || uses.others.contains(&each)) {
        if (std::exchange(progress, Progress::Used) == Progress::PastBarrier) return true;
      } else if (progress == Progress::Used && is_barrier(each)) {
        progress = Progress::PastBarrier;
      }
    }
    for (llvm::BasicBlock* next : llvm::successors(block)) {
      const auto [entry, is_new] = entries.try_emplace(next);
      if (is_new || progress > entry->second) pending.push_back(next);
      entry->second = std::max(entry->second, progress);
    }
  }
  return false;
}

void mark_exchanges(llvm::Instruction& pointer, const Uses& uses) {
  const auto is_volatile = [](const llvm::Instruction* access) { return access->isVolatile(); };
  if (!uses.is_kept && uses.others.empty() && llvm::all_of(uses.accesses, is_volatile)) return;
  const auto all = llvm::instructions(*pointer.getFunction());
  // The other side of a release or acquire may stand anywhere.
  const bool is_open = llvm::any_of(all, may_hand_over) || (uses.is_kept && llvm::any_of(all, is_barrier));
  if (!is_open && !spans_barrier(pointer, uses)) return;
  for (llvm::Instruction* access : uses.accesses) add_mark(*access, Mark::AcrossBarrier);
  if (!is_open && uses.others.empty()) return;
  llvm::IRBuilder<> builder(&pointer);
  call(builder, Primitive::Assert, builder.getVoidTy(),
       call(builder, Primitive::Exclusive, builder.getInt1Ty(), pointer.getOperand(0)));
}

// The parameters and variables that the function's other accesses start from, each with whether one of those stores.
llvm::MapVector<llvm::Value*, bool> other_starts(llvm::Function& function, const Accesses& own) {
  llvm::MapVector<llvm::Value*, bool> starts;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
    if (pointer == nullptr || own.contains(&each)) continue;
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
    for (const llvm::Value* object : objects) {
      if (llvm::isa<llvm::Argument, llvm::GlobalVariable>(object) || primitive_of(object) == Primitive::Argument)
        starts[const_cast<llvm::Value*>(object)] |= llvm::isa<llvm::StoreInst>(each);
    }
  }
  return starts;
}

void demand_distinct(llvm::Instruction& pointer, const Accesses& accesses) {
  if (accesses.empty()) return;
  const bool stores = llvm::any_of(accesses, llvm::IsaPred<llvm::StoreInst>);
  for (const auto& [start, other_stores] : other_starts(*pointer.getFunction(), accesses)) {
    if (!stores && !other_stores) continue;
    // The kernel's arguments are read one after the other.
    auto* argument = llvm::dyn_cast<llvm::Instruction>(start);
    const bool is_later =
        argument != nullptr && argument->getParent() == pointer.getParent() && pointer.comesBefore(argument);
    llvm::IRBuilder<> builder(is_later ? argument->getNextNode() : &pointer);
    call(builder, Primitive::Assert, builder.getVoidTy(),
         call(builder, Primitive::Distinct, builder.getInt1Ty(), {pointer.getOperand(0), start}));
  }
}

}  // namespace

void mark_restricted_members(llvm::Function& function, const std::vector<Variable>& locals) {
  for (llvm::Instruction& each : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&each);
    if (store == nullptr || !store->getValueOperand()->getType()->isPointerTy() || has_mark(each, Mark::OfMember))
      continue;
    int64_t byte = 0;
    const llvm::Value* local =
        llvm::GetPointerBaseWithConstantOffset(store->getPointerOperand(), byte, function.getDataLayout());
    if (!llvm::isa<llvm::AllocaInst>(local)) continue;
    const auto mark =
        llvm::find_if(local->users(), [](const llvm::User* user) { return primitive_of(user) == Primitive::Forget; });
    if (mark == local->user_end()) continue;
    const Variable& variable = locals[llvm::cast<llvm::ConstantInt>(mark->getOperand(1))->getZExtValue()];
    if (byte < 0 || !member_at(variable.type, byte, sizeof(int64_t)).is_restricted) continue;
    llvm::IRBuilder<> builder(store);
    store->setOperand(0, call(builder, Primitive::Restrict, store->getOperand(0)->getType(), store->getOperand(0)));
    add_mark(each, Mark::OfMember);
  }
}

bool resolve_restrictions(llvm::Function& function) {
  std::vector<llvm::Instruction*> pointers;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (primitive_of(&each) == Primitive::Restrict) pointers.push_back(&each);
  }
  std::vector<Accesses> accesses;
  for (llvm::Instruction* pointer : pointers) {
    Uses uses = uses_of(*pointer);
    mark_exchanges(*pointer, uses);
    accesses.push_back(std::move(uses.accesses));
  }
  // The value that an assignment such as `p += n` gives is the same pointer still.
  for (auto [pointer, own] : llvm::zip(pointers, accesses)) {
    const auto holds_it = [&own = own](const Accesses& other) {
      return other != own && std::ranges::includes(other, own);
    };
    if (llvm::any_of(accesses, holds_it)) own.clear();
  }
  for (llvm::Instruction* pointer : pointers) pointer->replaceAllUsesWith(pointer->getOperand(0));
  for (const auto& [pointer, own] : llvm::zip(pointers, accesses)) {
    demand_distinct(*pointer, own);
    pointer->eraseFromParent();
  }
  return !pointers.empty();
}

}  // namespace kv::importer
