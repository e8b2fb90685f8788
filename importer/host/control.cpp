// Runs functions and their blocks, in an order in which all paths to a block come before it.
#include <llvm/IR/CFG.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

// Instructions. After these, calls are no longer followed nor loops unrolled.
constexpr int kStepsOfRoot = 200'000, kStepsOfModule = 1'000'000;
// After these, a function is given up.
constexpr int kMostStepsOfRoot = 300'000;

}  // namespace

bool Executor::is_tired() const { return steps_ - first_step_of_root_ > kStepsOfRoot || steps_ > kStepsOfModule; }

void Executor::run_from(llvm::Function& root) {
  first_step_of_root_ = steps_;
  long_loops_.clear();
  const Body& body = survey_.body(root);
  std::vector<Value> arguments;
  for (llvm::Argument& argument : root.args()) {
    Variable variable = body.variable(argument);
    const int origin = parameter_origin(root, argument.getArgNo());
    int eightbyte = 0;  // of a struct that is passed in registers
    if (!argument.getName().split(".coerce").second.getAsInteger(10, eightbyte) && eightbyte > 0) {
      const int source = values_.unknown(variable, true, origin).as<Bytes>()->source;
      arguments.push_back({Bytes{source, int64_t{8} * eightbyte}});
    } else if (argument.getType()->isPointerTy() && !argument.getName().contains(".coerce")) {
      const Pointer given = values_.new_object(Object::Kind::Foreign, variable.pointee());
      values_.object(given.object).origin = values_.origins().part(origin, 0);
      values_.object(given.object).is_parameter = true;
      arguments.push_back({given});
    } else {
      arguments.push_back(values_.unknown(variable, true, origin));
    }
  }
  const size_t earlier = sightings_.size();
  try {
    for (const Edge& end : run_function(root, {}, arguments, false)) {
      for (const Value& result : end.values) values_.lose(result);
      settle(end.state);
    }
  } catch (const Abandoned&) {
    active_.clear();
    calls_.clear();
    sightings_.resize(earlier);
    note_abandoned(root);
    const size_t first = escapes_.size();
    for (llvm::GlobalValue* named : references_of(root)) expose(*named);
    for (size_t i = first; i < escapes_.size(); ++i) {
      escapes_[i].reason = "`" + survey_.name(root).base + "` launches it, and is too intricate to follow";
    }
  }
}

void Executor::expose(llvm::GlobalValue& global) {
  values_.lose(global);
  settle({});
}

void Executor::settle(const State& state) {
  for (llvm::GlobalValue* global : memory_.expose_lost(state)) {
    auto* function = llvm::dyn_cast<llvm::Function>(global);
    if (function && survey_.leads_to_launch(function)) {
      escapes_.push_back({function, calls_, "its address goes where it cannot be followed"});
    }
  }
}

// Gives a Return, a Throw, both or neither.
Executor::Edges Executor::run_function(llvm::Function& function, State state, const std::vector<Value>& arguments,
                                       bool is_caught) {
  Frame frame{.function = function, .body = survey_.body(function), .is_caught = is_caught};
  entered_.insert(&function);
  if (!frame.body.is_reducible) throw Abandoned{};
  for (llvm::Argument& argument : function.args()) {
    Value value = arguments[argument.getArgNo()];
    if (llvm::Type* copied = argument.getParamByValType()) {
      const int64_t size = size_of(copied);
      const Pointer copy =
          values_.new_object(Object::Kind::Private, frame.body.variable(argument), algebra_.number(size));
      memory_.store(state, {copy}, size, memory_.load(state, value, size));
      frame.locals.push_back(copy.object);
      value = {copy};
    }
    frame.registers[&argument] = value;
  }
  active_.push_back(&function);
  Edges returns, throws, ends;
  for (Edge& edge : run_region(frame, nullptr, {.to = &function.getEntryBlock(), .state = std::move(state)})) {
    for (const int local : frame.locals) edge.state.written.erase(local);
    (edge.kind == Edge::Kind::Return ? returns : throws).push_back(std::move(edge));
  }
  active_.pop_back();
  if (!returns.empty()) ends.push_back(merged(std::move(returns)));
  if (!throws.empty()) ends.push_back(merged(std::move(throws)));
  return ends;
}

// Gives the edges that leave the region, or go back to the loop's header.
Executor::Edges Executor::run_region(Frame& frame, const llvm::Loop* loop, Edge entry) {
  std::map<int, Edges> pending;
  Edges leaving;
  pending[frame.body.order.lookup(entry.to)].push_back(std::move(entry));
  while (!pending.empty()) {
    Edge next = merged(std::move(pending.extract(pending.begin()).mapped()));
    const llvm::Loop* inner = frame.body.loops.getLoopFor(next.to);
    for (Edge& edge : inner != loop ? run_loop(frame, *inner, next) : run_block(frame, std::move(next))) {
      const bool stays = edge.to && (!loop || (loop->contains(edge.to) && edge.to != loop->getHeader()));
      (stays ? pending[frame.body.order.lookup(edge.to)] : leaving).push_back(std::move(edge));
    }
  }
  return leaving;
}

Executor::Edges Executor::run_block(Frame& frame, Edge entry) {
  llvm::BasicBlock& block = *entry.to;
  State& state = entry.state;
  Edges leaving;
  size_t phis = 0;
  for (llvm::Instruction& instruction : block) {
    if (++steps_ - first_step_of_root_ > kMostStepsOfRoot) throw Abandoned{};
    if (llvm::isa<llvm::PHINode>(instruction)) {
      frame.registers[&instruction] = entry.values[phis++];
    } else if (auto* site = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      if (llvm::isa<llvm::CallBrInst>(site) || site->hasFnAttr(llvm::Attribute::ReturnsTwice)) throw Abandoned{};
      auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(site);
      std::optional<State> after;
      for (Edge& end : call(frame, *site, std::move(state))) {
        if (end.kind == Edge::Kind::Return) {
          frame.registers[site] = end.values[0];
          after = std::move(end.state);
        } else {
          leaving.push_back(invoke ? jump(frame, block, *invoke->getUnwindDest(), std::move(end.state))
                                   : std::move(end));
        }
      }
      if (!after) break;
      state = std::move(*after);
      if (invoke) leaving.push_back(jump(frame, block, *invoke->getNormalDest(), state));
    } else if (instruction.isTerminator()) {
      for (Edge& edge : branches(frame, instruction, state)) leaving.push_back(std::move(edge));
      settle(state);
    } else {
      Value result = execute(frame, instruction, state);
      frame.registers[&instruction] = std::move(result);
      calls_.push_back(instruction.getDebugLoc().get());
      settle(state);
      calls_.pop_back();
    }
  }
  return leaving;
}

Executor::Edges Executor::branches(Frame& frame, llvm::Instruction& terminator, const State& state) {
  Edges edges;
  const auto take = [&](Term condition, llvm::BasicBlock* to) {
    if (auto there = narrowed(state, condition)) {
      edges.push_back(jump(frame, *terminator.getParent(), *to, std::move(*there)));
    }
  };
  if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(&terminator)) {
    const Term condition = branch->isConditional() ? integer(frame, branch->getCondition()) : algebra_.truth(true);
    take(condition, branch->getSuccessor(0));
    if (branch->isConditional()) take(algebra_.negation(condition), branch->getSuccessor(1));
  } else if (auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&terminator)) {
    const bool is_read = is_machine_width(choice->getCondition()->getType()->getIntegerBitWidth());
    const Term chosen = is_read ? integer(frame, choice->getCondition(), true) : nullptr;
    // As a chain of tests, whose paths merge without a trace.
    std::optional<State> rest = state;
    for (auto next = choice->case_begin(); rest && next != choice->case_end(); ++next) {
      const Term matches = chosen ? algebra_.compare(ir::Op::Equal, chosen, integer(frame, next->getCaseValue(), true))
                                  : values_.integer(values_.unknown(), 1);
      if (auto there = narrowed(*rest, matches)) {
        edges.push_back(jump(frame, *terminator.getParent(), *next->getCaseSuccessor(), std::move(*there)));
      }
      rest = narrowed(std::move(*rest), algebra_.negation(matches));
    }
    if (rest) edges.push_back(jump(frame, *terminator.getParent(), *choice->getDefaultDest(), std::move(*rest)));
  } else if (auto* end = llvm::dyn_cast<llvm::ReturnInst>(&terminator)) {
    const Value result = end->getReturnValue() ? value_of(frame, end->getReturnValue()) : Value{};
    edges.push_back({.kind = Edge::Kind::Return, .state = state, .values = {result}});
  } else if (llvm::isa<llvm::ResumeInst>(terminator)) {
    if (frame.is_caught) edges.push_back({.kind = Edge::Kind::Throw, .state = state});
  } else if (!llvm::isa<llvm::UnreachableInst>(terminator)) {
    throw Abandoned{};
  }
  return edges;
}

Executor::Edge Executor::jump(Frame& frame, llvm::BasicBlock& from, llvm::BasicBlock& to, State state) {
  Edge edge{.from = &from, .to = &to, .state = std::move(state)};
  for (llvm::PHINode& phi : to.phis()) edge.values.push_back(value_of(frame, phi.getIncomingValueForBlock(&from)));
  return edge;
}

std::optional<State> Executor::narrowed(State state, Term condition) {
  if (condition->equals(0)) return {};
  if (condition->equals(1)) return state;
  const Term opposite = algebra_.negation(condition);
  for (const Term known : state.path) {
    if (known->plain == condition->plain) return state;
    if (known->plain == opposite->plain) return {};
  }
  state.path.push_back(condition);
  return state;
}

// The paths that parted last are joined first, so that their conditions cancel.
Executor::Edge Executor::merged(Edges edges) {
  const auto shared_length = [&](size_t a, size_t b) {
    const std::vector<Term>& path = edges[a].state.path;
    return std::ranges::mismatch(path, edges[b].state.path).in1 - path.begin();
  };
  while (edges.size() > 1) {
    std::pair<size_t, size_t> closest{0, 1};
    // The longest path shares most with its sibling, or with a path that hangs from the same chain.
    const auto longest = std::ranges::max_element(edges, {}, [](const Edge& edge) { return edge.state.path.size(); });
    closest.first = longest - edges.begin();
    closest.second = closest.first == 0 ? 1 : 0;
    for (size_t i = 0; i < edges.size(); ++i) {
      if (i != closest.first && shared_length(closest.first, i) > shared_length(closest.first, closest.second)) {
        closest.second = i;
      }
    }
    Edge &kept = edges[std::min(closest.first, closest.second)],
         &other = edges[std::max(closest.first, closest.second)];
    const Term condition = memory_.merge(kept.state, other.state);
    for (size_t i = 0; i < kept.values.size(); ++i) {
      kept.values[i] = values_.choice(condition, kept.values[i], other.values[i]);
    }
    settle(kept.state);
    edges.erase(edges.begin() + (&other - edges.data()));
  }
  return std::move(edges[0]);
}

}  // namespace kv::importer::host
