// What a block's mbarriers, named barriers and engines hold.
#pragma once

#include <map>

#include "execute/interpreter/order.hpp"

namespace kv::interpreter {

// An mbarrier or a named barrier.
struct Gate {
  int64_t count = 0;  // 0 while it does not exist
  int64_t pending = 0, bytes = 0, phase = 0;
  bool was_seen = true;  // a wait has found that the last phase ended
  Stamp initialised = 0;
  Clock gathered, passed;         // what all arrivals so far knew, and those of the phases that have ended
  Mask arrived = 0, waiting = 0;  // of a named barrier: warps
};

// Each of these is an engine of its own, whose accesses end in the order of their dates.
enum class Engine { Load, StoreRead, StoreWrite, Product };
inline constexpr int kEngineBits = 18;

inline int64_t engine_number(int64_t block, Engine kind, int64_t which) {
  return -1 - ((block * 4 + static_cast<int>(kind)) << kEngineBits | which % (1 << kEngineBits));
}
inline Engine kind_of_engine(int64_t number) { return static_cast<Engine>(((-1 - number) >> kEngineBits) % 4); }

struct Pipeline {
  struct Thread {
    std::vector<Stamp> bulk_groups, product_groups;  // when each was closed
    size_t products_done = 0;                        // of those groups
    int32_t product_fences = 0;
  };
  // An element of an array that a wgmma uses.
  struct Register {
    int32_t groups_to_wait = 0;  // it is in flight until so many are done
    int32_t fences_needed = 1;
  };
  // The newest access of an engine or of another block's thread, which the block must know of when it ends.
  struct Debt {
    Stamp stamp = 0;
    ir::SymbolId symbol = -1;
    ir::Span span;
  };

  std::map<std::pair<ir::SymbolId, int64_t>, Gate> gates;  // -1 for the named barriers
  std::vector<Thread> threads;
  std::map<ir::SymbolId, std::vector<Register>> registers;  // by element, then thread
  std::map<int64_t, Debt> debts;
  Mask at_named_barrier = 0;                    // warps that have arrived, and not gone on
  std::map<unsigned, int64_t> register_counts;  // by warpgroup
  int64_t spare_registers = 0;
  uint64_t changes = 0;  // to all of this, so that a fingerprint tells a pipeline that moves
};

}  // namespace kv::interpreter
