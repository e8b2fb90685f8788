#include "tools/cli/unproved_run.hpp"

#include <fmt/format.h>

#include "driver/pipeline/findings.hpp"
#include "execute/programs/sequence.hpp"

namespace kv::cli {
namespace {

[[noreturn]] void report_fault(const interpreter::Fault& fault, const ir::Kernel& kernel, const LoadedKernel& loaded) {
  print_diagnostic(pipeline::describe(kernel, fault), loaded.path, loaded.sources);
  throw Exit{ExitStatus::Refuted};
}

}  // namespace

run::Prepared prepare_unproved(const LoadedKernel& loaded, run::Request request) try {
  request.is_proved = false;
  return run::prepare(loaded.kernel, std::move(request), loaded.program ? &*loaded.program : nullptr);
} catch (const interpreter::Fault& fault) {
  report_fault(fault, loaded.kernel, loaded);
}

void run_unproved(const LoadedKernel& loaded, run::Prepared& prepared, int64_t max_steps) {
  const interpreter::Options options{.max_steps = max_steps};
  const programs::Outcome outcome =
      loaded.program ? programs::Sequence(*loaded.program).run(prepared.launch, options)
                     : programs::Outcome{interpreter::run(loaded.kernel, prepared.launch, options), &loaded.kernel};
  const interpreter::Result& result = outcome.result;
  if (result.status == interpreter::Status::Finished) return;
  if (result.fault) report_fault(*result.fault, *outcome.kernel, loaded);
  if (result.hang) report_hang(*result.hang, loaded);
  if (result.status != interpreter::Status::OutOfSteps) throw std::logic_error("a prepared launch did not run");
  print_diagnostic({.kind = Diagnostic::Kind::Unknown,
                    .code = Cause::Hang,
                    .message = fmt::format("`{}` has not ended after {} steps", outcome.kernel->name, max_steps),
                    .labels = {{outcome.kernel->span, ""}},
                    .notes = {"it showed no fault until then, and may never end"},
                    .help = "raise --steps, or take smaller sizes"},
                   loaded.path, loaded.sources);
  throw Exit{ExitStatus::Unknown};
}

void report_hang(const interpreter::Hang& hang, const LoadedKernel& loaded) {
  Diagnostic diagnostic{Diagnostic::Kind::Unknown, Cause::Hang, hang.message, {{hang.span, ""}}};
  diagnostic.notes = hang.notes;
  diagnostic.notes.push_back(hang.replay.empty() ? "it never ends" : "it never ends with " + hang.replay);
  print_diagnostic(diagnostic, loaded.path, loaded.sources);
  throw Exit{ExitStatus::Unknown};
}

}  // namespace kv::cli
