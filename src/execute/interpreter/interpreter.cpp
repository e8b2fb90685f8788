#include "execute/interpreter/interpreter.hpp"

#include <stdexcept>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

// Of the faults in an admission, only a view that overlaps itself leaves a launch that can run.
bool can_pass_over(const Fault& fault) { return fault.property == Property::Race; }

}  // namespace

Interpreter::Interpreter(const ir::Kernel& kernel) : kernel_(&kernel), code_(std::make_shared<Code>(kernel)) {}

Result Interpreter::run(Launch& launch, const Options& options) const {
  Admission admission =
      admit(*kernel_, launch, {.check_contents = options.check_contents, .max_steps = options.max_steps});
  const int64_t steps = admission.steps;
  if (admission.refusal) return {.status = Status::Refused, .refusal = std::move(admission.refusal), .steps = steps};
  if (admission.out_of_steps) return {.status = Status::OutOfSteps, .steps = steps};
  if (admission.fault) {
    if (options.only.empty() || options.only.contains(admission.fault->property)) {
      return {.status = Status::Faulted, .fault = std::move(admission.fault), .steps = steps};
    }
    if (!can_pass_over(*admission.fault)) return {.status = Status::Abandoned, .steps = steps};
  }

  Result result;
  std::vector<Watch> involved;
  {
    Machine machine(*kernel_, *code_, launch, admission.geometry, options, steps);
    result = machine.run();
    involved = machine.involved();
  }
  if (result.status != Status::Faulted || !options.describe || involved.empty()) return result;

  // Now that the threads are known, the same run again collects their histories.
  Options again = options;
  again.deadline.reset();
  result = Machine(*kernel_, *code_, launch, admission.geometry, again, steps, std::move(involved)).run();
  if (result.status != Status::Faulted) throw std::logic_error("a fault did not repeat");
  return result;
}

}  // namespace kv::interpreter
