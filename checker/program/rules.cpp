#include "checker/program/rules.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace kv::program {

using ir::Direction;
using ir::SymbolId;

std::vector<Violation> violations(const Program& program) {
  const std::vector<ir::Symbol>& symbols = program.frame.symbols;
  std::vector<Violation> found;
  std::set<SymbolId> unwritten;
  for (SymbolId id = 0; std::cmp_less(id, symbols.size()); ++id) {
    if (symbols[id].direction == Direction::Out) unwritten.insert(id);
  }

  for (const Launch& launch : program.launches) {
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    std::map<SymbolId, SymbolId> first_use;
    for (const auto& [id, given] : launch.buffers) {
      const ir::Symbol& parameter = kernel.symbols[id];
      const std::string gets = in_ticks(kernel.name) + " gets " + in_ticks(symbols[given].name) + " as ";
      const ir::Symbol& first = kernel.symbols[first_use.emplace(given, id).first->second];
      if (&first != &parameter && (first.direction != Direction::In || parameter.direction != Direction::In)) {
        const std::string both = "both " + in_ticks(first.name) + " and " + in_ticks(parameter.name);
        found.push_back({Property::Race, gets + both + ", and writes it", given, launch.span});
      }
      if (parameter.direction != Direction::Out && unwritten.contains(given)) {
        const std::string input = "its input " + in_ticks(parameter.name);
        found.push_back({Property::Ready, gets + input + " before any launch has written it", given, launch.span});
      }
    }
    // Either the launch writes all of the buffer, or the buffer was ready, or it has just been reported.
    for (const auto& [id, given] : launch.buffers) unwritten.erase(given);
  }

  for (const SymbolId id : unwritten) {
    if (program.regions.contains(id)) continue;
    found.push_back({Property::Coverage, "no launch writes " + in_ticks(symbols[id].name), id, symbols[id].span});
  }

  for (const std::vector<SymbolId>& region : workspace_layout(program)) {
    std::vector<Lifetime> taken;
    for (const SymbolId id : region) {
      const std::optional<Lifetime> life = lifetime(program, id);
      if (!life) continue;
      if (std::ranges::any_of(taken, [&](const Lifetime& other) { return life->overlaps(other); })) {
        const std::string message = in_ticks(symbols[id].name) + " shares its memory with a buffer that is in use";
        found.push_back({Property::Allocated, message, id, symbols[id].span});
      }
      taken.push_back(*life);
    }
  }
  return found;
}

}  // namespace kv::program
