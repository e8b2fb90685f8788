// The shim as a precompiled header in the user's cache folder. It saves time, and nothing depends on it.
#pragma once

#include <filesystem>
#include <optional>

#include "base/io/process.hpp"

namespace kv::importer {

class PrecompiledShim {
 public:
  // Starts to build it if it is not there. `command` is Toolchain::command().
  PrecompiledShim(std::vector<std::string> command, std::string shim, const std::string& clang_version);

  // The options that read the shim. It is read as text if one of the folders has a header that it would include.
  std::vector<std::string> options(const std::vector<std::string>& include_folders);

  // For when Clang fails. Whether that may be the precompiled header's fault, which is then not used again.
  bool discard_if_blamed(const io::Finished& run);

 private:
  void store(const io::Finished& run) const;
  bool is_shadowed(const std::vector<std::string>& include_folders) const;

  std::string shim_;
  std::filesystem::path header_, list_;  // empty if there is no cache. The list names the files that it was made of
  std::optional<io::Process> builder_;
  bool is_used_ = false;
};

}  // namespace kv::importer
