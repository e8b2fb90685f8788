#include "execute/interpreter/fault.hpp"

#include <fmt/format.h>

namespace kv::interpreter {

std::string_view name(Action action) {
  constexpr std::array<std::string_view, 18> kNames = {
      "read", "write",    "atomic", "copy_read",   "copy_write", "sync",     "warp_sync", "collective", "commit",
      "wait", "allocate", "free",   "materialize", "return",     "evaluate", "fence",     "signal",     "product"};
  return kNames.at(static_cast<size_t>(action));
}

std::string index_text(const Dim3& index, const Dim3& extents) {
  if (extents[2] > 1) return fmt::format("({}, {}, {})", index[0], index[1], index[2]);
  if (extents[1] > 1) return fmt::format("({}, {})", index[0], index[1]);
  return std::to_string(index[0]);
}

}  // namespace kv::interpreter
