// What ties a tuning record to its kernel. Stored records depend on it, so it must never change.
#pragma once

#include <string>

#include "base/diagnostics/source.hpp"

namespace kv::tune {

// Of the tokens of the kernel or program `name` in the first file, and of the constants, helpers and kernels that it
// uses. Comments, layout, the other items, and which file or place holds an item do not count. The files must parse.
std::string source_digest(const Sources& sources, const std::string& name);

}  // namespace kv::tune
