#include "driver/fixes/probe.hpp"

namespace kv::fixes {

Arguments arguments_of(const Diagnostic& finding) {
  Arguments arguments;
  for (const NamedInteger& size : finding.sizes) arguments[size.name] = Integer(size.value);
  return arguments;
}

interpreter::Status probe(const interpreter::Interpreter& kernel, const Arguments& arguments) {
  constexpr int64_t kSteps = 300'000;
  interpreter::Launch launch;
  const std::vector<ir::Symbol>& symbols = kernel.kernel().symbols;
  for (ir::SymbolId id = 0; id < static_cast<ir::SymbolId>(symbols.size()); ++id) {
    if (symbols[id].space != ir::Space::Size && symbols[id].space != ir::Space::Scalar) continue;
    const auto given = arguments.find(symbols[id].name);
    launch.arguments[id] = interpreter::from_integer(symbols[id].type, given == arguments.end() ? 1 : given->second);
  }
  return kernel.run(launch, {.max_steps = kSteps, .describe = false}).status;
}

}  // namespace kv::fixes
