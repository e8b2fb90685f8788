#include "execute/interpreter/compiled_clause.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "checker/ir/query.hpp"

namespace kv::interpreter {
namespace {

// Exact integers never wrap.
ir::Op without_wrapping(ir::Op op) {
  if (op == ir::Op::WrappingAdd) return ir::Op::Add;
  if (op == ir::Op::WrappingSubtract) return ir::Op::Subtract;
  return op == ir::Op::WrappingMultiply ? ir::Op::Multiply : op;
}

bool widens_u64(const ir::Expr& expr) { return expr.op == ir::Op::Convert && expr.args[0].type == ir::Type::U64; }

// Replaces each offset by the element that lies there.
template <class Stored, class Extended = Stored>
void load_in_place(const uint8_t* memory, Bits* offsets, std::span<const Lane> rounds) {
  for (const Lane round : rounds) {
    Stored value = 0;
    std::memcpy(&value, memory + offsets[round] * sizeof(Stored), sizeof(Stored));
    offsets[round] = static_cast<Bits>(static_cast<Extended>(value));
  }
}

auto loader_for(ir::Type type) {
  if (type == ir::Type::Bool) return &load_in_place<uint8_t, bool>;
  const bool is_signed = ir::is_signed(type);
  switch (ir::bytes(type)) {
    case 1: return is_signed ? &load_in_place<int8_t, int64_t> : &load_in_place<uint8_t>;
    case 2: return is_signed ? &load_in_place<int16_t> : &load_in_place<uint16_t>;
    case 4: return is_signed ? &load_in_place<int32_t> : &load_in_place<uint32_t>;
    default: return &load_in_place<uint64_t>;
  }
}

}  // namespace

bool CompiledClause::suits(const ir::Kernel& kernel, const Launch& launch, const ir::Expr& condition) {
  bool is_quantified = false, is_dense = true;
  ir::walk(condition, [&](const ir::Expr& part) {
    is_quantified = is_quantified || part.op == ir::Op::Forall;
    if (part.op != ir::Op::Read || kernel.symbols[part.symbol].space != ir::Space::Buffer) return;
    const auto contents = launch.buffers.find(part.symbol);
    is_dense = is_dense && contents != launch.buffers.end() && !contents->second.dense.empty();
  });
  return is_quantified && is_dense;
}

CompiledClause::CompiledClause(const ir::Kernel& kernel, const Launch& launch, const Geometry& geometry,
                               Specification::Scope& scope, const ir::Expr& condition)
    : kernel_(kernel),
      launch_(launch),
      geometry_(geometry),
      scope_(scope),
      exact_(kernel, scope),
      all_rounds_(kBatch),
      root_(compile(condition)) {
  std::iota(all_rounds_.begin(), all_rounds_.end(), 0);
}

CompiledClause::Term CompiledClause::compile(const ir::Expr& expr) {
  using ir::Op;
  const auto reads = [&](ir::Space space) {
    return expr.op == Op::Read && kernel_.symbols[expr.symbol].space == space;
  };
  Term term{.source = &expr};
  if (reads(ir::Space::Bound)) {
    term.kind = Term::Kind::Variable;
  } else if (reads(ir::Space::Buffer)) {
    term.kind = Term::Kind::Element;
  } else if (expr.op == Op::Forall) {
    term.kind = Term::Kind::Forall;
  } else if (expr.op == Op::And || expr.op == Op::Or || expr.op == Op::Select) {
    term.kind = Term::Kind::Choice;
  } else {
    return expr.args.empty() ? compile_leaf(expr) : compile_operation(expr);
  }
  for (const ir::Expr& arg : expr.args) term.args.push_back(compile(arg));
  term.is_quantified = expr.op == Op::Forall || std::ranges::any_of(term.args, &Term::is_quantified);
  return term;
}

CompiledClause::Term CompiledClause::compile_leaf(const ir::Expr& expr) try {
  const Integer value = exact_.evaluate(expr);
  if (expr.type == ir::Type::Exact && !value.fits_slong_p()) return {.source = &expr};
  Term term{Term::Kind::Constant, &expr};
  term.results[0] = from_integer(ir::Type::I64, value);
  return term;
} catch (const Undefined&) {
  return {.source = &expr};  // it is a fault only if a round gets there
}

CompiledClause::Term CompiledClause::compile_operation(const ir::Expr& expr) {
  using ir::Type;
  const Type from = expr.args[0].type, type = expr.type == Type::Exact ? Type::I64 : expr.type;
  const bool converts = expr.op == ir::Op::Convert;
  if (converts && expr.type == Type::Exact && !ir::is_float(from) && from != Type::U64) {
    Term same = compile(expr.args[0]);
    if (!same.is_quantified) return same;
    return {.source = &expr, .is_quantified = true};
  }

  Term term{Term::Kind::Compute, &expr};
  // Half of all u64 values do not fit in an i64, and hashes are compared often.
  const bool compares_u64 = expr.op >= ir::Op::Equal && expr.op <= ir::Op::GreaterEqual && from == Type::Exact &&
                            std::ranges::all_of(expr.args, widens_u64);
  for (const ir::Expr& arg : expr.args) term.args.push_back(compile(compares_u64 ? arg.args[0] : arg));
  term.is_quantified = std::ranges::any_of(term.args, &Term::is_quantified);
  if (from != Type::Exact) {
    term.operation = converts ? operation_for(expr.op, type, from) : operation_for(expr);
    return term;
  }
  term.operation = operation_for(without_wrapping(expr.op), type, compares_u64 ? Type::U64 : Type::I64);
  if (converts && ir::is_float(type)) {
    // Large integers are left to Specification, which rounds them its own way.
    Term narrowed{Term::Kind::Compute, &expr, std::exchange(term.args, {}),
                  operation_for(ir::Op::Convert, Type::I32, Type::I64)};
    term.args.push_back(std::move(narrowed));
  }
  return term;
}

bool CompiledClause::holds(Term& term) {
  if (!term.is_quantified) {
    const std::optional<int64_t> value = single_value(term);
    return value ? *value != 0 : holds_exactly(term);
  }
  const ir::Op op = term.source->op;
  if (op == ir::Op::Forall) return holds_for_all(term);
  if (op == ir::Op::And) return holds(term.args[0]) && holds(term.args[1]);
  if (op != ir::Op::Or && op != ir::Op::Not && op != ir::Op::Select) return holds_exactly(term);
  const bool first = holds(term.args[0]);
  failing_round_.clear();
  if (op == ir::Op::Select) return holds(term.args[first ? 1 : 2]);
  return op == ir::Op::Not ? !first : first || holds(term.args[1]);
}

bool CompiledClause::holds_for_all(Term& forall) {
  const std::optional<int64_t> start = single_value(forall.args[0]), end = single_value(forall.args[1]);
  if (!start || !end) return holds_exactly(forall);
  Term& body = forall.args[2];
  variables_.emplace_back(forall.source->symbol, Column());
  bool all_hold = true;
  for (int64_t next = *start; all_hold && next < *end;) {
    const Bits count = std::min<Bits>(static_cast<Bits>(*end) - static_cast<Bits>(next), kBatch);
    int64_t round = std::exchange(next, next + static_cast<int64_t>(count));
    if (!body.is_quantified && batch_holds(forall, round, count)) continue;
    variables_.back().second = Column::same(forall.results.data());
    for (; all_hold && round < next; ++round) {
      forall.results[0] = static_cast<Bits>(round);
      all_hold = holds(body);
      if (!all_hold) failing_round_.emplace(failing_round_.begin(), kernel_.symbols[forall.source->symbol].name, round);
    }
  }
  variables_.pop_back();
  return all_hold;
}

// False also if that is not sure.
bool CompiledClause::batch_holds(Term& forall, int64_t first, size_t count) {
  std::iota(forall.results.begin(), forall.results.begin() + static_cast<ptrdiff_t>(count), static_cast<Bits>(first));
  variables_.back().second = Column::each(forall.results.data());
  const std::span<const Lane> rounds = std::span(all_rounds_).first(count);
  inexact_ = false;
  const Column values = evaluate(forall.args[2], rounds);
  return !inexact_ && std::ranges::all_of(rounds, [&](Lane round) { return values[round] != 0; });
}

bool CompiledClause::holds_exactly(Term& term) {
  if (!term.pinned) {
    term.pinned = *term.source;
    for (size_t i = variables_.size(); i-- > 0;) {
      const ir::Expr bound{ir::Op::Constant, ir::Type::Exact};
      term.pinned = ir::Expr{ir::Op::Forall, ir::Type::Bool, {bound, bound, *term.pinned}, 0, variables_[i].first};
    }
  }
  ir::Expr* level = &*term.pinned;
  for (const auto& [symbol, values] : variables_) {
    level->args[0].value = values.number(0);
    level->args[1].value = values.number(0) + 1;
    level = &level->args[2];
  }
  return exact_.evaluate(*term.pinned) != 0;
}

std::optional<int64_t> CompiledClause::single_value(Term& term) {
  inexact_ = false;
  const int64_t value = evaluate(term, std::span(all_rounds_).first(1)).number(0);
  return inexact_ ? std::nullopt : std::optional(value);
}

Column CompiledClause::evaluate(Term& term, std::span<const Lane> rounds) {
  scope_.iterate(std::ssize(rounds));
  switch (term.kind) {
    case Term::Kind::Constant: break;
    case Term::Kind::Variable:
      return std::ranges::find(variables_, term.source->symbol, &std::pair<ir::SymbolId, Column>::first)->second;
    case Term::Kind::Element: return read_element(term, rounds);
    case Term::Kind::Compute: return compute(term, rounds);
    case Term::Kind::Choice: return choose(term, rounds);
    case Term::Kind::Forall:
    case Term::Kind::Inexact: inexact_ = true;
  }
  return Column::same(term.results.data());
}

Column CompiledClause::compute(Term& term, std::span<const Lane> rounds) {
  Bits* const results = term.results.data();
  Operands operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = i < term.args.size() ? evaluate(term.args[i], rounds) : operands[0];
  }
  const bool uniform = std::ranges::all_of(operands, &Column::uniform);
  if (term.operation(operands, results, uniform ? rounds.first(1) : rounds) >= 0) inexact_ = true;
  return uniform ? Column::same(results + rounds[0]) : Column::each(results);
}

Column CompiledClause::choose(Term& term, std::span<const Lane> rounds) {
  const ir::Op op = term.source->op;
  const Column condition = evaluate(term.args[0], rounds);
  const auto way = [&](bool taken, std::span<const Lane> chosen) {
    if (op == ir::Op::Select) return evaluate(term.args[taken ? 1 : 2], chosen);
    return taken == (op == ir::Op::And) ? evaluate(term.args[1], chosen) : condition;
  };
  const auto taking =
      condition.uniform() ? 0 : std::ranges::count_if(rounds, [&](Lane round) { return condition[round] != 0; });
  if (taking == 0 || taking == std::ssize(rounds)) return way(condition[rounds[0]] != 0, rounds);

  for (Lanes& chosen : term.ways) chosen.clear();
  for (const Lane round : rounds) term.ways[condition[round] != 0 ? 1 : 0].push_back(round);
  for (const bool taken : {false, true}) {
    const Lanes& chosen = term.ways[taken ? 1 : 0];
    const Column values = way(taken, chosen);
    for (const Lane round : chosen) term.results[round] = values[round];
  }
  return Column::each(term.results.data());
}

Column CompiledClause::read_element(Term& term, std::span<const Lane> rounds) {
  const ir::SymbolId buffer = term.source->symbol;
  const Shape& shape = geometry_.buffers.at(buffer);
  Bits* const results = term.results.data();
  const Bits zero = 0;
  Column offsets = Column::same(&zero);
  Bits outside = 0;
  for (size_t d = 0; d < term.args.size(); ++d) {
    const Column index = evaluate(term.args[d], rounds);
    const auto extent = static_cast<Bits>(shape.extents[d]), stride = static_cast<Bits>(shape.strides[d]);
    const bool uniform = offsets.uniform() && index.uniform();
    const Bits shared = offsets[rounds[0]];  // the loop overwrites it
    if (offsets.uniform()) offsets = Column::same(&shared);
    for (const Lane round : uniform ? rounds.first(1) : rounds) {
      outside |= index[round] >= extent ? 1 : 0;
      results[round] = offsets[round] + index[round] * stride;
    }
    offsets = uniform ? Column::same(results + rounds[0]) : Column::each(results);
  }
  if (outside != 0) {
    inexact_ = true;
  } else {
    const uint8_t* memory = launch_.buffers.at(buffer).dense.data();
    loader_for(term.source->type)(memory, results, offsets.uniform() ? rounds.first(1) : rounds);
  }
  return offsets;
}

}  // namespace kv::interpreter
