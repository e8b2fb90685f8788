#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <memory>

#include "backend/cuda/limits.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "base/io/files.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "driver/pipeline/program_facts.hpp"
#include "execute/cost/program.hpp"
#include "execute/run/request.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/cli/cost_report.hpp"
#include "tools/cli/launch_options.hpp"

namespace kv::cli {
namespace {

struct CostArguments {
  std::string file, format = "text";
  KernelOptions kernel;
  std::vector<std::string> sizes, scalars;
  bool no_registers = false;
};

std::map<ir::SymbolId, interpreter::Bits> cost_arguments(const CostArguments& arguments, const LoadedKernel& loaded) {
  const ir::Kernel& kernel = loaded.kernel;
  auto values = run::parse_arguments(kernel, argument_texts(arguments.sizes, arguments.scalars));
  std::vector<std::string> missing;
  for (const ir::SymbolId id :
       loaded.program ? cost::arguments_needed(*loaded.program) : cost::arguments_needed(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (!values.contains(id))
      missing.push_back((symbol.space == ir::Space::Size ? "--size " : "--arg ") + symbol.name + "=VALUE");
  }
  if (!missing.empty())
    throw UsageError(fmt::format("the cost depends on more arguments: add {}", fmt::join(missing, " ")));
  return values;
}

// Only a proved kernel is compiled, and only ptxas knows its registers.
Registers count_registers(const CostArguments& arguments, const ir::Kernel& kernel,
                          const std::optional<std::string>& certificate) {
  if (arguments.no_registers) return {.why_not = "not asked for"};
  try {
    cuda::check_limits(kernel);
    const gpu::Nvrtc nvrtc;
    const pipeline::Outcome outcome = pipeline::verify(kernel, {.stored_certificate = certificate});
    if (!outcome.accepted) return {.why_not = "only a proved kernel is compiled"};
    const std::string log = nvrtc.compile(cuda::source(*outcome.accepted), std::string(kernel.target.name)).log;
    const std::string_view lead = "Used ";
    int count = 0;
    if (const size_t at = log.find(lead); at != std::string::npos) {
      std::from_chars(log.data() + at + lead.size(), log.data() + log.size(), count);
    }
    return count > 0 ? Registers{count} : Registers{.why_not = "ptxas did not say"};
  } catch (const cuda::OverLimit& limit) {
    return {.why_not = limit.what()};
  } catch (const gpu::Unavailable&) {
    return {.why_not = "NVRTC is not installed"};
  } catch (const gpu::Failure&) {
    return {.why_not = "NVRTC does not compile for this target"};
  }
}

template <class Subject>
auto analysed(const Subject& subject, const std::map<ir::SymbolId, interpreter::Bits>& values) try {
  return cost::analyse(subject, values);
} catch (const std::invalid_argument& refusal) {
  throw UsageError(std::string("there is no such launch: ") + refusal.what());
}

std::string kernel_report(const CostArguments& arguments, const LoadedKernel& loaded) {
  const auto values = cost_arguments(arguments, loaded);
  const CostReport made{loaded.kernel, interpreter::named_sizes(loaded.kernel, {.arguments = values}),
                        analysed(loaded.kernel, values), count_registers(arguments, loaded.kernel, loaded.certificate)};
  return arguments.format == "json" ? cost_json(made) : cost_text(made, loaded.sources);
}

std::string program_report(const CostArguments& arguments, const LoadedKernel& loaded,
                           const program::Program& program) {
  const auto values = cost_arguments(arguments, loaded);
  ProgramCostReport made{program, interpreter::named_sizes(program.frame, {.arguments = values}),
                         analysed(program, values)};
  const program::Program plain = pipeline::without_facts(program);
  for (const ir::Kernel& kernel : plain.kernels) made.registers.push_back(count_registers(arguments, kernel, {}));
  return arguments.format == "json" ? cost_json(made) : cost_text(made);
}

ExitStatus run_cost(const CostArguments& arguments) {
  const LoadedKernel loaded = load_kernel_or_program(arguments.file, arguments.kernel);
  io::write_stdout(loaded.program ? program_report(arguments, loaded, *loaded.program)
                                  : kernel_report(arguments, loaded));
  return ExitStatus::Success;
}

}  // namespace

Command cost_command() {
  const auto arguments = std::make_shared<CostArguments>();
  Command command{
      .name = "cost",
      .summary = "Count the arithmetic, memory traffic and barriers of a launch or program, without running it",
      .options =
          {
              {"FILE", &arguments->file, "", "A source file or certificate"},
              {"--size", &arguments->sizes, "NAME=N", "The value of a size"},
              {"--arg", &arguments->scalars, "NAME=VALUE", "The value of a scalar"},
              {"--no-registers", &arguments->no_registers, "",
               "Do not prove and compile the kernel to learn its registers"},
              {"--format", &arguments->format, "FORMAT", "What to print", {"text", "json"}},
          },
      .run = [arguments] { return run_cost(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
