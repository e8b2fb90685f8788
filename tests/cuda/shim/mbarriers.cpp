// An mbarrier keeps its whole state in its 8 bytes.
#include <cstdlib>
#include <cstring>

#include "engines.hpp"

namespace shim {
namespace {

constexpr int kMostArrivals = (1 << 20) - 1;

// Fresh shared memory is all ones, and so invalid.
struct Phase {
  uint64_t is_invalid : 1, parity : 1, count : 20, pending : 20;
  int64_t bytes : 22;
};
static_assert(sizeof(Phase) == sizeof(uint64_t));

Phase phase_of(const uint64_t* barrier) {
  Phase phase{};
  std::memcpy(&phase, barrier, sizeof(phase));
  if (phase.is_invalid != 0) fail("an mbarrier is not initialised");
  return phase;
}

uint64_t change(uint64_t* barrier, int arrivals, int bytes) {
  Phase phase = phase_of(barrier);
  const uint64_t token = phase.parity;
  if (arrivals < 0 || arrivals > static_cast<int>(phase.pending)) fail("an mbarrier gets too many arrivals");
  if (std::abs(phase.bytes + bytes) > kMostArrivals) fail("an mbarrier counts too many bytes");
  phase.bytes += bytes;
  phase.pending -= arrivals;
  if (phase.pending == 0 && phase.bytes == 0) {
    phase.parity ^= 1;
    phase.pending = phase.count;
  }
  std::memcpy(barrier, &phase, sizeof(phase));
  return token;
}

}  // namespace

void init_barrier(uint64_t* barrier, int arrivals) {
  if (shared_address(barrier) % sizeof(uint64_t) != 0) fail("an mbarrier is misaligned");
  if (arrivals < 1 || arrivals > kMostArrivals) fail("an mbarrier's count is out of range");
  const Phase phase = {0, 0, static_cast<uint64_t>(arrivals), static_cast<uint64_t>(arrivals), 0};
  std::memcpy(barrier, &phase, sizeof(phase));
}

void invalidate_barrier(uint64_t* barrier) {
  phase_of(barrier);
  *barrier = UINT64_MAX;
}

uint64_t arrive(uint64_t* barrier, int arrivals, int bytes, int rank) {
  if (rank != kOwnBlock) barrier = reinterpret_cast<uint64_t*>(shared_cell(shared_address(barrier), rank));
  return change(barrier, arrivals, bytes);
}

void complete_bytes(uint64_t* barrier, int bytes) { change(barrier, 0, -bytes); }

void await_parity(const uint64_t* barrier, uint32_t parity) {
  if (parity > 1) fail("a parity is neither 0 nor 1");
  wait_until([&] { return phase_of(barrier).parity != parity; });
}

void await_token(const uint64_t* barrier, uint64_t token) { await_parity(barrier, static_cast<uint32_t>(token)); }

}  // namespace shim
