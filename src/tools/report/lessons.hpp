// What each diagnostic code means, for `kverify explain` and for SARIF's rules.
#pragma once

#include <string_view>
#include <vector>

namespace kv::report {

struct Lesson {
  std::string_view code;
  std::string_view summary;
  std::string_view explanation;
  std::string_view remedy;
  // For a property: a kernel that breaks it, and that is proved once `wrong` is replaced with `right`.
  std::string_view example = {}, wrong = {}, right = {};
};

// The properties in their order, then the other codes.
const std::vector<Lesson>& lessons();

}  // namespace kv::report
