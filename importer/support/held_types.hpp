#pragma once

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>

namespace kv::importer {

// Whether its bytes are those of its base type, as a member's or an alias's are, and a pointer's are not.
inline bool holds_base_type(const llvm::DIDerivedType& derived) {
  using namespace llvm::dwarf;
  return !derived.isStaticMember() && llvm::is_contained({DW_TAG_member, DW_TAG_inheritance, DW_TAG_typedef,
                                                          DW_TAG_const_type, DW_TAG_volatile_type},
                                                         derived.getTag());
}

}  // namespace kv::importer
