// Branches and loops.
#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

bool only_fails(const Writer::Statements& arm) {
  return arm.size() == 1 && arm[0].kind == ir::StmtKind::Assert && rewrite::is_constant(arm[0].values[0], 0);
}

// Whether it had any. Those of inner loops stay.
bool turn_returns_into_breaks(Writer::Statements& body) {
  bool has_any = false;
  for (ir::Stmt& stmt : body) {
    if (stmt.kind == ir::StmtKind::Return) stmt.kind = ir::StmtKind::Break;
    if (stmt.kind == ir::StmtKind::Break) has_any = true;
    if (stmt.kind != ir::StmtKind::If) continue;
    for (Writer::Statements* arm : {&stmt.body, &stmt.otherwise}) has_any = turn_returns_into_breaks(*arm) || has_any;
  }
  return has_any;
}

template <class Cells>
void keep_common(Cells& cells, const Cells& others) {
  for (auto& [object, set] : cells) {
    const auto other = others.find(object);
    if (other != others.end() && other->second == set) continue;
    std::erase_if(set, [&](int64_t cell) { return other == others.end() || !other->second.contains(cell); });
  }
}

}  // namespace

void Lifter::steps(const std::vector<Step>& list) {
  for (const Step& each : list) {
    switch (each.kind) {
      case Step::Kind::Code:
        for (const llvm::Instruction& member : llvm::drop_end(*each.block)) instruction(member);
        locate(*each.block->getTerminator());
        break;
      case Step::Kind::Edge: edge(*each.block, *each.target); break;
      case Step::Kind::If: choice(each); break;
      case Step::Kind::Clear:
      case Step::Kind::Set:
        if (structure_.tested.contains(each.target)) {
          out_.assign(flag(each.target), out_.truth(each.kind == Step::Kind::Set));
        }
        break;
      case Step::Kind::Guarded:
      case Step::Kind::Loop: {
        const Cells before = set_cells_;
        Writer::Statements body = out_.nested([&] { steps(each.body); });
        keep_common(set_cells_, before);
        if (each.kind == Step::Kind::Guarded) {
          out_.branch(out_.read(flag(each.target)), std::move(body));
          break;
        }
        locate(*each.block->getTerminator());
        const bool ends_kernel = !rewrite::has_loop_exit(body, ir::StmtKind::Break) && turn_returns_into_breaks(body);
        out_.emit({.kind = ir::StmtKind::While, .values = {out_.truth(true)}, .body = std::move(body)});
        if (ends_kernel) out_.emit({.kind = ir::StmtKind::Return});
        break;
      }
      case Step::Kind::Break: out_.emit({.kind = ir::StmtKind::Break}); break;
      case Step::Kind::Return: out_.emit({.kind = ir::StmtKind::Return}); break;
      case Step::Kind::Unreachable: {
        const Writer::Statements& done = out_.statements;
        if (!done.empty() && only_fails({done.back()})) break;
        demand(out_.truth(false), "", "a thread reaches a point that the code calls unreachable");
      }
    }
  }
}

void Lifter::choice(const Step& step) {
  Expr condition = number(step.block->getTerminator()->getOperand(0), Type::Bool);
  Cells other = set_cells_;
  Writer::Statements body = out_.nested([&] { steps(step.body); });
  std::swap(other, set_cells_);
  Writer::Statements otherwise = out_.nested([&] { steps(step.otherwise); });
  keep_common(set_cells_, other);
  if (only_fails(body)) {
    std::swap(body, otherwise);
    condition = out_.negation(std::move(condition));
  }
  if (!only_fails(otherwise) || result_.requirements.contains(otherwise[0].span)) {
    return out_.branch(std::move(condition), std::move(body), std::move(otherwise));
  }
  out_.here = otherwise[0].span;
  demand(std::move(condition), "holds");
  std::ranges::move(body, std::back_inserter(out_.statements));
}

void Lifter::edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to) {
  Assignments all;
  for (const llvm::PHINode& phi : to.phis())
    llvm::append_range(all, merge(phi, value(phi.getIncomingValueForBlock(&from))));
  assign_together(std::move(all));
}

ir::SymbolId Lifter::flag(const llvm::BasicBlock* target) {
  const auto [entry, is_new] = flags_.try_emplace(target);
  if (is_new) entry->second = out_.local("jumps", Type::Bool);
  return entry->second;
}

}  // namespace kv::importer
