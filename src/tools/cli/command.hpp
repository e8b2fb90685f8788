// A subcommand, described as data so that only arguments.cpp has to compile the argument parser.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/diagnostics/results.hpp"

namespace kv::cli {

struct Option {
  // A bool is a flag. A vector takes one value each time the option is given, or all the remaining positionals.
  // A target keeps its value if the option is not given, and --help shows that value as the default.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*, int64_t*,
                              std::optional<int64_t>*, double*, std::optional<double>*>;

  std::string names;  // "-o,--output", or "FILE" for a positional, which is required unless `optional`
  Target target;
  std::string value_name;  // for --help: "NAME=VALUE"
  std::string help;
  std::vector<std::string> choices = {};  // if not empty, the values allowed
  bool optional = false;
};

// The options point into state that `run` keeps alive, typically through a shared_ptr.
// `run` may throw UsageError (status 2) or Exit. Any other exception is an internal error (status 4).
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::function<ExitStatus()> run;
  // Called in place of `run` if the arguments are refused, with the options that could be read.
  std::function<void()> abandon = [] {};
};

// Ends the command with this status. The reason has been printed.
struct Exit {
  ExitStatus status;
};

// Parses the arguments and runs the command that they name; the first command if they name none.
ExitStatus dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments);

}  // namespace kv::cli
