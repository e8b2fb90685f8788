#pragma once

#include "importer/support/places.hpp"
#include "importer/support/stores.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace kv::importer {

Stores stores_of(llvm::Function& kernel, Places& places);

}  // namespace kv::importer
