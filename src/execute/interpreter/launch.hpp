// One concrete launch of a kernel: its arguments and what its buffers hold.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::interpreter {

// A value of any machine type: a signed integer extended by its sign, another by zeros, a float as its bit pattern.
using Bits = uint64_t;

using Dim3 = std::array<int64_t, 3>;
using NamedValues = std::vector<std::pair<std::string, Integer>>;

Bits from_integer(ir::Type type, const Integer& value);  // rounds to a float type, wraps to an integer type
Integer to_integer(ir::Type type, Bits bits);            // for integers and bools
std::string value_text(ir::Type type, Bits bits);

// Elements are named by their offset from the buffer's base, in elements: the sum of index times stride.
struct Contents {
  // The memory as a GPU would hold it. If not empty, it must cover Shape::span elements, the other two members are
  // ignored, and a run leaves its results here.
  std::vector<uint8_t> dense;
  // Otherwise the buffer is filled lazily, from `cells` or else from `fill` or else with 0, and results are dropped.
  std::map<int64_t, Bits> cells;
  std::function<Bits(int64_t offset)> fill;

  Bits at(ir::Type type, int64_t offset) const;
};

struct Launch {
  std::map<ir::SymbolId, Bits> arguments;    // every size and scalar
  std::map<ir::SymbolId, Contents> buffers;  // one that is left out holds zeros
};

// The sizes, and the integer and bool scalars, in the order of their symbols.
NamedValues named_sizes(const ir::Kernel& kernel, const Launch& launch);

// "M = 1, N = 17"
std::string values_text(const NamedValues& values);

}  // namespace kv::interpreter
