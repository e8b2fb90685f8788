#pragma once

#include "importer/support/places.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace kv::importer {

// Whether the kernel may leave an address in memory that outlives it.
bool may_store_addresses(llvm::Function& kernel, Places& places);

}  // namespace kv::importer
