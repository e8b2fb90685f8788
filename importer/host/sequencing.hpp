// C++ leaves the order of arguments and operands open, and the host's compiler need not take Clang's.
#pragma once

#include <vector>

#include "importer/host/survey.hpp"

namespace kv::importer::host {

// What may depend on that order.
struct Unsequenced {
  std::vector<unsigned> operands;
  std::vector<llvm::Value*> written;  // pointers, from which such memory is reached
};

Unsequenced unsequenced_at(llvm::Instruction& operation, Survey& survey);

}  // namespace kv::importer::host
