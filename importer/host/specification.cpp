#include "importer/host/specification.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>

#include "importer/host/cases.hpp"

namespace kv::importer::host {

using ir::Op;
using ir::Type;

namespace {

constexpr size_t kMostConditions = 48, kLongestName = 60;

bool has_check(Term term) { return term != term->plain; }

void apply_replacements(Sighting& one_case, Algebra& algebra) {
  one_case.for_each_value([&](Term& term) { term = algebra.simplified(term); });
  for (Term& condition : one_case.conditions) condition = algebra.simplified(condition);
}

// A long condition that chooses by a status or a counter says little, and gives way to an unknown.
void blur_choices(Sighting& one_case, Algebra algebra) {
  constexpr int kLongCondition = 10;
  const std::function<void(Term)> blur = [&](Term term) {
    std::set<Term> unknowns;
    if (term->is(Op::Select) && term->args[0]->size >= kLongCondition) collect_unknowns(term->args[0], unknowns);
    if (std::ranges::any_of(unknowns, [](Term unknown) { return !unknown->is_input; })) {
      algebra.replace(term->args[0], algebra.terms().unknown("choice", Type::Bool, false));
    }
    for (const Term arg : term->args) blur(arg);
  };
  one_case.for_each_value(blur);
  apply_replacements(one_case, algebra);
}

// Drops the parts of a condition that tell of a status, a counter or the like that no value depends on.
Term weakened(Term condition, const std::set<Term>& used, Algebra& algebra) {
  if (condition->is(Op::And) || condition->is(Op::Or)) {
    const Term first = weakened(condition->args[0], used, algebra),
               second = weakened(condition->args[1], used, algebra);
    if (condition->is(Op::Or)) return algebra.either(first, second);
    // The checks of the second ran only where all of the first held.
    return first != condition->args[0] && has_check(second) ? first : algebra.both(first, second);
  }
  std::set<Term> unknowns;
  collect_unknowns(condition, unknowns);
  const auto is_used = [&](Term unknown) { return used.contains(unknown); };
  const auto is_telling = [&](Term unknown) { return is_used(unknown) || unknown->is_input; };
  return std::ranges::any_of(unknowns, is_used) && std::ranges::all_of(unknowns, is_telling) ? condition
                                                                                             : algebra.truth(true);
}

void keep_telling_conditions(Sighting& one_case, Algebra& algebra) {
  std::set<Term> used;
  one_case.for_each_value([&](Term& term) { collect_unknowns(term, used); });
  std::vector<Term> kept;
  for (const Term condition : one_case.conditions) {
    const Term weaker = weakened(condition, used, algebra);
    if (!weaker->equals(1) && kept.size() < kMostConditions) kept.push_back(weaker);
  }
  one_case.conditions = std::move(kept);
}

// An unknown that is wrapped into one narrower type, as in `int n = x.size(0)`, gives way to one of that type. Where
// it is also read whole, it becomes that plus a multiple of the modulus.
void narrow_unknowns(Sighting& one_case, Algebra algebra) {
  llvm::MapVector<Term, std::set<Term>> uses;  // its Wraps, or itself
  const std::function<void(Term)> note = [&](Term term) {
    const Term inner = unwrapped(term, 8);
    if (inner->form == Form::Unknown) {
      uses[inner].insert(term);
    } else {
      for (const Term arg : term->args) note(arg);
    }
  };
  one_case.for_each_value(note);
  for (const Term condition : one_case.conditions) note(condition);
  std::vector<Term> bounds;
  for (const auto& [unknown, forms] : uses) {
    std::set<Term> wraps = forms;
    const bool is_read_whole = wraps.erase(unknown) > 0;
    if (wraps.size() != 1) continue;
    const Term wrap = *wraps.begin();
    const int dropped_bytes = ir::bytes(unknown->type) - ir::bytes(wrap->type);
    if (dropped_bytes < (is_read_whole ? 4 : 0)) continue;
    const Term low = algebra.terms().unknown(unknown->name, wrap->type, true, {}, unknown->basis);
    algebra.replace(wrap, low);
    if (!is_read_whole) continue;
    const Term high = algebra.terms().unknown(unknown->name + "_high", Type::I64, true, {}, unknown->basis);
    const Term modulus = algebra.number(ir::highest(wrap->type) - ir::lowest(wrap->type) + 1);
    const Term whole = algebra.add(low, algebra.arithmetic(Op::Multiply, high, modulus));
    algebra.replace(unknown, whole);
    bounds.push_back(algebra.compare(Op::LessEqual, algebra.number(unknown->bounds.low), whole));
    bounds.push_back(algebra.compare(Op::LessEqual, whole, algebra.number(unknown->bounds.high)));
  }
  apply_replacements(one_case, algebra);
  one_case.conditions.insert(one_case.conditions.end(), bounds.begin(), bounds.end());
}

ir::Expr exact_constant(const Integer& value) { return {.op = Op::Constant, .type = Type::Exact, .value = value}; }
ir::Expr applied(Op op, Type type, std::vector<ir::Expr> args) {
  return {.op = op, .type = type, .args = std::move(args)};
}
ir::Expr at_most(ir::Expr a, ir::Expr b) { return applied(Op::LessEqual, Type::Bool, {std::move(a), std::move(b)}); }

class Writer {
 public:
  Writer(Algebra& algebra, Places& places, lifted::Launch& launch)
      : algebra_(algebra), places_(places), launch_(launch) {}

  // Also adds what the term's checks demand to `defined`.
  ir::Expr write(Term term) {
    add_checks(term, algebra_.truth(true));
    return plain_expr(term);
  }

 private:
  ir::Expr plain_expr(Term term) { return expr(algebra_.simplified(term->plain)); }

  void add_checks(Term term, Term guard) {
    if (!has_check(term) || !visited_.emplace(term, guard).second) return;
    add_checks(term->args[0], guard);
    const auto guarded = [&](size_t arg, bool if_first_holds) {
      const Term first = term->args[0]->plain;
      add_checks(term->args[arg], algebra_.both(guard, if_first_holds ? first : algebra_.negation(first)));
    };
    if (term->is_check()) {
      add_check(term, guard);
    } else if (term->is(Op::Select)) {
      guarded(1, true);
      guarded(2, false);
    } else if (term->is(Op::And) || term->is(Op::Or)) {
      guarded(1, term->is(Op::And));
    } else if (term->args.size() > 1) {
      add_checks(term->args[1], guard);
    }
  }

  void add_check(Term check, Term guard) {
    const Term operand = check->args[0];
    const auto key = [&](Term under) { return std::tuple(check->form, check->type, operand->plain, under); };
    if (stated_.contains(key(algebra_.truth(true))) || !stated_.insert(key(guard)).second) return;
    const Range allowed = check->form == Form::Fits ? Range::of(check->type) : Range{0, 8 * ir::bytes(check->type) - 1};
    Algebra guarded(algebra_.terms());
    if (!guarded.assume(guard)) return;
    std::optional<ir::Expr> demand;
    if (check->form != Form::NonZero) {
      demand = inside(plain_expr(operand), guarded.range(operand), allowed);
    } else if (!guarded.compare(Op::NotEqual, operand, guarded.number(0))->equals(1)) {
      demand = applied(Op::NotEqual, Type::Bool, {plain_expr(operand), exact_constant(0)});
    }
    if (!demand) return;
    if (!guard->equals(1)) demand = applied(Op::Or, Type::Bool, {plain_expr(algebra_.negation(guard)), *demand});
    demand->span = places_.span(check->place);
    if (demand->span.line == 0) demand->span = launch_.site;
    launch_.defined.push_back(std::move(*demand));
  }

  // Nothing if the values that it can take are all allowed.
  static std::optional<ir::Expr> inside(const ir::Expr& value, const Range& values, const Range& allowed) {
    std::vector<ir::Expr> sides;
    if (values.low < allowed.low) sides.push_back(at_most(exact_constant(allowed.low), value));
    if (values.high > allowed.high) sides.push_back(at_most(value, exact_constant(allowed.high)));
    if (sides.empty()) return {};
    return sides.size() == 1 ? sides[0] : applied(Op::And, Type::Bool, std::move(sides));
  }

  ir::Expr expr(Term term) {
    if (term->is_constant()) return {.op = Op::Constant, .type = term->type, .value = term->value};
    if (term->form == Form::Unknown) return read(term);
    std::vector<ir::Expr> args;
    args.reserve(term->args.size());
    for (const Term arg : term->args) args.push_back(expr(arg));
    if (term->is(Op::Add) && args[1].op == Op::Constant && args[1].value < 0) {
      return applied(Op::Subtract, Type::Exact, {args[0], exact_constant(-args[1].value)});
    }
    if (term->form == Form::Operation) return applied(term->op, term->type, std::move(args));
    ir::Expr bits = applied(Op::Convert, integer_type(8 * ir::bytes(term->type), false), std::move(args));
    if (ir::is_signed(term->type)) bits = applied(Op::Bitcast, term->type, {std::move(bits)});
    return applied(Op::Convert, Type::Exact, {std::move(bits)});
  }

  ir::Expr read(Term unknown) {
    const auto [entry, is_new] = symbols_.try_emplace(unknown, symbols_.size());
    ir::Expr value{.op = Op::Read, .type = unknown->type, .symbol = entry->second};
    if (!unknown->is_bool()) value = applied(Op::Convert, Type::Exact, {std::move(value)});
    if (is_new) {
      launch_.unknowns.push_back({.name = free_name(unknown->name), .space = ir::Space::Scalar, .type = unknown->type});
      if (unknown->basis != lifted::Basis::Given) launch_.unfollowed[entry->second] = unknown->basis;
      if (auto bounds = inside(value, Range::of(unknown->type), unknown->bounds))
        launch_.conditions.push_back(std::move(*bounds));
    }
    return value;
  }

  std::string free_name(const std::string& wanted) {
    std::string stem;
    for (const char c : wanted.substr(0, kLongestName)) {
      if (llvm::isAlnum(c) || (!stem.empty() && stem.back() != '_')) stem += llvm::isAlnum(c) ? c : '_';
    }
    if (stem.empty() || llvm::isDigit(stem[0]) || stem == "true" || stem == "false") stem.insert(0, "value");
    std::string name = stem;
    for (int number = 2; !names_.insert(name).second; ++number) name = stem + "_" + std::to_string(number);
    return name;
  }

  Algebra& algebra_;
  Places& places_;
  lifted::Launch& launch_;
  std::map<Term, ir::SymbolId> symbols_;
  std::set<std::string> names_;
  std::set<std::pair<Term, Term>> visited_;
  std::set<std::tuple<Form, Type, Term, Term>> stated_;
};

std::vector<ir::Span> spans_of(const std::vector<const llvm::DILocation*>& calls, Places& places) {
  std::vector<ir::Span> spans;
  for (const llvm::DILocation* call : llvm::reverse(calls)) {
    if (const ir::Span span = places.span(call); span.line != 0) spans.push_back(span);
  }
  return spans;
}

}  // namespace

ir::Span innermost_span(const std::vector<const llvm::DILocation*>& calls, Places& places) {
  const std::vector<ir::Span> spans = spans_of(calls, places);
  return spans.empty() ? ir::Span{} : spans.front();
}

lifted::Launch specified(Sighting one_case, Terms& terms, Places& places) {
  lifted::Launch launch{.callers = spans_of(one_case.calls, places)};
  if (!launch.callers.empty()) {
    launch.site = launch.callers.front();
    launch.callers.erase(launch.callers.begin());
  }
  Algebra algebra(terms);
  blur_choices(one_case, algebra);
  keep_telling_conditions(one_case, algebra);
  narrow_unknowns(one_case, algebra);

  Writer writer(algebra, places, launch);
  for (const Term condition : one_case.conditions) {
    ir::Expr written = writer.write(condition);
    if (llvm::is_contained(launch.conditions, written)) continue;
    // An earlier condition may have stated the check that this one lacks.
    if (!launch.defined.empty()) launch.unsafe_conditions.insert(static_cast<int>(launch.conditions.size()));
    launch.conditions.push_back(std::move(written));
  }
  launch.tested_demands = static_cast<int>(launch.defined.size());
  for (size_t axis = 0; axis < 3; ++axis) launch.grid[axis] = writer.write(one_case.grid[axis]);
  for (size_t axis = 0; axis < 3; ++axis) launch.block[axis] = writer.write(one_case.block[axis]);
  launch.is_cooperative = one_case.is_cooperative;
  launch.allowed_shared_bytes = one_case.allowed_shared_bytes;
  launch.is_allowance_exact = one_case.is_limit_sure;
  launch.shared_bytes = writer.write(one_case.shared_bytes);
  for (const auto& [position, number] : one_case.numbers) {
    launch.numbers[position] = writer.write(number.term);
    launch.number_bytes[position] = static_cast<int>(number.bits + 7) / 8;
  }
  for (const auto& [position, patterns] : one_case.floats) {
    for (const Term bits : patterns) {
      if (bits->form == Form::Unknown && bits->basis <= lifted::Basis::Called) continue;
      const bool is_known = bits->is_constant() && bits->value >= 0;
      launch.floats[position].insert(is_known ? bits->value : Integer(lifted::Launch::kUnknownFloat));
    }
  }
  const std::vector<int> allocations = allocations_of(one_case);
  for (const auto& [position, pointer] : one_case.pointers) {
    lifted::HostPointer written{allocations[launch.pointers.size()], writer.write(pointer.offset)};
    if (pointer.bytes) written.bytes = writer.write(pointer.bytes);
    written.most_bytes = pointer.most_bytes;
    written.is_lost = pointer.is_lost;
    launch.pointers[position] = std::move(written);
  }
  return launch;
}

}  // namespace kv::importer::host
