// What the debug information and the mangled name say about a kernel.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Function;
}

namespace kv::importer {

struct TemplateArgument {
  std::string parameter;
  std::string shown;   // in reports
  std::string source;  // as C++
};

// The same for a kernel and for its stub on the host.
struct KernelName {
  std::string scope, name;  // the scope is "a::b::", without anonymous namespaces
  std::vector<TemplateArgument> arguments;
  std::string signature;  // "a::k<3>(float*)", which no other kernel has
  std::string address;    // an expression for it, which compiles unless some type has no name outside its function
};

// The function must have debug information.
KernelName name_of(const llvm::Function& function);

bool is_stub(const llvm::Function& function);

}  // namespace kv::importer
