// How far a file may expand. syntax/limits.hpp bounds its text, and specs/language.md lists both for users.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/diagnostics/input_error.hpp"

namespace kv::frontend {

inline constexpr size_t kMaxImports = 256;
inline constexpr size_t kMaxImportedBytes = size_t{1} << 20;
inline constexpr int kMaxCallDepth = 16;
inline constexpr int kMaxLoopDepth = 20;             // loops inside one another, once helpers are in
inline constexpr int kMaxExpandedDepth = 300;        // statements and expressions, once helpers and constants are in
inline constexpr int64_t kMaxKernelNodes = 200'000;  // likewise
inline constexpr int64_t kMaxFileNodes = 1'000'000;
inline constexpr int kMaxKernelSlots = 256;
inline constexpr int64_t kMaxSlotCells = int64_t{1} << 40;

// Ends the compilation of the whole file, so that oversized input is refused quickly.
struct LimitExceeded {
  InputError error;
};

}  // namespace kv::frontend
