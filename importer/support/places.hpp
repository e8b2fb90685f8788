// From Clang's debug locations to places in the user's files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/diagnostics/source.hpp"
#include "checker/ir/ir.hpp"

namespace llvm {
class DIFile;
class DILocation;
}  // namespace llvm

namespace kv::importer {

// Clang saw `added` bytes where the file has `removed`. The column counts the file's bytes from 1.
struct Shift {
  int line = 0, column = 0, removed = 0, added = 0;
};

// The same for every way to name one file.
std::string identity_of(const std::string& path);
std::string path_of(const llvm::DIFile& file);

class Places {
 public:
  // Files under `library_folders` are the system's, CUDA's or kverify's own. `edited` has texts that stand for files,
  // by path. Throws UsageError.
  Places(const std::string& main_path, std::vector<std::string> library_folders,
         const std::map<std::string, std::string>& edited = {});

  bool is_edited(const std::string& path) const { return edited_.contains(identity_of(path)); }
  std::string contents(const std::string& path) const;

  const std::vector<std::string>& library_folders() const { return library_folders_; }
  bool is_library(const llvm::DIFile* file);
  bool is_library(const std::string& path);

  // Of the innermost call that is in no library, or else line 0. It covers the name at the location with its members,
  // subscripts and arguments, or one operator. `location` may be null.
  ir::Span span(const llvm::DILocation* location);
  ir::Span span(const std::string& path, int line, int clang_column);
  // The first `name` on the line, or else the line's first word. Line 0 in a library.
  ir::Span span(const llvm::DIFile* file, int line, const std::string& name);
  ir::Span span(const std::string& path, int line, const std::string& name);

  // In the order of the file.
  void set_shifts(const std::string& path, std::vector<Shift> shifts);
  int saved_column(const std::string& path, int line, int clang_column);

  // The main file, then each one that a span has named.
  const Sources& sources() const { return sources_; }

 private:
  struct File {
    bool is_library = false;
    int number = -1;                 // until a span names it
    std::vector<std::string> lines;  // as saved
    std::vector<Shift> shifts;
  };

  File& file_at(const std::string& path);
  // Null in a library, and past the end of the file.
  const std::string* saved_line(const std::string& path, int line);
  void add_source(const std::string& path, File& file);
  ir::Span span_of_bytes(const std::string& path, int line, size_t start, size_t length);

  std::vector<std::string> library_folders_;
  std::string main_folder_;
  std::map<std::string, std::string> edited_;  // by identity
  Sources sources_;
  std::map<std::string, File> files_;  // by identity
  std::map<std::string, File*> by_path_;
};

}  // namespace kv::importer
