// -I, -D, --grid and --block, for the commands that read CUDA.
#pragma once

#include "language/imported/imported.hpp"
#include "tools/cli/command.hpp"

namespace kv::cli {

struct CudaOptions {
  std::vector<std::string> include_folders, definitions;
  std::optional<std::string> grid, block;

  void add_to(Command& command);
  imported::Options parsed() const;  // throws UsageError
};

}  // namespace kv::cli
