// The statements of pipelines, as calls of the kernel language.
#pragma once

#include <string>

#include "passes/source/expressions.hpp"

namespace kv::source {

bool is_pipeline_call(const ir::Stmt& stmt);

// Without its target and its semicolon. The statement is one that find_inexpressible() lets pass.
std::string pipeline_call(const ir::Kernel& kernel, const ir::Stmt& stmt, ExpressionWriter& exprs);

}  // namespace kv::source
