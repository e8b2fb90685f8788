// What lifting learns about a kernel's memory and variables. Each fact only ever moves one way, and lifting starts over
// until none has moved.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "importer/lift/partition.hpp"
#include "importer/prepare/source_types.hpp"
#include "language/lifted/lifted.hpp"

namespace llvm {
class AllocaInst;
class GlobalVariable;
class Type;
class Value;
}  // namespace llvm

namespace kv::importer {

// The bytes `offset + k * stride` and the next few, for any k, as far as they lie in `begin..end`.
struct Footprint {
  int64_t stride = 0, offset = 0, bytes = 0;
  int64_t begin = INT64_MIN, end = INT64_MAX;
  bool may_overlap(const Footprint& other) const;
  auto operator<=>(const Footprint&) const = default;
};

// What an address may be: an ordinary pointer, or one that `cvta` converted for shared, local or constant memory.
struct Forms {
  bool generic = false, converted = false;
  Forms operator|(const Forms& other) const { return {generic || other.generic, converted || other.converted}; }
  bool operator==(const Forms&) const = default;
  static Forms of(const llvm::Type& pointer);
};

using ObjectId = int;
inline constexpr ObjectId kNull = 0;       // a pointer to it is null, give or take its offset
inline constexpr ObjectId kUntracked = 1;  // a pointer to it is a mere number

struct Object {
  enum class Kind { Nowhere, Argument, Global, Constant, Tensor, Indirect, Shared, DynamicShared, Part, Local, Table };
  Kind kind = Kind::Nowhere;
  Variable variable;
  lifted::ArgumentPosition position;
  const llvm::GlobalVariable* global = nullptr;
  const llvm::AllocaInst* local = nullptr;
  int64_t bytes = -1, alignment = 1;  // -1 if only the launch knows
  std::vector<int64_t> shape;         // while every access subscripts all of several dimensions
  ir::Span span;

  // Objects with one leader have one type of cell, which the leader holds.
  ObjectId leader = 0;
  int64_t cell_bytes = 8;
  std::optional<ir::Type> demanded, preferred;

  bool is_written = false;
  bool is_restricted = false;    // as in lifted::Origin
  bool is_exclusive = false;     // all its accesses are
  bool may_be_null = false;      // the kernel asks
  bool is_read_unset = false;    // a local that may be, and so has a flag for each cell
  bool is_given_unset = false;   // a local into which the lack of a value may be copied
  bool is_used_late = false;     // a local that may be accessed after its life
  bool is_in_memory = false;     // a local that the compiler cannot keep in registers
  int64_t needed_alignment = 1;  // by the accesses to a local, or by those that do not show it in the IR
  std::set<ObjectId> pointees;   // of the pointers that are kept in it
  Forms forms;                   // likewise
  std::set<ir::Span> cached_reads, exclusive_accesses;
  std::set<Footprint> pointers, numbers, atomics;

  Partition partition;     // of shared memory, in a pipeline
  ObjectId whole = kNull;  // of a Part, which starts so many bytes into it:
  int64_t start = 0;
  bool is_mbarrier = false;   // a Part
  int64_t product_bytes = 0;  // a local that holds sums of `wgmma`: those of one product
  size_t rank = 0;            // of a Tensor

  bool is_local() const { return kind == Kind::Local || kind == Kind::Table; }
  bool is_shared() const { return kind >= Kind::Shared && kind <= Kind::Part; }
  bool is_buffer() const { return kind >= Kind::Argument && kind <= Kind::Indirect; }
};

// Of a variable that takes its value from one of several places, as a phi does.
struct Merge {
  std::set<ObjectId> targets;  // empty for a number
  int64_t unit = 0;            // divides every offset
  bool wraps = false;
  Forms forms;
  std::optional<size_t> unset;          // a local whose lack of a value it may stand for
  std::optional<int64_t> window_bytes;  // 0 unless all its pointers are confined to arrays of one size
  int64_t window_element = 1;
  std::string window_name;
  std::optional<Stretch> member;  // empty unless all its pointers come from one
};

class Facts {
 public:
  bool have_changed = false;
  std::map<std::pair<const llvm::Value*, size_t>, Merge> merges;

  Facts();
  Object& operator[](ObjectId id) { return objects_[id]; }
  ObjectId count() const { return static_cast<ObjectId>(objects_.size()); }

  // `key` tells the objects of one kind apart. `object` is used the first time.
  ObjectId find_or_add(const void* key, Object object);
  ObjectId part_of(ObjectId whole, const Stretch& stretch, bool is_mbarrier);

  template <class Value>
  void learn(Value& fact, const Value& value) {
    have_changed = have_changed || fact != value;
    fact = value;
  }
  template <class Value>
  void learn_member(std::set<Value>& fact, const Value& value) {
    have_changed = fact.insert(value).second || have_changed;
  }

  // Cells are as small as the smallest access, so that two accesses share a cell exactly if they share a byte.
  void limit_cells(ObjectId id, int64_t bytes);
  void prefer_type(ObjectId id, ir::Type type);
  void demand_type(ObjectId id, ir::Type type);  // the first demand is met, if the cells have its size
  void share_cells(ObjectId a, ObjectId b);
  ir::Type cell_type(ObjectId id);

 private:
  Object& leader(ObjectId id);

  std::deque<Object> objects_;
  std::map<std::pair<Object::Kind, const void*>, ObjectId> ids_;
  std::set<std::tuple<ObjectId, int64_t, int64_t, bool>> parts_;  // their keys
};

}  // namespace kv::importer
