// The words that each use of a macro writes, which libclang does not show.
#pragma once

#include "language/cuda_import/unit.hpp"

namespace kv::cuda_import {

struct Expansion {
  Token name;
  unsigned end = 0;          // of its arguments
  std::vector<Token> words;  // each at its place in a definition. A parameter is an empty word
};

// Of the macros that the user's files define.
std::vector<Expansion> find_expansions(const Unit& unit);

// Whether the word at this index is in an explicit instantiation.
bool is_in_instantiation(const std::vector<Token>& words, size_t index);

}  // namespace kv::cuda_import
