// Asynchronous copies.
#include <fmt/core.h>

#include "backend/cuda/instructions.hpp"

namespace kv::cuda {
namespace {

using ir::Op;
using ir::Type;

constexpr int kAsyncCopyVersion = 80;

constexpr const char* kCopyAsyncText = R"(
// Only 16-byte copies can bypass the L1 cache.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* shared, const void* global) {
  const uint32_t to = uint32_t(__cvta_generic_to_shared(shared));
  const uint64_t from = __cvta_generic_to_global(global);
  if (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes) : "memory");
  }
}
// Reads only the first `present` bytes, and writes zeros after them.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* shared, const void* global, int present) {
  const uint32_t to = uint32_t(__cvta_generic_to_shared(shared));
  const uint64_t from = __cvta_generic_to_global(global);
  if (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(present) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(Bytes), "r"(present)
                 : "memory");
  }
}
)";

constexpr const char* kCopyGroupsText = R"(
__device__ __forceinline__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending>
__device__ __forceinline__ void wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}
)";

void copy_with_zero_fill(Expressions& expr, Writer& out, const ir::Place& to, const ir::Place& from) {
  Names& names = expr.names();
  const Type type = expr.symbol(from).type;
  const size_t last = from.indices.size() - 1;
  expr.use(Helper::Inside);
  out.open("");
  names.enter();
  const auto define = [&](Type its_type, const std::string& name, const Code& value) {
    Code variable = {names.fresh(name)};
    out.line(fmt::format("const {} {} = {};", type_name(its_type), variable.text, value.text));
    return variable;
  };
  const auto extent = [&](size_t d) { return expr.dimension({from.symbol, Derived::Kind::Extent, d}); };

  std::vector<Code> indices;
  for (const ir::Expr& index : from.indices) {
    const bool simple = index.args.empty();
    indices.push_back(simple ? expr(index) : define(index.type, fmt::format("index{}", indices.size()), expr(index)));
  }

  // cp.async pads only at the end. The checker has proved that no vector starts before its row and ends in it.
  Code inside = call("kv::inside", {indices[0], extent(0)});
  for (size_t d = 1; d <= last; ++d) inside = infix(Op::And, inside, call("kv::inside", {indices[d], extent(d)}));
  const Code reads = define(Type::Bool, "reads", inside);
  const ir::Expr* plain_extent = plain_dimension(expr.symbol(from).shape[last]);
  const bool in_int = from.indices[last].type == Type::I32 && plain_extent != nullptr &&
                      (plain_extent->op == Op::Read || plain_extent->value.fits_sint_p());
  const auto typed = [&](const Code& number) { return in_int ? number : cast(Type::I64, number); };
  const Code left = infix(Op::Subtract, typed(extent(last)), typed(indices[last]));
  const Code count = as_int(in_int ? Type::I32 : Type::I64, call("min", {left, typed({std::to_string(from.width)})}));
  const Code present = infix(Op::Multiply, count, {std::to_string(ir::bytes(type))});
  // With nothing to read, the buffer's base stands in for an address that may lie anywhere.
  const Code source = choice(reads, prefix("&", expr.buffer_cell(from.symbol, indices)), {names[from.symbol]});
  out.line(wrapped_call(fmt::format("ptx::copy_async<{}>", to.width * ir::bytes(type)),
                        {expr.address(to).text, source.text, choice(reads, present, {"0"}).text}, ";"));
  names.leave();
  out.close();
}

// With nothing to read, the buffer's base stands in for an address that may lie anywhere.
void copy_partially(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const ir::Place &to = stmt.target.value(), &from = stmt.sources[0];
  out.open("");
  expr.names().enter();
  const Code present = {expr.names().fresh("present")};
  out.line(fmt::format("const int {} = {};", present.text, expr(stmt.values[0]).text));
  const Code source = choice(infix(Op::Greater, present, {"0"}), expr.address(from), {expr.names()[from.symbol]});
  out.line(wrapped_call(fmt::format("ptx::copy_async<{}>", to.width * ir::bytes(expr.symbol(to).type)),
                        {expr.address(to).text, source.text, present.text}, ";"));
  expr.names().leave();
  out.close();
}

}  // namespace

void write_async_copy(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  expr.use_ptx(stmt.kind == ir::StmtKind::CopyAsync ? kCopyAsyncText : kCopyGroupsText, kAsyncCopyVersion);
  if (stmt.kind == ir::StmtKind::Commit) return out.line("ptx::commit();");
  if (stmt.kind == ir::StmtKind::Wait) return out.line(fmt::format("ptx::wait<{}>();", stmt.count));
  const ir::Place &to = stmt.target.value(), &from = stmt.sources[0];
  if (stmt.mode == ir::Mode::ZeroFill) return copy_with_zero_fill(expr, out, to, from);
  if (stmt.mode == ir::Mode::Partial) return copy_partially(expr, out, stmt);
  out.statement(call(fmt::format("ptx::copy_async<{}>", to.width * ir::bytes(expr.symbol(to).type)),
                     {expr.address(to), expr.address(from)}));
}

}  // namespace kv::cuda
