// Small kernels with each verdict.
#pragma once

#include <string>

#include "support/catch.hpp"
#include "support/tools.hpp"
#include "support/workspace.hpp"

namespace kv::test {

inline const std::string kSafe =
    "kernel fill<W = 32>(out X: f32[N]) grid(ceil_div(N, W)) block(W) {\n"
    "  let i = blockIdx.x * W + threadIdx.x;\n"
    "  if i < N { X[i] = 1.0; }\n"
    "}\n";

inline const std::string kRacy =
    "kernel reverse(inout X: f32[8]) grid(1) block(8) {\n"
    "  let other = X[7 - threadIdx.x];\n"
    "  X[threadIdx.x] = other;\n"
    "}\n";

// Safe, since no square is negative, but proofs know nothing about floats.
inline const std::string kBeyondProof =
    "kernel square(a: f32, out X: f32[1]) grid(1) block(1) {\n"
    "  if !(a * a < 0.0) { X[0] = a; }\n"
    "}\n";

inline const std::string kMalformed = "kernel broken(out X: f32[1]) grid(1) block(1) { X[0] = nothing; }\n";

inline const std::string kRacyCuda = "__global__ void clash(float* y) { y[0] = threadIdx.x; }\n";

// Whether kverify was built with its importer. If not, skips.
inline bool reads_cuda() {
  if (!KVERIFY_HAS_IMPORTER) skip("kverify was built without kverify-import");
  return KVERIFY_HAS_IMPORTER;
}

#define CHECK_HOLDS(text, part)                   \
  do {                                            \
    const std::string whole = std::string(text);  \
    INFO(whole);                                  \
    CHECK(whole.find(part) != std::string::npos); \
  } while (false)

}  // namespace kv::test
