// Whole files in and out. Failures throw UsageError, naming the path and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kv::io {

// In any letter case. `ending` has its dot.
bool has_ending(const std::filesystem::path& path, std::string_view ending);

// A file of more than `limit` bytes is refused without being read to its end.
std::string read_file(const std::filesystem::path& path, uint64_t limit = UINT64_MAX);

// For a path that Outputs has admitted. Readers see the old contents or the new, never a part, and neither a failure
// nor Ctrl-C leaves a temporary file. Links are followed, and what is no plain file is written through. A file that
// exists keeps its permissions, and a new one gets `permissions` if they are given.
void write_file(const std::filesystem::path& path, std::string_view contents,
                std::optional<std::filesystem::perms> permissions = {});

// Throws when the output is lost, as on a full disk.
void write_stdout(std::string_view contents);

}  // namespace kv::io
