// The steps of preparing. Those that give a bool say whether they changed anything.
#pragma once

#include "importer/prepare/prepare.hpp"

namespace kv::importer {

void restore_signed_operations(llvm::Function& function);

// Marks where each local has no value, and adds it to `locals`. Gives an access the place of its operand, and takes
// places in libraries away, so that inlining puts the caller's there.
void read_debug_information(llvm::Function& function, Places& places, std::vector<Variable>& locals);

// Makes what is stored in a local's `__restrict__` member the value of such a variable.
void mark_restricted_members(llvm::Function& function, const std::vector<Variable>& locals);

// States what the function's own `__restrict__` variables promise, and forgets those variables.
bool resolve_restrictions(llvm::Function& function);
// Refuses each write through the address of a `const` local. False if no such address is taken.
bool resolve_constants(llvm::Function& function);

// Copies the body as it is, where LLVM's inliner would simplify it. `may_stay` says that nvcc might keep the call.
void inline_call(llvm::CallInst& site, const llvm::Function& callee, bool may_stay, std::vector<Variable>& locals);

// Turns memcpy and its kin, and accesses to whole structs, into accesses to numbers, which may be very wide.
// One of unknown length becomes a loop only when `is_last_chance`.
bool expand_copies(llvm::Function& function, bool is_last_chance);

// Splits each alloca that is only accessed at known offsets, and turns the parts into SSA values.
bool promote_locals(llvm::Function& function, std::vector<Variable>& locals);

// Whether it has no effect, and cannot fault.
bool is_removable(const llvm::Instruction& each);

// Folds constants, and drops what is unreachable, or unused and without faults.
bool fold(llvm::Function& function);

void expand_switches(llvm::Function& function);

}  // namespace kv::importer
