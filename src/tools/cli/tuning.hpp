// --tuned, for `emit` and `run`.
#pragma once

#include "driver/tune/tune.hpp"
#include "tools/cli/common.hpp"

namespace kv::cli {

// The same kernel or program in the configuration that the file records. It is still to be proved.
// `wanted` is as for tune::find_record(), without its digest.
LoadedKernel load_tuned(const LoadedKernel& loaded, const std::string& records, tune::Key wanted);

}  // namespace kv::cli
