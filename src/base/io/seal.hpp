// The mark that tells text that kverify wrote from a person's: a checksum at the end of the first line. It detects
// edits, and is no defence against forgery.
#pragma once

#include <filesystem>
#include <string>

namespace kv::io {

// `text` is in a language with `//` comments.
std::string sealed(std::string text);

enum class Origin { Generated, Edited, Other };

// Other line ends and a byte-order mark are no edits. What cannot be read is Other.
Origin origin_of(const std::filesystem::path& path);

}  // namespace kv::io
