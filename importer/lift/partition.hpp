// Where an object in shared memory has its mbarriers and its data, as far as the accesses so far tell.
#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace kv::importer {

struct Stretch {
  int64_t begin = 0, end = 0;  // in bytes
  std::string name;            // of the member, if it is one

  bool is_empty() const { return begin >= end; }
  bool holds(int64_t byte) const { return begin <= byte && byte < end; }
  bool overlaps(const Stretch& other) const { return begin < other.end && other.begin < end; }
  auto operator<=>(const Stretch&) const = default;
};

struct Partition {
  struct Uses {
    std::set<Stretch> confined;  // to leave one of these is a fault of `bounds`
    std::set<int64_t> anchors;   // the constant parts of the other addresses
  };
  Uses data, mbarriers;
  bool has_loose_data = false;  // some access may be anywhere

  // Whether each access goes to a slot for its part. Otherwise only the mbarriers have slots of their own.
  bool is_split() const;
  // These are apart, and in order. `bytes` are the object's, or -1.
  std::vector<Stretch> data_parts() const;
  std::vector<Stretch> mbarrier_parts(int64_t bytes) const;
  bool has_data_in(const Stretch& stretch) const;
};

}  // namespace kv::importer
