// C++ identifiers for the user's names.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::cuda {

// A keyword, a likely macro, or a name that emitted code uses for something else.
bool is_reserved(const std::string& name);

// Also whatever the C library or CUDA declares at file scope.
bool is_reserved_globally(const std::string& name);

// A word that Python, or the schema of a PyTorch operator, does not take as a name.
bool is_reserved_in_python(const std::string& name);

// No name hides another, so a name means the same wherever its symbol is in scope.
class Names {
 public:
  Names() = default;
  explicit Names(const ir::Kernel& kernel);  // with its launch arguments bound

  // An unused identifier, as close to `wanted` as can be, that is taken until the current scope ends.
  std::string fresh(const std::string& wanted);
  const std::string& bind(ir::SymbolId id, const std::string& wanted) { return bound_[id] = fresh(wanted); }
  const std::string& operator[](ir::SymbolId id) const { return bound_.at(id); }

  void enter() { scope_starts_.push_back(in_order_.size()); }
  void leave();

 private:
  struct Taken {
    std::string name, base;
    int copies_before = 0;
  };

  std::map<ir::SymbolId, std::string> bound_;
  std::set<std::string> taken_;
  std::map<std::string, int> copies_;  // how many names of each base are known to be taken
  std::vector<Taken> in_order_;
  std::vector<size_t> scope_starts_;
};

}  // namespace kv::cuda
