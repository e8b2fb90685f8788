#include "tools/cli/common.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/io/terminal.hpp"
#include "driver/fixes/fixes.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"
#include "tools/report/escape.hpp"
#include "tools/report/report.hpp"

namespace kv::cli {
namespace {

constexpr size_t kMaxConfigurations = 4096;

template <class Number>
Number parse_number(const std::string& what, const std::string& text, std::string_view kind) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) throw UsageError(fmt::format("{}: {} is out of range", what, text));
  if (error != std::errc() || end != text.data() + text.size()) {
    throw UsageError(fmt::format("{} takes {}, not `{}`", what, kind, text));
  }
  return value;
}

void print_error_text(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

[[noreturn]] void refuse_input(const std::vector<InputError>& errors, const std::string& path, const Sources& sources) {
  for (const InputError& error : errors) print_diagnostic(to_diagnostic(error), path, sources);
  throw Exit{ExitStatus::BadInput};
}

template <class Subject, class Outcome>
Outcome judge_loaded(const LoadedKernel& loaded, const Subject& subject, Outcome (*check)(std::string)) {
  if (!loaded.certificate || loaded.is_stale) return pipeline::verify(subject);
  const std::string hint = "`kverify verify FILE.kcert --cert-dir DIR` proves the kernel inside it afresh";
  try {
    return check(*loaded.certificate);
  } catch (const checker::Unreadable& error) {
    refuse_input({{fmt::format("this is not a readable certificate: {}", error.what()), {}, hint}}, loaded.path, {});
  } catch (const checker::Rejected& error) {
    print_diagnostic(to_diagnostic({fmt::format("the checker rejects this certificate: {}", error.what()), {}, hint}),
                     loaded.path, {});
    throw Exit{ExitStatus::Refuted};  // the status with which kverify-check rejects
  }
}

[[noreturn]] void refuse_unproved(const KernelResult& result, const LoadedKernel& loaded) {
  print_error_text(report::text(result, {loaded.path, loaded.sources}, {.colour = io::wants_colour(stderr)}));
  throw Exit{result.verdict == Verdict::Refuted ? ExitStatus::Refuted : ExitStatus::Unknown};
}

pipeline::Outcome kernel_outcome(const LoadedKernel& loaded) {
  pipeline::Outcome outcome = judge_loaded(loaded, loaded.kernel, pipeline::verify_certificate);
  if (outcome.error) refuse_input({*outcome.error}, loaded.path, loaded.sources);
  return outcome;
}

pipeline::ProgramOutcome program_outcome(const LoadedKernel& loaded) {
  pipeline::ProgramOutcome outcome = judge_loaded(loaded, loaded.program.value(), pipeline::verify_program_certificate);
  if (outcome.error) refuse_input({*outcome.error}, loaded.path, loaded.sources);
  return outcome;
}

checker::Accepted proof_in(pipeline::Outcome outcome, const LoadedKernel& loaded) {
  if (outcome.accepted) return std::move(*outcome.accepted);
  fixes::suggest({loaded.sources, loaded.kernel, loaded.options, {}}, outcome.result);
  refuse_unproved(outcome.result, loaded);
}

program::Accepted proof_in(pipeline::ProgramOutcome outcome, const LoadedKernel& loaded) {
  if (!outcome.accepted) refuse_unproved(outcome.result, loaded);
  return std::move(*outcome.accepted);
}

}  // namespace

void KernelOptions::add_to(Command& command, std::vector<std::string>* kernels) {
  std::vector<std::string> targets;
  targets.reserve(ir::kTargets.size());
  for (const ir::Target& target : ir::kTargets) targets.emplace_back(target.name);
  command.options.push_back(kernels
                                ? Option{"--kernel", kernels, "NAME", "Take only these kernels, named as in reports"}
                                : Option{"--kernel", &kernel, "NAME", "Take only this kernel"});
  command.options.push_back({"--set", &settings, "NAME=VALUE", "Override a compile-time parameter"});
  command.options.push_back(
      {"--arch", &arch, "ARCH", fmt::format("The GPU (default: {})", ir::Target{}.name), targets});
}

std::vector<frontend::Options> KernelOptions::configurations() const {
  std::vector<frontend::Options> all = {
      {.only = kernel, .target = arch ? ir::find_target(*arch).value() : ir::Target{}}};
  for (const std::string& setting : settings) {
    const auto [name, list] = split_assignment("--set", setting);
    if (all.front().settings.contains(name)) {
      throw UsageError(fmt::format("--set {0} is given twice; several values go in a list: --set {0}=8,16", name));
    }
    const std::vector<std::string> values = split_list(list);
    if (std::ranges::count(values, "") > 0) throw UsageError(fmt::format("--set {} has an empty value", setting));
    if (all.size() * values.size() > kMaxConfigurations) {
      throw UsageError(fmt::format("--set gives more than the limit of {} configurations", kMaxConfigurations));
    }
    for (const frontend::Options& base : std::exchange(all, {})) {
      for (const std::string& value : values) all.emplace_back(base).settings[name] = value;
    }
  }
  return all;
}

frontend::Options KernelOptions::configuration() const {
  std::vector<frontend::Options> all = configurations();
  if (all.size() > 1) throw UsageError("--set takes one value here; only `verify` and `tune` take lists");
  return std::move(all.front());
}

LoadedKernel load_kernel_or_program(const std::string& path, const KernelOptions& options) {
  LoadedKernel loaded{.path = path, .options = options.configuration()};
  if (pipeline::is_certificate(path)) loaded.certificate = pipeline::read_certificate(path);
  frontend::Compilation compilation = loaded.certificate ? pipeline::load(path, *loaded.certificate, loaded.options)
                                                         : pipeline::load_file(path, loaded.options);
  if (!compilation.errors.empty()) refuse_input(compilation.errors, path, compilation.sources);

  if (!compilation.programs.empty()) {
    compilation.kernels.clear();
    for (const program::Program& program : compilation.programs) compilation.kernels.push_back(program.frame);
    loaded.program = compilation.programs.front();
  }
  if (compilation.kernels.empty()) {
    throw UsageError(
        fmt::format("`{}` has no kernel{}", path, options.kernel ? " named `" + *options.kernel + "`" : ""));
  }
  if (compilation.kernels.size() > 1) {
    std::vector<std::string> names;
    names.reserve(compilation.kernels.size());
    for (const ir::Kernel& kernel : compilation.kernels) names.push_back(kernel.name);
    throw UsageError(fmt::format("`{}` has several {}; choose one with --kernel: {}", path,
                                 loaded.program ? "programs" : "kernels", fmt::join(names, ", ")));
  }
  loaded.sources = std::move(compilation.sources);
  loaded.kernel = std::move(compilation.kernels.front());
  for (const auto& [name, value] : loaded.options.settings) {
    if (compilation.settings_used.contains(name)) continue;
    throw UsageError(loaded.certificate ? "--set cannot change a certificate; use the kernel's source"
                                        : fmt::format("--set: `{}` has no parameter `{}`", loaded.kernel.name, name));
  }
  if (options.arch && *options.arch != loaded.kernel.target.name) {
    throw UsageError(fmt::format("`{}` is for {}, not {}", path, loaded.kernel.target.name, *options.arch));
  }
  loaded.is_stale = loaded.certificate && pipeline::is_stale(*loaded.certificate);
  if (loaded.is_stale) note_stale(path);
  return loaded;
}

void declare_inputs(io::Outputs& outputs, const LoadedKernel& loaded) {
  if (loaded.sources.empty()) outputs.reads(loaded.path);
  for (const SourceFile& source : loaded.sources) outputs.reads(source.path);
}

Option force_option(bool& force) { return {"--force", &force, "", "Replace source text that kverify did not write"}; }

checker::Accepted require_proof(const LoadedKernel& loaded) { return proof_in(kernel_outcome(loaded), loaded); }

program::Accepted require_program_proof(const LoadedKernel& loaded) {
  return proof_in(program_outcome(loaded), loaded);
}

std::optional<checker::Accepted> proof_unless_unknown(const LoadedKernel& loaded) {
  pipeline::Outcome outcome = kernel_outcome(loaded);
  if (outcome.result.verdict == Verdict::Unknown) return std::nullopt;
  return proof_in(std::move(outcome), loaded);
}

std::optional<program::Accepted> program_proof_unless_unknown(const LoadedKernel& loaded) {
  pipeline::ProgramOutcome outcome = program_outcome(loaded);
  if (outcome.result.verdict == Verdict::Unknown) return std::nullopt;
  return proof_in(std::move(outcome), loaded);
}

void print_diagnostic(const Diagnostic& diagnostic, const std::string& path, const Sources& sources) {
  print_error_text(report::text(diagnostic, {path, sources}, {.colour = io::wants_colour(stderr)}));
}

void note_stale(const std::string& path) {
  print_error_text(fmt::format("note: the proofs in `{}` follow the rules of another release, and are not used\n",
                               report::printable(path)));
}

std::pair<std::string, std::string> split_assignment(const std::string& option, const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0 || sign + 1 == text.size()) {
    throw UsageError(fmt::format("{} takes NAME=VALUE, not `{}`", option, text));
  }
  return {text.substr(0, sign), text.substr(sign + 1)};
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items(1);
  for (const char byte : text) {
    if (byte == ',') {
      items.emplace_back();
    } else {
      items.back() += byte;
    }
  }
  return items;
}

int64_t parse_integer(const std::string& what, const std::string& text) {
  return parse_number<int64_t>(what, text, "a whole number");
}

double parse_real(const std::string& what, const std::string& text) {
  return parse_number<double>(what, text, "a number");
}

Property parse_property(const std::string& text) {
  const auto found = std::ranges::find(kPropertyNames, text);
  if (found == kPropertyNames.end()) {
    throw UsageError(fmt::format("`{}` is not a property; they are {}", text, fmt::join(kPropertyNames, ", ")));
  }
  return static_cast<Property>(found - kPropertyNames.begin());
}

std::set<Property> parse_properties(const std::vector<std::string>& lists) {
  std::set<Property> properties;
  for (const std::string& list : lists) {
    for (const std::string& item : split_list(list)) properties.insert(parse_property(item));
  }
  return properties;
}

}  // namespace kv::cli
