// The IR's enumerators as certificates and listings spell them, each table in the order of its enum.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

// clang-format off
inline constexpr auto kOpNames = std::to_array<std::string_view>({
    "constant", "read", "extent", "thread_idx", "block_idx", "block_dim", "grid_dim", "negate", "abs", "add",
    "subtract", "multiply", "divide", "min", "max", "remainder", "ceil_div", "wrapping_add", "wrapping_sub",
    "wrapping_mul", "bit_not", "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right", "equal", "not_equal",
    "less", "less_equal", "greater", "greater_equal", "not", "and", "or", "select", "convert", "bitcast", "math",
    "forall", "sum", "old", "greatest", "least"});
inline constexpr auto kStmtNames = std::to_array<std::string_view>({
    "declare", "assign", "move", "block", "if", "for", "while", "break", "continue", "return", "assert", "allocate",
    "free", "materialize", "sync", "warp_sync", "atomic", "warp", "copy_async", "commit", "wait", "load_tile",
    "store_tile", "load_matrix", "mma", "fence", "init_barrier", "arrive", "await", "named_sync", "bulk_copy",
    "proxy_fence", "wgmma", "wgmma_fence", "set_registers"});
inline constexpr auto kModeNames = std::to_array<std::string_view>({
    "none", "invariant", "atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor",
    "atomic_exch", "atomic_cas", "shuffle", "shuffle_up", "shuffle_down", "shuffle_xor", "ballot", "any", "all",
    "count", "zero_fill", "row_major", "col_major", "transposed", "partial", "atomic_load", "atomic_store",
    "unbounded", "decreases", "atomic_inc", "grid", "cluster", "bulk", "bulk_read", "products", "invalidate", "token",
    "arrive_only", "multicast", "shared_only"});
inline constexpr auto kSpaceNames = std::to_array<std::string_view>({
    "size", "scalar", "buffer", "slot", "local", "counter", "bound"});
// clang-format on
inline constexpr auto kDirectionNames = std::to_array<std::string_view>({"in", "inout", "out"});
inline constexpr auto kReachNames = std::to_array<std::string_view>({"device", "block"});
inline constexpr auto kOrderingNames =
    std::to_array<std::string_view>({"relaxed", "acquire", "release", "acq_rel", "seq_cst"});
inline constexpr auto kRoleNames = std::to_array<std::string_view>({"a", "b", "acc"});

static_assert(kOpNames.size() == static_cast<size_t>(Op::Least) + 1);
static_assert(kStmtNames.size() == static_cast<size_t>(StmtKind::SetRegisters) + 1);
static_assert(kModeNames.size() == static_cast<size_t>(Mode::SharedOnly) + 1);
static_assert(kSpaceNames.size() == static_cast<size_t>(Space::Bound) + 1);

inline std::string_view name(Op op) { return kOpNames.at(static_cast<size_t>(op)); }
inline std::string_view name(StmtKind kind) { return kStmtNames.at(static_cast<size_t>(kind)); }
inline std::string_view name(Mode mode) { return kModeNames.at(static_cast<size_t>(mode)); }
inline std::string_view name(Space space) { return kSpaceNames.at(static_cast<size_t>(space)); }
inline std::string_view name(Direction direction) { return kDirectionNames.at(static_cast<size_t>(direction)); }
inline std::string_view name(Reach reach) { return kReachNames.at(static_cast<size_t>(reach)); }
inline std::string_view name(Ordering ordering) { return kOrderingNames.at(static_cast<size_t>(ordering)); }
inline std::string_view name(Fragment::Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

}  // namespace kv::ir
