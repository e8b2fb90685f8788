#pragma once

#include "importer/host/sighting.hpp"
#include "importer/support/places.hpp"

namespace kv::importer::host {

// The places of the calls that lie in no library, innermost first.
std::vector<ir::Span> spans_of(const std::vector<const llvm::DILocation*>& calls, Places& places);

// States one of the cases of cases.hpp in the core IR, with those of its conditions that bear on its values.
lifted::Launch specified(Sighting one_case, Terms& terms, Places& places);

}  // namespace kv::importer::host
