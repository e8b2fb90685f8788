#include "execute/interpreter/memory.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "execute/interpreter/repetition.hpp"

namespace kv::interpreter {
namespace {

void store_dense(Contents& contents, ir::Type type, int64_t offset, Bits value) {
  const int size = ir::bytes(type);
  std::memcpy(contents.dense.data() + offset * size, &value, size);
}

// Finds indices for the dimensions from `level` on, in the given order, that move the address by `offset`.
bool decompose(const Shape& shape, const std::vector<size_t>& order, size_t level, int64_t offset, int64_t reach,
               std::vector<int64_t>& cell) {
  if (level == order.size()) return offset == 0;
  const size_t d = order[level];
  const int64_t stride = shape.strides[d], rest = reach - stride * (shape.extents[d] - 1);
  for (cell[d] = stride == 0 ? 0 : std::min(offset / stride, shape.extents[d] - 1); cell[d] >= 0; --cell[d]) {
    if (offset - cell[d] * stride > rest) break;
    if (decompose(shape, order, level + 1, offset - cell[d] * stride, rest, cell)) return true;
  }
  return false;
}

}  // namespace

Memory::Memory(const ir::Kernel& kernel, ir::SymbolId own_id, Shape own_shape, Contents* contents,
               const Options& options, bool fingerprinted)
    : id(own_id),
      symbol(kernel.symbols[id]),
      shape(std::move(own_shape)),
      global(symbol.space == ir::Space::Buffer),
      initialised(global && symbol.direction != ir::Direction::Out),
      recorded(options.detect && !(global && symbol.direction == ir::Direction::In)),
      contents_(contents),
      floats_(options.floats),
      fingerprinted_(fingerprinted) {
  if (!global) {
    cells_.resize(shape.span);
  } else if (symbol.direction == ir::Direction::In || floats_ != nullptr) {
    in_cells_ = false;
    if (contents != nullptr) direct_ = contents;
  } else if (!options.detect && contents != nullptr && !contents->dense.empty()) {
    in_cells_ = false;
    own_.dense = contents->dense;
  }
}

void Memory::find_page(int64_t index) {
  const auto [entry, added] = pages_.try_emplace(index);
  cached_index_ = index;
  cached_page_ = &entry->second;
  if (!added) return;
  ++new_pages_;
  if (contents_ == nullptr || !initialised) return;
  for (int64_t i = 0; i < std::min(kPageCells, shape.span - index * kPageCells); ++i) {
    entry->second[i].value = contents_->at(symbol.type, index * kPageCells + i);
  }
}

const Cell* Memory::touched_cell(int64_t offset) const {
  if (!global) return &cells_[offset];
  const auto page = pages_.find(offset / kPageCells);
  return page == pages_.end() ? nullptr : &page->second[offset % kPageCells];
}

void Memory::store(int64_t offset, Bits value) {
  if (fingerprinted_) fingerprint_ += fingerprint_with(offset, value) - fingerprint_with(offset, load(offset));
  if (in_cells_) {
    cell(offset).value = value;
  } else if (floats_ != nullptr) {
    floats_->store(id, offset, value);
  } else {
    store_dense(own_, symbol.type, offset, value);
  }
}

std::vector<int64_t> Memory::indices(int64_t offset) const {
  std::vector<size_t> order(shape.extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t d) { return shape.strides[d]; });
  std::vector<int64_t> cell(order.size());
  if (offset < 0 || offset >= shape.span || !decompose(shape, order, 0, offset, shape.span - 1, cell)) cell.clear();
  return cell;
}

void Memory::forget() {
  if (std::exchange(last_access, 0) != 0) std::ranges::fill(cells_, Cell());
}

void Memory::publish() {
  if (contents_ == nullptr || contents_->dense.empty() || floats_ != nullptr) return;
  if (!own_.dense.empty()) contents_->dense = std::move(own_.dense);
  for (const auto& [index, page] : pages_) {
    for (int64_t i = 0; i < std::min(kPageCells, shape.span - index * kPageCells); ++i) {
      if (written(&page[i], 0)) store_dense(*contents_, symbol.type, index * kPageCells + i, page[i].value);
    }
  }
}

}  // namespace kv::interpreter
