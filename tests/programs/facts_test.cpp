// One launch's `ensures` meets a later launch's `requires`.
// KVERIFY_PROGRAMS and KVERIFY_SEED choose a longer or another differential run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <random>

#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"
#include "execute/programs/sequence.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

frontend::Compilation with_indices(const std::string& source) {
  frontend::Compilation compilation = pipeline::load("tests/programs/test.kv", "import \"indices.kv\";\n" + source, {});
  for (const InputError& error : compilation.errors) FAIL(error.message << " in " << source);
  return compilation;
}

// The steps come before a gather through the indices `I`.
std::string before_pick(const std::string& steps, const std::string& clauses = "") {
  return "program p(in Key: u32[T], in X: f32[T], in S: f32[T, E], inout P: i32[T], in W: f32[E], out Y: f32[T], n: "
         "i32) " +
         clauses + " { buffer I: i32[T]; buffer J: i32[T]; buffer Top: f32[T];\n" + steps + "\nlaunch pick(I, W, Y); }";
}

std::string maker(const std::string& clauses, const std::string& value) {
  return "kernel make(in X: f32[T], out Id: i32[T], out F: f32[T]) " + clauses +
         " grid(T) block(1) { let t = blockIdx.x; let x = X[t]; F[t] = x; Id[t] = " + value + "; }\n";
}

// "proved", or "VERDICT PROPERTY: MESSAGE; NOTES".
std::string account(const std::string& source) {
  const pipeline::ProgramOutcome outcome = pipeline::verify(with_indices(source).programs.at(0));
  REQUIRE(!outcome.error);
  if (outcome.accepted) return "proved";
  const Diagnostic& finding = outcome.result.findings.at(0);
  return fmt::format("{} {}: {}; {}", name(outcome.result.verdict), name(finding.code), finding.message,
                     fmt::join(finding.notes, "; "));
}

const std::string kAllZero = "ensures forall t in 0..T: Id[t] == 0";
const std::string kMake = "launch make(X, I, Top);";
const std::string kUnlessNan = "x < 1.0 || x >= 1.0 ? 0 : -1";

TEST_CASE("what an earlier launch ensures meets what a later one requires", "[facts]") {
  const std::string in_range = "requires forall t in 0..T: 0 <= P[t] && P[t] < E";
  const std::string matrix =
      "program p(out C: i32[R, K]) requires R * K <= 1 << 30 { launch fill(C, 0); launch tally(C);";
  const std::string columns =
      "kernel columns(out C: i32[R, K]) ensures forall r in 0..R: forall k in 0..K: C[r, k] == k grid(R) block(1) "
      "{ for k in 0..K { C[blockIdx.x, k] = k; } } program p(in W: f32[E], out Y: f32[3 * E]) requires E <= 1000 "
      "{ buffer I: i32[3, E]; launch columns(I); launch pick(I, W, Y); }";
  const std::string large =
      "program p(in W: f32[1 << 24], out Y: f32[1 << 24]) { buffer I: i32[1 << 24]; launch iota(I); launch pick(I, W, "
      "Y); }";
  const std::vector<std::string> sources = {
      before_pick("launch hash(Key, I, E);"),
      before_pick("launch hash(Key, I, n);", "requires 1 <= n && n <= E"),
      before_pick("launch argmax(S, I, Top);"),
      before_pick("launch fill(I, E - 1);"),
      before_pick("launch iota(I);", "requires T <= E"),
      // Several clauses, `old`, and facts about the inputs of a fact.
      before_pick("launch look(P, I); launch clamp(I, E);"),
      before_pick("launch hash(Key, J, E); launch halve(J); launch mirror(J, I); launch halve(I);"),
      before_pick("launch mirror(P, I);", in_range),
      // Launches that do not write the buffer.
      before_pick("launch hash(Key, I, E); launch fill(J, -1); launch look(I, J); launch pick(I, W, Top);"),
      before_pick("launch hash(Key, J, E); launch mirror(J, I); launch spoil(J);"),
      // One buffer as input and result.
      before_pick("launch hash(Key, I, E - 1); launch next(I, I);", "requires E >= 2"),
      // Another rank on either side.
      matrix + "launch fill(C, 0); launch tally(C); }",
      columns,
      // Contents that no search for an example launch would find.
      large,
      // Clauses that cannot serve do no harm.
      maker("ensures forall t in 0..T: Id[t] == 0 && F[t] == X[t]", "0") + before_pick(kMake),
      maker("ensures forall t in 0..T: Id[t] == 5 " + kAllZero + " ensures Id[T] == 0", "0") + before_pick(kMake),
      "fn zeros(in v: i32[W]) -> bool { return forall t in 0..W: v[t] == 0; }" + maker("ensures zeros(Id)", "0") +
          before_pick(kMake),
  };
  for (const std::string& source : sources) {
    INFO(source);
    CHECK(account(source) == "proved");
  }
}

TEST_CASE("a fact serves no launch of which it is not true", "[facts]") {
  const std::string pick = "refuted launch: this launch can break the contract of `pick`";
  const std::string in_range = "requires forall t in 0..T: 0 <= P[t] && P[t] < E";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {before_pick("launch hash(Key, I, E + 1);"), pick},
      {before_pick("launch iota(I);"), pick},
      {before_pick("launch hash(Key, J, E); launch fill(I, -1);"), pick},
      // A write ends a fact, and the program's own clause.
      {before_pick("launch hash(Key, I, E); launch spoil(I);"), pick},
      {before_pick("launch hash(Key, I, E); launch pick(I, W, Top); launch fill(I, E);"), pick},
      {before_pick("launch spoil(P); launch mirror(P, I);", in_range), pick},
      {"program p(out C: i32[R, K]) requires R * K <= 1000 { launch fill(C, 0); launch tally(C); launch tally(C); }",
       "refuted launch: this launch can break the contract of `tally`"},
      // Contents before and after a launch are not the same, or these facts would be contradictory or too strong.
      {before_pick("launch hash(Key, I, E); launch next(I, I);"), pick},
      {before_pick("launch fill(I, 2 * E); launch halve(I);", "requires E <= 1000"), pick},
      {before_pick("launch fill(J, -1); launch mirror(J, I); launch fill(J, 0);"), pick},
      // The fact of a launch with n = 0 is contradictory, and would prove that launch's own `requires`.
      {before_pick("launch hash(Key, I, n);", "requires n <= E"),
       "refuted launch: this launch can break the contract of `hash`"},
      // A false clause, and clauses that are true of real numbers alone.
      {maker(kAllZero, "-1") + before_pick(kMake), pick},
      {maker(kAllZero, kUnlessNan) + before_pick(kMake), pick},
      {maker(kAllZero, "(x + 1e30 - 1e30 < 1.0) == (x < 1.0) ? 0 : -1") + before_pick(kMake), pick},
  };
  for (const auto& [source, expected] : cases) {
    INFO(source);
    CHECK(account(source).substr(0, expected.size()) == expected);
  }
}

TEST_CASE("a launch that is neither proved nor refuted says which fact is missing", "[facts]") {
  const std::string floats =
      "kernel one(out F: f32[T]) ensures forall t in 0..T: F[t] == 1.0 grid(T) block(1) { F[blockIdx.x] = 1.0; }"
      "kernel use(in F: f32[T]) requires forall t in 0..T: F[t] == 1.0 grid(1) block(1) {}"
      "program p(out F: f32[T]) { launch one(F); launch use(F); }";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {floats, "nothing is known of the floats that an earlier launch wrote"},
      {maker("", "0") + before_pick(kMake), "`make`, launched on line 4, writes these values and has no `ensures`"},
      {maker("ensures forall t in 0..T: Id[t] >= 0", "0") + before_pick(kMake),
       "does not follow from the `ensures` of `make`"},
      {maker(kAllZero, "(x * 2.0 < 1.0) == (x + x < 1.0) ? 0 : -1") + before_pick(kMake), "it depends on floats"},
  };
  for (const auto& [source, expected] : cases) {
    const std::string told = account(source);
    INFO(source << "\n" << told);
    CHECK(told.starts_with("unknown launch: could not show that `requires forall"));
    CHECK(told.find(expected) != std::string::npos);
  }
}

TEST_CASE("a long chain hands its facts on", "[facts]") {
  std::string steps = "launch hash(Key, I, T);";
  for (int round = 0; round < 40; ++round) steps += "launch jump(I, J); launch jump(J, I);\n";
  CHECK(account(before_pick(steps, "requires T <= E")) == "proved");
  // These kernels require nothing, so the last guard needs the facts of them all.
  steps = "launch hash(Key, I, E);";
  for (int round = 0; round < 6; ++round) steps += "launch mirror(I, J); launch mirror(J, I);\n";
  CHECK(account(before_pick(steps)) == "proved");
}

TEST_CASE("the checker takes no fact on trust", "[facts]") {
  using nlohmann::json;
  const auto rejection = [](const json& certificate) -> std::string {
    try {
      program::check(certificate.dump());
      return "accepted";
    } catch (const checker::Rejected& error) {
      return error.what();
    }
  };
  const auto with_maker = [](json certificate, const std::string& source) {
    const pipeline::Outcome alone = pipeline::verify(with_indices(source).kernels.at(0));
    REQUIRE(alone.accepted);
    certificate["kernels"][0] = json::parse(alone.accepted->certificate());
    return certificate;
  };
  const pipeline::ProgramOutcome outcome =
      pipeline::verify(with_indices(maker(kAllZero, "0") + before_pick(kMake)).programs.at(0));
  REQUIRE(outcome.accepted);
  const json good = json::parse(outcome.accepted->certificate());
  REQUIRE(good["guarded"] == json({1, 1}));

  CHECK(rejection(with_maker(good, maker(kAllZero, "t - t"))) == "accepted");
  CHECK(rejection(with_maker(good, maker(kAllZero, kUnlessNan))).find("it depends on floats") != std::string::npos);
  CHECK(rejection(with_maker(good, maker("", "-1"))) == "the guard from launch 2: the proof is of something else");
  json unproved = good;
  unproved["kernels"][0].erase("ensures");
  CHECK(rejection(unproved) == "kernel make: its `ensures` has no proof");
  json one_run = good;
  one_run["guarded"] = {2};
  one_run["lenders"] = {1};
  one_run["guards"].erase(0);
  CHECK(rejection(one_run) == "the guard from launch 1: the proof is of something else");
}

std::string random_steps(std::mt19937& random) {
  const auto any = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  const auto buffer = [&] { return any({"I", "I", "J", "P"}); };
  const auto limit = [&] { return any({"E", "E", "E", "E - 1", "E + 1", "T", "n"}); };
  std::string steps = "launch hash(Key, I, E); launch fill(J, E - 1);\n";
  for (size_t left = 1 + random() % 4; left > 0; --left) {
    const std::string from = buffer(), to = buffer(), bound = limit();
    const std::string apart = from + ", " + (from != to ? to : from == "I" ? "J" : "I");
    const std::string launch =
        any({fmt::format("hash(Key, {}, {})", to, bound), fmt::format("clamp({}, {})", to, bound),
             fmt::format("fill({}, {} - 1)", to, bound), fmt::format("argmax(S, {}, Top)", to), "iota(" + to + ")",
             "halve(" + to + ")", "spoil(" + to + ")", fmt::format("next({}, {})", from, to), "mirror(" + apart + ")",
             "jump(" + apart + ")", "look(" + apart + ")", "pick(" + from + ", W, Top)"});
    steps += "launch " + launch + ";\n";
  }
  return steps;
}

// Small calls whose contents often lie at the ends of their ranges.
interpreter::Launch random_call(const ir::Kernel& frame, std::mt19937& random) {
  interpreter::Launch call;
  for (ir::SymbolId id = 0; id < std::ssize(frame.symbols); ++id) {
    const ir::Symbol& symbol = frame.symbols[id];
    if (symbol.space < ir::Space::Buffer) call.arguments[id] = 1 + random() % 5;
    if (symbol.space != ir::Space::Buffer) continue;
    const uint32_t limit = 1 + random() % 7;
    for (int64_t offset = 0; offset < 25; ++offset) {
      call.buffers[id].cells[offset] = interpreter::from_integer(symbol.type, random() % limit);
    }
  }
  return call;
}

TEST_CASE("no generated program is proved while the interpreter finds a fault in it", "[facts]") {
  std::mt19937 random(setting("KVERIFY_SEED", 1));
  const uint64_t count = setting("KVERIFY_PROGRAMS", 40);
  uint64_t proved = 0, faulty = 0, finished = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string clauses = random() % 2 == 0 ? "&& T <= E" : "requires forall t in 0..T: 0 <= P[t] && P[t] < E";
    const std::string source = before_pick(random_steps(random), "requires 1 <= n && n <= E && E >= 2 " + clauses);
    INFO(source);
    const program::Program program = with_indices(source).programs.at(0);
    const pipeline::ProgramOutcome outcome = pipeline::verify(program);
    REQUIRE(!outcome.error);
    const programs::Sequence sequence(program);
    bool has_fault = false;
    for (int round = 0; round < 200 && !has_fault; ++round) {
      interpreter::Launch call = random_call(program.frame, random);
      const interpreter::Result result = sequence.run(call).result;
      has_fault = result.fault.has_value();
      finished += outcome.accepted && result.status == interpreter::Status::Finished ? 1 : 0;
    }
    if (has_fault) CHECK(outcome.result.verdict == Verdict::Refuted);
    proved += outcome.accepted ? 1 : 0;
    faulty += has_fault ? 1 : 0;
  }
  INFO(proved << " proved, " << faulty << " faulty");
  CHECK(proved > count / 4);
  CHECK(faulty > count / 5);
  CHECK(finished > 10 * proved);
}

}  // namespace
}  // namespace kv::test
