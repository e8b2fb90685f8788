// Random C++ expressions, which have no effects and no undefined behaviour.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace kv::test {

// A type is one of these letters. A capital is unsigned.
inline constexpr std::string_view kAllTypes = "bcCsSiIlLfd", kIntegerTypes = "cCsSiIlL";
std::string spelling(char type);
inline bool is_real(char type) { return type == 'f' || type == 'd'; }

// A variable, a member, or an array or pointer. All of it has a value.
struct Object {
  std::string text;
  char type = 'i';
  int length = 0;  // a power of two; 0 for a scalar
  bool is_writable = true;
  bool is_addressable = true;  // not a bit-field or a member of a union
};

// "f($i, $f)", and the type that it gives.
struct Callable {
  std::string call;
  char type = 'i';
};

// What is in scope.
struct Visible {
  std::vector<Object> objects;
  std::vector<Callable> functions;      // with no effects
  std::vector<std::string> procedures;  // calls, as patterns
};

class Expressions {
 public:
  explicit Expressions(uint64_t seed) : random_(seed) {}

  int below(size_t count) { return static_cast<int>(random_() % count); }
  template <class Range>
  auto pick(const Range& choices) {
    return std::data(choices)[below(std::size(choices))];
  }
  std::string one_of(std::initializer_list<const char*> choices) { return pick(choices); }

  std::string of(char type, int depth = 2);
  // Replaces each `$` and type by an expression of that type, from left to right.
  std::string expanded(std::string_view pattern, int depth = 2);
  // The scalar, or one element.
  std::string element(const Object& object, int depth = 1);

  Visible visible;

 private:
  std::string leaf(char type, int depth);

  std::mt19937_64 random_;
};

}  // namespace kv::test
