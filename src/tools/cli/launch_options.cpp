#include "tools/cli/launch_options.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/io/files.hpp"
#include "execute/run/memory.hpp"
#include "execute/run/npy.hpp"
#include "tools/cli/common.hpp"

namespace kv::cli {

std::map<std::string, std::string> argument_texts(const std::vector<std::string>& sizes,
                                                  const std::vector<std::string>& scalars) {
  std::map<std::string, std::string> texts;
  for (const auto& [option, lists] : {std::pair("--size", &sizes), std::pair("--arg", &scalars)}) {
    for (const std::string& list : *lists) {
      std::string* last = nullptr;
      for (const std::string& item : split_list(list)) {
        if (last != nullptr && item.find('=') == std::string::npos) {
          last->append(",").append(item);
          continue;
        }
        const auto [entry, added] = texts.insert(split_assignment(option, item));
        if (!added) throw UsageError(fmt::format("`{}` is given twice", entry->first));
        last = &entry->second;
      }
    }
  }
  return texts;
}

std::map<ir::SymbolId, std::string> buffer_files(const ir::Kernel& kernel, const std::string& option,
                                                 const std::vector<std::string>& assignments, ir::Direction excluded) {
  std::map<ir::SymbolId, std::string> files;
  for (const std::string& assignment : assignments) {
    const auto [name, path] = split_assignment(option, assignment);
    const ir::SymbolId id = run::find_argument(kernel, name, true);
    if (kernel.symbols[id].direction == excluded) {
      throw UsageError(fmt::format("{} {}: the kernel never {} this buffer", option, name,
                                   excluded == ir::Direction::In ? "writes" : "reads the first contents of"));
    }
    if (!files.emplace(id, path).second) throw UsageError(fmt::format("{} {} is given twice", option, name));
  }
  return files;
}

run::NamedArray read_array(const std::string& path) {
  std::error_code no_size;
  const uintmax_t size = std::filesystem::file_size(path, no_size);
  if (!no_size) run::require_memory("reading " + path, 2 * Integer(size));
  const std::string bytes = io::read_file(path);
  try {
    return {path, run::parse_npy(bytes)};
  } catch (const UsageError& error) {
    throw UsageError("cannot read " + path + ": " + error.what());
  }
}

}  // namespace kv::cli
