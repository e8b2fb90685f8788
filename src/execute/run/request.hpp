// What the user supplied for a launch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "checker/ir/ir.hpp"
#include "execute/interpreter/launch.hpp"
#include "execute/run/array.hpp"

namespace kv::run {

struct NamedArray {
  std::string origin;  // the file, for messages
  Array array;

  NamedArray without_contents() const { return {origin, {array.type, array.shape}}; }
};

struct Request {
  std::map<ir::SymbolId, interpreter::Bits> arguments;  // sizes and scalars
  std::map<ir::SymbolId, NamedArray> inputs;            // of any type; they are converted
  std::map<ir::SymbolId, NamedArray> expected;          // their shapes help to infer sizes
  std::optional<uint64_t> seed;                         // if set, missing inputs and float scalars are random
  bool is_proved = true;  // otherwise the interpreter keeps a record of each access, and the contract may be at fault
};

// The launch argument of this name, if it is a buffer or if it is not, as asked. Throws UsageError that lists them.
ir::SymbolId find_argument(const ir::Kernel& kernel, const std::string& name, bool buffer);

// Throws UsageError unless the text is a value of the size's or scalar's type.
interpreter::Bits parse_value(const ir::Symbol& symbol, const std::string& text);

// Both of these, for each name and its text.
std::map<ir::SymbolId, interpreter::Bits> parse_arguments(const ir::Kernel& kernel,
                                                          const std::map<std::string, std::string>& texts);

}  // namespace kv::run
