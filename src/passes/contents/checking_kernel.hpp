// A kernel that tests another's `requires` about contents. It is a new kernel, and needs its own proof.
#pragma once

#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::contents {

struct CheckingKernel {
  // It only reads `arguments`, under the clauses that read no buffer. Its last buffer is a flag of one i32, which it
  // raises to the number of a failure. An earlier clause has a higher number, since later ones may rest on it.
  ir::Kernel kernel;
  std::vector<std::string> failures;  // from number 1
};

// `arguments` are the launch arguments of `subject`, without the temporaries of a program.
CheckingKernel checking_kernel(const ir::Kernel& subject, const std::vector<ir::SymbolId>& arguments);

}  // namespace kv::contents
