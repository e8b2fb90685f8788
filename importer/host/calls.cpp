// Chooses which calls to follow, and allows for all that the others may do.
#include "importer/host/executor.hpp"
#include "importer/host/sequencing.hpp"

namespace kv::importer::host {
namespace {

constexpr size_t kDeepestCall = 48;

}  // namespace

// Gives a Return, a Throw, both or neither.
Executor::Edges Executor::call(Frame& frame, llvm::CallBase& site, State state) {
  bool is_caught = frame.is_caught;
  if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&site)) {
    const Survey::Handler handler = survey_.handler(*invoke->getUnwindDest());
    is_caught = is_caught || handler.may_launch || (handler.may_return && active_.size() > 1) ||
                survey_.takes_addresses(*active_.front());
  }
  is_caught = is_caught && !site.doesNotThrow();

  calls_.push_back(site.getDebugLoc().get());
  forget_unsequenced(frame, site, state);
  Edges returns, throws, ends;
  const auto run = [&](llvm::Function* callee, State before) {
    for (Edge& end : call_target(frame, site, callee, std::move(before), is_caught)) {
      if (site.arg_size() == 1) forget_unsequenced(frame, site, end.state);  // what a destructor wrote
      settle(end.state);
      (end.kind == Edge::Kind::Return ? returns : throws).push_back(std::move(end));
    }
  };
  if (site.getCalledFunction() || site.isInlineAsm()) {
    run(site.getCalledFunction(), std::move(state));
  } else {
    const std::function<void(const Value&, const State&)> choose = [&](const Value& target, const State& before) {
      if (const auto* chosen = target.as<Choice>()) {
        if (const auto then = narrowed(before, chosen->condition)) choose(*chosen->then, *then);
        if (const auto other = narrowed(before, algebra_.negation(chosen->condition)))
          choose(*chosen->otherwise, *other);
        return;
      }
      const Pointer pointer = values_.pointer(target);
      auto* callee = llvm::dyn_cast_or_null<llvm::Function>(values_.object(pointer.object).global);
      const bool fits = callee && pointer.offset->equals(0) && callee->getFunctionType() == site.getFunctionType();
      if (!fits) values_.lose({pointer});
      run(fits ? callee : nullptr, before);
    };
    choose(value_of(frame, site.getCalledOperand()), state);
  }
  if (!returns.empty()) ends.push_back(merged(std::move(returns)));
  if (!throws.empty()) ends.push_back(merged(std::move(throws)));
  calls_.pop_back();
  return ends;
}

Executor::Edges Executor::call_target(Frame& frame, llvm::CallBase& site, llvm::Function* callee, State state,
                                      bool is_caught) {
  std::vector<Value> arguments;
  for (llvm::Value* argument : site.args()) arguments.push_back(value_of(frame, argument));
  Cells any_of_them;
  for (const unsigned i : unsequenced(site).operands)
    any_of_them.push_back({8 * std::ssize(any_of_them), 8, arguments[i]});
  for (const unsigned i : unsequenced(site).operands)
    arguments[i] = values_.standing_for(Values::bundle(any_of_them), 8, {"in_any_order"});
  std::optional<Value> result = callee ? known_call(frame, site, *callee, arguments, state) : std::nullopt;
  if (!result && callee && should_follow(*callee, site, state, arguments)) {
    return run_function(*callee, std::move(state), arguments, is_caught);
  }
  if (!result) result = opaque_call(frame, site, callee, arguments, state);
  Edges ends;
  if (is_caught) {
    const Term throws = algebra_.terms().unknown("throws", ir::Type::Bool, false);
    ends.push_back({.kind = Edge::Kind::Throw, .state = state});
    ends[0].state.path.push_back(throws);
    state.path.push_back(algebra_.negation(throws));
  }
  settle(state);
  if (!site.doesNotReturn())
    ends.push_back({.kind = Edge::Kind::Return, .state = std::move(state), .values = {*result}});
  return ends;
}

const Unsequenced& Executor::unsequenced(llvm::Instruction& operation) {
  const auto [entry, is_new] = unsequenced_.try_emplace(&operation);
  if (is_new) entry->second = unsequenced_at(operation, survey_);
  return entry->second;
}

void Executor::forget_unsequenced(Frame& frame, llvm::Instruction& operation, State& state) {
  const std::vector<llvm::Value*>& written = unsequenced(operation).written;
  for (llvm::Value* pointer : written) memory_.scramble(state, value_of(frame, pointer), lifted::Basis::Computed);
  if (!written.empty()) memory_.forget_exposed(state);
}

bool Executor::should_follow(llvm::Function& callee, const llvm::CallBase& site, const State& state,
                             const std::vector<Value>& arguments) {
  if (survey_.stub(&callee)) return true;
  if (callee.isDeclaration() || callee.isInterposable() || callee.isVarArg() || is_tired() ||
      active_.size() >= kDeepestCall || llvm::is_contained(active_, &callee)) {
    return false;
  }
  const auto holds_launcher = [&](const Value& argument) {
    return memory_.reaches(state, argument,
                           [&](const Object& object) { return survey_.leads_to_launch(object.global); });
  };
  const bool is_worthwhile = survey_.leads_to_launch(&callee) ||
                             (!site.doesNotReturn() &&
                              (survey_.is_cheap(callee) || survey_.hands_out_pointers(callee) || makes_maps(callee))) ||
                             std::ranges::any_of(arguments, holds_launcher);
  return is_worthwhile && survey_.body(callee).is_reducible;
}

Value Executor::opaque_call(Frame& frame, llvm::CallBase& site, llvm::Function* callee,
                            const std::vector<Value>& arguments, State& state) {
  note_unfollowed_frees(callee, arguments, state);
  if (callee) {
    values_.lose(*callee);
    for (llvm::GlobalVariable* written : survey_.sheltered_written_by(*callee))
      memory_.scramble(state, {values_.global(*written)});
  }
  lifted::Basis basis = lifted::Basis::Called;
  if (callee && reads_text(survey_.name(*callee))) basis = lifted::Basis::Given;
  if (site.isInlineAsm() || only_computes(callee) || (callee && survey_.is_own(*callee)))
    basis = lifted::Basis::Computed;
  Value result = values_.result(result_name(frame, site, callee, arguments), true, basis);
  if (callee && callee->getName() == "realloc") values_.object(values_.pointer(result).object).is_hosts = true;
  note_unfollowed_call(site, callee, arguments, state);
  pass_pointers(site, callee, arguments, *result.as<Bytes>(), state);
  pass_numbers(site, callee, arguments, *result.as<Bytes>(), state);
  for (const Value& argument : arguments) values_.lose(argument);
  if (!site.onlyReadsMemory() || site.isInlineAsm()) memory_.forget_exposed(state);
  return result;
}

// That of the variable that takes it, or else such as `x_size_0`.
Variable Executor::result_name(Frame& frame, llvm::CallBase& site, llvm::Function* callee,
                               const std::vector<Value>& arguments) {
  const auto stored = frame.body.variables.find(&site);
  if (stored != frame.body.variables.end()) return stored->second;
  if (!callee) return {"result"};
  const FunctionName& function = survey_.name(*callee);
  std::string name = function.base;
  const auto* owner = arguments.empty() || function.scope.empty() ? nullptr : arguments[0].as<Pointer>();
  if (owner) name = values_.object(owner->object).variable.name + "_" + name;
  for (const Value& argument : arguments) {
    const auto* number = argument.as<Number>();
    if (number && number->term->is_constant()) name += "_" + number->term->value.get_str();
  }
  return {name};
}

}  // namespace kv::importer::host
