#include "execute/programs/sequence.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "execute/interpreter/steering.hpp"
#include "execute/programs/schedule.hpp"

namespace kv::programs {
namespace {

using interpreter::Status;
using ir::Direction;
using ir::SymbolId;

constexpr int64_t kStepsForAByte = 4;  // of memory that is held whole, so that the steps bound it too
constexpr int64_t kStepsForALaunch = 2000;
constexpr int64_t kElementsShown = 8;

// One call of a program. Each method that gives a bool says whether the call goes on.
class Call {
 public:
  Call(const program::Program& program, interpreter::Launch& call, const interpreter::Options& options)
      : program_(program), frame_(program.frame), call_(call), options_(options), outcome_{.kernel = &frame_} {}

  Outcome run(const std::vector<interpreter::Interpreter>& interpreters, size_t launches) && {
    bool goes_on = admit() && allocate();
    for (size_t i = 0; goes_on && i < std::min(launches, program_.launches.size()); ++i) {
      outcome_.launch = i;
      goes_on = make(program_.launches[i], interpreters[program_.launches[i].kernel]);
    }
    if (goes_on) outcome_.launch.reset();
    if (goes_on && launches >= program_.launches.size() && is_covered()) publish();
    outcome_.result.steps = steps_;
    return std::move(outcome_);
  }

 private:
  enum class State { Unwritten, Ready, Overwritten };

  bool stop(Status status) {
    outcome_.result.status = status;
    return false;
  }

  bool spend(const Integer& steps) {
    if (steps > options_.max_steps - steps_) return stop(Status::OutOfSteps);
    steps_ += steps.get_si();
    return true;
  }

  bool fault(interpreter::Fault found) {
    if (!options_.only.empty() && !options_.only.contains(found.property)) {
      return found.property == Property::Ready || found.property == Property::Coverage || stop(Status::Abandoned);
    }
    found.sizes = interpreter::named_sizes(frame_, call_);
    found.replay = interpreter::values_text(found.sizes);
    outcome_.result.fault = std::move(found);
    return stop(Status::Faulted);
  }

  bool breach(const program::Launch& launch, std::vector<std::string> notes) {
    return fault(
        {.property = Property::Launch,
         .message = fmt::format("this launch breaks the contract of `{}`", program_.kernels[launch.kernel].name),
         .span = launch.span,
         .notes = std::move(notes)});
  }

  bool admit() {
    interpreter::Admission admission =
        interpreter::admit(frame_, call_, {.check_contents = options_.check_contents, .max_steps = options_.max_steps});
    steps_ = admission.steps;
    geometry_ = std::move(admission.geometry);
    outcome_.result.refusal = admission.refusal;
    if (admission.refusal) return stop(Status::Refused);
    if (admission.out_of_steps) return stop(Status::OutOfSteps);
    return !admission.fault || fault(std::move(*admission.fault));
  }

  int64_t bytes_of(SymbolId buffer) const {
    return geometry_.buffers.at(buffer).span * bytes(frame_.symbols[buffer].type);
  }

  // Of a buffer that is not `in`.
  uint8_t* base(SymbolId buffer) {
    return plan_.offsets.contains(buffer) ? workspace_.data() + plan_.offsets.at(buffer) : results_.at(buffer).data();
  }

  bool allocate() {
    plan_ = workspace(program_, geometry_);
    if (!spend(Integer(plan_.bytes) * kStepsForAByte)) return false;
    workspace_.resize(plan_.bytes);
    for (const auto& [id, shape] : geometry_.buffers) {
      const ir::Symbol& buffer = frame_.symbols[id];
      states_[id] = buffer.direction == Direction::Out && shape.span > 0 ? State::Unwritten : State::Ready;
      if (buffer.direction == Direction::In || plan_.offsets.contains(id)) continue;
      if (!spend(Integer(bytes_of(id)) * kStepsForAByte)) return false;
      std::vector<uint8_t>& memory = results_[id] = std::vector<uint8_t>(bytes_of(id));
      const auto given = call_.buffers.find(id);
      const int size = bytes(buffer.type);
      for (int64_t offset = 0; given != call_.buffers.end() && offset < shape.span; ++offset) {
        const interpreter::Bits bits = given->second.at(buffer.type, offset);
        std::memcpy(memory.data() + offset * size, &bits, size);
      }
    }
    return true;
  }

  bool share_memory(SymbolId one, SymbolId other) const {
    if (bytes_of(one) == 0 || bytes_of(other) == 0) return false;
    return one == other || (plan_.offsets.contains(one) && plan_.offsets.contains(other) &&
                            plan_.offsets.at(one) == plan_.offsets.at(other));
  }

  bool may_give(const program::Launch& launch, SymbolId parameter) {
    const ir::Kernel& kernel = program_.kernels[launch.kernel];
    const SymbolId given = launch.buffers.at(parameter);
    const auto complain = [&](Property property, const std::string& rest) {
      return fault({.property = property,
                    .message = fmt::format("`{}` gets `{}` as {}", kernel.name, frame_.symbols[given].name, rest),
                    .span = launch.span,
                    .symbol = given});
    };
    const ir::Symbol& taken = kernel.symbols[parameter];
    for (const auto& [id, other] : launch.buffers) {
      if (id == parameter || taken.direction == Direction::In || !share_memory(given, other)) continue;
      return complain(given == other ? Property::Race : Property::Allocated,
                      fmt::format("its result `{}`, in the memory of `{}`", taken.name, kernel.symbols[id].name));
    }
    if (taken.direction == Direction::Out || states_.at(given) == State::Ready) return true;
    return states_.at(given) == State::Unwritten
               ? complain(Property::Ready, fmt::format("its input `{}` before any launch has written it", taken.name))
               : complain(Property::Allocated, fmt::format("its input `{}` after its memory was reused", taken.name));
  }

  interpreter::Contents contents_of(SymbolId buffer) {
    if (frame_.symbols[buffer].direction != Direction::In)
      return {.dense = {base(buffer), base(buffer) + bytes_of(buffer)}};
    const auto given = call_.buffers.find(buffer);
    return given == call_.buffers.end() ? interpreter::Contents() : given->second;
  }

  // The clause that failed, and what it read of earlier results.
  std::vector<std::string> refusal_notes(const program::Launch& launch, const interpreter::Launch& made,
                                         const interpreter::Refusal& refusal) const {
    std::vector<std::string> notes = {refusal.message};
    if (refusal.clause < 0) return notes;
    for (const SymbolId id :
         interpreter::symbols_in(program_.kernels[launch.kernel].preconditions[refusal.clause].condition)) {
      if (!launch.buffers.contains(id)) continue;
      const ir::Symbol& buffer = frame_.symbols[launch.buffers.at(id)];
      if (buffer.direction == Direction::In) continue;
      const int64_t span = geometry_.buffers.at(launch.buffers.at(id)).span;
      std::vector<std::string> values;
      for (int64_t offset = 0; offset < std::min(span, kElementsShown); ++offset) {
        values.push_back(interpreter::value_text(buffer.type, made.buffers.at(id).at(buffer.type, offset)));
      }
      notes.push_back(fmt::format("by then `{}` holds [{}{}]", buffer.name, fmt::join(values, ", "),
                                  span > kElementsShown ? ", ..." : ""));
    }
    return notes;
  }

  // Gives a fault or hang of the kernel the program's sizes, and says which launch it is in.
  template <class Event>
  void locate(const program::Launch& launch, Event& event) const {
    const std::string replay = event.replay.empty() ? "" : (event.sizes.empty() ? ", in " : " with ") + event.replay;
    event.notes.insert(event.notes.begin(),
                       fmt::format("in `{}`, which `{}` launches on line {}{}", program_.kernels[launch.kernel].name,
                                   frame_.name, launch.span.line, replay));
    event.sizes = interpreter::named_sizes(frame_, call_);
    event.replay = interpreter::values_text(event.sizes);
  }

  bool make(const program::Launch& launch, const interpreter::Interpreter& interpreter) {
    Step step = step_of(program_, launch, call_, geometry_, options_.max_steps - steps_);
    if (!step.breach.empty()) return breach(launch, {step.breach});
    if (step.admission.out_of_steps) return stop(Status::OutOfSteps);
    if (!spend(step.admission.steps + kStepsForALaunch)) return false;
    interpreter::Launch made{std::move(step.arguments)};
    for (const auto& [id, given] : launch.buffers) {
      if (!may_give(launch, id)) return false;
      made.buffers[id] = contents_of(given);
    }

    interpreter::Options options = options_;
    options.max_steps -= steps_;
    interpreter::Result result = interpreter.run(made, options);
    steps_ += result.steps;
    if (result.refusal) return breach(launch, refusal_notes(launch, made, *result.refusal));
    if (result.status != Status::Finished) {
      if (result.fault) locate(launch, *result.fault);
      if (result.hang) locate(launch, *result.hang);
      outcome_.result = std::move(result);
      outcome_.kernel = &interpreter.kernel();
      return false;
    }

    for (const auto& [id, given] : launch.buffers) {
      if (interpreter.kernel().symbols[id].direction == Direction::In) continue;
      std::ranges::copy(made.buffers.at(id).dense, base(given));
      for (auto& [other, state] : states_) {
        if (state == State::Ready && share_memory(given, other)) state = State::Overwritten;
      }
      states_.at(given) = State::Ready;
    }
    return true;
  }

  bool is_covered() {
    return std::ranges::all_of(results_, [&](const auto& entry) {
      const ir::Symbol& buffer = frame_.symbols[entry.first];
      return states_.at(entry.first) == State::Ready ||
             fault({.property = Property::Coverage,
                    .message = fmt::format("no launch writes `{}`", buffer.name),
                    .span = buffer.span,
                    .symbol = entry.first});
    });
  }

  void publish() {
    for (auto& [id, contents] : call_.buffers) {
      if (!contents.dense.empty() && results_.contains(id)) contents.dense = std::move(results_.at(id));
    }
  }

  const program::Program& program_;
  const ir::Kernel& frame_;
  interpreter::Launch& call_;
  const interpreter::Options& options_;
  Outcome outcome_;
  int64_t steps_ = 0;
  interpreter::Geometry geometry_;
  Workspace plan_;
  std::vector<uint8_t> workspace_;
  std::map<SymbolId, std::vector<uint8_t>> results_;  // the buffers that are neither `in` nor temporaries
  std::map<SymbolId, State> states_;
};

}  // namespace

Sequence::Sequence(const program::Program& program)
    : program_(&program), interpreters_(program.kernels.begin(), program.kernels.end()) {}

Outcome Sequence::run(interpreter::Launch& call, const interpreter::Options& options, size_t launches) const {
  return Call(*program_, call, options).run(interpreters_, launches);
}

}  // namespace kv::programs
