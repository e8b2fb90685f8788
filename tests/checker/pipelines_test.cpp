// Pipelines with operands that the front end does not write, and hints that the prover does not guess.
#include <algorithm>

#include "checker/ir/validate.hpp"
#include "language/frontend/frontend.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/paths.hpp"
#include "support/catch.hpp"

namespace kv::checker {
namespace {

ir::Kernel pipeline_from(const std::string& source) {
  const frontend::Compilation compilation = frontend::compile("test.kv", source, {});
  REQUIRE(compilation.kernels.size() == 1);
  return compilation.kernels[0];
}

// The claims of that property which have no proof.
std::set<std::string> open_claims(const Model& model, Property property) {
  std::set<std::string> open;
  prover::Paths paths(model);
  for (const Obligation& each : model.obligations) {
    if (each.property != property || each.goal.is_false()) continue;
    if (!prover::is_evident(model, each, prover::kStepsForAnObligation, {}, &paths)) open.insert(each.claim);
  }
  return open;
}

ir::SymbolId symbol_named(const ir::Kernel& kernel, const std::string& name) {
  return static_cast<ir::SymbolId>(std::ranges::find(kernel.symbols, name, &ir::Symbol::name) - kernel.symbols.begin());
}

ir::Expr i32(int value) { return {.value = value}; }

// Its only product takes B from `Bs` through a descriptor with a swizzle of 128 bytes.
ir::Kernel with_descriptor(const ir::Expr& start) {
  ir::Kernel kernel = pipeline_from(R"(kernel k(out C: f32[128, 4]) target(sm_90a) grid(1) block(128) {
    shared Bs: swizzled<f16, 128>[8, 64];
    var acc: f32[4] = 0.0;
    var a: f16[32] = 0.0;
    wgmma_fence();
    wgmma(acc, a, transposed(Bs));
    wgmma_commit();
    wgmma_wait(0);
    C[threadIdx.x, 0 +: 4] = acc;
  })");
  const auto product = std::ranges::find(kernel.body, ir::StmtKind::Wgmma, &ir::Stmt::kind);
  REQUIRE(product != kernel.body.end());
  ir::Place &a = product->sources[0], &b = product->sources[1];
  a = {a.symbol, {i32(0)}, 8};
  b = {.symbol = b.symbol, .indices = {start}, .box = ir::Box{.swizzle = 128, .stride = 1024}};
  kernel.symbols[b.symbol].shape = {{.type = ir::Type::Exact, .value = 512}};
  kernel.symbols[b.symbol].swizzle = 0;
  ir::validate(kernel);
  return kernel;
}

TEST_CASE("the warps of a product agree on where a descriptor starts in its row", "[pipelines]") {
  const auto open = [](const ir::Expr& start) {
    const ir::Kernel kernel = with_descriptor(start);
    logic::Store store;
    const Model model = derive(kernel, store, Hints());
    CHECK(open_claims(model, Property::Alignment).empty());
    CHECK(open_claims(model, Property::Bounds).empty());
    return open_claims(model, Property::Barrier);
  };
  const ir::Expr warp = {ir::Op::Divide, ir::Type::I32, {{ir::Op::ThreadIdx}, i32(32)}};
  CHECK(open(i32(16)).empty());
  CHECK(open({ir::Op::Multiply, ir::Type::I32, {warp, i32(16)}}) ==
        std::set<std::string>{"all threads of the group of warps get here together, with the same operands"});
}

TEST_CASE("products that share their sums have one depth", "[pipelines]") {
  ir::Kernel kernel = pipeline_from(R"(kernel k(out C: f32[128, 8]) target(sm_90a) grid(1) block(128) {
    shared Hs: swizzled<f16, 32>[8, 16];
    shared Fs: swizzled<f32, 32>[8, 8];
    var one: f32[4] = 0.0;
    var other: f32[4] = 0.0;
    var h: f16[8] = 0.0;
    var f: f32[4] = 0.0;
    wgmma_fence();
    wgmma(one, h, transposed(Hs));
    wgmma_tf32(other, f, transposed(Fs));
    wgmma_commit();
    wgmma_wait(0);
    C[threadIdx.x, 0 +: 4] = one;
    C[threadIdx.x, 4 +: 4] = other;
  })");
  const auto first = std::ranges::find(kernel.body, ir::StmtKind::Wgmma, &ir::Stmt::kind);
  REQUIRE(first != kernel.body.end());
  std::next(first)->target = first->target;
  CHECK_THROWS_WITH(ir::validate(kernel), "line 10: `wgmma` uses one array in two shapes");
}

// Thread 1 skips the loop, so no obligation ties its closed form down. Its `exit` must still be one number, or each
// block would have an order of the rings to itself.
TEST_CASE("the ranks of rounds are the same whichever block is served", "[pipelines]") {
  const ir::Kernel kernel = pipeline_from(R"(kernel k(inout Y: i32[2]) target(sm_90) grid(2) block(32) cluster(2) {
    shared ping: mbarrier<1>;
    shared pong: mbarrier<1>;
    if threadIdx.x == 0 {
      var i = 0;
      while i < 1 { i += 1; }
      Y[blockIdx.x] = i;
      if blockIdx.x == 0 { await(ping, 0); arrive(pong, block = 1); } else { await(pong, 0); arrive(ping, block = 0); }
    }
    cluster_sync();
  })");
  logic::Store store;
  const Model plain = derive(kernel, store, Hints());
  const Loop& loop = plain.loops.back();
  REQUIRE(loop.has_open_exit);
  const Term zero = store.constant(0), one = store.constant(1);
  const LoopHint counter = {.variables = {{loop.iteration + choice(is_zero(plain.self.thread[0]), zero, plain.peer)}},
                            .measure = one - loop.iteration};
  const Term skipped_exit = store.apply(loop.exit.as_atom()->function, {zero, one});
  const auto ring = [&](const std::string& name, Term rank, int64_t from, int64_t to) {
    return Ring{.memory = symbol_named(kernel, name),
                .rounds = one,
                .rank = rank,
                .crews = {{.from = from, .to = to, .arrivals = 1}}};
  };
  const Model forged = derive(kernel, store, Hints{{loop.statement, counter}},
                              {.pipeline = {{ring("ping", skipped_exit * 2, 2, 1), ring("pong", one, 1, 2)}}});
  for (const Property property : {Property::Assert, Property::Barrier, Property::Allocated, Property::Ready})
    CHECK(open_claims(forged, property).empty());
  CHECK(open_claims(forged, Property::Termination) ==
        std::set<std::string>{"nothing that this waits for waits in turn for this thread"});
}

StatementId last_of_kind(const ir::Kernel& kernel, ir::StmtKind kind) {
  const std::vector<const ir::Stmt*> all = statements_of(kernel);
  StatementId id = static_cast<StatementId>(all.size()) - 1;
  while (all[id]->kind != kind) --id;
  return id;
}

ir::Kernel with_gate(const std::string& body) {
  return pipeline_from(
      "kernel k(in X: f32[4]) target(sm_90) grid(1) block(32) {\n"
      "  shared row: f32[4]; shared gate: mbarrier<1>; let t = threadIdx.x;\n" +
      body + "}");
}

using Claims = std::set<std::string>;

TEST_CASE("a round past the last must lack a step", "[pipelines]") {
  // The second arrival may come before the wait, which then misses its phase.
  const ir::Kernel kernel = with_gate("if t == 0 { arrive(gate); await(gate, 0); arrive(gate); } await(gate, 0);");
  logic::Store store;
  const Ring ring = {.memory = symbol_named(kernel, "gate"),
                     .rounds = store.constant(1),
                     .rank = store.constant(0),
                     .crews = {{.arrivals = 1, .runs_ahead = true}}};
  CHECK_THROWS_WITH(derive(kernel, store, Hints(), {.pipeline = {{ring}}}), "all who serve a ring run ahead");
}

TEST_CASE("the keeper is a thread of the block, and keeps no copy past the last round", "[pipelines]") {
  const ir::Kernel kernel = with_gate(R"(
    if t == 0 { arrive(gate, bytes = 16); }
    if t == 1 { bulk_load(row[0], X[0], 4, gate); await(gate, 0); bulk_load(row[0], X[0], 4, gate); })");
  const auto open = [&](int keeper) {
    logic::Store store;
    const Ring ring = {
        .memory = symbol_named(kernel, "gate"),
        .rounds = store.constant(1),
        .rank = store.constant(0),
        .keeper = store.constant(keeper),
        .crews = {{.arrivals = 1, .bytes = 16}, {.first = 1, .last = 1, .bytes = -16, .runs_ahead = true}}};
    return open_claims(derive(kernel, store, Hints(), {.pipeline = {{ring}}}), Property::Allocated);
  };
  const std::string outlives = "the block that holds `gate` does not end before this is over";
  CHECK(open(1) == Claims{outlives});
  CHECK(open(32) == Claims{outlives, "the block waits for each phase of `gate` before it ends"});
}

TEST_CASE("a thread skips only waits for rounds that it knows to have ended", "[pipelines]") {
  const auto open = [](const std::string& last, int count) {
    const ir::Kernel kernel = with_gate("if t == 0 { arrive(gate); await(gate, 0); }" + last);
    logic::Store store;
    PipelineHints hints = {{{.memory = symbol_named(kernel, "gate"),
                             .rounds = store.constant(1),
                             .rank = store.constant(0),
                             .crews = {{.arrivals = 1}}}}};
    hints.skips[last_of_kind(kernel, ir::StmtKind::ProxyFence)] = {{0, true, store.constant(count)}};
    return open_claims(derive(kernel, store, Hints(), {.pipeline = hints}), Property::Barrier);
  };
  const Claims unknown = {"the phases of `gate` that this thread leaves to others have ended"};
  CHECK(open("sync; proxy_fence();", 1).empty());
  CHECK(open("proxy_fence();", 1) == unknown);
  CHECK(open("let agreed = shuffle(t, 0); proxy_fence();", 1) == unknown);
  CHECK(open("sync; proxy_fence();", 0) == Claims{"the thread waits for no phase of `gate` twice"});
}

TEST_CASE("a thread skips only steps of other turns, and makes only those of its own", "[pipelines]") {
  const ir::Kernel kernel = with_gate(R"(
    if t == 0 { arrive(gate); }
    await(gate, 0);
    sync;
    if t == 1 { arrive(gate); })");
  const auto open = [&](int count, int length, Property property = Property::Barrier) {
    logic::Store store;
    PipelineHints hints = {{{.memory = symbol_named(kernel, "gate"),
                             .rounds = store.constant(4),
                             .rank = store.apply({Role::Round}),
                             .crews = {{.arrivals = 1, .turn = 0}, {.first = 1, .last = 1, .arrivals = 1, .turn = 1}},
                             .turns = 2,
                             .turn_length = store.constant(length)}}};
    hints.skips[last_of_kind(kernel, ir::StmtKind::Arrive)] = {{0, false, store.constant(count)}};
    return open_claims(derive(kernel, store, Hints(), {.pipeline = hints}), property);
  };
  const std::string skips = "the phases of `gate` that this thread leaves out are served by others",
                    steps = "this goes to the next phase of `gate`, in which all take part";
  CHECK_FALSE(open(1, 1).contains(skips));
  CHECK_FALSE(open(1, 1).contains(steps));
  CHECK(open(3, 1).contains(skips));
  CHECK(open(0, 1).contains(steps));
  CHECK(open(1, 0).contains("a turn at `gate` has a phase at least"));
  CHECK(open(1, 1, Property::Termination) == Claims{"the thread has served each phase of `gate` when it ends"});
}

TEST_CASE("a total adds up the positive terms of a series that rests on the launch alone", "[pipelines]") {
  const auto open = [](const std::string& amount, const std::function<Term(const Model&)>& series) {
    const ir::Kernel kernel =
        with_gate("var sum = 0; for i in 0..100 unroll 1 { sum += " + amount + "; } arrive(gate, bytes = sum);");
    logic::Store store;
    const Model plain = derive(kernel, store, Hints());
    const Loop& loop = plain.loops.back();
    const LoopHint total = {.variables = {{store.apply({Role::Total}, {loop.iteration})}}};
    return open_claims(derive(kernel, store, Hints{{loop.statement, total}}, {.pipeline = {.series = {series(plain)}}}),
                       Property::Assert);
  };
  const auto shifted = [](const Model& model) { return model.round - 3; };
  CHECK(open("max(i - 3, 0)", shifted).empty());
  CHECK(open("i - 3", shifted) == Claims{"an inferred invariant is preserved"});
  const auto its_own = [](const Model& model) { return model.store->apply({Role::Total}, {model.round + 1}) + 1; };
  CHECK_THROWS_WITH(open("i", its_own), "a series depends on more than the launch");
}

}  // namespace
}  // namespace kv::checker
