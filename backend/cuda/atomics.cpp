// Atomics and fences.
#include <fmt/core.h>

#include <map>

#include "backend/cuda/instructions.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;
using ir::Type;

constexpr const char* kFenceText = R"(
template <bool OfBlock>
__device__ __forceinline__ void fence() {
  if (OfBlock) {
    asm volatile("fence.acq_rel.cta;" ::: "memory");
  } else {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
  }
}
)";

// Reaching further than a block does no harm.
constexpr const char* kRelaxedText = R"(
__device__ __forceinline__ uint32_t load_relaxed(const uint32_t* cell) {
  uint32_t bits;
  asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(bits) : "l"(cell) : "memory");
  return bits;
}
__device__ __forceinline__ uint64_t load_relaxed(const uint64_t* cell) {
  uint64_t bits;
  asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(bits) : "l"(cell) : "memory");
  return bits;
}
__device__ __forceinline__ void store_relaxed(uint32_t* cell, uint32_t bits) {
  asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(cell), "r"(bits) : "memory");
}
__device__ __forceinline__ void store_relaxed(uint64_t* cell, uint64_t bits) {
  asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(cell), "l"(bits) : "memory");
}
)";

const char* update_name(Mode mode) {
  static const std::map<Mode, const char*> names = {
      {Mode::AtomicAdd, "atomicAdd"},       {Mode::AtomicMin, "atomicMin"}, {Mode::AtomicMax, "atomicMax"},
      {Mode::AtomicAnd, "atomicAnd"},       {Mode::AtomicOr, "atomicOr"},   {Mode::AtomicXor, "atomicXor"},
      {Mode::AtomicExchange, "atomicExch"}, {Mode::AtomicCas, "atomicCAS"}, {Mode::AtomicInc, "atomicInc"}};
  return names.at(mode);
}

void write_update(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const Type type = expr.symbol(stmt.sources[0]).type;
  std::vector<Code> arguments = {expr.address(stmt.sources[0])};
  for (const ir::Expr& value : stmt.values) arguments.push_back(expr(value));
  // CUDA's 64-bit atomics take `long long`, and only unsigned unless they compare by order.
  const bool long_long = type == Type::I64 || type == Type::U64;
  if (long_long) {
    const bool keeps_sign = type == Type::I64 && (stmt.mode == Mode::AtomicMin || stmt.mode == Mode::AtomicMax);
    const std::string cell_type = keeps_sign ? "long long" : "unsigned long long";
    arguments[0] = call("reinterpret_cast<" + cell_type + "*>", {arguments[0]});
    for (size_t i = 1; i < arguments.size(); ++i) arguments[i] = call("static_cast<" + cell_type + ">", {arguments[i]});
  }
  // CUDA has no narrower form for 16-bit floats, and reaching further does no harm.
  const bool narrow = stmt.reach == ir::Reach::Block && ir::bytes(type) >= 4;
  const Code old = call(std::string(update_name(stmt.mode)) + (narrow ? "_block" : ""), arguments);
  if (!stmt.target) return out.statement(old);
  store_result(expr, out, stmt, old, long_long);
}

void write_load_or_store(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  expr.use_ptx(kRelaxedText);
  expr.use(Helper::Bitcast);
  const Type type = expr.symbol(stmt.sources[0]).type;
  const std::string bits = fmt::format("uint{}_t", 8 * ir::bytes(type));
  const Code cell = call("reinterpret_cast<" + bits + "*>", {expr.address(stmt.sources[0])});
  if (stmt.mode == Mode::AtomicStore) {
    return out.statement(
        call("ptx::store_relaxed", {cell, call("kv::bitcast<" + bits + ">", {cast(type, expr(stmt.values[0]))})}));
  }
  store_result(expr, out, stmt,
               call(fmt::format("kv::bitcast<{}>", type_name(type)), {call("ptx::load_relaxed", {cell})}), false);
}

}  // namespace

void write_fence(Expressions& expr, Writer& out, ir::Reach reach, ir::Ordering ordering) {
  const bool of_block = reach == ir::Reach::Block;
  if (ordering == ir::Ordering::Sequential) return out.line(of_block ? "__threadfence_block();" : "__threadfence();");
  expr.use_ptx(kFenceText);
  out.line(fmt::format("ptx::fence<{}>();", of_block));
}

// To PTX, a fence and a relaxed access beside it release and acquire as an ordered access does.
void write_atomic(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  if (ir::releases(stmt.ordering)) write_fence(expr, out, stmt.reach, stmt.ordering);
  const bool only_moves = stmt.mode == Mode::AtomicLoad || stmt.mode == Mode::AtomicStore;
  (only_moves ? write_load_or_store : write_update)(expr, out, stmt);
  if (ir::acquires(stmt.ordering)) write_fence(expr, out, stmt.reach, stmt.ordering);
}

}  // namespace kv::cuda
