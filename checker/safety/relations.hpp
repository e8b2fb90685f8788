// The obligations that relate instances: barriers, races, readiness, copies and coverage.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::checker {

// Adds them, and the series, to a model whose events are complete.
void add_relations(Model& model);

}  // namespace kv::checker
