#pragma once

#include <map>
#include <optional>

#include "checker/ir/ir.hpp"

namespace kv::importer {

// The place of an access whose index depends on the address of another object, and so may really lie in that one.
// `owners` gives the memory that each address argument belongs to. The low bits of an address lead nowhere.
std::optional<ir::Span> find_crossing(const ir::Kernel& kernel, const std::map<ir::SymbolId, ir::SymbolId>& owners);

}  // namespace kv::importer
