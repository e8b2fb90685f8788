// Edits that make Clang read one of the user's files as nvcc does. They keep every line where it is.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "importer/compile/tokens.hpp"

namespace kv::importer {

// Replaces `removed` bytes from the start of a token, after `skipped` ones.
struct Edit {
  int token = 0;
  size_t skipped = 0, removed = 0;
  std::string text;
};

// The names such as __requires that the file declares as functions of its own.
std::set<std::string> own_annotations(const Tokens& tokens);

// The names in `left_alone` are not taken for annotations.
std::vector<Edit> dialect_edits(const Tokens& tokens, const std::set<std::string>& left_alone);

// For what only Clang can tell, by an error at a token. Empty if nvcc would refuse it too, for all we know.
std::vector<Edit> edits_against(const std::string& error, const Tokens& tokens, int place);

// Where a macro of `definitions` declares shared memory with the name that a call in `use` gives it. Else -1.
int shared_name_in_macro(const Tokens& use, int argument, const Tokens& definitions);

// In the user's files it has GCC's value, as it does under nvcc.
bool is_of_host_compiler(std::string_view macro);

}  // namespace kv::importer
