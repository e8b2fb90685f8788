// Gives a pipeline what only its contract or its launch knows: its tensor maps, its cluster and the size of its block.
#pragma once

#include "language/imported/frame.hpp"

namespace kv::imported {

// What is missing becomes the contract's obstacle.
void settle_pipeline(Frame& frame);

// For a kernel that has its block. A named barrier with no count is one of all threads.
void count_whole_blocks(ir::Kernel& kernel);

// The IR takes each slot to be aligned for its accesses.
std::optional<Diagnostic> find_misaligned_slot(const Frame& frame);

// Puts the constant wherever the body reads that scalar.
void put_in(ir::Kernel& kernel, ir::SymbolId scalar, const Integer& value);

}  // namespace kv::imported
