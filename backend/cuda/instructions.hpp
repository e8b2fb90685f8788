// The statements that only a GPU has. Each file spells one family, and holds the inline PTX that it needs.
#pragma once

#include "backend/cuda/expressions.hpp"
#include "backend/cuda/writer.hpp"

namespace kv::cuda {

inline constexpr int kHopperVersion = 90;

// The operands of a statement. If it takes several instructions, they are variables in a scope that lasts as long as
// this.
class Operands {
 public:
  Operands(Expressions& expr, Writer& out, bool are_shared);
  ~Operands();
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;

  Code once(const std::string& name, const Code& value);

 private:
  Expressions& expr_;
  Writer& out_;
  bool are_shared_;
};

// For inline PTX: `count` numbers from `first` on, each between `before` and `after`, as in "%2, %3".
std::string operand_list(std::string_view before, std::string_view after, size_t first, size_t count,
                         std::string_view line_break = {});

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
std::string factor_name(ir::Type type);  // in PTX, as is the next
std::string sum_name(ir::Type type);
void write_tensor_core(Expressions& expr, Writer& out, const ir::Stmt& stmt);

// mbarriers.cpp
void write_mbarrier(Expressions& expr, Writer& out, const ir::Stmt& stmt);
void write_named_barrier(Expressions& expr, Writer& out, const ir::Stmt& stmt);
void write_cluster_barrier(Expressions& expr, Writer& out);

// bulk_copies.cpp
void write_bulk_copy(Expressions& expr, Writer& out, const ir::Stmt& stmt);  // or its commit, wait or proxy fence
void prefetch_tensor_maps(Expressions& expr, Writer& out);

// warpgroups.cpp. `arrays` are the locals in scope that any product uses.
void write_warpgroup(Expressions& expr, Writer& out, const ir::Stmt& stmt, const std::vector<ir::SymbolId>& arrays);

}  // namespace kv::cuda
