#include "execute/interpreter/interpreter.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"

namespace kv::interpreter {
namespace {

// Runs a kernel for C[m, n] = A[m, k] x B[k, n] on small integers, which every type holds exactly.
void check_product(const std::string& source, int64_t m, int64_t n, int64_t k) {
  INFO(source);
  const ir::Kernel kernel = test::lower(source);
  const auto a = [](int64_t offset) { return offset * 7 % 11 - 5; };
  const auto b = [](int64_t offset) { return offset * 5 % 13 - 6; };
  const ir::SymbolId c = test::symbol_named(kernel, "C");
  const ir::Type input = kernel.symbols[test::symbol_named(kernel, "A")].type, output = kernel.symbols[c].type;
  for (const bool detect : {true, false}) {
    Launch launch = test::launch_with(kernel, {{"M", m}, {"N", n}, {"K", k}});
    launch.buffers[test::symbol_named(kernel, "A")].fill = [&](int64_t offset) {
      return from_integer(input, a(offset));
    };
    launch.buffers[test::symbol_named(kernel, "B")].fill = [&](int64_t offset) {
      return from_integer(input, b(offset));
    };
    launch.buffers[c].dense.resize(m * n * ir::bytes(output));
    const Result result = run(kernel, launch, {.detect = detect});
    INFO(result.fault.value_or(Fault()).message);
    REQUIRE(result.status == Status::Finished);
    int wrong = 0;
    for (int64_t cell = 0; cell < m * n; ++cell) {
      int64_t sum = 0;
      for (int64_t i = 0; i < k; ++i) sum += a(cell / n * k + i) * b(i * n + cell % n);
      wrong += launch.buffers[c].at(output, cell) != from_integer(output, sum) ? 1 : 0;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("tiled products are right at ragged sizes") {
  check_product(test::corpus_file("core/matmul").text, 37, 19, 45);
  check_product(test::corpus_file("core/matmul_flat").text, 37, 19, 45);
  check_product(test::corpus_file("fast/register_tiles").text, 37, 20, 44);
}

TEST_CASE("wmma multiplies in each shape and layout") {
  check_product(R"(kernel k(in A: f16[32, 16], in B: f16[16, 8], out C: f32[32, 8]) grid(1) block(32) {
    var a: fragment<a, 32, 8, 16, f16, row_major> = 0.0;
    var b: fragment<b, 32, 8, 16, f16, row_major> = 0.0;
    var c: fragment<acc, 32, 8, 16, f32>[2] = 0.0;
    load_fragment(a, A[0, 0]); load_fragment(b, B[0, 0]); mma(c[1], a, b); store_fragment(C[0, 0], c[1], row_major); })",
                32, 8, 16);
  // The transpose of a product is the product of the transposes, the other way round.
  check_product(R"(kernel k(in A: i8[16, 16], in B: i8[16, 16], out C: i32[16, 16]) grid(1) block(32) {
    var a: fragment<a, 16, 16, 16, i8, col_major> = 0;
    var b: fragment<b, 16, 16, 16, i8, col_major> = 0;
    var c: fragment<acc, 16, 16, 16, i32> = 0;
    load_fragment(a, B[0, 0]); load_fragment(b, A[0, 0]); mma(c, a, b); store_fragment(C[0, 0], c, col_major); })",
                16, 16, 16);
}

TEST_CASE("ldmatrix and mma.sync agree with PTX's layouts") {
  const std::string store = "for i in 0..4 { C[t / 4 + 8 * (i / 2), 2 * (t % 4) + i % 2] = c[i]; } }";
  check_product(R"(kernel k(in A: bf16[16, 16], in B: bf16[16, 8], out C: f32[16, 8]) grid(1) block(32) {
    let t = threadIdx.x; shared As: bf16[16, 16]; shared Bs: bf16[16, 8];
    load As from A[0, 0]; load Bs from B[0, 0]; sync;
    var a: bf16[8] = 0.0; var b: bf16[4] = 0.0; var c: f32[4] = 0.0;
    ldmatrix(a, As[t % 16, t / 16 * 8 +: 8]); ldmatrix_trans(b, Bs[t % 16, 0 +: 8]); mma(c, a, b);)" +
                    store,
                16, 8, 16);
  check_product(R"(kernel k(in A: i8[16, 32], in B: i8[32, 8], out C: i32[16, 8]) grid(1) block(32) {
    let t = threadIdx.x; shared As: i8[16, 32]; load As from A[0, 0]; sync;
    var a: i8[16] = 0; var b: i8[8] = 0; var c: i32[4] = 0;
    ldmatrix(a, As[t % 16, t / 16 * 16 +: 16]);
    for i in 0..8 { b[i] = B[4 * (t % 4) + i % 4 + 16 * (i / 4), t / 4]; }
    mma(c, a, b);)" +
                    store,
                16, 8, 32);
}

TEST_CASE("an atomic addition of f32 flushes subnormals in global memory, and not in shared") {
  const ir::Kernel kernel = test::lower(R"(kernel k(a: f32, b: f32, out Y: f32[2]) grid(1) block(1) {
    shared s: f32[1]; s[0] = a; atomic_add(s[0], b); Y[0] = a; atomic_add(Y[0], b); Y[1] = s[0]; })");
  using Sums = std::pair<Bits, Bits>;
  const auto in_global_and_shared = [&](Bits a, Bits b) {
    Launch launch{.arguments = {{test::symbol_named(kernel, "a"), a}, {test::symbol_named(kernel, "b"), b}}};
    Contents& sums = launch.buffers[test::symbol_named(kernel, "Y")];
    sums.dense.resize(8);
    REQUIRE(run(kernel, launch).status == Status::Finished);
    return Sums(sums.at(ir::Type::F32, 0), sums.at(ir::Type::F32, 1));
  };
  constexpr Bits kLeastNormal = 0x00800000, kMinus = 0x80000000;
  CHECK(in_global_and_shared(kLeastNormal, 5) == Sums(kLeastNormal, kLeastNormal + 5));
  CHECK(in_global_and_shared(5, kLeastNormal) == Sums(kLeastNormal, kLeastNormal + 5));
  CHECK(in_global_and_shared(kLeastNormal, kMinus + kLeastNormal + 5) == Sums(kMinus, kMinus + 5));
  CHECK(in_global_and_shared(kLeastNormal, kLeastNormal) == Sums(2 * kLeastNormal, 2 * kLeastNormal));
}

TEST_CASE("a faulty run leaves dense buffers as they were") {
  const ir::Kernel kernel = test::lower("kernel k(inout Y: i32[N]) grid(1) block(1) { Y[0] = 7; Y[1] = 7; }");
  for (const bool detect : {true, false}) {
    Launch launch = test::launch_with(kernel);
    Contents& contents = launch.buffers[test::symbol_named(kernel, "Y")];
    contents.dense.resize(4);
    CHECK(run(kernel, launch, {.detect = detect}).status == Status::Faulted);
    CHECK(contents.at(ir::Type::I32, 0) == 0);
  }
}

}  // namespace
}  // namespace kv::interpreter
