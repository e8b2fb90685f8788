// The values of a buffer or slot, and the record of the accesses to each cell.
#pragma once

#include <memory>
#include <unordered_map>

#include "execute/interpreter/contract.hpp"
#include "execute/interpreter/order.hpp"

namespace kv::interpreter {

struct Cell {
  Bits value = 0;
  Stamp first_write = 0;  // of the newest generation that has one. Without races, it precedes all the others
  Stamp last_write = 0;
  Accesses reads, atomics;
  uint32_t copies_out = 0;  // in flight
  uint16_t copies_in = 0;
  bool raced = false;        // writes raced here and the run went on, so whether it is ready cannot be told
  bool from_buffer = false;  // for the picture of a slot
};

class Memory {
 public:
  // `contents` is null for a slot, and for a buffer that the launch leaves out.
  Memory(const ir::Symbol& declared, Shape own_shape, Contents* contents, bool detect);

  Cell& cell(int64_t offset) {
    if (!global) return cells_[offset];
    if (offset / kPageCells != cached_index_) find_page(offset / kPageCells);
    return (*cached_page_)[offset % kPageCells];
  }
  const Cell* touched_cell(int64_t offset) const;  // null if nothing near it was accessed

  Bits load(int64_t offset) { return in_cells_ ? cell(offset).value : direct_->at(symbol.type, offset); }
  void store(int64_t offset, Bits value);

  bool written(const Cell* cell) const { return initialised || (cell != nullptr && cell->first_write > generation); }
  std::vector<int64_t> indices(int64_t offset) const;
  int64_t take_new_pages() { return std::exchange(new_pages_, 0); }
  void publish();  // gives a dense buffer its results

  const ir::Symbol& symbol;
  const Shape shape;
  const bool global, initialised;
  const bool recorded;  // its accesses are checked for order

  // Slots only.
  bool alive = false;
  Stamp generation = 0;
  Stamp last_access = 0;
  int64_t copies_in = 0;

 private:
  static constexpr int64_t kPageCells = 16;
  using Page = std::array<Cell, kPageCells>;

  void find_page(int64_t index);

  Contents* contents_;
  Contents own_;  // the results of a dense buffer that needs no cells
  const Contents* direct_ = &own_;
  bool in_cells_ = true;
  std::vector<Cell> cells_;
  std::unordered_map<int64_t, Page> pages_;
  int64_t cached_index_ = -1;
  Page* cached_page_ = nullptr;
  int64_t new_pages_ = 0;
};

}  // namespace kv::interpreter
