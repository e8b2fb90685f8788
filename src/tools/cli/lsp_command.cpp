#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/lsp/server.hpp"

namespace kv::cli {

Command lsp_command() {
  struct Arguments {
    KernelOptions kernel;
    lsp::Settings settings;
    bool stdio = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command{
      .name = "lsp",
      .summary = "Serve an editor through the Language Server Protocol",
      .options = {{"--timeout", &arguments->settings.seconds, "SECONDS", "Call a kernel unknown after this long"},
                  {"--stdio", &arguments->stdio, "", "Use standard input and output, as it always does"}},
      .run = [arguments] {
        lsp::Settings& settings = arguments->settings;
        if (!(settings.seconds > 0 && settings.seconds <= 1e6)) {
          throw UsageError("--timeout must be above 0 and at most 1000000");
        }
        settings.configuration = arguments->kernel.configuration();
        // The protocol asks for status 1 if the client leaves without `shutdown`.
        return lsp::serve(settings) ? ExitStatus::Success : ExitStatus::Refuted;
      }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
