#include "prove/safety/inversion.hpp"

#include <algorithm>
#include <utility>

#include "checker/logic/traversal.hpp"

namespace kv::prover {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Interval;
using logic::Term;

namespace {

class Inverter {
 public:
  Inverter(const std::vector<Term>& unknowns, logic::Arithmetic& arithmetic)
      : unknowns_(unknowns), math_(arithmetic), store_(*unknowns[0]->store) {}

  std::vector<Solution> run(std::vector<Equation> equations, Formula guard) {
    State state;
    add_guard(state, guard);
    state.equations = std::move(equations);
    explore(std::move(state));
    return solutions_;
  }

 private:
  static constexpr size_t kMaxSolutions = 8;
  static constexpr int kMaxMoves = 200;

  // `atom` is (base div weight), perhaps reduced modulo something.
  struct Field {
    Term base, weight, value;
    Term span;  // weight times the modulus; null if there is none
  };
  struct State {
    std::vector<Equation> equations;
    std::vector<std::pair<Term, Term>> known;  // unknowns, and operations on them, with their values
    std::vector<Field> fields;
    std::vector<Equation> exclusive_ors;
    std::vector<Term> equalities, lower_bounds;  // of the guard
  };
  struct Digit {
    Term term;  // an atom, or a sum that the guard bounds as a whole
    Term weight;
    bool descending = false;
  };

  static void add_guard(State& state, Formula guard) {
    const std::vector<Formula> parts = guard.is_conjunction() ? guard->parts : std::vector<Formula>{guard};
    for (const Formula part : parts) {
      if (!part.is_inequality()) continue;
      const Term term = part.nonnegative_term();
      if (std::ranges::count(parts, nonnegative(-term)) == 0) {
        state.lower_bounds.push_back(term);
      } else if (!part.negated()) {
        state.equalities.push_back(term);
      }
    }
  }

  Interval guarded_range(const State& state, Term term) const {
    Interval range = math_.range(term);
    if (const Atom atom = term.as_atom(); atom != nullptr && atom->kind == AtomKind::Quotient &&
                                          atom->args[1]->constant > 0 && atom->args[1].is_constant())
      range.low =
          std::max(range.low, logic::floor_divide(guarded_range(state, atom->args[0]).low, atom->args[1]->constant));
    for (const Term bound : state.lower_bounds) {
      if ((bound - term).is_constant()) range.low = std::max<Integer>(range.low, -bound->constant);
      if ((bound + term).is_constant()) range.high = std::min(range.high, bound->constant);
    }
    return range;
  }

  bool is_unknown(Atom atom) const {
    return std::ranges::any_of(unknowns_, [&](Term unknown) { return unknown.as_atom() == atom; });
  }
  bool is_open(Term term) const {
    return logic::contains(term, [&](Atom atom) { return is_unknown(atom); });
  }

  static Term resolved(const State& state, Term term) {
    logic::Substitution substitution;
    for (const auto& [from, to] : state.known) substitution.bind(from, to);
    return substitution(term);
  }

  // Moves what is known to the target's side. A product of two unknowns gives no digits.
  std::vector<Digit> digits_of(Term pattern, Term& target) const {
    std::vector<Digit> digits;
    target = target - pattern->constant;
    for (const auto& [monomial, coefficient] : pattern->summands) {
      Term weight = store_.constant(coefficient);
      Term open;
      for (const Atom factor : monomial->factors) {
        if (!is_open(store_.term(factor))) {
          weight = weight * store_.term(factor);
        } else if (std::exchange(open, store_.term(factor))) {
          return {};
        }
      }
      const auto same = std::ranges::find(digits, open, &Digit::term);
      if (!open) {
        target = target - weight;
      } else if (same == digits.end()) {
        digits.push_back({open, weight});
      } else {
        same->weight = same->weight + weight;
      }
    }
    return digits;
  }

  static Integer leading_coefficient(Term term) {
    if (term.is_constant()) return term->constant;
    return std::ranges::max(term->summands, {},
                            [](const logic::Summand& each) { return each.monomial->factors.size(); })
        .coefficient;
  }

  Field field_of(Atom atom) const {
    const bool is_remainder = atom->kind == AtomKind::Remainder;
    const Term divisor = atom->args[1];
    Field field = {atom->args[0], store_.constant(1)};
    const Atom inner = field.base.as_atom();
    if (inner != nullptr && (inner->kind == AtomKind::Quotient || inner->kind == AtomKind::Remainder))
      field = field_of(inner);
    (is_remainder ? field.span : field.weight) = field.weight * divisor;
    return field;
  }

  void settle(State& state, Term term, Term value) const {
    const Atom atom = term.as_atom();
    if (atom == nullptr) return state.equations.push_back({term, value});
    if (atom->kind == AtomKind::Quotient || atom->kind == AtomKind::Remainder) {
      state.fields.push_back(field_of(atom));
      state.fields.back().value = value;
    } else if (atom->kind == AtomKind::BitXor) {
      state.exclusive_ors.push_back({term, value});
    }
    state.known.emplace_back(term, value);
  }

  void peel(State& state, const std::vector<Digit>& digits, Term target, bool is_divided) {
    std::vector<Term> origins;
    for (const Digit& digit : digits) {
      const Interval range = guarded_range(state, digit.term);
      const Integer& origin = digit.descending ? range.high : range.low;
      constexpr int kFar = 1 << 20;
      origins.push_back(store_.constant(abs(origin) < kFar ? origin : Integer(0)));
      target = target - origins.back() * digit.weight * (digit.descending ? -1 : 1);
    }
    for (size_t i = 0; i < digits.size(); ++i) {
      const Interval range = guarded_range(state, digits[i].term);
      if (range.low == range.high) {
        settle(state, digits[i].term, origins[i]);
        continue;
      }
      const Term steps = math_.floor_quotient(target, digits[i].weight);
      // Subtracting lets the digits add up to the target again by algebra alone, which matters if it is divided later.
      const bool subtract = degree(target) > 1 && (is_divided || digits[0].weight.is_constant());
      target = subtract ? target - steps * digits[i].weight : math_.floor_remainder(target, digits[i].weight);
      settle(state, digits[i].term, digits[i].descending ? origins[i] - steps : origins[i] + steps);
    }
  }

  // An unsigned index seldom really wraps, and a choice is tried both ways.
  bool explore_simpler(const State& state, const Equation& equation) {
    Atom awkward = nullptr;
    logic::AtomWalk look([&](Atom atom) {
      const bool wraps = atom->kind == AtomKind::Remainder && atom->args[1]->constant > highest(ir::Type::U32);
      if (awkward == nullptr && (wraps || atom->kind == AtomKind::Choice) && is_open(store_.term(atom))) awkward = atom;
      // A divisor is only a weight, which the other digits settle.
      const bool divides = atom->kind == AtomKind::Quotient || atom->kind == AtomKind::Remainder;
      if (divides) look(atom->args[0]);
      return atom->kind != AtomKind::Apply && !divides;
    });
    look(equation.pattern);
    if (awkward == nullptr) return false;
    for (size_t arm = 0; arm < (awkward->kind == AtomKind::Choice ? 2U : 1U); ++arm) {
      State simpler = state;
      simpler.equations.push_back(equation);
      if (awkward->kind == AtomKind::Choice) add_guard(simpler, arm == 0 ? awkward->condition : !awkward->condition);
      logic::Substitution substitution;
      substitution.bind(store_.term(awkward), awkward->args[arm]);
      for (Equation& each : simpler.equations) each.pattern = substitution(each.pattern);
      explore(std::move(simpler));
    }
    return true;
  }

  void explore_equation(State state) {
    for (Equation& equation : state.equations) equation.pattern = resolved(state, equation.pattern);
    const auto simplest = std::ranges::min_element(state.equations, {}, [&](const Equation& equation) {
      Term ignored = equation.target;
      return digits_of(equation.pattern, ignored).size();
    });
    Equation equation = *simplest;
    state.equations.erase(simplest);
    if (explore_simpler(state, equation)) return;

    const std::vector<Digit> digits = digits_of(equation.pattern, equation.target);
    const bool has_symbolic_weight =
        std::ranges::any_of(digits, [](const Digit& digit) { return !digit.weight.is_constant(); });
    if (const std::vector<Digit> fewer = grouped(state, digits); has_symbolic_weight && fewer.size() < digits.size()) {
      explore_orders(state, fewer, equation);
    }
    explore_orders(state, digits, equation);
  }

  // Symbolic weights cannot be ordered by size. A guard such as `row < M` says which digits make up one number.
  std::vector<Digit> grouped(const State& state, std::vector<Digit> digits) const {
    for (const Term bound : state.lower_bounds) {
      Term ignored = bound;
      const std::vector<Digit> members = digits_of(-resolved(state, bound), ignored);
      const auto unit = std::ranges::min_element(members, {}, [](const Digit& each) {
        return std::pair(degree(each.weight), leading_coefficient(each.weight));
      });
      if (members.size() < 2 || members.size() >= digits.size() || unit->weight != store_.constant(1)) continue;
      const auto anchor = std::ranges::find(digits, unit->term, &Digit::term);
      if (anchor == digits.end()) continue;
      Digit group = {store_.constant(0), anchor->weight};
      std::vector<Digit> rest = digits;
      for (const Digit& member : members) {
        group.term = group.term + member.term * member.weight;
        std::erase_if(rest, [&](const Digit& digit) {
          return digit.term == member.term && digit.weight == member.weight * group.weight;
        });
      }
      if (rest.size() + members.size() != digits.size()) continue;
      rest.push_back(group);
      digits = std::move(rest);
    }
    return digits;
  }

  void explore_orders(const State& state, std::vector<Digit> digits, const Equation& equation) {
    for (Digit& digit : digits) {
      digit.descending = leading_coefficient(digit.weight) < 0;
      if (digit.descending) digit.weight = -digit.weight;
    }
    const auto size = [](const Digit& digit) {
      return std::pair(degree(digit.weight), leading_coefficient(digit.weight));
    };
    std::ranges::stable_sort(digits, std::greater<>(), size);
    const auto try_order = [&] {
      State next = state;
      peel(next, digits, equation.target, equation.is_divided);
      explore(std::move(next));
    };
    try_order();
    // Symbolic weights of one degree may be ordered either way, and so may equal ones.
    for (size_t i = 0; i + 1 < digits.size(); ++i) {
      const auto [degree_here, coefficient] = size(digits[i]);
      const bool proportional = nonnegative(digits[i].weight) == nonnegative(digits[i + 1].weight);
      if (size(digits[i]) != size(digits[i + 1]) && (degree_here != degree(digits[i + 1].weight) || proportional))
        continue;
      std::swap(digits[i], digits[i + 1]);
      try_order();
      std::swap(digits[i], digits[i + 1]);
    }
  }

  // Puts the fields of one base together. Gives the span of the highest, above which nothing is known.
  Term assemble(State& state) const {
    const Term base = std::ranges::max(state.fields, {}, [](const Field& field) { return field.base->depth; }).base;
    std::vector<Field> parts;
    for (const Field& field : state.fields) {
      if (field.base == base && std::ranges::count(parts, field.weight, &Field::weight) == 0) parts.push_back(field);
    }
    std::erase_if(state.fields, [&](const Field& field) { return field.base == base; });
    Term total = store_.constant(0);
    for (const Field& part : parts) total = total + resolved(state, part.weight) * part.value;
    std::erase_if(state.known, [&](const auto& entry) { return entry.first == base; });
    state.equations.push_back({base, total, true});
    return parts.size() == 1 ? parts[0].span : Term();
  }

  void explore_fields(State state) {
    const Term span = assemble(state);
    // A ring position counts from some offset: takes the first round that reaches it.
    Equation& equation = state.equations.back();
    if (span) {
      equation.pattern = resolved(state, equation.pattern);
      Term offset = store_.constant(0);
      digits_of(equation.pattern, offset);
      if (offset != store_.constant(0))
        equation.target = math_.floor_remainder(equation.target + offset, span) - offset;
    }
    explore(std::move(state));
  }

  // In a swizzle, one operand follows from the other indices, and the result gives the other.
  void explore_exclusive_or(State state) {
    const Term term = state.exclusive_ors.back().pattern, value = state.exclusive_ors.back().target;
    state.exclusive_ors.pop_back();
    const std::vector<Term>& operands = term.as_atom()->args;
    const bool first_is_open = is_open(resolved(state, operands[0]));
    const bool second_is_open = is_open(resolved(state, operands[1]));
    for (const size_t side : {1U, 0U}) {
      if (first_is_open != second_is_open && first_is_open == (side == 0)) continue;
      Term key = resolved(state, operands[side]);
      // A key taken from the high bits of the other operand is the same in the result.
      if (is_open(key))
        key = provisional(state.fields.empty() ? State{{{operands[1 - side], value}}, state.known} : state, key);
      State next = state;
      next.equations.push_back({operands[1 - side], bit_xor(value, key)});
      explore(std::move(next));
    }
  }

  Term provisional(const State& state, Term term) const {
    Inverter partial(unknowns_, math_);
    partial.explore({state.equations, state.known, state.fields});
    logic::Substitution substitution;
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      const Term value = partial.solutions_.empty() ? Term() : partial.solutions_[0][i];
      substitution.bind(unknowns_[i], value ? value : store_.constant(0));
    }
    return substitution(term);
  }

  // Takes a bound of the guard that 0 may not meet, such as `lane >= 31`, as an equation.
  bool tighten(State& state) {
    while (!state.lower_bounds.empty()) {
      const Term bound = resolved(state, state.lower_bounds.back());
      state.lower_bounds.pop_back();
      Term least = store_.constant(0);
      const std::vector<Digit> digits = digits_of(bound, least);
      const auto rises = [](const Digit& digit) { return leading_coefficient(digit.weight) > 0; };
      if (digits.empty() || !std::ranges::all_of(digits, rises) || math_.nonnegative(-least).is_true()) continue;
      state.equations.push_back({bound, store_.constant(0)});
      return true;
    }
    return false;
  }

  void explore(State state) {
    if (solutions_.size() >= kMaxSolutions || ++moves_ > kMaxMoves) return;
    if (!state.equations.empty()) return explore_equation(std::move(state));
    if (!state.exclusive_ors.empty()) return explore_exclusive_or(std::move(state));
    if (!state.equalities.empty()) {
      for (const Term term : std::exchange(state.equalities, {})) state.equations.push_back({term, store_.constant(0)});
      return explore(std::move(state));
    }
    if (tighten_field(state)) return explore(std::move(state));
    if (!state.fields.empty()) return explore_fields(std::move(state));
    if (tighten(state)) return explore(std::move(state));
    Solution solution;
    for (const Term unknown : unknowns_) {
      const auto found = std::ranges::find(state.known, unknown, &std::pair<Term, Term>::first);
      solution.push_back(found == state.known.end() ? Term() : found->second);
    }
    if (std::ranges::count(solutions_, solution) == 0) solutions_.push_back(std::move(solution));
  }

  // A bound on a single field must be used before its base is put together.
  bool tighten_field(State& state) {
    for (auto bound = state.lower_bounds.begin(); bound != state.lower_bounds.end(); ++bound) {
      const Term term = resolved(state, *bound);
      const Atom field = (term - term->constant).as_atom();
      if (field == nullptr || field->kind != AtomKind::Remainder || term->constant >= 0 || !is_open(term)) continue;
      state.lower_bounds.erase(bound);
      state.equations.push_back({term, store_.constant(0)});
      return true;
    }
    return false;
  }

  const std::vector<Term>& unknowns_;
  logic::Arithmetic& math_;
  logic::Store& store_;
  std::vector<Solution> solutions_;
  int moves_ = 0;
};

}  // namespace

std::vector<Solution> invert(const std::vector<Term>& unknowns, const std::vector<Equation>& equations, Formula guard,
                             logic::Arithmetic& arithmetic) {
  if (unknowns.empty()) return {{}};
  return Inverter(unknowns, arithmetic).run(equations, guard);
}

}  // namespace kv::prover
