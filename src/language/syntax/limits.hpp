// What a source file may hold. specs/language.md lists these for users.
#pragma once

#include <cstddef>

namespace kv::syntax {

inline constexpr size_t kMaxFileBytes = size_t{1} << 20;
inline constexpr size_t kMaxTokens = 300'000;  // ANTLR needs about 600 bytes for each
inline constexpr int kMaxNesting = 64;         // brackets, blocks and `else if` arms inside one another
inline constexpr size_t kMaxOperators = 200;   // in one expression, with the ones in its brackets
inline constexpr size_t kMaxListLength = 256;  // parameters, arguments or indices
inline constexpr size_t kMaxTokenLength = 255;
inline constexpr size_t kMaxErrors = 20;

}  // namespace kv::syntax
