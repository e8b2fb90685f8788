#include "refute/counterexample/programs.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"
#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/contents.hpp"
#include "refute/counterexample/repair.hpp"

namespace kv::counterexample {
namespace {

constexpr int64_t kStepsForACall = 8'000'000, kStepsForAStage = 30'000'000, kStepsToStartACall = 4000;
constexpr uint64_t kMixedCalls = 600;

template <class Number>
void unite(std::vector<Number>& rising, const std::vector<Number>& more) {
  std::set<Number> all(rising.begin(), rising.end());
  all.insert(more.begin(), more.end());
  rising.assign(all.begin(), all.end());
}

bool has_atomics(const ir::Kernel& kernel) {
  bool found = false;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) { found = found || stmt.kind == ir::StmtKind::Atomic; });
  return found;
}

class BreachSearch {
 public:
  BreachSearch(const program::Program& program, size_t launch,
               std::optional<std::chrono::steady_clock::time_point> deadline)
      : frame_(program.frame),
        launch_(launch),
        sequence_(program),
        features_(features_of(program)),
        repairer_(frame_, features_),
        options_{.max_steps = kStepsForACall, .deadline = deadline, .describe = false} {}

  std::optional<interpreter::Fault> run() {
    const std::vector<Trial> small = small_arguments(frame_, features_);
    begin_stage();
    for (const Trial& trial : small) {
      for (uint64_t variant = 0; variant < (features_.steering.empty() ? 1 : kRegularVariants); ++variant) {
        if (breaks(with_contents(frame_, features_, trial, variant))) return described();
      }
    }
    begin_stage();
    for (uint64_t seed = 0; seed < kMixedCalls; ++seed) {
      if (breaks(with_contents(frame_, features_, mixed_arguments(frame_, features_, seed), seed))) return described();
    }
    begin_stage();
    for (Trial trial : small) {
      if (steps_left_ <= 0 || !repairer_.fit_arguments(trial)) continue;
      for (const Trial& each : with_one_element_set(frame_, features_, trial)) {
        if (breaks(each)) return described();
      }
    }
    return std::nullopt;
  }

 private:
  void begin_stage() { steps_left_ = kStepsForAStage; }

  // Keeps the trial if so, as the contract has it.
  bool breaks(Trial trial, ir::SymbolId pinned = -1) {
    if (steps_left_ <= 0 || (options_.deadline && std::chrono::steady_clock::now() > *options_.deadline)) return false;
    const bool fits = repairer_.fit_arguments(trial, pinned) && repairer_.fit_contents(trial, kStepsForACall);
    steps_left_ -= kStepsToStartACall + repairer_.take_steps();
    if (!fits) return false;
    interpreter::Launch call = launch_of(frame_, trial);
    const programs::Outcome outcome = sequence_.run(call, options_, launch_ + 1);
    steps_left_ -= outcome.result.steps;
    const std::optional<interpreter::Fault>& fault = outcome.result.fault;
    if (!fault || fault->property != Property::Launch || outcome.kernel != &frame_ || outcome.launch != launch_)
      return false;
    found_ = std::move(trial);
    return true;
  }

  // Each argument in turn, by bisection.
  void shrink() {
    begin_stage();
    for (const ir::SymbolId id : features_.integers) {
      Integer passes = 0;
      for (Integer next = 1; next < argument(frame_, found_, id);
           next = (passes + argument(frame_, found_, id) + 1) / 2) {
        Trial smaller = found_;
        set_argument(frame_, smaller, id, next);
        if (!breaks(std::move(smaller), id)) passes = next;
      }
    }
  }

  std::optional<interpreter::Fault> described() {
    shrink();
    return replay(sequence_, features_, found_, options_, launch_ + 1).result.fault;
  }

  const ir::Kernel& frame_;
  size_t launch_;
  programs::Sequence sequence_;
  Features features_;
  Repairer repairer_;
  interpreter::Options options_;
  int64_t steps_left_ = 0;
  Trial found_;
};

}  // namespace

Features features_of(const program::Program& program) {
  const ir::Kernel& frame = program.frame;
  Features features(frame);
  std::vector<std::set<ir::SymbolId>> steering;
  for (const ir::Kernel& kernel : program.kernels) {
    const Features own(kernel);
    unite(features.tiles, own.tiles);
    unite(features.constants, own.constants);
    unite(features.reals, own.reals);
    features.atomics_steer = features.atomics_steer || own.atomics_steer;
    steering.emplace_back(own.steering.begin(), own.steering.end());
  }

  // From the last launch back. If a result steers a later launch, so may everything that went into it.
  std::set<ir::SymbolId> decisive(features.steering.begin(), features.steering.end()), later;
  for (size_t i = program.launches.size(); i-- > 0;) {
    const program::Launch& launch = program.launches[i];
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    const bool feeds = std::ranges::any_of(launch.buffers, [&](const auto& entry) {
      return kernel.symbols[entry.first].direction != ir::Direction::In && later.contains(entry.second);
    });
    features.atomics_steer = features.atomics_steer || (feeds && has_atomics(kernel));
    for (const auto& [id, given] : launch.buffers) {
      if (kernel.symbols[id].direction == ir::Direction::Out) {
        later.erase(given);
      } else if (feeds || steering[launch.kernel].contains(id)) {
        later.insert(given);
      }
    }
    for (const auto& [id, value] : launch.values) {
      bool has_integers = false;  // and so may be undefined
      ir::walk(value, [&](const ir::Expr& part) { has_integers = has_integers || !is_float(part.type); });
      if (feeds || has_integers || steering[launch.kernel].contains(id)) decisive.merge(interpreter::symbols_in(value));
    }
  }
  decisive.merge(later);
  features.steering.clear();
  std::ranges::copy_if(decisive, std::back_inserter(features.steering), [&](ir::SymbolId id) {
    const ir::Symbol& symbol = frame.symbols[id];
    return symbol.space == ir::Space::Buffer ? symbol.direction != ir::Direction::Out : is_float(symbol.type);
  });
  return features;
}

programs::Outcome replay(const programs::Sequence& sequence, const Features& features, Trial trial,
                         const interpreter::Options& options, size_t launches) {
  const ir::Kernel& frame = sequence.program().frame;
  const auto run = [&](const Trial& each) {
    interpreter::Launch call = launch_of(frame, each);
    return sequence.run(call, {.max_steps = options.max_steps, .only = options.only, .schedule = each.schedule},
                        launches);
  };
  programs::Outcome outcome = run(trial);
  if (!outcome.result.fault) throw std::logic_error("a counterexample did not replay");
  interpreter::Fault& fault = *outcome.result.fault;
  const auto simplify = [&](Trial plainer) {
    if (plainer == trial) return;
    programs::Outcome next = run(plainer);
    const std::optional<interpreter::Fault>& other = next.result.fault;
    if (!other || next.launch != outcome.launch || other->property != fault.property || other->span != fault.span)
      return;
    fault = *other;
    trial = std::move(plainer);
  };
  Trial in_order = trial;
  in_order.schedule = 0;
  simplify(std::move(in_order));
  for (const ir::SymbolId id : features.steering) {
    Trial zeroed = trial;
    zeroed.fillings.erase(id);
    if (frame.symbols[id].space == ir::Space::Scalar) zeroed.arguments[id] = 0;
    simplify(std::move(zeroed));
  }
  const std::vector<std::string> inputs = input_notes(frame, features, trial);
  fault.notes.insert(fault.notes.begin(), inputs.begin(), inputs.end());
  return outcome;
}

std::optional<interpreter::Fault> find_breach(const program::Program& program, size_t launch,
                                              std::optional<std::chrono::steady_clock::time_point> deadline) {
  return BreachSearch(program, launch, deadline).run();
}

}  // namespace kv::counterexample
