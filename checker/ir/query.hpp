// Questions about a kernel that several stages ask. All but the two walks need valid IR.
#pragma once

#include <functional>

#include "checker/ir/ir.hpp"

namespace kv::ir {

// Visits each node before the ones inside it.
void walk(const Expr& expr, const std::function<void(const Expr&)>& visit);
void walk(const std::vector<Stmt>& body, const std::function<void(const Stmt&)>& visit);

inline bool is_memory(const Symbol& symbol) { return symbol.space == Space::Buffer || symbol.space == Space::Slot; }
bool reads_buffer(const Kernel& kernel, const Expr& expr);

// The symbol whose contents the statement itself changes, apart from an atomic's target.
std::optional<SymbolId> written_symbol(const Stmt& stmt);

// For slots and locals, whose shapes are constant.
int64_t element_count(const Symbol& symbol);
int64_t byte_count(const Symbol& symbol);

// In bytes: the widest access to the buffer or slot, or 32 if a wmma tile lies in it.
int64_t required_alignment(const Kernel& kernel, SymbolId memory);

// The end of the last slot.
int64_t shared_bytes(const Kernel& kernel);
bool share_bytes(const Symbol& slot, const Symbol& other);

}  // namespace kv::ir
