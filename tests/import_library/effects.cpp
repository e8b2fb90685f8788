// The accesses and primitives that instructions and calls become.
#include "checker/ir/ir.hpp"
#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

std::string effects_of(const std::string& text, const std::string& outputs, const std::string& inputs) {
  return Lowered::assembly(text, outputs, inputs).effects();
}

template <typename... Enums>
std::string tags(Enums... values) {
  return (("i32 " + std::to_string(static_cast<int>(values)) + ", ") + ...);
}

std::string repeated(const std::string& type, int count) {
  return count == 1 ? type : type + ", " + repeated(type, count - 1);
}

// printf(format, the value).
Lowered printing(const std::string& format, const std::string& value) {
  return Lowered("%printf_args = type { ptr }\n@text = constant [2 x i8] c\"a\\00\"\n@format = constant [" +
                 std::to_string(format.size() + 1) + " x i8] c\"" + format + "\\00\"\n" +
                 R"(declare i32 @vprintf(ptr, ptr)
    define void @f(ptr %p) { %list = alloca %printf_args
      store ptr )" +
                 value + R"(, ptr %list
      %count = call i32 @vprintf(ptr @format, ptr %list)
      ret void })");
}

}  // namespace

TEST_CASE("Loads and stores keep their size, alignment, order and scope") {
  CHECK(effects_of("ld.global.nc.L1::no_allocate.L2::128B.v4.f32 {$0, _, _, _}, [$1];", "f", "p") ==
        "Assert(i1)\nload <4 x float>, ptr, align 16, !invariant.load");
  CHECK(effects_of("st.volatile.v2.u8 [$0], {$1, $1};", "", "pr") == "store volatile <2 x i8>, ptr, align 2");
  CHECK(effects_of("{.reg .u32 unused; ld.u32 unused, [$0];}", "", "p") == "load i32, ptr, align 4");
  CHECK(effects_of("ld.acquire.cta.u32 $0, [$1];", "r", "p") ==
        "Assert(i1)\nload atomic i32, ptr syncscope(\"block\") acquire, align 4");
  CHECK(effects_of("st.relaxed.sys.b64 [$0], $1; fence.sc.gpu;", "", "pl") ==
        "Assert(i1)\nstore atomic i64, ptr syncscope(\"device\") monotonic, align 8\nFence(i32 0, i32 4)");
  CHECK(effects_of("prefetch.global.L2 [$0]; nanosleep.u32 20; griddepcontrol.wait;", "", "p").empty());
}

TEST_CASE("Atomics are relaxed and reach the device unless they say otherwise") {
  CHECK(effects_of("atom.max.s32 $0, [$1], 1;", "r", "p") ==
        "atomicrmw max ptr, i32 1 syncscope(\"device\") monotonic, align 4");
  CHECK(effects_of("red.release.cluster.min.u64 [$0], 1;", "", "p") ==
        "atomicrmw umin ptr, i64 1 syncscope(\"block\") release, align 8");
  CHECK(effects_of("atom.add.noftz.f16x2 $0, [$1], $2;", "r", "pr") ==
        "atomicrmw fadd ptr, half syncscope(\"device\") monotonic, align 4\n"
        "atomicrmw fadd ptr, half syncscope(\"device\") monotonic, align 2");
  CHECK(Lowered::assembly("atom.cas.b16 $0, [$1], $0, $0;", "h", "p").refusal() ==
        "an atomic operation on fewer than 4 bytes");

  CHECK(effects_of("atom.inc.u32 $0, [$1], 2;", "r", "p") ==
        "atomicrmw uinc_wrap ptr, i32 2 syncscope(\"device\") monotonic, align 4");
  Lowered down(R"(define i32 @f(ptr %p) { %old = atomicrmw udec_wrap ptr %p, i32 2 monotonic ret i32 %old })");
  down.memory[64] = 7;
  for (const uint64_t old : {7, 2, 1, 0, 2}) CHECK(down.run({64}) == Bits{old});
}

TEST_CASE("Barriers and asynchronous copies become their primitives") {
  CHECK(effects_of("bar.sync 0; barrier.cta.sync.aligned 0; bar.warp.sync $0;", "", "r") ==
        "Sync()\nSync()\nWarpSync(i32)");
  CHECK(Lowered::call("i32", "llvm.nvvm.barrier.cta.red.popc.aligned.all", {"i32 0", "i1"}).effects() ==
        "SyncVote(" + tags(ir::Mode::Count) + "i1)");
  CHECK(effects_of("cp.async.cg.shared.global.L2::128B [$0], [$1], 16; cp.async.wait_all;", "", "rp") ==
        "CopyAsync(ptr, ptr, i32 16, i32 16)\nCommit()\nWait(i32 0)");
  CHECK(effects_of("cp.async.ca.shared.global.L2::cache_hint [$0], [$1], 8, $2;", "", "rpl") ==
        "CopyAsync(ptr, ptr, i32 8, i32 8)");
  CHECK(effects_of("cp.async.ca.shared.global [$0], [$1], 8, 2;", "", "rp") == "CopyAsync(ptr, ptr, i32 8, i32 2)");
  CHECK(effects_of("{.reg .pred p; setp.eq.u32 p, 1, 1; cp.async.ca.shared.global [$0], [$1], 4, p;}", "", "rp") ==
        "CopyAsync(ptr, ptr, i32 4, i32 0)");
}

TEST_CASE("Tensor instructions become primitives, or else involve the whole warp") {
  using ir::Mode, ir::Type, ir::Fragment;
  const std::string operands = " {$0, $1, $2, $3}, {$4, $4, $4, $4}, {$4, $4}, {$0, $1, $2, $3};";
  CHECK(effects_of("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" + operands, "ffff", "r0123") ==
        "Mma(" + tags(Type::BF16, Type::F32) + "<4 x i32>, <2 x i32>, <4 x float>)");
  CHECK(effects_of("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32" + operands, "rrrr", "r0123") ==
        "Converge()");
  CHECK(effects_of("ldmatrix.sync.aligned.x2.m8n8.trans.shared.b16 {$0, $1}, [$2];", "rr", "r") ==
        "LoadMatrix(" + tags(Mode::Transposed) + "ptr)");
  CHECK(effects_of("stmatrix.sync.aligned.m8n8.x1.shared.b16 [$0], {$1};", "", "rr")
            .ends_with("store <4 x i32>, ptr, align 16"));

  const std::string sums = "{" + repeated("float", 8) + "}", factors = "{" + repeated("i32", 4) + "}";
  CHECK(Lowered::call(factors, "llvm.nvvm.wmma.m16n16k16.load.b.col.stride.bf16.p0", {"ptr", "i32 24"}).effects() ==
        "Assert(i1)\nLoadTile(" + tags(Fragment::Role::B, 16, Type::BF16, Mode::ColumnMajor) + "ptr, i32 24)");
  std::vector<std::string> arguments(10, "i32");
  arguments.resize(18, "float");
  CHECK(Lowered::call(sums, "llvm.nvvm.wmma.m32n8k16.mma.row.col.bf16", arguments).effects() ==
        "TileMma(" + tags(32, Type::BF16, Type::F32, Mode::RowMajor, Mode::ColumnMajor) +
            "<8 x i32>, <2 x i32>, <8 x float>)");
  arguments.assign(9, "float");
  arguments[0] = "ptr";
  CHECK(Lowered::call("void", "llvm.nvvm.wmma.m16n16k8.store.d.row.f32.p0", arguments).effects() ==
        "Assert(i1)\nStoreTile(" + tags(16, Type::F32, Mode::RowMajor) + "ptr, i32 16, <8 x float>)");
  CHECK(Lowered::call(factors, "llvm.nvvm.wmma.m16n16k8.load.a.row.stride.tf32.p0", {"ptr", "i32 4"}).effects() ==
        "Assert(i1)\nConverge()\nShuffle(" + tags(Mode::Shuffle) +
            "i32, i32 0, i32 32, i32 -1)\nConverge()\nAssert(i1 false)\nload <4 x float>, ptr, align 32\nload <4 x "
            "float>, ptr, align 16\nload <4 x "
            "float>, ptr, align 16");
}

TEST_CASE("Failed assertions are faults, and annotations reach the lifter") {
  CHECK(Lowered::call("void", "__assertfail", {"ptr"}).effects() == "Assert(i1 false)\nunreachable");
  CHECK(Lowered::call("void", "llvm.trap", {}).effects() == "Assert(i1 false)\nunreachable");
  CHECK(Lowered::call("void", "llvm.assume", {"i1"}).effects() == "Assert(i1)");
  CHECK(Lowered::call("i32", "llvm.ctlz.i32", {"i32", "i1 true"}).effects() == "Assert(i1)");
  CHECK(Lowered::call("void", "_Z18__kverify_requiresb", {"i1"}).effects() == "Requires(i1)");
  CHECK(Lowered::call("void", "__kverify_prove", {"i1"}).effects() == "Prove(i1)");
}

TEST_CASE("printf is dropped unless it reads or writes memory") {
  CHECK(printing("%-8s 100%%", "@text").effects().empty());
  CHECK(printing("%%s %p", "%p").effects().empty());
  CHECK(printing("%.3s", "%p").refusal() == "a `printf` of a string in memory");
  CHECK(printing("%n", "%p").refusal() == "a `printf` with `%n`");
  CHECK(printing("%*s", "@text").refusal() == "a `printf` with too few arguments");
}

}  // namespace kv::test
