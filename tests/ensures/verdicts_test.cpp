// The prover and the exact runs share no code, so each checks the other.
#include "driver/pipeline/pipeline.hpp"
#include "kernels/sources.hpp"
#include "mutants.hpp"
#include "refute/bounded/bounded.hpp"
#include "refute/explore/explore.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace {

using kv::Property;
using kv::Verdict;
using kv::test::in_corpus;
using kv::test::in_file;
using kv::test::Subject;
using Bounded = kv::ensures_bounded::Verdict;
using Status = kv::PropertyResult::Status;

constexpr int64_t kManySteps = 200'000'000;

kv::ir::Kernel kernel_of(const Subject& subject) {
  kv::frontend::Compilation compilation = subject.compile();
  INFO((compilation.errors.empty() ? "" : compilation.errors[0].message));
  REQUIRE(compilation.kernels.size() == 1);
  return compilation.kernels[0];
}

// The sizes take the values in turn.
Bounded checked_at(const kv::ir::Kernel& kernel, const std::vector<int>& sizes, int64_t steps = 1'000'000,
                   int64_t sweep_steps = 0) {
  const kv::counterexample::Features features(kernel);
  kv::counterexample::Trial trial = kv::counterexample::plain_trial(kernel);
  for (size_t i = 0; i < features.integers.size(); ++i) {
    kv::counterexample::set_argument(kernel, trial, features.integers[i], sizes[i % sizes.size()]);
  }
  kv::counterexample::ExtremeSweeps sweeps(sweep_steps, 1);
  return kv::ensures_bounded::check(kernel, features, trial, {}, {.max_steps = steps}, sweeps);
}

// `x` is an element of the input, which is a small whole number in every sample.
kv::ir::Kernel elementwise(const std::string& clause, const std::string& body) {
  return kv::test::lower("kernel k(in X: f32[N], out Y: f32[N]) ensures forall i in 0..N: " + clause +
                         " grid(N) block(1) { let i = blockIdx.x; let x = X[i];" + body + "}");
}

bool any_note_has(const kv::Diagnostic& finding, const std::string& text) {
  return std::ranges::any_of(finding.notes,
                             [&](const std::string& note) { return note.find(text) != std::string::npos; });
}

}  // namespace

TEST_CASE("right kernels are proved, and agree with exact runs") {
  const std::string file = GENERATE("elementwise", "moves", "products", "reductions", "ranges", "all_reduce", "maxima",
                                    "tensor_cores", "quotients", "cases");
  const kv::frontend::Compilation compilation = kv::pipeline::load_file("tests/ensures/kernels/" + file + ".kv", {});
  REQUIRE(compilation.errors.empty());
  for (const kv::ir::Kernel& kernel : compilation.kernels) {
    INFO(kernel.name);
    const kv::pipeline::Outcome outcome = kv::pipeline::verify(kernel);
    CHECK(outcome.result.verdict == Verdict::Proved);
    if (!outcome.accepted) continue;
    const kv::KernelResult replayed = kv::pipeline::verify_certificate(outcome.accepted->certificate()).result;
    CHECK(replayed.properties.at(Property::Ensures).status == Status::Proved);
    const Bounded::Kind kind = checked_at(kernel, {20, 3, 9}, kManySteps).kind;
    CHECK((kind == Bounded::Kind::AllContents || kind == Bounded::Kind::Sampled));
  }
}

TEST_CASE("wrong kernels are refuted") {
  const std::vector<Subject> subjects = {
      in_corpus("matmul", "0..K step", "0..K - TILE + 1 step"),
      in_corpus("matmul", "acc +=", "acc ="),
      in_corpus("saxpy", "old(Y[i])", "Y[i]"),
      in_corpus("row_sum", "half > 0", "half > 1"),
      in_file("elementwise", "relu", "X[i] > 0.0", "X[i] < 0.0"),
      in_file("elementwise", "leaky_in_place", "Y[i] < 0.0", "Y[i] > 0.0"),
      in_file("elementwise", "silu", "exp(-x)", "exp(x)"),
      in_file("elementwise", "iota", "Y[i] >= 0", "Y[i] > 0"),
      in_file("elementwise", "add_wrapping", " % (1 << 32)", ""),
      in_file("elementwise", "causal_mask", "j > blockIdx.y", "j >= blockIdx.y"),
      in_file("moves", "gather", "Table[id, d]", "Table[0, d]"),
      in_file("moves", "reverse_in_place", "= front", "= X[i]"),
      in_file("moves", "reverse_through_a_slot", "s[N - 1 - i]", "s[i]"),
      in_file("moves", "zero_padded", "min(4, N", "min(3, N"),
      in_file("moves", "beside_a_tile", "pitch = 32", "pitch = 24"),
      in_file("products", "gram_in_memory", "= 0.0", "= 1.0"),
      in_file("products", "double_buffered", "As[tile % 2, threadIdx.y", "As[tile % 2, threadIdx.x"),
      in_file("reductions", "warp_dot", "step 32", "step 33"),
      in_file("reductions", "atomic_total", "threadIdx.x == 0", "threadIdx.x <= 1"),
      in_file("reductions", "prefix_sums", "0..i + 1", "0..i"),
      in_file("ranges", "argmax", "= best;", "= best + 1;"),
      in_file("ranges", "last_positive", "] = 0;", "] = -1;"),
      in_file("ranges", "last_positive", "] = e;", "] = e + 1;"),
      in_file("ranges", "bucket", "Id[t] <= K", "Id[t] < K"),
      in_file("ranges", "count", "c += 1", "c += k == 0 ? 2 : 1"),
      in_file("ranges", "invert", "requires forall i in 0..N: 0 <= Inverse[i] && Inverse[i] < N", ""),
      in_file("ranges", "invert", "]] = i;", "]] = i + 1;"),
      in_file("ranges", "warp_argmax", "best = 0;", "best = threadIdx.x - 1;"),
  };
  for (const Subject& subject : subjects) {
    INFO(subject.path << ' ' << subject.kernel << ": " << subject.to);
    const kv::pipeline::Outcome outcome = kv::pipeline::verify(kernel_of(subject));
    CHECK(outcome.result.with_status(Status::Refuted) == std::vector{Property::Ensures});
    CHECK_FALSE(outcome.accepted);
  }
}

TEST_CASE("a refutation gives small sizes, the inputs, the element and both values") {
  const kv::KernelResult result = kv::pipeline::verify(kernel_of(in_corpus("matmul.fill_one"))).result;
  REQUIRE(result.findings.size() == 1);
  const kv::Diagnostic& finding = result.findings[0];
  CHECK(finding.message == "`C[0, 0]` is 8, and `ensures` expects 1");
  for (const kv::NamedInteger& size : finding.sizes) CHECK(size.value == "1");
  CHECK(any_note_has(finding, "`A`"));
  CHECK(any_note_has(finding, "exact arithmetic"));
}

TEST_CASE("a clause that is neither proved nor refuted leaves safety proved") {
  const std::vector<std::pair<Subject, std::string>> cases = {
      {in_corpus("saxpy", "a * X[i] + Y[i];", "a * X[i] + (i == 987654321 ? 0.0 : Y[i]);"), "matched"},
      {in_corpus("saxpy", "+ Y[i];", "+ Y[i] + inf - inf;"), "no real number"},
      {in_corpus("saxpy", "+ Y[i];", "+ Y[i] + 0.0 * (a / (a - a));"), "division by 0"},
      {in_corpus("saxpy", "block(64)", "block(64) requires a < inf"), "no real number"},
      {in_corpus("saxpy", "block(64)", "block(64) requires (a + 1e30) - 1e30 != a"), "depends on rounding"},
      {in_corpus("saxpy", "block(64)", "block(a + 1.0 <= a ? 64 : 64)"), "depends on rounding"},
      {in_corpus("saxpy", "X: f32[N]", "X: f32[N] stride(a + 1.0 <= a ? 1 : 2)"), "depends on rounding"},
      {in_corpus("saxpy", "+ Y[i];", "+ bitcast<f32>(bitcast<u32>(Y[i]));"), "bitcast"}};
  for (const auto& [subject, reason] : cases) {
    INFO(subject.to);
    const kv::KernelResult result = kv::pipeline::verify(kernel_of(subject)).result;
    CHECK(result.verdict == Verdict::Unknown);
    CHECK(result.with_status(Status::Unknown) == std::vector{Property::Ensures});
    CHECK(result.properties.at(Property::Race).status == Status::Proved);
    CHECK(any_note_has(result.findings.at(0), reason));
  }
}

TEST_CASE("a bound on integers needs no reading of the floats") {
  const auto verdict = [](const std::string& clause, const std::string& value, const std::set<size_t>& on_machine) {
    const kv::checker::Accepted safe =
        kv::test::proved_text("kernel k(in X: f32[N], out Y: i32[N]) ensures forall i in 0..N: " + clause +
                              " grid(N) block(1) { let x = X[blockIdx.x]; Y[blockIdx.x] = " + value + "; }");
    const kv::ensures_prover::Search search = kv::ensures_prover::search(safe, {}, on_machine);
    return search.certificate ? "proved" : search.open.at(0).reason;
  };
  CHECK(verdict("0 <= Y[i] && Y[i] < 2", "x > -inf ? 1 : 0", {}) == "proved");
  CHECK(verdict("0 <= Y[i] && Y[i] < 2", "x > -inf ? 1 : 0", {0}) == "proved");
  // A NaN is neither.
  CHECK(verdict("Y[i] == 0", "x < 1.0 || x >= 1.0 ? 0 : 2", {}) == "proved");
  CHECK(verdict("Y[i] == 0", "x < 1.0 || x >= 1.0 ? 0 : 2", {0}).starts_with("it depends on floats"));
}

TEST_CASE("maths functions refute no clause that is true") {
  using Kind = Bounded::Kind;
  const std::string root = "let r = sqrt(f32(i)); let square = r * r;";
  const std::vector<std::tuple<std::string, std::string, Kind>> cases = {
      {"Y[i] > 0.0", "Y[i] = exp(x - 40.0);", Kind::Sampled},
      {"Y[i] != 0.0", "Y[i] = exp(x - 40.0);", Kind::Sampled},
      {"!(Y[i] <= 0.0)", "Y[i] = exp(x - 40.0);", Kind::Sampled},
      {"Y[i] == exp(2.0 * X[i])", "Y[i] = exp(x) * exp(x);", Kind::Sampled},
      {"Y[i] == 1.0", "Y[i] = sin(x) * sin(x) + cos(x) * cos(x);", Kind::Sampled},
      {"Y[i] == 1.0", "Y[i] = exp(x - 40.0) > 0.0 ? 1.0 : 0.0;", Kind::Sampled},
      {"Y[i] == 1.0", "Y[i] = exp(x) == exp(x) ? 1.0 : 0.0;", Kind::AllContents},
      {"Y[i] == X[i] * sqrt(2.0) * 3.0", "Y[i] = x * (3.0 * sqrt(2.0));", Kind::AllContents},
      {"Y[i] > 0.0", "Y[i] = exp(x - 1000.0);", Kind::Unchecked},
      {"Y[i] > 1.0", "Y[i] = 1.0 + exp(x - 60.0);", Kind::Unchecked},
      {"Y[i] == f32(i)", root + "Y[i] = f32(i32(square));", Kind::Unchecked},
      {"Y[i] == f32(i)", root + "Y[i] = ceil(square);", Kind::Unchecked},
      {"Y[i] == 0.0", root + "Y[i] = fmod(square, 1.0);", Kind::Unchecked},
      {"Y[i] == 0.0", root + "Y[i] = (square - f32(i)) * 1e20;", Kind::Unchecked},
      {"Y[i] == 1.0", root + "Y[i] = copysign(1.0, square - f32(i));", Kind::Unchecked},
      {"Y[i] == 1.0", root + "Y[i] = 1.0; if square != f32(i) { Y[i] = 0.0; }", Kind::Unchecked},
      {"Y[i] == 1.0", root + "Y[i] = square + 1e-9 > f32(i) ? 1.0 : 0.0;", Kind::AllContents}};
  for (const auto& [clause, body, kind] : cases) {
    INFO(clause << " after " << body);
    CHECK(checked_at(elementwise(clause, body), {7}).kind == kind);
  }
  for (const std::string name : {"softmax_is_positive", "square_of_root"}) {
    CHECK_FALSE(kv::ensures_bounded::refute(kv::test::lower(kv::test::corpus_file("meaning/" + name).text), {}));
  }
}

TEST_CASE("a mismatch that the bounds of maths functions cannot explain is a refutation") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Y[i] == exp(X[i])", "Y[i] = exp(x) * 1.001;"},
      {"Y[i] > 0.0", "Y[i] = -exp(x - 40.0);"},
      {"Y[i] == f32(i)", "Y[i] = f32(i32(sqrt(f32(i))));"},
      {"Y[i] < 3.0", "Y[i] = sqrt(x * x);"},
      {"Y[i] != 3.0", "Y[i] = log2(f32(i + 2));"},
      {"Y[i] == X[i]", "Y[i] = tanh(x) < 0.9 ? x : 0.0;"},
      {"Y[i] > 0.0 && i < 6", "Y[i] = exp(x - 1000.0);"},
      {"Y[i] == X[i]", "let unused = exp(x); Y[i] = x + 1.0 / 1073741824.0;"}};
  for (const auto& [clause, body] : cases) {
    INFO(clause << " after " << body);
    CHECK(checked_at(elementwise(clause, body), {7}).kind == Bounded::Kind::Violated);
  }
}

TEST_CASE("a mismatch that a rounded constant explains is no refutation") {
  CHECK(checked_at(elementwise("Y[i] == X[i] / 3.0", "Y[i] = x * (1.0 / 3.0);"), {7}).kind != Bounded::Kind::Violated);
  CHECK(checked_at(elementwise("Y[i] == X[i]", "Y[i] = x * 0.1 * 10.0;"), {7}).kind != Bounded::Kind::Violated);
  CHECK(checked_at(elementwise("Y[i] == X[i] / 3.0", "Y[i] = x * 0.333;"), {7}).kind == Bounded::Kind::Violated);
}

TEST_CASE("nothing is known of a cell that a copy fills in part, or of an array that a fragment has replaced") {
  const std::string source = GENERATE(
      "kernel k(c: bool, in X: i32[1], out Y: i32[1]) ensures Y[0] == X[0] grid(1) block(1) { shared s: i32[1]; "
      "copy_async s[0 +: 1] from X[0 +: 1], bytes = c ? 4 : 2; commit; wait 0; Y[0] = s[0]; }",
      "kernel k(out Y: f32[1]) ensures Y[0] == 0.0 grid(1) block(32) { var a: fragment<acc, 16, 16, 16, f32> = 1.0; "
      "var x: f32[8] = 0.0; x = a; if threadIdx.x == 0 { Y[0] = x[7]; } }",
      "kernel k(out Y: i32[1]) ensures Y[0] == 0 grid(1) block(32) { var a: fragment<acc, 16, 16, 16, i32> = 1; "
      "var x: i32[10, 16] = 0; x[3, 8 +: 8] = a; if threadIdx.x == 0 { Y[0] = x[3, 15]; } }");
  const kv::KernelResult result = kv::pipeline::verify(kv::test::lower(source)).result;
  CHECK(result.verdict != kv::Verdict::Proved);
  CHECK(result.findings.at(0).code == kv::Property::Ensures);
}

TEST_CASE("a kernel with no sizes is tried on zeros and on negative contents") {
  const auto is_refuted = [](const std::string& clause) {
    const std::string source = "kernel k(a: f16, inout Y: i32[1]) ensures " + clause + " grid(1) block(1) { }";
    return kv::ensures_bounded::refute(kv::test::lower(source), {}).has_value();
  };
  CHECK(is_refuted("Y[0] != 0"));
  CHECK(is_refuted("Y[0] >= 0"));
  CHECK_FALSE(is_refuted("Y[0] == old(Y[0])"));
}

TEST_CASE("an extreme element in each position shows a maximum or minimum that ignores one") {
  const auto checked = [](const std::string& function, const std::string& comparison, int ignored, int64_t steps) {
    return checked_at(kv::test::lower("kernel k(in X: f32[N], out Y: f32[1]) ensures forall i in 0..N: Y[0]" +
                                      comparison + "X[i] grid(1) block(1) { var m = X[0]; for i in 1..N { if i != " +
                                      std::to_string(ignored) + " { m = " + function + "(m, X[i]); } } Y[0] = m; }"),
                      {60}, kManySteps, steps);
  };
  CHECK(checked("max", ">=", 41, 0).kind == Bounded::Kind::Sampled);
  CHECK(checked("max", ">=", 0, kManySteps).kind == Bounded::Kind::Sampled);
  CHECK(checked("min", "<=", 41, kManySteps).kind == Bounded::Kind::Violated);
  const Bounded found = checked("max", ">=", 41, kManySteps);
  REQUIRE(found.kind == Bounded::Kind::Violated);
  CHECK(found.example.value_or(kv::counterexample::Counterexample()).fault.notes.at(1) ==
        "`X` holds 1 throughout, but for 100 at offset 41");
}

TEST_CASE("exact runs follow masks, widths and votes of the block") {
  const auto halves = [](const std::string& width) {
    return kv::test::lower(R"(kernel k(in X: f32[2, 16], out Y: f32[2])
      ensures forall r in 0..2: Y[r] == 2.0 * sum(c in 0..16: X[r, c]) grid(1) block(32) {
      let t = threadIdx.x; var s = X[t / 16, t % 16]; let leaders = sync_count(t % 16 == 0);
      for l in 0..4 { s += shuffle_down(s, 8 >> l, mask = t < 16 ? 0xffff : 0xffff0000, width = )" +
                           width + R"(); }
      if t % 16 == 0 { Y[t / 16] = f32(leaders) * s; } })");
  };
  CHECK(checked_at(halves("16"), {1}).kind == Bounded::Kind::AllContents);
  CHECK(checked_at(halves("8"), {1}).kind == Bounded::Kind::Violated);
}

TEST_CASE("symbolic runs cover all contents of tensor-core products") {
  for (const std::string name : {"gemm_wmma", "gemm_mma"}) {
    INFO(name);
    Subject subject = kv::test::in_example(name);
    CHECK(checked_at(kernel_of(subject), {17, 24, 8}, kManySteps).kind == Bounded::Kind::AllContents);
    subject = kv::test::in_example(name, "matmul(A, B, i, j)", "sum(k in 1..K: f32(A[i, k]) * f32(B[k, j]))");
    CHECK(checked_at(kernel_of(subject), {2, 3, 2}, kManySteps).kind == Bounded::Kind::Violated);
  }
}

TEST_CASE("explore counts the launches in which ensures fails, and says how far it looked") {
  const auto explored = [](const Subject& subject, int last) {
    const kv::ir::Kernel kernel = kernel_of(subject);
    kv::explore::Plan plan;
    for (const kv::ir::SymbolId id : kv::counterexample::Features(kernel).integers) plan.ranges[id] = {{1, last}};
    return kv::explore::explore(kernel, plan);
  };
  CHECK(explored(in_corpus("row_sum"), 4).ensured_for_all == 16);
  const kv::explore::Exploration skips = explored(in_corpus("saxpy.skips"), 260);
  CHECK(skips.ensured_for_all == 256);
  CHECK(skips.faulty == 4);
  CHECK(skips.findings.at(0).example.fault.cell == std::vector<int64_t>{256});
  const kv::explore::Exploration gather = explored(in_file("moves", "gather"), 2);
  CHECK(gather.ensured_for_all == 0);
  CHECK(gather.ensured_for_samples == 8);
}

TEST_CASE("no mutant is both proved and seen to be wrong") {
  kv::test::MutantCounts counts;
  for (const char* name : {"saxpy", "matmul", "row_sum"}) {
    const std::string text = kv::test::text_of(in_corpus(name).path);
    counts.judge(text, 100, [&](const kv::ir::Kernel& kernel) {
      return checked_at(kernel, {1}).kind == Bounded::Kind::Violated ||
             checked_at(kernel, {9, 19, 10}).kind == Bounded::Kind::Violated ||
             (name == std::string("saxpy") && checked_at(kernel, {600}).kind == Bounded::Kind::Violated);
    });
  }
  CHECK(counts.proved >= 5);
  CHECK(counts.wrong >= 5);
}
