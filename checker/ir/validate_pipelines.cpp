// Validates mbarriers, named barriers, bulk copies and products.
#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validator.hpp"

namespace kv::ir::validation {

void Validator::pipeline_statement(const Stmt& s) {
  switch (s.kind) {
    case StmtKind::NamedSync:
      form(s, false, 0, 1, {Mode::None, Mode::ArriveOnly});
      need(s.count > 0 && s.count <= kMaxThreads && s.count % kWarpSize == 0, "a barrier counts whole warps");
      return typed(s.values[0], Type::I32, Context::Code);
    case StmtKind::BulkCopy: return bulk_copy(s);
    case StmtKind::ProxyFence: form(s, false, 0, 0, {Mode::None, Mode::SharedOnly}); return need_target(90);
    case StmtKind::Wgmma: return wgmma(s);
    case StmtKind::WgmmaFence: form(s, false, 0, 0); return need_warpgroups();
    case StmtKind::SetRegisters:
      form(s, false, 0, 0);
      need(is_register_count(s.count) && loops_ == 0, "`setmaxnreg` has a bad count, or stands in a loop");
      sets_registers_ = true;
      return need_warpgroups();
    default: return mbarrier(s);
  }
}

void Validator::mbarrier(const Stmt& s) {
  if (s.kind == StmtKind::Arrive) {
    const bool is_remote = s.values.size() == 3;
    form(s, s.target && !is_remote, 1, is_remote ? 3 : 2);
    need(!s.target || (local_scalar(*s.target) == Type::U64 && s.values[0].op == Op::Constant && s.values[0].value > 0),
         "only an arrival gives a token, which is a u64");
  } else {
    form(s, false, 1, s.mode == Mode::Invalidate ? 0 : 1,
         {Mode::None, s.kind == StmtKind::Await ? Mode::Token : Mode::Invalidate});
  }
  place(s.sources[0], Sort::Barrier);
  const Type type = s.kind != StmtKind::Await ? Type::I32 : s.mode == Mode::Token ? Type::U64 : Type::U32;
  for (const Expr& value : s.values) typed(value, type, Context::Code);
}

void Validator::bulk_copy(const Stmt& s) {
  const size_t sizes = s.target && s.target->box ? 0 : 1, masks = s.mode == Mode::Multicast ? 1 : 0;
  form(s, true, fills_slot(s) ? 2 : 1, sizes + masks, {Mode::None, fills_slot(s) ? Mode::Multicast : Mode::None});
  written(*s.target, Sort::MayHaveBox);
  place(s.sources[0], Sort::MayHaveBox);
  if (fills_slot(s)) place(s.sources[1], Sort::Barrier);
  for (size_t i = 0; i < s.values.size(); ++i) typed(s.values[i], i < sizes ? Type::I32 : Type::U32, Context::Code);
  const char* problem = bulk_copy_problem(kernel_, s);
  need(problem == nullptr, problem);
  need_target(90);
}

void Validator::wgmma(const Stmt& s) {
  form(s, true, 2, 1);
  typed(s.values[0], Type::Bool, Context::Code);
  registers(*s.target);
  if (!s.sources[0].box) registers(s.sources[0]);
  for (const Place& operand : s.sources) {
    if (operand.box) place(operand, Sort::MayHaveBox);
  }
  need(s.sources[1].box.has_value(), "an operand of `wgmma` is no tile of a slot");
  const char* problem = wgmma_problem(kernel_, s);
  need(problem == nullptr, problem);
  // Products in flight may share their sums only if these are the same registers, in the same shape.
  const auto use = [&](const Place& part, std::pair<int, int> shape) {
    need(product_uses_.emplace(part.symbol, shape).first->second == shape, "`wgmma` uses one array in two shapes");
  };
  use(*s.target, {s.target->width, bytes(symbol(s.sources[1].symbol).type)});
  if (!s.sources[0].box) use(s.sources[0], {});
  need_warpgroups();
}

// What an mbarrier completes may come at any time, even from another block, so its slots last as long as the block.
void Validator::pipeline() {
  need(!is_cooperative(kernel_), "a kernel with a barrier of the grid has a cluster, a named barrier or a pipeline");
  std::set<SymbolId> lasting;
  std::map<SymbolId, int> changes;
  walk(kernel_.body, [&](const Stmt& s) {
    if (one_of(s.kind, {StmtKind::Allocate, StmtKind::Free})) ++changes[s.target->symbol];
    for (const Access& access : effects(kernel_, s).accesses) {
      const Symbol& memory = symbol(access.place->symbol);
      if (memory.space != Space::Slot) continue;
      need_aligned(memory, access.alignment);
      if (memory.is_mbarrier || access.queue == Queue::Phase) lasting.insert(access.place->symbol);
    }
  });
  std::set<SymbolId> at_top;
  for (const Stmt& s : kernel_.body) {
    if (s.kind == StmtKind::Allocate) at_top.insert(s.target->symbol);
  }
  std::vector<const Symbol*> slots;
  for (const Symbol& each : kernel_.symbols) {
    if (each.space == Space::Slot) slots.push_back(&each);
  }
  for (const SymbolId id : lasting) {
    const auto overlaps = [&](const Symbol* other) { return other != &symbol(id) && share_bytes(*other, symbol(id)); };
    need(changes[id] == 1 && at_top.contains(id) && std::ranges::none_of(slots, overlaps),
         "an mbarrier, or a slot that a bulk copy fills, does not have its bytes for the whole kernel");
  }
}

}  // namespace kv::ir::validation
