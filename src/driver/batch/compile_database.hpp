// The compile_commands.json of -p.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/io/outputs.hpp"
#include "driver/batch/compile_flags.hpp"

namespace kv::batch {

struct CompileDatabase {
  std::vector<std::string> cuda_files;
  std::vector<std::string> other_files;  // compiled as CUDA, and not named like it
  // By resolved path. A file's entries are merged, and its builds all differ.
  std::map<std::filesystem::path, CompileCommand> commands;
};

// `path` is the file or its folder. Declares all that it reads to `outputs`. Throws UsageError.
CompileDatabase read_database(std::filesystem::path path, bool takes_targets, io::Outputs& outputs);

}  // namespace kv::batch
