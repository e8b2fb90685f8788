// The values of a buffer or slot, and the record of the accesses to each cell.
#pragma once

#include <memory>
#include <unordered_map>

#include "execute/interpreter/domain.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/order.hpp"

namespace kv::interpreter {

struct Cell {
  Bits value = 0;
  Stamp first_write = 0;  // of `generation`. Without races, it precedes all the others
  Stamp last_write = 0;
  Accesses reads, atomics;
  uint32_t generation = 0;       // that of the last write; 0 if there is none
  uint32_t copies : 30 = 0;      // in flight: into a slot, or out of a buffer
  bool raced : 1 = false;        // writes raced here and the run went on, so whether it is ready cannot be told
  bool from_buffer : 1 = false;  // for the picture of a slot

  void note_write(Stamp stamp, uint32_t current) {
    if (generation != current) first_write = stamp;
    generation = current;
    last_write = stamp;
  }
};

// That of a buffer, and of a slot before its first Allocate.
inline constexpr uint32_t kFirstGeneration = 1;

class Memory {
 public:
  struct Life {
    uint32_t generation = kFirstGeneration;
    bool alive = false;
  };

  // `contents` is null for a slot, and for a buffer that the launch leaves out.
  Memory(const ir::Kernel& kernel, ir::SymbolId own_id, Shape own_shape, Contents* contents, const Options& options,
         bool fingerprinted);

  Cell& cell(int64_t offset) {
    if (!global) return cells_[offset];
    if (offset / kPageCells != cached_index_) find_page(offset / kPageCells);
    return (*cached_page_)[offset % kPageCells];
  }
  const Cell* touched_cell(int64_t offset) const;  // null if nothing near it was accessed

  Bits load(int64_t offset) {
    if (in_cells_) return cell(offset).value;
    return floats_ != nullptr ? floats_->load(id, offset) : direct_->at(symbol.type, offset);
  }
  void store(int64_t offset, Bits value);
  Bits fingerprint() const { return fingerprint_; }  // of the values, if it is kept

  uint32_t generation(Lane lane) const { return global ? kFirstGeneration : lives[lane].generation; }
  bool written(const Cell* cell, Lane lane) const {
    return initialised || (cell != nullptr && cell->generation == generation(lane));
  }
  std::vector<int64_t> indices(int64_t offset) const;
  int64_t take_new_pages() { return std::exchange(new_pages_, 0); }
  void forget();   // what an earlier block did to a slot
  void publish();  // gives a dense buffer its results

  const ir::SymbolId id;
  const ir::Symbol& symbol;
  const Shape shape;
  const bool global, initialised;
  const bool recorded;  // its accesses are checked for order

  std::unordered_map<int64_t, Stamp> block_atomics;    // buffers only: by cell, the newest that reaches just its block
  std::unordered_map<int64_t, Accesses> atomic_loads;  // by cell. They race with neither reads nor atomics

  // Slots only.
  bool is_exposed = false;  // engines and other blocks may reach it
  std::vector<Life> lives;  // by thread
  Stamp last_access = 0;
  int64_t copies_in = 0;

 private:
  static constexpr int64_t kPageCells = 16;
  using Page = std::array<Cell, kPageCells>;

  void find_page(int64_t index);

  Contents* contents_;
  Contents own_;  // the results of a dense buffer that needs no cells
  const Contents* direct_ = &own_;
  FloatDomain* floats_;
  bool in_cells_ = true, fingerprinted_;
  Bits fingerprint_ = 0;
  std::vector<Cell> cells_;
  std::unordered_map<int64_t, Page> pages_;
  int64_t cached_index_ = -1;
  Page* cached_page_ = nullptr;
  int64_t new_pages_ = 0;
};

}  // namespace kv::interpreter
