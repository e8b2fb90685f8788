// Spellings of a path that can be compared.
#pragma once

#include <filesystem>

namespace kv::batch {

// Absolute, and with all links followed. The file need not exist.
std::filesystem::path resolved(const std::filesystem::path& path);

// The same for all spellings of one entry of a folder, and another for a link to it.
std::filesystem::path entry_of(std::filesystem::path path);

// Both paths are resolved.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

// Without `.` and `..`, unless a link makes that another file.
std::filesystem::path tidied(const std::filesystem::path& path);

// The entry, from the working folder if it lies in that.
std::filesystem::path for_display(const std::filesystem::path& path);

}  // namespace kv::batch
