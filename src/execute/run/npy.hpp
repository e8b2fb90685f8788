// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "execute/run/array.hpp"

namespace kv::run {

// Takes either byte order and either element order. Throws UsageError with the cause, but not the file's name.
Array parse_npy(std::string_view file);

// NumPy has no bf16, so that is written as f32, which holds it exactly.
std::string npy_bytes(const Array& array);

}  // namespace kv::run
