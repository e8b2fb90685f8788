// Softmax, normalisation, attention and tensor cores: right kernels are proved, and their wrong twins are not.
#include "checker/ensures/check.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "kernels/sources.hpp"
#include "mutants.hpp"
#include "refute/bounded/bounded.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace {

using kv::test::in_example;
using kv::test::in_ml;

kv::KernelResult verdict_on(const kv::test::Subject& subject) {
  const kv::frontend::Compilation compilation = subject.compile();
  INFO((compilation.errors.empty() ? "" : compilation.errors[0].message));
  REQUIRE(compilation.kernels.size() == 1);
  return kv::pipeline::verify(compilation.kernels[0]).result;
}

// `verify` looks for a counterexample first, so the search for a proof is asked by itself.
void check_refuted_and_not_proved(const std::vector<kv::test::Subject>& subjects) {
  for (const kv::test::Subject& subject : subjects) {
    INFO(subject.path << ' ' << subject.kernel << ": " << subject.to);
    CHECK(verdict_on(subject).with_status(kv::PropertyResult::Status::Refuted) == std::vector{kv::Property::Ensures});
    CHECK_FALSE(kv::ensures_prover::search(subject.safe()).certificate);
  }
}

std::string why_not_proved(const std::string& source) {
  const kv::ensures_prover::Search search = kv::ensures_prover::search(kv::test::proved_text(source));
  return search.certificate ? "proved" : search.open.at(0).reason;
}

}  // namespace

TEST_CASE("the examples prove their clauses, and so do their certificates") {
  const std::string name =
      GENERATE("reduce_sum", "softmax", "rmsnorm", "gemm_double_buffer", "gemm_wmma", "gemm_mma", "attention");
  INFO(name);
  const kv::KernelResult replayed = kv::pipeline::verify_certificate(in_example(name).certificate()).result;
  CHECK(replayed.properties.at(kv::Property::Ensures).status == kv::PropertyResult::Status::Proved);
}

TEST_CASE("an example is refuted if an operand is transposed, a tail dropped or a rescaling left out") {
  check_refuted_and_not_proved({
      in_example("reduce_sum", "first < N % 4", "first + 1 < N % 4"),
      in_example("reduce_sum", "(x[2] + x[3])", "(x[2] + x[2])"),
      in_example("softmax", "total *= exp(top - raised);", ""),
      in_example("softmax", "total = total * exp(top - raised)", "total = total"),
      in_example("softmax", "total * exp(top - row_top)", "total"),
      in_example("softmax", "for c in t..N step THREADS {\n", "for c in t..N - N % THREADS step THREADS {\n"),
      in_example("rmsnorm", "for c in t..D step THREADS { squares", "for c in t..D - 1 step THREADS { squares"),
      in_example("rmsnorm", "f32(w[e])", "f32(w[7 - e])"),
      in_example("gemm_double_buffer", "fma(a[i], b[j]", "fma(a[j], b[i]"),
      in_example("gemm_double_buffer", "0..ceil_div(K, BK)", "0..K / BK"),
      in_example("gemm_wmma", "b, 16, 16, 16, T, row_major", "b, 16, 16, 16, T, col_major"),
      in_example("gemm_wmma", "acc[i, j], row_major", "acc[i, j], col_major"),
      in_example("gemm_wmma", "0..K step BK", "0..K - K % BK step BK"),
      in_example("gemm_mma", "ldmatrix_trans(", "ldmatrix("),
      in_example("gemm_mma", "tiles = ceil_div(K, BK)", "tiles = K / BK"),
  });
}

TEST_CASE("attention is refuted if an operand is transposed or a rescaling left out") {
  for (const auto& subject : {in_example("attention", "ldmatrix_trans(", "ldmatrix("),
                              in_example("attention", "acc[j, h * 2 + e] *= shrink;", "")}) {
    INFO(subject.from);
    CHECK(verdict_on(subject).with_status(kv::PropertyResult::Status::Refuted) == std::vector{kv::Property::Ensures});
  }
}

TEST_CASE("a wrong reduction is refuted, and no rule proves it") {
  using kv::test::in_file;
  check_refuted_and_not_proved({
      in_ml("softmax_plain.half_warp"),
      in_ml("softmax_stable.maximum_not_shared"),
      in_ml("layernorm_two_pass.variance_not_reduced"),
      in_ml("attention_online.sum_not_rescaled"),
      in_ml("softmax_plain", "16 >> l", "16 >> l / 2"),
      in_ml("softmax_plain", "shuffle_xor", "shuffle_down"),
      in_ml("softmax_stable", "s += exp(X", "s += exp2(X"),
      in_ml("softmax_stable", "0..5 unroll { m", "0..4 unroll { m"),
      in_file("all_reduce", "written_out", "shuffle_xor(s, 2)", "shuffle_xor(s, 4)"),
      in_file("all_reduce", "warp_scan", "threadIdx.x >= 1 << l", "threadIdx.x > 1 << l"),
      in_file("all_reduce", "chunked_scan_with_carry_inside", "shuffle(s, 31)", "shuffle(s, 30)"),
      in_file("maxima", "block_maximum", "var m = -inf", "var m = 0.0"),
      in_file("maxima", "block_maximum", "Y[r] >= X[r, c]", "Y[r] <= X[r, c]"),
      in_file("maxima", "block_maximum", "Y[r] >= X[r, c]", "Y[r] > X[r, c]"),
      in_file("maxima", "minimum_by_comparison", "for k in 0..N", "for k in 2..N"),
      in_file("maxima", "minimum_by_comparison", "if X[k] < m", "if X[k] > m"),
      in_file("maxima", "rectified", "x + x * x", "x + x * x * x"),
      in_file("maxima", "rectified", "+ exp(x)", "+ 9.0 / (x + 0.5)"),
      in_file("maxima", "masked_softmax", "s += exp((c <= r ? X[r, c] : -inf)",
              "s += exp((c < r + 2 ? X[r, c] : -inf)"),
      in_file("maxima", "tiled_attention", "acc *= exp(m - raised);", ""),
      in_file("tensor_cores", "one_wmma", "col_major", "row_major"),
      in_file("tensor_cores", "tall_and_flat", "B[0], pitch = 16", "B[0], pitch = 8"),
      in_file("tensor_cores", "one_mma", "As[lane % 16, lane / 16 * 8",
              "As[lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8"),
  });
}

TEST_CASE("a wrong variance, mean, mask or clamp is refuted, and no rule proves it") {
  using kv::test::in_file;
  check_refuted_and_not_proved({
      in_file("quotients", "one_pass_layernorm", "- mean * mean", "- mean * mean * share"),
      in_file("quotients", "one_pass_variance", "s * s / f32(N)", "s * s / f32(N + 1)"),
      in_file("quotients", "variance_from_shares", "X[r, c] * share", "X[r, c] * share * share"),
      in_file("quotients", "welford", "f32(c + 1)", "f32(c + 2)"),
      in_file("quotients", "welford_with_a_count", "delta * (X[blockIdx.x, c] - mean)", "delta * delta"),
      in_file("quotients", "dividing_attention", "o * kept", "o * exp(m - raised)"),
      in_file("quotients", "attention_in_an_array", "weight / total", "weight"),
      in_file("quotients", "probabilities", "warp_sum(s)", "warp_sum(s) * 0.5"),
      in_file("quotients", "sigmoid", "1.0 + exp", "0.5 + exp"),
      in_file("quotients", "repeated", "first <= 32", "first <= 35"),
      in_file("maxima", "added_mask", "s += exp(scale * X[r, c] + (c <= r", "s += exp(scale * X[r, c] + (c <= r + 1"),
      in_file("maxima", "largest_magnitude", "var m = 0.0", "var m = 0.5"),
      in_file("maxima", "log_sum_of_powers", "- log2(s)", "- log(s)"),
      in_file("maxima", "log_sum_of_powers", "(X[r, c] - m) * scale", "X[r, c] * scale"),
      in_file("maxima", "softmax_by_trees", "totals[t] = s", "totals[t] = t == 7 ? 0.0 : s"),
      in_file("ranges", "argmax_of_four_lanes", "best = index", "best = E"),
      in_file("cases", "relu6", "0.0), 6.0)", "0.0), 7.0)"),
      in_file("cases", "relu6", "max(X[i], 0.0)", "max(X[i], -1.0)"),
      in_file("cases", "clamp_in_place", "requires low <= high", ""),
      in_file("cases", "relu_by_branch", "X[i] > 0.0", "X[i] > -2.0"),
      in_file("cases", "leaky", ": 0.125 * x", ": 0.0"),  // never below the clause's value
      in_file("cases", "leaky", ": 0.125 * x", ": x"),    // never above it
      in_file("cases", "magnitudes", "X[i] < 0.0", "X[i] > 0.0"),
      in_file("cases", "halved", "X[i] <= 2.0", "X[i] <= 3.0"),
  });
}

// Each of the divisors but the last can be 0, and then the device gives a NaN.
TEST_CASE("only a divisor that is positive cancels") {
  const auto reason = [](const std::string& divisor) {
    return why_not_proved(
        "kernel k(in X: f32[N], out Y: f32[1]) ensures Y[0] == 1.0 grid(1) block(1) { var s = 0.0; "
        "for k in 1..N { s += exp(X[k]); } let d = " +
        divisor + "; Y[0] = d / d; }");
  };
  for (const char* divisor :
       {"f32(N - 1)", "X[0] * X[0]", "abs(X[0])", "s", "exp(X[0]) - 1.0", "exp(N > 1 ? X[0] : -inf)"}) {
    INFO(divisor);
    CHECK(kv::test::says(reason(divisor), "could not be matched"));
  }
  CHECK(reason("s + exp(X[0])") == "proved");
}

// Each of these gives a NaN or an infinity on the device, and would be right if -inf were a number.
TEST_CASE("an infinity is never taken for a real number") {
  const auto reason = [](const std::string& value, const std::string& body) {
    return why_not_proved("kernel k(in X: f32[N], out Y: f32[1]) ensures Y[0] == " + value +
                          " grid(1) block(1) { var m = -inf; for k in 1..N { m = max(m, X[k]); } " + body + " }");
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"X[0]", "Y[0] = X[0] + m - m;"},
      {"0.0", "Y[0] = 0.0 * m;"},
      {"1.0", "Y[0] = exp(m - m);"},
      {"0.0", "let d = m - m; Y[0] = d - d;"},
      {"0.0", "let low = min(m, X[0]); Y[0] = low - low;"},
      {"0.0", "let low = m < X[0] ? m : X[0]; Y[0] = low - low;"},
      {"0.0", "shared s: f32[1]; s[0] = m; let again = s[0]; Y[0] = again - again;"},
      {"0.0", "shared s: f32[1]; s[0] = 0.0; atomic_add(s[0], m); let again = s[0]; Y[0] = again - again;"},
      {"0.0", "let masked = X[0] + (N > 3 ? 0.0 : -inf); Y[0] = masked - masked;"},
      {"0.0", "Y[0] = exp(inf + (N > 3 ? -inf : -inf));"},
      {"0.0", "Y[0] = exp((N > 3 ? X[0] : inf) + -inf);"},
      {"0.0", "let masked = m + (N > 1 ? -inf : 0.0); Y[0] = N > 1 ? 0.0 : masked - masked;"},
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp((m - X[0]) * X[0]);"},
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp(m * -2.0);"},
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp(m * (0.0 * X[0]));"},
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp(m * m);"},
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp(X[0] - m * 2.0);"},
      {"0.0", "let twice = m * 2.0; Y[0] = N > 1 ? 0.0 : exp(twice) + twice - twice;"},
      // These two saturate instead.
      {"0.0", "Y[0] = N > 1 ? 0.0 : exp(f32(e4m3(m)) - X[0]);"},
      {"0.0", "Y[0] = f32(e5m2(m)) <= m ? 0.0 : 1.0;"},
      {"0.0", "let high = max(inf, X[0]); Y[0] = high - high;"}};
  for (const auto& [value, body] : cases) {
    INFO(body);
    CHECK(kv::test::says(reason(value, body), "no real number"));
  }
  // An array hands it from one iteration to the next, unless each has its own.
  const std::string use = "let x = a[0]; y = x - x; a[0] = -inf; } Y[0] = y;";
  CHECK(kv::test::says(reason("0.0", "var y = 0.0; var a: f32[1] = 0.0; for r in 0..N { " + use), "no real number"));
  CHECK(reason("0.0", "var y = 0.0; for r in 0..N { var a: f32[1] = 0.0; " + use) == "proved");
  CHECK(reason("X[0]", "m = max(m, X[0]); Y[0] = X[0] + m - m;") == "proved");
  CHECK(reason("0.0", "Y[0] = exp(-inf - X[0]);") == "proved");
  CHECK(reason("0.0", "Y[0] = N > 1 ? 0.0 : exp(2.0 * (m - X[0]));") == "proved");
  CHECK(reason("0.0", "Y[0] = 0.0 * f32(e4m3(max(m, X[0])));") == "proved");
  CHECK(reason("0.0", "Y[0] = exp(X[0] + (N > 3 ? 0.0 : -inf) + (N > 2 ? -inf : 0.0));") == "proved");
}

TEST_CASE("nothing that a bitcast may reach is taken for a real number") {
  const auto reason = [](const std::string& clause, const std::string& body) {
    return why_not_proved("kernel k(n: u32, x: f32, out Y: f32[1], out Z: f32[1]) ensures " + clause +
                          " grid(1) block(1) { let any = bitcast<f32>(n); Z[0] = x; " + body + " }");
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"abs(Y[0]) >= 0.0", "Y[0] = any;"},
      {"Y[0] == Y[0]", "Y[0] = any;"},
      {"Y[0] >= 0.0", "Y[0] = abs(any);"},
      {"Y[0] >= 0.0", "Y[0] = any < 0.0 ? 0.0 : any;"},
      {"Y[0] == 0.0", "shared s: f32[1]; s[0] = any; let again = s[0]; Y[0] = again - again;"},
      {"Y[0] == 0.0", "var v = x; for i in 0..i32(n % 8) { v += any; } Y[0] = v - v;"}};
  for (const auto& [clause, body] : cases) {
    INFO(clause << " after " << body);
    CHECK(kv::test::says(reason(clause, body), "depends on a bitcast"));
  }
  CHECK(reason("Z[0] == x", "Y[0] = any;") == "proved");
}

TEST_CASE("the layouts of mma and ldmatrix are the interpreter's, for every type") {
  using Kind = kv::ensures_bounded::Verdict::Kind;
  const auto agree = [](const std::string& source, bool is_right) {
    const kv::frontend::Compilation compilation = kv::pipeline::load("k.kv", source, {});
    INFO(source << (compilation.errors.empty() ? "" : compilation.errors[0].message));
    const kv::ir::Kernel& kernel = compilation.kernels.at(0);
    CHECK(kv::ensures_prover::search(kv::test::proved(compilation)).certificate.has_value() == is_right);
    kv::counterexample::ExtremeSweeps sweeps(0, 1);
    CHECK(kv::ensures_bounded::check(kernel, kv::counterexample::Features(kernel),
                                     kv::counterexample::plain_trial(kernel), {}, {.max_steps = 10'000'000}, sweeps)
              .kind == (is_right ? Kind::AllContents : Kind::Violated));
  };
  // RUN elements fill a register.
  const auto product = [](const std::string& a, const std::string& b, int run, const std::string& depth) {
    return "kernel k<TA: type = " + a + ", TB: type = " + b + ", RUN = " + std::to_string(run) + R"(>(
      in A: TA[16, 8 * RUN], in B: TB[8 * RUN, 8], out C: f32[16, 8]) target(sm_89)
      ensures forall i in 0..16: forall j in 0..8: C[i, j] == sum(k in 0..)" +
           depth + R"(: f32(A[i, k]) * f32(B[k, j]))
      grid(1) block(32) {
      let g = threadIdx.x / 4; let q = threadIdx.x % 4;
      var a: TA[4 * RUN] = TA(0.0); var b: TB[2 * RUN] = TB(0.0); var c: f32[4] = 0.0;
      for e in 0..4 * RUN unroll { a[e] = A[g + e / RUN % 2 * 8, q * RUN + e % RUN + e / (2 * RUN) * 4 * RUN]; }
      for e in 0..2 * RUN unroll { b[e] = B[q * RUN + e % RUN + e / RUN * 4 * RUN, g]; }
      )" + (run == 1 ? "mma_tf32" : "mma") +
           R"((c, a, b);
      for e in 0..4 unroll { C[g + e / 2 * 8, q * 2 + e % 2] = c[e]; } })";
  };
  agree(product("e4m3", "e5m2", 4, "32"), true);
  agree(product("e5m2", "e5m2", 4, "16"), false);
  agree(product("bf16", "bf16", 2, "16"), true);
  agree(product("f32", "f32", 1, "8"), true);
  const auto rows = [](const std::string& column) {
    return "kernel k(in A: e4m3[16, 16], out C: f32[32, 8]) target(sm_89) ensures forall i in 0..32: forall e in 0..8: "
           "C[i, e] == f32(A[" +
           column + R"(]) grid(1) block(32) {
      shared As: e4m3[16, 16]; load As from A[0, 0]; sync;
      var a: e4m3[8] = e4m3(0.0);
      ldmatrix(a, As[threadIdx.x % 16, 0 +: 16]);
      for e in 0..8 unroll { C[threadIdx.x, e] = f32(a[e]); } })";
  };
  agree(rows("e / 4 * 8 + i / 4, i % 4 * 4 + e % 4"), true);
  agree(rows("e / 2 % 2 * 8 + i / 4, i % 4 * 2 + e % 2"), false);
}

TEST_CASE("a mask leaves nothing of its exponential") {
  const std::string masked = GENERATE("c ? X[0] : -inf", "X[0] + (c ? 0.0 : -inf)");
  INFO(masked);
  const auto reason = [&](const std::string& value) {
    return why_not_proved("kernel k(c: bool, in X: f32[1], out Y: f32[1]) ensures Y[0] == " + value +
                          " grid(1) block(1) { let x = " + masked + "; Y[0] = exp(x - X[0]); }");
  };
  CHECK(reason("(c ? 1.0 : 0.0)") == "proved");
  CHECK(kv::test::says(reason("1.0"), "could not be matched"));
}

TEST_CASE("nothing is known of a fragment that the lanes fill or name differently") {
  const auto reason = [](const std::string& statement) {
    return why_not_proved(
        "kernel k(out C: f32[16, 16]) ensures forall i in 0..16: forall j in 0..16: C[i, j] == 1.0 grid(1) block(32) { "
        "var c: fragment<acc, 16, 16, 16, f32> = 1.0; var x: f32[8] = 2.0; " +
        statement + " store_fragment(C[0, 0], c, row_major); }");
  };
  CHECK(reason("") == "proved");
  for (const char* statement :
       {"if threadIdx.x == 5 { c = 2.0; }", "c = threadIdx.x == 5 ? 2.0 : 1.0;", "if threadIdx.x == 5 { c = x; }"}) {
    INFO(statement);
    CHECK(kv::test::says(reason(statement), "no last writer"));
  }
}

TEST_CASE("a maximum over an empty range is a fault of the clause") {
  const kv::KernelResult result =
      kv::pipeline::verify(
          kv::test::lower("kernel k(in X: f32[N], out Y: f32[1]) ensures Y[0] == max(k in 1..N: X[k]) "
                          "grid(1) block(1) { var m = -inf; for k in 1..N { m = max(m, X[k]); } Y[0] = m; }"))
          .result;
  CHECK(result.verdict != kv::Verdict::Proved);
  CHECK(result.findings.at(0).code == kv::Property::Bounds);
  CHECK(kv::test::says(result.findings.at(0).message, "empty"));
}

TEST_CASE("no mutant of a reduction is both proved and seen to be wrong") {
  kv::test::MutantCounts counts;
  const auto alone = [](const std::string& file, const std::string& kernel) {
    const std::string all = kv::test::text_of(kv::test::in_file(file, kernel).path);
    const size_t start = all.find("kernel " + kernel + "(");
    return "import \"specs\";\n" + all.substr(start, all.find("\n}\n", start) + 3 - start);
  };
  const auto whole = [](const std::string& name) { return kv::test::text_of(in_ml(name).path); };
  for (const std::string& text :
       {whole("softmax_stable"), whole("layernorm_two_pass"), whole("attention_online"), alone("quotients", "welford"),
        alone("quotients", "one_pass_variance"), alone("cases", "clamped_product")}) {
    counts.judge(text, 40,
                 [](const kv::ir::Kernel& kernel) { return kv::ensures_bounded::refute(kernel, {}).has_value(); });
  }
  CHECK(counts.proved >= 3);
  CHECK(counts.wrong >= 3);
}
