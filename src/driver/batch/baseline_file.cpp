#include "driver/batch/baseline_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/diagnostics/input_error.hpp"
#include "base/io/files.hpp"

namespace kv::batch {
namespace {

constexpr const char* kBaselineFormat = "kverify-baseline";
constexpr int kBaselineVersion = 1;
constexpr uint64_t kMaxBaselineBytes = uint64_t{64} << 20;

void check_first_line(const nlohmann::json& line) {
  if (!line.contains("format") || line.at("format") != kBaselineFormat) {
    throw UsageError(fmt::format("it does not name the format `{}`", kBaselineFormat));
  }
  if (const int64_t version = line.at("version"); version != kBaselineVersion) {
    throw UsageError(fmt::format("it has version {}, and this kverify reads version {}", version, kBaselineVersion));
  }
}

BaselineEntry entry_from(const nlohmann::json& line) {
  BaselineEntry entry;
  FindingId& id = entry.id;
  line.at("file").get_to(id.file);
  line.at("kernel").get_to(id.kernel);
  line.at("arch").get_to(id.arch);
  line.at("property").get_to(id.property);
  line.at("verdict").get_to(id.verdict);
  line.at("source").get_to(id.source);
  if (id.verdict != "refuted" && id.verdict != "unknown") throw UsageError("a verdict is `refuted` or `unknown`");
  std::ranges::sort(id.source);
  entry.input = line.value("input", id.file);
  entry.only = line.value("only", entry.only);
  entry.settings = line.value("set", entry.settings);
  return entry;
}

// The fields come in the order in which the lines are sorted.
std::string entry_line(const BaselineEntry& entry) {
  std::string line;
  const auto add = [&](std::string_view field, const nlohmann::json& value) {
    line += fmt::format(R"({}"{}": {})", line.empty() ? "{" : ", ", field,
                        value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  };
  add("file", entry.id.file);
  add("kernel", entry.id.kernel);
  add("arch", entry.id.arch);
  add("property", entry.id.property);
  add("verdict", entry.id.verdict);
  add("source", entry.id.source);
  if (entry.input != entry.id.file) add("input", entry.input);
  if (!entry.only.empty()) add("only", entry.only);
  if (!entry.settings.empty()) add("set", entry.settings);
  return line + "}\n";
}

}  // namespace

std::vector<BaselineEntry> read_baseline(const std::filesystem::path& path) {
  std::istringstream text(io::read_file(path, kMaxBaselineBytes));
  std::vector<BaselineEntry> entries;
  bool has_begun = false;
  int number = 0;
  const auto malformed = [&](std::string_view why) {
    return UsageError(fmt::format("`{}` is not a readable baseline: line {}: {}", path.string(), number, why));
  };
  for (std::string line; std::getline(text, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    if (line.starts_with("<<<<<<<")) throw malformed("a merge conflict starts here");
    try {
      const auto object = nlohmann::json::parse(line);
      if (has_begun) {
        entries.push_back(entry_from(object));
      } else {
        check_first_line(object);
      }
      has_begun = true;
    } catch (const nlohmann::json::exception& error) {
      throw malformed(error.what());
    } catch (const UsageError& error) {
      throw malformed(error.what());
    }
  }
  return entries;
}

std::string baseline_text(std::vector<BaselineEntry> entries) {
  std::sort(entries.begin(), entries.end());
  std::string text = fmt::format("{{\"format\": \"{}\", \"version\": {}}}\n", kBaselineFormat, kBaselineVersion);
  for (const BaselineEntry& entry : entries) text += entry_line(entry);
  return text;
}

}  // namespace kv::batch
