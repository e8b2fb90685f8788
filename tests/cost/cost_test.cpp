#include "execute/cost/cost.hpp"

#include <random>
#include <set>

#include "checker/ir/query.hpp"
#include "execute/cost/measure.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/observer.hpp"
#include "execute/interpreter/steering.hpp"
#include "kernels/generator.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"

namespace kv::cost {
namespace {

using interpreter::Lanes;

// The definitions of docs/cost.md, applied byte by byte to a real run.
class Meter : public interpreter::Observer {
 public:
  explicit Meter(const ir::Kernel& kernel) : kernel_(kernel) {}

  void statement(const ir::Stmt& stmt, const Lanes& lanes) override {
    if (stmt.kind == ir::StmtKind::Sync) add(stmt.span, Metric::Barriers, 1);
    if (stmt.kind != ir::StmtKind::Mma) return;
    const auto& fragment = kernel_.symbols[stmt.sources[0].symbol].fragment;
    const int64_t products = fragment ? 4096 : stmt.sources[0].width == 8 ? 2048 : 4096;
    add(stmt.span, Metric::TensorOps, 2 * products * std::ssize(lanes) / 32);
  }

  void operation(const ir::Expr& expr, const Lanes& lanes) override {
    if (expr.op == ir::Op::Convert || expr.op == ir::Op::Bitcast) return;
    const bool fused = expr.op == ir::Op::Math && ir::math_functions()[expr.value.get_ui()].name == "fma";
    add(expr.span, ir::is_float(expr.args[0].type) ? Metric::FloatOps : Metric::IntegerOps,
        std::ssize(lanes) * (fused ? 2 : 1));
  }

  void access(const interpreter::Access& access, interpreter::Column offsets, const Lanes& lanes) override {
    const ir::Symbol& symbol = kernel_.symbols[access.symbol];
    const int64_t size = ir::bytes(symbol.type);
    const bool global = symbol.space == ir::Space::Buffer;
    std::map<std::array<int64_t, 3>, std::multiset<int64_t>> groups;  // the sectors or words of each
    for (const interpreter::Lane lane : lanes) {
      const int64_t bytes = access.width_of(lane) * size, together = global || bytes <= 4 ? 32 : 128 / bytes;
      for (int64_t row = 0; row < access.rows; ++row) {
        for (int64_t byte = 0; byte < bytes; ++byte) {
          const int64_t address = symbol.offset + (offsets.number(lane) + row * access.pitch) * size + byte;
          if (global) {
            groups[{lane / 32}].insert(address / 32);
          } else if (byte % 4 == 0) {
            groups[{access.rows > 1 ? lane : lane / together, row / 8, byte / 16}].insert(address / 4);
          }
        }
      }
      if (global) add(access.span, Metric::GlobalBytes, bytes * access.rows);
    }
    for (const auto& [key, units] : groups) {
      const std::set<int64_t> distinct(units.begin(), units.end());
      std::array<int64_t, 32> banks{};
      for (const int64_t word : distinct) {
        banks.at(word % 32) +=
            access.action == interpreter::Action::Atomic ? static_cast<int64_t>(units.count(word)) : 1;
      }
      add(access.span, global ? Metric::Sectors : Metric::SharedAccesses, global ? std::ssize(distinct) : 1);
      if (!global) add(access.span, Metric::BankConflicts, std::ranges::max(banks) - 1);
    }
  }

  std::map<Line, std::array<int64_t, kMetricNames.size()>> lines;

 private:
  void add(ir::Span span, Metric metric, int64_t amount) {
    lines[{span.file, span.line}].at(static_cast<size_t>(metric)) += amount;
  }

  const ir::Kernel& kernel_;
};

struct Comparisons {
  int exact = 0, bounded = 0;

  void make(const std::string& source, std::mt19937_64& random, int64_t largest) {
    const ir::Kernel kernel = test::lower(source);
    interpreter::Launch launch = test::launch_with(kernel);
    const uint64_t unit = random() % 2 == 0 ? 1 : 8;
    for (auto& [id, bits] : launch.arguments) {
      const ir::Symbol& symbol = kernel.symbols[id];
      if (symbol.space == ir::Space::Size) bits = unit * (1 + random() % (largest / unit));
      if (symbol.space == ir::Space::Scalar && ir::is_integer(symbol.type))
        bits = symbol.name == "pitch" ? largest + 3 : random() % 7;
    }
    for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
      if (kernel.symbols[id].space != ir::Space::Buffer) continue;
      launch.buffers[id].fill = [type = kernel.symbols[id].type, salt = random()](int64_t offset) {
        return interpreter::from_integer(type, (offset * offset + salt) % 5);
      };
    }
    Meter meter(kernel);
    const interpreter::Options options{.max_steps = 1'500'000, .describe = false, .observer = &meter};
    if (run(kernel, launch, options).status != interpreter::Status::Finished) return;

    INFO(source << interpreter::values_text(named_sizes(kernel, launch)));
    Cost cost = analyse(kernel, launch.arguments);
    for (const auto& entry : meter.lines) cost.lines.try_emplace(entry.first);
    std::string wrong;
    for (const auto& [line, counts] : cost.lines) {
      for (size_t i = 0; i < kMetricNames.size(); ++i) {
        const Count& count = counts.all.at(i);
        const int64_t measured = meter.lines[line].at(i);
        if (count.low <= measured && (count.unbounded || measured <= count.high)) continue;
        wrong += "line " + std::to_string(line.number) + ": " + std::string(kMetricNames.at(i)) + " " +
                 std::to_string(measured) + " outside " + count.low.get_str() + ".." + count.high.get_str() + "\n";
      }
    }
    INFO(wrong);
    CHECK(wrong.empty());
    if (!cost.total.exact()) CHECK(depends_on_data(kernel));
    ++(cost.total.exact() ? exact : bounded);
    compare_measured(kernel, launch, meter);
  }

  static void compare_measured(const ir::Kernel& kernel, interpreter::Launch& launch, const Meter& meter) {
    const Counts total =
        measure(kernel, launch, admit(kernel, launch).geometry, std::chrono::steady_clock::time_point::max())
            .value()
            .total;
    for (size_t i = 0; i < kMetricNames.size(); ++i) {
      int64_t expected = 0;
      for (const auto& entry : meter.lines) expected += entry.second.at(i);
      INFO(kMetricNames.at(i));
      CHECK(total.all.at(i).low == expected);
    }
  }

  static bool depends_on_data(const ir::Kernel& kernel) {
    return std::ranges::any_of(interpreter::steering_symbols(kernel, interpreter::Outcome::Work),
                               [&](ir::SymbolId id) { return ir::is_memory(kernel.symbols[id]); });
  }
};

Cost cost_at(const std::string& source, const std::map<std::string, int64_t>& arguments) {
  const ir::Kernel kernel = test::lower(source);
  return analyse(kernel, test::launch_with(kernel, arguments).arguments);
}

TEST_CASE("counts equal the interpreter's, or bound them where data steers") {
  std::mt19937_64 random(1);
  Comparisons comparisons;
  for (const test::CorpusFile& file : test::corpus()) {
    for (int i = 0; i < 3 && file.expected.empty(); ++i) comparisons.make(file.text, random, i == 0 ? 100 : 24);
  }
  for (uint64_t seed = 0; seed < 400; ++seed) comparisons.make(test::generate(seed), random, seed % 2 == 0 ? 150 : 40);
  CHECK(comparisons.exact > 150);
  CHECK(comparisons.bounded > 30);
}

TEST_CASE("a product of 4096 cubed has its textbook counts") {
  const Integer n = 4096;
  const Cost cost = cost_at(test::corpus_file("core/matmul").text, {{"M", 4096}, {"N", 4096}, {"K", 4096}});
  CHECK(cost.total.exact());
  CHECK(cost.total[Metric::FloatOps].low == 2 * n * n * n);
  CHECK(cost.total[Metric::GlobalBytes].low == 4 * (2 * n * n * n / 16 + n * n));
  CHECK(cost.total[Metric::Sectors].low * 32 == cost.total[Metric::GlobalBytes].low);
  CHECK(cost.total[Metric::BankConflicts].high == 0);
  CHECK(cost.total[Metric::Barriers].low == 2 * (n / 16) * (n / 16) * (n / 16));
}

TEST_CASE("strides show as sectors and bank conflicts") {
  const auto of = [](const std::string& body) {
    return cost_at("kernel k(in X: f32[N]) grid(1) block(32) { let t = threadIdx.x; shared s: f32[2048];" + body + "}",
                   {{"N", 4096}})
        .total;
  };
  CHECK(of("let x = X[t];")[Metric::Sectors].low == 4);
  CHECK(of("let x = X[t + 1];")[Metric::Sectors].low == 5);
  CHECK(of("let x = X[t * 8];")[Metric::Sectors].low == 32);
  CHECK(of("s[t * 32] = 1.0;")[Metric::BankConflicts].low == 31);
  CHECK(of("s[t * 33] = 1.0;")[Metric::BankConflicts].low == 0);
  CHECK(of("s[t * 4 +: 4] = X[t * 4 +: 4];")[Metric::SharedAccesses].low == 4);
}

TEST_CASE("a swizzle spreads a column over the banks") {
  const auto conflicts = [](const std::string& type) {
    const Counts total = cost_at("kernel k() grid(2) block(32) { shared s: " + type + R"([64, 32]; var x: f32[4] = 0.0;
      for i in 0..33 { s[threadIdx.x + i, blockIdx.x * 4 +: 4] = x; } })",
                                 {})
                             .total;
    CHECK(total.exact());
    return total[Metric::BankConflicts].low;
  };
  CHECK(conflicts("f32") == 2 * 33 * 4 * 7);
  CHECK(conflicts("swizzled<f32, 128>") == 0);
  CHECK(conflicts("swizzled<f32, 32>") == 0);
}

TEST_CASE("bulk copies count what lies in the buffer, and products their operands") {
  const Counts total = cost_at(R"(
    kernel k(in X: f16[R, C]) target(sm_90a) grid(2) block(128) cluster(2) {
      shared s: swizzled<f16, 128>[64, 64];
      shared line: f16[64];
      shared full: mbarrier<1>;
      if threadIdx.x == 0 {
        tma_load(s, X[blockIdx.x * 64 - 4, 0], full, multicast = 3);
        bulk_load(line[0], X[0, 8], 16, full);
      }
      await(full, 0);
      var sums: f32[32] = 0.0;
      wgmma(sums, s, s);
    })",
                               {{"R", 70}, {"C", 24}})
                           .total;
  CHECK(total.exact());
  CHECK(total[Metric::GlobalBytes].low == 70 * 48 + 2 * 32);
  CHECK(total[Metric::Sectors].low == 70 * 2 + 2 * 2);
  CHECK(total[Metric::SharedAccesses].low == 2 * (2 * 64 + 1 + 2 * 64));
  CHECK(total[Metric::BankConflicts].low == 0);
  CHECK(total[Metric::TensorOps].low == 2 * 2 * 64 * 64 * 64);
}

TEST_CASE("votes and shuffles keep to their teams") {
  // Each thread makes as many additions as the expression says.
  const auto additions = [](int threads, const std::string& body) {
    const Counts total =
        cost_at("kernel k() grid(3) block(" + std::to_string(threads) +
                    ") { let t = threadIdx.x; var n = 0; var x = 0.0; " + body + " for i in 0..n { x += 1.0; } }",
                {})
            .total;
    CHECK(total.exact());
    return total[Metric::FloatOps].low.get_si() / 3;
  };
  CHECK(additions(32, "n = popc(ballot(t < 20));") == 32L * 20);
  CHECK(additions(32, "n = popc(ballot(t < 20, width = 8));") == 16 * 8 + 8 * 4);
  CHECK(additions(32, "n = i32(ballot(t == 9, width = 8));") == 8L * 512);
  CHECK(additions(32, "if t < 6 { n = popc(ballot(t > 1, mask = 0x3f)); }") == 6L * 4);
  CHECK(additions(32, "n = i32(all(t < 20, mask = t < 16 ? u32(0xffff) : u32(0xffff0000)));") == 16);
  CHECK(additions(32, "n = i32(any(t == 5, width = 4));") == 4);
  CHECK(additions(40, "n = i32(all(t > 0, mask = 0xffffffff));") == 8);
  CHECK(additions(32, "n = shuffle(t, 5, width = 4);") == 4L * (1 + 5 + 9 + 13 + 17 + 21 + 25 + 29));
  CHECK(additions(8, "n = shuffle_down(t, 3, width = 4);") == 3 + 1 + 2 + 3 + 7 + 5 + 6 + 7);
  CHECK(additions(8, "n = shuffle_up(t, 3, width = 4);") == 0 + 1 + 2 + 0 + 4 + 5 + 6 + 4);
  CHECK(additions(8, "n = shuffle_xor(t, 4, width = 4);") == 2L * (0 + 1 + 2 + 3));
  CHECK(additions(70, "n = sync_count(t % 2 == 0);") == 70L * 35);
  CHECK(additions(70, "n = i32(sync_any(t == 69));") == 70);
  CHECK(additions(70, "n = i32(sync_all(t < 70)) + 2 * i32(sync_all(t < 69));") == 70);

  const Counts barriers =
      cost_at("kernel k() grid(3) block(70) { let a = sync_any(true); warp_sync(width = 4); sync; }", {}).total;
  CHECK(barriers[Metric::Barriers].low == 6);
}

TEST_CASE("a loop whose length comes from data has no upper bound") {
  const Cost cost = cost_at(test::corpus_file("loops/csr").text, {{"R", 64}, {"Z", 100}});
  CHECK(cost.total[Metric::GlobalBytes].low == 64 * 3 * 4);
  CHECK(cost.total[Metric::GlobalBytes].unbounded);
  CHECK(cost.total[Metric::Barriers].exact());
}

TEST_CASE("sizes outside the contract are refused with the clause") {
  CHECK_THROWS_WITH(cost_at(test::corpus_file("core/matmul").text, {{"M", 1 << 30}}),
                    "`requires M <= 65535 * TILE` does not hold");
}

TEST_CASE("occupancy names its limit") {
  const ir::Target a100;
  CHECK(occupancy(a100, {.block = {256, 1, 1}}).warps == 64);
  CHECK(occupancy(a100, {.block = {32, 1, 1}}).limit == "blocks");
  CHECK(occupancy(a100, {.block = {256, 1, 1}}, 129).blocks == 1);
  CHECK(occupancy(a100, {.block = {256, 1, 1}}, 128).blocks == 2);
  const Occupancy full = occupancy(a100, {.block = {128, 1, 1}, .shared_bytes = 49152});
  CHECK(full.blocks == 3);
  CHECK(full.limit == "shared memory");
}

TEST_CASE("the score prefers register tiles to plain ones") {
  const auto of = [](const char* name) {
    return score({}, cost_at(test::corpus_file(name).text, {{"M", 2048}, {"N", 2048}, {"K", 2048}}));
  };
  CHECK(of("fast/register_tiles") < of("core/matmul"));
  CHECK(of("core/matmul") < of("core/matmul_flat"));
}

}  // namespace
}  // namespace kv::cost
