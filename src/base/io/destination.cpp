#include "base/io/destination.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <charconv>

namespace kv::io {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// The links in /proc stand for open files, so the names that they hold are not followed.
bool lies_in_proc(const fs::path& path) {
  struct statfs system {};
  return statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

fs::path behind_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code no_link;
  for (int hop = 0; hop < kMostLinks && !lies_in_proc(path); ++hop) {
    const fs::path next = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

bool is_open_as(int descriptor, const struct stat& file) {
  struct stat opened {};
  return fstat(descriptor, &opened) == 0 && opened.st_dev == file.st_dev && opened.st_ino == file.st_ino;
}

}  // namespace

std::optional<FileId> identify(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    return S_ISREG(status.st_mode) ? std::optional(FileId{status.st_dev, status.st_ino}) : std::nullopt;
  }
  const fs::path end = behind_links(path);
  if (stat(folder_of(end).c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino, end.filename()};
}

bool same_file(const fs::path& one, const fs::path& other) {
  const std::optional<FileId> id = identify(one);
  return id && id == identify(other);
}

Destination destination_of(const fs::path& path) {
  using Kind = Destination::Kind;
  const fs::path end = behind_links(path);
  struct stat status {};
  if (stat(end.c_str(), &status) != 0) return {Kind::File, end};
  if (lies_in_proc(end)) {
    const std::string name = end.filename();
    int number = -1;
    std::from_chars(name.data(), name.data() + name.size(), number);
    std::error_code ignored;
    const bool is_own = fs::equivalent(folder_of(end), "/proc/self/fd", ignored) && is_open_as(number, status);
    return {is_own ? Kind::Descriptor : Kind::Stream, end, number};
  }
  if (!S_ISREG(status.st_mode)) return {Kind::Stream, end};
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_open_as(descriptor, status)) return {Kind::Descriptor, end, descriptor};
  }
  return {Kind::File, end};
}

}  // namespace kv::io
