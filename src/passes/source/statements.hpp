#pragma once

#include "passes/source/expressible.hpp"
#include "passes/source/expressions.hpp"

namespace kv::source {

// The lines between the kernel's braces.
std::string body_text(const Expressible& shown, ExpressionWriter& expressions);

}  // namespace kv::source
