// What the user calls the host's values, from the debug information and the mangled names.
#pragma once

#include <cstdint>
#include <string>

namespace llvm {
class DIType;
class Function;
}  // namespace llvm

namespace kv::importer::host {

// It chooses the name and the sign of an unknown. Only is_bool() limits its values.
struct Variable {
  std::string name;
  const llvm::DIType* type = nullptr;

  Variable member_at(int64_t offset) const;  // the innermost: `prop_maxGridSize_0`
  Variable pointee() const;
  bool is_unsigned() const;
  bool is_bool() const;  // and has its byte to itself, which is therefore 0 or 1
};

struct FunctionName {
  std::string scope, base;  // "at::TensorBase" and "size"
  bool operator==(const FunctionName&) const = default;
};
FunctionName name_of(const llvm::Function& function);
// Whether a library's function of this name makes numbers of text, which is taken to come from outside.
bool reads_text(const FunctionName& name);
// A builtin, or arithmetic of the C library: whoever decides its arguments decides its result.
bool only_computes(const llvm::Function* function);

// The mangled name of the kernel that a host stub launches. Empty if the function is no stub.
std::string device_name(const llvm::Function& function);

}  // namespace kv::importer::host
