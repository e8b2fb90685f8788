#pragma once

#include "importer/ptx/operation.hpp"
#include "importer/support/llvm_ir.hpp"

namespace kv::importer::ptx {

void demand_space(Builder& b, Value* address, unsigned space);
void demand_global_or_shared(Builder& b, Value* address);
// The operand at `index`. If the instruction names a state space, an address outside that one is a fault.
Value* take_address(Operation& op, size_t index);

bool is_plain_update(llvm::AtomicRMWInst::BinOp kind);  // whether the lifter takes it

// A plain atomicrmw, or else a loop around a cmpxchg. Returns the old value. Throws Refusal.
Value* update_atomically(Builder& b, llvm::AtomicRMWInst::BinOp kind, Value* address, Value* operand,
                         llvm::AtomicOrdering order, llvm::SyncScope::ID scope);

}  // namespace kv::importer::ptx
