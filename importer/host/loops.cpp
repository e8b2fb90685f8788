// A short loop is unrolled. Any other runs once, on values that stand for those of every iteration.
#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

constexpr int kMostTrips = 12, kMostWidenings = 16;

bool is_same_value(const Value& a, const Value& b) {
  const auto *first = a.as<Choice>(), *second = b.as<Choice>();
  if (!first || !second) return a == b;
  return first->condition == second->condition && *first->then == *second->then &&
         *first->otherwise == *second->otherwise;
}

bool is_in_same_object(const Value& a, const Value& b) {
  return a.as<Pointer>() && b.as<Pointer>() && a.as<Pointer>()->object == b.as<Pointer>()->object;
}

// Whether it counts to a small constant and stores integers, with no call: the way to fill a table of sizes.
bool fills_table(const llvm::Loop& loop) {
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getHeader()->getTerminator());
  const auto* test =
      branch && branch->isConditional() ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
  const auto* limit = test ? llvm::dyn_cast<llvm::ConstantInt>(test->getOperand(1)) : nullptr;
  if (!limit || limit->getValue().ugt(Memory::kLongestTable) || !loop.isInnermost()) return false;
  bool stores = false;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const llvm::Instruction& instruction : *block) {
      if (llvm::isa<llvm::CallBase>(instruction)) return false;
      stores =
          stores || (llvm::isa<llvm::StoreInst>(instruction) && instruction.getOperand(0)->getType()->isIntegerTy());
    }
  }
  return stores;
}

// Whether the loop is left unless the counter is below something, so that adding 1 does not wrap.
bool is_tested_below(const llvm::Loop& loop, llvm::PHINode& phi) {
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getHeader()->getTerminator());
  const auto* test =
      branch && branch->isConditional() ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
  return test && test->getPredicate() == llvm::CmpInst::ICMP_ULT && test->getOperand(0) == &phi &&
         !loop.contains(branch->getSuccessor(1));
}

}  // namespace

Executor::Edges Executor::run_loop(Frame& frame, const llvm::Loop& loop, const Edge& entry) {
  if (!long_loops_.contains(&loop)) {
    const size_t earlier = sightings_.size();
    if (std::optional<Edges> exits = unrolled(frame, loop, entry)) return std::move(*exits);
    sightings_.resize(earlier);
    long_loops_.insert(&loop);
  }
  return generalised(frame, loop, entry);
}

std::optional<Executor::Edge> Executor::take_back_edge(Edges& edges, const llvm::Loop& loop) {
  Edges back, others;
  for (Edge& edge : edges) (edge.to == loop.getHeader() ? back : others).push_back(std::move(edge));
  edges = std::move(others);
  if (back.empty()) return {};
  return merged(std::move(back));
}

std::optional<Executor::Edges> Executor::unrolled(Frame& frame, const llvm::Loop& loop, Edge entry) {
  constexpr int kMostSteps = 30'000;
  const int first_step = steps_;
  Edges exits;
  const int64_t most_trips = fills_table(loop) ? Memory::kLongestTable : kMostTrips;
  for (int trip = 0; trip <= most_trips && !is_tired() && steps_ - first_step < kMostSteps; ++trip) {
    Edges edges = run_region(frame, &loop, std::move(entry));
    std::optional<Edge> back = take_back_edge(edges, loop);
    for (Edge& edge : edges) {
      if (back && edge.from == loop.getHeader()) return {};  // the test is not decided
      exits.push_back(std::move(edge));
    }
    if (!back) return exits;
    entry = std::move(*back);
  }
  return {};
}

Executor::Edges Executor::generalised(Frame& frame, const llvm::Loop& loop, const Edge& entry) {
  std::vector<Carried> carried;
  for (llvm::PHINode& phi : loop.getHeader()->phis()) {
    carried.push_back({.phi = &phi,
                       .index = static_cast<int>(carried.size()),
                       .change = phi.getType()->isPointerTy() ? Carried::Change::None : Carried::Change::Any,
                       .origin = values_.origins().fresh()});
  }
  const int older_objects = values_.object_count();
  const size_t earlier = sightings_.size();
  Edge first = entry;
  bool changes_exposed = false;
  for (int round = 0; round < kMostWidenings; ++round) {
    const Edge start = any_iteration(frame, loop, first, carried);
    const int exposed = memory_.exposed_among(older_objects);
    Edges edges = run_region(frame, &loop, start);
    const std::optional<Edge> end = take_back_edge(edges, loop);
    if (!end) return edges;
    bool is_stable = !widen(carried, start, *end, older_objects) && exposed == memory_.exposed_among(older_objects);
    if (end->state.epoch != start.state.epoch && !std::exchange(changes_exposed, true)) is_stable = false;
    if (is_stable) return edges;
    if (changes_exposed) memory_.forget_exposed(first.state);
    sightings_.resize(earlier);
  }
  throw Abandoned{};
}

Value Executor::carried_value(const Carried& carried, const Edge& edge) {
  if (carried.phi) return edge.values[carried.index];
  return Values::bundle(values_.slice(*memory_.contents(edge.state, carried.index), carried.offset, carried.size));
}

Executor::Edge Executor::any_iteration(Frame& frame, const llvm::Loop& loop, const Edge& entry,
                                       const std::vector<Carried>& carried) {
  Edge start = entry;
  const Term is_swapped = algebra_.terms().unknown("is_swapped", ir::Type::Bool, false);
  for (const Carried& each : carried) {
    if (!each.phi && values_.object(each.index).is_exposed) continue;
    const Value first = carried_value(each, entry);
    const Variable variable =
        each.phi ? frame.body.variable(*each.phi) : values_.object(each.index).variable.member_at(each.offset);
    Value now = first;
    if (each.change == Carried::Change::Swap) {
      now = values_.choice(is_swapped, carried_value(carried[each.partner], entry), first);
    } else if (each.change == Carried::Change::Offset && first.as<Pointer>()) {
      const Term steps = algebra_.terms().unknown(variable.name + "_steps", ir::Type::I64, false);
      now = advanced(first, algebra_.arithmetic(ir::Op::Multiply, steps, algebra_.number(each.step)));
    } else if (each.change != Carried::Change::None) {
      now = values_.unknown(variable, false, each.origin);
      values_.draw(values_.origins().every_part(each.origin), first, each.size);
      values_.lose(first);
      if (each.phi) bound_counter(frame, loop, *each.phi, first, now, start.state);
    }
    if (each.phi) {
      start.values[each.index] = now;
    } else {
      start.state.written[each.index] = std::make_shared<const Cells>(
          values_.spliced(*memory_.contents(start.state, each.index), {each.offset, each.size, now}));
    }
  }
  settle(entry.state);
  return start;
}

// Whether `start` failed to cover `end`.
bool Executor::widen(std::vector<Carried>& carried, const Edge& start, const Edge& end, int older_objects) {
  using Change = Carried::Change;
  for (const auto& entry : end.state.written) {
    const int object = entry.first;
    const std::shared_ptr<const Cells> before = memory_.contents(start.state, object);
    const Object& written = values_.object(object);
    const int owner = written.owner != 0 ? written.owner : object;
    if ((owner >= older_objects && !values_.object(owner).global) || written.is_exposed || before == entry.second)
      continue;
    memory_.for_each_run(*before, *entry.second, [&](const Cell& old, const Value& now) {
      const auto holds_run = [&](const Carried& each) {
        return !each.phi && each.index == object && each.offset <= old.offset &&
               old.offset + old.size <= each.offset + each.size;
      };
      if (is_same_value(old.value, now) || std::ranges::any_of(carried, holds_run)) return;
      carried.push_back({.index = object, .offset = old.offset, .size = old.size, .origin = values_.origins().fresh()});
    });
  }
  bool has_widened = false;
  for (Carried& each : carried) {
    if (!each.phi && values_.object(each.index).is_exposed) continue;
    const Value before = carried_value(each, start), after = carried_value(each, end);
    const auto is_partner = [&](const Carried& other) {
      return is_same_value(after, carried_value(other, start)) && is_same_value(before, carried_value(other, end));
    };
    Change needed = Change::Any;
    if (each.change == Change::Swap) {
      if (carried[each.partner].change == Change::Swap && is_partner(carried[each.partner])) needed = Change::Swap;
    } else if (each.change != Change::Any && is_in_same_object(before, after)) {
      const Congruence moved =
          congruence(algebra_.arithmetic(ir::Op::Subtract, after.as<Pointer>()->offset, before.as<Pointer>()->offset));
      const Integer step = gcd(each.step, gcd(moved.step, moved.residue));
      has_widened |= std::exchange(each.step, step) != step;
      needed = step == 0 ? Change::None : Change::Offset;
    } else if (each.change == Change::None && is_same_value(before, after)) {
      needed = Change::None;
    } else if (each.change == Change::None && before.as<Pointer>()) {
      const auto partner = std::ranges::find_if(carried, is_partner);
      each.partner = partner - carried.begin();
      if (partner != carried.end()) needed = Change::Swap;
    }
    if (needed == Change::Any) {
      values_.draw(values_.origins().every_part(each.origin), after, each.size);
      values_.lose(after);
    }
    has_widened |= std::exchange(each.change, needed) != needed;
  }
  settle(end.state);
  return has_widened;
}

// A counter that only grows, or only shrinks, stays on one side of its first value and in step with it.
void Executor::bound_counter(Frame& frame, const llvm::Loop& loop, llvm::PHINode& phi, const Value& first,
                             const Value& now, State& state) {
  llvm::BasicBlock* latch = loop.getLoopLatch();
  if (!latch || !phi.getType()->isIntegerTy() || !is_machine_width(phi.getType()->getIntegerBitWidth())) return;
  auto* next = llvm::dyn_cast<llvm::BinaryOperator>(phi.getIncomingValueForBlock(latch));
  if (!next || next->getOperand(0) != &phi || !loop.isLoopInvariant(next->getOperand(1))) return;
  const bool adds = next->getOpcode() == llvm::Instruction::Add;
  if (!adds && next->getOpcode() != llvm::Instruction::Sub) return;
  const bool is_signed = next->hasNoSignedWrap();
  Term step = integer(frame, next->getOperand(1), true);
  if (!is_signed && !(adds && step->equals(1) && is_tested_below(loop, phi))) return;
  const Term zero = algebra_.number(0);
  if (!adds) step = algebra_.arithmetic(ir::Op::Subtract, zero, step);

  const unsigned bits = phi.getType()->getIntegerBitWidth();
  const Term from = algebra_.wrap(values_.integer(first, bits), integer_type(bits, is_signed));
  const Term counter = algebra_.wrap(values_.integer(now, bits), integer_type(bits, is_signed));
  std::vector<Term> facts{
      algebra_.either(algebra_.compare(ir::Op::Less, step, zero), algebra_.compare(ir::Op::LessEqual, from, counter)),
      algebra_.either(algebra_.compare(ir::Op::Less, zero, step), algebra_.compare(ir::Op::LessEqual, counter, from))};
  if (step->is_constant() && step->value != 0) {
    const Term distance = algebra_.arithmetic(ir::Op::Subtract, counter, from);
    const Term rest = algebra_.arithmetic(ir::Op::Remainder, distance, algebra_.number(abs(step->value)));
    facts.push_back(algebra_.compare(ir::Op::Equal, rest, zero));
  }
  std::ranges::copy_if(facts, std::back_inserter(state.path), [](Term fact) { return !fact->is_constant(); });
}

}  // namespace kv::importer::host
