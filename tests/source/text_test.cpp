// How the text reads, and what stands for the forms that the language lacks.
#include "checker/ir/validate.hpp"
#include "kernels/behaviour.hpp"
#include "kernels/sources.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/source.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

const std::string kHead = "kernel k(n: i32, in X: f32[N], inout Y: f32[N])\n  grid(1)\n  block(1)\n{\n";

ir::Kernel with_body(const std::string& body) { return lower(kHead + body + "}\n"); }

void rename(ir::Kernel& kernel, const std::map<std::string, std::string>& names) {
  for (ir::Symbol& symbol : kernel.symbols) {
    if (names.contains(symbol.name)) symbol.name = names.at(symbol.name);
  }
}

// Both end so, with the same results.
void check_ends(const ir::Kernel& kernel, const std::string& ending) {
  ir::validate(kernel);
  INFO(source::text(kernel));
  const Behaviour wanted = behaviour(kernel, small_inputs(4));
  CHECK(wanted.ending == ending);
  CHECK_THAT(difference(behaviour(lower(source::text(kernel)), small_inputs(4)), wanted), Catch::Matchers::Equals(""));
}

TEST_CASE("a kernel that is written plainly prints as it was written") {
  const std::string text =
      R"(kernel all(a: f32, pitch: i64, in X: f16[M, 2 * N] stride(pitch, 1), in I: u32[N], inout Y: f32[N])
  requires forall i in 0..N: I[i] < N
  ensures Y[0] == old(Y[0]) + sum(k in 0..N: f32(X[0, k]))
  grid(ceil_div(N, 32), M)
  block(32)
  min_blocks(2)
{
  shared s: f16[2, 256];
  let t = threadIdx.x;
  let wide: i64 = t < 4 ? 1 : -1;
  var total = 0.1;
  let v = X[blockIdx.y, t * 8 +: 8];
  var bits: u32[2] = 0;
  for i in 0..N step 32 unroll 4
    invariant i % 32 == 0
  {
    if i + t >= N { break; }
    total += a * (f32(v[i & 7]) - -1e-05);
    bits[1] ^= I[i] & 0xff00;
  }
  let other = shuffle_xor(total, 1, width = 8, mask = 0xffff);
  if (t < 2) == (wide > 0) {
    atomic_add(Y[I[t]], other);
  } else if !(a < inf) {
    warp_sync(width = 4);
  } else {
    copy_async s[1, t * 8 +: 8] from X[0, t * 8 +: 8] else 0;
    commit;
    wait 0;
  }
  let voters = sync_count(bits[0] >> t != 0);
  { let view = materialize s; }
  assert voters <= 32;
  free s;
}
)";
  CHECK(source::text(lower(text)) == text);
}

TEST_CASE("needless conversions and empty arms go") {
  const ir::Kernel kernel = with_body(R"(
    let u = bitcast<u32>(n);
    if bool(u) {} else { Y[i64(n)] = f32(i64(i32(u8(wrapping_add(u, 1))))); }
    Y[1] = f32(i32(n > 0)) + f32(u8(u32(n)));
    if n < 3 {} else { return; }
    if X[0] < 1.0 {} else { Y[0] = Y[0] * 2.0; })");
  CHECK(source::text(kernel) == kHead + R"(  let u = u32(n);
  if u == 0 {
    Y[n] = f32(u8(u + 1));
  }
  Y[1] = f32(n > 0) + f32(u8(n));
  if n >= 3 { return; }
  if !(X[0] < 1.0) {
    Y[0] *= 2.0;
  }
}
)");
}

TEST_CASE("a name gets a suffix only where it would hide another or is not free") {
  ir::Kernel kernel = with_body(R"(
    for i in 0..n { let a = X[i]; let b = a; let c = b; Y[i] = c; }
    for i in 0..n { let d = i; let e = d; Y[e] = 0.0; })");
  rename(kernel, {{"a", "x"}, {"b", "x"}, {"c", "x"}, {"d", "threadIdx"}, {"e", "n"}});
  CHECK(source::text(kernel) == kHead + R"(  for i in 0..n {
    let x = X[i];
    let x_2 = x;
    let x_3 = x_2;
    Y[i] = x_3;
  }
  for i in 0..n {
    let threadIdx_ = i;
    let n_2 = threadIdx_;
    Y[n_2] = 0.0;
  }
}
)");
  CHECK(source::free_name("in") == "in_");
  CHECK(source::free_name("f16") == "f16_");
  CHECK(source::free_name("out") == "out");
  CHECK(source::free_name("2.a b") == "_2_a_b");
  CHECK(source::free_name("") == "_");
}

TEST_CASE("a specification names the arguments as the kernel's text does") {
  ir::Kernel kernel = lower(
      "kernel k(a: i32, in_: i32, in I: i32[N]) requires forall i in 0..N: I[i] < a * (in_ + 1) "
      "grid(1) block(1) {}");
  rename(kernel, {{"a", "in"}, {"i", "N"}});
  const std::string clause = source::text(kernel, kernel.preconditions[0].condition);
  CHECK(clause == "forall N_2 in 0..N: I[N_2] < in__2 * (in_ + 1)");
  CHECK(source::text(kernel).find("requires " + clause + "\n") != std::string::npos);
}

TEST_CASE("a size that no shape names keeps its range") {
  ir::Kernel kernel = with_body("Y[0] = f32(n);");
  kernel.symbols[symbol_named(kernel, "n")].space = ir::Space::Size;
  CHECK(source::text(kernel).find("requires n >= 1 && n <= 1073741824\n") != std::string::npos);
  check_ends(kernel, "finished");
}

TEST_CASE("a copy between arrays of different shapes keeps the order of the elements") {
  ir::Kernel kernel = with_body(R"(
    var square: f32[2, 2] = 0.0; var column: f32[4, 1] = 0.0; var v = X[0 +: 4];
    v = X[4 +: 4]; v = X[4 +: 4]; Y[0 +: 4] = v; Y[4] = square[1, 0] + column[3, 0];)");
  const auto whole = [&](const char* name) { return ir::Place{symbol_named(kernel, name), {}, 4}; };
  const auto last = kernel.body.rbegin();
  last[3].target = whole("square");
  last[2].target = whole("column");
  last[2].sources = {whole("square")};
  last[1].sources = {whole("column")};
  check_ends(kernel, "finished");
}

TEST_CASE("a part that is wider than its row stays a fault") {
  ir::Kernel kernel = with_body("var a: f32[2, 2] = 0.0; a[0, 0 +: 2] = X[0]; Y[0] = a[0, 0];");
  kernel.body[1].target->width = 3;
  check_ends(kernel, "bounds");
}

TEST_CASE("a slot with several lifetimes is declared once, and marked") {
  const ir::Kernel kernel =
      with_body("var gap = 1; while gap < 4 { shared s: f32[1]; s[0] = X[gap]; Y[gap] = s[0]; gap *= 2; }");
  CHECK(source::text(kernel).starts_with(kHead + "  shared s: f32[1];  // lives longer than in the original\n"));
  check_ends(kernel, "finished");
}

}  // namespace
}  // namespace kv::test
