// `run --unproved`: the interpreter checks in one launch what no proof has shown for all.
#pragma once

#include "execute/run/prepare.hpp"
#include "tools/cli/common.hpp"

namespace kv::cli {

// These print a fault or a hang on standard error, and then throw Exit with the status of `verify`.

run::Prepared prepare_unproved(const LoadedKernel& loaded, run::Request request);

// Leaves the results in `prepared`.
void run_unproved(const LoadedKernel& loaded, run::Prepared& prepared, int64_t max_steps);

[[noreturn]] void report_hang(const interpreter::Hang& hang, const LoadedKernel& loaded);

}  // namespace kv::cli
