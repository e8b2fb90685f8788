// The calls and clauses of Hopper's pipelines.
#include <algorithm>

#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

using ir::Mode;
using ir::StmtKind;

struct PipelineCall {
  std::string_view name;
  StmtKind kind;
  Mode mode = Mode::None;
};

constexpr auto kPipelineCalls = std::to_array<PipelineCall>({
    {"mbarrier_init", StmtKind::InitBarrier},
    {"arrive", StmtKind::Arrive},
    {"expect", StmtKind::Arrive},
    {"await", StmtKind::Await},
    {"named_sync", StmtKind::NamedSync},
    {"named_arrive", StmtKind::NamedSync, Mode::ArriveOnly},
    {"cluster_sync", StmtKind::Sync, Mode::Cluster},
    {"cluster_rank", StmtKind::Assign},
    {"tma_load", StmtKind::BulkCopy},
    {"tma_store", StmtKind::BulkCopy},
    {"bulk_load", StmtKind::BulkCopy},
    {"bulk_store", StmtKind::BulkCopy},
    {"bulk_commit", StmtKind::Commit, Mode::Bulk},
    {"bulk_wait", StmtKind::Wait, Mode::Bulk},
    {"bulk_wait_read", StmtKind::Wait, Mode::BulkRead},
    {"proxy_fence", StmtKind::ProxyFence, Mode::SharedOnly},
    {"proxy_fence_global", StmtKind::ProxyFence},
    {"wgmma", StmtKind::Wgmma},
    {"wgmma_tf32", StmtKind::Wgmma},
    {"wgmma_fence", StmtKind::WgmmaFence},
    {"wgmma_commit", StmtKind::Commit, Mode::Products},
    {"wgmma_wait", StmtKind::Wait, Mode::Products},
    {"setmaxnreg", StmtKind::SetRegisters},
});

}  // namespace

std::vector<std::string> Lowering::pipeline_call_names() {
  std::vector<std::string> names;
  names.reserve(kPipelineCalls.size());
  for (const PipelineCall& call : kPipelineCalls) names.emplace_back(call.name);
  return names;
}

// An integer of any type. It is computed here, since the operands after it may act.
ir::Expr Lowering::operand(const syntax::Expr& expr, ir::Type type) {
  Value given = scalar(expr);
  if (given.flexible || !ir::is_integer(given.type()))
    return out_.frozen(types_.coerce(std::move(given), type), "operand");
  return out_.frozen(convert(std::move(given.expr), type), "operand");
}

std::optional<Value> Lowering::pipeline_call(const syntax::Expr& expr, bool wants_value) {
  const auto& [name, kind, mode] = *std::ranges::find(kPipelineCalls, expr.name.text, &PipelineCall::name);
  if (kind == StmtKind::Assign) return cluster_rank(expr);
  need_code(expr);
  if (kind >= StmtKind::Wgmma || mode == Mode::Products) need_warpgroups(kernel_, expr);
  if (kind != StmtKind::NamedSync) need_target(kernel_, 90, fmt::format("`{}`", name), expr.span);
  if (kind >= StmtKind::InitBarrier && kind <= StmtKind::Await) return mbarrier_call(expr, wants_value);
  ir::Stmt stmt = {.kind = kind, .mode = mode, .span = expr.span};
  if (kind == StmtKind::BulkCopy) {
    stmt = bulk_copy(expr);
  } else if (kind == StmtKind::Wgmma) {
    stmt = warpgroup_product(expr);
  } else if (kind == StmtKind::SetRegisters) {
    stmt = set_registers(expr);
  } else if (kind == StmtKind::NamedSync) {
    need_arity(expr, 2);
    stmt.values = {operand(expr.args[0], ir::Type::I32)};
    stmt.count = constant_in(expr.args[1], ir::kWarpSize, ir::kMaxThreads, "a number of threads");
    if (stmt.count % ir::kWarpSize != 0)
      fail_configuration(expr.args[1].span, "a named barrier counts a multiple of 32 threads");
  } else {
    constexpr int kMostGroups = 7;
    need_arity(expr, kind == StmtKind::Wait ? 1 : 0);
    if (kind == StmtKind::Wait) stmt.count = constant_in(expr.args[0], 0, kMostGroups, "a number of groups");
  }
  out_.emit(std::move(stmt));
  return std::nullopt;
}

// At launch each thread has its share of the registers.
ir::Stmt Lowering::set_registers(const syntax::Expr& expr) {
  constexpr int kGranule = 8, kFewest = 24, kMost = 256;
  need_arity(expr, 1);
  const int64_t count = constant_in(expr.args[0], kFewest, kMost, "a number of registers");
  if (count % kGranule != 0) fail_configuration(expr.args[0].span, "a number of registers is a multiple of 8");
  Integer threads = std::max(kernel_.min_blocks, 1);
  for (const ir::Expr& extent : kernel_.block) threads *= is_constant(extent) ? extent.value : 0;
  if (threads < 1 || threads * kFewest > ir::kRegistersInABlock)
    fail_configuration(expr.span, "`setmaxnreg` needs a block of constant size, with 24 registers for each thread");
  kernel_.registers = static_cast<int>(
      std::min<int64_t>(ir::kRegistersInABlock / threads.get_si() / kGranule * kGranule, kMost - kGranule));
  return {.kind = StmtKind::SetRegisters, .count = count, .span = expr.span};
}

Value Lowering::cluster_rank(const syntax::Expr& expr) {
  need_arity(expr, 0);
  if (types_.exact() && types_.context() != Context::Assertion) fail(expr.span, "a contract cannot use `cluster_rank`");
  const ir::Type type = types_.computed_type(ir::Type::I32);
  const auto number = [&](int64_t value) { return constant(type, value, expr.span); };
  std::optional<ir::Expr> rank;
  for (int axis = 2; axis >= 0; --axis) {
    const int64_t extent = kernel_.cluster.at(axis);
    if (extent == 1) continue;
    ir::Expr place = make(ir::Op::Remainder, type, expr.span,
                          types_.lift({.op = ir::Op::BlockIdx, .value = axis, .span = expr.span}), number(extent));
    rank = rank ? make(ir::Op::Add, type, expr.span,
                       make(ir::Op::Multiply, type, expr.span, std::move(*rank), number(extent)), std::move(place))
                : std::move(place);
  }
  return {.expr = rank.value_or(number(0)), .written = ir::Type::I32};
}

void Lowering::pipeline_clauses(const syntax::Clause* cluster, const syntax::Clause* target) {
  if (target != nullptr) {
    const bool is_name = target->values.size() == 1 && target->values[0].kind == syntax::ExprKind::Name;
    const std::optional<ir::Target> found = is_name ? ir::find_target(target->values[0].name.text) : std::nullopt;
    if (!found) fail(target->span, "`target` takes the name of one target", "write `target(sm_90a)`");
    kernel_.target = *found;
  }
  if (cluster == nullptr) return;
  if (cluster->values.empty() || cluster->values.size() > 3)
    fail(cluster->span, "`cluster` takes one, two or three extents");
  for (size_t axis = 0; axis < cluster->values.size(); ++axis)
    kernel_.cluster.at(axis) = constant_in(cluster->values[axis], 1, ir::kMaxClusterBlocks, "a cluster's extent");
  if (kernel_.cluster_size() > ir::kMaxClusterBlocks) fail(cluster->span, "a cluster has at most 8 blocks");
  if (kernel_.cluster_size() > 1) need_target(kernel_, 90, "a cluster", cluster->span);
}

}  // namespace kv::frontend
