// Questions about a kernel that several stages ask. All but the walks need valid IR.
#pragma once

#include <functional>

#include "checker/ir/ir.hpp"

namespace kv::ir {

// Visits each node before the ones inside it.
void walk(const Expr& expr, const std::function<void(const Expr&)>& visit);
void walk(const std::vector<Stmt>& body, const std::function<void(const Stmt&)>& visit);
// Visits each expression that a statement holds, outermost only.
void walk_operands(const std::vector<Stmt>& body, const std::function<void(const Expr&)>& visit);

inline bool is_memory(const Symbol& symbol) { return symbol.space == Space::Buffer || symbol.space == Space::Slot; }
inline bool must_end(const Stmt& stmt) { return stmt.kind == StmtKind::While && stmt.mode != Mode::Unbounded; }
// Whether the kernel releases or acquires anywhere, so that atomics may order its threads.
bool hands_over(const Kernel& kernel);
// Whether it has a barrier of the grid, so that all its blocks must run at once.
bool is_cooperative(const Kernel& kernel);
bool has_grid_barrier(const std::vector<Stmt>& body);
bool reads_buffer(const Kernel& kernel, const Expr& expr);
bool reads_memory(const Kernel& kernel, const Expr& expr);

// A slot that is sized at launch: its first extent is no positive Constant.
bool is_dynamic(const Symbol& symbol);
const Symbol* dynamic_slot(const Kernel& kernel);  // null if there is none
int64_t row_bytes(const Symbol& array);            // of a slot or local array: for each unit of its first extent

// For slots and locals. A dynamic slot counts as empty here and below.
int64_t element_count(const Symbol& symbol);
int64_t byte_count(const Symbol& symbol);

// The end of the last slot.
int64_t shared_bytes(const Kernel& kernel);
bool share_bytes(const Symbol& slot, const Symbol& other);

}  // namespace kv::ir
