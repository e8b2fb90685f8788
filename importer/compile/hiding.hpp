// Clang folds `tile[0]` or `s.first` into the address of a variable of the device, and so loses the array that bounds
// the pointer. A call around the variable's name prevents that, and changes nothing if the name means another.
#pragma once

#include <map>
#include <optional>

#include "importer/compile/dialect.hpp"

namespace kv::importer {

class AddressHiding {
 public:
  explicit AddressHiding(const std::vector<const Tokens*>& files);

  std::vector<Edit> edits(const Tokens& tokens) const;

 private:
  using Ranks = std::map<std::string_view, int>;  // the number of each variable's extents

  // What a macro does with one argument.
  struct Parameter {
    std::optional<int> declared_rank;
    bool takes_part = false;  // it subscripts it or takes a member, and needs it for no name
  };

  void read_macro(const Tokens& tokens, int name);
  void declare(std::string_view name, int rank, bool is_far);
  template <class Visit>
  void for_each_argument(const Tokens& tokens, const Visit& visit) const;

  Ranks ranks_;                     // in any file, whatever the scope
  std::set<std::string_view> far_;  // those that are declared outside functions, or by a macro
  std::multimap<std::string_view, std::vector<Parameter>> macros_;
};

}  // namespace kv::importer
