#pragma once

#include <optional>
#include <string>

#include "base/diagnostics/input_error.hpp"

namespace kv::syntax {

// Turns a file as saved into SourceFile::text, in place. After an error, what is left is still valid UTF-8.
std::optional<InputError> decode(std::string& text, int file);

}  // namespace kv::syntax
