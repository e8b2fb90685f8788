// Between our places and the protocol's: URIs, lines from 0, and columns in UTF-16 code units from 0.
#pragma once

#include <string>
#include <string_view>

namespace kv::lsp {

// A URI that names no file, such as that of an unsaved buffer, stays as it is.
std::string path_of(const std::string& uri);
std::string uri_of(const std::string& path);

// Our columns count code points from 1. One past the end of the line means that end.
int to_character(std::string_view line, int column);
int to_column(std::string_view line, int character);

}  // namespace kv::lsp
