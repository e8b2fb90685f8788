#include "execute/run/npy.hpp"

#include <cstdlib>

#include "base/diagnostics/input_error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kv;
  try {
    const run::Array array = run::parse_npy({reinterpret_cast<const char*>(data), size});
    if (array.type != ir::Type::BF16 && run::parse_npy(run::npy_bytes(array)) != array) std::abort();
    run::converted(array, static_cast<ir::Type>(size % static_cast<size_t>(ir::Type::Exact)));
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}
