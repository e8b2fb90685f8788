#include "execute/run/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "base/diagnostics/input_error.hpp"

namespace kv::run {
namespace {

// Calls visit(element, offset) in row-major order.
template <typename Visit>
void each_offset(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides, int64_t count, Visit visit) {
  std::vector<int64_t> index(shape.size());
  int64_t offset = 0;
  for (int64_t element = 0; element < count; ++element) {
    visit(element, offset);
    for (size_t d = shape.size(); d-- > 0;) {
      if (++index[d] < shape[d]) {
        offset += strides[d];
        break;
      }
      offset -= (shape[d] - 1) * strides[d];
      index[d] = 0;
    }
  }
}

// ir::float_bits saturates to a float of one byte. From this magnitude on, that is more than rounding.
long double saturation_point(ir::Type type) { return type == ir::Type::E4M3 ? 464 : 61440; }

}  // namespace

uint64_t Array::bits(int64_t element) const {
  const int width = ir::bytes(type), unused = 64 - 8 * width;
  uint64_t pattern = 0;
  std::memcpy(&pattern, &bytes[element * width], width);
  return ir::is_signed(type) ? static_cast<uint64_t>(static_cast<int64_t>(pattern << unused) >> unused) : pattern;
}

void Array::set_bits(int64_t element, uint64_t value) {
  std::memcpy(&bytes[element * ir::bytes(type)], &value, ir::bytes(type));
}

long double Array::value(int64_t element) const {
  const uint64_t pattern = bits(element);
  if (ir::is_float(type)) return ir::float_value(type, pattern);
  return ir::is_signed(type) ? static_cast<long double>(static_cast<int64_t>(pattern))
                             : static_cast<long double>(pattern);
}

Array zeros(ir::Type type, const std::vector<int64_t>& shape) {
  size_t size = ir::bytes(type);
  for (const int64_t extent : shape) size *= extent;
  return {type, shape, std::vector<uint8_t>(size)};
}

Array converted(const Array& array, ir::Type type) {
  if (array.type == type) return array;
  Array result = zeros(type, array.shape);
  const long double low = ir::lowest(type).get_si(), high = ir::highest(type).get_ui();
  for (int64_t i = 0; i < array.size(); ++i) {
    const long double value = array.value(i);
    bool fits = true;
    if (type == ir::Type::E5M2 && std::isinf(value)) {
      result.set_bits(i, ir::float_bits(ir::Type::F16, static_cast<double>(value)) >> 8);
    } else if (ir::is_byte_float(type) && std::abs(value) >= saturation_point(type)) {
      fits = false;
    } else if (ir::is_float(type)) {
      result.set_bits(i, ir::float_bits(type, static_cast<double>(value)));
      const long double kept = result.value(i);
      fits = ir::is_float(array.type) ? std::isinf(kept) == std::isinf(value) : kept == value;
    } else {
      fits = value >= low && value <= high && std::trunc(value) == value;
      if (fits) result.set_bits(i, value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value));
    }
    if (!fits) {
      throw UsageError(fmt::format("its dtype is {}, and element {} is {}, which {} cannot hold", ir::name(array.type),
                                   index_text(array.shape, i), static_cast<double>(value), ir::name(type)));
    }
  }
  return result;
}

std::vector<uint8_t> scattered(const Array& array, const std::vector<int64_t>& strides, int64_t span) {
  const int width = ir::bytes(array.type);
  std::vector<uint8_t> memory(span * width);
  each_offset(array.shape, strides, array.size(), [&](int64_t element, int64_t offset) {
    std::memcpy(&memory[offset * width], &array.bytes[element * width], width);
  });
  return memory;
}

Array gathered(ir::Type type, const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
               const uint8_t* memory) {
  const int width = ir::bytes(type);
  Array array = zeros(type, shape);
  each_offset(shape, strides, array.size(), [&](int64_t element, int64_t offset) {
    std::memcpy(&array.bytes[element * width], memory + offset * width, width);
  });
  return array;
}

std::string list_text(const std::vector<int64_t>& numbers) { return fmt::format("[{}]", fmt::join(numbers, ", ")); }

std::string index_text(const std::vector<int64_t>& shape, int64_t element) {
  std::vector<int64_t> index(shape.size());
  for (size_t d = shape.size(); d-- > 0;) {
    index[d] = element % shape[d];
    element /= shape[d];
  }
  return list_text(index);
}

}  // namespace kv::run
