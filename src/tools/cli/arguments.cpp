// The only file that knows the argument parser.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <sstream>

#include "backend/cuda/limits.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/common.hpp"

namespace kv::cli {
namespace {

constexpr const char* kExitStatuses =
    "Exit status: 0 all proved, 1 refuted, 2 bad usage or input, 3 unknown, 4 internal error.";

CLI::Option* declare(CLI::App& app, const Option& option, bool& target) {
  return app.add_flag(option.names, target, option.help);
}

CLI::Option* declare(CLI::App& app, const Option& option, std::vector<std::string>& target) {
  return app.add_option(option.names, target, option.help)->allow_extra_args(!option.names.starts_with('-'));
}

template <class Value>
Value parse_value(const Option& option, const std::string& text) {
  const std::string what = option.names.substr(option.names.rfind(',') + 1);
  if constexpr (std::is_same_v<Value, int64_t>) {
    return parse_integer(what, text);
  } else if constexpr (std::is_same_v<Value, double>) {
    return parse_real(what, text);
  } else {
    return text;
  }
}

template <class Value>
CLI::Option* declare(CLI::App& app, const Option& option, std::optional<Value>& target) {
  return app.add_option_function<std::string>(
      option.names, [&](const std::string& text) { target = parse_value<Value>(option, text); }, option.help);
}

template <class Value>
CLI::Option* declare(CLI::App& app, const Option& option, Value& target) {
  std::ostringstream initial;
  initial << target;
  return app.add_option_function<std::string>(
      option.names, [&](const std::string& text) { target = parse_value<Value>(option, text); },
      option.help + (initial.str().empty() ? "" : " (default: " + initial.str() + ")"));
}

void declare_options(CLI::App& app, const Command& command) {
  for (const Option& option : command.options) {
    CLI::Option* declared = std::visit([&](auto* target) { return declare(app, option, *target); }, option.target);
    const bool is_positional = !option.names.starts_with('-');
    declared->required(is_positional && !option.optional);
    if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
    if (!std::holds_alternative<bool*>(option.target)) declared->type_name(is_positional ? "" : option.value_name);
  }
}

const Command* find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  return found == commands.end() ? nullptr : &*found;
}

// Parsing stops at the first mistake, so the later options have not reached their targets yet.
void abandon(CLI::App& app, const Command* command) {
  if (command == nullptr) return;
  for (CLI::Option* option : app.get_options()) {
    try {
      if (option->count() > 0 && !option->get_callback_run()) option->run_callback();
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  command->abandon();
}

ExitStatus parse_and_run(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  CLI::App app("kverify proves GPU kernels safe, or replays a launch that shows the fault.", "kverify");
  app.set_version_flag("--version", "kverify " KVERIFY_VERSION);
  app.footer("With no subcommand, kverify PATH... means kverify verify PATH...\n" + std::string(kExitStatuses));
  app.get_formatter()->column_width(30);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::string first = arguments.empty() ? "--help" : arguments.front();
  const Command* command = find_command(commands, first);
  if (first == "-h" || first == "--help" || first == "--version") {
    for (const Command& each : commands) app.add_subcommand(each.name, each.summary);
  } else {
    if (command) arguments.erase(arguments.begin());
    if (!command) command = &commands.front();
    app.name("kverify " + command->name)->description(command->summary)->footer(kExitStatuses);
    declare_options(app, *command);
  }
  try {
    std::ranges::reverse(arguments);  // as CLI11 takes them
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Success;
  } catch (const CLI::ParseError& error) {
    abandon(app, command);
    throw UsageError(std::string(error.what()) + "; see `" + app.get_name() + " --help`");
  } catch (const UsageError&) {
    abandon(app, command);
    throw;
  }
  if (command) return command->run();
  std::cerr << app.help();
  return ExitStatus::BadInput;
}

}  // namespace

ExitStatus dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  const auto refuse = [](const std::exception& error) {
    print_diagnostic(to_diagnostic({error.what()}), "", {});
    return ExitStatus::BadInput;
  };
  try {
    return parse_and_run(commands, std::move(arguments));
  } catch (const Exit& exit) {
    return exit.status;
  } catch (const UsageError& error) {
    return refuse(error);
  } catch (const cuda::OverLimit& error) {
    return refuse(error);
  } catch (const std::exception& error) {
    print_diagnostic(internal_error(error.what()), "", {});
    return ExitStatus::Internal;
  }
}

}  // namespace kv::cli
