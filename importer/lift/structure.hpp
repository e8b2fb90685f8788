// From blocks and branches to nested statements. No block is copied, so each barrier stays one barrier.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Function.h>

#include <vector>

#include "importer/support/places.hpp"

namespace kv::importer {

// A jump that is no `break` sets the flag of its target and ends its arm. What lies between is guarded by other flags.
struct Step {
  enum class Kind {
    Code,     // the instructions of `block` but its last
    Edge,     // from `block` to `target`: sets the phis there
    If,       // on the branch that ends `block`: body, otherwise
    Clear,    // the flag of `target`
    Set,      // likewise
    Guarded,  // body, if the flag of `target` is set
    Loop,     // body, for ever. `block` is its header
    Break,
    Return,
    Unreachable,  // ends `block`
  };
  Kind kind = Kind::Code;
  const llvm::BasicBlock *block = nullptr, *target = nullptr;
  std::vector<Step> body, otherwise;
};

struct Structure {
  std::vector<Step> steps;
  llvm::DenseSet<const llvm::BasicBlock*> tested;  // the flags that some guard reads
};

// The function is a Prepared one. Throws Unsupported.
Structure find_structure(llvm::Function& function, Places& places);

}  // namespace kv::importer
