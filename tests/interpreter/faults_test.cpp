#include <fstream>

#include "execute/interpreter/interpreter.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"

namespace kv::interpreter {
namespace {

struct FaultCase {
  std::string expectation, body;
};

std::vector<FaultCase> fault_cases() {
  std::vector<FaultCase> cases;
  std::ifstream file("tests/interpreter/faults.txt");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("== ")) {
      cases.push_back({line.substr(3)});
    } else if (!line.starts_with("#") && !cases.empty()) {
      cases.back().body += line + "\n";
    }
  }
  return cases;
}

ir::Kernel kernel_around(const std::string& body) {
  if (body.starts_with("kernel ")) return test::lower(body);
  return test::lower(
      "kernel k(in X: f32[N], inout Y: f32[N]) grid(2) block(64) { let t = threadIdx.x; let g = blockIdx.x * 64 + "
      "t;\n" +
      body + "}");
}

Result run_at(const ir::Kernel& kernel, const std::map<std::string, int64_t>& arguments, const Options& options = {}) {
  Launch launch = test::launch_with(kernel, arguments);
  return run(kernel, launch, options);
}

Fault fault_at(const ir::Kernel& kernel, const std::map<std::string, int64_t>& arguments, const Options& options = {}) {
  const Result result = run_at(kernel, arguments, options);
  REQUIRE(result.status == Status::Faulted);
  return result.fault.value_or(Fault());
}

TEST_CASE("each fault is detected, and its near misses are not") {
  const std::vector<FaultCase> cases = fault_cases();
  REQUIRE(cases.size() > 50);
  for (const FaultCase& each : cases) {
    INFO(each.expectation << "\n" << each.body);
    ir::Kernel kernel;
    CHECK_NOTHROW(kernel = kernel_around(each.body));
    if (kernel.name.empty()) continue;
    const Result result = run_at(kernel, {{"N", 128}});
    const std::string message = result.fault ? result.fault->message : "";
    INFO(message);
    const size_t colon = each.expectation.find(": ");
    CHECK((result.fault ? name(result.fault->property) : "none") == each.expectation.substr(0, colon));
    CHECK((result.fault ? message.find(each.expectation.substr(colon + 2)) != std::string::npos
                        : result.status == Status::Finished));
    for (uint64_t schedule = 1; schedule < 5; ++schedule) {
      CHECK(run_at(kernel, {{"N", 128}}, {.schedule = schedule}).status == result.status);
    }
  }
}

TEST_CASE("a race is described with both threads, their histories and the tile") {
  const ir::Kernel kernel = test::lower(test::corpus_file("core/matmul.no_second_barrier").text);
  const Fault fault = fault_at(kernel, {{"M", 3}, {"K", 17}});
  CHECK(fault.property == Property::Race);
  CHECK(fault.replay == "M = 3, K = 17, N = 1, in block 0");
  REQUIRE(fault.parties.size() == 2);
  const Party &writer = fault.parties[0], &reader = fault.parties[1];
  CHECK(writer.event.action == Action::Write);
  CHECK(writer.label.find("writes it when k0 = 16") != std::string::npos);
  CHECK(reader.label.find("reads it when k0 = 0") != std::string::npos);
  CHECK(reader.event.cell == fault.cell);
  CHECK(reader.thread != writer.thread);
  for (const Party& party : fault.parties) {
    CHECK(party.history.front().action == Action::Sync);
    CHECK(party.history.back().span == party.event.span);
  }
  const Tile tile = fault.tile.value_or(Tile());
  CHECK(std::ranges::count(tile.cells, Tile::Cell::Contested) == 256);
}

TEST_CASE("the picture of a slot shows its ragged edge") {
  const ir::Kernel kernel = test::lower(
      "kernel k(in A: f32[M, N]) grid(1) block(16) { shared s: f32[4, 4]; load s from A[0, 0] else 0.0; sync;"
      "let x = s[0, threadIdx.x]; }");
  const Tile tile = fault_at(kernel, {{"M", 2}, {"N", 3}}).tile.value_or(Tile());
  CHECK(std::ranges::count(tile.padding, true) == 16 - 2 * 3);
  CHECK(tile.cells.at(tile.fault_row * tile.columns + tile.fault_column) == Tile::Cell::Outside);
}

TEST_CASE("a copy that has completed is named as the other party") {
  const Fault fault = fault_at(test::lower(test::corpus_file("fast/pipeline.barrier_first").text), {});
  REQUIRE(fault.parties.size() == 2);
  CHECK(fault.parties[1].event.action == Action::CopyWrite);
}

TEST_CASE("slots that share bytes need a barrier between their accesses, even in one thread") {
  const auto overlaid = [](const std::string& between, const std::string& after) {
    ir::Kernel kernel = test::lower("kernel k(in X: f32[N]) grid(1) block(1) { shared a: f32[4]; a[0] = 1.0;" +
                                    between + "shared b: f32[4]; b[0] = 1.0; sync;" + after + "}");
    for (ir::Symbol& symbol : kernel.symbols) symbol.offset = 0;
    return kernel;
  };
  CHECK(fault_at(overlaid("free a;", ""), {}).property == Property::Race);
  CHECK(run_at(overlaid("free a; sync;", ""), {}).status == Status::Finished);
  CHECK(fault_at(overlaid("sync;", "let x = a[0];"), {}).property == Property::Ready);
}

TEST_CASE("chosen blocks of a huge launch run in few steps") {
  const ir::Kernel kernel = test::lower(test::corpus_file("core/matmul_flat.overflow").text);
  const Options options{.blocks = {{{8191, 8191, 0}}}, .max_steps = 100'000};
  CHECK(fault_at(kernel, {{"M", 65536}, {"N", 65536}}, options).property == Property::Overflow);
  CHECK(run_at(kernel, {{"M", 65536}, {"N", 65536}}, {.max_steps = 100'000}).status == Status::OutOfSteps);
}

TEST_CASE("other faults are passed over when only some properties are wanted") {
  const ir::Kernel kernel = kernel_around("let x = X[g + N * 2000000000]; Y[t] = x;");
  CHECK(fault_at(kernel, {{"N", 128}}).property == Property::Overflow);
  CHECK(fault_at(kernel, {{"N", 128}}, {.only = {Property::Race}}).property == Property::Race);
  CHECK(run_at(kernel, {{"N", 128}}, {.only = {Property::Barrier}}).status == Status::Finished);
}

TEST_CASE("a launch outside the contract is refused with its clause") {
  const ir::Kernel kernel = test::lower(test::corpus_file("core/gather").text);
  Launch launch = test::launch_with(kernel, {{"N", 3}, {"V", 2}});
  launch.buffers[test::symbol_named(kernel, "Ids")].cells[2] = 2;
  CHECK(run(kernel, launch).refusal.value_or(Refusal()).message.find("Ids[n] < V") != std::string::npos);
  CHECK(run_at(kernel, {{"N", 0}}).refusal.value_or(Refusal()).message.find("`N` is 0") != std::string::npos);
}

}  // namespace
}  // namespace kv::interpreter
