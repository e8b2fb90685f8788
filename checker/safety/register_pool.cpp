#include "checker/safety/register_pool.hpp"

#include <algorithm>

#include "checker/ir/held_arrays.hpp"
#include "checker/logic/traversal.hpp"

namespace kv::checker {
namespace {

// The `barrier` obligations show that a warpgroup runs the statement as a whole, so its first thread stands for it.
Formula in_warpgroup(const Model& model, Formula guard, int64_t group) {
  logic::Substitution place;
  Term rest = model.store->constant(group * ir::kWarpgroupSize);
  for (size_t axis = 0; axis < 3; ++axis) {
    place.bind(model.self.thread[axis], remainder(rest, model.block_size[axis]));
    rest = quotient(rest, model.block_size[axis]);
  }
  return place(guard);
}

// In memory, the array would be loaded after the fence and stored before the wait.
void require_settled_indices(Model& model) {
  if (!model.is_pipelined) return;
  for (const auto& [stmt, array] : ir::held_arrays(*model.kernel).varying) {
    model.obligations.push_back(
        {.property = Property::Race,
         .span = stmt->span,
         .symbol = array,
         .claim = "`" + model.kernel->symbols[array].name + "` stays in registers, as `wgmma` needs: each of its " +
                  "indices must be made of integer constants and of the counters of unrolled loops with constant "
                  "bounds, which are not tested for equality with a value that varies",
         .goal = model.store->truth(true),
         .facts = model.store->truth(true)});
  }
}

}  // namespace

void require_registers(Model& model) {
  require_settled_indices(model);
  const int64_t at_launch = model.kernel->registers;
  if (at_launch == 0) return;
  logic::Store& store = *model.store;
  const std::vector<const ir::Stmt*> statements = statements_of(*model.kernel);
  const auto count_of = [&](const Event& event) {
    const ir::Stmt& stmt = *statements[event.key.statement];
    return stmt.kind == ir::StmtKind::SetRegisters ? stmt.count : 0;
  };
  const auto require = [&](const Event& event, Property property, Formula claim, const char* text) {
    model.obligations.push_back({.property = property,
                                 .span = event.span,
                                 .claim = text,
                                 .goal = model.domain && !claim,
                                 .facts = store.truth(true),
                                 .statement = event.key.statement});
  };
  const auto first = std::ranges::find_if(model.events, count_of);
  if (first == model.events.end()) return;
  const Term threads = model.thread_count();
  const bool is_fit = threads.is_constant() && threads->constant % ir::kWarpgroupSize == 0 && threads->constant > 0 &&
                      threads->constant * at_launch <= ir::kRegistersInABlock;
  require(*first, Property::Launch, store.truth(is_fit),
          "the block is a constant number of warpgroups, whose registers fit");
  if (!is_fit) return;

  // From the first event on that may wait for more registers, or for a ring, a barrier may wait for them too.
  std::set<int> waits;
  for (const Signal& signal : model.signals) {
    if (signal.is_wait()) waits.insert(signal.event);
  }
  const int64_t groups = threads->constant.get_si() / ir::kWarpgroupSize;
  Formula may_be_held = store.truth(false), has_set = store.truth(false);
  bool has_waits = false;
  Term added = store.constant(0);
  for (int index = 0; index < std::ssize(model.events); ++index) {
    const Event& event = model.events[index];
    const int64_t count = count_of(event);
    has_waits = has_waits || count > at_launch || waits.contains(index);
    if (waits.contains(index) || (has_waits && event.kind == EventKind::Barrier))
      may_be_held = may_be_held || event.guard;
    if (count == 0) continue;
    require(event, Property::Barrier, !(event.guard && has_set), "a warpgroup sets its registers once");
    has_set = has_set || event.guard;
    if (count < at_launch)
      require(event, Property::Termination, !(event.guard && may_be_held),
              "a warpgroup gives up registers before it waits for anything");
    for (int64_t group = 0; group < groups; ++group)
      added =
          added + choice(in_warpgroup(model, event.guard, group), store.constant(count - at_launch), store.constant(0));
  }
  require(*first, Property::Termination, nonnegative(-added),
          "the warpgroups ask for no more registers than the others give up");
}

}  // namespace kv::checker
