// Brings expressions into the forms that the language has, and that a person would write.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::source {

enum class Context { Code, Specification };

// With the same type, value and faults.
ir::Expr plain(const ir::Kernel& kernel, const ir::Expr& expr, Context context);

// For an index, shift count or lane, which may have any integer type. The operand is plain.
ir::Expr without_widening(ir::Expr integer);

}  // namespace kv::source
