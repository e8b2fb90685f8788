#pragma once

#include <string>
#include <string_view>

namespace kv {

// With U+FFFD in place of each broken sequence. No well-formed character is lost, not even the one after it.
std::string valid_utf8(std::string_view bytes);

}  // namespace kv
