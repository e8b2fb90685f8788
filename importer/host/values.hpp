// What the host's registers and memory hold, and the objects that its pointers reach.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "importer/host/algebra.hpp"
#include "importer/host/origins.hpp"
#include "importer/host/survey.hpp"

namespace kv::importer::host {

struct Value;
struct Cell;
using Cells = std::vector<Cell>;  // in order, without gaps

// Bytes of which nothing is known, except that reading them again gives the same.
struct Bytes {
  static constexpr int kZeros = 0;
  int source = kZeros;
  int64_t offset = 0;
  bool operator==(const Bytes&) const = default;
};
struct Number {
  Term term = nullptr;  // its bits, read as signed or as unsigned
  bool operator==(const Number&) const = default;
};
struct Pointer {
  static constexpr int kNull = 0;
  int object = kNull;
  Term offset = nullptr;
  bool operator==(const Pointer&) const = default;
};
struct Float {
  llvm::Constant* constant = nullptr;
  bool operator==(const Float&) const = default;
};
// A float made from an integer, and perhaps divided by another.
struct Quotient {
  enum class Rounding { None, Up, Down };
  Term dividend = nullptr, divisor = nullptr;
  unsigned precision = 0;  // the fewest significant bits on the way
  Rounding rounding = Rounding::None;
  bool operator==(const Quotient&) const = default;
};
struct Bundle {
  std::shared_ptr<const Cells> cells;
  bool operator==(const Bundle&) const = default;
};
struct Choice {
  Term condition = nullptr;
  std::shared_ptr<const Value> then, otherwise;
  int leaves = 2;
  bool operator==(const Choice&) const = default;
};

// Values have no type until they are used, since Clang copies a struct as whatever integers cover it.
struct Value {
  std::variant<Bytes, Number, Pointer, Float, Quotient, Bundle, Choice> held;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool operator==(const Value&) const = default;
};

struct Cell {
  int64_t offset = 0, size = 0;
  Value value;
};

struct Object {
  enum class Kind {
    Private,   // a local, a block of the heap or a sheltered variable
    Global,    // any other variable that may be written
    ReadOnly,  // a function or a variable
    Foreign,   // what an unknown pointer reaches, which may be any exposed object
    Device,    // from CUDA's allocators. Nothing is kept of what it holds
  };
  Kind kind = Kind::Private;
  Variable variable;
  llvm::GlobalValue* global = nullptr;
  llvm::Type* type = nullptr;  // of a local
  Term bytes = nullptr;
  int origin = 0;
  int freed_flag = 0;  // of an allocation: the object whose byte 0 is 1 once it is freed, and byte 1 after a lost free
  int map_copy = 0;    // of device memory that was given tensor maps: the object that holds the same bytes
  int on_device = 0;   // of a variable of the device: the object that `cudaGetSymbolAddress` gives
  int owner = 0;       // of an object that only the run itself writes: the one that it speaks of
  int shared_limit = 0;  // of a kernel: the object that holds the most dynamic shared bytes that were set for it
  std::map<const llvm::Function*, int64_t> limits_by_root;  // the most that each may set
  int64_t mapped_bytes = 0;  // it is not from CUDA's allocators, and yet kernels reach at most so many of its bytes
  bool starts_as_zeros = false;
  bool is_parameter = false;  // of a function that is called out of sight
  bool is_tensor_data = false;
  bool is_hosts = false;               // it lies on the host's heap, or is a Foreign one that lies nowhere
  bool has_cluster_attribute = false;  // of a kernel: the host may set the extents of its cluster
  bool is_exposed = false;             // code or pointers that are not followed may reach it
  bool is_lost = false;                // likewise, of an allocation
  Term address = nullptr, is_null = nullptr;
};

class Values {
 public:
  // Larger terms give way to an unknown.
  static constexpr int kLargestTerm = 200;

  Values(Algebra& algebra, Survey& survey);

  Object& object(int id) { return objects_[id]; }
  int object_count() const { return static_cast<int>(objects_.size()); }
  const std::map<const llvm::GlobalValue*, int>& globals() const { return globals_; }
  Origins& origins() { return origins_; }
  Pointer new_object(Object::Kind kind, Variable variable, Term bytes = nullptr);
  Pointer global(llvm::GlobalValue& global);

  Value unknown(Variable variable = {}, bool is_input = false, int origin = 0);
  Value result(Variable variable, bool is_input, lifted::Basis basis, int origin = 0);
  Value unset();                                                                   // it leads nowhere
  void mark_unset(const Bytes& bytes) { sources_[bytes.source].is_unset = true; }  // what a local holds at first
  Value constant(llvm::Constant& constant);
  Value choice(Term condition, const Value& then, const Value& otherwise);
  Term bounded(Term term, unsigned bits);

  Term integer(const Value& value, unsigned bits);  // 1 bit gives a condition
  bool is_unread_byte(const Value& value) const;
  // Visits each pointer that it may be, with the condition for that one.
  void for_each_pointer(const Value& value, const std::function<void(Term, const Pointer&)>& visit);
  Pointer pointer(const Value& value);  // of anything but a Choice
  Term address(const Pointer& pointer);
  Term is_null(const Pointer& pointer);

  Value part(const Cell& cell, int64_t offset, int64_t size);
  Cells slice(const Cells& cells, int64_t offset, int64_t size);  // which start at 0
  Cells spliced(const Cells& cells, const Cell& written);
  static Value bundle(Cells cells);

  int pointer_origin(const Bytes& bytes) { return origins_.part(sources_[bytes.source].origin, bytes.offset); }
  int whole_origin(const Bytes& bytes) const { return sources_[bytes.source].origin; }

  // tracing.cpp
  // Records that `origin` may give any pointer or number in the value.
  void draw(int origin, const Value& value, int64_t size = Origins::kWordBytes);
  void draw_numbers(int origin, const Value& value);
  void draw_stored(int whole, const Cell& cell);
  void collect_addressed(const Value& value, std::vector<int>& objects) const;  // whose addresses a number is made of
  // An unknown that takes the place of a value, which is lost.
  Value standing_for(const Value& value, int64_t size, Variable variable = {});
  // An unknown that seemed to be given is Lost if it may be a number of the file's own.
  void note_given(Term unknown, int origin) { given_origins_[unknown] = origin; }
  void settle_basis(Term unknown);

  // Every value that is dropped while the host still has it goes here, and Memory then exposes its objects.
  void lose(const Value& value);
  void lose(llvm::Constant& constant);
  std::vector<int> take_lost() { return std::exchange(lost_, {}); }

 private:
  struct Source {
    Variable variable;
    bool is_input = false;
    int origin = 0;
    std::optional<lifted::Basis> basis = {};
    bool is_unset = false;

    bool is_computed() const { return basis ? basis == lifted::Basis::Computed : !is_input; }
  };

  Value aggregate(llvm::Constant& constant);
  Term read_integer(const Bytes& bytes, unsigned bits);
  Term chosen_integer(const Choice& choice, unsigned bits);

  Algebra& algebra_;
  Survey& survey_;
  Origins origins_;
  std::deque<Object> objects_;
  std::deque<Source> sources_;
  std::map<const llvm::GlobalValue*, int> globals_;
  std::map<std::tuple<int, int64_t, unsigned>, Term> integers_read_;
  std::map<std::pair<int, int64_t>, Pointer> pointers_read_;
  std::map<Term, int> addresses_;  // the origin of each unknown that may be an address
  std::map<Term, int> addressed_objects_, given_origins_;
  std::vector<int> lost_;
};

// The objects that the value's known pointers name.
void collect_objects(const Value& value, std::vector<int>& objects);

}  // namespace kv::importer::host
