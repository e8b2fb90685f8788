#include "driver/tune/tune.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "base/io/terminal.hpp"
#include "driver/batch/workers.hpp"
#include "driver/tune/subject.hpp"
#include "execute/run/sizes.hpp"

namespace kv::tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, settings, status, refusal, certificate, figure, basis)

namespace {

using Arguments = std::map<ir::SymbolId, interpreter::Bits>;

// Runs in a worker.
Candidate try_candidate(const Request& request, const frontend::Options& configuration) try {
  Candidate candidate{configuration.settings};
  Subject(request, configuration).prove(candidate);
  return candidate;
} catch (const Refused& refused) {
  return {configuration.settings, refused.status, refused.reason};
}

Candidate candidate_of(const batch::JobEnd& end, const Texts& settings) {
  switch (end.kind) {
    case batch::JobEnd::Kind::Finished: return nlohmann::json::parse(end.text).get<Candidate>();
    case batch::JobEnd::Kind::OutOfTime: return {settings, ExitStatus::Unknown, "unknown: it passed the time limit"};
    case batch::JobEnd::Kind::OutOfMemory:
      return {settings, ExitStatus::Unknown, "unknown: it passed the memory limit"};
    case batch::JobEnd::Kind::Provisional:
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
      subject.require_contents();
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

}  // namespace

std::string gpu_obstacle(const std::optional<ir::Target>& target) {
  std::string obstacle;
  const auto probe = [&](size_t) -> std::string {
    try {
      const gpu::Device device;
      if (target) device.require(*target);
      return "";
    } catch (const gpu::Unavailable& missing) {
      return missing.what();
    }
  };
  const auto finish = [&](size_t, const batch::JobEnd& end) {
    if (end.kind == batch::JobEnd::Kind::Finished) obstacle = end.text;  // other failures show when timing starts
  };
  batch::run_in_workers({.count = 1, .work = probe, .finish = finish}, {});
  return obstacle;
}

Ranking prove_candidates(const Request& request) {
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
      {.processes = request.jobs, .seconds = 2 * request.seconds + kSecondsForCost});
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
    } catch (const Refused& refused) {
      each = {each.settings, refused.status, refused.reason};
    } catch (const gpu::Failure& failure) {
      each = {each.settings, ExitStatus::BadInput, failure.what()};
    } catch (const gpu::Unavailable& unfit) {
      each = {each.settings, ExitStatus::BadInput, unfit.what()};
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

}  // namespace kv::tune
