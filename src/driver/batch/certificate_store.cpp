#include "driver/batch/certificate_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/io/files.hpp"
#include "driver/pipeline/load.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

// For each name, a file in this subfolder lists the sources that claim it, oldest first.
constexpr std::string_view kClaimsFolder = ".sources";
constexpr std::string_view kClaimsHeader = "kverify-sources-1";
constexpr size_t kLongestName = 200;

std::string short_hash(const std::string& text) {
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", crc.checksum());
}

std::string certificate_name(const ir::Kernel& kernel, const frontend::Options& configuration) {
  std::string name = kernel.name;
  for (const ir::Setting& setting : kernel.settings) {
    if (configuration.settings.contains(setting.name)) name += "." + setting.name + "=" + setting.value;
  }
  if (kernel.target != ir::Target{}) name += "." + std::string(kernel.target.name);
  std::string usable = name.substr(0, kLongestName);
  std::ranges::replace(usable, '/', '_');
  return usable == name ? name : usable + "." + short_hash(name);
}

std::optional<std::string> find_at(const fs::path& path) {
  try {
    return pipeline::read_certificate(path);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

 private:
  int descriptor_;
};

std::vector<std::string> read_claims(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<std::string> sources;
  std::string word;
  if (!(stream >> word) || word != kClaimsHeader) return {};
  while (stream >> std::quoted(word)) sources.push_back(word);
  return sources;
}

void write_claims(const fs::path& file, const std::vector<std::string>& sources) {
  std::ostringstream stream;
  stream << kClaimsHeader << '\n';
  for (const std::string& source : sources) stream << std::quoted(source) << '\n';
  fs::create_directory(file.parent_path());
  io::write_file(file, stream.str());
}

}  // namespace

CertificateStore::CertificateStore(fs::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw UsageError(fmt::format("cannot use `{}` for --cert-dir: {}", folder_.string(), error.message()));
}

CertificateStore::Key CertificateStore::announce(const std::string& source_path, const ir::Kernel& kernel,
                                                 const frontend::Options& configuration) {
  std::error_code ignored;
  Key key{certificate_name(kernel, configuration), fs::proximate(source_path, folder_, ignored).string()};
  announced_[key.name].insert(key.source);
  return key;
}

fs::path CertificateStore::short_path(const Key& key) const { return folder_ / (key.name + ".kcert"); }

fs::path CertificateStore::long_path(const Key& key) const {
  return folder_ / (key.name + "-" + short_hash(key.source) + ".kcert");
}

std::optional<std::string> CertificateStore::find(const Key& key) const {
  std::optional<std::string> text = find_at(long_path(key));
  return text ? text : find_at(short_path(key));
}

// Records the claim, moves an earlier claimant's certificate to its long name, and gives the path for this one.
fs::path CertificateStore::claim(const Key& key) const {
  const fs::path record = folder_ / kClaimsFolder / key.name;
  const std::vector<std::string> before = read_claims(record);
  std::vector<std::string> sources = before;
  std::error_code ignored;
  std::erase_if(sources, [&](const std::string& source) { return !fs::exists(folder_ / source, ignored); });
  if (std::ranges::find(sources, key.source) == sources.end()) sources.push_back(key.source);

  const bool is_contested = sources.size() > 1 || announced_.at(key.name).size() > 1;
  if (is_contested && fs::exists(short_path(key))) fs::rename(short_path(key), long_path({key.name, sources.front()}));
  if (sources != before) write_claims(record, sources);
  return is_contested ? long_path(key) : short_path(key);
}

std::string CertificateStore::keep(const Key& key, const std::string& text) const try {
  const FolderLock lock(folder_);
  // A certificate of this folder that was proved afresh is renewed where it lies.
  const bool in_place = pipeline::is_certificate(key.source) && !fs::path(key.source).has_parent_path();
  const fs::path path = in_place ? folder_ / key.source : claim(key);
  if (find_at(path) != text) io::write_file(path, text);
  if (!in_place && path != long_path(key)) fs::remove(long_path(key));
  return path.string();
} catch (const fs::filesystem_error& error) {
  throw UsageError(fmt::format("cannot write in `{}`: {}", folder_.string(), error.code().message()));
}

}  // namespace kv::batch
