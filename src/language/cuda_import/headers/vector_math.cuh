// Arithmetic on vector types, one member at a time. It stands for the CUDA samples' helper_math.h if that is not found.
#pragma once

#define __kv_each2(F, ...) F(x, __VA_ARGS__), F(y, __VA_ARGS__)
#define __kv_each3(F, ...) __kv_each2(F, __VA_ARGS__), F(z, __VA_ARGS__)
#define __kv_each4(F, ...) __kv_each3(F, __VA_ARGS__), F(w, __VA_ARGS__)
#define __kv_pair(m, op) a.m op b.m
#define __kv_left(m, op) a.m op b
#define __kv_right(m, op) a op b.m
#define __kv_one(m, f) f(a.m)
#define __kv_two(m, f) f(a.m, b.m)
#define __kv_same(m, value) value

#define __kv_operator(V, T, each, op)                                          \
  __kv_function V operator op(V a, V b) { return {each(__kv_pair, op)}; }      \
  __kv_function V operator op(V a, T b) { return {each(__kv_left, op)}; }      \
  __kv_function V operator op(T a, V b) { return {each(__kv_right, op)}; }     \
  __kv_function void operator op##=(V& a, V b) { a = a op b; }                 \
  __kv_function void operator op##=(V& a, T b) { a = a op b; }
#define __kv_vector(V, T, each)                                                                                    \
  __kv_operator(V, T, each, +) __kv_operator(V, T, each, -) __kv_operator(V, T, each, *)                           \
  __kv_operator(V, T, each, /)                                                                                     \
  __kv_function V operator-(V a) { return {each(__kv_one, -)}; }                                                   \
  __kv_function V make_##V(T a) { return {each(__kv_same, a)}; }                                                   \
  template <class W, std::enable_if_t<__is_class(W), int> = 0> __kv_both V make_##V(W a) { return {each(__kv_one, T)}; } \
  __kv_function V min(V a, V b) { return {each(__kv_two, min)}; }                                                  \
  __kv_function V max(V a, V b) { return {each(__kv_two, max)}; }                                                  \
  __kv_function V clamp(V a, V low, V high) { return max(low, min(a, high)); }                                     \
  __kv_function V clamp(V a, T low, T high) { return clamp(a, make_##V(low), make_##V(high)); }
#define __kv_family(name, T)                                                                          \
  __kv_vector(name##2, T, __kv_each2) __kv_vector(name##3, T, __kv_each3) __kv_vector(name##4, T, __kv_each4) \
  __kv_function T clamp(T a, T low, T high) { return max(low, min(a, high)); }                        \
  __kv_function name##3 make_##name##3(name##2 a, T z) { return {a.x, a.y, z}; }                      \
  __kv_function name##4 make_##name##4(name##3 a, T w) { return {a.x, a.y, a.z, w}; }                 \
  __kv_function name##3 make_##name##3(name##2 a) { return {a.x, a.y, 0}; }                           \
  __kv_function name##4 make_##name##4(name##3 a) { return {a.x, a.y, a.z, 0}; }                      \
  __kv_function T dot(name##2 a, name##2 b) { return a.x * b.x + a.y * b.y; }                         \
  __kv_function T dot(name##3 a, name##3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }             \
  __kv_function T dot(name##4 a, name##4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
__kv_family(float, float) __kv_family(int, int) __kv_family(uint, unsigned)

#define __kv_geometry(V, each)                                       \
  __kv_function V fminf(V a, V b) { return min(a, b); }              \
  __kv_function V fmaxf(V a, V b) { return max(a, b); }              \
  __kv_function V fabs(V a) { return {each(__kv_one, fabsf)}; }      \
  __kv_function V floorf(V a) { return {each(__kv_one, floorf)}; }   \
  __kv_function V lerp(V a, V b, float t) { return a + t * (b - a); } \
  __kv_function float length(V a) { return sqrtf(dot(a, a)); }       \
  __kv_function V normalize(V a) { return a * rsqrtf(dot(a, a)); }
__kv_geometry(float2, __kv_each2) __kv_geometry(float3, __kv_each3) __kv_geometry(float4, __kv_each4)
__kv_function float lerp(float a, float b, float t) { return a + t * (b - a); }
__kv_function float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
