// Which file a path leads to, however it is spelt.
#pragma once

#include <sys/types.h>

#include <compare>
#include <filesystem>
#include <optional>
#include <string>

namespace kv::io {

struct FileId {
  dev_t device = 0;
  ino_t node = 0;
  std::string name;  // only for a file that does not exist yet; the numbers are then its folder's
  auto operator<=>(const FileId&) const = default;
};

// None for what is no plain file and cannot become one.
std::optional<FileId> identify(const std::filesystem::path& path);
bool same_file(const std::filesystem::path& one, const std::filesystem::path& other);

struct Destination {
  enum class Kind {
    File,        // a plain file, or nothing yet
    Stream,      // a device, a pipe, or what another process has open
    Descriptor,  // open in this process, such as /dev/stdout or the file that it is redirected to
  };
  Kind kind = Kind::File;
  std::filesystem::path path;  // at the end of any symbolic links
  int descriptor = -1;
};
Destination destination_of(const std::filesystem::path& path);

}  // namespace kv::io
