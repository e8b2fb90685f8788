// The language server. docs/editors.md says what it offers.
#pragma once

#include <string>

#include "language/frontend/frontend.hpp"

namespace kv::lsp {

struct Settings {
  frontend::Options configuration;
  double seconds = 20;  // for each kernel
};

// Serves standard input and output until the client leaves, and gives whether it asked to shut down first.
// It forks, so no other thread may be running.
bool serve(const Settings& settings);

}  // namespace kv::lsp
