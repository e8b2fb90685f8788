// The steps that bring Hopper's pipelines into the forms that the lifter reads. What does not fit becomes a Refuse.
#pragma once

#include <llvm/IR/Instructions.h>

#include <vector>

#include "importer/support/primitives.hpp"

namespace kv::importer {

std::vector<llvm::CallInst*> calls_of(llvm::Function& function, Primitive primitive);
void refuse_in_place_of(llvm::CallInst& site, const std::string& construct);
bool lies_in_tensor_map(llvm::Type* whole, int64_t byte, const llvm::DataLayout& layout);

// waits.cpp. A loop around a TryWait becomes one Await.
void resolve_waits(llvm::Function& function);

// clusters.cpp. An Arrive gets the rank of its MapRank, and the two halves of a barrier become one ClusterSync.
void resolve_clusters(llvm::Function& function);

// products.cpp. The first is for a function as Clang wrote it: the registers that a `wgmma` or an empty `asm` statement
// names stay in their cells, by Held and PutBack. The second gives each Wgmma the addresses of its operands.
void hold_registers(llvm::Function& function);
void resolve_products(llvm::Function& function);

// descriptors.cpp. Adds the code that computes the address.
struct Descriptor {
  llvm::Value* start = nullptr;  // null if the value is not understood
  uint64_t rest = 0;             // the other fields
};
Descriptor read_descriptor(llvm::Value* value);

}  // namespace kv::importer
