// Where pointers come from. An unknown pointer may equal another if their origins draw on a common one.
#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace kv::importer::host {

class Origins {
 public:
  int fresh() { return count_++; }
  // Of the pointer that is kept at an offset in the whole.
  int part(int whole, int64_t offset);
  // What this draws on, every part of the whole does.
  int every_part(int whole) { return part(whole, kEveryPart); }
  // What this draws on, every part of the whole does, and their parts in turn.
  int every_depth(int whole) { return part(whole, kEveryDepth); }
  // To draw on this is to draw on all of those.
  int contents(int whole) { return part(whole, kContents); }
  int thrown() { return part(0, 0); }  // what exceptions carry
  void draw(int origin, int source) { sources_[origin].insert(source); }

  // Two origins may give one pointer if these share an element.
  std::set<int> reached(int origin) const;

 private:
  static constexpr int64_t kEveryPart = INT64_MAX, kEveryDepth = INT64_MAX - 1, kContents = INT64_MAX - 2;

  int count_ = 1;
  std::map<std::pair<int, int64_t>, int> parts_;
  std::map<int, std::pair<int, int64_t>> places_;  // of each part
  std::map<int, std::set<int>> sources_;
};

bool share_origin(const std::set<int>& a, const std::set<int>& b);

}  // namespace kv::importer::host
