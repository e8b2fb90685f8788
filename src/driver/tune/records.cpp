#include "driver/tune/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/diagnostics/input_error.hpp"
#include "base/io/destination.hpp"
#include "base/io/files.hpp"

namespace kv::tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Key, kernel, digest, digest_of, arch, device, dtypes, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, key, candidates, best, figure)

namespace {

constexpr const char* kFormat = "kverify-tuning";
constexpr int kVersion = 2;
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

// With no digest to compare, an old record gives way to a later one for the same launch.
bool supersedes(const Record& later, const Record& earlier) {
  const auto launch = [](const Key& key) { return std::tie(key.kernel, key.arch, key.device, key.dtypes, key.sizes); };
  return earlier.key.digest_of == kOfListing && launch(later.key) == launch(earlier.key);
}

std::vector<Record> without_superseded(const std::vector<Record>& records) {
  std::vector<Record> kept;
  for (const Record& record : records) {
    std::erase_if(kept, [&](const Record& earlier) { return supersedes(record, earlier); });
    kept.push_back(record);
  }
  return kept;
}

}  // namespace

std::vector<Record> read_records(const std::string& path) try {
  auto document = nlohmann::json::parse(io::read_file(path, kMaxRecordBytes));
  if (document.at("format") != kFormat) throw UsageError(fmt::format("`{}` does not hold tuning records", path));
  const int version = document.at("version");
  if (version < 1 || version > kVersion) {
    throw UsageError(
        fmt::format("`{}` has version {}, and this kverify reads versions 1 to {}", path, version, kVersion));
  }
  if (version == 1) {
    for (nlohmann::json& record : document.at("records")) record.at("key")["digest_of"] = kOfListing;
  }
  auto records = document.at("records").get<std::vector<Record>>();
  for (const Record& record : records) check_best(path, record);
  return records;
} catch (const nlohmann::json::exception& error) {
  throw UsageError(fmt::format("`{}` does not hold tuning records: {}", path, error.what()));
}

std::vector<Record> records_to_keep(const std::string& path) {
  std::error_code ignored;
  const bool is_filled = io::destination_of(path).kind == io::Destination::Kind::File &&
                         std::filesystem::is_regular_file(path, ignored) &&
                         std::filesystem::file_size(path, ignored) > 0;
  return is_filled ? read_records(path) : std::vector<Record>();
}

void save_record(const std::string& path, const Record& record) {
  std::vector<Record> records = records_to_keep(path);
  // One with other parameters may be of another kernel of that name.
  std::erase_if(records, [&](const Record& earlier) {
    const auto name = &Texts::value_type::first;
    return supersedes(record, earlier) && std::ranges::equal(record.best, earlier.best, {}, name, name);
  });
  const auto same = std::ranges::find(records, record.key, &Record::key);
  (same == records.end() ? records.emplace_back() : *same) = record;
  const nlohmann::json document = {{"format", kFormat}, {"version", kVersion}, {"records", records}};
  io::write_file(path, document.dump(2) + "\n");
}

Record find_record(const std::string& path, const Key& wanted, const std::set<std::string>& parameters) {
  std::vector<Record> records = read_records(path);
  const auto keep = [&](const std::function<bool(const Record&)>& suits, const std::string& missing) {
    std::erase_if(records, std::not_fn(suits));
    if (!records.empty()) return;
    throw UsageError(
        fmt::format("`{}` has no record of `{}`{}; `kverify tune -o` makes one", path, wanted.kernel, missing));
  };
  const auto is_current = [&](const Record& each) {
    if (each.key.digest_of != kOfListing) return each.key.digest == wanted.digest;
    return std::ranges::all_of(each.best, [&](const auto& setting) { return parameters.contains(setting.first); });
  };
  const auto is_measured = [&](const Record& each) {
    return wanted.device.empty() ? each.key.device != kModelDevice : each.key.device == wanted.device;
  };
  keep([&](const Record& each) { return each.key.kernel == wanted.kernel; }, "");
  keep([&](const Record& each) { return each.key.arch == wanted.arch; }, " for " + wanted.arch);
  keep(is_current, " as it is now: it has changed since it was tuned");
  keep([&](const Record& each) { return each.key.dtypes == wanted.dtypes; },
       " with the types " + assignments_text(wanted.dtypes));
  keep([&](const Record& each) { return std::ranges::includes(each.key.sizes, wanted.sizes); },
       " at " + assignments_text(wanted.sizes));
  const bool measured = std::ranges::any_of(records, is_measured);
  keep([&](const Record& each) { return measured ? is_measured(each) : each.key.device == kModelDevice; },
       " on " + wanted.device);
  records = without_superseded(records);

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
