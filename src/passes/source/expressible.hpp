// Replaces what the IR has and the language lacks.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::source {

struct Expressible {
  // Its expressions are plain, a shape names each size, each slot has one Allocate that covers its uses, and the sides
  // of a Move have one shape.
  ir::Kernel kernel;
  std::set<ir::SymbolId> prolonged;  // slots that live longer than they did
};

Expressible expressible(const ir::Kernel& kernel);

}  // namespace kv::source
