// One example for each rewrite, compared as text.
#include <regex>

#include "checker/ir/validate.hpp"
#include "kernels/sources.hpp"
#include "passes/simplify/simplify.hpp"
#include "passes/source/source.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

const std::set<Property> races = {Property::Race, Property::Barrier};

// The body on one line.
std::string simplified(const std::string& contract, const std::string& body, const std::set<Property>& only = {},
                       bool slices = false) {
  ir::Kernel kernel = lower("kernel k(n: i32, m: i32, u: u32, in X: i32[4096], inout Y: i32[4096], inout F: f32[64]) " +
                            contract + " {" + body + "}");
  simplify::simplify(kernel, only);
  if (slices) simplify::slice(kernel, only);
  ir::validate(kernel);
  const std::string text = std::regex_replace(source::text(kernel), std::regex(R"(\s+)"), " ");
  const size_t start = text.find('{') + 1;
  const std::string inside = text.substr(start, text.rfind('}') - start);
  return inside.size() < 2 ? "" : inside.substr(1, inside.size() - 2);
}

std::string in_one_block(const std::string& body, const std::set<Property>& only = {}, bool slices = false) {
  return simplified("grid(1) block(64)", body, only, slices);
}

std::string lifted_loop(const std::string& start, const std::string& test, const std::string& next) {
  return "var i = " + start + "; while true { let c = " + test + "; if c {} else { break; } Y[i] = 1; let j = " + next +
         "; i = j; }";
}

}  // namespace

TEST_CASE("the contract gives constants") {
  CHECK(simplified("requires n == 768 && m == n grid(2) block(64)",
                   "Y[threadIdx.y + blockIdx.z] = n + m + blockDim.x + gridDim.x;") == "Y[0] = 1602;");
  CHECK(simplified("requires m == n grid(1) block(64)", "Y[0] = m;") == "Y[0] = n;");
  CHECK(in_one_block("if threadIdx.x < 64 { Y[0] = 1; } else { Y[1] = 1; }") == "Y[0] = 1;");
}

TEST_CASE("an unused value stays only for its faults") {
  const std::string body = "var r: i32[2] = 0; let a = threadIdx.x + 1; let b = n + 1; let c = r[m]; let d = X[0] / 2;";
  CHECK(in_one_block(body) == "let b = n + 1; let r: i32[2] = 0; let c = r[m]; let unused = X[0];");
  CHECK(in_one_block(body, races) == "let unused = X[0];");
  CHECK(in_one_block("let a = n > 0 && X[n] > 0;") == "if n > 0 { let unused = X[n]; }");
}

TEST_CASE("bit operations take the forms that the prover knows") {
  CHECK(in_one_block("Y[0] = n & (m > 0 ? -1 : 255);") == "Y[0] = m > 0 ? n : n & 0xff;");
  CHECK(in_one_block("Y[0] = bitcast<i32>(u & bitcast<u32>(i32(m > 0 ? -2 : 255)));") ==
        "Y[0] = bitcast<i32>(u32(m > 0 ? i64(u) & 0xfffffffe : i64(u) & 0xff));");
  CHECK(simplified("requires -9 < n && n < 9 && -9 < m && m < 9 grid(1) block(1)",
                   "shared s: i8[1]; s[0] = bitcast<i8>(u8(n ^ m));") ==
        "shared s: i8[1]; s[0] = bitcast<i8>(u8(n ^ m));");
}

TEST_CASE("arithmetic that cannot wrap becomes plain") {
  const std::string index = "Y[0] = wrapping_add(wrapping_mul(blockIdx.x, blockDim.x), threadIdx.x);";
  CHECK(simplified("requires m > 0 && n + m - 1 <= 2147483647 grid((n + m - 1) / m) block(m)", index) ==
        "Y[0] = blockIdx.x * blockDim.x + threadIdx.x;");
  CHECK(simplified("grid(n) block(m)", index) ==
        "Y[0] = wrapping_add(wrapping_mul(blockIdx.x, blockDim.x), threadIdx.x);");
  CHECK(in_one_block("Y[i64(bitcast<u32>(threadIdx.x) * 4 + 1) + 2] = 1;") == "Y[threadIdx.x * 4 + 1 + 2] = 1;");
  CHECK(in_one_block("Y[bitcast<u32>(threadIdx.x) - 1 + 2] = 1;") == "Y[threadIdx.x - 1 + 2] = 1;");
  CHECK(in_one_block("Y[bitcast<u32>(threadIdx.x) - 1] = 1;") == "Y[u32(threadIdx.x) - 1] = 1;");
  CHECK(in_one_block("Y[(4 * i64(n) + 8) / 4] = 1;") == "Y[i64(n) + 2] = 1;");
}

TEST_CASE("products are bounded by the contract and by conditions") {
  const std::string body =
      "let r = blockIdx.x; let c = blockIdx.y; if r < n && c < m { Y[wrapping_add(wrapping_mul(r, m), c)] = 1; }";
  CHECK(simplified("requires n * m <= 2147483647 grid(u, u) block(1)", body) ==
        "if blockIdx.x < n && blockIdx.y < m { Y[blockIdx.x * m + blockIdx.y] = 1; }");
  CHECK(simplified("requires n <= 32768 && m <= 32768 grid(u, u) block(1)", body) ==
        "if blockIdx.x < n && blockIdx.y < m { Y[blockIdx.x * m + blockIdx.y] = 1; }");
  CHECK(simplified("grid(u, u) block(1)", body) ==
        "if blockIdx.x < n && blockIdx.y < m { Y[wrapping_add(wrapping_mul(blockIdx.x, m), blockIdx.y)] = 1; }");
}

TEST_CASE("a bound does not carry over to a product with a factor that may be negative") {
  CHECK(simplified("requires n * m <= 2147483647 grid(n) block(1)", "Y[wrapping_mul(blockIdx.x, m)] = 1;") ==
        "Y[wrapping_mul(blockIdx.x, m)] = 1;");
}

TEST_CASE("a multiple leaves no ragged tile") {
  CHECK(simplified("requires n % 64 == 0 && n * m <= 2147483647 && m >= 1 grid(ceil_div(n, 64)) block(64)",
                   "Y[wrapping_mul(blockIdx.x * 64 + threadIdx.x, m)] = 1;") ==
        "Y[(blockIdx.x * 64 + threadIdx.x) * m] = 1;");
}

TEST_CASE("flags become conditions") {
  CHECK(in_one_block("var f = false; let a = n > 0; if a { let b = X[n] > 0; f = b; } if f { Y[0] = 1; }") ==
        "if n > 0 && X[n] > 0 { Y[0] = 1; }");
  CHECK(in_one_block("var x = 0; if n > 0 { x = X[n]; } else { x = m; } Y[0] = x;") == "Y[0] = n > 0 ? X[n] : m;");
  CHECK(in_one_block("var f = false; if n > 0 { Y[1] = 1; if m > 0 { Y[2] = 1; f = true; } } if f { return; } sync;") ==
        "if n > 0 { Y[1] = 1; if m > 0 { Y[2] = 1; return; } } sync;");
  CHECK(in_one_block("if n > 0 { Y[0] = 1; sync; } else { return; } Y[1] = 1;") ==
        "if n <= 0 { return; } Y[0] = 1; sync; Y[1] = 1;");
}

TEST_CASE("a read of memory does not move past a write or a barrier") {
  CHECK(in_one_block("let a = Y[0]; sync; Y[1] = a;") == "let a = Y[0]; sync; Y[1] = a;");
  CHECK(in_one_block("let a = Y[0]; Y[1] = n > 0 ? a : 0;") == "let a = Y[0]; Y[1] = n > 0 ? a : 0;");
}

TEST_CASE("loops that count become for loops") {
  CHECK(in_one_block(lifted_loop("0", "i < n", "i + 1")) == "for i in 0..n { Y[i] = 1; }");
  CHECK(in_one_block(lifted_loop("0", "i < n", "i + 2")) == "for i in 0..n step 2 { Y[i] = 1; let unused = i + 2; }");
  CHECK(in_one_block(lifted_loop("0", "i <= n", "i + 2"), races) == "for i in 0..i64(n) + 1 step 2 { Y[i] = 1; }");
  CHECK(in_one_block(lifted_loop("u32(0)", "i != u", "i + 1")) == "for i in 0..i64(u) { Y[i] = 1; }");
  CHECK(simplified("requires m == 64 grid(1) block(1)", lifted_loop("0", "i + 8 <= m", "i + 8"), races) ==
        "for i in 0..57 step 8 { Y[i] = 1; }");
  CHECK(in_one_block(lifted_loop("63", "i >= 0", "i - 1")) == "for i_done in 0..64 { Y[63 - i_done] = 1; }");
  CHECK(in_one_block(lifted_loop("0", "i < n", "i + 1") + " Y[0] = i;") ==
        "var i = 0; for i_2 in 0..n { Y[i_2] = 1; i = i_2 + 1; } Y[0] = i;");
  CHECK(in_one_block("var p: u32 = 0; for i in 0..100 { Y[p] = 1; p += 8; }") ==
        "var p = 0; for i in 0..100 { Y[p] = 1; p += 8; }");
}

TEST_CASE("a limit that may differ at each test is not evaluated once") {
  CHECK(in_one_block(lifted_loop("0", "i < Y[0]", "i + 1")) == "var i = 0; while i < Y[0] { Y[i] = 1; i += 1; }");
  CHECK(in_one_block("let f = F[0];" + lifted_loop("0", "i < bitcast<i32>(f)", "i + 1")) ==
        "let f = F[0]; var i = 0; while i < bitcast<i32>(f) { Y[i] = 1; i += 1; }");
}

TEST_CASE("a counter that jumps past its limit does not count") {
  CHECK(simplified("requires m == 7 grid(1) block(1)", lifted_loop("0", "i != m", "i + 2")) ==
        "var i = 0; while true { Y[i] = 1; i += 2; }");
}

TEST_CASE("what holds at the head of a loop need not hold after a break") {
  CHECK(in_one_block("var x = 0; for i in 0..n { if X[i] > 0 { x = 1; break; } } Y[0] = x;") ==
        "var x = 0; for i in 0..n { if X[i] > 0 { x = 1; break; } } Y[0] = x;");
}

TEST_CASE("a stride counts only if it cannot wrap") {
  const std::string loop = lifted_loop("threadIdx.x", "i < n", "wrapping_add(i, blockDim.x)");
  CHECK(simplified("requires n <= 1073741824 grid(1) block(m)", loop) ==
        "for i in threadIdx.x..n step blockDim.x { Y[i] = 1; }");
  CHECK(simplified("grid(1) block(m)", loop) ==
        "var i = threadIdx.x; while i < n { Y[i] = 1; i = wrapping_add(i, blockDim.x); }");
  CHECK(in_one_block(lifted_loop("u32(0)", "i != u", "i + 2")) == "var i: u32 = 0; while i != u { Y[i] = 1; i += 2; }");
}

TEST_CASE("only the loops that steer by irregular values are unrolled") {
  CHECK(simplified("requires m == 8 grid(1) block(m)",
                   lifted_loop("bitcast<u32>(blockDim.x) / 2", "i > 0", "i >> 1")) == "Y[4] = 1; Y[2] = 1; Y[1] = 1;");
  CHECK(simplified("grid(1) block(m)", "var s = bitcast<u32>(blockDim.x); while s > 0 { Y[s + 1] = 1; s >>= 1; }") ==
        "var s = blockDim.x; while s > 0 { Y[s + 1] = 1; s >>= 1; }");
  const std::string fill = "var r: i32[2] = 0; var i = 0; while i < m { r[i] = X[i]; i += 1; }";
  CHECK(simplified("requires m == 2 grid(1) block(1)", fill + "Y[0] = r[n];") ==
        "var r: i32[2] = 0; for i in 0..2 { r[i] = X[i]; } Y[0] = r[n];");
  CHECK(simplified("requires m == 2 grid(1) block(1)", fill + "Y[r[0]] = r[1];") == "Y[X[0]] = X[1];");
}

TEST_CASE("a full mask goes where the block has whole warps") {
  const std::string body = "warp_sync(mask = 0xffffffff);";
  CHECK(in_one_block(body) == "warp_sync;");
  CHECK(simplified("requires m % 32 == 0 grid(1) block(m)", body) == "warp_sync;");
  CHECK(simplified("grid(1) block(m)", body) == "warp_sync(mask = 0xffffffff);");
}

TEST_CASE("the flags of a local that may have no value stay only for `ready`") {
  const std::string body =
      "shared none: i32[1]; var set = false; if n > 0 { sync; set = true; } Y[0] = set ? m : none[0];";
  CHECK(in_one_block(body, races, true) == "shared none: i32[1]; if n > 0 { sync; } Y[0] = 0;");
  CHECK(in_one_block(body, {Property::Ready}, true) ==
        "shared none: i32[1]; if n > 0 { sync; } else { let unused = none[0]; } Y[0] = 0;");
}

TEST_CASE("a slice keeps the accesses, and the values that steer") {
  CHECK(in_one_block("var a = 0.0; for i in 0..n { a += exp(F[i]); } F[0] = shuffle(a, 0);", races, true) ==
        "for i in 0..n { let unused = F[i]; } let shuffled = shuffle(0.0, 0); F[0] = 0.0;");
  CHECK(in_one_block("shared s: i32[64]; s[0] = n * m; sync; Y[s[0]] = n * m;", races, true) ==
        "shared s: i32[64]; s[0] = n * m; sync; Y[s[0]] = 0;");
  CHECK(in_one_block("Y[0] = n * m;", {}, true) == "let unused = n * m; Y[0] = 0;");
}

}  // namespace kv::test
