// Each near miss is one small edit to a valid kernel, and must be refused for its own reason.
#include "checker/ir/validate.hpp"

#include <functional>

#include "ir/kernels.hpp"

namespace kv::test {
namespace {

using ir::Expr;
using ir::Mode;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using ir::Type;

constexpr const char* kEverything = R"(
kernel all(in A: f32[N], in V: f32[N, 8] stride(ld, 1), in H: f16[16, 16], in I: i32[N], inout T: i32[N], out C: f32[N],
           out D: f32[16, 16], ld: i32)
  requires N <= 100
  requires forall q in 0..N: I[q] >= 0
  ensures C[0] == sum(w in 0..N: old(A[w]))
  grid(N) block(32)
{
  var x = threadIdx.x + 1;
  var y = sqrt(A[x]);
  shared s: f32[16];
  shared h: f16[32, 8];
  for i in 0..N invariant i >= 0 {
    var inner = i;
    if inner > x { break; }
    s[inner] = y;
  }
  var v = V[0, 4 +: 4];
  x = atomic_add(T[0], x);
  y = shuffle(y, 1);
  copy_async s[0 +: 4] from A[0 +: 4];
  commit;
  wait 1;
  free s;
  var a: fragment<a, 16, 16, 16, f16, row_major> = 0.0;
  var b: fragment<b, 16, 16, 16, f16, col_major> = 0.0;
  var acc: fragment<acc, 16, 16, 16, f32> = 0.0;
  load_fragment(a, H[0, 0]);
  mma(acc, a, b);
  store_fragment(D[0, 0], acc, row_major);
  var ra: f16[8] = 0.0;
  var rb: f16[4] = 0.0;
  var rd: f32[4] = 0.0;
  ldmatrix(ra, h[threadIdx.x, 0 +: 8]);
  mma(rd, ra, rb);
  assert x < N;
  C[0] = y;
})";

Expr constant(Type type, const Integer& value) { return {.type = type, .value = value}; }

// A kernel to be edited, with its parts found by name and kind.
struct Edit : ir::Kernel {
  ir::SymbolId id(const std::string& wanted) const { return symbol_id(*this, wanted); }
  ir::Symbol& symbol(const std::string& wanted) { return symbols[id(wanted)]; }
  Expr read(const std::string& wanted, std::vector<Expr> indices = {}) {
    return {.op = Op::Read, .type = symbol(wanted).type, .args = std::move(indices), .symbol = id(wanted)};
  }

  Stmt& find(const std::function<bool(const Stmt&)>& wanted) {
    std::vector<std::vector<Stmt>*> lists = {&body};
    for (size_t i = 0; i < lists.size(); ++i) {
      for (Stmt& stmt : *lists[i]) {
        if (wanted(stmt)) return stmt;
        lists.push_back(&stmt.body);
      }
    }
    throw std::logic_error("no such statement");
  }
  Stmt& first(StmtKind kind) {
    return find([&](const Stmt& stmt) { return stmt.kind == kind; });
  }
  Stmt& of(StmtKind kind, const std::string& target_name) {
    return find([&](const Stmt& stmt) { return stmt.kind == kind && stmt.target->symbol == id(target_name); });
  }
  Expr& initial(const std::string& local) { return of(StmtKind::Declare, local).values[0]; }
  void append(Stmt stmt) { body.push_back(std::move(stmt)); }
  void require_positive(Expr number) {
    const Expr zero = constant(number.type, 0);
    preconditions.push_back({{Op::Greater, Type::Bool, {std::move(number), zero}}});
  }
  void only_for_sm_75(StmtKind kind) {
    target = ir::kTargets[0];
    std::erase_if(body, [&](const Stmt& stmt) {
      const bool recent =
          (stmt.kind >= StmtKind::CopyAsync && stmt.kind <= StmtKind::Wait) || stmt.kind == StmtKind::Mma;
      return recent && stmt.kind != kind;
    });
  }
};

Expr widened(Expr machine) { return {Op::Convert, Type::Exact, {std::move(machine)}}; }

struct NearMiss {
  const char* reason;
  void (*edit)(Edit&);
};

// clang-format off
const NearMiss kNearMisses[] = {
    // Names, spans and the target.
    {"not an identifier", [](Edit& k) { k.name = "a b"; }},
    {"not an identifier", [](Edit& k) { k.symbol("x").name = "1x"; }},
    {"not an identifier", [](Edit& k) { k.symbol("ld").name = "true"; }},
    {"two arguments have one name", [](Edit& k) { k.symbol("ld").name = "N"; }},
    {"a file has a folder", [](Edit& k) { k.files[0] = "a/b.kv"; }},
    {"a setting is not text", [](Edit& k) { k.settings.push_back({"TILE", "1\n2"}); }},
    {"a span names no file", [](Edit& k) { k.initial("x").span.file = 1; }},
    {"a span is negative", [](Edit& k) { k.span.column = -1; }},
    {"unknown target", [](Edit& k) { k.target.shared_bytes += 1; }},
    {"the target lacks", [](Edit& k) { k.only_for_sm_75(StmtKind::CopyAsync); }},
    {"the target lacks", [](Edit& k) { k.only_for_sm_75(StmtKind::Wait); }},
    {"the target lacks", [](Edit& k) { k.only_for_sm_75(StmtKind::Mma); }},
    // Symbols.
    {"a symbol has the wrong type", [](Edit& k) { k.symbols.push_back({"S", ir::Space::Size, Type::I64}); }},
    {"a symbol has the wrong type", [](Edit& k) { k.symbol("x").type = Type::Exact; }},
    {"a symbol has the wrong type", [](Edit& k) { k.symbol("i").type = Type::F32; }},
    {"wrong rank", [](Edit& k) { k.symbol("A").shape.clear(); }},
    {"wrong rank", [](Edit& k) { k.symbol("i").shape = {constant(Type::Exact, 1)}; }},
    {"wrong rank", [](Edit& k) { k.symbol("A").shape.resize(9, constant(Type::Exact, 1)); }},
    {"an unused field", [](Edit& k) { k.symbol("A").offset = 4; }},
    {"an unused field", [](Edit& k) { k.symbol("s").direction = ir::Direction::Out; }},
    {"an unused field", [](Edit& k) { k.symbol("s").strides = {constant(Type::Exact, 1)}; }},
    {"one stride a dimension", [](Edit& k) { k.symbol("V").strides.pop_back(); }},
    {"not a positive constant", [](Edit& k) { k.symbol("h").shape[1].value = 0; }},
    {"not a positive constant", [](Edit& k) { k.symbol("ra").shape[0] = widened(k.read("N")); }},
    {"a slot is too large", [](Edit& k) { k.symbol("s").shape[0].value = Integer(1) << 62; }},
    {"a local array is too large", [](Edit& k) { k.symbol("v").shape[0].value = (Integer(1) << 32) + 4; }},
    {"never introduced", [](Edit& k) { k.symbols.push_back({.name = "unused"}); }},
    {"too many arguments", [](Edit& k) {
       for (int i = 0; i < 4096; ++i) k.symbols.push_back({.name = "p" + std::to_string(i), .space = ir::Space::Scalar});
     }},
    // Expressions.
    {"no such symbol", [](Edit& k) { k.initial("inner").symbol = 1000; }},
    {"no such symbol", [](Edit& k) { k.initial("inner").symbol = -1; }},
    {"an unused field", [](Edit& k) { k.initial("x").value = 1; }},
    {"an unused field", [](Edit& k) { k.initial("x").symbol = 0; }},
    {"wrong number of operands", [](Edit& k) { k.initial("x").args.pop_back(); }},
    {"wrong number of operands", [](Edit& k) { k.initial("y") = k.read("A"); }},
    {"ill-typed", [](Edit& k) { k.initial("x").args[1].type = Type::I64; }},
    {"ill-typed", [](Edit& k) { k.initial("x").args[0].value = 3; }},
    {"ill-typed", [](Edit& k) { k.initial("y") = k.read("A", {constant(Type::F32, 0)}); }},
    {"ill-typed", [](Edit& k) { k.initial("y") = {Op::Remainder, Type::F32, {k.initial("y"), k.initial("y")}}; }},
    {"ill-typed", [](Edit& k) { k.initial("y") = {Op::Bitcast, Type::F32, {constant(Type::I64, 0)}}; }},
    {"ill-typed", [](Edit& k) { k.initial("x") = {Op::Extent, Type::I64, {}, 1, k.id("A")}; }},
    {"ill-typed", [](Edit& k) { k.require_positive(widened(constant(Type::F32, 0))); }},
    {"no such function", [](Edit& k) { k.initial("y").value = 1000; }},
    {"a constant is out of range", [](Edit& k) { k.initial("x").args[1].value = Integer(1) << 31; }},
    {"a constant is out of range", [](Edit& k) { k.initial("y") = constant(Type::F32, -1); }},
    {"a constant is out of range", [](Edit& k) { k.block[0].value = Integer(1) << 256; }},
    {"an operand has the wrong type", [](Edit& k) { k.initial("x") = constant(Type::U32, 0); }},
    {"an operand has the wrong type", [](Edit& k) { k.block[0].type = Type::I32; }},
    {"reads a fragment", [](Edit& k) { k.of(StmtKind::Assign, "C").values[0] = k.read("acc"); }},
    {"nested too deeply", [](Edit& k) {
       for (int i = 0; i < ir::kMaxDepth; ++i) k.initial("x") = {Op::Negate, Type::I32, {k.initial("x")}};
     }},
    // Scope.
    {"outside its scope", [](Edit& k) { k.initial("x") = k.read("x"); }},
    {"outside its scope", [](Edit& k) { k.first(StmtKind::For).values[1] = k.read("i"); }},
    {"outside its scope", [](Edit& k) { k.of(StmtKind::Assign, "C").target->indices[0] = k.read("i"); }},
    {"outside its scope", [](Edit& k) { k.of(StmtKind::Assign, "C").target->indices[0] = k.read("inner"); }},
    {"outside its scope", [](Edit& k) { k.preconditions[1].condition.args[1] = k.read("q"); }},
    {"outside its scope", [](Edit& k) { k.require_positive(k.read("q")); }},
    {"introduced twice", [](Edit& k) { k.append(k.of(StmtKind::Declare, "x")); }},
    {"introduced twice", [](Edit& k) { k.preconditions.push_back(k.preconditions[1]); }},
    {"wrong kind of symbol", [](Edit& k) { k.of(StmtKind::Declare, "x").target->symbol = k.id("N"); }},
    {"outside a loop", [](Edit& k) { k.append({StmtKind::Continue}); }},
    {"does not start a loop", [](Edit& k) { k.first(StmtKind::Assert).mode = Mode::Invariant; }},
    {"does not start a loop", [](Edit& k) { std::swap(k.first(StmtKind::For).body[0], k.first(StmtKind::For).body[1]); }},
    // Specifications.
    {"code holds a specification", [](Edit& k) { k.initial("x") = {Op::Convert, Type::I32, {constant(Type::Exact, 1)}}; }},
    {"computes in machine integers", [](Edit& k) { k.require_positive(k.read("N")); }},
    {"computes in machine integers", [](Edit& k) { k.grid[0] = widened({Op::Negate, Type::I32, {k.read("N")}}); }},
    {"outside `ensures`", [](Edit& k) { k.require_positive(k.postconditions[0].condition.args[1]); }},
    {"outside `ensures`", [](Edit& k) { k.require_positive({Op::Old, Type::Exact, {k.block[0]}}); }},
    {"reads a coordinate", [](Edit& k) { k.block[0] = widened({Op::BlockDim}); }},
    {"reads a coordinate", [](Edit& k) { k.require_positive(widened({Op::ThreadIdx})); }},
    {"reads a slot", [](Edit& k) { k.require_positive(k.read("s", {k.block[0]})); }},
    {"reads an `out` buffer", [](Edit& k) { k.require_positive(k.read("C", {k.block[0]})); }},
    {"extent reads a buffer", [](Edit& k) { k.grid[0] = widened(k.read("I", {k.block[0]})); }},
    {"before admission", [](Edit& k) { k.symbol("A").shape[0] = widened({Op::Extent, Type::I64, {}, 0, k.id("A")}); }},
    // Statements and places.
    {"writes an `in` buffer", [](Edit& k) { k.of(StmtKind::Assign, "C").target->symbol = k.id("A"); }},
    {"writes an `in` buffer", [](Edit& k) { k.first(StmtKind::Atomic).sources[0].symbol = k.id("I"); }},
    {"writes an `in` buffer", [](Edit& k) { k.symbol("D").direction = ir::Direction::In; }},
    {"neither a local nor memory", [](Edit& k) { k.of(StmtKind::Assign, "s").target = {k.id("i")}; }},
    {"neither a local nor memory", [](Edit& k) { k.of(StmtKind::Assign, "C").target = {k.id("N")}; }},
    {"wrong number of indices", [](Edit& k) { k.of(StmtKind::Assign, "C").target->indices.clear(); }},
    {"several cells of memory", [](Edit& k) { k.of(StmtKind::Assign, "C").target->width = 2; }},
    {"wrong width", [](Edit& k) { k.first(StmtKind::Move).sources[0].width = 3; }},
    {"wrong width", [](Edit& k) { k.first(StmtKind::Move).sources[0].width = 0; }},
    {"differ in type or width", [](Edit& k) { k.first(StmtKind::Move).sources[0].width = 2; }},
    {"the last stride is not 1", [](Edit& k) { k.symbol("V").strides[1].value = 2; }},
    {"an unused field", [](Edit& k) { k.first(StmtKind::Commit).body = {{StmtKind::Sync}}; }},
    {"an unused field", [](Edit& k) { k.first(StmtKind::For).otherwise = {{StmtKind::Sync}}; }},
    {"wrong mode", [](Edit& k) { k.first(StmtKind::Move).mode = Mode::ZeroFill; }},
    {"wrong number of operands", [](Edit& k) { k.first(StmtKind::For).target.reset(); }},
    {"wrong number of operands", [](Edit& k) { k.first(StmtKind::Atomic).mode = Mode::AtomicCas; }},
    {"a count is out of range", [](Edit& k) { k.first(StmtKind::Wait).count = -1; }},
    {"no such atomic", [](Edit& k) { k.symbol("T").type = Type::I16; }},
    {"not a local scalar", [](Edit& k) { k.first(StmtKind::Warp).target = k.of(StmtKind::Assign, "C").target; }},
    {"from a buffer to a slot", [](Edit& k) { k.first(StmtKind::CopyAsync).sources[0].symbol = k.id("s"); }},
    // Teams.
    {"not a power of two", [](Edit& k) { k.first(StmtKind::Warp).count = 12; }},
    {"not a power of two", [](Edit& k) { k.append({.kind = StmtKind::WarpSync, .count = 32}); }},
    {"wrong type", [](Edit& k) { k.first(StmtKind::Warp).values.push_back(constant(Type::I32, 1)); }},
    {"wrong number of operands", [](Edit& k) { k.append({.kind = StmtKind::WarpSync, .values = {constant(Type::U32, 1), constant(Type::U32, 1)}}); }},
    {"both a mask and a width", [](Edit& k) { k.append({.kind = StmtKind::WarpSync, .values = {constant(Type::U32, 1)}, .count = 8}); }},
    {"an unused field", [](Edit& k) { k.append({.kind = StmtKind::Sync, .count = 8}); }},
    {"wrong mode", [](Edit& k) { k.append({StmtKind::Sync, Mode::Any}); }},
    {"a fence is relaxed", [](Edit& k) { k.append({StmtKind::Fence}); }},
    {"an unused field", [](Edit& k) { k.append({.kind = StmtKind::Sync, .ordering = ir::Ordering::Release}); }},
    {"wrong type", [](Edit& k) { k.append({StmtKind::Sync, Mode::All, ir::Place{k.id("x")}, {}, {constant(Type::Bool, 1)}}); }},
    {"wrong mode", [](Edit& k) { k.append({StmtKind::Warp, Mode::Count, ir::Place{k.id("x")}, {}, {constant(Type::Bool, 1)}}); }},
    {"`min_blocks` is out of range", [](Edit& k) { k.min_blocks = 33; }},
    // Slots.
    {"offset is out of range", [](Edit& k) { k.symbol("s").offset = -16; }},
    {"misaligned", [](Edit& k) { k.symbol("s").offset = 4096 + 8; }},
    {"two live slots share bytes", [](Edit& k) { k.symbol("h").offset = k.symbol("s").offset + 48; }},
    {"while it is alive", [](Edit& k) { k.first(StmtKind::If).body = {k.of(StmtKind::Allocate, "s")}; }},
    {"its list has not allocated", [](Edit& k) { k.first(StmtKind::If).body = {k.first(StmtKind::Free)}; }},
    {"lies after the one that is sized at launch", [](Edit& k) { k.symbol("s").shape[0] = k.symbol("A").shape[0]; }},
    {"two slots are sized at launch", [](Edit& k) { k.symbol("s").shape[0] = k.symbol("h").shape[0] = k.symbol("A").shape[0]; }},
    {"not a positive constant", [](Edit& k) { k.symbol("h").shape[1] = k.symbol("A").shape[0]; }},
    {"an unused field", [](Edit& k) { k.first(StmtKind::CopyAsync).reach = ir::Reach::Block; }},
    {"wrong number of operands", [](Edit& k) { k.first(StmtKind::CopyAsync).mode = Mode::Partial; }},
    // Tensor cores.
    {"or in 1 with a pitch", [](Edit& k) { k.first(StmtKind::LoadTile).values = {constant(Type::I32, 16)}; }},
    {"wrong type", [](Edit& k) { k.first(StmtKind::LoadTile).values = {constant(Type::U32, 16)}; }},
    {"differ in type or width", [](Edit& k) { k.append({StmtKind::Move, Mode::None, ir::Place{k.id("a")}, {{k.id("ra"), {}, 8}}}); }},
    {"differ in type or width", [](Edit& k) { k.append({StmtKind::Move, Mode::None, ir::Place{k.id("ra"), {}, 8}, {{k.id("acc")}}}); }},
    {"not a local array", [](Edit& k) { k.append({StmtKind::Move, Mode::None, ir::Place{k.id("a")}, {{k.id("b")}}}); }},
    {"no such fragment shape", [](Edit& k) { k.symbol("a").fragment->m = 8; }},
    {"no such fragment type", [](Edit& k) { k.symbol("a").type = Type::F32; }},
    {"wrong role or layout", [](Edit& k) { k.first(StmtKind::LoadTile).mode = Mode::ColumnMajor; }},
    {"wrong role or layout", [](Edit& k) { std::ranges::reverse(k.of(StmtKind::Mma, "acc").sources); }},
    {"fragments differ in shape", [](Edit& k) { k.symbol("b").fragment = {ir::Fragment::Role::B, 32, 8, 16}; }},
    {"no such `mma`", [](Edit& k) { k.symbol("b").type = k.initial("b").type = Type::BF16; }},
    {"wrong width", [](Edit& k) { std::ranges::reverse(k.of(StmtKind::Mma, "rd").sources); }},
    {"reads 16 bytes of a slot", [](Edit& k) { k.first(StmtKind::LoadMatrix).sources[0].width = 4; }},
};
// clang-format on

std::string refusal(const ir::Kernel& kernel) {
  try {
    ir::validate(kernel);
  } catch (const ir::InvalidKernel& error) {
    return error.what();
  }
  return "accepted";
}

TEST_CASE("the validator refuses each near miss for its own reason") {
  const Edit valid{compiled(kEverything)};
  REQUIRE(refusal(valid) == "accepted");
  for (const NearMiss& miss : kNearMisses) {
    Edit kernel = valid;
    miss.edit(kernel);
    const std::string reason = refusal(kernel);
    INFO("row " << &miss - kNearMisses << " wants \"" << miss.reason << "\" and got \"" << reason << "\"");
    CHECK(reason.find(miss.reason) != std::string::npos);
  }
}

TEST_CASE("a fault is still valid IR") {
  Edit kernel{compiled(kEverything)};
  SECTION("a slot that is too big for the target") { kernel.symbol("h").shape[0].value = 1 << 30; }
  SECTION("a second free") { kernel.append(kernel.first(StmtKind::Free)); }
  SECTION("a use of a freed slot") { kernel.append(kernel.first(StmtKind::CopyAsync)); }
  SECTION("a new generation after a free") { kernel.append(kernel.of(StmtKind::Allocate, "s")); }
  CHECK(refusal(kernel) == "accepted");
}

TEST_CASE("the front end's output is valid") {
  for (const ir::Kernel& kernel : corpus_kernels()) {
    INFO(kernel.files[0]);
    CHECK(refusal(kernel) == "accepted");
  }
}

}  // namespace
}  // namespace kv::test
