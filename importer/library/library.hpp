// Rewrites what CUDA provides to plain instructions and primitives: NVVM intrinsics, libdevice and inline PTX.
#pragma once

namespace llvm {
class Function;
}

namespace kv::importer {

class Places;

// Whether calls of it are left for lower_library() although it has a body. None of the user's is.
bool is_modelled(const llvm::Function& function, Places& places);

// Gives each read of a bit-field what was written to it, where that is in sight, and tells whether there was one.
// cooperative_groups::thread_group keeps its kind in one, and branches on that.
bool forward_bit_fields(llvm::Function& function);

// The kernel has its calls inlined, its scalars promoted and its constants folded, and gets all that again afterwards.
// New blocks stand where the call stood, in the order of their code, and new instructions take its debug location.
// What is not understood becomes a Refuse. memcpy, memmove and memset are left alone.
void lower_library(llvm::Function& kernel);

}  // namespace kv::importer
