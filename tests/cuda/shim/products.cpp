// wgmma, from the descriptors' bits and the register layouts of the PTX manual.
#include "engines.hpp"

namespace shim {
namespace {

constexpr int kSliceBytes = 32, kGroupThreads = 128;

// The two rows of A that a thread's sums lie in.
using Rows = std::array<std::array<double, kSliceBytes>, 2>;

Rows rows_from_registers(Element element, const void* registers) {
  std::array<std::array<unsigned char, 16>, 32> all{};
  whole_warp(registers, 16, all.data());
  const int size = width_of(element), own = sum_cell(lane(), 0).row;
  Rows rows{};
  for (int holder = 0; holder < 32; ++holder) {
    for (int i = 0; i < 16 / size; ++i) {
      const Cell cell = factor_cell(holder, i, size);
      if (cell.row % 8 == own)
        rows.at(cell.row / 8).at(cell.column) = factor(element, &all.at(holder).at(size_t{1} * i * size));
    }
  }
  return rows;
}

std::array<double, kSliceBytes> line_from_shared(Element element, uint64_t descriptor, bool transposed, int row) {
  const int size = width_of(element);
  std::array<double, kSliceBytes> line{};
  for (int k = 0; k < kSliceBytes / size; ++k)
    line.at(k) = factor(element, shared_cell(operand_address(descriptor, transposed, size, row, k), cluster_rank()));
  return line;
}

}  // namespace

Cell sum_cell(int thread, int index) {
  return {thread / 32 * 16 + index / 2 % 2 * 8 + thread % 32 / 4, index / 4 * 8 + thread % 4 * 2 + index % 2};
}

Cell factor_cell(int thread, int index, int element_bytes) {
  const int packed = 4 / element_bytes, word = index / packed;
  return {thread / 32 * 16 + word % 2 * 8 + thread % 32 / 4, (word / 2 * 4 + thread % 4) * packed + index % packed};
}

// The operand is made of atoms, which are 8 lines as wide as the swizzle, or of 16 bytes without one.
uint32_t operand_address(uint64_t descriptor, bool transposed, int element_bytes, int row, int k) {
  constexpr std::array<uint32_t, 4> kSwizzles = {0, 128, 64, 32};
  constexpr uint64_t kKnownBits = 0xc000'3fff'3fff'3fff;
  if ((descriptor & ~kKnownBits) != 0) fail("a descriptor has a base offset or reserved bits");
  const auto field = [&](int bit) { return static_cast<uint32_t>(descriptor >> bit & 0x3fff) * 16; };
  const uint32_t start = field(0), leading = field(16), stride = field(32), swizzle = kSwizzles.at(descriptor >> 62);
  uint32_t offset = 0;
  if (const uint32_t byte = k * element_bytes; !transposed) {
    offset =
        row / 8 * stride + (swizzle == 0 ? row % 8 * 16 + byte / 16 * leading + byte % 16 : row % 8 * swizzle + byte);
  } else if (const uint32_t along = row * element_bytes; swizzle == 0) {
    offset = along / 16 * stride + k / 8 * leading + k % 8 * 16 + along % 16;
  } else {
    offset = along / swizzle * leading + k / 8 * stride + k % 8 * swizzle + along % swizzle;
  }
  return swizzle_address(start + offset, swizzle);
}

void multiply(const Product& product, void* sums, const void* a_registers, uint64_t a, uint64_t b, bool adds) {
  std::array<std::array<uint64_t, 3>, 32> operands{};
  const std::array<uint64_t, 3> own = {a, b, adds ? 1U : 0U};
  whole_warp(&own, sizeof(own), operands.data());
  if (own != operands[0]) fail("the lanes of a warp give wgmma different operands");
  if (!has_fenced_products()) fail("wgmma comes before any wgmma.fence");
  const int thread = thread_number() % kGroupThreads;
  groups(Queue::Products).add([=] {
    Rows rows{};
    if (a_registers != nullptr) {
      rows = rows_from_registers(product.a, a_registers);
    } else {
      for (int h = 0; h < 2; ++h)
        rows.at(h) = line_from_shared(product.a, a, product.transposed_a, sum_cell(thread, 2 * h).row);
    }
    for (int pair = 0; pair < product.n / 4; ++pair) {
      const int first = pair / 2 * 4 + pair % 2;  // and the sum 8 rows below it
      const auto column = line_from_shared(product.b, b, product.transposed_b, sum_cell(thread, first).column);
      for (int h = 0; h < 2; ++h) {
        void* const cell = static_cast<unsigned char*>(sums) + ptrdiff_t{first + 2 * h} * width_of(product.sum);
        double sum = adds ? decode(product.sum, cell) : 0;
        for (int k = 0; k < kSliceBytes / width_of(product.a); ++k) sum += rows[h][k] * column[k];
        encode(product.sum, sum, cell);
      }
    }
  });
}

void fence_products() {
  whole_warp();
  has_fenced_products() = true;
}

void commit_products() {
  whole_warp();
  groups(Queue::Products).commit();
}

// No lane goes on before the warp's products have ended.
void wait_for_products(size_t pending) {
  groups(Queue::Products).wait(pending);
  whole_warp();
}

}  // namespace shim
