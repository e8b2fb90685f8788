#pragma once

#include "checker/ir/ir.hpp"

namespace kv::source {

// Renames symbols so that each name is free in the language and hides no other. Scopes side by side share names.
void give_names(ir::Kernel& kernel);

}  // namespace kv::source
