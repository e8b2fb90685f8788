// ANTLR's parse tree to ours. Only this folder includes ANTLR.
#pragma once

#include "KvParser.h"
#include "base/diagnostics/input_error.hpp"
#include "language/syntax/tree.hpp"

namespace kv::syntax {

ir::Span token_span(const antlr4::Token& token, int file);

// The parse had no errors. Adds the ones that the grammar leaves open, such as a malformed number.
File build_tree(kv_grammar::KvParser::FileContext& root, const std::vector<antlr4::Token*>& tokens, int file,
                std::vector<InputError>& errors);

}  // namespace kv::syntax
