#include "importer/instances/host_calls.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

namespace kv::importer {
namespace {

using Words = std::set<std::string_view>;

bool is_declared_with(const llvm::DISubprogram& function, const Words& words, UserFiles& files) {
  const UserFile* file = function.getFile() != nullptr ? files.find(path_of(*function.getFile())) : nullptr;
  if (file == nullptr || function.isArtificial()) return false;
  const Tokens& tokens = file->tokens;
  const int line = static_cast<int>(function.getLine());
  const std::string_view name = function.getName().split('<').first;
  int end = tokens.first_from(line, 1);
  while (tokens.at(end).line == line && tokens[end] != name && tokens[end] != "operator") ++end;
  for (int i = tokens.start_of_statement(end); i < end; ++i) {
    if (words.contains(tokens[i])) return true;
  }
  return false;
}

// nvcc has the maths functions, `std::move` and its kin for the device.
bool is_of_hosts_library(const llvm::DISubprogram& function) {
  const std::string path = function.getFile() != nullptr ? path_of(*function.getFile()) : "";
  const llvm::StringRef header = llvm::sys::path::filename(path);
  const bool is_standard = path.find("/c++/") != std::string::npos || path.find("/cuda_wrappers/") != std::string::npos;
  return is_standard && !function.isArtificial() &&
         !is_one_of(header, {"cmath", "std_abs.h", "move.h", "initializer_list", "new"});
}

}  // namespace

std::map<const llvm::Function*, Unsupported> dropped_calls(llvm::Module& device, UserFiles& files, Places& places) {
  const Words of_host = files.with_macros({"__host__"}), constant = files.with_macros({"constexpr"});
  const Words of_device = files.with_macros({"__device__", "__global__"});
  std::map<const llvm::Function*, Unsupported> found;
  for (const llvm::Function& caller : device) {
    const llvm::DISubprogram* own = caller.getSubprogram();
    if (own == nullptr || places.is_library(own->getFile())) continue;
    for (const llvm::Instruction& each : llvm::instructions(caller)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&each);
      const llvm::Function* target = call != nullptr ? call->getCalledFunction() : nullptr;
      const llvm::DISubprogram* callee = target != nullptr ? target->getSubprogram() : nullptr;
      if (callee == nullptr || (!is_of_hosts_library(*callee) && (!is_declared_with(*callee, constant, files) ||
                                                                  is_declared_with(*callee, of_device, files))))
        continue;
      const bool is_for_device = is_declared_with(*own, of_device, files);
      if (is_for_device && !is_declared_with(*own, of_host, files)) return {};
      if (!is_for_device) continue;
      found.try_emplace(
          &caller,
          Unsupported{"a call of the host's `" + callee->getName().str() + "`, which nvcc drops",
                      places.span(call->getDebugLoc().get()),
                      "if you compile with --expt-relaxed-constexpr, give -p, or -D __CUDACC_RELAXED_CONSTEXPR__"});
    }
  }
  return found;
}

}  // namespace kv::importer
