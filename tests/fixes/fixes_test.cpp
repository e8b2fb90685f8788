#include "driver/fixes/fixes.hpp"

#include "base/io/files.hpp"
#include "driver/pipeline/load.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"
#include "tools/report/lessons.hpp"

namespace {

using namespace kv;

struct Examined {
  frontend::Compilation compilation;
  KernelResult result;

  explicit Examined(const std::string& source) : compilation(pipeline::load("k.kv", source, {})) {
    INFO(source << (compilation.errors.empty() ? "" : compilation.errors.front().message));
    REQUIRE(compilation.kernels.size() == 1);
    result = pipeline::verify(compilation.kernels.front()).result;
  }

  std::vector<Fix> fixes() {
    fixes::suggest({compilation.sources, compilation.kernels.front(), {}, {}}, result);
    std::vector<Fix> all;
    for (const Diagnostic& finding : result.findings) all.insert(all.end(), finding.fixes.begin(), finding.fixes.end());
    return all;
  }

  std::string edited(const std::vector<TextEdit>& edits) const {
    return apply_edits(compilation.sources.front(), edits);
  }
};

std::string corpus(const std::string& name) { return io::read_file("tests/corpus/" + name + ".kv"); }

// Some fix leaves `expected` in the source, and every fix gives a proved kernel.
void check_fix(const std::string& source, const std::string& expected) {
  Examined faulty(source);
  std::string all;
  for (const Fix& fix : faulty.fixes()) {
    const std::string text = faulty.edited(fix.edits);
    all += fix.description + "\n" + text;
    INFO(text);
    CHECK(Examined(text).result.verdict == Verdict::Proved);
  }
  INFO(source << "\nfixes:\n" << all);
  CHECK(source.find(expected) == std::string::npos);
  CHECK(all.find(expected) != std::string::npos);
}

}  // namespace

TEST_CASE("faulty corpus kernels get the fix that their author would make") {
  const auto [file, expected] = GENERATE(table<std::string, std::string>({
      {"core/matmul.no_second_barrier", "b[k, threadIdx.x]; }\n      sync;\n"},
      {"core/matmul.perfect_only", "load As from A[row0, k0] else 0.0;"},
      {"core/matmul.grid_limit", "\n  requires ceil_div(M, TILE) <= 65535\n  grid"},
      {"core/matmul.floor_grid", "round the grid up"},
      {"core/matmul_flat.overflow", "C[i64(row) * i64(N) + i64(col)]"},
      {"core/matmul_flat.ragged_unfilled", "} else { As[ty, tx] = 0.0; }"},
      {"core/skip_chunks.conditional_barrier", "chunk[7 - t];\n      sync;\n"},
      {"core/gather.negative_id", "requires forall each in 0..N: Ids[each] >= 0"},
      {"traps/witness_assumes_invariant", "requires N <= 4"},
      {"fast/pipeline.wait_too_few", "wait STAGES - 2;"},
      {"fast/pipeline.tail_skips_commit", "move the `commit;`"},
      {"loops/reduce.early_read", "  }\n  sync;\n  let top"},
      {"loops/scan.in_place", "sync; buffers[side, t] = updated;"},
      {"fast/vector_copy.odd_pitch", "requires N % 4 == 0"},
      {"fast/histogram.plain_add", "atomic_add(bins["},
  }));
  check_fix(corpus(file), expected);
}

TEST_CASE("a pipeline gets the fence or the wait that it lacks") {
  const std::string kernel = R"(kernel k(inout Y: f16[8, 16]) target(sm_90a) grid(1) block(128) {
  shared Bs: swizzled<f16, 32>[8, 16];
  var acc: f32[4] = 0.0;
  var a: f16[8] = 0.0;
  Bs[threadIdx.x / 16, threadIdx.x % 16] = 1.0;
  proxy_fence();
  sync;
  wgmma_fence();
  wgmma(acc, a, transposed(Bs));
  wgmma_commit();
  wgmma_wait(0);
  acc[0] += 1.0;
  if threadIdx.x == 0 { tma_store(Y[0, 0], Bs); bulk_commit(); }
  bulk_wait_read(0);
}
)";
  for (const char* line : {"proxy_fence();", "wgmma_fence();", "wgmma_wait(0);", "bulk_wait_read(0);"})
    check_fix(test::replaced(kernel, line, ""), line);
  check_fix(test::replaced(kernel, "wgmma_wait(0)", "wgmma_wait(1)"), "wgmma_wait(0);");
}

TEST_CASE("small faults get their fixes") {
  const auto [source, expected] = GENERATE(table<std::string, std::string>({
      {"kernel k(inout X: f32[N]) grid(ceil_div(N, 8)) block(8) {\n"
       "\tlet i = blockIdx.x * 8 + threadIdx.x;\n\t/* déjà; { */ X[i] *= 2.0;\n}\n",
       "/* déjà; { */ if i < N { X[i] *= 2.0; }"},
      {"kernel k(in X: f32[N], out Y: f32[N]) grid(N) block(1) {\n  let next = X[blockIdx.x + 1];\n"
       "  Y[blockIdx.x] = next;\n}\n",
       "(blockIdx.x + 1 < N ? X[blockIdx.x + 1] : 0.0)"},
      {"kernel k(inout X: f32[8]) grid(1) block(8) {\n  let t = threadIdx.x;\n  let v = X[7 - t];\n"
       "  if t < 4 {\n    sync;\n    X[t] = v;\n  }\n}\n",
       "  sync;\n  if t < 4 {"},
      {"kernel k(inout X: f32[N, 8]) grid(1) block(8) {\n  shared s: f32[8];\n  for n in 0..N {\n"
       "    s[threadIdx.x] = X[n, threadIdx.x];\n    X[n, threadIdx.x] = s[7 - threadIdx.x];\n  }\n}\n",
       "add `sync;` after line 4 and after line 5"},
      {"kernel k(inout X: f32[M * N]) grid(M) block(1) {\n  let base = blockIdx.x * N;\n"
       "  for j in 0..N { X[base + j] = 0.0; }\n}\n",
       "let base = i64(blockIdx.x) * i64(N);\n  for j in 0..N { X[base + i64(j)] = 0.0; }"},
      {"kernel k(inout X: f32[M * N]) grid(M) block(1) {\n  for j in 0..N { X[blockIdx.x * N + j] = 0.0; }\n}\n",
       "requires M * N <= 1 << 31"},
      {"kernel k(d: i32, out X: i32[1]) grid(1) block(1) { X[0] = 7 / d; }", "requires d != 0"},
      {"kernel k(in X: f32[N], out Y: f32[1]) grid(1) block(1) { Y[0] = X[0]; assert N > 40; }", "requires N >= 41"},
  }));
  check_fix(source, expected);
}

TEST_CASE("barriers are offered where they cut the paths between two accesses") {
  const std::string helpers =
      "fn put(inout s: f32[8], v: f32) { s[threadIdx.x] = v; }\n"
      "fn get(s: f32[8], inout X: f32[W, 8]) { if threadIdx.x < 4 { X[0, threadIdx.x] = s[7 - threadIdx.x]; } }\n";
  const auto [body, expected] = GENERATE(table<std::string, std::string>({
      // The only site for both slots is beside neither access of the first race.
      {"a[t] = 1.0;\nb[t] = 2.0;\nX[0, t] = b[7 - t];\nX[0, t] += a[7 - t];", "b[t] = 2.0;\nsync;"},
      {"for n in 0..N {\na[t] = X[n, t];\nb[t] = 1.0;\nX[n, t] = a[7 - t] + b[7 - t];\n}",
       "sync;\nX[n, t] = a[7 - t] + b[7 - t];\nsync;"},
      {"a[t] = 0.0; sync;\nif t < 4 {\na[t] = 1.0;\n}\nif t >= 4 {\nX[0, t] = a[7 - t];\n}", "}\nsync;\nif t >= 4"},
      {"var r: f32[2] = 0.0; a[t] = 0.0; sync;\nfor j in 0..2 {\nr[j] = a[7 - t];\n}\nfor j in 0..2 {\na[t] = r[j];\n}",
       "}\nsync;\nfor j"},
      {"copy_async a[t] from X[0, t];\ncommit;\nsync;\nwait 0;\nlet v = a[7 - t];", "wait 0;\nsync;"},
      {"put(a, 1.0);\nget(a, X);", "= v; sync; }"},
      // Here a barrier in either helper would be divergent.
      {"b[t] = 0.0; sync; if t < 2 { get(b, X); } sync; if t < 2 { put(b, 1.0); }\nput(a, 1.0);\nget(a, X);",
       "put(a, 1.0);\nsync;"},
  }));
  check_fix(helpers + "kernel k(inout X: f32[N, 8]) grid(1) block(8) {\nshared a: f32[8]; shared b: f32[8];\n" +
                "let t = threadIdx.x;\n" + body + "\n}\n",
            expected);
}

TEST_CASE("a barrier for some lanes keeps its lanes, or is widened in so many words") {
  const auto [body, expected] = GENERATE(table<std::string, std::string>({
      {"warp_sync(width = 16);\nX[t] = s[31 - t];", "change line 3 to `warp_sync;`"},
      {"if t < 8 { warp_sync(width = 16); }\nX[t] = s[t ^ 1];", "\nwarp_sync(width = 16);\nX[t]"},
      {"if t < 8 { warp_sync(mask = 0xffff); }\nX[t] = s[t ^ 1];", "out of its `if`, as `warp_sync;`"},
  }));
  check_fix("kernel k(inout X: f32[32]) grid(1) block(32) {\nshared s: f32[32]; let t = threadIdx.x; s[t] = 1.0;\n" +
                body + "\n}\n",
            expected);
}

TEST_CASE("no edit drops a voting barrier") {
  const std::string head = "kernel k(inout X: i32[32]) grid(1) block(32) {\nlet t = threadIdx.x;\n";
  const Examined proved(head + "let some = sync_any(t == 0);\nlet every = sync_all(t > 0);\nsync;\n" +
                        "warp_sync(mask = sync_any(t == 1) ? u32(0xffffffff) : u32(0xffffffff));\n}\n");
  const auto notes = fixes::removable_barriers({proved.compilation.sources, proved.compilation.kernels[0], {}, {}});
  REQUIRE(notes.size() == 1);
  CHECK(notes[0].span().line == 5);

  Examined divergent(head + "if sync_count(t < 9) < t { return; }\nsync;\n}\n");
  CHECK(divergent.result.findings.at(0).code == Property::Barrier);
  CHECK(divergent.fixes().empty());
}

TEST_CASE("no fix is offered where no edit gives a proof") {
  Examined blocks_race("kernel k(inout X: f32[N]) grid(2) block(1) { X[0] = f32(blockIdx.x); }");
  CHECK(blocks_race.result.verdict == Verdict::Refuted);
  CHECK(blocks_race.fixes().empty());
}

TEST_CASE("of two barriers in a row, one is noted as removable") {
  const Examined kernel(
      "kernel k(inout X: f32[8]) grid(1) block(8) {\n  let v = X[7 - threadIdx.x];\n  sync;\n  sync;\n"
      "  phase { X[threadIdx.x] = v; }\n}\n");
  const auto notes =
      fixes::removable_barriers({kernel.compilation.sources, kernel.compilation.kernels.front(), {}, {}});
  REQUIRE(notes.size() == 2);
  CHECK(notes[0].span().line == 3);
  CHECK(notes[1].span().line == 5);
  CHECK(Examined(kernel.edited({notes[0].fixes.at(0).edits.at(0), notes[1].fixes.at(0).edits.at(0)})).result.verdict ==
        Verdict::Proved);
}

TEST_CASE("each example of `explain` breaks its property, and its correction holds") {
  for (size_t index = 0; index < kPropertyNames.size(); ++index) {
    const report::Lesson& lesson = report::lessons().at(index);
    INFO(lesson.code);
    CHECK(lesson.code == kPropertyNames.at(index));
    const std::string source(lesson.example);
    const KernelResult broken = Examined(source).result;
    CHECK(name(broken.findings.at(0).code) == lesson.code);
    if (lesson.code == "ensures") continue;
    CHECK(broken.verdict == Verdict::Refuted);
    CHECK(Examined(test::replaced(source, lesson.wrong, lesson.right)).result.verdict == Verdict::Proved);
  }
}
