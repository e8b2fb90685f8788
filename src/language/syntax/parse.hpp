#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics/input_error.hpp"
#include "language/syntax/tree.hpp"

namespace kv::syntax {

// `text` has been through decode(), and `file` goes into every span. Gives a tree or adds errors. Thread-safe.
std::optional<File> parse(const std::string& text, int file, std::vector<InputError>& errors);

// A literal without a sign, such as `15`, `0xff` or `1e-5`.
std::optional<Expr> parse_number(const std::string& text);

}  // namespace kv::syntax
