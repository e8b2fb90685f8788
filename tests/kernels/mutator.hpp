#pragma once

#include <cstdint>
#include <string>

namespace kv::test {

// The source without its comments and `ensures` clauses, with one or two small edits. It may not compile.
std::string mutate(const std::string& source, uint64_t seed);

}  // namespace kv::test
