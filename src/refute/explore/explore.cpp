#include "refute/explore/explore.hpp"

#include <algorithm>

#include "refute/bounded/bounded.hpp"
#include "refute/counterexample/contents.hpp"
#include "refute/counterexample/extremes.hpp"
#include "refute/counterexample/programs.hpp"
#include "refute/counterexample/replayer.hpp"

namespace kv::explore {
namespace {

using counterexample::Sighting;
using counterexample::Trial;
using interpreter::Status;

constexpr int64_t kRepairSteps = 20'000'000;

counterexample::Features features_to_search(counterexample::Features features, const Plan& plan) {
  std::erase_if(features.steering, [&](ir::SymbolId id) { return plan.floats.contains(id); });
  return features;
}

// For the element that stands out, furthest first. A contract may refuse some.
std::vector<interpreter::Bits> extreme_values(ir::Type type, bool high, const Integer& largest_argument) {
  constexpr int kLargeReal = 60000;  // f16 holds it
  std::vector<Integer> numbers;
  if (ir::is_float(type)) {
    numbers = {high ? kLargeReal : -kLargeReal, high ? 1 : 0};
  } else if (high) {
    numbers = {ir::highest(type), std::min(Integer(largest_argument - 1), ir::highest(type)), 1};
  } else {
    numbers = {ir::lowest(type), 0};
  }
  std::vector<interpreter::Bits> values(numbers.size());
  std::ranges::transform(numbers, values.begin(), [&](const Integer& n) { return interpreter::from_integer(type, n); });
  return values;
}

class Explorer {
 public:
  // With a sequence, the kernel is its frame.
  Explorer(const ir::Kernel& kernel, counterexample::Features features, const Plan& plan,
           const programs::Sequence* sequence = nullptr)
      : kernel_(kernel),
        sequence_(sequence),
        plan_(plan),
        features_(features_to_search(std::move(features), plan)),
        interpreter_(kernel),
        replayer_(kernel, features_, {plan.deadline, plan.only}),
        sweeps_(plan.max_steps, plan.launches().get_si()) {
    result_.searched = features_.steering;
    result_.orders_searched = features_.atomics_steer || features_.has_phases;
    result_.has_phases = features_.has_phases;
  }

  Exploration run(const Progress& progress) {
    result_.not_reached = plan_.launches();
    bool in_time = run_ranges({}, progress);
    for (const Plan::Edge& edge : plan_.edges) in_time = in_time && run_ranges(edge, progress);
    result_.extremes_left_out = sweeps_.launches_cut_short();

    for (const Cause& cause : causes_)
      result_.findings.push_back({described(cause.smallest), cause.launches, cause.kernel});
    for (auto& [place, finding] : false_clauses_) result_.findings.push_back(std::move(finding));
    std::ranges::stable_sort(result_.findings, {}, [](const Finding& each) { return each.example.fault.span.line; });
    return std::move(result_);
  }

 private:
  struct Cause {
    Sighting smallest;
    const ir::Kernel* kernel = nullptr;
    std::optional<size_t> step;  // of a program
    int64_t launches = 1;
  };

  // What the runs of one launch have shown.
  struct Runs {
    std::optional<Trial> clean;    // the first that finished
    std::optional<Status> ending;  // of one after which no more are made
    bool hung = false;
    int64_t most_steps = 0;
  };

  counterexample::Counterexample described(const Sighting& sighting) {
    if (sequence_ == nullptr) return replayer_.describe(replayer_.shrink_contents(sighting));
    programs::Outcome outcome = counterexample::replay(*sequence_, features_, sighting.trial,
                                                       {.max_steps = plan_.max_steps, .only = plan_.only});
    return {.fault = std::move(outcome.result.fault).value_or(sighting.fault),
            .launch = counterexample::launch_of(kernel_, sighting.trial),
            .schedule = sighting.trial.schedule};
  }

  void set(Trial& trial, ir::SymbolId id, const Integer& value) const {
    trial.arguments[id] = interpreter::from_integer(kernel_.symbols[id].type, value);
  }

  // With all the values of the arguments that `edge` does not set. False if time ran out.
  bool run_ranges(const Plan::Edge& edge, const Progress& progress) {
    Trial trial = counterexample::plain_trial(kernel_);
    for (const auto& [id, bits] : plan_.floats) trial.arguments[id] = bits;
    for (const auto& [id, intervals] : plan_.ranges) set(trial, id, intervals.front().first);
    for (const auto& [id, value] : edge) set(trial, id, value);
    do {
      if (progress) progress(interpreter::named_sizes(kernel_, {.arguments = trial.arguments}));
      sweeps_.next_launch();
      int64_t* const tally = replayer_.timed_out() ? nullptr : launch(trial);
      if (tally == nullptr) return false;
      ++*tally;
      --result_.not_reached;
    } while (advance(trial, edge));
    return true;
  }

  // The last argument varies fastest.
  bool advance(Trial& trial, const Plan::Edge& edge) const {
    for (auto range = plan_.ranges.end(); range != plan_.ranges.begin();) {
      const auto& [id, intervals] = *--range;
      if (edge.contains(id)) continue;
      const Integer next = counterexample::argument(kernel_, trial, id) + 1;
      const auto holder = std::ranges::find_if(intervals, [&](const Interval& each) { return each.last >= next; });
      set(trial, id, holder == intervals.end() ? intervals.front().first : std::max(next, holder->first));
      if (holder != intervals.end()) return true;
    }
    return false;
  }

  // Gives the tally that the launch belongs to, or null if time ran out.
  int64_t* launch(const Trial& arguments) {
    runs_ = {};
    std::optional<interpreter::Geometry> geometry;
    const int64_t fillings = features_.steering.empty() ? 1 : plan_.fillings;
    const int64_t orders = result_.orders_searched ? plan_.orders : 1;
    for (int64_t variant = 0; variant < fillings && !runs_.ending; ++variant) {
      Trial trial = counterexample::with_contents(kernel_, features_, arguments, variant);
      interpreter::Admission admission = interpreter::admit(kernel_, {.arguments = trial.arguments},
                                                            {.check_contents = false, .max_steps = plan_.max_steps});
      if (!result_.first_refusal) result_.first_refusal = admission.refusal;
      if (admission.refusal) continue;
      geometry = std::move(admission.geometry);
      if (!replayer_.repairer().fit_contents(trial, kRepairSteps)) continue;
      for (int64_t order = 0; order < orders && !runs_.ending; ++order) {
        trial.schedule = order < 2 ? order : order + variant * orders;
        if (run_once(trial) == Status::Finished && !runs_.clean) runs_.clean = trial;
      }
    }
    if (geometry && runs_.clean && !runs_.ending) try_extremes(*runs_.clean, *geometry);
    if (runs_.ending == Status::TimedOut) return nullptr;
    if (runs_.ending == Status::Faulted) return &result_.faulty;
    if (runs_.hung) ++result_.hung;
    if (runs_.ending || runs_.hung) return &result_.cut_short;
    return runs_.clean ? judge_ensures(arguments) : geometry ? &result_.unfilled : &result_.refused;
  }

  Status run_once(const Trial& trial) {
    interpreter::Launch filled = counterexample::launch_of(kernel_, trial);
    const interpreter::Options options{.max_steps = plan_.max_steps,
                                       .deadline = plan_.deadline,
                                       .only = plan_.only,
                                       .describe = false,
                                       .schedule = trial.schedule};
    programs::Outcome outcome = sequence_ != nullptr ? sequence_->run(filled, options)
                                                     : programs::Outcome{interpreter_.run(filled, options), &kernel_};
    interpreter::Result& result = outcome.result;
    const Status status = result.status;
    if (status == Status::Refused) return status;
    if (status != Status::TimedOut) ++result_.runs;
    runs_.most_steps = std::max(runs_.most_steps, result.steps);
    if (result.fault)
      record({{trial, std::nullopt, std::move(*result.fault), result.steps}, outcome.kernel, outcome.launch});
    if (!result_.first_hang) result_.first_hang = result.hang;
    runs_.hung = runs_.hung || status == Status::Hung;
    if (status != Status::Finished && status != Status::Hung) runs_.ending = status;
    return status;
  }

  // A high element stands among zeros, and a low one among ones.
  void try_extremes(const Trial& clean, const interpreter::Geometry& geometry) {
    Integer largest = 2;
    for (const ir::SymbolId id : features_.integers) {
      largest = std::max(largest, counterexample::argument(kernel_, clean, id));
    }
    for (const counterexample::Extreme& extreme : sweeps_.choose(features_.steering, geometry, runs_.most_steps)) {
      const ir::Type type = kernel_.symbols[extreme.buffer].type;
      const interpreter::Bits others = interpreter::from_integer(type, extreme.high ? 0 : 1);
      for (const interpreter::Bits value : extreme_values(type, extreme.high, largest)) {
        if (run_once(extreme.placed_in(clean, others, value)) != Status::Refused) break;
      }
      if (runs_.ending) return;
    }
  }

  // For a launch with no other fault. Sizes rise, so the first launch that breaks a clause is kept.
  int64_t* judge_ensures(const Trial& arguments) {
    using Kind = ensures_bounded::Verdict::Kind;
    if (kernel_.postconditions.empty() || !(plan_.only.empty() || plan_.only.contains(Property::Ensures))) {
      return &result_.clean;
    }
    std::set<ir::SymbolId> fixed;
    for (const auto& entry : plan_.floats) fixed.insert(entry.first);
    const ensures_bounded::Verdict verdict = ensures_bounded::check(
        kernel_, features_, arguments, fixed, {plan_.max_steps, plan_.deadline}, sweeps_, sequence_);
    if (verdict.example) {
      const ir::Span& place = verdict.example->fault.span;
      ++false_clauses_.try_emplace({place.line, place.column}, Finding{*verdict.example, 0, &kernel_})
            .first->second.launches;
      return &result_.faulty;
    }
    if (result_.ensures_shortfall.empty()) result_.ensures_shortfall = verdict.reason;
    ++(verdict.kind == Kind::AllContents ? result_.ensured_for_all
       : verdict.kind == Kind::Sampled   ? result_.ensured_for_samples
                                         : result_.ensures_unchecked);
    return &result_.clean;
  }

  Integer magnitude(const Trial& trial) const {
    Integer sum = 0;
    for (const ir::SymbolId id : features_.integers) sum += abs(counterexample::argument(kernel_, trial, id));
    return sum;
  }

  void record(Cause seen) {
    Sighting& sighting = seen.smallest;
    const auto known = std::ranges::find_if(causes_, [&](const Cause& cause) {
      return cause.kernel == seen.kernel && cause.step == seen.step &&
             counterexample::same_cause(*seen.kernel, cause.smallest.fault, sighting.fault);
    });
    if (known == causes_.end()) {
      causes_.push_back(std::move(seen));
      return;
    }
    ++known->launches;
    if (magnitude(sighting.trial) < magnitude(known->smallest.trial)) known->smallest = std::move(sighting);
  }

  const ir::Kernel& kernel_;
  const programs::Sequence* sequence_;
  const Plan& plan_;
  counterexample::Features features_;
  interpreter::Interpreter interpreter_;
  counterexample::Replayer replayer_;
  counterexample::ExtremeSweeps sweeps_;
  Runs runs_;
  std::vector<Cause> causes_;
  std::map<std::pair<int, int>, Finding> false_clauses_;  // by line and column
  Exploration result_;
};

}  // namespace

Integer Plan::launches() const {
  Integer in_ranges = 1, at_edges = edges.size();
  for (const auto& [id, intervals] : ranges) {
    Integer values = 0;
    for (const Interval& interval : intervals) values += interval.last - interval.first + 1;
    in_ranges *= values;
    if (!edges.empty() && !edges.front().contains(id)) at_edges *= values;
  }
  return in_ranges + at_edges;
}

Exploration explore(const ir::Kernel& kernel, const Plan& plan, const Progress& progress) {
  return Explorer(kernel, counterexample::Features(kernel), plan).run(progress);
}

Exploration explore(const program::Program& program, const Plan& plan, const Progress& progress) {
  const programs::Sequence sequence(program);
  return Explorer(program.frame, counterexample::features_of(program), plan, &sequence).run(progress);
}

}  // namespace kv::explore
