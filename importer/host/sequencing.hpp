// C++ leaves the order of arguments and operands open, and the host's compiler need not take Clang's.
#pragma once

#include <vector>

#include "importer/host/survey.hpp"

namespace kv::importer::host {

// The operands whose values may depend on that order.
std::vector<unsigned> unsequenced_operands(llvm::Instruction& operation, Survey& survey);

}  // namespace kv::importer::host
