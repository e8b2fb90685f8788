// Reads the mangled names of functions.
#pragma once

#include <string>
#include <string_view>

namespace kv::importer {

// Clang puts it before a kernel's name, for the host's function that launches the kernel.
inline constexpr std::string_view kStubPrefix = "__device_stub__";

std::string without(std::string text, std::string_view part);

// For `a::f<1>(int)`: "a", "f", "a::f<1>" and "(int)". A symbol that is no mangled function has only its two names.
struct Demangled {
  explicit Demangled(const std::string& symbol);

  std::string scope, base, name, parameters;
};

}  // namespace kv::importer
