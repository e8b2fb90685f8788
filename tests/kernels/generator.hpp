#pragma once

#include <cstdint>
#include <string>

namespace kv::test {

// A random kernel, which compiles. It is put together from safe idioms, each of which may come out slightly wrong.
std::string generate(uint64_t seed);

}  // namespace kv::test
