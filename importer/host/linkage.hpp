#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace kv::importer::host {

// Whether the module names a function that it does not define, and that belongs neither to the libraries that this
// program uses nor to those of NVIDIA's whose headers lie in the folders.
bool calls_other_files(const llvm::Module& module, const std::vector<std::string>& library_folders);

}  // namespace kv::importer::host
