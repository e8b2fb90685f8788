#include "driver/batch/search.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/io/files.hpp"
#include "base/io/seal.hpp"
#include "driver/batch/glob.hpp"
#include "driver/batch/paths.hpp"
#include "driver/pipeline/load.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;
using Reason = PassedOver::Reason;

class Search {
 public:
  explicit Search(const std::vector<std::string>& excluded) : excluded_(excluded) {}

  void take_named(const fs::path& path) {
    if (is_excluded(path)) return pass_over(path, Reason::Excluded);
    named_.insert(entry_of(path));
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) return search_folder(path);
    add_file(path);
  }

  void take_compiled(const fs::path& path) {
    fs::path start;
    for (const fs::path& name : path) {
      if (is_excluded(start /= name)) return pass_over(start, Reason::Excluded);
    }
    if (io::origin_of(path) == io::Origin::Generated) return pass_over(path, Reason::Emitted);
    add_file(path);
  }

  Found finish() && {
    Found found;
    const Key* last = nullptr;
    for (auto& [key, file] : files_) {
      if (last != nullptr && key.reading() == last->reading()) {
        found.passed_over.push_back({file.path, Reason::Link});
      } else {
        found.files.push_back({std::move(file), key.canonical});
      }
      last = &key;
    }
    for (const auto& [entry, passed] : passed_over_) {
      if (!named_.contains(entry)) found.passed_over.push_back(passed);
    }
    return found;
  }

 private:
  struct Key {
    fs::path canonical;
    bool lies_elsewhere = false;
    fs::path folder;
    bool is_cuda = false, is_certificate = false, is_link = false;
    fs::path name;

    // All that its kernels depend on.
    std::tuple<fs::path, fs::path, bool, bool> reading() const { return {canonical, folder, is_cuda, is_certificate}; }
    auto operator<=>(const Key&) const = default;
  };

  bool is_excluded(const fs::path& path) const {
    return std::ranges::any_of(excluded_, [&](const std::string& pattern) { return matches_glob(pattern, path); });
  }

  void pass_over(const fs::path& path, Reason reason) {
    passed_over_.try_emplace(entry_of(path), PassedOver{path.string(), reason});
  }

  FileResult& add_file(const fs::path& path) {
    const fs::path canonical = resolved(path), entry = entry_of(path);
    const Key key{.canonical = canonical,
                  .lies_elsewhere = entry.parent_path() != canonical.parent_path(),
                  .folder = entry.parent_path(),
                  .is_cuda = imported::is_cuda(path),
                  .is_certificate = pipeline::is_certificate(path),
                  .is_link = entry != canonical,
                  .name = entry.filename()};
    return files_.try_emplace(key, FileResult{.path = path.string()}).first->second;
  }

  void search_folder(const fs::path& folder) try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      take_found(folder == "." ? entry.path().filename() : entry.path(), entry);
    }
  } catch (const fs::filesystem_error& error) {
    add_file(folder).errors.push_back(to_diagnostic({"cannot list this folder: " + error.code().message()}));
  }

  void take_found(const fs::path& path, const fs::directory_entry& entry) {
    std::error_code ignored;
    const bool is_folder = entry.is_directory(ignored);
    const bool is_cuda = io::has_ending(path, ".cu"), is_header = io::has_ending(path, ".cuh");
    if (!is_folder && !is_cuda && !is_header && !pipeline::is_source(path)) return;
    if (is_excluded(path)) return pass_over(path, Reason::Excluded);
    if (path.filename().native().starts_with('.')) return pass_over(path, Reason::Hidden);
    if (is_folder) return entry.is_symlink() ? pass_over(path, Reason::Link) : search_folder(path);
    if (entry.is_other(ignored)) return pass_over(path, Reason::Special);
    if ((is_cuda || is_header) && io::origin_of(path) == io::Origin::Generated) return pass_over(path, Reason::Emitted);
    if (is_header) return pass_over(path, Reason::Header);
    add_file(path);
  }

  const std::vector<std::string>& excluded_;
  std::map<Key, FileResult> files_;
  std::map<fs::path, PassedOver> passed_over_;  // by entry_of()
  std::set<fs::path> named_;
};

}  // namespace

Found find_files(const std::vector<std::string>& paths, const std::vector<std::string>& compiled,
                 const std::vector<std::string>& excluded) {
  Search search(excluded);
  for (const std::string& path : paths) {
    if (path.empty()) throw UsageError("a path is empty");
    search.take_named(path);
  }
  for (const std::string& path : compiled) search.take_compiled(path);
  return std::move(search).finish();
}

}  // namespace kv::batch
