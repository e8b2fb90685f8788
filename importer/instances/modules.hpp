// Clang's output as LLVM modules.
#pragma once

#include <memory>
#include <optional>

#include "importer/compile/messages.hpp"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace kv::importer {

// Every `extern __shared__` variable of the result is a declaration of an array of no size.
std::unique_ptr<llvm::Module> read_module(const std::string& bitcode, llvm::LLVMContext& context);

bool is_kernel(const llvm::Function& function);
std::optional<int64_t> most_threads(const llvm::Function& kernel);

// Whether the message is about a line of the function.
bool is_within(const Message& message, const llvm::Function& function);
// The function and all that it may call.
std::vector<const llvm::Function*> reachable_from(const llvm::Function& function);

}  // namespace kv::importer
