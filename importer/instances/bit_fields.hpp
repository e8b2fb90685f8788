// nvcc writes a bit-field by rewriting the whole unit of its declared type, where Clang keeps to its neighbours'
// bounds.
#pragma once

namespace llvm {
class DIDerivedType;
class Module;
}  // namespace llvm

namespace kv::importer {

// A bit-field whose unit holds a member that Clang accesses apart from it, or null.
const llvm::DIDerivedType* crowded_bit_field(const llvm::Module& device);

}  // namespace kv::importer
