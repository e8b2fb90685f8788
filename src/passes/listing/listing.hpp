// The core IR as text for people: `--emit ir`.
#pragma once

#include <string>

#include "checker/ir/program.hpp"

namespace kv::listing {

// The contract, the slots with their offsets, and the body with its source lines. The kernel must be valid.
std::string listing(const ir::Kernel& kernel);

// The contract, the launches and the memory plan, then each kernel.
std::string listing(const program::Program& program);

// One statement, without the ones inside it: "for k: i32 in 0..K step 16".
std::string statement_text(const ir::Kernel& kernel, const ir::Stmt& stmt);

}  // namespace kv::listing
