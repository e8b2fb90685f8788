// The one rule for what a command may overwrite. An output never replaces an input of the same run, a read-only file
// or another output. It replaces source text that kverify did not write, or that was edited since, only with --force.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string_view>

#include "base/io/destination.hpp"

namespace kv::io {

// A command declares its files before it does its work, in any order. A breach of the rule throws UsageError.
class Outputs {
 public:
  explicit Outputs(bool force = false) : force_(force) {}

  // A file that is updated, such as that of an `inout` buffer that is saved where it came from, is only an output.
  void reads(const std::filesystem::path& path);
  // Also throws if the file could not be written, as when its folder does not exist.
  void writes(const std::filesystem::path& path);
  // An output whose old contents the run builds on, and which is therefore never withdrawn.
  void updates(const std::filesystem::path& path);

  // Of a declared output.
  void write(const std::filesystem::path& path, std::string_view contents) const;

  // Removes what earlier runs left at the outputs, so that it cannot pass for this run's result. While not all
  // inputs are declared, `only_if` must make sure that the file is such a leftover.
  void withdraw(const std::function<bool(const std::filesystem::path&)>& only_if = {});

  // For a folder of certificates, whose names are not known beforehand. Throws unless `path` may be replaced, moved or
  // removed for the sake of a certificate made from `origin`, which is the one input that it may be.
  void admit_certificate(const std::filesystem::path& path, const std::filesystem::path& origin) const;

  bool is_input(const std::filesystem::path& path) const;

 private:
  void refuse_clash(const std::filesystem::path& path) const;

  bool force_;
  std::map<FileId, std::filesystem::path> inputs_, outputs_;
  std::map<std::filesystem::path, std::filesystem::perms> withdrawn_;
  std::set<std::filesystem::path> updated_;
};

// Whether the name is that of a kernel, a certificate, or a file of another programming language.
bool is_named_like_source(const std::filesystem::path& path);

}  // namespace kv::io
