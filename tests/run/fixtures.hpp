// Small arrays and requests.
#pragma once

#include "backend/gpu/nvrtc.hpp"
#include "execute/run/prepare.hpp"
#include "support/proved.hpp"
#include "support/tools.hpp"

namespace kv::test {

// The values repeat until the shape is full.
inline run::Array array_of(ir::Type type, const std::vector<int64_t>& shape, const std::vector<double>& values = {1}) {
  run::Array array = run::zeros(type, shape);
  for (int64_t e = 0; e < array.size(); ++e) {
    const double value = values[e % values.size()];
    array.set_bits(e, ir::is_float(type) ? ir::float_bits(type, value) : static_cast<int64_t>(value));
  }
  return array;
}

inline run::Request request_of(const ir::Kernel& kernel, const std::string& arguments,
                               const std::map<std::string, run::Array>& inputs = {}) {
  run::Request request;
  for (const auto& [name, text] : assignments(arguments)) {
    const ir::SymbolId id = run::find_argument(kernel, name, false);
    request.arguments[id] = run::parse_value(kernel.symbols[id], text);
  }
  for (const auto& [name, array] : inputs)
    request.inputs[run::find_argument(kernel, name, true)] = {name + ".npy", array};
  return request;
}

inline bool has_nvrtc() {
  try {
    const gpu::Nvrtc probe;
    return true;
  } catch (const gpu::Unavailable& error) {
    skip(error.what());
    return false;
  }
}

}  // namespace kv::test
