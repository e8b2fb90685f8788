#pragma once

#include "importer/host/sighting.hpp"
#include "importer/support/places.hpp"

namespace kv::importer::host {

// Of the calls that lie in no library, or else line 0.
ir::Span innermost_span(const std::vector<const llvm::DILocation*>& calls, Places& places);

// States one of the cases of cases.hpp in the core IR, with those of its conditions that bear on its values.
lifted::Launch specified(Sighting one_case, Terms& terms, Places& places);

}  // namespace kv::importer::host
