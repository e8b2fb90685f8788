#include "driver/pipeline/programs.hpp"

#include <fmt/format.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <random>

#include "checker/program/rules.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/load.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/programs/schedule.hpp"
#include "execute/run/prepare.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

using nlohmann::json;

frontend::Compilation with_steps(const std::string& source) {
  return pipeline::load("tests/programs/test.kv", "import \"steps.kv\"; import \"linalg\";\n" + source, {});
}

program::Program valid_program(const std::string& source) {
  frontend::Compilation compilation = with_steps(source);
  for (const InputError& error : compilation.errors) FAIL(error.message << " in " << source);
  return compilation.programs.at(0);
}

// "proved", "error: MESSAGE", or "VERDICT PROPERTY: MESSAGE; LABEL".
std::string judgement(const std::string& source) {
  const frontend::Compilation compilation = with_steps(source);
  if (!compilation.errors.empty()) return "error: " + compilation.errors[0].message;
  const pipeline::ProgramOutcome outcome = pipeline::verify(compilation.programs.at(0));
  if (outcome.error) return "error: " + outcome.error->message;
  CHECK(outcome.accepted.has_value() == (outcome.result.verdict == Verdict::Proved));
  if (outcome.accepted) return "proved";
  const Diagnostic& finding = outcome.result.findings.at(0);
  CHECK(finding.sizes.empty() == (outcome.result.verdict == Verdict::Unknown));
  return fmt::format("{} {}: {}; {}", name(outcome.result.verdict), name(finding.code), finding.message,
                     finding.labels.at(0).text);
}

TEST_CASE("each launch is proved to meet its kernel's contract") {
  const std::string vector = "program p(in A: f32[N], out B: f32[N]", matrix = "program p(in A: f32[M, N]";
  const std::string indexed = "program p(in A: f32[N], inout I: i32[M], out B: f32[M])";
  const std::string in_range = " requires forall q in 0..M: 0 <= I[q] && I[q] < N ";
  const std::string divides =
      "kernel k<MASK = 0>(inout Y: i32[N]) grid(1) block(1) { Y[0] = 9 / (MASK + 8); } program p(inout A: i32[N]) {";
  const std::string breaks = "refuted launch: this launch can break the contract of ";
  // clang-format off
  const std::vector<std::pair<std::string, std::string>> cases = {
      {vector + ") { launch scale(A, B, 1.0 / f32(N)); }", "proved"},
      {vector + ") { launch subtract(A, A, B); launch bump(B, 127); }", "proved"},
      {vector + ") { buffer T: f32[2 * N]; launch repeat(A, T); launch fold(T, B); }", "proved"},
      // Shapes, sizes and scalars.
      {vector + ") { buffer T: f32[N + 1]; launch scale(A, T, 1.0); launch scale(A, B, 1.0); }",
       breaks + "`scale`; it needs that `T: f32[N + 1]` has the shape `Y: f32[N]` of `scale`"},
      {"program p(in A: f32[N], out B: f32[M]) { launch scale(A, B, 1.0); }", breaks + "`scale`"},
      {"program p(in A: f32[N], out B: f32[M]) requires M == N { launch scale(A, B, 1.0); }", "proved"},
      {"program p(inout A: f32[N - 1]) { launch bump(A, 1); }", breaks + "`bump`; it needs that `N` of `bump`, here `N - 1`, lies in"},
      {"program p(inout A: f32[N]) { launch bump(A, N); }", breaks + "`bump`; it needs that `k` of `bump`, here `N`, fits"},
      {"program p(inout A: f32[N]) { launch bump(A, N % 100); }", "proved"},
      {vector + ") { launch scale(A, B, f32(8 / (N - 5))); }", breaks + "`scale`; it needs that `a` of `scale`"},
      {matrix + ", out B: f32[M, N]) { launch scale(A, B, 2.0); }", breaks + "`scale`; it needs that `N` of `scale`, here `M * N`"},
      {matrix + ", out B: f32[M, N]) requires M * N <= 1 << 30 { launch scale(A, B, 2.0); }", "proved"},
      {matrix + ", out B: f32[1]) { launch corner(A, B); }", "proved"},
      {"program p(in A: f32[N], out B: f32[1]) { launch corner(A, B); }", "error: the buffers do not settle the size `R` of `corner`"},
      {"program p(in A: f32[N], out B: f32[1]) { launch corner<R = 1>(A, B); }", "proved"},
      {"program p(in A: f32[N], out B: f32[1]) { launch corner<R = 2>(A, B); }", breaks + "`corner`"},
      // Strides.
      {matrix + ", out B: f32[M]) { launch column(A, B); }", "proved"},
      {matrix + " stride(S, 1), out B: f32[M]) { launch column(A, B); }", "proved"},
      {matrix + " stride(1, S), out B: f32[M]) { launch column(A, B); }", breaks + "`column`"},
      {matrix + " stride(S, 1), in X: f32[N], out B: f32[M]) { launch matvec(A, X, B); }", breaks + "`matvec`"},
      {matrix + " stride(S, 1), out B: f32[1]) { launch corner(A, B); }", "error: a strided view cannot change its number"},
      // Clauses.
      {"program p(in A: f32[N], out B: f32[4]) { launch pairs(A, B); }", breaks + "`pairs`; it needs that `requires N % 4 == 0` of `pairs` holds"},
      {"program p(in A: f32[N], out B: f32[4]) requires N % 8 == 0 { launch pairs(A, B); }", "proved"},
      {indexed + in_range + "{ launch gather(A, I, B); launch count(I); }", "proved"},
      {indexed + "{ launch gather(A, I, B); }", breaks + "`gather`"},
      {indexed + in_range + "{ launch count(I); launch gather(A, I, B); }", breaks + "`gather`"},
      {indexed + " requires M <= N { launch count(I); launch gather(A, I, B); }", "unknown launch: could not show that `requires forall"},
      {indexed + in_range + "{ launch gather(A, I, B); launch count(I); launch gather(A, I, B); }", breaks + "`gather`"},
      {indexed + " requires M <= N { launch count(I); launch gather(A, I, B); launch bump(B, N); }", breaks + "`bump`"},
      {vector + ") requires N < 0 { launch scale(A, B, 1.0); }", "error: no launch"},
      // Whole buffers.
      {vector + ") { buffer T: f32[N]; launch scale(T, B, 1.0); }", "refuted ready: `scale` gets `T` as its input `X` before"},
      {vector + ") { launch bump(B, 1); }", "refuted ready: `bump` gets `B`"},
      {vector + ", out C: f32[N]) { launch scale(A, B, 1.0); }", "refuted coverage: no launch writes `C`"},
      {"kernel k(out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x + 1] = 0.0; }" + vector + ") { launch k(B); }", "refuted bounds"},
      // Instances that differ in a parameter which is no plain literal.
      {divides + "launch k<MASK = ~3>(A); launch k<MASK = ~3>(A); }", "proved"},
      {divides + "launch k<MASK = ~3>(A); launch k<MASK = ~7>(A); }", "refuted overflow"},
      // A helper that repeats or drops a `forall`.
      {"fn both(b: bool) -> bool { return b && b; }" + indexed + " requires both(forall q in 0..M: 0 <= I[q] && I[q] < N) { launch gather(A, I, B); }", "proved"},
      {"fn yes(b: bool) -> bool { return true; }" + indexed + " requires yes(forall q in 0..M: I[q] == 0) { launch gather(A, I, B); }", breaks + "`gather`"},
      // Input errors.
      {vector + ") { launch scale(B, A, 1.0); }", "error: `scale` writes `Y`, and `A` is an `in` buffer"},
      {vector + ") { launch scale(A, B); }", "error: `scale` takes 3 arguments, and is given 2"},
      {vector + ") { launch scale(A, N, 1.0); }", "error: expected the name of a buffer"},
      {vector + ") { launch count(B); }", "error: expected a buffer of i32, and `B` holds f32"},
      {vector + ") { launch scale<Q = 1>(A, B, 1.0); }", "error: `scale` has no compile-time parameter or size `Q`"},
      {vector + ") { launch scal(A, B, 1.0); }", "error: unknown name `scal`"},
      {vector + ") { launch p(A, B); }", "error: `p` is not a kernel"},
      {vector + ") { buffer T: f32[NN]; launch scale(A, B, 1.0); }", "error: unknown name `NN`"},
      {vector + ") { buffer A: f32[N]; launch scale(A, B, 1.0); }", "error: `A` is already declared"},
      {vector + ") { buffer T: f32; launch scale(A, B, 1.0); }", "error: a `buffer` needs a shape"},
      {vector + ") grid(1) { launch scale(A, B, 1.0); }", "error: a program's only clauses are `requires`, `ensures` and `allow_zero`"},
      {vector + ") { }", "error: `p` launches nothing"},
  };
  // clang-format on
  for (const auto& [source, expected] : cases) {
    INFO(source);
    CHECK(judgement(source).substr(0, expected.size()) == expected);
  }
}

TEST_CASE("a kernel that is given one buffer twice is verified with the two as one") {
  const std::string vector = "program p(inout A: f32[N])", matrix = "program p(inout A: f32[M, N]";
  const std::string copy =
      "kernel k(in X: f32[P], out Y: f32[Q]) requires Q <= P grid(Q) block(1) "
      "{ Y[blockIdx.x] = X[blockIdx.x]; }";
  const std::string halves = "kernel k(in X: f32[2 * P], out Y: f32[P]) grid(P) block(1) { Y[blockIdx.x] = 0.0; }";
  const std::string corner = " grid(1) block(1) { Y[0, 0] = X[0, 0]; }";
  const std::string mirror =
      "kernel k(in X: f32[N], out Y: f32[N]) requires N == 32 grid(1) block(32) { let x = X[31 - threadIdx.x];";
  const std::string outputs =
      "kernel k(out X: f32[N], out Y: f32[N]) requires N == 2 grid(1) block(2) { X[threadIdx.x] = 1.0;";
  const std::string chase =
      "kernel k(in I: i32[N], inout J: i32[N]) requires forall j in 0..N: 0 <= I[j] && I[j] < N "
      "grid(1) block(1) {";
  const std::string indices = "program p(inout A: i32[N])";
  const std::string in_range = " requires forall q in 0..N: 0 <= A[q] && A[q] < N { launch k(A, A); }";
  const std::string breaks = "refuted launch: this launch can break the contract of `k`; it needs that ";
  // clang-format off
  const std::vector<std::pair<std::string, std::string>> cases = {
      {vector + " { launch scale(A, A, 1.0); }", "proved"},
      {vector + " { buffer T: f32[N]; launch scale(A, T, 1.0); launch scale(T, T, 2.0); launch subtract(A, T, A); }", "proved"},
      {vector + " { buffer T: f32[N]; launch scale(A, T, 1.0); launch subtract(T, A, A); }", "refuted race: threads of two blocks"},
      {vector + " { launch subtract(A, A, A); }", "refuted race: threads of two blocks"},
      {mirror + "sync; Y[threadIdx.x] = x; } program p(inout A: f32[32]) { launch k(A, A); }", "proved"},
      {mirror + "Y[threadIdx.x] = x; } program p(inout A: f32[32]) { launch k(A, A); }", "refuted race"},
      // Directions.
      {"program p(out B: f32[N]) { launch scale(B, B, 1.0); }", "refuted ready: `scale` gets `B` as its input `X` before"},
      {"program p(in A: f32[N]) { launch scale(A, A, 1.0); }", "error: `scale` writes `Y`, and `A` is an `in` buffer"},
      {outputs + "Y[threadIdx.x] = 2.0; } program p(out B: f32[2]) { launch k(B, B); }", "proved"},
      {outputs + "Y[1 - threadIdx.x] = 2.0; } program p(out B: f32[2]) { launch k(B, B); }", "refuted race"},
      {"kernel k(out X: f32[N], out Y: f32[N]) requires N == 2 grid(1) block(1) { X[0] = 1.0; Y[0] = 2.0; } program p(out B: f32[2]) { launch k(B, B); }", "refuted coverage"},
      // Shapes and strides.
      {copy + vector + " { launch k(A, A); }", "proved"},
      {halves + vector + " requires N % 2 == 0 { launch k<P = N / 2>(A, A); }", "error: no launch can meet `requires 2 * P == P`"},
      {"kernel k(in X: f32[P], inout Y: f32[4]) grid(1) block(1) { Y[3] = X[0]; }" + vector + " { launch k(A, A); }", breaks + "`requires 4 == P` of `k` holds"},
      {matrix + ") requires M * N <= 1000 { launch scale(A, A, 1.0); }", "proved"},
      {"kernel k(in X: f32[R, C] stride(S, 1), inout Y: f32[R, C])" + corner + matrix + ") { launch k(A, A); }", "proved"},
      {"kernel k(in X: f32[R, C], inout Y: f32[R, C] stride(1, R))" + corner + matrix + ") { launch k(A, A); }", breaks + "`requires 1 == C`"},
      {"kernel k(in X: f32[R, C] stride(S, 1), inout Y: f32[R, C])" + corner + matrix + " stride(N + 1, 1)) { launch k(A, A); }", breaks + "`requires C == S`"},
      {"kernel k(in X: f32[4] stride(S), inout Y: f32[4] stride(1)) grid(1) block(1) { Y[0 +: 4] = X[0]; } program p(inout A: f32[4]) { launch k(A, A); }", "proved"},
      {"kernel k(in X: f32[R, C], inout Y: f32[R * C]) grid(1) block(1) {}" + matrix + ") { launch k(A, A); }", "error: `k` gets `A` as both `X` and `Y`, which differ"},
      // A clause about contents must hold, and says nothing of a cell that has been written. An `ensures` that no launch needs is left out.
      {chase + "J[0] = I[0]; }" + indices + in_range, "proved"},
      {chase + "J[I[0]] = -1; }" + indices + in_range, "proved"},
      {chase + "J[0] = I[0]; }" + indices + " { launch k(A, A); }", breaks + "`requires forall"},
      {chase + "J[0] = -1; J[I[0]] = 0; }" + indices + in_range, "refuted bounds"},
      {"kernel k(in X: f32[1], out Y: f32[1]) ensures Y[0] == X[0] + 1.0 grid(1) block(1) { Y[0] = X[0] + 1.0; } program p(inout A: f32[1]) { launch k(A, A); }", "proved"},
  };
  // clang-format on
  for (const auto& [source, expected] : cases) {
    INFO(source);
    CHECK(judgement(source).substr(0, expected.size()) == expected);
  }
}

TEST_CASE("merged parameters are read from left to right, and only the merged kernel is kept") {
  const program::Program program = valid_program(R"(
      fn clear(inout v: f32[1]) -> f32 { v[0] = 0.0; return 1.0; }
      kernel k(in X: f32[1], out Y: f32[1]) grid(1) block(1) { Y[0] = X[0] + clear(Y); }
      program p(inout A: f32[1]) { launch k(A, A); launch k(A, A); })");
  REQUIRE(program.kernels.size() == 1);
  CHECK(pipeline::describe(program.kernels[0]).title() == "k<Y = X>");
  interpreter::Launch launch{.buffers = {{0, {.dense = {0, 0, 0, 0x40}}}}};
  REQUIRE(interpreter::run(program.kernels[0], launch).status == interpreter::Status::Finished);
  CHECK(interpreter::value_text(ir::Type::F32, launch.buffers[0].at(ir::Type::F32, 0)) == "3");
}

TEST_CASE("the checker takes nothing in a program's certificate on trust") {
  const pipeline::ProgramOutcome outcome = pipeline::verify(valid_program(R"(
      program p(in A: f32[N], out B: f32[N]) {
        buffer T: f32[N]; buffer U: f32[N]; buffer V: f32[N];
        launch scale(A, T, 2.0); launch scale(T, U, 2.0); launch scale(U, V, 2.0); launch subtract(V, A, B);
      })"));
  REQUIRE(outcome.accepted);
  const json good = json::parse(outcome.accepted->certificate());
  REQUIRE(good["program"]["regions"] == json::parse("[[3, 0], [4, 1], [5, 0]]"));

  const std::vector<std::pair<const char*, std::string>> patches = {
      {R"({"op": "test", "path": "/guarded", "value": [4]})", "accepted"},
      {R"({"op": "replace", "path": "/program/regions/1/1", "value": 0})",
       "rejected: allocated: `U` shares its memory"},
      {R"({"op": "move", "from": "/program/launches/1", "path": "/program/launches/0"})", "rejected: ready"},
      {R"({"op": "remove", "path": "/program/launches/3"})", "rejected: coverage"},
      {R"({"op": "replace", "path": "/program/launches/1/buffers/1/1", "value": 3})", "rejected: race"},
      {R"({"op": "remove", "path": "/guards/0"})", "rejected: each launch needs one guard"},
      {R"({"op": "replace", "path": "/guarded/0", "value": 3})", "rejected: each launch needs one guard"},
      {R"({"op": "replace", "path": "/guarded/0", "value": 5})", "rejected: a guard is for no run of launches"},
      {R"({"op": "replace", "path": "/guarded/0", "value": -1})", "rejected: a guard is for no run of launches"},
      {R"({"op": "copy", "from": "/kernels/0", "path": "/guards/0"})",
       "rejected: the guard from launch 1: the proof is of something else"},
      {R"({"op": "replace", "path": "/program/launches/2/values/1/1", "value": ["constant", "exact", [], "9"]})",
       "rejected: the guard from launch 1"},
      {R"({"op": "replace", "path": "/program/launches/0/values/1/1", "value": ["constant", "exact", [], "9"]})",
       "rejected: the guard from launch 1"},
      {R"({"op": "replace", "path": "/program/frame/symbols/4/shape/0", "value": ["constant", "exact", [], "1"]})",
       "rejected: the guard from launch 1"},
      {R"({"op": "remove", "path": "/kernels/1/proofs/0"})", "rejected: kernel subtract"},
      {R"({"op": "replace", "path": "/program/launches/0/buffers/1/1", "value": 0})",
       "unreadable: invalid program: writes an `in`"},
      {R"({"op": "replace", "path": "/program/launches/0/kernel", "value": 2})",
       "unreadable: invalid program: no such kernel"},
      {R"({"op": "remove", "path": "/program/launches/0/values/0"})",
       "unreadable: invalid program: an argument is missing"},
      {R"({"op": "add", "path": "/program/regions/0", "value": [0, 2]})",
       "unreadable: invalid program: a temporary is not"},
      {R"({"op": "replace", "path": "/kernels/0/kernel/target", "value": "sm_90"})",
       "unreadable: invalid program: a kernel has another"},
      {R"({"op": "replace", "path": "/version", "value": 99})", "unreadable: it is of version 99"},
      {R"({"op": "remove", "path": "/rules"})", "unreadable: its proofs follow version 1"},
  };
  for (const auto& [patch, expected] : patches) {
    std::string fate = "accepted";
    try {
      program::check(good.patch(json::parse(fmt::format("[{}]", patch))).dump());
    } catch (const checker::Rejected& error) {
      fate = fmt::format("rejected: {}", error.what());
    } catch (const checker::Unreadable& error) {
      fate = fmt::format("unreadable: {}", error.what());
    }
    INFO(patch);
    CHECK(fate.substr(0, expected.size()) == expected);
  }
}

// A program of `count` launches that each add to A, of which those for which `breaks` holds can break their contract.
pipeline::ProgramOutcome verify_chain(int count, const std::function<bool(int)>& breaks) {
  std::string steps;
  for (int i = 0; i < count; ++i)
    steps += fmt::format("launch bump(A, {});\n", breaks(i) ? "N" : std::to_string(i % 7));
  return pipeline::verify(valid_program("program p(inout A: f32[N]) {\n" + steps + "}"));
}

TEST_CASE("the launches of a program share one guard, and each that fails is named") {
  const pipeline::ProgramOutcome proved = verify_chain(200, [](int) { return false; });
  REQUIRE(proved.accepted);
  CHECK(json::parse(proved.accepted->certificate())["guards"].size() == 1);

  const std::vector<Diagnostic> two = verify_chain(40, [](int i) { return i == 5 || i == 39; }).result.findings;
  REQUIRE(two.size() == 2);
  CHECK(two[0].span().line == 3 + 5);
  CHECK(two[1].span().line == 3 + 39);

  const std::vector<Diagnostic> many = verify_chain(20, [](int) { return true; }).result.findings;
  REQUIRE(many.size() == 16);
  CHECK(many.back().notes.back() == "the launches after line 18 were not examined");
}

// Temporaries of two lengths, each read some time after it is written, and some written again.
std::string random_program(std::mt19937& random) {
  std::array<std::vector<std::string>, 2> ready = {{{"A"}, {}}};  // of N and of 2 * N elements
  std::string steps;
  int made = 0;
  const auto pick = [&](size_t length) { return ready.at(length)[random() % ready.at(length).size()]; };
  const auto fresh = [&](size_t length) {
    const std::string name = fmt::format("T{}", made++);
    steps += fmt::format("buffer {}: f32[{}];\n", name, length == 0 ? "N" : "2 * N");
    return ready.at(length).emplace_back(name);
  };
  for (size_t left = 2 + random() % 12; left > 0; --left) {
    const size_t length = ready[1].empty() ? 0 : random() % 2, kind = random() % 5;
    const std::string first = pick(length), second = pick(length);
    const bool rewrites = second != first && second != "A" && kind == 0;
    const std::string launch =
        kind <= 1   ? fmt::format("scale({}, {}, 0.75)", first, rewrites ? second : fresh(length))
          : kind == 2 ? fmt::format("{}({}, {})", length == 0 ? "repeat" : "fold", first, fresh(1 - length))
        : kind == 3 && first != "A" ? fmt::format("bump({}, 3)", first)
                                    : fmt::format("subtract({}, {}, {})", first, second, fresh(length));
    steps += "launch " + launch + ";\n";
  }
  return fmt::format("program p(in A: f32[N], out B: f32[N]) requires N <= 1000 {{\n{}launch subtract({}, {}, B);\n}}",
                     steps, ready[0].back(), pick(0));
}

constexpr ir::SymbolId kResult = 1, kLength = 2;

void interpret(const ir::Kernel& kernel, interpreter::Launch& step) {
  REQUIRE(interpreter::run(kernel, step).status == interpreter::Status::Finished);
}

std::vector<uint8_t> with_workspace(const program::Program& program, interpreter::Launch call) {
  programs::run_launches(program, call, [&](size_t kernel, auto& step) { interpret(program.kernels[kernel], step); });
  return call.buffers[kResult].dense;
}

// Knows nothing of regions: every buffer has memory of its own.
std::vector<uint8_t> with_separate_buffers(const program::Program& program, interpreter::Launch call) {
  for (const program::Launch& launch : program.launches) {
    interpreter::Launch step{programs::launch_arguments(program, launch, call)};
    for (const auto& [id, given] : launch.buffers) step.buffers[id] = call.buffers[given];
    interpret(program.kernels[launch.kernel], step);
    for (const auto& [id, given] : launch.buffers) call.buffers[given] = step.buffers[id];
  }
  return call.buffers[kResult].dense;
}

TEST_CASE("planned memory gives the results of separate buffers") {
  constexpr int kPrograms = 150, kProved = 10;
  std::mt19937 random(6);
  size_t temporaries = 0, regions = 0, spoilt = 0;
  for (int i = 0; i < kPrograms; ++i) {
    const std::string source = random_program(random);
    INFO(source);
    program::Program program = valid_program(source);
    REQUIRE(violations(program).empty());
    if (i < kProved) REQUIRE(pipeline::verify(program).accepted);
    const interpreter::Launch call =
        run::prepare(program.frame, {.arguments = {{kLength, 1 + random() % 100}}, .seed = i}).launch;
    const std::vector<uint8_t> expected = with_separate_buffers(program, call);
    CHECK(with_workspace(program, call) == expected);
    temporaries += program.regions.size();
    regions += workspace_layout(program).size();

    // Any plan that changes the result is one that the checker rejects.
    const size_t count = workspace_layout(program).size();
    for (auto& [id, region] : program.regions) region = random() % count;
    if (with_workspace(program, call) == expected) continue;
    ++spoilt;
    REQUIRE(!violations(program).empty());
    CHECK(violations(program)[0].property == Property::Allocated);
  }
  CHECK(3 * regions < 2 * temporaries);
  CHECK(spoilt > kPrograms / 10);
}

}  // namespace
}  // namespace kv::test
