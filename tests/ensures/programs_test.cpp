// A program's clauses, composed from those of its kernels.
#include <nlohmann/json.hpp>

#include "driver/pipeline/programs.hpp"
#include "refute/counterexample/programs.hpp"
#include "refute/explore/explore.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace {

constexpr std::string_view kSteps = R"(
kernel scale(a: f32, in X: f32[N], out Y: f32[N]) ensures forall i in 0..N: Y[i] == a * X[i]
  grid(N) block(1) { Y[blockIdx.x] = a * X[blockIdx.x]; }
kernel add_one(inout Y: f32[N]) ensures forall i in 0..N: Y[i] == old(Y[i]) + 1.0
  grid(N) block(1) { Y[blockIdx.x] += 1.0; }
kernel all_but_first(out Y: f32[N]) ensures forall i in 1..N: Y[i] == 1.0
  grid(N) block(1) { Y[blockIdx.x] = blockIdx.x == 0 ? 2.0 : 1.0; }
kernel silent(inout Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = 0.0; }
kernel liar(out Y: f32[N]) ensures forall i in 0..N: Y[i] == 1.0 grid(N) block(1) { Y[blockIdx.x] = 2.0; }
kernel total(in X: f32[N], out Y: f32[1]) ensures Y[0] == sum(k in 0..N: X[k])
  grid(1) block(1) { var s = 0.0; for k in 0..N { s += X[k]; } Y[0] = s; }
kernel sign(in X: f32[N], out Id: i32[N]) ensures forall i in 0..N: 0 <= Id[i] && Id[i] < 2
  grid(N) block(1) { Id[blockIdx.x] = X[blockIdx.x] < 0.0 ? 1 : 0; }
)";

kv::pipeline::ProgramOutcome composed(const std::string& program, const kv::pipeline::Options& options = {}) {
  const kv::frontend::Compilation compilation = kv::pipeline::load("p.kv", std::string(kSteps) + program, {});
  INFO((compilation.errors.empty() ? "" : compilation.errors[0].message));
  REQUIRE(compilation.programs.size() == 1);
  return kv::pipeline::verify(compilation.programs[0], options);
}

std::string of_vectors(const std::string& clause, const std::string& launches) {
  return "program p(in X: f32[N], out Y: f32[N]) ensures forall i in 0..N: " + clause + " { buffer T: f32[N]; " +
         launches + " }";
}

kv::PropertyResult::Status status_of(const kv::pipeline::ProgramOutcome& outcome) {
  return outcome.result.properties.at(kv::Property::Ensures).status;
}

}  // namespace

TEST_CASE("a program's clause follows from its kernels' clauses, in the order of the launches") {
  using Standing = kv::PropertyResult::Status;
  const std::string chain = "launch scale(2.0, X, T); launch add_one(T); launch scale(3.0, T, Y);";
  const std::vector<std::pair<std::string, Standing>> cases = {
      {of_vectors("Y[i] == 6.0 * X[i] + 3.0", chain), Standing::Proved},
      {of_vectors("Y[i] == 6.0 * X[i] + 1.0", chain), Standing::Refuted},
      {of_vectors("Y[i] == 6.0 * X[i]", "launch scale(2.0, X, Y); launch scale(3.0, Y, Y);"), Standing::Proved},
      {of_vectors("Y[i] == 2.0 * X[i]", "launch scale(2.0, X, Y); launch scale(3.0, Y, Y);"), Standing::Refuted},
      {of_vectors("Y[i] == 2.0 * X[i]", "launch scale(2.0, X, Y); launch silent(Y);"), Standing::Unknown},
      {of_vectors("Y[i] == 0.0", "launch scale(2.0, X, Y); launch silent(Y);"), Standing::Unknown},
      {of_vectors("Y[i] == 1.0", "launch all_but_first(Y);"), Standing::Unknown},
      {of_vectors("i == 0 || Y[i] == 1.0", "launch all_but_first(Y);"), Standing::Proved},
      {of_vectors("Y[i] == 1.0", "launch liar(Y);"), Standing::Unknown},
      {of_vectors("Y[i + 1] == Y[i + 1]", "launch scale(2.0, X, Y);"), Standing::Unknown},
      {"program p(inout Y: f32[N], out S: f32[1]) ensures S[0] == sum(k in 0..N: old(Y[k]) + 1.0) "
       "{ launch add_one(Y); launch total(Y, S); }",
       Standing::Proved},
      {"program p(in X: f32[N], out Id: i32[N]) ensures forall i in 0..N: Id[i] < 2 { launch sign(X, Id); }",
       Standing::Proved},
      {"program p(in X: f32[N], out Id: i32[N]) ensures forall i in 0..N: Id[i] < 1 { launch sign(X, Id); }",
       Standing::Unknown}};
  for (const auto& [program, expected] : cases) {
    INFO(program);
    const kv::pipeline::ProgramOutcome outcome = composed(program);
    CHECK(status_of(outcome) == expected);
    CHECK(outcome.result.properties.at(kv::Property::Launch).status == Standing::Proved);
    CHECK(outcome.accepted.has_value() == (expected == Standing::Proved));
  }
  CHECK(status_of(composed(cases[0].first, {.only = {kv::Property::Ensures}})) == Standing::Proved);
  CHECK(status_of(composed(cases[1].first, {.only = {kv::Property::Race}})) == Standing::Assumed);
}

TEST_CASE("a program's certificate needs each part of the proof of its clauses") {
  const auto certificate = [](const std::string& program) {
    const kv::pipeline::ProgramOutcome outcome = composed(program);
    return nlohmann::json::parse(outcome.accepted ? outcome.accepted->certificate() : "");
  };
  const auto complaint = [](const nlohmann::json& document) -> std::string {
    try {
      return kv::program::check(document.dump()).is_ensured() ? "ensured" : "safety alone";
    } catch (const kv::checker::Rejected& error) {
      return error.what();
    }
  };
  const nlohmann::json twice = certificate(of_vectors("Y[i] == 2.0 * X[i]", "launch scale(2.0, X, Y);"));
  const nlohmann::json thrice = certificate(of_vectors("Y[i] == 3.0 * X[i]", "launch scale(3.0, X, Y);"));
  const nlohmann::json other = certificate(of_vectors("i == 0 || Y[i] == 1.0", "launch all_but_first(Y);"));
  const auto edited = [&](const std::function<void(nlohmann::json&)>& edit) {
    nlohmann::json document = twice;
    edit(document["ensures"]);
    return complaint(document);
  };
  CHECK(complaint(twice) == "ensured");
  CHECK(kv::test::says(edited([&](auto& part) { part = thrice["ensures"]; }), "of something else"));
  CHECK(kv::test::says(edited([](auto& part) { part["kernels"][0] = nullptr; }), "of something else"));
  CHECK(kv::test::says(edited([&](auto& part) { part["kernels"] = other["ensures"]["kernels"]; }), "another kernel"));
  CHECK(kv::test::says(edited([](auto& part) { part["kernels"][0].erase("ensures"); }), "has no proof"));
  CHECK(kv::test::says(edited([](auto& part) { part["composition"].erase("ensures"); }), "has no proof"));
  nlohmann::json bare = twice;
  bare.erase("ensures");
  CHECK(complaint(bare) == "safety alone");
  CHECK(kv::pipeline::verify_program_certificate(bare.dump()).result.verdict == kv::Verdict::Unknown);
}

TEST_CASE("a definition whose range reads an earlier result covers only that range") {
  const auto status = [](const std::string& columns) {
    return status_of(composed(R"(
kernel lengths(out Len: i32[2]) ensures forall r in 0..2: 0 <= Len[r] && Len[r] <= 4
  grid(2) block(1) { Len[blockIdx.x] = 2; }
kernel ragged(in Len: i32[2], out Y: f32[2, 4])
  ensures forall r in 0..2: forall c in 0..min(max(Len[r], 2), 4): Y[r, c] == 1.0
  grid(2) block(4) { Y[blockIdx.x, threadIdx.x] = threadIdx.x < min(max(Len[blockIdx.x], 2), 4) ? 1.0 : 0.0; }
program p(out Len: i32[2], out Y: f32[2, 4]) ensures forall r in 0..2: forall c in 0..)" +
                              columns + ": Y[r, c] == 1.0 { launch lengths(Len); launch ragged(Len, Y); }"));
  };
  CHECK(status("2") == kv::PropertyResult::Status::Proved);
  CHECK(status("4") == kv::PropertyResult::Status::Unknown);
}

TEST_CASE("no clause is composed through an infinity or a NaN that a launch may be given") {
  const auto reason = [](const std::string& program) -> std::string {
    const kv::pipeline::ProgramOutcome outcome = composed(R"(
kernel mask(out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = -inf; }
kernel bits(out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = bitcast<f32>(u32(blockIdx.x) << 22); }
kernel mask_first(out Y: f32[N]) ensures forall i in 1..N: Y[i] == 1.0
  grid(N) block(1) { Y[blockIdx.x] = blockIdx.x == 0 ? -inf : 1.0; }
kernel mask_as_itself(out Y: f32[N]) ensures forall i in 0..N: Y[i] == Y[i] grid(N) block(1) { Y[blockIdx.x] = -inf; }
kernel from_below(in X: f32[N], out Y: f32[N]) ensures forall i in 0..N: Y[i] == X[i]
  grid(N) block(1) { Y[blockIdx.x] = exp(-inf - X[0]) + X[blockIdx.x]; }
kernel zero(inout Y: f32[N]) ensures forall i in 0..N: Y[i] == 0.0 grid(N) block(1) { Y[blockIdx.x] *= 0.0; }
kernel ordered(in X: f32[N], out Id: i32[N]) ensures forall i in 0..N: Id[i] == 0
  grid(N) block(1) { let x = X[blockIdx.x] * 0.0; Id[blockIdx.x] = x < 1.0 || x >= 1.0 ? 0 : 1; }
)" + program);
    return status_of(outcome) == kv::PropertyResult::Status::Proved ? "proved"
                                                                    : outcome.result.findings.at(0).notes.at(0);
  };
  CHECK(kv::test::says(reason(of_vectors("Y[i] - Y[i] == 0.0", "launch mask(Y);")),
                       "`mask` may leave an infinity or a NaN in `Y`"));
  for (const std::string first : {"mask(Y)", "bits(Y)", "mask_first(Y)", "mask_as_itself(Y)", "scale(-inf, X, Y)",
                                  "mask(T); launch scale(2.0, T, Y)"}) {
    INFO(first);
    CHECK(kv::test::says(reason(of_vectors("Y[i] == 0.0", "launch " + first + "; launch zero(Y);")),
                         "`zero` may be given an infinity or a NaN"));
  }
  CHECK(reason(of_vectors("Y[i] == 0.0", "launch from_below(X, Y); launch zero(Y);")) == "proved");
  const auto with_integers = [](const std::string& first) {
    return "program p(in X: f32[N], out Id: i32[N]) ensures forall i in 0..N: Id[i] == 0 { buffer T: f32[N]; launch " +
           first + "; launch ordered(T, Id); }";
  };
  CHECK(reason(with_integers("scale(2.0, X, T)")) == "proved");
  CHECK(kv::test::says(reason(with_integers("mask(T)")), "was not shown"));
}

TEST_CASE("explore judges a program's clauses by what its launches compute") {
  const auto explored = [](const std::string& program) {
    const kv::frontend::Compilation compilation = kv::pipeline::load("p.kv", std::string(kSteps) + program, {});
    const kv::program::Program& compiled = compilation.programs.at(0);
    kv::explore::Plan plan;
    for (const kv::ir::SymbolId id : kv::counterexample::features_of(compiled).integers) plan.ranges[id] = {{1, 3}};
    return kv::explore::explore(compiled, plan);
  };
  const std::string chain = "launch scale(2.0, X, T); launch add_one(T); launch scale(3.0, T, Y);";
  CHECK(explored(of_vectors("Y[i] == 6.0 * X[i] + 3.0", chain)).ensured_for_all == 3);
  CHECK(
      explored(of_vectors("Y[i] == 6.0 * X[i]", "launch scale(2.0, X, Y); launch scale(3.0, Y, Y);")).ensured_for_all ==
      3);
  CHECK(explored(of_vectors("Y[i] == 0.0", "launch scale(2.0, X, Y); launch silent(Y);")).ensured_for_all == 3);
  CHECK(explored("program p(a: f32, inout Y: f32[N], out Z: f32[N]) ensures forall i in 0..N: "
                 "Z[i] == a * a * (old(Y[i]) + 1.0) { launch add_one(Y); launch scale(a * a, Y, Z); }")
            .ensured_for_all == 3);
  // The symbolic run must not take the sample's value of `a` for every value.
  CHECK(explored("program p(a: f32, in X: f32[N], out Y: f32[N]) ensures forall i in 0..N: Y[i] == 2.0 * X[i] "
                 "{ launch scale(a, X, Y); }")
            .faulty == 3);

  const kv::explore::Exploration wrong = explored(of_vectors("Y[i] == 1.0", "launch liar(Y);"));
  CHECK(wrong.faulty == 3);
  CHECK(wrong.findings.at(0).example.fault.message == "`Y[0]` is 2, and `ensures` expects 1");
}

TEST_CASE("the perceptron computes its formula, and not one with a bias or an activation in the wrong place") {
  const auto status = [](const std::string& from, const std::string& to) {
    const std::string text = kv::test::with_edit(kv::test::text_of("examples/mlp.kv"), from, to);
    return status_of(kv::pipeline::verify(kv::pipeline::load("examples/mlp.kv", text, {}).programs.at(0)));
  };
  CHECK(status("", "") == kv::PropertyResult::Status::Proved);
  CHECK(status("RELU = false, ", "") == kv::PropertyResult::Status::Refuted);
  CHECK(status("* W2[h, j]) + B2[j]", "* W2[h, j] + B2[j])") == kv::PropertyResult::Status::Refuted);
}
