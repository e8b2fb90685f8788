#include "importer/compile/precompiled.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "importer/compile/messages.hpp"

namespace kv::importer {
namespace {

// Each side of each target and set of -D options has a header of about 10 MB.
constexpr size_t kMostCachedHeaders = 32;

bool is_set(const char* name) { return std::getenv(name) != nullptr && *std::getenv(name) != '\0'; }

// Empty if there is none that only the user can write.
std::filesystem::path cache_folder() {
  namespace fs = std::filesystem;
  // These change what the shim includes.
  if (is_set("CPATH") || is_set("CPLUS_INCLUDE_PATH")) return {};
  if (!is_set("XDG_CACHE_HOME") && !is_set("HOME")) return {};
  const fs::path base =
      is_set("XDG_CACHE_HOME") ? fs::path(std::getenv("XDG_CACHE_HOME")) : fs::path(std::getenv("HOME")) / ".cache";
  fs::path folder = base / "kverify";
  std::error_code error;
  if (base.is_absolute()) fs::create_directories(folder, error);
  // Only its owner can do this.
  if (base.is_absolute()) fs::permissions(folder, fs::perms::owner_all, error);
  return base.is_absolute() && !error ? folder : fs::path();
}

// The file gets its name only once it is whole. If another process was first, that one's stays.
void publish(const std::filesystem::path& path, std::string_view contents) {
  const int file = open(path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
  if (file < 0) return;
  if (write(file, contents.data(), contents.size()) == std::ssize(contents)) {
    std::ignore =
        linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
  }
  close(file);
}

void remove_cached(std::filesystem::path header) {
  std::error_code error;
  std::filesystem::remove(header, error);
  std::filesystem::remove(header.replace_extension(".list"), error);
}

void remove_least_used(const std::filesystem::path& folder) {
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> headers;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".pch") headers.emplace_back(entry.last_write_time(error), entry.path());
  }
  std::ranges::sort(headers, std::greater());
  for (size_t i = kMostCachedHeaders; i < headers.size(); ++i) remove_cached(headers[i].second);
}

}  // namespace

PrecompiledShim::PrecompiledShim(std::vector<std::string> command, std::string shim, const std::string& clang_version)
    : shim_(std::move(shim)) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return;
  const std::string key = fmt::format("{} {}", clang_version, command);
  const std::string name = llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(key)), true);
  header_ = folder / (name + ".pch");
  list_ = folder / (name + ".list");
  if (utimensat(AT_FDCWD, header_.c_str(), nullptr, 0) == 0 && access(list_.c_str(), R_OK) == 0) return;
  command.insert(command.end(), {"-H", "-S", "-Xclang", "-emit-pch", "-o", "-", shim_});
  builder_.emplace(command);
}

void PrecompiledShim::store(const io::Finished& run) const {
  if (run.status != 0) return;
  publish(list_, fmt::format("{}\n", fmt::join(read_messages(run.err).headers, "\n")));
  publish(header_, run.out);
  remove_least_used(header_.parent_path());
}

bool PrecompiledShim::is_shadowed(const std::vector<std::string>& include_folders) const {
  std::ifstream list(list_);
  if (!list) return true;
  for (std::string path; std::getline(list, path);) {
    // Any end of the path may be the name by which it was included.
    for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
      for (const std::string& folder : include_folders) {
        const std::string rival = folder + path.substr(slash);
        std::error_code error;
        if (access(rival.c_str(), F_OK) == 0 && !std::filesystem::equivalent(rival, path, error)) return true;
      }
    }
  }
  return false;
}

std::vector<std::string> PrecompiledShim::options(const std::vector<std::string>& include_folders) {
  if (builder_) store(builder_->wait());
  builder_.reset();
  is_used_ = !header_.empty() && access(header_.c_str(), R_OK) == 0 && !is_shadowed(include_folders);
  if (!is_used_) return {"-include", shim_};
  // Clang then refuses it if any file that it was made of has changed.
  return {"-include-pch", header_, "-Xclang", "-fmodules-validate-system-headers"};
}

bool PrecompiledShim::discard_if_blamed(const io::Finished& run) {
  const bool is_blamed = run.status != 1 || run.err.find(header_.string()) != std::string::npos ||
                         run.err.find("precompiled") != std::string::npos || run.err.find("PCH") != std::string::npos;
  if (!is_used_ || !is_blamed) return false;
  remove_cached(std::exchange(header_, {}));
  return true;
}

}  // namespace kv::importer
