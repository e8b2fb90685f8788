// C++ leaves the order of a call's arguments open, and the host's compiler need not take Clang's.
#pragma once

#include <vector>

#include "importer/host/survey.hpp"

namespace kv::importer::host {

// The arguments whose values may depend on that order.
std::vector<unsigned> unsequenced_arguments(llvm::CallBase& site, Survey& survey);

}  // namespace kv::importer::host
