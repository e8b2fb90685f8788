#include "tools/cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace kv::cli;
  const std::vector<Command> commands = {
      verify_command(), import_command(), emit_command(),    run_command(), explore_command(),
      cost_command(),   tune_command(),   explain_command(), lsp_command(),
  };
  return static_cast<int>(dispatch(commands, {argv + 1, argv + argc}));
}
