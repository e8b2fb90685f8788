// What the translator knows of a C++ value or object. Pointers and structs exist only here, not in what it writes.
#pragma once

#include <set>

#include "language/cuda_import/clang.hpp"
#include "language/cuda_import/scalar.hpp"

namespace kv::cuda_import {

struct Object;

struct Term {
  Scalar index;
  int64_t stride = 1;  // in bytes
};

struct Address {
  std::vector<Object*> bases;  // the objects that it may point into; null stands for the null pointer
  Scalar selector;             // with several bases: the number of the one that it does
  std::vector<Term> terms;     // their sum is the offset
  bool subscripted = false;    // the terms are the subscripts of an array, outermost first
  bool packed = false;         // it leads through a packed struct, so it need not be aligned
};

struct Value {
  enum class Kind { Nothing, Number, Pointer, Aggregate, Place };
  Kind kind = Kind::Nothing;
  CType type;  // of an Aggregate or Place; for a Pointer, of what it points to
  Scalar number;
  Address address;
  std::vector<Value> leaves;  // Numbers and Pointers, in the order of leaves_of(); Nothing where one is not set

  static Value of(Scalar number) { return {.kind = Kind::Number, .number = std::move(number)}; }
  static Value pointer(CType to, Address address) { return {Kind::Pointer, to, {}, std::move(address)}; }
  static Value place(CType type, Address address) { return {Kind::Place, type, {}, std::move(address)}; }
  static Value aggregate(CType type, std::vector<Value> all) { return {Kind::Aggregate, type, {}, {}, std::move(all)}; }
};

// A number or pointer inside a type.
struct Leaf {
  int64_t offset = 0;
  std::optional<ir::Type> number;
  CType type;
  std::string suffix;  // "_x"

  int64_t bytes() const { return number ? ir::bytes(*number) : 8; }
};

// One variable, array, buffer or slot of the translation.
struct Part {
  enum class Kind { Number, Pointer, Array };
  Kind kind = Kind::Array;
  int64_t offset = 0, bytes = -1;  // negative if unknown
  std::string suffix;
  ir::Type cell = ir::Type::U8;
  std::vector<int64_t> shape;  // empty once some access has needed it flat

  // Learnt from the accesses. A change repeats the translation.
  bool written = false;  // after its declaration
  bool accessed = false, atomic = false;
  bool maybe_unset = false;  // some read may come before the first write
  bool written_after_capture = false;
  std::vector<Object*> bases;  // of a pointer that is written
  int64_t unit = 0;            // the bytes that such a pointer counts in

  // Of the declaration in force.
  std::string name, base_name, set_name;
  Value initial;
  bool starts_unset = false;
  bool pristine = false;  // nothing can have changed it yet
  bool captured = false;  // by a lambda
  int serial = 0;
};

struct Object {
  enum class Space { Local, Buffer, Slot };
  Space space = Space::Local;
  int number = 0;  // from 1
  std::string name;
  CType type;  // of its elements, if it has no size
  ir::Span span;
  bool is_parameter = false;
  bool needed = false;    // for a function's result
  bool merged = false;    // a local that is one array, although its type has members
  bool ended = false;     // a local whose scope has been left
  std::string null_name;  // the parameter that says whether the caller passed null, once the kernel has asked
  std::vector<Part> parts;
  Node function;  // if it only stands for the target of a function pointer
};

// The cells of locals that are certainly set: a Part's serial, and an index.
using SetCells = std::set<std::pair<int, Affine>>;

// These throw Unsupported, with no place.
std::vector<Leaf> leaves_of(const CType& type);
std::vector<Part> parts_of(const CType& type, bool merged);
Part array_part(const CType& type);
CType base_of(const CType& type);  // no record if there is none. A base class starts where its object does
bool derives_from(const CType& type, const CType& base);
bool has_own_constructor(const CType& type);
bool has_default_constructor(const CType& type);  // one with code of its own
bool has_mutable_member(const CType& type);

Address advanced(Address address, const Scalar& index, int64_t stride);
Address advanced(Address address, int64_t bytes);
Scalar index_within_member(const Address& address, const Scalar& index, int64_t stride);
int64_t constant_offset(const Address& address);  // the sum of the literal terms
bool is_constant(const Address& address);
int64_t granularity(const Address& address);  // divides the offset; 0 if the offset is 0
Scalar offset_in(const Address& address, int64_t unit);

// The number whose bytes these cells hold, and back.
Scalar assemble(ir::Type type, const std::vector<Scalar>& cells);
std::vector<Scalar> dissect(const Scalar& number, ir::Type cell);

}  // namespace kv::cuda_import
