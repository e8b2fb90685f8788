// Atomic operations. The IR has one for a single cell, of few types.
#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

using ir::Mode;
using llvm::AtomicRMWInst;

struct Update {
  Mode mode = Mode::None;
  std::optional<bool> is_signed;  // if it matters
};

Update update_of(const llvm::Instruction& operation) {
  if (llvm::isa<llvm::LoadInst>(operation)) return {Mode::AtomicLoad};
  if (llvm::isa<llvm::StoreInst>(operation)) return {Mode::AtomicStore};
  if (llvm::isa<llvm::AtomicCmpXchgInst>(operation)) return {Mode::AtomicCas};
  switch (llvm::cast<AtomicRMWInst>(operation).getOperation()) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
    case AtomicRMWInst::FAdd: return {Mode::AtomicAdd};
    case AtomicRMWInst::And: return {Mode::AtomicAnd};
    case AtomicRMWInst::Or: return {Mode::AtomicOr};
    case AtomicRMWInst::Xor: return {Mode::AtomicXor};
    case AtomicRMWInst::Xchg: return {Mode::AtomicExchange};
    case AtomicRMWInst::Min: return {Mode::AtomicMin, true};
    case AtomicRMWInst::UMin: return {Mode::AtomicMin, false};
    case AtomicRMWInst::Max: return {Mode::AtomicMax, true};
    case AtomicRMWInst::UMax: return {Mode::AtomicMax, false};
    case AtomicRMWInst::UIncWrap: return {Mode::AtomicInc, false};
    default: return {};
  }
}

llvm::AtomicOrdering ordering_of(const llvm::Instruction& operation) {
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&operation)) return load->getOrdering();
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&operation)) return store->getOrdering();
  const auto* update = llvm::dyn_cast<AtomicRMWInst>(&operation);
  return update != nullptr ? update->getOrdering() : llvm::cast<llvm::AtomicCmpXchgInst>(operation).getMergedOrdering();
}

// What an ordering has beyond that of a release and an acquire is left out.
ir::Ordering as_pattern(llvm::AtomicOrdering order, bool may_acquire, bool may_release) {
  const bool acquires = may_acquire && llvm::isAcquireOrStronger(order);
  if (may_release && llvm::isReleaseOrStronger(order))
    return acquires ? ir::Ordering::AcquireRelease : ir::Ordering::Release;
  return acquires ? ir::Ordering::Acquire : ir::Ordering::Relaxed;
}

// The first element of a vector has that of the whole.
int64_t alignment_of(const llvm::Instruction& operation) {
  if (llvm::isa<llvm::AtomicCmpXchgInst>(operation)) return 1;
  const auto* update = llvm::dyn_cast<AtomicRMWInst>(&operation);
  return static_cast<int64_t>((update ? update->getAlign() : llvm::getLoadStoreAlignment(&operation)).value());
}

bool is_of_block(const llvm::Instruction& operation) {
  const auto scope = llvm::getAtomicSyncScopeID(&operation).value_or(llvm::SyncScope::System);
  return scope != llvm::SyncScope::System && scope != operation.getContext().getOrInsertSyncScopeID("device");
}

}  // namespace

void Lifter::fence(const llvm::FenceInst& fence) {
  if (fence.getSyncScopeID() == llvm::SyncScope::SingleThread) return;
  const bool is_sequential = fence.getOrdering() == llvm::AtomicOrdering::SequentiallyConsistent;
  out_.emit({.kind = ir::StmtKind::Fence,
             .reach = is_of_block(fence) ? ir::Reach::Block : ir::Reach::Device,
             .ordering = is_sequential ? ir::Ordering::Sequential : as_pattern(fence.getOrdering(), true, true)});
}

Value Lifter::atomic(const llvm::Instruction& operation) {
  const bool is_store = llvm::isa<llvm::StoreInst>(operation);
  const Address target = address(operation.getOperand(is_store ? 1 : 0));
  std::vector<Value> operands;
  for (unsigned i = is_store ? 0 : 1; i < operation.getNumOperands() - (is_store ? 1 : 0); ++i)
    operands.push_back(value(operation.getOperand(i)));
  llvm::Type* moved = operands.empty() ? operation.getType() : operation.getOperand(is_store ? 0 : 1)->getType();
  const int64_t bytes = value_bytes(moved);
  const Update update = update_of(operation);
  const auto* modification = llvm::dyn_cast<AtomicRMWInst>(&operation);
  const bool adds_floats = modification != nullptr && modification->getOperation() == AtomicRMWInst::FAdd;
  if (update.mode == Mode::None || moved->isVectorTy() || (bytes < 4 && !adds_floats))
    refuse("an atomic operation of this kind or size");
  if (modification != nullptr && modification->getOperation() == AtomicRMWInst::Sub) {
    const Expr amount = number(operands[0], integer_type(bytes, false));
    operands[0] = {{out_.binary(ir::Op::Subtract, out_.constant(amount.type, 0), amount)}};
  }
  const ir::Ordering ordering = as_pattern(ordering_of(operation), !is_store, update.mode != Mode::AtomicLoad);
  const llvm::SyncScope::ID scope = llvm::getAtomicSyncScopeID(&operation).value_or(llvm::SyncScope::System);
  if (scope == llvm::SyncScope::SingleThread) refuse("an atomic operation whose scope is one thread");
  const bool only_moves = is_store || update.mode == Mode::AtomicLoad;

  const auto apply = [&](ObjectId id) {
    if (facts_[id].is_local()) refuse("an atomic operation on a local");
    if (!facts_[id].pointers.empty()) refuse("an atomic operation on memory that holds pointers");
    const Type usual = facts_.cell_type(id);
    const Type word = integer_type(bytes, update.is_signed.value_or(!is_unsigned(usual)));
    facts_.demand_type(id, adds_floats ? type_of(moved) : only_moves && ir::bytes(usual) == bytes ? usual : word);
    note_write(id);
    note_atomic({id, target, bytes, bytes});
    need_alignment(id, target, std::max(bytes, alignment_of(operation)));
    const std::vector<Expr> first = indices({id, target, bytes, bytes});
    const Type cell = facts_.cell_type(id);
    const auto emit = [&](int64_t at, Mode mode, std::vector<Expr> values) {
      const ir::SymbolId old = out_.local("old", cell);
      out_.emit({.kind = ir::StmtKind::Atomic,
                 .mode = mode,
                 .target = mode == Mode::AtomicStore ? std::nullopt : std::optional(out_.place(old)),
                 .sources = {out_.place(symbol_of(id), advanced(first, at))},
                 .values = std::move(values),
                 .reach = is_of_block(operation) && facts_[id].is_buffer() ? ir::Reach::Block : ir::Reach::Device,
                 .ordering = ordering});
      return out_.read(old);
    };
    const bool has_type =
        adds_floats ? cell == type_of(moved)
                    : only_moves || (is_integer(cell) && update.is_signed.value_or(is_signed(cell)) == is_signed(cell));
    Value old;
    if (has_type && ir::bytes(cell) == bytes) {
      std::vector<Expr> values;
      values.reserve(operands.size());
      for (const Value& operand : operands) values.push_back(number(operand, cell));
      old = {{emit(0, update.mode, std::move(values))}};
    } else {
      // The cells are of another type, so only the accesses are right, and the values are unknown.
      if (ir::bytes(cell) == 2) facts_.demand_type(id, Type::F16);
      if (ir::bytes(cell) < 4 && !is_float(cell))
        refuse("an atomic operation on memory that is also accessed in bytes");
      for (const Value& operand : operands) number(operand, integer_type(bytes, false));
      for (int64_t at = 0; at < bytes / ir::bytes(cell); ++at) emit(at, Mode::AtomicAdd, {arbitrary(cell)});
      old = arbitrary(moved);
    }
    if (update.mode == Mode::AtomicCas) {
      const Type raw = integer_type(bytes, false);
      old.push_back({out_.bind(out_.binary(ir::Op::Equal, bits(old, raw), bits(operands[0], raw)), "swapped")});
    }
    return old;
  };
  if (!is_store) return from_each_target(operation, target, apply);
  for_each_target(target, apply);
  return {};
}

}  // namespace kv::importer
