#include "driver/pipeline/library.hpp"

#include <filesystem>

namespace kv::pipeline {

const std::string& library_folder() {
  static const std::string folder = [] {
    std::error_code ignored;
    const std::filesystem::path programs = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
    for (const char* place : {KVERIFY_BUILT_LIBRARY, KVERIFY_INSTALLED_LIBRARY}) {
      if (is_directory(programs / place, ignored)) return weakly_canonical(programs / place, ignored).string();
    }
    return std::string();
  }();
  return folder;
}

std::string resolve_library_name(const std::string& path) {
  if (path.find_first_of("./") != std::string::npos || library_folder().empty()) return path;
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::path(library_folder()) / (path + ".kv");
  return !std::filesystem::exists(path, ignored) && is_regular_file(file, ignored) ? file.string() : path;
}

}  // namespace kv::pipeline
