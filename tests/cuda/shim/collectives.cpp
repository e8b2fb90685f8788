// Shuffles and votes; ldmatrix and mma.sync, in the register layouts of the PTX manual.
#include <array>
#include <cstring>

#include "checker/ir/types.hpp"
#include "machine.hpp"

namespace shim {
namespace {

using kv::ir::Type;

Type type_of(Element element) {
  constexpr std::array kTypes = {Type::F16, Type::BF16, Type::F32,  Type::I8,
                                 Type::I32, Type::U8,   Type::E4M3, Type::E5M2};
  return kTypes.at(static_cast<size_t>(element));
}

int source_lane(Source form, int operand, int width) {
  const int own = lane(), base = own & -width;
  if (form == Source::Index) return base + operand % width;
  if (form == Source::Up) return own - operand < base ? own : own - operand;
  const int source = form == Source::Down ? own + operand : own ^ operand;
  return source >= base + width ? own : source;
}

}  // namespace

void shuffle(Site site, uint32_t mask, Source form, void* value, size_t bytes, int operand, int width) {
  if (width < 1 || width > 32 || (width & (width - 1)) != 0) fail("a shuffle's width is not a power of two up to 32");
  std::array<unsigned char, 32 * sizeof(uint64_t)> all{};
  const uint32_t present = meet(site, mask, value, bytes, all.data());
  const int source = source_lane(form, operand & 31, width);
  if ((present >> source & 1) == 0) fail("a shuffle reads a lane that takes no part");
  std::memcpy(value, &all.at(source * bytes), bytes);
}

uint32_t ballot(Site site, uint32_t mask, bool vote) {
  std::array<bool, 32> all{};
  meet(site, mask, &vote, 1, all.data());
  uint32_t votes = 0;
  for (size_t each = 0; each < all.size(); ++each) votes |= static_cast<uint32_t>(all[each]) << each;
  return votes;
}

int width_of(Element element) { return kv::ir::bytes(type_of(element)); }

double decode(Element element, const void* cell) {
  uint32_t bits = 0;
  std::memcpy(&bits, cell, width_of(element));
  if (element == Element::I8) return static_cast<int8_t>(bits);
  if (element == Element::U8) return bits;
  return element == Element::I32 ? static_cast<int32_t>(bits) : kv::ir::float_value(type_of(element), bits);
}

double factor(Element element, const void* cell) {
  if (element != Element::F32) return decode(element, cell);
  uint32_t bits = 0;
  std::memcpy(&bits, cell, sizeof(bits));
  return kv::ir::float_value(Type::F32, bits >> 13 << 13);
}

void encode(Element element, double value, void* cell) {
  const Type type = type_of(element);
  const uint64_t bits = kv::ir::is_float(type) ? kv::ir::float_bits(type, value) : static_cast<int64_t>(value);
  std::memcpy(cell, &bits, width_of(element));
}

void load_matrix(void* to, const void* row, int matrices, bool transposed) {
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0) fail("a row of ldmatrix is misaligned");
  std::array<std::array<uint16_t, 8>, 32> rows{};
  whole_warp(row, 16, rows.data());
  const int group = lane() / 4, pair = lane() % 4 * 2;
  for (int i = 0; i < 2 * matrices; ++i) {
    const int first = i / 2 * 8, along = pair + i % 2;
    const uint16_t cell = transposed ? rows[first + along][group] : rows[first + group][along];
    std::memcpy(static_cast<uint16_t*>(to) + i, &cell, sizeof(cell));
  }
}

void mma(Element left, Element right, Element output, void* d, const void* a, const void* b) {
  std::array<std::array<unsigned char, 16>, 32> all_a{};
  std::array<std::array<unsigned char, 8>, 32> all_b{};
  whole_warp(a, 16, all_a.data());
  whole_warp(b, 8, all_b.data());
  // A register holds `packed` neighbours along k, and the four lanes of a group cover half of k.
  const size_t width = width_of(left), packed = 4 / width, half_k = 4 * packed;
  for (size_t i = 0; i < 4; ++i) {
    const size_t row = lane() / 4 + i / 2 * 8, column = size_t{2} * (lane() % 4) + i % 2;
    void* cell = static_cast<unsigned char*>(d) + i * width_of(output);
    double sum = decode(output, cell);
    for (size_t k = 0; k < 2 * half_k; ++k) {
      const size_t holder = k % half_k / packed, byte = k % packed * width;
      sum += factor(left, &all_a[row % 8 * 4 + holder][4 * (row / 8 + k / half_k * 2) + byte]) *
             factor(right, &all_b[column * 4 + holder][4 * (k / half_k) + byte]);
    }
    encode(output, sum, cell);
  }
}

}  // namespace shim
