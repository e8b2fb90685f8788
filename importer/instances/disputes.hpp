// Forms of text that Clang and nvcc read differently, and that leave no trace in Clang's output.
#pragma once

#include "importer/compile/compiler.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {

// The first of them. It may concern any kernel of the file.
std::optional<Unsupported> disputed_text(Compiler& compiler, bool reads_launches, Places& places);

}  // namespace kv::importer
