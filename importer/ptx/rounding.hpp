// Exact forms of the roundings and limits that LLVM's plain instructions lack.
#pragma once

#include "importer/ptx/builder.hpp"

namespace kv::importer::ptx {

// A number as the sum of two doubles: the nearest, and what that misses.
struct Exact {
  Value* nearest = nullptr;
  Value* error = nullptr;
};
Exact exact_sum(Builder& b, Value* x, Value* y);  // of two doubles
Exact exactly(Builder& b, Value* value, bool is_signed = false);

// `mode` is rz, rm or rp.
Value* round_directed(Builder& b, const Exact& value, llvm::Type* type, llvm::StringRef mode);

Value* flush_subnormal(Builder& b, Value* value);  // .ftz
Value* saturate(Builder& b, Value* value);         // .sat: into 0..1, and NaN gives 0
Value* rectify(Builder& b, Value* value);          // .relu: NaN stays
Value* keep_finite(Builder& b, Value* value);      // .satfinite: NaN stays

// Between a float and the i8 that holds an e4m3 or e5m2. Narrowing rounds to nearest, and saturates.
Value* to_fp8(Builder& b, Value* value, bool is_e4m3);
Value* half_of_fp8(Builder& b, Value* byte, bool is_e4m3);

}  // namespace kv::importer::ptx
