// The file that `tune` writes and `--tuned` reads. It is not trusted: a recorded configuration is proved before use.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kv::tune {

using Texts = std::map<std::string, std::string>;

inline constexpr const char* kModelDevice = "cost model";

struct Key {
  std::string kernel;
  std::string digest;  // of its IR with the default parameters
  std::string arch;
  std::string device;  // the GPU's name, or kModelDevice
  Texts dtypes;        // of the buffers
  Texts sizes;         // with the integer scalars
  bool operator==(const Key&) const = default;
};

struct Record {
  Key key;
  std::map<std::string, std::vector<std::string>> candidates;
  Texts best;
  double figure = 0;  // milliseconds on a GPU, and otherwise the model's score
};

// These throw UsageError.
std::vector<Record> read_records(const std::string& path);
std::vector<Record> records_to_keep(const std::string& path);  // none if the file is new or empty

// Replaces the record with the same key, and keeps the others.
void save_record(const std::string& path, const Record& record);

// `wanted` may leave out sizes, and the device. A record of the model serves a device that has none of its own.
Record find_record(const std::string& path, const Key& wanted);

std::string assignments_text(const Texts& values);  // "BM=64 BK=8"

}  // namespace kv::tune
