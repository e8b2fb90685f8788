#pragma once

#include <cstdint>
#include <string>

namespace kv::test {

// The text of a kernel as the importer might give it: full of temporaries, wrapping, flags and odd loops. A thread
// writes only its own row of Y, so one block can run alone.
std::string literal_kernel(uint64_t seed);

}  // namespace kv::test
