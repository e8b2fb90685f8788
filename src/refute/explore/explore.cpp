#include "refute/explore/explore.hpp"

#include <algorithm>

#include "refute/bounded/bounded.hpp"
#include "refute/counterexample/contents.hpp"
#include "refute/counterexample/replayer.hpp"

namespace kv::explore {
namespace {

using counterexample::Sighting;
using counterexample::Trial;
using interpreter::Status;

constexpr int64_t kRepairSteps = 20'000'000;

counterexample::Features features_to_search(const ir::Kernel& kernel, const Plan& plan) {
  counterexample::Features features(kernel);
  std::erase_if(features.steering, [&](ir::SymbolId id) { return plan.floats.contains(id); });
  return features;
}

class Explorer {
 public:
  Explorer(const ir::Kernel& kernel, const Plan& plan)
      : kernel_(kernel),
        plan_(plan),
        features_(features_to_search(kernel, plan)),
        interpreter_(kernel),
        replayer_(kernel, features_, {plan.deadline, plan.only}) {
    result_.searched = features_.steering;
    result_.orders_searched = features_.atomics_steer;
  }

  Exploration run(const std::function<void(const interpreter::NamedValues&)>& progress) {
    Trial trial = counterexample::plain_trial(kernel_);
    for (const auto& [id, bits] : plan_.floats) trial.arguments[id] = bits;
    for (const auto& [id, intervals] : plan_.ranges) set(trial, id, intervals.front().first);
    result_.not_reached = plan_.launches();
    do {
      if (progress) progress(interpreter::named_sizes(kernel_, {.arguments = trial.arguments}));
      int64_t* const tally = replayer_.timed_out() ? nullptr : launch(trial);
      if (tally == nullptr) break;
      ++*tally;
      --result_.not_reached;
    } while (advance(trial));

    for (const Cause& cause : causes_) {
      result_.findings.push_back({replayer_.describe(replayer_.shrink_contents(cause.smallest)), cause.launches});
    }
    for (auto& [place, finding] : false_clauses_) result_.findings.push_back(std::move(finding));
    std::ranges::stable_sort(result_.findings, {}, [](const Finding& each) { return each.example.fault.span.line; });
    return std::move(result_);
  }

 private:
  struct Cause {
    Sighting smallest;
    int64_t launches = 0;
  };

  void set(Trial& trial, ir::SymbolId id, const Integer& value) const {
    trial.arguments[id] = interpreter::from_integer(kernel_.symbols[id].type, value);
  }

  // The last argument varies fastest.
  bool advance(Trial& trial) const {
    for (auto range = plan_.ranges.end(); range != plan_.ranges.begin();) {
      const auto& [id, intervals] = *--range;
      const Integer next = counterexample::argument(kernel_, trial, id) + 1;
      const auto holder = std::ranges::find_if(intervals, [&](const Interval& each) { return each.last >= next; });
      set(trial, id, holder == intervals.end() ? intervals.front().first : std::max(next, holder->first));
      if (holder != intervals.end()) return true;
    }
    return false;
  }

  // Gives the tally that the launch belongs to, or null if time ran out.
  int64_t* launch(const Trial& arguments) {
    bool admitted = false, ran = false, cut_short = false;
    const int64_t fillings = features_.steering.empty() ? 1 : plan_.fillings;
    const int64_t orders = features_.atomics_steer ? plan_.orders : 1;
    for (int64_t variant = 0; variant < fillings; ++variant) {
      Trial trial = counterexample::with_contents(kernel_, features_, arguments, variant);
      const interpreter::Admission admission = interpreter::admit(
          kernel_, {.arguments = trial.arguments}, {.check_contents = false, .max_steps = plan_.max_steps});
      if (!result_.first_refusal) result_.first_refusal = admission.refusal;
      admitted = admitted || !admission.refusal;
      if (admission.refusal || !replayer_.repairer().fit_contents(trial, kRepairSteps)) continue;
      interpreter::Launch filled = counterexample::launch_of(kernel_, trial);
      for (int64_t order = 0; order < orders && !cut_short; ++order) {
        trial.schedule = order < 2 ? order : order + variant * orders;
        interpreter::Result result = interpreter_.run(filled, {.max_steps = plan_.max_steps,
                                                               .deadline = plan_.deadline,
                                                               .only = plan_.only,
                                                               .describe = false,
                                                               .schedule = trial.schedule});
        if (result.status == Status::TimedOut) return nullptr;
        ++result_.runs;
        if (result.fault) {
          record({trial, std::nullopt, std::move(*result.fault), result.steps});
          return &result_.faulty;
        }
        ran = ran || result.status == Status::Finished;
        cut_short =
            result.status == Status::OutOfSteps || result.status == Status::Hung || result.status == Status::Abandoned;
      }
      if (cut_short) return &result_.cut_short;
    }
    return ran ? judge_ensures(arguments) : admitted ? &result_.unfilled : &result_.refused;
  }

  // For a launch with no other fault. Sizes rise, so the first launch that breaks a clause is kept.
  int64_t* judge_ensures(const Trial& arguments) {
    using Kind = ensures_bounded::Verdict::Kind;
    if (kernel_.postconditions.empty() || !(plan_.only.empty() || plan_.only.contains(Property::Ensures))) {
      return &result_.clean;
    }
    std::set<ir::SymbolId> fixed;
    for (const auto& entry : plan_.floats) fixed.insert(entry.first);
    const ensures_bounded::Verdict verdict =
        ensures_bounded::check(kernel_, features_, arguments, fixed, {plan_.max_steps, plan_.deadline});
    if (verdict.example) {
      const ir::Span& place = verdict.example->fault.span;
      ++false_clauses_.try_emplace({place.line, place.column}, Finding{*verdict.example}).first->second.launches;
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

  void record(Sighting sighting) {
    const auto known = std::ranges::find_if(causes_, [&](const Cause& cause) {
      return counterexample::same_cause(kernel_, cause.smallest.fault, sighting.fault);
    });
    if (known == causes_.end()) {
      causes_.push_back({std::move(sighting), 1});
      return;
    }
    ++known->launches;
    if (magnitude(sighting.trial) < magnitude(known->smallest.trial)) known->smallest = std::move(sighting);
  }

  const ir::Kernel& kernel_;
  const Plan& plan_;
  counterexample::Features features_;
  interpreter::Interpreter interpreter_;
  counterexample::Replayer replayer_;
  std::vector<Cause> causes_;
  std::map<std::pair<int, int>, Finding> false_clauses_;  // by line and column
  Exploration result_;
};

}  // namespace

Integer Plan::launches() const {
  Integer product = 1;
  for (const auto& entry : ranges) {
    Integer values = 0;
    for (const Interval& interval : entry.second) values += interval.last - interval.first + 1;
    product *= values;
  }
  return product;
}

Exploration explore(const ir::Kernel& kernel, const Plan& plan,
                    const std::function<void(const interpreter::NamedValues&)>& progress) {
  return Explorer(kernel, plan).run(progress);
}

}  // namespace kv::explore
