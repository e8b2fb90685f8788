// The threads of a block run in lockstep, so a value is a column with one entry a thread.
#pragma once

#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

using Lane = uint16_t;            // a thread's position in its block, with x fastest
using Lanes = std::vector<Lane>;  // in rising order

struct Column {
  const Bits* data = nullptr;
  unsigned mask = 0;  // 0 if all threads have the one value at `data`

  static Column same(const Bits* value) { return {value, 0}; }
  static Column each(const Bits* values) { return {values, ~0U}; }
  bool uniform() const { return mask == 0; }
  Bits operator[](unsigned lane) const { return data[lane & mask]; }
  int64_t number(unsigned lane) const { return static_cast<int64_t>(data[lane & mask]); }
};

}  // namespace kv::interpreter
