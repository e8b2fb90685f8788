// The IR as JSON, as text and as a graph, and the slot planner that reads the graph.
#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "ir/kernels.hpp"
#include "passes/events/graph.hpp"
#include "passes/listing/listing.hpp"
#include "passes/planner/slots.hpp"

namespace kv::test {
namespace {

using nlohmann::json;

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

ir::Kernel with_body(const std::string& body, const std::string& path = "test.kv") {
  return compiled("kernel k(in A: f32[N], inout Y: f32[N]) grid(1) block(32) { let t = threadIdx.x;\n" + body + "}",
                  path);
}

TEST_CASE("JSON keeps all of a kernel") {
  for (const ir::Kernel& kernel : corpus_kernels()) {
    const std::string stored = ir::to_json(kernel).dump();
    const ir::Kernel read = ir::kernel_from_json(json::parse(stored));
    CHECK(listing::listing(read) == listing::listing(kernel));
    CHECK(ir::to_json(read).dump() == stored);
  }
}

TEST_CASE("JSON is read strictly") {
  const json good = ir::to_json(with_body("Y[t] = sqrt(A[t]);"));
  const std::vector<std::array<const char*, 3>> edits = {
      {"/extra", "1", "canonical"},
      {"/body/0/extra", "[]", "canonical"},
      {"/body/0/mode", R"("none")", "canonical"},
      {"/body/0/kind", R"("assume")", "unknown name"},
      {"/body/0/target/symbol", "1.0", "not an integer"},
      {"/body/0/target/symbol", "4294967296", "not an integer"},
      {"/body/0/target/symbol", "18446744073709551615", "not an integer"},
      {"/body/1/values/0/3", R"("system")", "no such function"},
      {"/block/0/3", R"("032")", "canonical"},
      {"/block/0/3", R"("0x20")", "bad constant"},
      {"/block/3", R"(["constant", "exact", [], "1"])", "canonical"},
      {"/symbols/0/span/4", "0", "canonical"},
      {"/target", R"("sm_70")", "unknown target"},
  };
  for (const auto& [pointer, value, reason] : edits) {
    json bad = good;
    bad[json::json_pointer(pointer)] = json::parse(value);
    INFO(pointer << " = " << value);
    CHECK_THROWS_MATCHES(ir::kernel_from_json(bad), ir::InvalidKernel,
                         Catch::Matchers::Predicate<ir::InvalidKernel>(
                             [why = reason](const ir::InvalidKernel& error) { return holds(error.what(), why); }));
  }
}

TEST_CASE("deep JSON is refused before it can exhaust the stack") {
  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += R"(["negate", "exact", [], )";
  deep += R"(["constant", "exact", [], "1"])" + std::string(100000, ']');
  CHECK_THROWS_WITH(ir::expr_from_json(json::parse(deep)), "nested too deeply");
}

TEST_CASE("a clause is printed with the parentheses that it needs") {
  const auto printed = [](const std::string& clause) {
    const ir::Kernel kernel =
        compiled("kernel k(in A: i32[N], a: i32, b: i32, x: f32) requires " + clause + " grid(1) block(1) {}");
    return ir::text(kernel, kernel.preconditions[0].condition);
  };
  for (const char* clause :
       {"a - (b - N) < a - b - N", "(a + b) * N == a + b * N", "(a & b) == 1 || a < b && !(b < N)", "-(-a) < ~b",
        "(a < b ? a : b) < ceil_div(N, 4)", "a << b + 1 > (a << b) + 1", "x * 0.1 < 2.0",
        "(forall i in 0..N: A[i] < a) || a > 0", "forall i in 0..N - 1: forall j in 0..i: A[j] <= A[i]"}) {
    CHECK(printed(clause) == clause);
  }
  CHECK(printed("((a) + (b * N)) > (0)") == "a + b * N > 0");
}

TEST_CASE("a bound variable cannot pose as an argument") {
  ir::Kernel kernel = compiled("kernel k(in A: i32[N]) requires forall i in 0..N: A[i] < N grid(1) block(1) {}");
  const ir::SymbolId bound = symbol_id(kernel, "i");
  kernel.symbols[bound].name = "N";
  const std::string shown = "N#" + std::to_string(bound);
  CHECK(ir::text(kernel, kernel.preconditions[0].condition) == "forall " + shown + " in 0..N: A[" + shown + "] < N");
}

TEST_CASE("the contract has a line for each part") {
  const ir::Kernel kernel = compiled(
      "kernel k(in A: f16[M, 4] stride(ld, 1), ld: i32, out C: f32[M]) requires ld >= 4 grid(1, M) block(32) {}");
  CHECK(ir::contract_lines(kernel) ==
        std::vector<std::string>{"in A: f16[M, 4] stride(ld, 1)", "out C: f32[M]", "size M in 1..=1073741824",
                                 "scalar ld: i32", "requires ld >= 4", "grid(1, M)", "block(32)", "target sm_80"});
}

TEST_CASE("the listing tells variables of one name apart") {
  const std::string listing =
      listing::listing(with_body("shared s: f32[8];\nif t < 8 { let t = t + 1; s[t - 1] = A[t]; }"));
  INFO(listing);
  CHECK(holds(listing, "  slot s: f32[8] at bytes 0..32\n"));
  CHECK(holds(listing, "    var t.2: i32 = t + 1;"));
  CHECK(holds(listing, "    s[t.2 - 1] = A[t.2];"));
  CHECK(holds(listing, "// line 3\n"));
}

TEST_CASE("the event graph has control edges and back edges") {
  const ir::Kernel kernel =
      with_body("while A[0] > 0.0 { if t == 0 { continue; } if t == 1 { return; } sync; } Y[t] = 0.0;");
  const events::Graph graph(kernel);
  std::vector<std::string> edges;
  for (const events::Edge& edge : graph.edges()) {
    edges.push_back(label(kernel, graph.events()[edge.from]) + (edge.back ? " back to " : " to ") +
                    label(kernel, graph.events()[edge.to]));
  }
  std::ranges::sort(edges);
  CHECK(edges == std::vector<std::string>{"entry to read A[0]", "if t == 0 back to read A[0]", "if t == 0 to if t == 1",
                                          "if t == 1 to exit", "if t == 1 to sync", "read A[0] to while A[0] > 0.0",
                                          "sync back to read A[0]", "while A[0] > 0.0 to if t == 0",
                                          "while A[0] > 0.0 to write Y[t]", "write Y[t] to exit"});
}

TEST_CASE("the synchronisations between two statements lie on paths of control flow") {
  struct Case {
    std::string body;  // its first line is line 2
    int from, to;
    std::vector<int> after, between;
  };
  const std::vector<Case> cases = {
      {"sync;\nY[t] = 1.0;\nwarp_sync;\nwait 0;\nlet v = Y[0];\nsync;", 3, 6, {4, 5, 7}, {4, 5}},
      {"Y[t] = 1.0;\nsync;\nlet v = Y[0];", 4, 2, {}, {}},
      {"for i in 0..N {\nY[t] = 1.0;\nsync;\nlet v = Y[0];\nsync;\n}", 5, 3, {6, 4}, {6, 4}},
      {"for i in 0..N {\nY[t] = 1.0;\nsync;\n}", 3, 3, {4}, {4}},
      {"if t < 4 {\nY[t] = 1.0;\n}\nsync;\nif t > 8 {\nlet v = Y[0];\n}", 3, 7, {5}, {5}},
      {"if N < 4 {\nY[t] = 1.0;\n} else {\nsync;\n}\nlet v = Y[0];", 3, 7, {}, {}},
      {"Y[t] = 1.0;\nif N < 4 {\nsync; return;\n}\nlet v = Y[0];", 2, 6, {4}, {}},
      {"while Y[0] > 0.0 {\nsync;\nY[t] = 1.0;\nsync;\n}", 4, 2, {5, 3}, {5, 3}},
      {"for i in 0..i32(Y[0]) {\nsync;\nY[t] = 1.0;\n}", 4, 2, {3}, {}},
      {"var r: f32[4] = 0.0;\nr[i32(Y[0])] = 1.0;\nsync;\nif Y[1] > 0.0 {\nsync;\n}", 3, 5, {4, 6}, {4}},
  };
  for (const Case& each : cases) {
    INFO(each.body);
    const ir::Kernel kernel = with_body(each.body);
    const events::Graph graph(kernel);
    const auto at = [&](int line) -> const ir::Stmt& {
      const auto found = std::ranges::find(graph.events(), line, [](const events::Event& e) { return e.span.line; });
      REQUIRE(found != graph.events().end());
      return *found->stmt;
    };
    const auto lines = [](const std::vector<const ir::Stmt*>& statements) {
      std::vector<int> all;
      all.reserve(statements.size());
      for (const ir::Stmt* stmt : statements) all.push_back(stmt->span.line);
      return all;
    };
    CHECK(lines(graph.synchronisations_after(at(each.from))) == each.after);
    CHECK(lines(graph.synchronisations(at(each.from), at(each.to))) == each.between);
  }
}

TEST_CASE("a voting barrier reads first, and is a barrier") {
  ir::Kernel kernel = with_body("let found = Y[0] > 0.0; Y[t] = 1.0;");
  ir::Stmt& vote = kernel.body.at(1);
  vote.kind = ir::StmtKind::Sync;
  vote.mode = ir::Mode::Any;
  const events::Graph graph(kernel);
  CHECK(graph.synchronisations(vote, kernel.body.at(2)) == std::vector<const ir::Stmt*>{&vote});
  CHECK(graph.synchronisations(vote, vote).empty());
  CHECK(graph.events().at(2).kind == events::Kind::Sync);
}

TEST_CASE("DOT labels keep a file's name as text") {
  const std::string dot = events::dot(with_body("for i in 0..N { sync; }", R"(a"&\N.kv)"));
  INFO(dot);
  CHECK(holds(dot, R"([label="sync\na\"&amp;\\N.kv:2")"));
  CHECK(holds(dot, "e2 -> e1 [style=dashed"));
}

TEST_CASE("slots share bytes only across a barrier") {
  const std::string a = "{ shared a: f32[32]; a[t] = 1.0; }", b = "{ shared b: f32[32]; b[t] = 1.0; }";
  const std::string copy = "shared a: f32[32]; copy_async a[t] from A[t];";
  const std::vector<std::pair<std::string, bool>> cases = {
      {a + "sync;" + b, true},
      {a + b, false},
      {a + "warp_sync;" + b, false},
      {"shared a: f32[32]; a[t] = 1.0; sync; free a;" + b, true},
      {"shared a: f32[32]; a[t] = 1.0; sync;" + b, false},
      {a + "if N > 1 { sync; }" + b, false},
      {a + "if N > 1 { sync; } else { sync; }" + b, true},
      {a + "for i in 0..N { sync; }" + b, false},
      {"if t < 16" + a + "else" + b, false},
      {"if N > 1 { shared a: f32[32]; a[t] = 1.0; sync; Y[t] = a[0]; } else" + b, true},
      {"for i in 0..N {" + a + "sync; }" + b, true},
      {"for i in 0..N {" + a + "if i == 3 { break; } sync; }" + b, false},
      {"for i in 0..N {" + a + "sync;" + b + "}", false},
      {"for i in 0..N {" + a + "sync;" + b + "sync; }", true},
      {"for i in 0..N {" + a + "sync;" + b + "if i == 3 { continue; } sync; }", false},
      {copy + "commit; wait 0; sync; free a;" + b, true},
      {copy + "commit; sync; wait 0; free a;" + b, false},
      {copy + "wait 0; sync; free a;" + b, false},
      {"{" + copy + "} sync;" + b, false},
      {copy + "commit; wait 1; sync; free a;" + b, false},
      {copy + "commit; commit; wait 1; sync; free a;" + b, true},
  };
  for (const auto& [body, overlaid] : cases) {
    ir::Kernel kernel = with_body(body);
    planner::plan_slots(kernel);
    INFO(body);
    CHECK_NOTHROW(ir::validate(kernel));
    CHECK(ir::shared_bytes(kernel) == (overlaid ? 128 : 256));
  }
}

TEST_CASE("two small slots fit beside each other in the bytes of a large one") {
  ir::Kernel kernel = with_body(
      "{ shared a: u8[3]; shared b: f32[32]; a[0] = 1; b[0 +: 4] = A[0 +: 4]; } sync;"
      "{ shared c: f32[64]; c[t] = 1.0; }");
  planner::plan_slots(kernel);
  CHECK_NOTHROW(ir::validate(kernel));
  CHECK(ir::shared_bytes(kernel) == 256);
}

TEST_CASE("planning keeps every corpus kernel valid, and never takes more memory") {
  for (const ir::Kernel& kernel : corpus_kernels()) {
    ir::Kernel planned = kernel;
    planner::plan_slots(planned);
    INFO(kernel.files[0]);
    CHECK_NOTHROW(ir::validate(planned));
    CHECK(ir::shared_bytes(planned) <= ir::shared_bytes(kernel));
  }
}

}  // namespace
}  // namespace kv::test
