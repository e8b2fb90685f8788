// Kernels from the idioms of idioms.txt and pipelines.txt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "checker/ir/types.hpp"

namespace kv::test {

struct Variant {
  std::string idiom, source;
  std::optional<Property> fault;
  bool is_replayed = true;  // the interpreter shows it
};

// Each idiom in each of its right forms, and with each of its slips alone.
std::vector<Variant> idiom_variants();
std::vector<Variant> pipeline_variants();

// One or two idioms, in random forms and with any slips, among random barriers and fences. It compiles.
std::string generate_from_idioms(uint64_t seed);
std::string generate_pipeline(uint64_t seed);

}  // namespace kv::test
