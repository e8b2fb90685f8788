// Atomics and fences.
#include <algorithm>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

Operation update_for(ir::Mode mode, ir::Type type) {
  const ir::Op op = mode == ir::Mode::AtomicMin   ? ir::Op::Min
                    : mode == ir::Mode::AtomicMax ? ir::Op::Max
                    : mode == ir::Mode::AtomicAnd ? ir::Op::BitAnd
                    : mode == ir::Mode::AtomicOr  ? ir::Op::BitOr
                    : mode == ir::Mode::AtomicXor ? ir::Op::BitXor
                    : ir::is_float(type)          ? ir::Op::Add
                                                  : ir::Op::WrappingAdd;
  return operation_for(op, type, type);
}

// A subnormal f32 becomes the zero of its sign.
Bits flushed(Bits bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; }

}  // namespace

void Machine::atomic(const Instruction& instruction, const Lanes& lanes) {
  using ir::Mode;
  const Site& site = instruction.sources[0];
  const Mode mode = instruction.source->mode;
  const Column offsets = locate(site, Action::Atomic, lanes);
  const Column value = mode == Mode::AtomicLoad ? offsets : evaluate(instruction.values[0], lanes);
  const Column desired = mode == Mode::AtomicCas ? evaluate(instruction.values[1], lanes) : value;
  const Stamp date = touch({.action = Action::Atomic,
                            .symbol = site.symbol,
                            .span = site.span,
                            .reach = instruction.source->reach,
                            .only_loads = mode == Mode::AtomicLoad},
                           offsets, lanes);
  Memory& updated = memory(site.symbol);
  const bool replaces = mode == Mode::AtomicCas || mode == Mode::AtomicExchange || mode == Mode::AtomicStore;
  const Operation update = update_for(mode, updated.symbol.type);
  const bool in_domain = floats_ != nullptr && ir::is_float(updated.symbol.type);
  const bool flushes = updated.global && updated.symbol.type == ir::Type::F32;
  const auto combined = [&](Bits a, Bits b) {
    if (in_domain) return floats_->add(a, b);
    return flushes ? flushed(update.apply(flushed(a), flushed(b)).value_or(0)) : update.apply(a, b).value_or(0);
  };
  Bits* old = column(instruction.scratch);
  const Borrowed arrival(*this);
  arrival.lanes = lanes;
  if (random_) shuffle_items(arrival.lanes, *random_);
  if (options_.schedule == 1) std::ranges::reverse(arrival.lanes);
  for (const Lane lane : arrival.lanes) {
    const int64_t offset = offsets.number(lane);
    old[lane] = offset == kNowhere ? 0 : updated.load(offset);
    if (offset == kNowhere) continue;
    const bool writes = mode != Mode::AtomicLoad && (mode != Mode::AtomicCas || old[lane] == value[lane]);
    if (mode == Mode::AtomicInc) {
      updated.store(offset, old[lane] >= value[lane] ? 0 : old[lane] + 1);
    } else if (writes) {
      updated.store(offset, replaces ? desired[lane] : combined(old[lane], value[lane]));
    }
    if (!updated.recorded) continue;
    // The updates that it has seen come before whatever follows it, so it can stand for them.
    if (instruction.polls && code_.storage[site.symbol].has_one_chain)
      block_->order.replace(updated.cell(offset).atomics, date | lane);
    if (code_.hands_over) hand_over(instruction, offset, lane, writes);
  }
  if (in_domain) spend(floats_->take_steps());
  if (instruction.target.symbol >= 0) set_scalar(instruction.target.symbol, Column::each(old), lanes);
}

void Machine::hand_over(const Instruction& instruction, int64_t offset, Lane lane, bool writes) {
  const ir::Stmt& stmt = *instruction.source;
  Memory& updated = memory(instruction.sources[0].symbol);
  Mailbox& mailbox = (updated.global ? mailboxes_ : block_->mailboxes)[{updated.id, offset}];
  if (const Stamp plain = updated.cell(offset).last_write; plain != mailbox.since || stmt.mode == ir::Mode::AtomicStore)
    mailbox = {plain};
  Post& post = block_->post;
  if (stmt.target) post.observe(block_->order, lane, mailbox, stmt);
  if (writes) post.publish(block_->order, lane, mailbox, stmt, timeline_.tick());
  spend(post.take_steps());
}

void Machine::fence(const Instruction& instruction, const Lanes& lanes) {
  if (!options_.detect) return;
  const Stamp date = timeline_.tick();
  for (const Lane lane : lanes) block_->post.fence(block_->order, lane, *instruction.source, date);
  spend(block_->post.take_steps());
  note(Action::Fence, instruction, lanes, "passes the fence");
}

}  // namespace kv::interpreter
