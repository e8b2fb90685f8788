#include "driver/batch/certificate_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/io/files.hpp"
#include "driver/batch/folder_lock.hpp"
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

// One CUDA template may have several instances, so all of their parameters are in the name.
std::string certificate_name(const Task& task, bool is_cuda) {
  std::string name = task.outline.name;
  for (const ir::Setting& setting : task.outline.settings) {
    if (is_cuda || task.configuration->settings.contains(setting.name))
      name += "." + setting.name + "=" + setting.value;
  }
  if (task.outline.arch != ir::Target{}.name) name += "." + task.outline.arch;
  if (!task.flags.empty()) name += "." + short_hash(task.flags);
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

bool holds_other_kernel(const fs::path& path, const std::string& certificate) {
  const frontend::Compilation old = pipeline::load_file(path, {}), fresh = pipeline::load(path, certificate, {});
  return fs::exists(path) && (old.kernels != fresh.kernels || old.programs != fresh.programs);
}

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
  io::Outputs outputs(true);  // the name is a kernel's, whatever it looks like
  outputs.writes(file);
  outputs.write(file, stream.str());
}

}  // namespace

CertificateStore::CertificateStore(fs::path folder, const io::Outputs& outputs)
    : folder_(std::move(folder)), outputs_(outputs) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw UsageError(fmt::format("cannot use `{}` for --cert-dir: {}", folder_.string(), error.message()));
}

CertificateStore::Key CertificateStore::announce(const Input& input, const Task& task) {
  const fs::path path = input.file.path;
  std::error_code ignored;
  const fs::path source = input.is_namesake
                              ? fs::proximate(path.parent_path() / ".", folder_, ignored) / path.filename()
                              : fs::proximate(path, folder_, ignored);
  Key key{certificate_name(task, imported::is_cuda(path)), source.string()};
  announced_[key.name].insert(key.source);
  return key;
}

fs::path CertificateStore::short_path(const Key& key) const { return folder_ / (key.name + ".kcert"); }

fs::path CertificateStore::long_path(const Key& key) const {
  return folder_ / (key.name + "-" + short_hash(key.source) + ".kcert");
}

std::optional<CertificateStore::Stored> CertificateStore::find(const Key& key) const {
  for (const fs::path& path : {long_path(key), short_path(key)}) {
    if (std::optional<std::string> text = find_at(path)) return Stored{path.string(), std::move(*text)};
  }
  return std::nullopt;
}

// Tidying up is never worth an error.
bool CertificateStore::is_disposable(const fs::path& path) const try {
  outputs_.admit_certificate(path, {});
  return true;
} catch (const UsageError&) {
  return false;
}

// Records the claim, moves an earlier claimant's certificate to its long name, and gives the path for this one.
fs::path CertificateStore::claim(const Key& key, const std::string& text) const {
  const fs::path record = folder_ / kClaimsFolder / key.name;
  const std::vector<std::string> before = read_claims(record);
  std::vector<std::string> sources = before;
  std::error_code ignored;
  std::erase_if(sources, [&](const std::string& source) { return !fs::exists(folder_ / source, ignored); });
  // A file that no source claims may be the only copy of its kernel, so renewing another one leaves it alone.
  if (sources.empty() && pipeline::is_certificate(key.source) && holds_other_kernel(short_path(key), text)) {
    return long_path(key);
  }
  if (std::ranges::find(sources, key.source) == sources.end()) sources.push_back(key.source);

  const bool is_contested = sources.size() > 1 || announced_.at(key.name).size() > 1;
  const fs::path moved = long_path({key.name, sources.front()});
  if (is_contested && fs::exists(short_path(key)) && is_disposable(short_path(key)) && is_disposable(moved)) {
    fs::rename(short_path(key), moved);
  }
  if (sources != before) write_claims(record, sources);
  return is_contested ? long_path(key) : short_path(key);
}

std::string CertificateStore::keep(const Key& key, const std::string& text) const try {
  const FolderLock lock(folder_);
  // A certificate of this folder that was proved afresh is renewed where it lies.
  const bool in_place = pipeline::is_certificate(key.source) && !fs::path(key.source).has_parent_path();
  const fs::path path = in_place ? folder_ / key.source : claim(key, text);
  if (find_at(path) != text) {
    outputs_.admit_certificate(path, folder_ / key.source);
    io::write_file(path, text);
  }
  if (!in_place && path != long_path(key) && is_disposable(long_path(key))) fs::remove(long_path(key));
  return path.string();
} catch (const fs::filesystem_error& error) {
  throw UsageError(fmt::format("cannot write in `{}`: {}", folder_.string(), error.code().message()));
}

}  // namespace kv::batch
