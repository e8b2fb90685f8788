// For seeded tests that can be made to run longer.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace kv::test {

inline uint64_t setting(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace kv::test
