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

// One to let another thread in, and one to learn that it is done.
constexpr int kOrderingsOfExchange = 2;

bool may_order_threads(const llvm::Instruction& each) {
  if (llvm::isa<llvm::FenceInst>(each) || each.isAtomic()) return true;
  const auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
  if (site == nullptr) return false;
  const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(site->getCalledOperand());
  const llvm::StringRef text = assembly != nullptr ? assembly->getAsmString() : site->getCalledOperand()->getName();
  return llvm::any_of(std::array{"bar.", "barrier", "fence", ".acq", ".release", "grid_group"},
                      [&](const char* word) { return text.contains(word); });
}

using Accesses = std::set<const llvm::Instruction*>;

Accesses accesses_through(const llvm::Instruction& pointer) {
  Accesses accesses;
  llvm::SetVector<const llvm::Value*> derived;
  derived.insert(&pointer);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (const llvm::User* user : derived[i]->users()) {
      if (llvm::getLoadStorePointerOperand(user) == derived[i]) {
        accesses.insert(llvm::cast<llvm::Instruction>(user));
      } else if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::PHINode, llvm::SelectInst>(user) ||
                 primitive_of(user) == Primitive::Restrict) {
        derived.insert(user);
      }
    }
  }
  return accesses;
}

// The most orderings since an access, and since a store. -1 if there was none.
struct Since {
  int access = -1, store = -1;
  bool operator==(const Since&) const = default;
};

void mark_exchanges(llvm::Instruction& pointer, const Accesses& accesses) {
  if (llvm::all_of(accesses, llvm::IsaPred<llvm::LoadInst>) || llvm::all_of(accesses, llvm::IsaPred<llvm::StoreInst>))
    return;
  std::map<const llvm::BasicBlock*, Since> entries;
  for (llvm::SmallVector<llvm::BasicBlock*> pending{pointer.getParent()}; !pending.empty();) {
    llvm::BasicBlock* block = pending.pop_back_val();
    Since since = entries[block];
    for (llvm::Instruction& each : *block) {
      if (&each == &pointer) since = {};
      if (accesses.contains(&each) && !each.isVolatile()) {
        const bool stores = llvm::isa<llvm::StoreInst>(each);
        if ((stores ? since.store : since.access) == kOrderingsOfExchange) add_mark(each, Mark::MayBeElided);
        since = {std::max(since.access, 0), stores ? std::max(since.store, 0) : since.store};
      } else if (may_order_threads(each)) {
        for (int* count : {&since.access, &since.store}) *count += *count >= 0 && *count < kOrderingsOfExchange ? 1 : 0;
      }
    }
    for (llvm::BasicBlock* next : llvm::successors(block)) {
      const auto [entry, is_new] = entries.try_emplace(next);
      const Since joined{std::max(entry->second.access, since.access), std::max(entry->second.store, since.store)};
      if (std::exchange(entry->second, joined) != joined || is_new) pending.push_back(next);
    }
  }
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
      if (llvm::isa<llvm::Argument, llvm::GlobalVariable>(object))
        starts[const_cast<llvm::Value*>(object)] |= llvm::isa<llvm::StoreInst>(each);
    }
  }
  return starts;
}

void demand_distinct(llvm::Instruction& pointer, const Accesses& accesses) {
  if (accesses.empty()) return;
  const bool stores = llvm::any_of(accesses, llvm::IsaPred<llvm::StoreInst>);
  llvm::IRBuilder<> builder(&pointer);
  for (const auto& [start, other_stores] : other_starts(*pointer.getFunction(), accesses)) {
    if (!stores && !other_stores) continue;
    call(builder, Primitive::Assert, builder.getVoidTy(),
         call(builder, Primitive::Distinct, builder.getInt1Ty(), {pointer.getOperand(0), start}));
  }
}

}  // namespace

bool resolve_restrictions(llvm::Function& function) {
  std::vector<llvm::Instruction*> pointers;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (primitive_of(&each) == Primitive::Restrict) pointers.push_back(&each);
  }
  std::vector<Accesses> accesses;
  for (llvm::Instruction* pointer : pointers)
    mark_exchanges(*pointer, accesses.emplace_back(accesses_through(*pointer)));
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
