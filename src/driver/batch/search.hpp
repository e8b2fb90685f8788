// From the paths on the command line to files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/diagnostics/results.hpp"

namespace kv::batch {

struct FoundFile {
  FileResult file;  // with only its path, and an error if it is a folder that cannot be listed
  std::filesystem::path canonical;
};

struct Found {
  // By canonical path, so the order of the arguments does not matter. A link from another folder follows the file
  // itself, since it may have other imports.
  std::vector<FoundFile> files;
  std::vector<PassedOver> passed_over;
};

// `compiled` are files that a compilation database lists, which count as found in a search.
Found find_files(const std::vector<std::string>& paths, const std::vector<std::string>& compiled,
                 const std::vector<std::string>& excluded);

}  // namespace kv::batch
