// A dense array in host memory.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "checker/ir/types.hpp"

namespace kv::run {

struct Array {
  ir::Type type = ir::Type::F32;
  std::vector<int64_t> shape;
  std::vector<uint8_t> bytes;  // row-major and little-endian

  int64_t size() const { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

  // Bits are as the interpreter holds them: a signed integer extended by its sign, a float as its pattern.
  uint64_t bits(int64_t element) const;
  void set_bits(int64_t element, uint64_t value);
  long double value(int64_t element) const;  // exact for every type

  bool operator==(const Array&) const = default;
};

Array zeros(ir::Type type, const std::vector<int64_t>& shape);

// Floats are rounded to a float type. Any other change of value throws UsageError, naming the element.
Array converted(const Array& array, ir::Type type);

// Between row-major order and memory whose elements lie at the sum of index times stride.
std::vector<uint8_t> scattered(const Array& array, const std::vector<int64_t>& strides, int64_t span);
Array gathered(ir::Type type, const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
               const uint8_t* memory);

std::string list_text(const std::vector<int64_t>& numbers);                  // "[37, 19]"
std::string index_text(const std::vector<int64_t>& shape, int64_t element);  // its indices, as such a list

}  // namespace kv::run
