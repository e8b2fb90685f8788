// Where a kernel finds one of its tensor maps.
#pragma once

#include <cstdint>
#include <string>

namespace kv::importer {

inline constexpr int64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;

struct MapSource {
  enum class Kind {
    Parameter,  // in the parameter itself
    Pointer,    // behind the pointer that lies `pointer_byte` into the parameter
    Variable,   // in the variable with the mangled name `variable`
  };
  Kind kind = Kind::Parameter;
  int parameter = 0;
  int64_t pointer_byte = 0;
  std::string variable;
  int64_t byte = 0;  // of the map, in what holds it
  std::string name;  // as a contract spells it
  bool operator==(const MapSource&) const = default;
};

}  // namespace kv::importer
