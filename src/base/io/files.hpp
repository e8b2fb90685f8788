// Whole files in and out. Failures throw UsageError, naming the path and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace kv::io {

// A file of more than `limit` bytes is refused without being read to its end.
std::string read_file(const std::filesystem::path& path, uint64_t limit = UINT64_MAX);

// Readers see the old contents or the new, never a part, and Ctrl-C leaves no temporary file. The folder must exist.
// A symbolic link is followed. A device or pipe, such as /dev/stdout, is written in place.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Throws when the output is lost, as on a full disk.
void write_stdout(std::string_view contents);

}  // namespace kv::io
