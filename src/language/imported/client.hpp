// Runs `kverify-import`, which lies beside the running program.
#pragma once

#include "language/lifted/lifted.hpp"

namespace kv::imported {

// Throws UsageError if there is no such program or it refuses the request, and other exceptions if it crashes.
lifted::File run_importer(const lifted::Request& request);

}  // namespace kv::imported
