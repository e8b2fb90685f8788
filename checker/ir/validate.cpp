#include "checker/ir/validate.hpp"

#include <span>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validator.hpp"

namespace kv::ir::validation {
namespace {

bool is_identifier(const std::string& name) {
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !name.empty() && name.size() <= kMaxNameLength && letter(name[0]) && name != "true" && name != "false" &&
         std::ranges::all_of(name, [&](char c) { return letter(c) || (c >= '0' && c <= '9'); });
}

bool is_machine_integer(Type type) { return is_signed(type) || is_unsigned(type); }
bool is_number(Type type) { return is_integer(type) || is_float(type); }
bool is_argument(const Symbol& symbol) { return one_of(symbol.space, {Space::Size, Space::Scalar, Space::Buffer}); }
bool is_vector_size(int64_t size) { return size == 4 || size == 8 || size == 16; }
bool has_unit_stride(const Symbol& symbol) {
  return symbol.strides.empty() || (symbol.strides.back().op == Op::Constant && symbol.strides.back().value == 1);
}

}  // namespace

void Validator::run() {
  const Node node(*this, kernel_.span);
  need(is_identifier(kernel_.name), "a name is not an identifier");
  need(find_target(kernel_.target.name) == kernel_.target, "unknown target");
  for (const std::string& file : kernel_.files) need(file.find('/') == std::string::npos, "a file has a folder");
  for (const Setting& setting : kernel_.settings) {
    need(is_identifier(setting.name), "a name is not an identifier");
    need(std::ranges::all_of(setting.value, [](char c) { return c >= ' ' && c <= '~'; }), "a setting is not text");
  }
  for (const Symbol& each : kernel_.symbols) declaration(each);
  if (const Symbol* last = dynamic_slot(kernel_)) {
    need(std::ranges::count_if(kernel_.symbols, is_dynamic) == 1, "two slots are sized at launch");
    need(last->offset == shared_bytes(kernel_), "a slot lies after the one that is sized at launch");
  }
  for (const Clause& clause : kernel_.preconditions) typed(clause.condition, Type::Bool, Context::Precondition);
  for (const Clause& clause : kernel_.postconditions) typed(clause.condition, Type::Bool, Context::Postcondition);
  for (const Expr& extent : kernel_.grid) typed(extent, Type::Exact, Context::Geometry);
  for (const Expr& extent : kernel_.block) typed(extent, Type::Exact, Context::Geometry);
  need(kernel_.min_blocks >= 0 && kernel_.min_blocks <= kMaxResidentBlocks, "`min_blocks` is out of range");
  need(std::ranges::min(kernel_.cluster) >= 1 && std::ranges::max(kernel_.cluster) <= kMaxClusterBlocks &&
           kernel_.cluster_size() <= kMaxClusterBlocks,
       "a cluster has 1 to 8 blocks");
  if (kernel_.cluster_size() > 1) need_target(90);
  list(kernel_.body, false);
  if (is_pipelined(kernel_)) pipeline();
  need(sets_registers_ ? is_register_count(kernel_.registers) : kernel_.registers == 0, "`registers` is out of range");
  for (size_t id = 0; id < kernel_.symbols.size(); ++id) {
    const Symbol& each = kernel_.symbols[id];
    // A clause that is taken out of a kernel may leave its variables behind.
    need(is_argument(each) || is_memory(each) || each.space == Space::Bound || introduced_[id],
         "a variable is never introduced");
  }
}

void Validator::need(bool holds, const char* problem) const {
  if (!holds) throw InvalidKernel(line_ > 0 ? "line " + std::to_string(line_) + ": " + problem : problem);
}

const Symbol& Validator::symbol(SymbolId id) const {
  need(id >= 0 && std::cmp_less(id, kernel_.symbols.size()), "no such symbol");
  return kernel_.symbols[id];
}

const Symbol& Validator::visible(SymbolId id) const {
  const Symbol& found = symbol(id);
  need(is_argument(found) || is_memory(found) || in_scope_[id], "a variable is used outside its scope");
  return found;
}

void Validator::introduce(SymbolId id, Space space) {
  need(symbol(id).space == space, "introduces the wrong kind of symbol");
  need(!introduced_[id], "a variable is introduced twice");
  introduced_[id] = in_scope_[id] = true;
}

void Validator::declaration(const Symbol& s) {
  const Node node(*this, s.span);
  need(is_identifier(s.name), "a name is not an identifier");
  need(!is_argument(s) || arguments_.insert(s.name).second, "two arguments have one name");
  need(arguments_.size() <= kMaxArguments, "too many arguments");
  need((s.type == Type::Exact) == (s.space == Space::Bound) && (s.space != Space::Size || s.type == Type::I32) &&
           (s.space != Space::Counter || is_integer(s.type)),
       "a symbol has the wrong type");
  need(s.shape.size() <= kMaxRank && (s.space == Space::Local || is_memory(s) != s.shape.empty()),
       "a symbol has the wrong rank");
  need((s.space == Space::Buffer || (s.strides.empty() && s.direction == Direction::In)) &&
           (s.space == Space::Slot || (s.offset == 0 && s.swizzle == 0 && !s.is_mbarrier)) &&
           (s.space == Space::Local || !s.fragment) && (s.space == Space::Size || !s.allows_zero),
       "an unused field is set");
  need(s.strides.empty() || s.strides.size() == s.shape.size(), "a view needs one stride a dimension");
  for (const Expr& extent : s.shape) typed(extent, Type::Exact, Context::Geometry);
  for (const Expr& stride : s.strides) typed(stride, Type::Exact, Context::Geometry);
  need(s.space != Space::Scalar || !is_byte_float(s.type), "a symbol has the wrong type");
  if (s.space == Space::Buffer) return;

  Integer count = 1;
  for (const Expr& extent : std::span(s.shape).subspan(is_dynamic(s) ? 1 : 0)) {
    need(extent.op == Op::Constant && extent.value > 0, "an extent is not a positive constant");
    count *= extent.value;
  }
  if (s.space == Space::Slot) {
    need(++slots_ <= kMaxSlots, "too many slots");
    need(count * bytes(s.type) <= kMaxSlotBytes, "a slot is too large");
    need(s.offset >= 0 && s.offset <= kMaxSlotOffset, "a slot's offset is out of range");
    need_aligned(s, bytes(s.type));
    layout(s);
  } else {
    need(count <= kMaxLocalElements, "a local array is too large");
  }
  if (s.fragment) fragment(*s.fragment, s.type);
}

void Validator::layout(const Symbol& slot) const {
  need(!slot.is_mbarrier || (slot.type == Type::U64 && slot.swizzle == 0 && !is_dynamic(slot)), "no such mbarrier");
  if (slot.is_mbarrier) need_target(90);
  if (slot.swizzle == 0) return;
  need(one_of(slot.swizzle, {32, 64, 128}) && slot.shape.size() >= 2 && !is_dynamic(slot) &&
           slot.shape.back().value * bytes(slot.type) % slot.swizzle == 0 &&
           slot.shape.end()[-2].value % kSwizzleRows == 0,
       "a swizzled slot is not made of whole patterns");
  need_aligned(slot, kSwizzleRows * slot.swizzle);
}

void Validator::fragment(const Fragment& f, Type type) const {
  need(f.k == 16 && one_of(std::pair(f.m, f.n), {{16, 16}, {32, 8}, {8, 32}}), "no such fragment shape");
  need(f.role == Fragment::Role::Accumulator ? !f.column_major && one_of(type, {Type::F16, Type::F32, Type::I32})
                                             : one_of(type, {Type::F16, Type::BF16, Type::I8}),
       "no such fragment type");
  if (type == Type::BF16) need_target(80);
}

void Validator::typed(const Expr& e, Type type, Context context) {
  expr(e, context);
  need(e.type == type, "an operand has the wrong type");
}

void Validator::expr(const Expr& e, Context context) {
  const Node node(*this, e.span);
  const bool binds = is_binder(e.op);
  const bool coordinate = one_of(e.op, {Op::ThreadIdx, Op::BlockIdx, Op::BlockDim, Op::GridDim});
  need((e.symbol == -1 || binds || e.op == Op::Read || e.op == Op::Extent) &&
           (e.value == 0 || coordinate || one_of(e.op, {Op::Constant, Op::Extent, Op::Math})),
       "an unused field is set");
  need(!coordinate || context == Context::Code || context == Context::Assertion, "a contract reads a coordinate");
  need(context != Context::Code || (e.type != Type::Exact && !binds), "code holds a specification");
  need(context == Context::Postcondition || (!is_fold(e.op) && e.op != Op::Old), "`sum` or `old` outside `ensures`");
  need(!binds || e.args.size() == 3, "wrong number of operands");

  const bool takes_machine_integers = context == Context::Code || e.op == Op::Bitcast || e.op == Op::Math ||
                                      (e.op == Op::Convert && e.type == Type::Exact);
  for (size_t i = 0; i < e.args.size(); ++i) {
    if (binds && i == 2) introduce(e.symbol, Space::Bound);
    expr(e.args[i], context);
    need(takes_machine_integers || !is_machine_integer(e.args[i].type), "a specification computes in machine integers");
  }
  if (binds) in_scope_[e.symbol] = false;
  need(well_typed(e, context) && only_stores_byte_floats(e), "an expression is ill-typed");
}

bool Validator::only_stores_byte_floats(const Expr& e) {
  if (!is_byte_float(e.type) && std::ranges::none_of(e.args, is_byte_float, &Expr::type)) return true;
  if (e.op == Op::Convert) return e.type == Type::F32 || e.args[0].type == Type::F32;
  return one_of(e.op, {Op::Constant, Op::Read, Op::Select, Op::Bitcast, Op::Old});
}

bool Validator::well_typed(const Expr& e, Context context) const {
  const auto arity = [&](size_t count) {
    need(e.args.size() == count, "wrong number of operands");
    return true;
  };
  const auto arg = [&](size_t i) { return e.args[i].type; };
  const auto uniform = [&](size_t count) {
    return arity(count) && std::ranges::all_of(e.args, [&](const Expr& each) { return each.type == e.type; });
  };
  switch (e.op) {
    case Op::Constant:
      need(e.type == Type::Exact ? mpz_sizeinbase(e.value.get_mpz_t(), 2) <= kMaxConstantBits
                                 : e.value >= lowest(e.type) && e.value <= highest(e.type),
           "a constant is out of range");
      return arity(0);
    case Op::Read: {
      const Symbol& read = readable(e.symbol, context);
      return arity(read.shape.size()) && e.type == read.type &&
             std::ranges::all_of(e.args, [](const Expr& index) { return is_integer(index.type); });
    }
    case Op::Extent:
      // Until a launch is admitted, an extent need not fit in an i64.
      need(context != Context::Geometry && context != Context::Precondition, "an extent is read before admission");
      need(symbol(e.symbol).space != Space::Slot || context != Context::Postcondition, "a contract reads a slot");
      return arity(0) && e.type == Type::I64 && is_memory(symbol(e.symbol)) && e.value >= 0 &&
             e.value < symbol(e.symbol).shape.size();
    case Op::ThreadIdx:
    case Op::BlockIdx:
    case Op::BlockDim:
    case Op::GridDim: return arity(0) && e.type == Type::I32 && e.value >= 0 && e.value < 3;
    case Op::Negate:
    case Op::Abs: return uniform(1) && is_number(e.type);
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide:
    case Op::Min:
    case Op::Max: return uniform(2) && is_number(e.type);
    case Op::Remainder:
    case Op::CeilDivide:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return uniform(2) && is_integer(e.type);
    case Op::WrappingAdd:
    case Op::WrappingSubtract:
    case Op::WrappingMultiply: return uniform(2) && is_machine_integer(e.type);
    case Op::BitNot: return uniform(1) && is_integer(e.type);
    case Op::ShiftLeft:
    case Op::ShiftRight: return arity(2) && is_integer(e.type) && arg(0) == e.type && is_integer(arg(1));
    case Op::Equal:
    case Op::NotEqual: return arity(2) && e.type == Type::Bool && arg(0) == arg(1);
    case Op::Less:
    case Op::LessEqual:
    case Op::Greater:
    case Op::GreaterEqual: return arity(2) && e.type == Type::Bool && arg(0) == arg(1) && is_number(arg(0));
    case Op::Not: return uniform(1) && e.type == Type::Bool;
    case Op::And:
    case Op::Or: return uniform(2) && e.type == Type::Bool;
    case Op::Select: return arity(3) && arg(0) == Type::Bool && arg(1) == e.type && arg(2) == e.type;
    // Exact has no bound at which an infinity could saturate.
    case Op::Convert: return arity(1) && !(is_float(arg(0)) && e.type == Type::Exact);
    case Op::Bitcast:
      return arity(1) && bytes(arg(0)) == bytes(e.type) && e.type != Type::Exact && is_number(e.type) &&
             is_number(arg(0));
    case Op::Math: {
      need(e.value >= 0 && e.value < math_functions().size(), "no such function");
      const MathFunction& function = math_functions()[e.value.get_ui()];
      switch (function.signature) {
        case MathFunction::Signature::Float: return uniform(function.arity) && is_float(e.type);
        case MathFunction::Signature::Predicate: return arity(1) && e.type == Type::Bool && is_float(arg(0));
        case MathFunction::Signature::BitCount:
          return arity(1) && e.type == Type::I32 && is_integer(arg(0)) && bytes(arg(0)) >= 4;
      }
      return false;
    }
    case Op::Forall:
    case Op::Sum:
      return arg(0) == Type::Exact && arg(1) == Type::Exact && arg(2) == e.type &&
             (e.op == Op::Forall ? e.type == Type::Bool : is_number(e.type));
    case Op::Greatest:
    case Op::Least: return arg(0) == Type::Exact && arg(1) == Type::Exact && arg(2) == e.type && is_float(e.type);
    case Op::Old: return uniform(1);
  }
  return false;
}

const Symbol& Validator::readable(SymbolId id, Context context) const {
  const Symbol& s = visible(id);
  need(!s.fragment && !s.is_mbarrier, "an expression reads a fragment or an mbarrier");
  need(s.space != Space::Slot || context == Context::Code || context == Context::Assertion, "a contract reads a slot");
  need(s.space != Space::Buffer || context != Context::Geometry, "a shape or launch extent reads a buffer");
  need(s.direction != Direction::Out || context != Context::Precondition, "a precondition reads an `out` buffer");
  return s;
}

const Symbol& Validator::place(const Place& p, Sort sort) {
  const Node node(*this, p.span);
  const Symbol& s = visible(p.symbol);
  need(s.is_mbarrier == (sort == Sort::Barrier) && (!s.is_mbarrier || p.width == 1), "an mbarrier is misused");
  need(!p.box || (sort == Sort::MayHaveBox && is_memory(s) && p.width == 1), "an unused field is set");
  need(s.space == Space::Local || is_memory(s), "a place is neither a local nor memory");
  if (s.space == Space::Local && p.indices.empty()) {
    need(p.width == element_count(s), "a place has the wrong width");
    return s;
  }
  need(p.indices.size() == s.shape.size(), "a place has the wrong number of indices");
  for (const Expr& index : p.indices) {
    expr(index, Context::Code);
    need(is_integer(index.type), "an index is not an integer");
  }
  need(p.width == 1 || (is_memory(s) ? is_vector_size(size(p)) : p.width > 1 && p.width <= kMaxLocalElements),
       "a place has the wrong width");
  need(p.width == 1 || has_unit_stride(s), "the last stride is not 1");
  need_aligned(s, size(p));
  return s;
}

const Symbol& Validator::written(const Place& p, Sort sort) {
  const Symbol& s = place(p, sort);
  need(s.space != Space::Buffer || s.direction != Direction::In, "writes an `in` buffer");
  return s;
}

// A place that only names its symbol.
const Symbol& Validator::named(const Place& p, Space space, int64_t width) {
  const Node node(*this, p.span);
  need(symbol(p.symbol).space == space, "names the wrong kind of symbol");
  need(p.indices.empty() && p.width == width && !p.box, "does not name the whole symbol");
  return symbol(p.symbol);
}

Type Validator::local_scalar(const Place& p) {
  const Symbol& s = place(p);
  need(s.space == Space::Local && s.shape.empty() && !s.fragment, "the target is not a local scalar");
  return s.type;
}

Type Validator::registers(const Place& p) {
  const Symbol& s = place(p);
  need(s.space == Space::Local && !s.shape.empty() && !s.fragment, "an operand is not a local array");
  return s.type;
}

Fragment Validator::one_fragment(const Place& p) {
  const Symbol& s = place(p);
  need(s.fragment && p.width == 1 && p.indices.size() == s.shape.size(), "an operand is not one fragment");
  return s.fragment.value_or(Fragment{});
}

void Validator::list(const std::vector<Stmt>& body, bool of_loop) {
  Scope scope{.takes_invariant = of_loop};
  loops_ += of_loop ? 1 : 0;
  for (const Stmt& stmt : body) {
    scope.takes_invariant = scope.takes_invariant && one_of(stmt.mode, {Mode::Invariant, Mode::Decreases});
    statement(stmt, scope);
  }
  loops_ -= of_loop ? 1 : 0;
  for (const SymbolId local : scope.locals) in_scope_[local] = false;
  for (const SymbolId slot : scope.slots) alive_.erase(slot);
}

void Validator::form(const Stmt& s, bool target, size_t sources, size_t values,
                     std::initializer_list<Mode> modes) const {
  need(s.target.has_value() == target && s.sources.size() == sources && s.values.size() == values,
       "wrong number of operands");
  need(one_of(s.mode, modes), "a statement has the wrong mode");
}

void Validator::statement(const Stmt& s, Scope& scope) {
  const Node node(*this, s.span);
  const bool loop = s.kind == StmtKind::For || s.kind == StmtKind::While;
  need((s.body.empty() || loop || s.kind == StmtKind::Block || s.kind == StmtKind::If) &&
           (s.otherwise.empty() || s.kind == StmtKind::If) &&
           ((s.reach == Reach::Device && s.ordering == Ordering::Relaxed) ||
            one_of(s.kind, {StmtKind::Atomic, StmtKind::Fence}) ||
            (s.ordering == Ordering::Relaxed && one_of(s.kind, {StmtKind::Arrive, StmtKind::Await}))) &&
           (s.count == 0 || loop ||
            one_of(s.kind,
                   {StmtKind::Wait, StmtKind::WarpSync, StmtKind::Warp, StmtKind::NamedSync, StmtKind::SetRegisters})),
       "an unused field is set");
  need(s.count >= (loop ? kUnrollFully : 0) && s.count <= kMaxCount, "a count is out of range");
  need(std::ranges::count(s.body, Mode::Decreases, &Stmt::mode) <= (must_end(s) ? 1 : 0),
       "a measure has no loop of its own");
  switch (s.kind) {
    case StmtKind::Declare:
      form(s, true, 0, 1);
      typed(s.values[0], symbol(s.target->symbol).type, Context::Code);
      introduce(s.target->symbol, Space::Local);
      named(*s.target, Space::Local, element_count(symbol(s.target->symbol)));
      scope.locals.push_back(s.target->symbol);
      return;
    case StmtKind::Assign:
      form(s, true, 0, 1);
      typed(s.values[0], written(*s.target).type, Context::Code);
      return need(s.target->width == 1 || !is_memory(symbol(s.target->symbol)), "fills several cells of memory");
    case StmtKind::Move:
      form(s, true, 1, 0);
      if (symbol(s.target->symbol).fragment) return elements(*s.target, s.sources[0]);
      if (symbol(s.sources[0].symbol).fragment) return elements(s.sources[0], *s.target);
      return copy(*s.target, s.sources[0]);
    case StmtKind::Block: form(s, false, 0, 0); return list(s.body, false);
    case StmtKind::If:
    case StmtKind::While:
      form(s, false, 0, 1, {Mode::None, loop ? Mode::Unbounded : Mode::None});
      typed(s.values[0], Type::Bool, Context::Code);
      list(s.body, loop);
      return list(s.otherwise, false);
    case StmtKind::For:
      form(s, true, 0, 3);
      named(*s.target, Space::Counter);
      for (const Expr& value : s.values) typed(value, symbol(s.target->symbol).type, Context::Code);
      introduce(s.target->symbol, Space::Counter);
      list(s.body, true);
      in_scope_[s.target->symbol] = false;
      return;
    case StmtKind::Break:
    case StmtKind::Continue: form(s, false, 0, 0); return need(loops_ > 0, "`break` or `continue` outside a loop");
    case StmtKind::Return: return form(s, false, 0, 0);
    case StmtKind::Sync:
      if (s.mode == Mode::Cluster) need_target(90);
      if (!s.target) return form(s, false, 0, 0, {Mode::None, Mode::Grid, Mode::Cluster});
      form(s, true, 0, 1, {Mode::Any, Mode::All, Mode::Count});
      return vote(s, s.mode == Mode::Count ? Type::I32 : Type::Bool);
    case StmtKind::WarpSync: return form(s, false, 0, team(s, 0));
    case StmtKind::Assert:
      form(s, false, 0, 1, {Mode::None, Mode::Invariant, Mode::Decreases});
      need(s.mode == Mode::None || scope.takes_invariant, "an invariant does not start a loop");
      return typed(s.values[0], s.mode == Mode::Decreases ? Type::Exact : Type::Bool, Context::Assertion);
    case StmtKind::Allocate: {
      form(s, true, 0, 0);
      const Symbol& slot = named(*s.target, Space::Slot);
      need(!alive_.contains(s.target->symbol), "a slot is allocated while it is alive");
      for (const SymbolId other : alive_) need(!share_bytes(slot, symbol(other)), "two live slots share bytes");
      alive_.insert(s.target->symbol);
      scope.slots.insert(s.target->symbol);
      return;
    }
    case StmtKind::Free:
      form(s, true, 0, 0);
      named(*s.target, Space::Slot);
      need(scope.slots.contains(s.target->symbol), "frees a slot that its list has not allocated");
      alive_.erase(s.target->symbol);
      return;
    case StmtKind::Materialize:
      form(s, true, 0, 0);
      return need(!named(*s.target, Space::Slot).is_mbarrier, "an mbarrier is misused");
    case StmtKind::Atomic: return atomic(s);
    case StmtKind::Warp: return warp(s);
    case StmtKind::CopyAsync:
      form(s, true, 1, s.mode == Mode::Partial ? 1 : 0, {Mode::None, Mode::ZeroFill, Mode::Partial});
      for (const Expr& size_in_bytes : s.values) typed(size_in_bytes, Type::I32, Context::Code);
      copy(*s.target, s.sources[0]);
      need(symbol(s.target->symbol).space == Space::Slot && symbol(s.sources[0].symbol).space == Space::Buffer,
           "an asynchronous copy goes from a buffer to a slot");
      need(is_vector_size(size(*s.target)), "a place has the wrong width");
      return need_target(80);
    case StmtKind::Commit:
    case StmtKind::Wait:
      form(s, false, 0, 0,
           {Mode::None, Mode::Bulk, Mode::Products, s.kind == StmtKind::Wait ? Mode::BulkRead : Mode::None});
      if (s.mode == Mode::Products) need_warpgroups();
      return need_target(s.mode == Mode::None ? 80 : 90);
    case StmtKind::LoadTile:
    case StmtKind::StoreTile: return tile(s);
    case StmtKind::LoadMatrix: {
      form(s, true, 1, 0, {Mode::None, Mode::Transposed});
      const Symbol& slot = place(s.sources[0]);
      need(slot.space == Space::Slot && size(s.sources[0]) == 16, "`ldmatrix` reads 16 bytes of a slot");
      need(
          registers(*s.target) == slot.type && bytes(slot.type) <= 2 && (bytes(slot.type) == 2 || s.mode == Mode::None),
          "an operand has the wrong type");
      return need(is_vector_size(size(*s.target)), "a place has the wrong width");
    }
    case StmtKind::Mma: return mma(s);
    case StmtKind::Fence: form(s, false, 0, 0); return need(s.ordering != Ordering::Relaxed, "a fence is relaxed");
    case StmtKind::InitBarrier:
    case StmtKind::Arrive:
    case StmtKind::Await:
    case StmtKind::NamedSync:
    case StmtKind::BulkCopy:
    case StmtKind::ProxyFence:
    case StmtKind::Wgmma:
    case StmtKind::WgmmaFence:
    case StmtKind::SetRegisters: return pipeline_statement(s);
  }
  need(false, "no such statement");
}

void Validator::copy(const Place& target, const Place& source) {
  const Symbol& to = written(target);
  const Symbol& from = place(source);
  need(!to.fragment && !from.fragment, "copies a fragment");
  need(to.type == from.type && target.width == source.width, "a copy's places differ in type or width");
}

void Validator::elements(const Place& held, const Place& array) {
  const Type type = symbol(held.symbol).type;
  const int count = one_fragment(held).elements(type);
  need(registers(array) == type && array.width == count, "a copy's places differ in type or width");
}

void Validator::atomic(const Stmt& s) {
  const bool loads = s.mode == Mode::AtomicLoad, stores = s.mode == Mode::AtomicStore;
  form(s, loads || (s.target && !stores), 1,
       s.mode == Mode::AtomicCas ? 2
       : loads                   ? 0
                                 : 1,
       {Mode::AtomicAdd, Mode::AtomicMin, Mode::AtomicMax, Mode::AtomicAnd, Mode::AtomicOr, Mode::AtomicXor,
        Mode::AtomicExchange, Mode::AtomicCas, Mode::AtomicLoad, Mode::AtomicStore, Mode::AtomicInc});
  need(s.ordering != Ordering::Sequential && !(loads && releases(s.ordering)) && !(stores && acquires(s.ordering)),
       "no such ordering for this atomic");
  const Symbol& memory = written(s.sources[0]);
  const Type type = memory.type;
  need(is_memory(memory) && s.sources[0].width == 1, "an atomic needs one cell of memory");
  need(((is_integer(type) || loads || stores) && bytes(type) >= 4) ||
           (s.mode == Mode::AtomicAdd && is_float(type) && !is_byte_float(type)) ||
           (s.mode == Mode::AtomicExchange && type == Type::F32),
       "no such atomic for this type");
  need(s.mode != Mode::AtomicInc || type == Type::U32, "no such atomic for this type");
  if (type == Type::BF16) need_target(80);
  for (const Expr& value : s.values) typed(value, type, Context::Code);
  // The release is compiled to a fence before the whole statement, which would not cover such a read.
  for (const std::vector<Expr>* operands : {&s.values, &s.sources[0].indices}) {
    need(!releases(s.ordering) ||
             std::ranges::none_of(*operands, [&](const Expr& e) { return reads_memory(kernel_, e); }),
         "an atomic that releases has an operand in memory");
  }
  need(!s.target || local_scalar(*s.target) == type, "an operand has the wrong type");
}

// Checks which lanes take part, and gives the number of values with the mask.
size_t Validator::team(const Stmt& s, size_t other_values) {
  need(one_of<int64_t>(s.count, {0, 1, 2, 4, 8, 16}), "a width is not a power of two below 32");
  if (s.values.size() <= other_values) return other_values;
  need(s.count == 0 || is_shuffle(s.mode), "only a shuffle takes both a mask and a width");
  typed(s.values.back(), Type::U32, Context::Code);
  return other_values + 1;
}

void Validator::vote(const Stmt& s, Type result) {
  typed(s.values[0], Type::Bool, Context::Code);
  need(local_scalar(*s.target) == result, "an operand has the wrong type");
}

void Validator::warp(const Stmt& s) {
  if (!is_shuffle(s.mode)) {
    form(s, true, 0, team(s, 1), {Mode::Ballot, Mode::Any, Mode::All});
    return vote(s, s.mode == Mode::Ballot ? Type::U32 : Type::Bool);
  }
  form(s, true, 0, team(s, 2), {s.mode});
  typed(s.values[0], local_scalar(*s.target), Context::Code);
  expr(s.values[1], Context::Code);
  need(is_integer(s.values[1].type), "an operand has the wrong type");
}

void Validator::tile(const Stmt& s) {
  const bool has_pitch = !s.values.empty();
  form(s, true, 1, has_pitch ? 1 : 0, {Mode::RowMajor, Mode::ColumnMajor});
  if (has_pitch) typed(s.values[0], Type::I32, Context::Code);
  const bool load = s.kind == StmtKind::LoadTile;
  const Place& held = load ? *s.target : s.sources[0];
  const Place& corner = load ? s.sources[0] : *s.target;
  const Fragment f = one_fragment(held);
  const Symbol& memory = load ? place(corner) : written(corner);
  need(is_memory(memory) && (memory.shape.size() == 1) == has_pitch && corner.width == 1,
       "a tile needs a corner in 2 dimensions, or in 1 with a pitch");
  need(has_unit_stride(memory) && memory.swizzle == 0, "the last stride is not 1");
  need(memory.type == symbol(held.symbol).type, "an operand has the wrong type");
  need(f.role == Fragment::Role::Accumulator || (load && f.column_major == (s.mode == Mode::ColumnMajor)),
       "a fragment has the wrong role or layout");
  need_aligned(memory, 32);
}

void Validator::mma(const Stmt& s) {
  form(s, true, 2, 0);
  const Place &sum = *s.target, &a = s.sources[0], &b = s.sources[1];
  const Type input = symbol(a.symbol).type, output = symbol(sum.symbol).type;
  need((symbol(b.symbol).type == input || (is_byte_float(input) && is_byte_float(symbol(b.symbol).type))) &&
           (one_of(std::pair(input, output), {{Type::F16, Type::F16}, {Type::I8, Type::I32}}) ||
            (is_float(input) && input != Type::F64 && output == Type::F32)),
       "no such `mma` for these types");
  if (symbol(sum.symbol).fragment) {
    const Fragment fs = one_fragment(sum), fa = one_fragment(a), fb = one_fragment(b);
    need(fs.role == Fragment::Role::Accumulator && fa.role == Fragment::Role::A && fb.role == Fragment::Role::B,
         "a fragment has the wrong role or layout");
    return need(fa.m == fs.m && fb.m == fs.m, "fragments differ in shape");  // m determines n and k
  }
  for (const Place* each : {&sum, &a, &b}) registers(*each);
  need(sum.width == 4 && size(a) == 16 && size(b) == 8, "a place has the wrong width");
  need_target(is_byte_float(input) ? 89 : 80);
}

}  // namespace kv::ir::validation

void kv::ir::validate(const Kernel& kernel) { validation::Validator(kernel).run(); }
