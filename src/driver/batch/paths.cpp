#include "driver/batch/paths.hpp"

namespace kv::batch {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : canonical;
}

fs::path entry_of(fs::path path) {
  if (!path.has_filename()) path = path.parent_path();
  return (resolved(path.parent_path() / ".") / path.filename()).lexically_normal();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path rest = path.lexically_relative(folder);
  return !rest.empty() && *rest.begin() != "..";
}

fs::path tidied(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return entry_of(normal) == entry_of(path) ? normal : path;
}

fs::path for_display(const fs::path& path) {
  const fs::path entry = entry_of(path), here = resolved(".");
  return lies_in(entry, here) ? entry.lexically_relative(here) : entry;
}

}  // namespace kv::batch
