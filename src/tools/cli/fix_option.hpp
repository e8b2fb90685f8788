// `verify --fix`.
#pragma once

#include "driver/batch/batch.hpp"

namespace kv::cli {

// Verifies, and makes the fixes that are offered. A file is put back if its edits lose a proof or add an error.
// Says on stderr what it did.
void make_fixes(batch::Request request);

}  // namespace kv::cli
