// A launch as the run of the host met it.
#pragma once

#include "importer/host/terms.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::importer::host {

struct Passed {
  Term term = nullptr;
  unsigned bits = 0;
};

struct PassedPointer {
  Term object = nullptr;  // a choice between the numbers of objects
  Term offset = nullptr;
  Term freed = nullptr;               // not 0 if the object has been. Null once `bytes` tells
  Term bytes = nullptr;               // of the object, once that is known
  std::optional<int64_t> most_bytes;  // as in lifted::HostPointer
  bool is_lost = false;               // likewise
  size_t lost_frees = 0;              // so many of Executor::lost_frees() may have come since its allocation
};

struct Sighting {
  std::vector<const llvm::DILocation*> calls;  // outermost first
  std::vector<Term> conditions;
  std::array<Term, 3> grid{}, block{};
  Term shared_bytes = nullptr;
  bool is_cooperative = false;
  const llvm::Function* root = nullptr;  // of the run
  int64_t allowed_shared_bytes = 0;      // as in lifted::Launch
  bool is_limit_sure = true;             // on every path, it is just that
  std::map<lifted::ArgumentPosition, Passed> numbers;
  std::map<lifted::ArgumentPosition, PassedPointer> pointers;
  std::map<lifted::ArgumentPosition, std::set<Term>> floats;  // the bits that each may have

  // Visits every term but the conditions, objects and floats, in an order that the positions fix.
  void for_each_value(const std::function<void(Term&)>& visit) {
    for (Term& extent : grid) visit(extent);
    for (Term& extent : block) visit(extent);
    visit(shared_bytes);
    for (auto& entry : numbers) visit(entry.second.term);
    for (auto& entry : pointers) {
      visit(entry.second.offset);
      if (entry.second.freed) visit(entry.second.freed);
      if (entry.second.bytes) visit(entry.second.bytes);
    }
  }
};

}  // namespace kv::importer::host
