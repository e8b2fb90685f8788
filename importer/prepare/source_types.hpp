// What the debug information says of C++ types. It gives names and signs, and no proof depends on it.
// A null type is `void`, or one that is not described.
#pragma once

#include <optional>
#include <string>

#include "checker/ir/types.hpp"

namespace llvm {
class DIType;
class GlobalVariable;
}  // namespace llvm

namespace kv::importer {

std::string spelling(const llvm::DIType* type);
int64_t source_bytes(const llvm::DIType* type);
std::optional<ir::Type> number_type(const llvm::DIType* type);  // half types included
bool is_restricted(const llvm::DIType* type);
const llvm::DIType* pointee_of(const llvm::DIType* type);
const llvm::DIType* without_extents(const llvm::DIType* type);

// The one type of all the numbers in it, if it has only such.
std::optional<ir::Type> uniform_type(const llvm::DIType* type);

struct Member {
  std::string suffix;  // "_position_2"
  const llvm::DIType* type = nullptr;
  bool is_restricted = false;
};
// The innermost one that holds `bytes` bytes from `byte` on. Its type is null in padding.
Member member_at(const llvm::DIType* type, int64_t byte, int64_t bytes);

struct Variable {
  std::string name;
  const llvm::DIType* type = nullptr;
  bool may_stay_unset = false;  // padding, or a library's local: CUB computes with those and drops the results
  bool is_constant = false;     // a `__grid_constant__` parameter
};
Variable describe(const llvm::GlobalVariable& variable);

// A `const` number or pointer, or an array of them.
bool is_plain_constant(const llvm::DIType* type);

// Whether neither the host nor the device may change what its initialiser gives it.
bool has_fixed_contents(const llvm::GlobalVariable& variable);

}  // namespace kv::importer
