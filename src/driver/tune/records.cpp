#include "driver/tune/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/diagnostics/input_error.hpp"
#include "base/io/files.hpp"

namespace kv::tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Key, kernel, digest, arch, device, dtypes, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, key, candidates, best, figure)

namespace {

constexpr const char* kFormat = "kverify-tuning";
constexpr int kVersion = 1;
constexpr uint64_t kMaxRecordBytes = uint64_t{16} << 20;

void check_best(const std::string& path, const Record& record) {
  for (const auto& [name, value] : record.best) {
    if (record.candidates.contains(name) && std::ranges::count(record.candidates.at(name), value) > 0) continue;
    throw UsageError(fmt::format("`{}` records {}={} for `{}`, which is not among its candidates", path, name, value,
                                 record.key.kernel));
  }
  if (record.best.size() == record.candidates.size()) return;
  throw UsageError(fmt::format("`{}` records no value for a parameter of `{}`", path, record.key.kernel));
}

}  // namespace

std::vector<Record> read_records(const std::string& path) try {
  const auto document = nlohmann::json::parse(io::read_file(path, kMaxRecordBytes));
  if (document.at("format") != kFormat) throw UsageError(fmt::format("`{}` does not hold tuning records", path));
  if (const int version = document.at("version"); version != kVersion) {
    throw UsageError(fmt::format("`{}` has version {}, and this kverify reads version {}", path, version, kVersion));
  }
  auto records = document.at("records").get<std::vector<Record>>();
  for (const Record& record : records) check_best(path, record);
  return records;
} catch (const nlohmann::json::exception& error) {
  throw UsageError(fmt::format("`{}` does not hold tuning records: {}", path, error.what()));
}

std::vector<Record> records_to_keep(const std::string& path) {
  std::error_code ignored;
  const bool is_filled =
      std::filesystem::is_regular_file(path, ignored) && std::filesystem::file_size(path, ignored) > 0;
  return is_filled ? read_records(path) : std::vector<Record>();
}

void save_record(const std::string& path, const Record& record) {
  std::vector<Record> records = records_to_keep(path);
  const auto same = std::ranges::find(records, record.key, &Record::key);
  (same == records.end() ? records.emplace_back() : *same) = record;
  const nlohmann::json document = {{"format", kFormat}, {"version", kVersion}, {"records", records}};
  io::write_file(path, document.dump(2) + "\n");
}

Record find_record(const std::string& path, const Key& wanted) {
  std::vector<Record> records = read_records(path);
  const auto keep = [&](const std::function<bool(const Key&)>& suits, const std::string& missing) {
    std::erase_if(records, [&](const Record& record) { return !suits(record.key); });
    if (!records.empty()) return;
    throw UsageError(
        fmt::format("`{}` has no record of `{}`{}; `kverify tune -o` makes one", path, wanted.kernel, missing));
  };
  keep([&](const Key& key) { return key.kernel == wanted.kernel; }, "");
  keep([&](const Key& key) { return key.arch == wanted.arch; }, " for " + wanted.arch);
  keep([&](const Key& key) { return key.digest == wanted.digest; }, " as it is now: it has changed since it was tuned");
  keep([&](const Key& key) { return key.dtypes == wanted.dtypes; },
       " with the types " + assignments_text(wanted.dtypes));
  keep([&](const Key& key) { return std::ranges::includes(key.sizes, wanted.sizes); },
       " at " + assignments_text(wanted.sizes));
  const auto is_measured = [&](const Key& key) {
    return wanted.device.empty() ? key.device != kModelDevice : key.device == wanted.device;
  };
  const bool measured = std::ranges::any_of(records, is_measured, &Record::key);
  keep([&](const Key& key) { return measured ? is_measured(key) : key.device == kModelDevice; },
       " on " + wanted.device);

  if (std::ranges::count(records, records[0].best, &Record::best) == std::ssize(records)) return records[0];
  std::vector<std::string> choices;
  choices.reserve(records.size());
  for (const Record& record : records)
    choices.push_back(assignments_text(record.key.sizes) + " (" + record.key.device + ")");
  throw UsageError(fmt::format("`{}` has several records of `{}`; choose by --size, or keep a file for each GPU: {}",
                               path, wanted.kernel, fmt::join(choices, "; ")));
}

std::string assignments_text(const Texts& values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

}  // namespace kv::tune
