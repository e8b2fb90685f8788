#include "diagnostics/source.hpp"

namespace kv {

std::string_view SourceFile::line(int number) const {
  std::string_view rest = text;
  for (int current = 1; current < number; ++current) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find('\n'));
}

}  // namespace kv
