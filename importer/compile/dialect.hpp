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

// For the declaration of a __shared__ variable whose type has a constructor. Empty if `name` is not in one.
std::vector<Edit> skip_constructor(const Tokens& tokens, int name);

}  // namespace kv::importer
