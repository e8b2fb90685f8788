// nvcc's own atomic functions. They have no bodies here, so only a kernel that calls one is unknown.
#pragma once

#ifdef __CUDACC_DEVICE_ATOMIC_BUILTINS__
enum __kverify_order {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};
enum __kverify_scope {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};

#define __KVERIFY_ATOMIC(Result, name)  \
  template <class T, class... Operands> \
  __device__ Result __nv_atomic_##name(T*, Operands...);
#define __KVERIFY_UPDATE(name) __KVERIFY_ATOMIC(void, name) __KVERIFY_ATOMIC(__remove_cv(T), fetch_##name)

__KVERIFY_UPDATE(add)
__KVERIFY_UPDATE(sub)
__KVERIFY_UPDATE(and)
__KVERIFY_UPDATE(or)
__KVERIFY_UPDATE(xor)
__KVERIFY_UPDATE(min)
__KVERIFY_UPDATE(max)
__KVERIFY_ATOMIC(void, load)
__KVERIFY_ATOMIC(__remove_cv(T), load_n)
__KVERIFY_ATOMIC(void, store)
__KVERIFY_ATOMIC(void, store_n)
__KVERIFY_ATOMIC(void, exchange)
__KVERIFY_ATOMIC(__remove_cv(T), exchange_n)
__KVERIFY_ATOMIC(bool, compare_exchange)
__KVERIFY_ATOMIC(bool, compare_exchange_n)
__device__ void __nv_atomic_thread_fence(int order, int scope = __NV_THREAD_SCOPE_SYSTEM);

#undef __KVERIFY_UPDATE
#undef __KVERIFY_ATOMIC
#endif
