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

class Places {
 public:
  // Files under `library_folders` are the system's, CUDA's or kverify's own. Throws UsageError.
  Places(const std::string& main_path, std::vector<std::string> library_folders);

  bool is_library(const llvm::DIFile* file);

  // Of the innermost call that is in no library, or else line 0. It covers the name at the location with its members,
  // subscripts and arguments, or one operator. `location` may be null.
  ir::Span span(const llvm::DILocation* location);
  // The first `name` on the line, or else the line's first word. Line 0 in a library.
  ir::Span span(const llvm::DIFile* file, int line, const std::string& name);

  // The main file, then each one that a span has named.
  const Sources& sources() const { return sources_; }

 private:
  int number_of(const llvm::DIFile* file);  // -1 for a library

  std::vector<std::string> library_folders_;
  Sources sources_;
  std::map<const llvm::DIFile*, int> numbers_;
};

}  // namespace kv::importer
