#include "tools/cli/cuda_options.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <numeric>

#include "tools/cli/common.hpp"

namespace kv::cli {
namespace {

std::vector<int64_t> launch_extents(const std::string& option, const std::optional<std::string>& text,
                                    const std::array<int64_t, 3>& limits) {
  std::vector<int64_t> extents;
  for (const std::string& item : text ? split_list(*text) : std::vector<std::string>()) {
    if (extents.size() == limits.size()) throw UsageError(option + " takes at most 3 extents");
    const int64_t limit = limits.at(extents.size()), extent = extents.emplace_back(parse_integer(option, item));
    if (extent < 1 || extent > limit)
      throw UsageError(fmt::format("{}: {} is not between 1 and {}", option, extent, limit));
  }
  return extents;
}

}  // namespace

void CudaOptions::add_to(Command& command) {
  command.options.push_back({"-I", &include_folders, "DIR", "For .cu files: search this folder for headers"});
  command.options.push_back({"-D", &definitions, "NAME[=VALUE]", "For .cu files: define a macro"});
  command.options.push_back({"--grid", &grid, "X[,Y[,Z]]", "For .cu files: the blocks of the launch"});
  command.options.push_back({"--block", &block, "X[,Y[,Z]]", "For .cu files: the threads of a block"});
}

imported::Options CudaOptions::parsed() const {
  for (const std::string& folder : include_folders) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(folder, ignored)) throw UsageError("-I: there is no folder `" + folder + "`");
  }
  imported::Options options{include_folders, definitions, launch_extents("--grid", grid, ir::kMaxGrid),
                            launch_extents("--block", block, ir::kMaxBlock)};
  if (std::reduce(options.block.begin(), options.block.end(), int64_t{1}, std::multiplies<>()) > ir::kMaxThreads) {
    throw UsageError(fmt::format("--block: a block has at most {} threads", ir::kMaxThreads));
  }
  return options;
}

}  // namespace kv::cli
