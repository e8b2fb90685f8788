// Which symbols' values can change the course of a run.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::interpreter {

enum class Outcome {
  Faults,  // whether a run has one
  Work,    // which operations it makes, and at which addresses
};

// It may hold symbols that cannot change the outcome, but leaves out none that can.
std::set<ir::SymbolId> steering_symbols(const ir::Kernel& kernel, Outcome outcome);

// The symbols that the expression reads.
std::set<ir::SymbolId> symbols_in(const ir::Expr& expr);

}  // namespace kv::interpreter
