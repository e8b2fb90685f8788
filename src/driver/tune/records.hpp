// The file that `tune` writes and `--tuned` reads. It is not trusted: a recorded configuration is proved before use.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace kv::tune {

using Texts = std::map<std::string, std::string>;

inline constexpr const char* kModelDevice = "cost model";

// What a digest is of. Version 1 took it of a listing, which cannot be made again, so such a record is not compared.
inline constexpr const char* kOfSource = "source";
inline constexpr const char* kOfListing = "listing";

struct Key {
  std::string kernel;
  std::string digest;  // source_digest()
  std::string digest_of = kOfSource;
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

// Replaces the record with the same key, and keeps the others. The file gets the newest version.
void save_record(const std::string& path, const Record& record);

// `wanted` may leave out sizes, and the device. A record of the model serves a device that has none of its own.
// `parameters` are those that the kernel has.
Record find_record(const std::string& path, const Key& wanted, const std::set<std::string>& parameters);

std::string assignments_text(const Texts& values);  // "BM=64 BK=8"

}  // namespace kv::tune
