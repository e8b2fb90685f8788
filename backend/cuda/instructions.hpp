// The statements that only a GPU has. Each file spells one family, and holds the inline PTX that it needs.
#pragma once

#include "backend/cuda/expressions.hpp"
#include "backend/cuda/writer.hpp"

namespace kv::cuda {

// atomics.cpp
void write_atomic(Expressions& expr, Writer& out, const ir::Stmt& stmt);
void write_fence(Expressions& expr, Writer& out, ir::Reach reach, ir::Ordering ordering);

// intrinsics.cpp
void store_result(Expressions& expr, Writer& out, const ir::Stmt& stmt, const Code& result, bool needs_cast);
void write_block_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt);
void write_warp_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt);
void write_exchange(Expressions& expr, Writer& out, const ir::Stmt& stmt);  // a warp's shuffle or vote

// copies.cpp: a copy, a commit or a wait
void write_async_copy(Expressions& expr, Writer& out, const ir::Stmt& stmt);

// tensor_cores.cpp
void write_tensor_core(Expressions& expr, Writer& out, const ir::Stmt& stmt);

}  // namespace kv::cuda
