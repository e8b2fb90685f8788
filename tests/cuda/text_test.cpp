// What the emitted text says.
#include "backend/cuda/emit.hpp"
#include "backend/cuda/names.hpp"
#include "backend/cuda/writer.hpp"
#include "cases.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {
namespace {

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string device_part(const std::string& source) {
  const size_t start = source.find("extern \"C\" __global__");
  return source.substr(start, source.find("#ifndef __CUDACC_RTC__", start) - start);
}

}  // namespace

TEST_CASE("a kernel keeps the user's names and lines") {
  const std::string kernel = device_part(emitted("examples/matmul.kv").source);
  INFO(kernel);
  CHECK(has(kernel, "__launch_bounds__(256)"));
  CHECK(has(kernel, "const float* __restrict__ A, const float* __restrict__ B, float* __restrict__ C"));
  CHECK(has(kernel, "__shared__ __align__(16) float As[16][16];"));
  CHECK(has(kernel, "for (int k0 = 0; k0 < K; k0 += 16) {  // matmul.kv:11\n"));
  CHECK(has(kernel, "acc += As[int(threadIdx.y)][k] * Bs[k][int(threadIdx.x)];"));
  CHECK(has(kernel, "C[int64_t(row) * N + col] = acc;"));
}

TEST_CASE("min_blocks reaches the compiler") {
  CHECK(has(emitted("examples/gemm_double_buffer.kv").source, "__launch_bounds__(256, 2)"));
}

TEST_CASE("a mask names only lanes that exist") {
  const std::string& partial = emitted("teams.kv", "team_barriers").source;
  CHECK(has(partial, "__syncwarp(kv::run_mask<16>() & kv::warp_mask());"));
  CHECK(has(partial, "__syncwarp(15u & kv::warp_mask());"));
  CHECK(!has(emitted("examples/short_rows.kv").source, "warp_mask"));
}

TEST_CASE("the headers of 16-bit floats follow the types in use, and not the names") {
  const auto source = [](const std::string& head, const std::string& value) {
    return cuda::source(proved_text("kernel k(out Y: f32[1], " + head + " grid(1) block(1) { Y[0] = " + value + "; }"));
  };
  CHECK(!has(source("bfloat16: f32)", "bfloat16"), "#include <cuda_bf16.h>"));
  CHECK(has(source("a: f32)", "f32(bf16(a))"), "#include <cuda_bf16.h>"));
  CHECK(has(source("unused: f16)", "0.0"), "#include <cuda_fp16.h>"));
  CHECK(has(source("a: f32) requires f16(a) > 0.0", "a"), "#include <cuda_fp16.h>"));
}

TEST_CASE("assertions leave nothing behind, and a while loop cannot be deleted") {
  const std::string kernel = device_part(cuda::source(proved_text(R"(
    kernel spin(in Flag: i32[1], out Y: f32[1]) grid(1) block(1) {
      assert threadIdx.x < 12345;
      while Flag[0] == 0 unbounded { }
      Y[0] = 1.0;
    })")));
  CHECK(!has(kernel, "12345"));
  CHECK(has(kernel, "asm volatile(\"\");"));
}

TEST_CASE("a buffer that threads talk through is not __restrict__") {
  CHECK(has(emitted("memory.kv", "relay").source, "_kernel(float* X)"));
  CHECK(has(emitted("core/transpose_batched.kv").source, "float* Y,"));
  CHECK(has(emitted("loops/reduce.kv").source, "float* __restrict__ Y,"));
}

TEST_CASE("a proof that rests on a test of floats forbids flushing subnormals") {
  const auto source = [](const std::string& clause) {
    return cuda::source(proved_text("kernel k(a: f32, n: i32) requires " + clause + " grid(1) block(1) { }"));
  };
  CHECK(has(source("a > 0.0"), "without -ftz=true and --use_fast_math"));
  CHECK(!has(source("n > 0"), "--use_fast_math"));
}

TEST_CASE("a launcher gets a name that nothing else has") {
  CHECK(cuda::launcher_symbol("softmax", {}) == "softmax");
  CHECK(cuda::launcher_symbol("kv_cache", {}) == "kv_cache");
  CHECK(cuda::launcher_symbol("softmax", {.symbol = "mine"}) == "mine");
  for (const std::string taken : {"main", "class", "write", "select", "exp", "norm", "float4", "cudaMalloc", "EOF"}) {
    CHECK(cuda::launcher_symbol(taken, {}) == taken + "_");
    CHECK_THROWS_WITH(cuda::launcher_symbol("k", {.symbol = taken}),
                      "the name `" + taken + "` is reserved in C, C++ or CUDA");
  }
  for (const std::string malformed : {"1st", "a b", "f();", "é"}) {
    CHECK_THROWS_WITH(cuda::launcher_symbol("k", {.symbol = malformed}), "`" + malformed + "` is not a C identifier");
  }
}

TEST_CASE("names stay as they are unless they collide") {
  cuda::Names names;
  for (const std::string kept : {"acc", "As", "SEQ", "A_tile", "kv_len", "x_t"}) CHECK(names.fresh(kept) == kept);
  CHECK(names.fresh("int") == "int_");
  CHECK(names.fresh("int_") == "int_2");
  CHECK(names.fresh("__a__b") == "a_b");
  CHECK(names.fresh("_") == "v");
  names.enter();
  CHECK(names.fresh("acc") == "acc_2");
  names.leave();
  CHECK(names.fresh("acc") == "acc_2");
}

TEST_CASE("the user's text stays text") {
  CHECK(cuda::comment_text("a\n#error\r?\?/ \\") == "a #error ? ?/ /");
  CHECK(cuda::string_literal("\"\\\n?\?/é") == R"("\"\\\012?\?/\303\251")");
  const checker::Accepted accepted =
      proved_text("kernel k(out Y: f32[1]) grid(1) block(1) { Y[0] = 1.0; }", "a\n#error b\\");
  CHECK(!has(cuda::source(accepted) + cuda::header(accepted), "\n#error"));
}

}  // namespace kv::test
