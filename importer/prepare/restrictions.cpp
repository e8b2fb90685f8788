// `__restrict__` promises that no other pointer or thread shares what is written through a pointer. So nvcc keeps such
// a value in a register across barriers and fences, and drops a store that a later one overwrites.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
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
  llvm::SetVector<llvm::Value*> derived;
  Accesses accesses;     // loads and stores
  Accesses others;       // atomics, and calls that may be
  bool is_kept = false;  // in memory, where it is lost from sight
};

Uses uses_of(llvm::Instruction& pointer) {
  Uses uses;
  llvm::SetVector<llvm::Value*>& derived = uses.derived;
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

bool may_write(const llvm::Instruction& access) {
  const auto* site = llvm::dyn_cast<llvm::CallInst>(&access);
  if (site == nullptr) return !llvm::isa<llvm::LoadInst>(access);
  if (site->isInlineAsm()) return calls_any(access, {"st.", "atom", "red.", "cp.", "stmatrix", "store"});
  return !site->onlyReadsMemory() && !calls_any(access, {"load", "ldg", "ldmatrix"});
}

// The operands that may be addresses which it accesses. Mbarriers and tensor maps have rules of their own.
llvm::SmallVector<llvm::Value*> addresses_of(llvm::Instruction& each) {
  if (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each)) return {pointer};
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(each)) return {each.getOperand(0)};
  auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
  if (site == nullptr || primitive_of(site) || calls_any(each, {"mbarrier", "tensor", "prefetch"}) ||
      (site->isInlineAsm() ? !calls_any(each, {"["}) : site->doesNotAccessMemory()))
    return {};
  return llvm::filter_to_vector(llvm::SmallVector<llvm::Value*>(site->args()), [&](const llvm::Value* operand) {
    const llvm::Type* type = operand->getType();
    return type->isPointerTy() || (site->isInlineAsm() && (type->isIntegerTy(32) || type->isIntegerTy(64)));
  });
}

// nvcc keeps `asm` statements in their order, so only the pointer's other accesses count.
Accesses movable_accesses(const Uses& uses) {
  Accesses found = uses.accesses;
  for (llvm::Instruction* other : uses.others) {
    const auto* site = llvm::dyn_cast<llvm::CallInst>(other);
    if ((site == nullptr || !site->isInlineAsm()) && !addresses_of(*other).empty()) found.insert(other);
  }
  return found;
}

// What the function's other accesses start from, each with whether one of those writes.
llvm::MapVector<llvm::Value*, bool> other_starts(llvm::Function& function, const Uses& own) {
  llvm::MapVector<llvm::Value*, bool> starts;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    for (llvm::Value* address : addresses_of(each)) {
      if (own.derived.contains(address)) continue;
      llvm::SmallVector<const llvm::Value*> objects;
      llvm::getUnderlyingObjects(address, objects, nullptr, 0);
      for (const llvm::Value* object : objects) {
        while (primitive_of(object) == Primitive::Restrict)
          object = llvm::getUnderlyingObject(llvm::cast<llvm::User>(object)->getOperand(0), 0);
        if (!llvm::isa<llvm::ConstantData>(object)) starts[const_cast<llvm::Value*>(object)] |= may_write(each);
      }
    }
  }
  return starts;
}

void demand_distinct(llvm::Instruction& pointer, const Uses& uses, const llvm::DominatorTree& dominators) {
  const Accesses accesses = movable_accesses(uses);
  if (accesses.empty()) return;
  const bool writes = llvm::any_of(accesses, [](const llvm::Instruction* each) { return may_write(*each); });
  for (const auto& [start, other_writes] : other_starts(*pointer.getFunction(), uses)) {
    if (!writes && !other_writes) continue;
    llvm::IRBuilder<> builder(&pointer);
    if (auto* later = llvm::dyn_cast<llvm::Instruction>(start); later && !dominators.dominates(later, &pointer)) {
      if (!dominators.dominates(pointer.getOperand(0), later)) {
        // They stand in different branches, and meet only if the pointer outlives its own.
        const auto is_beyond = [&](llvm::Instruction* each) { return !dominators.dominates(&pointer, each); };
        if (llvm::any_of(accesses, is_beyond))
          refuse(builder, builder.getVoidTy(), "a `__restrict__` pointer that is set in a branch, beside others");
        continue;
      }
      builder.SetInsertPoint(later->getParent(), later->getInsertionPointAfterDef().value_or(later->getIterator()));
    }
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

bool resolve_constants(llvm::Function& function) {
  bool has_any = false;
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (primitive_of(&each) != Primitive::ReadOnly) continue;
    for (llvm::Instruction* access : uses_of(each).accesses) {
      llvm::IRBuilder<> builder(access);
      if (llvm::isa<llvm::StoreInst>(access)) refuse(builder, builder.getVoidTy(), "a write to a `const` local");
    }
    each.replaceAllUsesWith(each.getOperand(0));
    each.eraseFromParent();
    has_any = true;
  }
  return has_any;
}

bool resolve_restrictions(llvm::Function& function) {
  std::vector<llvm::Instruction*> pointers;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (primitive_of(&each) == Primitive::Restrict) pointers.push_back(&each);
  }
  if (pointers.empty()) return false;
  std::vector<Uses> uses;
  for (llvm::Instruction* pointer : pointers) mark_exchanges(*pointer, uses.emplace_back(uses_of(*pointer)));
  const llvm::DominatorTree dominators(function);
  for (const auto& [pointer, own] : llvm::zip(pointers, uses)) {
    // The value that an assignment such as `p += n` gives is the same pointer still.
    const auto holds_it = [&own = own](const Uses& other) {
      return std::tie(other.accesses, other.others) != std::tie(own.accesses, own.others) &&
             std::ranges::includes(other.accesses, own.accesses) && std::ranges::includes(other.others, own.others);
    };
    if (llvm::none_of(uses, holds_it)) demand_distinct(*pointer, own, dominators);
  }
  for (llvm::Instruction* pointer : pointers) pointer->replaceAllUsesWith(pointer->getOperand(0));
  for (llvm::Instruction* pointer : pointers) pointer->eraseFromParent();
  return true;
}

}  // namespace kv::importer
