// The patterns of --exclude.
#pragma once

#include <filesystem>
#include <string>

namespace kv::batch {

// `*`, `?` and `[...]` match within a name, and `**` matches any number of names. A pattern that starts with `/` or
// `./` must match the whole path, from the root or the working folder; any other matches its end.
bool matches_glob(const std::string& pattern, const std::filesystem::path& path);

}  // namespace kv::batch
