// Tensor maps, and the bulk copies with and without them.
#include <algorithm>
#include <cstring>
#include <memory>

#include "engines.hpp"

namespace shim {
namespace {

constexpr int kInvalidValue = 1;
constexpr size_t kMostDimensions = 5;

// Each array starts with the innermost dimension.
struct Map {
  unsigned char* base;
  std::array<uint64_t, kMostDimensions> extents, strides;
  std::array<uint16_t, kMostDimensions> box;
  uint8_t rank, element_bytes, swizzle;
};
static_assert(sizeof(Map) <= 128);

// Bytes of a copy. `global` is null where the box overhangs its tensor.
struct Piece {
  uint32_t shared;
  unsigned char* global;
  int bytes;
};
using Pieces = std::vector<Piece>;

Pieces pieces_of_row(const void* shared, const void* global, int bytes) {
  if (bytes < 1 || (shared_address(shared) | reinterpret_cast<uintptr_t>(global) | bytes) % 16 != 0)
    fail("a bulk copy is misaligned");
  return {{shared_address(shared), static_cast<unsigned char*>(const_cast<void*>(global)), bytes}};
}

Pieces pieces_of_box(const void* shared, const void* encoded, std::span<const int> corner) {
  Map map{};
  std::memcpy(&map, encoded, sizeof(map));
  const uint32_t start = shared_address(shared);
  if (corner.size() != map.rank) fail("a copy and its tensor map differ in rank");
  if (start % std::max(128, 8 * map.swizzle) != 0 || int64_t{corner[0]} * map.element_bytes % 16 != 0)
    fail("a box is misaligned");
  uint32_t cells = 1;
  for (size_t d = 0; d < map.rank; ++d) cells *= map.box[d];
  Pieces pieces;
  for (uint32_t cell = 0; cell < cells; ++cell) {
    unsigned char* global = map.base;
    for (size_t d = 0, rest = cell; d < map.rank && global != nullptr; rest /= map.box[d++]) {
      const uint64_t index = int64_t{corner[d]} + rest % map.box[d];
      global = index < map.extents[d] ? global + index * map.strides[d] : nullptr;
    }
    pieces.push_back({swizzle_address(start + cell * map.element_bytes, map.swizzle), global, map.element_bytes});
  }
  return pieces;
}

// The bytes are spoilt at once, and come when no thread can go on without them.
void load(const Pieces& pieces, uint64_t* barrier, int64_t ranks) {
  if (ranks == 0) fail("a multicast names no block");
  for (int rank = 0; rank < 16; ++rank) {
    if (ranks == kOwnBlock ? rank != cluster_rank() : (ranks >> rank & 1) == 0) continue;
    for (const Piece& piece : pieces) std::memset(shared_cell(piece.shared, rank), 0xff, piece.bytes);
    when_idle([pieces, rank, gate = shared_address(barrier)] {
      int bytes = 0;
      for (const Piece& piece : pieces) {
        unsigned char* const to = shared_cell(piece.shared, rank);
        piece.global == nullptr ? std::memset(to, 0, piece.bytes) : std::memcpy(to, piece.global, piece.bytes);
        bytes += piece.bytes;
      }
      complete_bytes(reinterpret_cast<uint64_t*>(shared_cell(gate, rank)), bytes);
    });
  }
}

void store(const Pieces& pieces) {
  const auto held = std::make_shared<std::vector<unsigned char>>();
  groups(Queue::StoreReads).add([pieces, held, rank = cluster_rank()] {
    for (const Piece& piece : pieces) {
      const unsigned char* const from = shared_cell(piece.shared, rank);
      held->insert(held->end(), from, from + piece.bytes);
    }
  });
  groups(Queue::StoreWrites).add([pieces, held] {
    const unsigned char* from = held->data();
    for (const Piece& piece : pieces) {
      if (piece.global != nullptr) std::memcpy(piece.global, from, piece.bytes);
      from += piece.bytes;
    }
  });
}

}  // namespace

int encode_tiled(void* map, int data_type, uint32_t rank, void* base, const uint64_t* extents, const uint64_t* strides,
                 const uint32_t* box, const uint32_t* steps, int interleave, int swizzle, int promotion, int fill) {
  constexpr std::array<uint8_t, 6> kElementBytes = {1, 2, 4, 4, 8, 8};  // the integers
  constexpr std::array<uint8_t, 4> kSwizzleBytes = {0, 32, 64, 128};
  if (interleave != 0 || fill != 0 || promotion < 0 || promotion > 3) fail("the shim has no such tensor map");
  Map made = {.base = static_cast<unsigned char*>(base),
              .rank = static_cast<uint8_t>(rank),
              .element_bytes = kElementBytes.at(data_type),
              .swizzle = kSwizzleBytes.at(swizzle)};
  const uint32_t row = box[0] * made.element_bytes;
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || reinterpret_cast<uintptr_t>(base) % 16 != 0 || rank < 1 ||
      rank > kMostDimensions || row % 16 != 0 || (swizzle != 0 && row > made.swizzle))
    return kInvalidValue;
  if (swizzle != 0 && row < made.swizzle) fail("the shim has no box that is narrower than its swizzle");
  for (size_t d = 0; d < rank; ++d) {
    if (extents[d] < 1 || extents[d] > uint64_t{1} << 32 || box[d] < 1 || box[d] > 256 || steps[d] != 1 ||
        (d > 0 && (strides[d - 1] % 16 != 0 || strides[d - 1] >= uint64_t{1} << 40)))
      return kInvalidValue;
    made.extents.at(d) = extents[d];
    made.strides.at(d) = d == 0 ? made.element_bytes : strides[d - 1];
    made.box.at(d) = box[d];
  }
  std::memcpy(map, &made, sizeof(made));
  return 0;
}

void load_bytes(void* shared, const void* global, int bytes, uint64_t* barrier, int64_t ranks) {
  load(pieces_of_row(shared, global, bytes), barrier, ranks);
}

void load_box(void* shared, const void* map, std::span<const int> corner, uint64_t* barrier, int64_t ranks) {
  load(pieces_of_box(shared, map, corner), barrier, ranks);
}

void store_bytes(void* global, const void* shared, int bytes) { store(pieces_of_row(shared, global, bytes)); }

void store_box(const void* shared, const void* map, std::span<const int> corner) {
  if (std::ranges::min(corner) < 0) fail("a store's corner is negative");
  store(pieces_of_box(shared, map, corner));
}

void commit_stores() {
  groups(Queue::StoreReads).commit();
  groups(Queue::StoreWrites).commit();
}

void wait_for_stores(size_t pending, bool only_reads) {
  groups(Queue::StoreReads).wait(pending);
  if (!only_reads) groups(Queue::StoreWrites).wait(pending);
}

}  // namespace shim
