// Draws a pipeline's mbarriers for the report page.
#pragma once

#include "base/diagnostics/diagnostic.hpp"

namespace kv::report {

std::string html_rings(const std::vector<RingPicture>& rings);

}  // namespace kv::report
