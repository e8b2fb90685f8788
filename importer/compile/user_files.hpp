// The main file and its own headers, as Clang is to see them.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "importer/compile/dialect.hpp"
#include "importer/support/places.hpp"

namespace kv::importer {

struct UserFile {
  UserFile(std::string named, std::vector<int> included_at, std::string contents);
  UserFile(const UserFile&) = delete;

  std::string path;           // as Clang will name it
  std::vector<int> position;  // the lines of the #includes that lead to it
  std::string bytes;
  Tokens tokens;
  std::vector<Edit> edits;  // beside those of dialect_edits()
};

class UserFiles {
 public:
  // Follows every #include that spells out a name, even in branches that are left out.
  UserFiles(const std::string& main_path, std::vector<std::string> include_folders, Places& places);

  // For a header that Clang has read. Whether it is a new one of the user's.
  bool add(const std::string& path, std::vector<int> position = {});
  // Null for a library.
  UserFile* find(const std::string& path);
  std::deque<UserFile>& all() { return files_; }
  // The words, and the macros that write one of them.
  std::set<std::string_view> with_macros(std::set<std::string_view> words) const;
  bool mention(std::initializer_list<std::string_view> names) const;

  // The texts that differ from their files, by path. It tells `places` how the columns have moved.
  std::map<std::string, std::string> rewritten(const std::vector<std::string>& definitions,
                                               const std::string& appendix);

 private:
  void add_headers_of(const UserFile& file);

  std::vector<std::string> include_folders_;
  Places& places_;
  std::deque<UserFile> files_;
  std::map<std::string, UserFile*> by_identity_;
};

}  // namespace kv::importer
