#pragma once

#include "language/lifted/lifted.hpp"

namespace kv::importer {

// Bad input, and a missing Clang or Toolkit, give errors in the result.
lifted::File import_file(const lifted::Request& request);

}  // namespace kv::importer
