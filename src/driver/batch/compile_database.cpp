#include "driver/batch/compile_database.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/io/files.hpp"
#include "driver/batch/paths.hpp"
#include "language/imported/imported.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxDatabaseBytes = uint64_t{256} << 20;

void add_command(CompileDatabase& database, const fs::path& file, CompileCommand command) {
  database.cuda_files.push_back(for_display(file));
  CompileCommand& merged = database.commands[resolved(file)];
  merged.notes.merge(command.notes);
  for (CompileFlags& build : command.builds) {
    if (std::ranges::count(merged.builds, build) == 0) merged.builds.push_back(std::move(build));
  }
  // The order of the entries is up to the build system, and must not show in the report.
  std::ranges::stable_sort(merged.builds, {}, &CompileFlags::text);
}

std::vector<std::string> words_of(const nlohmann::json& entry) {
  if (entry.contains("arguments")) return entry.at("arguments").get<std::vector<std::string>>();
  return split_words(entry.at("command").get<std::string>());
}

}  // namespace

CompileDatabase read_database(fs::path path, bool takes_targets, io::Outputs& outputs) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) path /= "compile_commands.json";
  outputs.reads(path);
  const auto malformed = [&](std::string_view why) {
    return UsageError(fmt::format("`{}` is not a compilation database: {}", path.string(), why));
  };
  CompileDatabase database;
  try {
    const auto entries = nlohmann::json::parse(io::read_file(path, kMaxDatabaseBytes));
    if (!entries.is_array()) throw malformed("it is not a list of commands");
    for (const nlohmann::json& entry : entries) {
      const fs::path directory = path.parent_path() / entry.at("directory").get<std::string>();
      const fs::path file = directory / entry.at("file").get<std::string>();
      CompileCommand command = read_command(words_of(entry), directory, takes_targets);
      for (const fs::path& options : command.files_read) outputs.reads(options);
      if (imported::is_cuda(file)) {
        add_command(database, file, std::move(command));
      } else if (command.forces_cuda) {
        database.other_files.push_back(for_display(file));
      }
    }
  } catch (const nlohmann::json::exception& error) {
    throw malformed(error.what());
  }
  return database;
}

}  // namespace kv::batch
