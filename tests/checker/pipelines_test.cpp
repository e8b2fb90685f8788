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
    const auto memory = std::ranges::find(kernel.symbols, name, &ir::Symbol::name) - kernel.symbols.begin();
    return Ring{.memory = static_cast<ir::SymbolId>(memory),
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

}  // namespace
}  // namespace kv::checker
