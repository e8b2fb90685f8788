#include "execute/run/request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>

#include "backend/cuda/parameters.hpp"
#include "base/diagnostics/input_error.hpp"

namespace kv::run {

ir::SymbolId find_argument(const ir::Kernel& kernel, const std::string& name, bool buffer) {
  std::vector<std::string> names;
  for (const ir::SymbolId id : cuda::launcher_parameters(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if ((symbol.space == ir::Space::Buffer) != buffer) continue;
    if (symbol.name == name) return id;
    names.push_back(symbol.name);
  }
  throw UsageError(fmt::format("`{}` has no {} `{}`; it has {}{}", kernel.name, buffer ? "buffer" : "size or scalar",
                               name, fmt::join(names, ", "), names.empty() ? "none" : ""));
}

interpreter::Bits parse_value(const ir::Symbol& symbol, const std::string& text) {
  const auto refuse = [&](const std::string& wanted) {
    return UsageError(fmt::format("`{}` must be {}, not `{}`", symbol.name, wanted, text));
  };
  if (symbol.type == ir::Type::Bool) {
    if (text != "true" && text != "false" && text != "1" && text != "0") throw refuse("true or false");
    return text == "true" || text == "1" ? 1 : 0;
  }
  if (ir::is_float(symbol.type)) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const uint64_t bits = ir::float_bits(symbol.type, number);
    const bool overflows = std::isinf(ir::float_value(symbol.type, bits)) && !std::isinf(number);
    if (error != std::errc() || end != text.data() + text.size() || overflows) {
      throw refuse(fmt::format("a number that {} can hold", ir::name(symbol.type)));
    }
    return bits;
  }
  const bool is_size = symbol.space == ir::Space::Size;
  const Integer low = is_size ? Integer(symbol.least_size()) : ir::lowest(symbol.type);
  const Integer high = is_size ? Integer(ir::kMaxSize) : ir::highest(symbol.type);
  Integer number;
  const bool readable =
      text.find(' ') == std::string::npos && number.set_str(text, text.starts_with("0x") ? 0 : 10) == 0;
  if (!readable || number < low || number > high) {
    throw refuse(fmt::format("an integer from {} to {}", low.get_str(), high.get_str()));
  }
  return interpreter::from_integer(symbol.type, number);
}

std::map<ir::SymbolId, interpreter::Bits> parse_arguments(const ir::Kernel& kernel,
                                                          const std::map<std::string, std::string>& texts) {
  std::map<ir::SymbolId, interpreter::Bits> arguments;
  for (const auto& [name, text] : texts) {
    const ir::SymbolId id = find_argument(kernel, name, false);
    arguments[id] = parse_value(kernel.symbols[id], text);
  }
  return arguments;
}

}  // namespace kv::run
