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

// The bit-fields whose unit or run holds a member that Clang accesses apart from them.
class CrowdedBitFields {
 public:
  CrowdedBitFields(const llvm::Module& device, Places& places);

  // One of them, if the kernel may write any. Else null.
  const llvm::DIDerivedType* written_by(const llvm::Function& kernel) const;

 private:
  Places& places_;
  const llvm::DIDerivedType* first_ = nullptr;
};

// nvcc and GCC promote `x.bits++` to `int`, where Clang leaves it unsigned.
std::optional<Unsupported> disputed_promotion(const llvm::Function& function, Places& places);

}  // namespace kv::importer
