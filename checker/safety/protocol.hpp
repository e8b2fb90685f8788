// The obligations that make the counts of a thread tell which phase each arrival, copy and wait belongs to.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::checker {

// Adds them to a model whose events are complete. Throws BadHint.
void require_protocol(Model& model);

}  // namespace kv::checker
