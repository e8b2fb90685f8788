// mbarriers, named barriers and the barrier of a cluster.
#include <fmt/core.h>

#include "backend/cuda/instructions.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;
using ir::Type;

constexpr const char* kInitBarrierText = R"(
__device__ __forceinline__ void init(uint64_t* barrier, int arrivals) {
  const uint32_t at = uint32_t(__cvta_generic_to_shared(barrier));
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(arrivals) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}
)";

constexpr const char* kInvalidateText = R"(
__device__ __forceinline__ void invalidate(uint64_t* barrier) {
  asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(uint32_t(__cvta_generic_to_shared(barrier))) : "memory");
}
)";

// In the next three, {0} is the scope.
constexpr const char* kArriveText = R"(
// Gives the token of the phase, if it arrives at all.
__device__ __forceinline__ uint64_t arrive_{0}(uint64_t* barrier, int arrivals, int bytes) {{
  const uint32_t at = uint32_t(__cvta_generic_to_shared(barrier));
  uint64_t token = 0;
  if (arrivals == 1 && bytes != 0) {{
    asm volatile("mbarrier.arrive.expect_tx.release.{0}.shared::cta.b64 %0, [%1], %2;"
                 : "=l"(token) : "r"(at), "r"(bytes) : "memory");
    return token;
  }}
  if (bytes != 0) {{
    asm volatile("mbarrier.expect_tx.relaxed.{0}.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
  }}
  if (arrivals == 1) {{
    asm volatile("mbarrier.arrive.release.{0}.shared::cta.b64 %0, [%1];" : "=l"(token) : "r"(at) : "memory");
  }} else if (arrivals != 0) {{
    asm volatile("mbarrier.arrive.release.{0}.shared::cta.b64 %0, [%1], %2;"
                 : "=l"(token) : "r"(at), "r"(arrivals) : "memory");
  }}
  return token;
}}
)";

constexpr const char* kArriveRemotelyText = R"(
// At the same mbarrier in the block of that rank.
__device__ __forceinline__ void arrive_{0}(uint64_t* barrier, int arrivals, int bytes, int rank) {{
  uint32_t at = uint32_t(__cvta_generic_to_shared(barrier));
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(at) : "r"(rank));
  if (arrivals == 1 && bytes != 0) {{
    asm volatile("mbarrier.arrive.expect_tx.release.{0}.shared::cluster.b64 _, [%0], %1;"
                 ::"r"(at), "r"(bytes) : "memory");
    return;
  }}
  if (bytes != 0) {{
    asm volatile("mbarrier.expect_tx.relaxed.{0}.shared::cluster.b64 [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
  }}
  if (arrivals == 1) {{
    asm volatile("mbarrier.arrive.release.{0}.shared::cluster.b64 _, [%0];" ::"r"(at) : "memory");
  }} else if (arrivals != 0) {{
    asm volatile("mbarrier.arrive.release.{0}.shared::cluster.b64 _, [%0], %1;" ::"r"(at), "r"(arrivals) : "memory");
  }}
}}
)";

// {1} is "parity" or "token", {2} its type, {3} its constraint and {4} the qualifier.
constexpr const char* kAwaitText = R"(
__device__ __forceinline__ void await_{1}_{0}(uint64_t* barrier, {2} {1}) {{
  asm volatile("{{\n"
               ".reg .pred ended;\n"
               "again:\n"
               "mbarrier.try_wait{4}.acquire.{0}.shared::cta.b64 ended, [%0], %1;\n"
               "@!ended bra again;\n"
               "}}" ::"r"(uint32_t(__cvta_generic_to_shared(barrier))), "{3}"({1}) : "memory");
}}
)";

constexpr const char* kNamedBarrierText = R"(
// Not `bar`, which promises that all threads of the block run the same instruction.
template <int Threads>
__device__ __forceinline__ void named_sync(int number) {
  asm volatile("barrier.sync %0, %1;" ::"r"(number), "n"(Threads) : "memory");
}
template <int Threads>
__device__ __forceinline__ void named_arrive(int number) {
  asm volatile("barrier.arrive %0, %1;" ::"r"(number), "n"(Threads) : "memory");
}
)";

constexpr const char* kClusterSyncText = R"(
__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive.release;\nbarrier.cluster.wait.acquire;" ::: "memory");
}
)";

}  // namespace

void write_mbarrier(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const char* const scope = stmt.reach == ir::Reach::Block ? "cta" : "cluster";
  std::vector<Code> arguments = {expr.address(stmt.sources[0])};
  for (const ir::Expr& value : stmt.values) arguments.push_back(expr(value));
  if (stmt.kind == ir::StmtKind::InitBarrier) {
    const bool ends = stmt.mode == Mode::Invalidate;
    expr.use_ptx(ends ? kInvalidateText : kInitBarrierText, kHopperVersion);
    return out.statement(call(ends ? "ptx::invalidate" : "ptx::init", arguments));
  }
  if (stmt.kind == ir::StmtKind::Await) {
    const bool by_token = stmt.mode == Mode::Token;
    const char* const phase = by_token ? "token" : "parity";
    expr.use_ptx(fmt::format(kAwaitText, scope, phase, type_name(by_token ? Type::U64 : Type::U32),
                             by_token ? 'l' : 'r', by_token ? "" : ".parity"),
                 kHopperVersion);
    return out.statement(call(fmt::format("ptx::await_{}_{}", phase, scope), arguments));
  }
  const bool is_remote = stmt.values.size() == 3;
  expr.use_ptx(is_remote ? fmt::format(kArriveRemotelyText, scope) : fmt::format(kArriveText, scope), kHopperVersion);
  const Code arrival = call(fmt::format("ptx::arrive_{}", scope), arguments);
  stmt.target ? store_result(expr, out, stmt, arrival, false) : out.statement(arrival);
}

void write_named_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  expr.use_ptx(kNamedBarrierText);
  out.statement(call(fmt::format("ptx::named_{}<{}>", stmt.mode == Mode::ArriveOnly ? "arrive" : "sync", stmt.count),
                     {expr(stmt.values[0])}));
}

void write_cluster_barrier(Expressions& expr, Writer& out) {
  expr.use_ptx(kClusterSyncText, kHopperVersion);
  out.line("ptx::cluster_sync();");
}

}  // namespace kv::cuda
