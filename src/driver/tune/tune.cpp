#include "driver/tune/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <sstream>

#include "backend/cuda/manifest.hpp"
#include "base/io/terminal.hpp"
#include "driver/batch/workers.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"
#include "execute/cost/cost.hpp"
#include "execute/programs/schedule.hpp"
#include "execute/run/prepare.hpp"
#include "execute/run/sizes.hpp"
#include "passes/listing/listing.hpp"

namespace kv::tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, settings, status, refusal, certificate, figure)

namespace {

using Arguments = std::map<ir::SymbolId, interpreter::Bits>;

// Rules out one candidate, and no other.
struct Refused {
  std::string reason;
  ExitStatus status = ExitStatus::BadInput;
};

// One configuration of the kernel or program, called with the request's arguments.
class Subject {
 public:
  Subject(const Request& request, const frontend::Options& configuration)
      : compilation_(pipeline::load_file(request.path, configuration)) {
    if (!compilation_.errors.empty()) throw Refused{compilation_.errors[0].message};
    for (const auto& [name, value] : configuration.settings) {
      if (compilation_.settings_used.contains(name)) continue;
      throw UsageError(fmt::format("--set: `{}` has no parameter `{}`", interface().name, name));
    }
    call_.arguments = settled_arguments(interface(), {run::parse_arguments(interface(), request.arguments)});
  }

  Key key() const { return key_of(interface(), call_.arguments); }
  bool is_program() const { return !compilation_.programs.empty(); }

  // Far cheaper than a proof, so that the budget goes to candidates that can run.
  void check_limits() const {
    admit(interface(), call_.arguments);
    for (const auto& [kernel, arguments] : launches()) admit(kernels()[kernel], arguments);
  }

  std::string certificate(const pipeline::Options& options) const {
    const auto of = [](const auto& outcome) {
      if (outcome.error) throw Refused{outcome.error->message};
      if (outcome.accepted && outcome.result.verdict == Verdict::Proved) return outcome.accepted->certificate();
      const Diagnostic& finding = outcome.result.findings.at(0);
      const std::string place = finding.span().line > 0 ? fmt::format(" at line {}", finding.span().line) : "";
      throw Refused{
          fmt::format("{}: {}{}: {}", name(outcome.result.verdict), name(finding.code), place, finding.message),
          outcome.result.verdict == Verdict::Refuted ? ExitStatus::Refuted : ExitStatus::Unknown};
    };
    return is_program() ? of(pipeline::verify(compilation_.programs[0], options))
                        : of(pipeline::verify(interface(), options));
  }

  double score() const {
    double total = 0;
    for (const auto& [kernel, arguments] : launches()) {
      total += cost::score(interface().target, cost::analyse(kernels()[kernel], arguments));
    }
    if (std::isinf(total)) throw Refused{"the cost model cannot place a block of it on a multiprocessor"};
    return total;
  }

  // Each launch gets random contents of its own.
  double milliseconds(const gpu::Device& device, const std::string& proof) const {
    constexpr int kRepeats = 9;
    const std::vector<checker::Accepted> accepted =
        is_program() ? program::check(proof).kernels() : std::vector{checker::check(proof)};
    double total = 0;
    for (const auto& [kernel, arguments] : launches()) {
      run::Prepared prepared = run::prepare(accepted.at(kernel).kernel(), {.arguments = arguments, .seed = 0});
      std::vector<double> times = device.time(accepted[kernel], run::gpu_launch(prepared), kRepeats);
      std::ranges::sort(times);
      total += times.at(times.size() / 2);
    }
    return total;
  }

 private:
  const ir::Kernel& interface() const {
    return is_program() ? compilation_.programs[0].frame : compilation_.kernels.at(0);
  }
  const std::vector<ir::Kernel>& kernels() const {
    return is_program() ? compilation_.programs[0].kernels : compilation_.kernels;
  }

  std::vector<std::pair<size_t, Arguments>> launches() const {
    if (!is_program()) return {{0, call_.arguments}};
    std::vector<std::pair<size_t, Arguments>> all;
    for (const program::Launch& launch : compilation_.programs[0].launches) {
      try {
        all.emplace_back(launch.kernel, programs::launch_arguments(compilation_.programs[0], launch, call_));
      } catch (const std::domain_error& undefined) {
        throw Refused{undefined.what(), ExitStatus::Refuted};
      }
    }
    return all;
  }

  static void admit(const ir::Kernel& kernel, const Arguments& arguments) {
    const interpreter::Admission admission = interpreter::admit(kernel, {arguments}, {.check_contents = false});
    if (admission.refusal) throw Refused{admission.refusal->message};
    if (admission.fault) throw Refused{admission.fault->message, ExitStatus::Refuted};
  }

  frontend::Compilation compilation_;
  interpreter::Launch call_;
};

// Runs in a worker.
Candidate try_candidate(const Request& request, const frontend::Options& configuration) try {
  const auto limit = std::chrono::ceil<std::chrono::microseconds>(std::chrono::duration<double>(request.seconds));
  const Subject subject(request, configuration);
  std::string certificate = subject.certificate({.deadline = std::chrono::steady_clock::now() + limit});
  return {.settings = configuration.settings, .certificate = std::move(certificate), .figure = subject.score()};
} catch (const Refused& refused) {
  return {configuration.settings, refused.status, refused.reason};
}

Candidate candidate_of(const batch::JobEnd& end, const Texts& settings) {
  switch (end.kind) {
    case batch::JobEnd::Kind::Finished: return nlohmann::json::parse(end.text).get<Candidate>();
    case batch::JobEnd::Kind::OutOfTime: return {settings, ExitStatus::Unknown, "unknown: it passed the time limit"};
    case batch::JobEnd::Kind::OutOfMemory:
      return {settings, ExitStatus::Unknown, "unknown: it passed the memory limit"};
    case batch::JobEnd::Kind::Failed: break;
  }
  return {settings, ExitStatus::Internal, "internal error: " + end.text};
}

std::vector<const frontend::Options*> within_limits(const Request& request, Ranking& ranking) {
  std::vector<const frontend::Options*> viable;
  io::ProgressBar progress("Checking limits", request.configurations.size());
  for (const frontend::Options& configuration : request.configurations) {
    try {
      const Subject subject(request, configuration);
      if (!ranking.key.kernel.empty() && ranking.key.dtypes != subject.key().dtypes) {
        throw UsageError("the candidates differ in their element types; tune each type by itself");
      }
      ranking.key = subject.key();
      subject.check_limits();
      viable.push_back(&configuration);
    } catch (const Refused& refused) {
      ranking.refused.push_back({configuration.settings, refused.status, refused.reason});
    }
    progress.advance();
  }
  return viable;
}

void file_in_order(std::vector<Candidate> candidates, Ranking& ranking) {
  for (Candidate& each : candidates)
    (each.refusal.empty() ? ranking.proved : ranking.refused).push_back(std::move(each));
  std::ranges::stable_sort(ranking.proved, {}, &Candidate::figure);
}

std::string without_places(const std::string& listing) {
  std::istringstream lines(listing);
  std::string kept;
  for (std::string line; std::getline(lines, line);) kept += line.substr(0, line.find("  //")) + "\n";
  return kept;
}

}  // namespace

Ranking rank_by_model(const Request& request) {
  Ranking ranking;
  const std::vector<const frontend::Options*> viable = within_limits(request, ranking);
  ranking.key.device = kModelDevice;
  // Steps of the golden ratio spread over the lists without falling in with the period of any one of them.
  std::set<size_t> sample;
  for (double position = 0; sample.size() < std::min(request.budget, viable.size());) {
    size_t index = static_cast<size_t>(position * static_cast<double>(viable.size()));
    while (!sample.insert(index % viable.size()).second) ++index;
    position = std::fmod(position + std::numbers::phi, 1);
  }
  const std::vector<size_t> chosen(sample.begin(), sample.end());
  ranking.over_budget = viable.size() - chosen.size();

  constexpr double kSecondsForCost = 5;
  std::vector<Candidate> tried(chosen.size());
  io::ProgressBar progress("Proving", chosen.size());
  batch::run_in_workers(
      {.count = chosen.size(),
       .work = [&](size_t i) { return nlohmann::json(try_candidate(request, *viable[chosen[i]])).dump(); },
       .finish =
           [&](size_t i, const batch::JobEnd& end) {
             tried[i] = candidate_of(end, viable[chosen[i]]->settings);
             progress.advance(1, assignments_text(tried[i].settings));
           },
       .tick = [&] { progress.advance(0); }},
      {.processes = request.jobs, .seconds = request.seconds + kSecondsForCost});
  file_in_order(std::move(tried), ranking);
  return ranking;
}

void rank_by_time(const Request& request, const gpu::Device& device, Ranking& ranking) {
  ranking.key.device = device.name();
  std::vector<Candidate> timed = std::exchange(ranking.proved, {});
  io::ProgressBar progress("Timing", timed.size());
  frontend::Options configuration = request.configurations.front();
  for (Candidate& each : timed) {
    configuration.settings = each.settings;
    try {
      each.figure = Subject(request, configuration).milliseconds(device, each.certificate);
    } catch (const gpu::Failure& failure) {
      each = {each.settings, ExitStatus::BadInput, failure.what()};
    } catch (const gpu::Unavailable& too_large) {
      each = {each.settings, ExitStatus::BadInput, too_large.what()};
    }
    progress.advance(1, assignments_text(each.settings));
  }
  file_in_order(std::move(timed), ranking);
}

Arguments settled_arguments(const ir::Kernel& interface, run::Request request) {
  for (ir::SymbolId id = 0; std::cmp_less(id, interface.symbols.size()); ++id) {
    const ir::Symbol& symbol = interface.symbols[id];
    if (symbol.space != ir::Space::Scalar || !is_float(symbol.type)) continue;
    request.arguments.try_emplace(id, ir::float_bits(symbol.type, 1));
  }
  return run::infer_sizes(interface, request);
}

Key key_of(const ir::Kernel& interface, const Arguments& arguments) {
  Key key{.kernel = interface.name, .arch = std::string(interface.target.name)};
  for (const ir::Symbol& symbol : interface.symbols) {
    if (symbol.space == ir::Space::Buffer) key.dtypes[symbol.name] = name(symbol.type);
  }
  for (const auto& [id, bits] : arguments) {
    const ir::Symbol& symbol = interface.symbols[id];
    if (!is_float(symbol.type)) key.sizes[symbol.name] = interpreter::value_text(symbol.type, bits);
  }
  return key;
}

std::string digest(const ir::Kernel& kernel) { return manifest::digest(without_places(listing::listing(kernel))); }
std::string digest(const program::Program& program) {
  return manifest::digest(without_places(listing::listing(program)));
}

}  // namespace kv::tune
