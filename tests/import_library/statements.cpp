// The syntax of `asm` statements, their control flow, and what is refused.
#include "lowered.hpp"
#include "support/catch.hpp"

namespace kv::test {

TEST_CASE("Scopes, comments, literals and tied operands are read") {
  CHECK(Lowered::assembly(
            "{ .reg .u32 t; mov.u32 t, 1; { .reg .u32 t; mov.u32 t, 2; } // t\\0A /* ; */ mov.u32 $0, t; }", "r", "")
            .run({}) == Bits{1});
  CHECK(Lowered::assembly("add.u32 $0, $0, $2; mov.u32 $1, $0;", "rr", "r0").run({3, 4}) == Bits{7, 7});
  CHECK(Lowered::assembly("mad.lo.s32 $0, 0x10U, 0b11, -(2 + 010) * WARP_SZ;", "r", "").run({}) ==
        Bits{static_cast<uint32_t>(48 - 320)});
  CHECK(Lowered::assembly("fma.rn.f32 $0, 0f40000000, -2.5e-1, 0d4010000000000000;", "f", "").run({}) ==
        Bits{f32(3.5)});
  CHECK(Lowered::assembly("", "r", "0").run({9}) == Bits{9});
  Lowered constants(R"(define i32 @f(i32 %x) {
    %r = call i32 asm "shr.s$2 $0, $1, $3; add.s32 $0, $0, $4;", "=r,r,n,n,n"(i32 %x, i32 32, i64 1, i32 -3)
    ret i32 %r })");
  CHECK(constants.run({20}) == Bits{7});
}

TEST_CASE("Guards, labels and branches steer the code") {
  Lowered sum = Lowered::assembly(
      "{ .reg .pred p; .reg .u32 n; mov.u32 n, $1; mov.u32 $0, 0; $$AGAIN${:uid}: setp.eq.u32 p, n, 0; @p bra DONE;"
      "add.u32 $0, $0, n; sub.u32 n, n, 1; bra.uni $$AGAIN${:uid}; DONE: }",
      "r", "r");
  CHECK(sum.run({0}) == Bits{0});
  CHECK(sum.run({4}) == Bits{10});

  Lowered load = Lowered::assembly("{ .reg .pred p; setp.eq.u32 p, $2, 0; @!p ld.s8 $0, [$1+-4]; }", "r", "pr0");
  CHECK(load.run({64, 0, 5}) == Bits{5});
  load.memory[60] = 0x80;
  CHECK(load.run({64, 1, 5}) == Bits{0xffffff80});
}

TEST_CASE("An output that may be unset has no value") {
  const auto unset = [](const std::string& text) {
    return Lowered::assembly(text, "r", "r").calls(importer::Primitive::Unset).size();
  };
  CHECK(unset("{ .reg .pred p; setp.eq.u32 p, $1, 0; @p mov.u32 $0, 1; }") == 1);
  CHECK(unset("{ .reg .pred p; setp.eq.u32 p, $1, 0; @p bra END; mov.u32 $0, 1; END: }") == 1);
  CHECK(unset("mov.u32 $0, $1;") == 0);
}

TEST_CASE("A register that may be unset is unknown, and nothing else is") {
  const auto unknowns = [](const std::string& text) {
    return Lowered::assembly(text, "r", "r").calls(importer::Primitive::Arbitrary).size();
  };
  CHECK(unknowns("{ .reg .pred p; .reg .u32 t; setp.eq.u32 p, $1, 0; @p mov.u32 t, 1; mov.u32 $0, t; }") == 1);
  CHECK(unknowns("addc.u32 $0, $1, 0;") == 1);
  CHECK(unknowns("{ .reg .u32 t<8>; mov.u32 t0, %clock; mov.u32 $0, $1; }") == 0);
  CHECK(Lowered(R"(define void @f() {
    %offset = call i64 asm "{ .reg .u32 t; mov.u32 t, %reserved_smem_offset_1; cvt.u64.u32 $0, t; cvta.shared.u64 $0, $0; }", "=l"()
    %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
    ret void })")
            .size() == 1);
}

TEST_CASE("What is not understood is refused by name") {
  const std::map<std::string, std::string> refusals = {
      {"mbarrier.complete_tx.shared.b64 [$1], 1;", "the PTX instruction `mbarrier.complete_tx.shared.b64`"},
      {"tcgen05.fence::before_thread_sync;", "the PTX instruction `tcgen05.fence::before_thread_sync`"},
      {"cp.async.mbarrier.arrive.b64 [$1];", "the PTX instruction `cp.async.mbarrier.arrive.b64`"},
      {"activemask.b32 $0;", "the PTX instruction `activemask.b32`"},
      {"sust.b.1d.b32.trap [$1, {$1}], {$1};", "the PTX instruction `sust.b`"},
      {"ret;", "the PTX instruction `ret`"},
      {"fence.proxy.async.global;", "the PTX instruction `fence.proxy.async.global`"},
      {"ld.shared::cluster.u32 $0, [$1];", "the PTX instruction `ld.shared::cluster.u32`"},
      {"st.async.u32 [$1], $1;", "the PTX instruction `st.async.u32`"},
      {"shfl.down.b32 $0, $1, 1, 31;", "the PTX instruction `shfl.down.b32`"},
      {"bar.sync 1, $1;", "the PTX instruction `bar.sync` with a varying operand"},
      {"add.new.u32 $0, $1, 1;", "the PTX instruction `add.new.u32`"},
      {"add.u32 $0, $1, 1, 2;", "the PTX instruction `add.u32`"},
      {"add.u32 $0, $1;", "the PTX instruction `add.u32`"},
      {"add.u64 $0, $1, 1;", "the PTX instruction `add.u64`"},
      {"cp.async.wait_group $1;", "the PTX instruction `cp.async.wait_group` with a varying operand"},
      {"add.u32 $0, $1, 1", "the PTX instruction `add.u32` with operands that cannot be read"},
      {"mov.u32 $0, 1 << 2;", "the PTX instruction `mov.u32` with operands that cannot be read"},
      {"mov.u32 $0, 1; # 3", "PTX that cannot be read at `# 3`"},
      {"mov.u32 $0, %is_explicit_cluster;", "the PTX register `%is_explicit_cluster`"},
      {"mov.u32 $0, t;", "the PTX name `t`, which its `asm` statement does not declare"},
      {"{ .reg .u32 t; } mov.u32 t, 1;", "the PTX name `t`, which its `asm` statement does not declare"},
      {"mov.u32 $1, 1;", "PTX that writes an input of its `asm` statement"},
      {".shared .u32 cell;", "the PTX directive `.shared`"},
      {".reg .b128 wide;", "a PTX register of type `.b128`"},
      {"{ mov.u32 $0, 1;", "a PTX scope that its `asm` statement does not close"},
      {"}", "a PTX scope that its `asm` statement does not open"},
      {"bra OUT;", "a PTX branch to `OUT`, outside its `asm` statement"},
      {"{ L: } { L: }", "two PTX labels called `L`"}};
  for (const auto& [text, construct] : refusals) {
    INFO(text);
    CHECK(Lowered::assembly(text, "r", "r").refusal() == construct);
  }
  CHECK(Lowered::call("void", "_Z6helperi", {"i32"}).refusal() == "a call of `helper`, which has no body");
  CHECK(Lowered::call("float", "__nv_newf", {"float"}).refusal() == "a call of `__nv_newf`, which has no body");
  CHECK(Lowered::call("ptr", "llvm.stacksave.p0", {}).refusal() == "the intrinsic `llvm.stacksave`");
  CHECK(Lowered::call("i32", "llvm.nvvm.mbarrier.pending.count", {"i64"}).refusal() ==
        "the intrinsic `llvm.nvvm.mbarrier.pending.count`");
  CHECK(Lowered(R"(define void @f(ptr %p) { call void asm "", "=*m"(ptr elementtype(i32) %p) ret void })").refusal() ==
        "an `asm` operand with the constraint `m`");
}

TEST_CASE("A refusal comes before any way out of its statement") {
  CHECK(Lowered::assembly("bra ON; trap; ON: pmevent 1;", "", "").effects().starts_with("Refuse()"));
}

}  // namespace kv::test
