// Where values come from. An unknown pointer may equal another if their origins draw on a common one, and an unknown
// number is the file's own if its origin draws on kOwn.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

namespace kv::importer::host {

class Origins {
 public:
  static constexpr int kOwn = -1;           // of the numbers that the file's code decides
  static constexpr int64_t kWordBytes = 8;  // parts are no finer

  int fresh() { return count_++; }
  // Of what is kept at an offset in the whole.
  int part(int whole, int64_t offset) { return entry(whole, offset & -kWordBytes); }
  // What this draws on, every part of the whole does.
  int every_part(int whole) { return entry(whole, kEveryPart); }
  // What this draws on, every part of the whole does, and their parts in turn.
  int every_depth(int whole) { return entry(whole, kEveryDepth); }
  // To draw on this is to draw on all of those.
  int contents(int whole);
  int thrown() { return part(0, 0); }                 // what exceptions carry
  int under_keys() { return part(0, kWordBytes); }    // what the C library keeps for each thread
  int numbered() { return part(0, 2 * kWordBytes); }  // the objects whose addresses have been integers

  void draw(int origin, int source) { sources_[origin].insert(source); }
  void draw_numbers(int origin, int source) { number_sources_[origin].insert(source); }
  // Like draw(), but no offset lies between the two, so their parts correspond.
  void equate(int origin, int source) { equals_[origin].insert(source); }
  // What this draws on is also written to each other object that the pointer may lie in, by spread_writes().
  int written_through(int pointer);
  void spread_writes();  // once, when all is drawn

  // These are for after that. Two origins may give one pointer if what they reach shares an element.
  const std::set<int>& reached(int origin);
  bool is_own(int origin);

 private:
  static constexpr int64_t kEveryPart = INT64_MAX, kEveryDepth = INT64_MAX - 1, kContents = INT64_MAX - 2;
  using Edges = std::unordered_map<int, std::set<int>>;
  class Search;

  int entry(int whole, int64_t offset);
  int object_behind(int origin) const;
  std::vector<int> bearers_of(int origin) const;

  int count_ = 1;
  std::map<std::pair<int, int64_t>, int> parts_;
  std::map<int, std::pair<int, int64_t>> places_;  // of each part
  Edges sources_, number_sources_, equals_, spread_writes_, reached_;
  std::map<int, int> writes_;
};

// Of a store. Anything may be copied byte by byte.
inline bool is_too_short_for_address(int64_t bytes) { return bytes > 1 && bytes < Origins::kWordBytes; }

bool share_origin(const std::set<int>& a, const std::set<int>& b);

}  // namespace kv::importer::host
