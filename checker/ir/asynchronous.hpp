// The shapes and layouts of bulk copies and warpgroup products. All but the two `..._problem` functions need valid IR.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

inline constexpr int64_t kBulkAlignment = 16, kBoxAlignment = 128;  // in bytes
inline constexpr int64_t kSwizzleRows = 8;                          // after which the pattern repeats
inline constexpr int64_t kProductRows = 64, kProductBytes = 32;     // of one wgmma: m, and k in bytes

// It has a statement from InitBarrier on, or a cluster.
bool is_pipelined(const Kernel& kernel);

// Exchanges the 16-byte chunks of a row of `swizzle` bytes, by the row's number.
constexpr int64_t swizzled(int64_t byte, int swizzle) {
  return swizzle == 0 ? byte : byte ^ ((byte >> 7) & (swizzle / 16 - 1)) << 4;
}

// In bytes, for the cell with that row-major number. The last two dimensions are cut into panels, each `swizzle` bytes
// wide and with all the rows. The panels follow each other, and swizzled() applies to the whole.
int64_t swizzled_offset(const Symbol& slot, int64_t cell);

inline bool fills_slot(const Stmt& copy) { return copy.sources.size() == 2; }
inline const Place& slot_side(const Stmt& copy) { return fills_slot(copy) ? *copy.target : copy.sources[0]; }
inline const Place& buffer_side(const Stmt& copy) { return fills_slot(copy) ? copy.sources[0] : *copy.target; }
int64_t cell_count(const Box& box);
int swizzle_of(const Kernel& kernel, const Place& in_slot);

// What a launcher tells TMA of a buffer. A box that is wider than its slot's swizzle is copied panel by panel.
struct TensorMap {
  SymbolId buffer = -1;
  std::vector<int64_t> box;
  int swizzle = 0;
  bool operator==(const TensorMap&) const = default;
};
TensorMap tensor_map(const Kernel& kernel, const Stmt& copy);
std::vector<TensorMap> tensor_maps(const Kernel& kernel);  // each once, in the order of their first uses

struct Product {
  int64_t n = 0, k = 0;
};
Product product_of(const Kernel& kernel, const Stmt& wgmma);

// For an operand in a slot of one dimension: where PTX's descriptor finds element `k` of a row of A or column of B.
// In bytes from the place, before swizzled() applies to the whole address.
int64_t descriptor_offset(const Box& box, int element_bytes, int64_t row, int64_t k);

// These say what is wrong with a statement whose places exist, or are null.
const char* bulk_copy_problem(const Kernel& kernel, const Stmt& copy);
const char* wgmma_problem(const Kernel& kernel, const Stmt& wgmma);

}  // namespace kv::ir
