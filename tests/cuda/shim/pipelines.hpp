// The helpers and calls of the runtime that emitted text uses for Hopper. With this, the shim is complete.
#pragma once

#include <string_view>

#include "engines.hpp"
#include "tensor_cores.hpp"

#define CUDART_VERSION 13000
#define __grid_constant__
#define __maxnreg__(count)
#define __cluster_dims__(x, y, z)

enum { cudaEnableDefault };

inline cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                                    unsigned long long /*flags*/) {
  *function =
      std::string_view(name) == "cuTensorMapEncodeTiled" ? reinterpret_cast<void*>(shim::encode_tiled) : nullptr;
  return cudaSuccess;
}

namespace ptx {

using shim::shared_address;

// Every write is seen at once, so scopes and fences make no difference.
inline void init(uint64_t* barrier, int arrivals) { shim::init_barrier(barrier, arrivals); }
inline void invalidate(uint64_t* barrier) { shim::invalidate_barrier(barrier); }
#define SHIM_OF_SCOPE(scope)                                                                                    \
  inline uint64_t arrive_##scope(uint64_t* barrier, int arrivals, int bytes) {                                  \
    return shim::arrive(barrier, arrivals, bytes);                                                              \
  }                                                                                                             \
  inline void arrive_##scope(uint64_t* barrier, int arrivals, int bytes, int rank) {                            \
    shim::arrive(barrier, arrivals, bytes, rank);                                                               \
  }                                                                                                             \
  inline void await_parity_##scope(uint64_t* barrier, uint32_t parity) { shim::await_parity(barrier, parity); } \
  inline void await_token_##scope(uint64_t* barrier, uint64_t token) { shim::await_token(barrier, token); }
SHIM_OF_SCOPE(cta)
SHIM_OF_SCOPE(cluster)
inline void proxy_fence() {}
inline void proxy_fence_shared() {}

template <int Threads>
void named_sync(int number) {
  shim::named_barrier(number, Threads, true);
}
template <int Threads>
void named_arrive(int number) {
  shim::named_barrier(number, Threads, false);
}
inline void cluster_sync(SHIM_SITE) { shim::sync_cluster(site); }

inline void bulk_load(void* shared, const void* global, int bytes, uint64_t* barrier, int64_t ranks = shim::kOwnBlock) {
  shim::load_bytes(shared, global, bytes, barrier, ranks);
}
inline void bulk_store(void* global, const void* shared, int bytes) { shim::store_bytes(global, shared, bytes); }
template <typename Map>
void prefetch(const Map& /*map*/) {}
template <typename Map, size_t Rank>
void tma_load(void* shared, const Map& map, const int (&corner)[Rank], uint64_t* barrier,
              int64_t ranks = shim::kOwnBlock) {
  shim::load_box(shared, &map, corner, barrier, ranks);
}
template <typename Map, size_t Rank>
void tma_store(const void* shared, const Map& map, const int (&corner)[Rank]) {
  shim::store_box(shared, &map, corner);
}
inline void bulk_commit() { shim::commit_stores(); }
template <int Pending>
void bulk_wait() {
  shim::wait_for_stores(Pending, false);
}
template <int Pending>
void bulk_wait_read() {
  shim::wait_for_stores(Pending, true);
}

template <template <int, typename, typename, typename, bool, bool> typename Form, int N, typename Sum, typename A,
          typename B, bool TransposedA, bool TransposedB, typename Left>
void wgmma(Form<N, Sum, A, B, TransposedA, TransposedB> /*form*/, void* sums, Left a, uint64_t b, bool adds) {
  const shim::Product product = {N,           shim::kElement<Sum>, shim::kElement<A>, shim::kElement<B>,
                                 TransposedA, TransposedB};
  if constexpr (std::is_pointer_v<Left>) {
    shim::multiply(product, sums, a, 0, b, adds);
  } else {
    shim::multiply(product, sums, nullptr, a, b, adds);
  }
}
inline void wgmma_fence() { shim::fence_products(); }
inline void wgmma_commit() { shim::commit_products(); }
template <int Pending>
void wgmma_wait() {
  shim::wait_for_products(Pending);
}
template <typename Word, typename Array>
void hold(Array& /*array*/) {}

template <int Count>
void take_registers() {
  shim::whole_warp();
}
template <int Count>
void give_registers() {
  shim::whole_warp();
}

}  // namespace ptx
