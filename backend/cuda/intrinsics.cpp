// Barriers, shuffles and votes.
#include <fmt/core.h>

#include <map>

#include "backend/cuda/instructions.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;
using ir::Op;
using ir::Type;

const char* intrinsic_name(Mode mode) {
  static const std::map<Mode, const char*> names = {{Mode::Shuffle, "__shfl_sync"},
                                                    {Mode::ShuffleUp, "__shfl_up_sync"},
                                                    {Mode::ShuffleDown, "__shfl_down_sync"},
                                                    {Mode::ShuffleXor, "__shfl_xor_sync"},
                                                    {Mode::Ballot, "__ballot_sync"},
                                                    {Mode::Any, "__any_sync"},
                                                    {Mode::All, "__all_sync"}};
  return names.at(mode);
}

Code named_lanes(Expressions& expr, const ir::Team& team) {
  if (team.mask != nullptr) return expr(*team.mask);
  if (team.width == ir::kWarpSize) return {"0xffffffffu"};
  expr.use(Helper::RunMask);
  return {fmt::format("kv::run_mask<{}>()", team.width)};
}

// NVIDIA does not say what a mask means if it names lanes that a partial warp lacks.
Code existing_lanes(Expressions& expr, const ir::Team& team) {
  if (expr.ranges().has_whole_warps()) return named_lanes(expr, team);
  expr.use(Helper::WarpMask);
  Code present = {"kv::warp_mask()"};
  if (team.mask == nullptr && team.width == ir::kWarpSize) return present;
  return infix(Op::BitAnd, named_lanes(expr, team), present);
}

}  // namespace

void store_result(Expressions& expr, Writer& out, const ir::Stmt& stmt, const Code& result, bool needs_cast) {
  const ir::Place& target = stmt.target.value();
  out.line(expr.cell(target).text + " = " + (needs_cast ? cast(expr.symbol(target).type, result) : result).text + ";");
}

void write_block_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  if (stmt.mode == Mode::Grid) return out.line("::cooperative_groups::this_grid().sync();");
  if (stmt.mode == Mode::Cluster) return write_cluster_barrier(expr, out);
  if (!stmt.target) return out.line("__syncthreads();");
  const char* name = stmt.mode == Mode::Any   ? "__syncthreads_or"
                     : stmt.mode == Mode::All ? "__syncthreads_and"
                                              : "__syncthreads_count";
  store_result(expr, out, stmt, call(name, {expr(stmt.values[0])}), stmt.mode != Mode::Count);
}

void write_warp_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const ir::Team team = ir::effects(expr.kernel(), stmt).team;
  if (team.mask == nullptr && team.width == ir::kWarpSize && expr.ranges().has_whole_warps())
    return out.line("__syncwarp();");
  out.statement(call("__syncwarp", {existing_lanes(expr, team)}));
}

void write_exchange(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const ir::Team team = ir::effects(expr.kernel(), stmt).team;
  const Type type = expr.symbol(stmt.target.value()).type;
  const bool through_int = !ir::is_float(type) && ir::bytes(type) < 4;
  // With no mask, the proof has shown that the run is complete.
  std::vector<Code> arguments = {team.mask != nullptr ? existing_lanes(expr, team) : named_lanes(expr, team),
                                 expr(stmt.values[0])};
  if (ir::is_shuffle(stmt.mode)) {
    if (ir::is_byte_float(type)) arguments[1] = cast(Type::I32, expr.bitcast(Type::U8, arguments[1]));
    if (through_int) arguments[1] = cast(Type::I32, arguments[1]);
    arguments.push_back(as_int(stmt.values[1].type, expr(stmt.values[1])));
    if (team.width < ir::kWarpSize) arguments.push_back({std::to_string(team.width)});
  }
  Code result = call(intrinsic_name(stmt.mode), arguments);
  if (ir::is_byte_float(type)) result = expr.bitcast(type, cast(Type::U8, result));
  store_result(expr, out, stmt, result, through_int);
}

}  // namespace kv::cuda
