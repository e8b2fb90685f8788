// Both halves of the importer add symbols freely, and drop the unused ones at the end.
#pragma once

#include "passes/rewrite/mutator.hpp"

namespace kv::lifted {

// Leaves out the symbols that `kept` lacks, and that nothing which is rewritten names.
class Renumbering : public rewrite::Mutator {
 public:
  Renumbering(std::vector<ir::Symbol>& symbols, const std::function<bool(ir::SymbolId)>& kept);

  ir::SymbolId symbol(ir::SymbolId id) override { return ids_[id]; }
  const std::vector<ir::SymbolId>& ids() const { return ids_; }  // -1 for one that is left out

 private:
  std::vector<ir::SymbolId> ids_;
};

}  // namespace kv::lifted
