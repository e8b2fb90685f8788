#include "passes/source/pipelines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/source.hpp"

namespace kv::source {
namespace {

// The language derives them from the block.
bool has_usual_registers(const ir::Kernel& kernel) {
  constexpr int kGranule = 8, kMostAtLaunch = 248;
  Integer threads = std::max(kernel.min_blocks, 1);
  for (const ir::Expr& extent : kernel.block) threads *= rewrite::is_constant(extent) ? extent.value : 0;
  return threads > 0 &&
         std::min<Integer>(ir::kRegistersInABlock / threads / kGranule * kGranule, kMostAtLaunch) == kernel.registers;
}

const char* inexpressible_in(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  if (stmt.mode == ir::Mode::Invalidate) return "the end of an mbarrier";
  if (stmt.kind == ir::StmtKind::Wgmma) return "a `wgmma` with descriptors";
  if (stmt.kind == ir::StmtKind::BulkCopy && stmt.target->box) return "a copy through a tensor map";
  if (stmt.kind == ir::StmtKind::SetRegisters && !has_usual_registers(kernel))
    return "`setmaxnreg` under launch bounds that are not the block's size";
  return nullptr;
}

}  // namespace

std::optional<Inexpressible> find_inexpressible(const ir::Kernel& kernel) {
  std::optional<Inexpressible> first;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    const char* construct = first ? nullptr : inexpressible_in(kernel, stmt);
    if (construct != nullptr) first = {construct, stmt.span};
  });
  return first;
}

bool is_pipeline_call(const ir::Stmt& stmt) {
  const bool has_queue = stmt.kind == ir::StmtKind::Commit || stmt.kind == ir::StmtKind::Wait;
  return stmt.kind >= ir::StmtKind::InitBarrier || stmt.mode == ir::Mode::Cluster ||
         (has_queue && stmt.mode != ir::Mode::None);
}

std::string pipeline_call(const ir::Kernel& kernel, const ir::Stmt& stmt, ExpressionWriter& exprs) {
  using enum ir::StmtKind;
  using ir::Mode;
  std::vector<std::string> operands;
  const auto call = [&](std::string_view name) { return fmt::format("{}({})", name, fmt::join(operands, ", ")); };
  const auto add = [&](std::string_view option, const ir::Expr& value) {
    operands.push_back(std::string(option) + exprs.given(value));
  };
  if (const char* construct = inexpressible_in(kernel, stmt))
    throw std::logic_error(fmt::format("no text for {}", construct));
  if (stmt.kind >= InitBarrier && stmt.kind <= Await) operands.push_back(exprs.place(stmt.sources[0]));
  const std::string queue = stmt.mode == Mode::Products ? "wgmma" : "bulk";
  switch (stmt.kind) {
    case InitBarrier: add("", stmt.values[0]); return call("mbarrier_init");
    case Arrive:
    case Await: {
      const bool only_expects = stmt.kind == Arrive && rewrite::is_constant(stmt.values[0], 0);
      if (stmt.kind == Await) add(stmt.mode == Mode::Token ? "token = " : "", stmt.values[0]);
      if (stmt.kind == Arrive && !only_expects && !rewrite::is_constant(stmt.values[0], 1))
        add("count = ", stmt.values[0]);
      if (stmt.kind == Arrive && (only_expects || !rewrite::is_constant(stmt.values[1], 0)))
        add(only_expects ? "" : "bytes = ", stmt.values[1]);
      if (stmt.values.size() > 2) add("block = ", stmt.values[2]);
      if (stmt.reach == ir::Reach::Device) operands.emplace_back("scope = cluster");
      return call(stmt.kind == Await ? "await" : only_expects ? "expect" : "arrive");
    }
    case NamedSync:
      add("", stmt.values[0]);
      operands.push_back(std::to_string(stmt.count));
      return call(stmt.mode == Mode::ArriveOnly ? "named_arrive" : "named_sync");
    case BulkCopy: {
      operands = {exprs.place(*stmt.target), exprs.place(stmt.sources[0])};
      // The language counts elements. A rest leaves one, which is no multiple of 16 bytes either.
      const auto with = [&](ir::Op op, ir::Type type, const ir::Expr& a, int b) {
        return rewrite::make(op, type, {}, a, rewrite::constant(ir::Type::I32, b, {}));
      };
      const int size = ir::bytes(kernel.symbols[stmt.target->symbol].type);
      const ir::Expr rest = with(ir::Op::Remainder, ir::Type::I32, stmt.values[0], size);
      add("", rewrite::make(ir::Op::Select, ir::Type::I32, {}, with(ir::Op::Equal, ir::Type::Bool, rest, 0),
                            with(ir::Op::Divide, ir::Type::I32, stmt.values[0], size),
                            rewrite::constant(ir::Type::I32, 1, {})));
      if (ir::fills_slot(stmt)) operands.push_back(exprs.place(stmt.sources[1]));
      if (stmt.mode == Mode::Multicast) add("multicast = ", stmt.values.back());
      return call(ir::fills_slot(stmt) ? "bulk_load" : "bulk_store");
    }
    case Commit: return call(queue + "_commit");
    case Wait: return fmt::format("{}_wait{}({})", queue, stmt.mode == Mode::BulkRead ? "_read" : "", stmt.count);
    case ProxyFence: return call(stmt.mode == Mode::SharedOnly ? "proxy_fence" : "proxy_fence_global");
    case WgmmaFence: return call("wgmma_fence");
    case SetRegisters: return fmt::format("setmaxnreg({})", stmt.count);
    default: return call("cluster_sync");
  }
}

}  // namespace kv::source
