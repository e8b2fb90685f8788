// ldmatrix, mma.sync and wmma for the shim.
#pragma once

#include <type_traits>

#include "cuda.hpp"

namespace shim {

template <typename T>
inline constexpr Element kElement = std::is_same_v<T, __half>          ? Element::F16
                                    : std::is_same_v<T, __nv_bfloat16> ? Element::BF16
                                    : std::is_same_v<T, float>         ? Element::F32
                                    : std::is_same_v<T, int>           ? Element::I32
                                    : std::is_same_v<T, __nv_fp8_e4m3> ? Element::E4M3
                                    : std::is_same_v<T, __nv_fp8_e5m2> ? Element::E5M2
                                    : std::is_same_v<T, uint8_t>       ? Element::U8
                                                                       : Element::I8;

}  // namespace shim

namespace ptx {

template <int Matrices, bool Transposed>
void ldmatrix(void* to, const void* row) {
  shim::load_matrix(to, row, Matrices, Transposed);
}

template <typename Output, typename A, typename B>
void mma(Output* d, const A* a, const B* b) {
  shim::mma(shim::kElement<A>, shim::kElement<B>, shim::kElement<Output>, d, a, b);
}

}  // namespace ptx

// Which lane holds what is unspecified, so here cell `e` is element `e / 32` of lane `e % 32`, and any further
// elements repeat the first ones.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <typename Role, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
  using Cell = T;
  static constexpr int kRows = std::is_same_v<Role, matrix_b> ? K : M;
  static constexpr int kColumns = std::is_same_v<Role, matrix_a> ? K : N;
  static constexpr layout_t kLayout = std::is_same_v<Layout, col_major> ? mem_col_major : mem_row_major;
  static constexpr int kOwnCells = kRows * kColumns / 32;
  static constexpr int num_elements = std::is_same_v<T, __half> && !std::is_same_v<Role, accumulator> ? 16 : kOwnCells;
  static int cell_of(int element) { return element % kOwnCells * 32 + shim::lane(); }
  T x[num_elements];
};

// Calls visit(element, cell of memory) for this lane's share of the tile.
template <typename Fragment, typename T, typename Visit>
void each_cell(Fragment& tile, T* corner, unsigned pitch, layout_t layout, Visit visit) {
  if (reinterpret_cast<uintptr_t>(corner) % 32 != 0 || pitch * sizeof(T) % 16 != 0) shim::fail("a tile is misaligned");
  __syncwarp();
  for (int i = 0; i < Fragment::num_elements; ++i) {
    const size_t r = Fragment::cell_of(i) / Fragment::kColumns, c = Fragment::cell_of(i) % Fragment::kColumns;
    visit(tile.x[i], corner[layout == mem_row_major ? r * pitch + c : c * pitch + r]);
  }
}

template <typename Fragment>
void fill_fragment(Fragment& tile, typename Fragment::Cell value) {
  for (auto& element : tile.x) element = value;
}

template <typename Fragment>
void load_matrix_sync(Fragment& tile, const typename Fragment::Cell* corner, unsigned pitch,
                      layout_t layout = Fragment::kLayout) {
  each_cell(tile, corner, pitch, layout, [](auto& element, const auto& cell) { element = cell; });
}

template <typename Fragment>
void store_matrix_sync(typename Fragment::Cell* corner, const Fragment& tile, unsigned pitch, layout_t layout) {
  each_cell(tile, corner, pitch, layout, [](const auto& element, auto& cell) { cell = element; });
}

template <typename Fragment>
void publish(const Fragment& tile, double* cells) {
  for (int i = 0; i < Fragment::kOwnCells; ++i) {
    cells[Fragment::cell_of(i)] = shim::decode(shim::kElement<typename Fragment::Cell>, &tile.x[i]);
  }
}

template <typename Sum, typename A, typename B>
void mma_sync(Sum& d, const A& a, const B& b, const Sum& c) {
  static double of_warps[32][2][512];
  auto& [left, right] = of_warps[(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32];
  publish(a, left);
  publish(b, right);
  __syncwarp();
  for (int i = 0; i < Sum::num_elements; ++i) {
    const int row = Sum::cell_of(i) / Sum::kColumns, column = Sum::cell_of(i) % Sum::kColumns;
    double sum = shim::decode(shim::kElement<typename Sum::Cell>, &c.x[i]);
    for (int k = 0; k < A::kColumns; ++k) sum += left[row * A::kColumns + k] * right[k * Sum::kColumns + column];
    shim::encode(shim::kElement<typename Sum::Cell>, sum, &d.x[i]);
  }
  __syncwarp();
}

}  // namespace nvcuda::wmma
