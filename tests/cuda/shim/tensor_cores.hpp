// ldmatrix, mma.sync and wmma for the shim. With this, it is complete.
#pragma once

#include <type_traits>

#include "cuda.hpp"

namespace shim {

template <typename T>
inline constexpr Element kElement = std::is_same_v<T, __half>          ? Element::F16
                                    : std::is_same_v<T, __nv_bfloat16> ? Element::BF16
                                    : std::is_same_v<T, float>         ? Element::F32
                                    : std::is_same_v<T, int>           ? Element::I32
                                                                       : Element::I8;

}  // namespace shim

namespace ptx {

template <int Matrices, bool Transposed>
void ldmatrix(void* to, const void* row) {
  shim::load_matrix(to, row, Matrices, Transposed);
}

template <typename Output, typename Input>
void mma(Output* d, const Input* a, const Input* b) {
  shim::mma(shim::kElement<Input>, shim::kElement<Output>, d, a, b);
}

}  // namespace ptx

// Which lane holds what is unspecified, so here lane 0 holds everything.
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
  double cells[kRows][kColumns];
};

// Calls visit(value, cell of memory) for the whole tile.
template <typename Fragment, typename T, typename Visit>
void each_cell(Fragment& tile, T* corner, unsigned pitch, layout_t layout, Visit visit) {
  if (reinterpret_cast<uintptr_t>(corner) % 32 != 0 || pitch * sizeof(T) % 16 != 0) shim::fail("a tile is misaligned");
  __syncwarp();
  for (size_t r = 0; shim::lane() == 0 && r < Fragment::kRows; ++r) {
    for (size_t c = 0; c < Fragment::kColumns; ++c) {
      visit(tile.cells[r][c], corner + (layout == mem_row_major ? r * pitch + c : c * pitch + r));
    }
  }
}

template <typename Fragment>
void fill_fragment(Fragment& tile, typename Fragment::Cell value) {
  if (shim::lane() != 0) return;
  for (auto& row : tile.cells) {
    for (double& cell : row) cell = shim::decode(shim::kElement<typename Fragment::Cell>, &value);
  }
}

template <typename Fragment>
void load_matrix_sync(Fragment& tile, const typename Fragment::Cell* corner, unsigned pitch,
                      layout_t layout = Fragment::kLayout) {
  each_cell(tile, corner, pitch, layout, [](double& value, const void* cell) {
    value = shim::decode(shim::kElement<typename Fragment::Cell>, cell);
  });
}

template <typename Fragment>
void store_matrix_sync(typename Fragment::Cell* corner, const Fragment& tile, unsigned pitch, layout_t layout) {
  each_cell(tile, corner, pitch, layout,
            [](double value, void* cell) { shim::encode(shim::kElement<typename Fragment::Cell>, value, cell); });
}

template <typename Sum, typename A, typename B>
void mma_sync(Sum& d, const A& a, const B& b, const Sum& c) {
  __syncwarp();
  for (int i = 0; shim::lane() == 0 && i < Sum::kRows; ++i) {
    for (int j = 0; j < Sum::kColumns; ++j) {
      double sum = c.cells[i][j];
      for (int k = 0; k < A::kColumns; ++k) sum += a.cells[i][k] * b.cells[k][j];
      typename Sum::Cell rounded;
      shim::encode(shim::kElement<typename Sum::Cell>, sum, &rounded);
      d.cells[i][j] = shim::decode(shim::kElement<typename Sum::Cell>, &rounded);
    }
  }
}

}  // namespace nvcuda::wmma
