#include "driver/tune/subject.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backend/cuda/limits.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"
#include "execute/cost/loop_inputs.hpp"
#include "execute/cost/measure.hpp"
#include "execute/programs/schedule.hpp"

namespace kv::tune {
namespace {

bool all_exact(const std::vector<cost::Cost>& costs) {
  return std::ranges::all_of(costs, [](const cost::Cost& each) { return each.total.exact(); });
}

template <class Outcome>
const auto& accepted_in(const Outcome& outcome) {
  if (outcome.error) throw Refused{outcome.error->message};
  if (outcome.accepted && outcome.result.verdict == Verdict::Proved) return *outcome.accepted;
  const Diagnostic& finding = outcome.result.findings.at(0);
  const std::string place = finding.span().line > 0 ? fmt::format(" at line {}", finding.span().line) : "";
  throw Refused{fmt::format("{}: {}{}: {}", name(outcome.result.verdict), name(finding.code), place, finding.message),
                outcome.result.verdict == Verdict::Refuted ? ExitStatus::Refuted : ExitStatus::Unknown};
}

}  // namespace

Subject::Subject(const Request& request, const frontend::Options& configuration)
    : request_(request), compilation_(pipeline::load_file(request.path, configuration)) {
  if (!compilation_.errors.empty()) throw Refused{compilation_.errors[0].message};
  for (const auto& [name, value] : configuration.settings) {
    if (compilation_.settings_used.contains(name)) continue;
    throw UsageError(fmt::format("--set: `{}` has no parameter `{}`", interface().name, name));
  }
  run::Request given{run::parse_arguments(interface(), request.arguments)};
  for (const auto& [name, array] : request.inputs) {
    given.inputs[run::find_argument(interface(), name, true)] = array.without_contents();
  }
  call_.arguments = settled_arguments(interface(), std::move(given));
}

const ir::Kernel& Subject::interface() const {
  return is_program() ? compilation_.programs[0].frame : compilation_.kernels.at(0);
}

std::vector<std::pair<const ir::Kernel*, Subject::Arguments>> Subject::launches() const try {
  if (!is_program()) return {{&interface(), call_.arguments}};
  const program::Program& program = compilation_.programs[0];
  std::vector<std::pair<const ir::Kernel*, Arguments>> all;
  all.reserve(program.launches.size());
  for (const program::Launch& launch : program.launches) {
    all.emplace_back(&program.kernels[launch.kernel], programs::launch_arguments(program, launch, call_));
  }
  return all;
} catch (const std::domain_error& undefined) {
  throw Refused{undefined.what(), ExitStatus::Refuted};
}

void Subject::check_limits() const try {
  const auto admit = [](const ir::Kernel& kernel, const Arguments& arguments) {
    const interpreter::Admission admission = interpreter::admit(kernel, {arguments}, {.check_contents = false});
    if (admission.refusal) throw Refused{admission.refusal->message};
    if (admission.fault) throw Refused{admission.fault->message, ExitStatus::Refuted};
  };
  admit(interface(), call_.arguments);
  for (const auto& [kernel, arguments] : launches()) {
    admit(*kernel, arguments);
    cuda::check_limits(*kernel);
  }
} catch (const cuda::OverLimit& limit) {
  throw Refused{limit.what()};
}

// In a program, from the last launch back: an earlier one may make what a later one loops over.
std::set<ir::SymbolId> Subject::loop_inputs() const {
  if (!is_program()) return cost::loop_inputs(interface());
  const program::Program& program = compilation_.programs[0];
  std::set<ir::SymbolId> needed;
  for (size_t i = program.launches.size(); i-- > 0;) {
    const program::Launch& launch = program.launches[i];
    std::set<ir::SymbolId> results;
    for (const auto& [id, given] : launch.buffers) {
      if (needed.erase(given) > 0) results.insert(id);
    }
    for (const ir::SymbolId id : cost::loop_inputs(program.kernels[launch.kernel], results)) {
      needed.insert(launch.buffers.at(id));
    }
  }
  std::erase_if(needed, [&](ir::SymbolId id) { return program.frame.symbols[id].direction == ir::Direction::Out; });
  return needed;
}

void Subject::require_contents() const {
  std::vector<std::string> names;
  for (const ir::SymbolId id : loop_inputs()) {
    if (const std::string& name = interface().symbols[id].name; !request_.inputs.contains(name)) names.push_back(name);
  }
  if (names.empty() || all_exact(analysed())) return;
  throw UsageError(
      fmt::format("the length of a loop depends on the data in `{}`, and so does the ranking; give typical contents "
                  "with --in {}=FILE.npy",
                  fmt::join(names, "`, `"), fmt::join(names, "=FILE.npy --in ")));
}

std::chrono::steady_clock::time_point Subject::deadline() const {
  return std::chrono::steady_clock::now() +
         std::chrono::ceil<std::chrono::microseconds>(std::chrono::duration<double>(request_.seconds));
}

void Subject::prove(Candidate& candidate) const {
  const auto take = [&](const auto& outcome) {
    const auto& accepted = accepted_in(outcome);
    candidate.certificate = accepted.certificate();
    if (request_.by_model) score(run::Proved(accepted), candidate);
  };
  const pipeline::Options options{.deadline = deadline()};
  is_program() ? take(pipeline::verify(compilation_.programs[0], options))
               : take(pipeline::verify(interface(), options));
}

// The buffers that the request leaves out are random.
run::Prepared Subject::prepared(const run::Proved& proved) const try {
  run::Request given{.arguments = call_.arguments, .seed = 0};
  for (const auto& [name, array] : request_.inputs) given.inputs[run::find_argument(interface(), name, true)] = array;
  return proved.prepare(std::move(given));
} catch (const UsageError& error) {
  throw Refused{error.what()};
}

std::vector<cost::Cost> Subject::analysed() const try {
  std::vector<cost::Cost> costs;
  for (const auto& [kernel, arguments] : launches()) costs.push_back(cost::analyse(*kernel, arguments));
  return costs;
} catch (const std::invalid_argument& refusal) {
  throw Refused{refusal.what()};
}

std::vector<cost::Cost> Subject::measured(const run::Proved& proved) const try {
  const auto end = deadline();
  run::Prepared call = prepared(proved);
  std::vector<cost::Cost> costs;
  proved.run(call, [&](const checker::Accepted& each, run::Prepared& one) {
    std::optional<cost::Cost> cost = cost::measure(each.kernel(), one.launch, one.geometry, end);
    if (!cost) throw Refused{"counting its work on the interpreter takes longer than --timeout"};
    costs.push_back(std::move(*cost));
  });
  return costs;
} catch (const interpreter::Hang& hang) {
  throw Refused{fmt::format("it never ends: line {}: {}", hang.span.line, hang.message), ExitStatus::Unknown};
}

void Subject::score(const run::Proved& proved, Candidate& candidate) const {
  std::vector<cost::Cost> costs = analysed();
  if (all_exact(costs)) {
    candidate.basis = Basis::Exact;
  } else if (!request_.inputs.empty() || std::ranges::any_of(costs, &cost::Cost::has_open_loop)) {
    candidate.basis = Basis::Interpreted;
    costs = measured(proved);
  } else {
    candidate.basis = std::ranges::all_of(costs, &cost::Cost::complete) ? Basis::Midpoints : Basis::PartOfGrid;
  }
  for (const cost::Cost& each : costs) candidate.figure += cost::score(interface().target, each);
  if (std::isinf(candidate.figure)) throw Refused{"the cost model cannot place a block of it on a multiprocessor"};
}

double Subject::milliseconds(const gpu::Device& device, const std::string& certificate) const {
  constexpr int kRepeats = 9;
  const run::Proved proved =
      is_program() ? run::Proved(program::check(certificate)) : run::Proved(checker::check(certificate));
  run::Prepared call = prepared(proved);
  double total = 0;
  proved.run(call, [&](const checker::Accepted& each, run::Prepared& one) {
    std::vector<double> times = device.time(each, run::gpu_launch(one), kRepeats);
    std::ranges::sort(times);
    total += times.at(times.size() / 2);
    if (is_program()) device.run(each, run::gpu_launch(one));  // the next launch needs its results
  });
  return total;
}

}  // namespace kv::tune
