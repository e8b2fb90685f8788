#include "importer/host/origins.hpp"

#include <llvm/ADT/DenseSet.h>

#include <algorithm>
#include <array>

namespace kv::importer::host {

int Origins::entry(int whole, int64_t offset) {
  const auto [found, is_new] = parts_.try_emplace({whole, offset}, count_);
  if (is_new) places_[count_++] = {whole, offset};
  return found->second;
}

// The whole, if the origin stands for several of its parts.
int Origins::object_behind(int origin) const {
  const auto place = places_.find(origin);
  return place != places_.end() && place->second.second >= kContents ? place->second.first : origin;
}

int Origins::contents(int whole) { return whole == kOwn ? kOwn : entry(object_behind(whole), kContents); }

int Origins::written_through(int pointer) {
  const auto [found, is_new] = writes_.try_emplace(pointer, count_);
  if (is_new) ++count_;
  return found->second;
}

// Those whose sources are its sources: itself, and what stands for it among the parts of its wholes.
std::vector<int> Origins::bearers_of(int origin) const {
  std::vector<int> bearers{origin};
  const auto add = [&](int whole, int64_t offset) {
    if (const auto known = parts_.find({whole, offset}); known != parts_.end()) bearers.push_back(known->second);
  };
  auto place = places_.find(origin);
  if (place != places_.end()) add(place->second.first, kEveryPart);
  for (; place != places_.end(); place = places_.find(place->second.first)) add(place->second.first, kEveryDepth);
  return bearers;
}

class Origins::Search {
 public:
  Search(Origins& origins, bool with_numbers) : origins_(origins), with_numbers_(with_numbers) {}

  std::set<int> from(int origin) {
    for (add(origin); !pending_.empty();) {
      const int next = pending_.back();
      pending_.pop_back();
      visit(next);
    }
    return {found_.begin(), found_.end()};
  }

 private:
  void add(int origin) {
    if (found_.insert(origin).second) pending_.push_back(origin);
  }

  static const std::set<int>& ends(const Edges& edges, int origin) {
    static const std::set<int> kNone;
    const auto found = edges.find(origin);
    return found == edges.end() ? kNone : found->second;
  }

  // With `opens`, it adds what the sources hold instead: a pointer that may lie in another object leads to all that.
  void add_sources(int origin, bool opens) {
    const auto take = [&](int source) { add(opens ? origins_.contents(source) : source); };
    const auto take_from = [&](int bearer) {
      if (!taken_[opens ? 1 : 0].insert(bearer).second) return false;
      std::ranges::for_each(ends(origins_.sources_, bearer), take);
      if (with_numbers_) std::ranges::for_each(ends(origins_.number_sources_, bearer), take);
      return true;
    };
    for (const int bearer : origins_.bearers_of(origin)) {
      if (take_from(bearer)) std::ranges::for_each(ends(origins_.spread_writes_, bearer), take_from);
    }
    const auto place = origins_.places_.find(origin);
    if (place == origins_.places_.end()) return;
    const auto [whole, offset] = place->second;
    for (const int equal : ends(origins_.equals_, whole)) take(origins_.entry(equal, offset));
  }

  void visit(int origin) {
    add_sources(origin, false);
    for (const int equal : ends(origins_.equals_, origin)) add(equal);
    const auto& places = origins_.places_;
    const auto place = places.find(origin);
    for (auto outer = place; outer != places.end(); outer = places.find(outer->second.first))
      add_sources(outer->second.first, true);
    if (place != places.end() && place->second.second == kContents) add_parts(place->second.first);
  }

  void add_parts(int whole) {
    const auto& parts = origins_.parts_;
    for (auto each = parts.lower_bound({whole, INT64_MIN}); each != parts.end() && each->first.first == whole; ++each) {
      add(each->second);
      if (each->first.second < kContents) add(origins_.contents(each->second));
      if (each->first.second > kContents) add_sources(each->second, true);
    }
  }

  Origins& origins_;
  const bool with_numbers_;
  llvm::DenseSet<int> found_;
  std::vector<int> pending_;
  std::array<llvm::DenseSet<int>, 2> taken_;  // bearers, by `opens`
};

void Origins::spread_writes() {
  Edges spread;
  for (const auto& [pointer, written] : writes_) {
    if (!sources_.contains(written) && !number_sources_.contains(written)) continue;
    for (const int source : Search(*this, false).from(pointer)) {
      if (source != pointer) spread[every_depth(object_behind(source))].insert(written);
    }
  }
  spread_writes_ = std::move(spread);
}

const std::set<int>& Origins::reached(int origin) {
  const auto [found, is_new] = reached_.try_emplace(origin);
  if (is_new) found->second = Search(*this, false).from(origin);
  return found->second;
}

bool Origins::is_own(int origin) { return Search(*this, true).from(origin).contains(kOwn); }

bool share_origin(const std::set<int>& a, const std::set<int>& b) {
  return std::ranges::any_of(a, [&](int origin) { return b.contains(origin); });
}

}  // namespace kv::importer::host
