#include "language/lifted/renumbering.hpp"

namespace kv::lifted {

Renumbering::Renumbering(std::vector<ir::Symbol>& symbols, const std::function<bool(ir::SymbolId)>& kept) {
  std::vector<ir::Symbol> left;
  for (ir::SymbolId id = 0; id < std::ssize(symbols); ++id) {
    ids_.push_back(kept(id) ? static_cast<ir::SymbolId>(left.size()) : -1);
    if (ids_.back() >= 0) left.push_back(symbols[id]);
  }
  symbols = std::move(left);
}

}  // namespace kv::lifted
