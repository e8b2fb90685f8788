// Compiles a file, and finds the kernels of it and of its own headers: each template in each of its forms.
#pragma once

#include <memory>

#include "importer/compile/compiler.hpp"
#include "importer/support/unsupported.hpp"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace kv::importer {

struct Instance {
  lifted::Kernel kernel;               // with its name, settings, target, span, first line, constants and bound
  llvm::Function* function = nullptr;  // null only if there is an obstacle
  std::optional<Unsupported> obstacle;
};

struct Instances {
  std::unique_ptr<llvm::Module> device, host;  // the host's is there if the request wants launches
  std::vector<Instance> kernels;               // in the order of the text
  std::set<std::string> settings_used;
};

// Throws CompileErrors.
Instances find_instances(const lifted::Request& request, Compiler& compiler, Places& places,
                         llvm::LLVMContext& context);

}  // namespace kv::importer
