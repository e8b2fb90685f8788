#include "driver/batch/glob.hpp"

#include <fnmatch.h>

#include <vector>

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_in(const fs::path& path) {
  std::vector<std::string> names;
  for (const fs::path& name : path.lexically_normal().relative_path()) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

}  // namespace

bool matches_glob(const std::string& pattern, const fs::path& path) {
  std::vector<std::string> parts = names_in(pattern), names = names_in(path);
  if (pattern.starts_with('/')) {
    names = names_in(fs::absolute(path));
  } else if (pattern.starts_with("./") || pattern.starts_with("../")) {
    names = names_in(fs::absolute(path).lexically_normal().lexically_proximate(fs::current_path()));
  } else if (!parts.empty()) {
    parts.insert(parts.begin(), "**");
  }
  // Entry i says whether the parts so far match the first i names.
  std::vector<bool> matched(names.size() + 1);
  matched[0] = true;
  for (const std::string& part : parts) {
    std::vector<bool> next(matched.size());
    next[0] = part == "**" && matched[0];
    for (size_t i = 1; i < next.size(); ++i) {
      next[i] = part == "**" ? matched[i] || next[i - 1]
                             : matched[i - 1] && fnmatch(part.c_str(), names[i - 1].c_str(), 0) == 0;
    }
    matched = std::move(next);
  }
  return matched.back();
}

}  // namespace kv::batch
