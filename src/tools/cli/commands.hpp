// The subcommands. Each is defined in NAME_command.cpp and listed in main.cpp.
#pragma once

#include "tools/cli/command.hpp"

namespace kv::cli {

Command verify_command();
Command import_command();
Command emit_command();
Command run_command();
Command tune_command();
Command explore_command();
Command cost_command();
Command explain_command();
Command lsp_command();

}  // namespace kv::cli
