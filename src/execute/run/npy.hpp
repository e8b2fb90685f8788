// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "execute/run/array.hpp"

namespace kv::run {

// Takes either byte order and either element order. Throws UsageError with the cause, but not the file's name.
Array parse_npy(std::string_view file);

// NumPy has none of these, and f32 holds them exactly.
constexpr bool is_saved_as_f32(ir::Type type) { return type == ir::Type::BF16 || ir::is_byte_float(type); }

std::string npy_bytes(const Array& array);

}  // namespace kv::run
