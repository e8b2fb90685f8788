// The folder of --cert-dir. A kernel's certificate is NAME.kcert while a single source file claims that name, and
// NAME-HASH.kcert for each of them once there are several. So the names depend only on which files have been verified.
// Nothing here is trusted: whatever is found still has to pass the checker and match the kernel.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/io/outputs.hpp"
#include "driver/batch/inputs.hpp"

namespace kv::batch {

class CertificateStore {
 public:
  struct Key {
    std::string name;    // "matmul", or "matmul.TILE=8.sm_90" after --set and --arch
    std::string source;  // relative to the folder
  };

  struct Stored {
    std::string path, text;
  };

  // Creates the folder, or throws UsageError.
  CertificateStore(std::filesystem::path folder, const io::Outputs& outputs);

  // Call this for every kernel of the run before storing any, so that no file is renamed after it has been reported.
  Key announce(const Input& input, const Task& task);

  std::optional<Stored> find(const Key& key) const;

  // Gives the certificate's path. A file that already holds the text is left alone. Safe beside other processes.
  std::string keep(const Key& key, const std::string& text) const;

 private:
  std::filesystem::path short_path(const Key& key) const;
  std::filesystem::path long_path(const Key& key) const;
  std::filesystem::path claim(const Key& key, const std::string& text) const;
  bool is_disposable(const std::filesystem::path& path) const;

  std::filesystem::path folder_;
  const io::Outputs& outputs_;
  std::map<std::string, std::set<std::string>> announced_;  // the sources of each name
};

}  // namespace kv::batch
