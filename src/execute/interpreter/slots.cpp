// The lives of slots. Threads may be in different generations of one, so each keeps its own.
#include <fmt/format.h>

#include <algorithm>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

void Machine::allocate(const Instruction& instruction, const Lanes& lanes) {
  uint32_t generation = ++generations_;
  if (block_->scattered) {
    // Others may have passed this statement already, in the same iterations.
    std::vector<int64_t> position = {instruction.number};
    for (const Frame& frame : running_.frames) position.push_back(frame.turn);
    generation = block_->generations.try_emplace(std::move(position), generation).first->second;
  }
  if (code_.storage[instruction.target.symbol].lasts) generation = kFirstGeneration;
  Memory& slot = memory(instruction.target.symbol);
  for (const Lane lane : lanes) slot.lives[lane] = {generation, true};
  timeline_.tick();
  note(Action::Allocate, instruction, lanes, "allocates");
}

void Machine::free_slot(const Instruction& instruction, const Lanes& lanes) {
  note(Action::Free, instruction, lanes, "frees");
  const Memory& slot = memory(instruction.target.symbol);
  if (!slot.lives[lanes.front()].alive && wanted(Property::Allocated)) {
    fail(Property::Allocated, fmt::format("`{}` is freed twice", slot.symbol.name),
         part({Action::Free, slot.id, instruction.source->span}, {}, lanes.front()));
  }
  end_slot(instruction, lanes);
}

// Ends those of the list that the running strand is leaving.
void Machine::end_slots() {
  const Frame& frame = running_.frames.back();
  if (!frame.owner->allocates) return;
  for (const Instruction* done = frame.begin; done != frame.next; ++done) {
    if (done->kind == ir::StmtKind::Allocate) end_slot(*done, running_.lanes);
  }
}

// `instruction` is a Free, the Allocate whose list has ended, or a copy into a slot that is not alive.
void Machine::end_slot(const Instruction& instruction, const Lanes& lanes) {
  Memory& slot = memory(instruction.target.symbol);
  for (const Lane lane : lanes) slot.lives[lane].alive = false;
  if (slot.copies_in == 0) return;
  const auto is_into_slot = [&](const Copy& copy) { return copy.instruction->target.symbol == slot.id; };
  Stamp oldest = kNever;
  for (const Lane lane : lanes) {
    for (const Copy& copy : block_->threads[lane].copies) {
      if (is_into_slot(copy)) oldest = std::min(oldest, copy.write_issued);
    }
  }
  if (oldest != kNever && wanted(Property::Allocated)) {
    Part ending = part({Action::Free, slot.id, instruction.source->span}, {}, lane_of(oldest));
    if (instruction.kind == ir::StmtKind::Allocate) ending.phrase = "leaves its scope";
    fail(Property::Allocated, fmt::format("`{}` ends while a copy into it is in flight", slot.symbol.name), ending,
         std::nullopt, oldest);
  }
  for (const Lane lane : lanes) {
    std::erase_if(block_->threads[lane].copies, [&](const Copy& copy) {
      if (is_into_slot(copy)) complete(copy, lane);
      return is_into_slot(copy);
    });
  }
}

void Machine::materialize(const Instruction& instruction, const Lanes& lanes) {
  const Access access{Action::Materialize, instruction.target.symbol, instruction.source->span};
  Memory& slot = memory(access.symbol);
  if (!slot.recorded) return;
  if (!slot.lives[lanes.front()].alive && wanted(Property::Allocated)) {
    fail(Property::Allocated, fmt::format("`{}` is used after its end", slot.symbol.name),
         part(access, {}, lanes.front()));
  }
  const Stamp date = timeline_.tick();
  const uint32_t generation = slot.generation(lanes.front());
  spend(slot.shape.span);
  for (int64_t offset = 0; offset < slot.shape.span && wanted(Property::Ready); ++offset) {
    const Cell& cell = slot.cell(offset);
    if (cell.generation == generation && cell.first_write < block_->order.last_barrier() && !slot.is_exposed) continue;
    spend(std::ssize(lanes));
    for (const Lane lane : lanes) {
      if (!ready(slot, cell, generation, date | lane)) fail_unready(access, offset, lane);
    }
  }
  note(Action::Materialize, instruction, lanes, "materializes");
}

}  // namespace kv::interpreter
