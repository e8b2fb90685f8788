#include "refute/counterexample/trial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace kv::counterexample {
namespace {

constexpr int64_t kValuesShown = 8;

std::string filling_text(const ir::Symbol& buffer, const Filling& filling, int64_t span) {
  const auto text = [&](Bits bits) { return interpreter::value_text(buffer.type, bits); };
  std::vector<std::string> parts;
  if (span > kValuesShown && filling.cycle.size() == 1 && !filling.counting) {
    for (const auto& [offset, bits] : filling.cells) {
      if (offset < span) parts.push_back(fmt::format("{} at offset {}", text(bits), offset));
    }
    if (std::ssize(parts) <= kValuesShown) {
      return fmt::format("`{}` holds {} throughout{}{}", buffer.name, text(filling.cycle[0]),
                         parts.empty() ? "" : ", but for ", fmt::join(parts, ", "));
    }
    parts.clear();
  }
  for (int64_t offset = 0; offset < std::min(span, kValuesShown); ++offset) {
    parts.push_back(text(filling.at(buffer.type, offset)));
  }
  return fmt::format("`{}` holds [{}{}]", buffer.name, fmt::join(parts, ", "), span > kValuesShown ? ", ..." : "");
}

}  // namespace

Bits Filling::at(ir::Type type, int64_t offset) const {
  if (const auto found = cells.find(offset); found != cells.end()) return found->second;
  return counting ? interpreter::from_integer(type, offset) : cycle[offset % cycle.size()];
}

Trial plain_trial(const ir::Kernel& kernel) {
  Trial trial;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar) {
      trial.arguments[id] = ir::is_integer(symbol.type) ? 1 : 0;
    }
  }
  return trial;
}

interpreter::Launch launch_of(const ir::Kernel& kernel, const Trial& trial) {
  interpreter::Launch launch{.arguments = trial.arguments};
  for (const auto& entry : trial.fillings) {
    launch.buffers[entry.first].fill = [filling = entry.second, type = kernel.symbols[entry.first].type](
                                           int64_t offset) { return filling.at(type, offset); };
  }
  return launch;
}

Integer argument(const ir::Kernel& kernel, const Trial& trial, ir::SymbolId id) {
  return interpreter::to_integer(kernel.symbols[id].type, trial.arguments.at(id));
}

void set_argument(const ir::Kernel& kernel, Trial& trial, ir::SymbolId id, const Integer& value) {
  const ir::Symbol& symbol = kernel.symbols[id];
  const bool size = symbol.space == ir::Space::Size;
  const Integer low = size ? Integer(symbol.least_size()) : ir::lowest(symbol.type);
  const Integer high = size ? Integer(ir::kMaxSize) : ir::highest(symbol.type);
  trial.arguments[id] = interpreter::from_integer(symbol.type, std::clamp(value, low, high));
}

std::vector<std::string> input_notes(const ir::Kernel& kernel, const Features& features, const Trial& trial) {
  const interpreter::Admission admission = admit(kernel, launch_of(kernel, trial), {.check_contents = false});
  std::vector<std::string> notes;
  for (const ir::SymbolId id : features.steering) {
    const ir::Symbol& symbol = kernel.symbols[id];
    const auto shape = admission.geometry.buffers.find(id);
    const auto filling = trial.fillings.find(id);
    if (symbol.space == ir::Space::Scalar) {
      notes.push_back(
          fmt::format("`{}` is {}", symbol.name, interpreter::value_text(symbol.type, trial.arguments.at(id))));
    } else if (shape != admission.geometry.buffers.end() && shape->second.span > 0) {
      notes.push_back(
          filling_text(symbol, filling == trial.fillings.end() ? Filling() : filling->second, shape->second.span));
    }
  }
  if (trial.hand_over != Trial::HandOver::None) {
    notes.emplace_back("two blocks were replayed, with the atomic counter as the other blocks would have left it");
  }
  if (trial.schedule != 0)
    notes.emplace_back(features.has_phases ? "the fault depends on which threads run ahead"
                                           : "the fault depends on the order in which atomics arrive");
  return notes;
}

}  // namespace kv::counterexample
