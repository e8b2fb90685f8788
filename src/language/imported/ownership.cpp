#include "language/imported/ownership.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

using Statements = std::vector<ir::Stmt>;

struct Touch {
  ir::Place place;
  ir::Use use = ir::Use::Read;
};

// Those of the statement itself.
std::vector<Touch> touches_of(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  std::vector<Touch> all;
  const auto add_reads = [&](const std::vector<ir::Expr>& operands) {
    for (const ir::Expr& operand : operands) {
      ir::walk(operand, [&](const ir::Expr& part) {
        if (part.op == ir::Op::Read) all.push_back({{part.symbol, part.args, 1, part.span}});
      });
    }
  };
  add_reads(stmt.values);
  for (const ir::Access& access : ir::effects(kernel, stmt).accesses) {
    add_reads(access.place->indices);
    if (access.agent == ir::Agent::Thread) all.push_back({*access.place, access.use});
  }
  return all;
}

bool is_exit(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::Break || stmt.kind == ir::StmtKind::Continue || stmt.kind == ir::StmtKind::Return;
}

bool holds(const Statements& body, const std::function<bool(const ir::Stmt&)>& is_sought) {
  bool is_found = false;
  ir::walk(body, [&](const ir::Stmt& stmt) { is_found = is_found || is_sought(stmt); });
  return is_found;
}

// What a thread cannot know before its first barrier, since other threads have a part in it.
class Foresight {
 public:
  explicit Foresight(const Frame& frame) : kernel_(frame.kernel) {
    for (const ir::SymbolId id : frame.written) {
      if (ir::is_memory(kernel_.symbols[id])) late_.insert(id);
    }
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const lifted::Origin* origin = frame.origin(id);
      if (kernel_.symbols[id].space == ir::Space::Slot || (origin && origin->kind == lifted::Origin::Kind::Arbitrary))
        late_.insert(id);
    }
    for (size_t known = SIZE_MAX; std::exchange(known, late_.size() + open_.size()) != late_.size() + open_.size();) {
      may_have_returned_ = false;
      follow(kernel_.body, {});
    }
  }

  bool knows(const std::vector<ir::Expr>& operands) const {
    return std::ranges::none_of(operands, [&](const ir::Expr& operand) {
      return std::ranges::any_of(symbols_in(operand), [&](ir::SymbolId id) { return late_.contains(id); });
    });
  }
  // A branch or an exit that may be taken or not, or a loop with such an exit.
  bool is_open(const ir::Stmt& stmt) const { return open_.contains(&stmt); }
  bool is_doubtful(const ir::Stmt& stmt) const { return doubtful_.contains(&stmt); }

 private:
  struct Context {
    int depth = 0;  // of the open statements around
    std::vector<std::pair<const ir::Stmt*, int>> loops;
  };

  // The rehearsal may compute it where the kernel does not.
  bool is_harmless(const std::vector<ir::Expr>& operands) const {
    return std::ranges::all_of(operands, [&](const ir::Expr& part) {
      const bool is_partial = part.op == ir::Op::Divide || part.op == ir::Op::Remainder ||
                              part.op == ir::Op::CeilDivide || part.op == ir::Op::ShiftLeft ||
                              part.op == ir::Op::ShiftRight;
      if (is_partial && (!rewrite::is_constant(part.args[1]) || part.args[1].value <= 0)) return false;
      return (part.op != ir::Op::Read || part.args.empty()) && is_harmless(part.args);
    });
  }

  void leave(const ir::Stmt& exit, const Context& context) {
    const bool returns = exit.kind == ir::StmtKind::Return;
    if (context.depth == (returns ? 0 : context.loops.back().second)) return;
    open_.insert(&exit);
    may_have_returned_ = may_have_returned_ || returns;
    for (size_t i = returns ? 0 : context.loops.size() - 1; i < context.loops.size(); ++i)
      open_.insert(context.loops[i].first);
  }

  void follow(const Statements& body, const Context& context) {
    for (const ir::Stmt& stmt : body) {
      const bool is_doubtful = context.depth > 0 || may_have_returned_;
      if (is_doubtful) doubtful_.insert(&stmt);
      const auto can_compute = [&](const std::vector<ir::Expr>& operands) {
        return knows(operands) && (!is_doubtful || is_harmless(operands));
      };
      if (is_exit(stmt)) leave(stmt, context);
      if (stmt.target && !ir::is_memory(kernel_.symbols[stmt.target->symbol])) {
        const ir::SymbolId local = stmt.target->symbol;
        if (stmt.kind == ir::StmtKind::Declare) depths_[local] = context.depth;
        const bool only_moves =
            stmt.kind == ir::StmtKind::Declare || stmt.kind == ir::StmtKind::Assign ||
            (stmt.kind == ir::StmtKind::Move && !is_doubtful && !late_.contains(stmt.sources[0].symbol) &&
             knows(stmt.sources[0].indices) && !kernel_.symbols[local].fragment);
        if (!only_moves || depths_[local] != context.depth || !can_compute(stmt.values) ||
            !can_compute(stmt.target->indices) || (is_doubtful && !stmt.target->indices.empty()))
          late_.insert(local);
      }
      if (stmt.body.empty() && stmt.otherwise.empty()) continue;
      if (!can_compute(stmt.values) || stmt.kind == ir::StmtKind::For) open_.insert(&stmt);
      Context inner = context;
      inner.depth += is_open(stmt) ? 1 : 0;
      if (rewrite::is_loop(stmt)) inner.loops.emplace_back(&stmt, inner.depth);
      follow(stmt.body, inner);
      follow(stmt.otherwise, inner);
    }
  }

  const ir::Kernel& kernel_;
  std::set<ir::SymbolId> late_;
  std::set<const ir::Stmt*> open_, doubtful_;
  std::map<ir::SymbolId, int> depths_;
  bool may_have_returned_ = false;
};

class Rehearsal : public rewrite::Mutator {
 public:
  Rehearsal(Frame& frame, Bound& bound) : frame_(frame), kernel_(frame.kernel), bound_(bound), foresight_(frame) {}

  void run(const std::vector<ir::SymbolId>& restricted) {
    for (const ir::SymbolId memory : restricted) admit(memory);
    if (stand_ins_.empty() || bound_.obstacle) return;
    has_returned_ = add_symbol(kernel_, {.name = "has_returned", .type = ir::Type::Bool, .span = kernel_.span});
    Statements all;
    const std::vector<ir::Symbol> symbols = kernel_.symbols;
    std::set<ir::SymbolId> before;
    do {
      before = needed_;
      kernel_.symbols = symbols;
      copies_.clear();
      all = sliced(kernel_.body, false);
    } while (before != needed_);
    all.insert(all.begin(), set_returned(ir::StmtKind::Declare, false));
    kernel_.body.insert(kernel_.body.begin(), all.begin(), all.end());
    bound_.has_arbitrary_values = true;
  }

  ir::SymbolId symbol(ir::SymbolId id) override {
    if (kernel_.symbols[id].space != ir::Space::Local) return id;
    needed_.insert(id);
    if (!copies_.contains(id)) copies_[id] = add_symbol(kernel_, kernel_.symbols[id]);
    return copies_[id];
  }

 private:
  bool is_restricted(const Touch& touch) const {
    const lifted::Origin* origin = frame_.origin(touch.place.symbol);
    return origin != nullptr && origin->exclusive_accesses.contains(touch.place.span);
  }

  void admit(ir::SymbolId memory) {
    std::set<ir::Use> uses;
    std::optional<ir::Span> unforeseen;
    bool is_exact = true, has_ordered = false, spans_ordering = false;
    ir::walk(kernel_.body, [&](const ir::Stmt& stmt) {
      const auto is_own = [&](const Touch& touch) { return touch.place.symbol == memory && is_restricted(touch); };
      const auto has_own = [&](const ir::Stmt& inner) {
        return std::ranges::any_of(touches_of(kernel_, inner), is_own);
      };
      if (rewrite::is_loop(stmt) && foresight_.is_open(stmt) && holds(stmt.body, has_own)) unforeseen = stmt.span;
      const ir::Effects effects = ir::effects(kernel_, stmt);
      const bool orders = effects.orders || effects.ordering != ir::Ordering::Relaxed ||
                          stmt.kind == ir::StmtKind::Await || stmt.kind == ir::StmtKind::NamedSync;
      has_ordered = has_ordered || (!uses.empty() && orders);
      for (const Touch& touch : touches_of(kernel_, stmt)) {
        if (!is_own(touch)) continue;
        spans_ordering = has_ordered;
        uses.insert(touch.use);
        is_exact = is_exact && !foresight_.is_doubtful(stmt);
        if (!foresight_.knows(touch.place.indices)) unforeseen = touch.place.span;
      }
    });
    // A scatter, or the last block's result, cannot be rehearsed, and is seldom meant to be overwritten.
    const bool is_excused = !spans_ordering && (unforeseen || !is_exact);
    if (uses.size() < 2 && (!uses.contains(ir::Use::Write) || is_excused)) return;
    const std::string& name = frame_.origin(memory)->name;
    if (unforeseen) {
      bound_.obstacle =
          obstacle_at(*unforeseen, fmt::format("threads may share cells of `{}`, which barriers and fences "
                                               "do not order, since its pointer is `__restrict__`",
                                               name));
      bound_.obstacle->help = "take out `__restrict__`";
      return;
    }
    if (!is_exact)
      bound_.why_no_faults = fmt::format("whether a thread touches the `__restrict__` `{}` depends on others", name);
    stand_ins_[memory] = add_symbol(kernel_, {.name = kernel_.symbols[memory].name + "_owned",
                                              .space = ir::Space::Buffer,
                                              .type = ir::Type::U32,
                                              .shape = {number(lifted::kUnstatedExtent)},
                                              .direction = ir::Direction::InOut,
                                              .span = kernel_.span});
    bound_.terms.push_back(
        fmt::format("`{}` stands for the cells of `{}`, which `__restrict__` gives to one thread each",
                    kernel_.symbols.back().name, name));
    if (kernel_.symbols[memory].space == ir::Space::Slot && !is_chosen_block_) choose_block();
  }

  // Each block has its own shared memory, so one of them rehearses. It may be any.
  void choose_block() {
    is_chosen_block_ = truth(true);
    for (int axis = 0; axis < 3; ++axis) {
      const ir::SymbolId chosen = add_symbol(
          kernel_,
          {.name = std::string("some_block_") + "xyz"[axis], .space = ir::Space::Scalar, .span = kernel_.span});
      is_chosen_block_ = both(*is_chosen_block_, compared(ir::Op::Equal, {.op = ir::Op::BlockIdx, .value = axis},
                                                          {.op = ir::Op::Read, .symbol = chosen}));
    }
  }

  static ir::Expr wide(const Integer& value) { return rewrite::constant(ir::Type::I64, value, {}); }
  static ir::Expr computed(ir::Op op, const ir::Expr& a, const ir::Expr& b) {
    return rewrite::make(op, a.type, a.span, a, b);
  }
  static ir::Expr both(const ir::Expr& a, const ir::Expr& b) { return compared(ir::Op::And, a, b); }
  static ir::Expr compared(ir::Op op, const ir::Expr& a, const ir::Expr& b) {
    return rewrite::make(op, ir::Type::Bool, a.span, a, b);
  }

  ir::Stmt repeated(const Touch& touch) {
    constexpr int64_t kMiddle = lifted::kUnstatedExtent / 2;
    const ir::Span& span = touch.place.span;
    const ir::Symbol memory = kernel_.symbols[touch.place.symbol];
    ir::Expr first = rewrite::convert(expr(touch.place.indices[0]), ir::Type::I64);
    for (size_t i = 1; i < memory.shape.size(); ++i) {
      first = computed(ir::Op::Add, computed(ir::Op::Multiply, first, wide(memory.shape[i].value)),
                       rewrite::convert(expr(touch.place.indices[i]), ir::Type::I64));
    }
    ir::Expr guard = memory.space == ir::Space::Slot ? is_chosen_block_.value() : truth(true);
    // The kernel's own access answers for its bounds.
    if (frame_.checks(Property::Bounds)) {
      guard = both(guard, both(compared(ir::Op::Greater, first, wide(-kMiddle)),
                               compared(ir::Op::Less, first, wide(kMiddle - touch.place.width))));
      first = computed(ir::Op::Add, first, wide(kMiddle));
    }
    Statements cells;
    const ir::Expr zero = rewrite::constant(ir::Type::U32, 0, span);
    for (int i = 0; i < touch.place.width; ++i) {
      const ir::Place cell{stand_ins_.at(touch.place.symbol), {computed(ir::Op::Add, first, wide(i))}, 1, span};
      if (touch.use == ir::Use::Write) {
        cells.push_back(rewrite::make_assign(cell, zero, span));
      } else if (touch.use == ir::Use::Atomic) {
        cells.push_back({.kind = ir::StmtKind::Atomic,
                         .mode = ir::Mode::AtomicOr,
                         .sources = {cell},
                         .values = {zero},
                         .span = span});
      } else {
        const ir::SymbolId unused = add_symbol(kernel_, {.name = "unused", .type = ir::Type::U32, .span = span});
        cells.push_back({.kind = ir::StmtKind::Declare,
                         .target = ir::Place{.symbol = unused, .span = span},
                         .values = {{ir::Op::Read, ir::Type::U32, cell.indices, 0, cell.symbol, span}},
                         .span = span});
      }
    }
    return rewrite::make_if(std::move(guard), std::move(cells), span);
  }

  ir::Stmt set_returned(ir::StmtKind kind, bool value) const {
    return {.kind = kind,
            .target = ir::Place{.symbol = has_returned_, .span = kernel_.span},
            .values = {truth(value)},
            .span = kernel_.span};
  }

  bool returns(const ir::Stmt& stmt) const {
    const auto is_return = [&](const ir::Stmt& each) {
      return each.kind == ir::StmtKind::Return && !foresight_.is_open(each);
    };
    return is_return(stmt) || holds(stmt.body, is_return) || holds(stmt.otherwise, is_return);
  }

  bool matters(const ir::Stmt& stmt) const {
    const auto is_repeated = [&](const Touch& touch) {
      return stand_ins_.contains(touch.place.symbol) && is_restricted(touch);
    };
    return (stmt.target && needed_.contains(stmt.target->symbol)) ||
           (stmt.kind == ir::StmtKind::Return && !foresight_.is_open(stmt)) ||
           std::ranges::any_of(touches_of(kernel_, stmt), is_repeated);
  }

  void add(const ir::Stmt& old, bool is_in_loop, Statements& out) {
    for (const Touch& touch : touches_of(kernel_, old)) {
      if (stand_ins_.contains(touch.place.symbol) && is_restricted(touch)) out.push_back(repeated(touch));
    }
    if (old.target && needed_.contains(old.target->symbol)) return out.push_back(stmt(old));
    if (is_exit(old) && !foresight_.is_open(old)) {
      if (old.kind != ir::StmtKind::Return) return out.push_back(old);
      out.push_back(set_returned(ir::StmtKind::Assign, true));
      if (is_in_loop) out.push_back({.kind = ir::StmtKind::Break, .span = old.span});
      return;
    }
    const bool is_loop = rewrite::is_loop(old);
    if (is_loop && (foresight_.is_open(old) || !holds(old.body, [&](const ir::Stmt& each) { return matters(each); })))
      return;
    ir::Stmt copy{.kind = old.kind,
                  .mode = old.mode,
                  .body = sliced(old.body, is_in_loop || is_loop),
                  .otherwise = sliced(old.otherwise, is_in_loop),
                  .span = old.span};
    if (copy.body.empty() && copy.otherwise.empty()) return;
    if (foresight_.is_open(old)) {
      for (const Statements* arm : {&copy.body, &copy.otherwise}) out.insert(out.end(), arm->begin(), arm->end());
      return;
    }
    copy.values = exprs(old.values);
    out.push_back(std::move(copy));
  }

  // A thread that returns must still come to the kernel itself.
  Statements sliced(std::span<const ir::Stmt> body, bool is_in_loop) {
    Statements out;
    for (size_t i = 0; i < body.size(); ++i) {
      add(body[i], is_in_loop, out);
      if (!returns(body[i]) || (is_in_loop && !rewrite::is_loop(body[i]))) continue;
      const ir::Expr returned{
          .op = ir::Op::Read, .type = ir::Type::Bool, .symbol = has_returned_, .span = body[i].span};
      if (!is_in_loop) {
        Statements rest = sliced(body.subspan(i + 1), false);
        if (!rest.empty()) out.push_back(rewrite::make_if(negation(returned), std::move(rest), returned.span));
        break;
      }
      out.push_back(rewrite::make_if(returned, {{.kind = ir::StmtKind::Break, .span = returned.span}}, returned.span));
    }
    return out;
  }

  Frame& frame_;
  ir::Kernel& kernel_;
  Bound& bound_;
  const Foresight foresight_;
  std::map<ir::SymbolId, ir::SymbolId> stand_ins_, copies_;
  std::set<ir::SymbolId> needed_;
  std::optional<ir::Expr> is_chosen_block_;
  ir::SymbolId has_returned_ = -1;
};

}  // namespace

void rehearse_restricted_accesses(Frame& frame, Bound& bound) {
  std::vector<ir::SymbolId> restricted;
  for (const auto& [id, origin] : frame.source.lifted.origins) {
    if (!origin.exclusive_accesses.empty() && frame.written.contains(id)) restricted.push_back(id);
  }
  if (!restricted.empty() && frame.checks(Property::Race)) Rehearsal(frame, bound).run(restricted);
}

}  // namespace kv::imported
