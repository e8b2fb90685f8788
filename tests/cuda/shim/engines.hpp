// Hopper's engines on the machine of machine.hpp: mbarriers, TMA and wgmma. They take addresses, tensor maps and
// descriptors as a GPU does, and know nothing of slots. Each works as late as it may, so that a missing wait shows.
#pragma once

#include <array>

#include "machine.hpp"

namespace shim {

inline constexpr int kOwnBlock = -1;

// mbarriers.cpp
void init_barrier(uint64_t* barrier, int arrivals);
void invalidate_barrier(uint64_t* barrier);
uint64_t arrive(uint64_t* barrier, int arrivals, int bytes, int rank = kOwnBlock);  // gives the token
void complete_bytes(uint64_t* barrier, int bytes);                                  // of any block
void await_parity(const uint64_t* barrier, uint32_t parity);
void await_token(const uint64_t* barrier, uint64_t token);

// bulk_copies.cpp. This is cuTensorMapEncodeTiled, with the checks that cuda.h lists.
int encode_tiled(void* map, int data_type, uint32_t rank, void* base, const uint64_t* extents, const uint64_t* strides,
                 const uint32_t* box, const uint32_t* steps, int interleave, int swizzle, int promotion, int fill);
// `ranks` is a mask, or kOwnBlock.
void load_bytes(void* shared, const void* global, int bytes, uint64_t* barrier, int64_t ranks);
void load_box(void* shared, const void* map, std::span<const int> corner, uint64_t* barrier, int64_t ranks);
void store_bytes(void* global, const void* shared, int bytes);
void store_box(const void* shared, const void* map, std::span<const int> corner);
void commit_stores();
void wait_for_stores(size_t pending, bool only_reads);

// The address in shared memory after the swizzle of that many bytes, or of 0.
inline uint32_t swizzle_address(uint32_t address, uint32_t bytes) {
  return bytes == 0 ? address : address ^ (address / 128 % (bytes / 16) * 16);
}

// products.cpp
struct Product {
  int n = 0;
  Element sum{}, a{}, b{};
  bool transposed_a = false, transposed_b = false;
};
struct Cell {
  int row = 0, column = 0;
};
Cell sum_cell(int thread, int index);
Cell factor_cell(int thread, int index, int element_bytes);  // of A in registers
// Of element `k` in a row of A or a column of B.
uint32_t operand_address(uint64_t descriptor, bool transposed, int element_bytes, int row, int k);

// A is in `a_registers` unless that is null.
void multiply(const Product& product, void* sums, const void* a_registers, uint64_t a, uint64_t b, bool adds);
void fence_products();
void commit_products();
void wait_for_products(size_t pending);

}  // namespace shim
