// What a command line of nvcc or Clang means for reading its CUDA file.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::batch {

// One way in which a file is compiled.
struct CompileFlags {
  std::vector<std::string> include_folders, definitions;
  std::optional<ir::Target> target;  // none for that of the run
  std::string refusal;               // why the file cannot be read as the compiler reads it

  std::string text() const;  // as options of kverify
  bool operator==(const CompileFlags&) const = default;
};

struct CompileCommand {
  std::vector<CompileFlags> builds;  // one for each GPU
  std::set<std::string> notes;       // what is read otherwise than the command says
  std::vector<std::filesystem::path> files_read;
  bool forces_cuda = false;  // -x cu
};

// As a shell splits it, with no expansions. Throws UsageError if a quote is left open.
std::vector<std::string> split_words(std::string_view line, bool has_single_quotes = true);

// `words` starts with the compiler. Unless `takes_targets`, there is one build, for the run's target.
CompileCommand read_command(const std::vector<std::string>& words, const std::filesystem::path& directory,
                            bool takes_targets);

}  // namespace kv::batch
