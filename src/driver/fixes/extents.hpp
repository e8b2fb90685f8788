// The extents that a kernel needs: formulas that fit how far it reaches into its buffers in a few launches.
#pragma once

#include <map>

#include "driver/fixes/precondition.hpp"
#include "driver/pipeline/pipeline.hpp"

namespace kv::fixes {

// `cells_an_element` has the flat buffers and slots that are asked about, each with the number of its cells, which may
// be a fraction, in what an extent counts. Nothing unless all get a formula. They are guesses until they are proved.
std::optional<std::map<ir::SymbolId, std::string>> guess_extents(
    const ir::Kernel& kernel, const std::vector<Term>& terms, const std::map<ir::SymbolId, mpq_class>& cells_an_element,
    const pipeline::Options& options);

}  // namespace kv::fixes
