// Writes a kernel in the kernel language, for people to read and keep.
#pragma once

#include <string>

#include "checker/ir/ir.hpp"

namespace kv::source {

struct Inexpressible {
  std::string construct;  // completes "line 3 has ..."
  ir::Span span;
};
// The first statement that the language has no words for. A kernel that has one has no text.
std::optional<Inexpressible> find_inexpressible(const ir::Kernel& kernel);

// Compiling the text gives a kernel with the same contract, results and faults. The kernel is valid. The exceptions:
//  - the text may pass one of the language's limits, such as 200 operators in one expression;
//  - a size that no shape names becomes a scalar, with a size's range as a `requires`;
//  - a slot with several lifetimes, or with a use outside its scope, lives throughout. A comment says so.
std::string text(const ir::Kernel& kernel);

// A specification over the kernel's arguments.
std::string text(const ir::Kernel& kernel, const ir::Expr& specification);

// The name, made an identifier that the kernel language leaves free.
std::string free_name(std::string name);

}  // namespace kv::source
