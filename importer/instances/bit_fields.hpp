// nvcc writes a bit-field by rewriting the whole unit of its declared type, where Clang keeps to its neighbours'
// bounds.
#pragma once

#include <optional>

#include "importer/support/places.hpp"
#include "importer/support/unsupported.hpp"

namespace llvm {
class DIDerivedType;
class Function;
class Module;
}  // namespace llvm

namespace kv::importer {

// A bit-field whose unit or run holds a member that Clang accesses apart from it, or null.
const llvm::DIDerivedType* crowded_bit_field(const llvm::Module& device, Places& places);
// In memory that is not evidently a local.
bool may_write_bit_field(const llvm::Function& function, Places& places);

// nvcc and GCC promote `x.bits++` to `int`, where Clang leaves it unsigned.
std::optional<Unsupported> disputed_promotion(const llvm::Function& function, Places& places);

}  // namespace kv::importer
