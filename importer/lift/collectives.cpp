// Barriers, fences, shuffles, votes and asynchronous copies.
#include "importer/lift/lifter.hpp"

namespace kv::importer {

using ir::StmtKind;

Value Lifter::collective(Primitive which, const llvm::CallInst& site) {
  const auto operand = [&](unsigned position, Type type) { return number(site.getArgOperand(position), type); };
  const auto giving = [&](StmtKind kind, Type type, std::vector<Expr> values, int64_t width = 0) {
    const ir::SymbolId result = out_.local(name_.empty() ? "exchanged" : name_, type);
    out_.emit({.kind = kind,
               .mode = static_cast<ir::Mode>(known(site, 0)),
               .target = out_.place(result),
               .values = std::move(values),
               .count = width});
    return Value{{out_.read(result)}};
  };
  switch (which) {
    case Primitive::Sync: out_.emit({.kind = StmtKind::Sync}); break;
    case Primitive::GridSync: out_.emit({.kind = StmtKind::Sync, .mode = ir::Mode::Grid}); break;
    case Primitive::Fence:
      out_.emit({.kind = StmtKind::Fence,
                 .reach = static_cast<ir::Reach>(known(site, 0)),
                 .ordering = static_cast<ir::Ordering>(known(site, 1))});
      break;
    case Primitive::SyncVote: return giving(StmtKind::Sync, type_of(site.getType()), {operand(1, Type::Bool)});
    case Primitive::WarpSync: out_.emit({.kind = StmtKind::WarpSync, .values = {operand(0, Type::U32)}}); break;
    case Primitive::Vote:
      return giving(StmtKind::Warp, type_of(site.getType(), false), {operand(1, Type::Bool), operand(2, Type::U32)});
    case Primitive::Shuffle: {
      const Value sent = value(site.getArgOperand(1));
      const Type type = sent.size() == 1 && !sent[0].address ? sent[0].number.type : Type::U32;
      const int64_t width = known(site, 3);
      if (width > ir::kWarpSize || !llvm::isPowerOf2_64(width))
        refuse("a shuffle whose width is not a power of two up to 32");
      const Expr lane = number(site.getArgOperand(2)), mask = operand(4, Type::U32);
      const auto exchanged = [&](const Expr& own) {
        return giving(StmtKind::Warp, own.type, {own, lane, mask}, width % ir::kWarpSize);
      };
      if (sent.size() > 1 || !sent[0].is_set) return exchanged(number(sent, type));
      // To broadcast a value, only one lane need have it.
      Value received = exchanged(bits(sent, type));
      const Expr is_set = exchanged(out_.convert(*sent[0].is_set, Type::I32))[0].number;
      received[0].is_set = out_.convert(is_set, Type::Bool);
      received[0].local = sent[0].local;
      return received;
    }
    case Primitive::Converge: converge(); break;
    case Primitive::CopyAsync: copy_async(site); break;
    case Primitive::Commit: out_.emit({.kind = StmtKind::Commit}); break;
    default: out_.emit({.kind = StmtKind::Wait, .count = known(site, 0)});
  }
  return {};
}

void Lifter::converge() {
  out_.emit({.kind = StmtKind::Warp,
             .mode = ir::Mode::All,
             .target = out_.place(out_.local("together", Type::Bool)),
             .values = {out_.truth(true)}});
}

void Lifter::copy_async(const llvm::CallInst& site) {
  const Address to = address(site.getArgOperand(0)), from = address(site.getArgOperand(1));
  const int64_t bytes = known(site, 2);
  const Expr count = number(site.getArgOperand(3), Type::I32);
  const bool is_whole = rewrite::is_constant(count) && count.value == bytes;
  if (!is_whole && from.targets.contains(kNull)) refuse("an asynchronous copy whose source may be null");
  for_each_target(to, [&](ObjectId slot) {
    for_each_target(from, [&](ObjectId buffer) {
      if (!facts_[slot].is_shared() || !facts_[buffer].is_buffer() || !facts_[slot].pointers.empty()) {
        refuse("an asynchronous copy that is not of numbers from global to shared memory");
      }
      facts_.share_cells(buffer, slot);
      facts_.limit_cells(slot, 4);
      note_write(slot);
      const auto place = [&](ObjectId id, const Address& address) {
        std::vector<Expr> first = indices({id, address, bytes, bytes});
        return out_.place(symbol_of(id), std::move(first), bytes / ir::bytes(facts_.cell_type(id)));
      };
      ir::Stmt copy{.kind = StmtKind::CopyAsync, .target = place(slot, to), .sources = {place(buffer, from)}};
      if (!is_whole) {
        copy.mode = ir::Mode::Partial;
        copy.values = {count};
      }
      out_.emit(std::move(copy));
    });
  });
}

}  // namespace kv::importer
