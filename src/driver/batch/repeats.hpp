// Tells what a run has said already: a header's kernel that several files include, or a note.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/diagnostics/results.hpp"

namespace kv::batch {

class Repeats {
 public:
  // Whether another file gave the same result for the same kernel, notes apart.
  bool is_repeat(const KernelResult& kernel, const FileResult& file);

  // Sets `is_repeat` on the notes about source text that have come before.
  void mark_notes(KernelResult& kernel, const FileResult& file);

 private:
  std::map<std::string, const FileResult*> kernels_;  // with the first file that gave each
  std::set<std::string> notes_;
};

}  // namespace kv::batch
