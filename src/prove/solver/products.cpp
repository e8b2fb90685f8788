#include "prove/solver/products.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

namespace kv::solver {

using logic::Atom;
using logic::Formula;
using logic::Monomial;
using logic::Term;

namespace {

// The factors of `whole` that are left when those of `part` are taken out, if it has them all.
std::optional<std::vector<Atom>> without(Monomial whole, const std::vector<Atom>& part) {
  if (!std::ranges::includes(whole->factors, part, {}, &logic::AtomNode::id, &logic::AtomNode::id)) return std::nullopt;
  std::vector<Atom> rest;
  std::ranges::set_difference(whole->factors, part, std::back_inserter(rest), {}, &logic::AtomNode::id,
                              &logic::AtomNode::id);
  return rest;
}

Term product_of(logic::Store& store, std::vector<Atom> factors, const Integer& coefficient = 1) {
  if (factors.empty()) return store.constant(coefficient);
  return store.sum(0, {{store.monomial(std::move(factors)), coefficient}});
}

// The q of term = q * factors + r.
Term cofactor(Term term, const std::vector<Atom>& factors) {
  Term result = term->store->constant(0);
  for (const auto& [monomial, coefficient] : term->summands) {
    if (auto rest = without(monomial, factors))
      result = result + product_of(*term->store, std::move(*rest), coefficient);
  }
  return result;
}

// Divided by the common factor of its coefficients, without its constant, and with a positive first coefficient.
Term direction(Term term) {
  const Term normal = nonnegative(term)->term;
  return normal - normal->constant;
}

class ProductFinder {
 public:
  ProductFinder(const std::vector<Assertion>& assertions, Valuation& point, Budget& budget)
      : point_(point), budget_(budget), store_(*assertions[0].inequality->store) {
    for (const auto& [inequality, origin] : assertions) {
      // Multiplying by a limit such as 2^30 seldom helps, and swamps the tableau with large numbers.
      constexpr int kLargeLimit = 1 << 15;
      if (origin <= Origin::Factor)
        (abs(inequality->term->constant) < kLargeLimit ? near_ : limits_).push_back(inequality);
      if (origin <= Origin::Unfolding) max_degree_ = std::max(max_degree_, degree(inequality->term));
      for (const logic::Summand& summand : inequality->term->summands) {
        if (summand.monomial->factors.size() < 2 || !present_.insert(summand.monomial).second) continue;
        nonlinear_.push_back(summand.monomial);
      }
    }
  }

  std::vector<FactorPair> find() {
    const auto found = [&] { return !lemmas_.empty(); };
    undo_divisions();
    split_on_strides(true);
    scale_assertions(0);
    if (!found()) bound_by_signs();
    if (!found()) equate_factors();
    if (!found()) split_on_strides(false);
    if (!found()) scale_by_divisors();
    if (!found()) compare_cofactors();
    if (!found()) multiply_assertions();
    if (!found()) scale_assertions(1);
    near_.insert(near_.end(), limits_.begin(), limits_.end());
    if (!found()) split_on_strides(true);
    if (!found()) scale_assertions(0);
    if (!found()) multiply_assertions();
    for (int novelty = 2; novelty <= kMaxNovelty && !found(); novelty *= 2) scale_assertions(novelty);
    if (!found()) touch_the_point();
    constexpr size_t kMaxLemmas = 24;
    if (lemmas_.size() > kMaxLemmas) lemmas_.resize(kMaxLemmas);
    return lemmas_;
  }

 private:
  static constexpr int kMaxNovelty = 16;
  static constexpr int kAnyNovelty = 1 << 20;

  // A new monomial weakens a lemma, since nothing else bounds it. One that divides a present one soon gets bounds.
  int novelty(Term term) const {
    int total = 0;
    for (const logic::Summand& summand : term->summands) {
      const std::vector<Atom>& factors = summand.monomial->factors;
      if (factors.size() < 2 || present_.contains(summand.monomial)) continue;
      if (factors.size() > max_degree_) return kAnyNovelty + 1;
      total +=
          std::ranges::any_of(nonlinear_, [&](Monomial whole) { return without(whole, factors).has_value(); }) ? 1 : 3;
    }
    return total;
  }

  void consider(Formula p, Formula q, int max_novelty) {
    if (!p.is_inequality() || !q.is_inequality() || degree(p->term) + degree(q->term) > max_degree_ + 1) return;
    if (!settled_.insert(std::minmax({p.id(), q.id()})).second) return;
    budget_.spend(2);
    const Term product = p.nonnegative_term() * q.nonnegative_term();
    if (point_.linear(product) >= 0) return;
    if (max_novelty == kAnyNovelty || novelty(product) <= max_novelty) {
      if (point_.linear(p.nonnegative_term()) >= 0 && point_.linear(q.nonnegative_term()) >= 0)
        lemmas_.emplace_back(p, q);
    } else {
      settled_.erase(std::minmax({p.id(), q.id()}));
    }
  }

  // The strongest of term >= 1, term <= -1 and term == 0 that holds.
  std::vector<Formula> signs(Term term) {
    const int sign = sgn(point_.linear(term));
    if (sign == 0) return {nonnegative(term), nonnegative(-term)};
    return {nonnegative(term * sign - 1)};
  }

  void multiply_signs(Term a, Term b, int max_novelty) {
    if (a.is_constant() || b.is_constant()) return;
    for (const Formula p : signs(a)) {
      for (const Formula q : signs(b)) consider(p, q, max_novelty);
    }
  }

  // A writer's number is put together as q * S + r, and the kernel takes it apart again: the quotient should be q.
  void undo_divisions() {
    for (const Monomial monomial : nonlinear_) {
      for (const Atom division : monomial->factors) {
        if (division->kind != logic::AtomKind::Quotient || division->args[1]->summands.size() != 1) continue;
        Term whole = division->args[0];
        while (whole.as_atom() != nullptr && whole.as_atom()->kind == logic::AtomKind::Remainder)
          whole = whole.as_atom()->args[0];
        for (const logic::Summand& summand : whole->summands) {
          for (size_t i = 0; summand.monomial->factors.size() == 2 && i < 2; ++i)
            undo_division(division, whole, summand.monomial->factors[i], summand.monomial->factors[1 - i],
                          summand.coefficient);
        }
      }
    }
  }

  void undo_division(Atom division, Term whole, Atom stride, Atom digit, const Integer& coefficient) {
    const Term divisor = division->args[1];
    const auto& [own, scale] = divisor->summands[0];
    const Atom own_stride = own->factors[0];
    // A stride that depends on a higher digit is another term on each side.
    const bool is_twin = stride->kind == logic::AtomKind::Choice && own_stride->kind == stride->kind;
    if (own->factors.size() > 1 || (stride != own_stride && !is_twin) || coefficient % scale != 0) return;
    const Term expected = store_.term(digit) * Integer(coefficient / scale);
    multiply_signs(store_.term(division) - expected, divisor, kAnyNovelty);
    if (!is_twin) return;
    multiply_signs(store_.term(own_stride) - store_.term(stride), expected, kAnyNovelty);
    consider(nonnegative(store_.term(stride)), nonnegative(expected), kAnyNovelty);
    for (const Term arm : stride->args) {
      if (arm.is_constant()) consider(at_most(store_.term(stride), arm), nonnegative(expected), kAnyNovelty);
    }
    // The digit stays below the size in the next stride.
    for (const logic::Summand& higher : whole->summands) {
      for (const Atom size : higher.monomial->factors) {
        if (higher.monomial->factors.size() != 2 || without(higher.monomial, {stride})) continue;
        consider(nonnegative(store_.term(stride)), less(expected, store_.term(size)), kAnyNovelty);
        for (const Term arm : stride->args)
          consider(at_most(store_.term(stride), arm), nonnegative(store_.term(size)), kAnyNovelty);
      }
    }
  }

  // For q * S + r, where r is smaller than S, all depends on whether q is below, at or above 0.
  void split_on_strides(bool commonest_only) {
    for (const Formula inequality : near_) {
      const Term term = inequality->term;
      std::map<int, std::pair<Atom, int>> counts;
      int most = 0;
      for (const logic::Summand& summand : term->summands) {
        if (summand.monomial->factors.size() < 2) continue;
        for (const Atom factor : summand.monomial->factors) {
          most = std::max(most, ++counts.try_emplace(factor->id, factor, 0).first->second.second);
        }
      }
      for (const auto& [id, entry] : counts) {
        if (commonest_only && entry.second < most) continue;
        const Term q = cofactor(term, {entry.first});
        const Term stride = store_.term(entry.first);
        multiply_signs(q, stride, kAnyNovelty);
        if (commonest_only) continue;
        multiply_signs(q, whole_stride(term, q, stride), kAnyNovelty);
        for (const int shift : {-1, 1}) multiply_signs(q + shift, stride, kAnyNovelty);
        multiply_signs(direction(q), stride, kAnyNovelty);
      }
    }
  }

  // A stride such as N - 2 is more than one atom: divides the whole term by q.
  Term whole_stride(Term term, Term q, Term stride) {
    if (q.is_constant()) return stride;
    const logic::Summand& leading = q->summands.back();
    const Term multiple = cofactor(term, leading.monomial->factors);
    return multiple.is_constant() ? stride : direction(multiple) + scaled_constant(multiple);
  }

  static Integer scaled_constant(Term term) {
    return term->constant * direction(term)->summands[0].coefficient / term->summands[0].coefficient;
  }

  // Multiplies an assertion by whatever turns one of its monomials into one that is present.
  void scale_assertions(int max_novelty) {
    for (const Formula inequality : near_) {
      for (const logic::Summand& summand : inequality->term->summands) {
        for (const Monomial whole : nonlinear_) {
          const auto rest = without(whole, summand.monomial->factors);
          if (!rest || rest->empty() || (max_novelty == 0 && !stays_present(inequality->term, *rest))) continue;
          for (const Formula sign : signs(product_of(store_, *rest)))
            consider(inequality, sign, std::max(max_novelty, 1));
        }
      }
      budget_.spend(1 + nonlinear_.size() / 8);
    }
  }

  bool stays_present(Term term, const std::vector<Atom>& multiplier) {
    return std::ranges::all_of(term->summands, [&](const logic::Summand& summand) {
      std::vector<Atom> factors = summand.monomial->factors;
      factors.insert(factors.end(), multiplier.begin(), multiplier.end());
      return present_.contains(store_.monomial(std::move(factors)));
    });
  }

  // A divisor is a stride, however many sizes it multiplies or adds.
  void scale_by_divisors() {
    std::vector<Term> divisors;
    for (const Monomial monomial : nonlinear_) {
      for (const Atom factor : monomial->factors) {
        if (factor->kind != logic::AtomKind::Quotient && factor->kind != logic::AtomKind::Remainder) continue;
        const Term divisor = factor->args[1];
        if (!divisor.is_constant() && std::ranges::count(divisors, divisor) == 0) divisors.push_back(divisor);
      }
    }
    for (const Term divisor : divisors) {
      const std::vector<Atom>& leading = divisor->summands.back().monomial->factors;
      std::vector<Term> multiples;
      for (const Formula inequality : near_) {
        for (const Formula sign : signs(divisor)) consider(inequality, sign, 0);
        const Term q = cofactor(inequality->term, leading);
        if (q.is_constant() || std::ranges::count(multiples, q) + std::ranges::count(multiples, -q) > 0) continue;
        multiply_signs(q, divisor, kAnyNovelty);
        for (const Term other : multiples) compare(q, other, divisor);
        multiples.push_back(q);
      }
    }
  }

  // Splits on the order of two multiples of a stride, whichever way round their assertions have them.
  void compare(Term a, Term b, Term stride) {
    const bool alike = sgn(a->summands.empty() ? a->constant : a->summands.back().coefficient) ==
                       sgn(b->summands.empty() ? b->constant : b->summands.back().coefficient);
    multiply_signs(alike ? a - b : a + b, stride, kAnyNovelty);
  }

  void bound_by_signs() {
    for (const Monomial monomial : nonlinear_) {
      for (const Atom factor : monomial->factors) {
        const Term rest = product_of(store_, *without(monomial, {factor}));
        multiply_signs(rest, store_.term(factor), monomial->factors.size() == 2 ? kAnyNovelty : 0);
      }
    }
  }

  // Factors with equal values may be equal for good, as two threads' copies of one stride are.
  void equate_factors() {
    for (const Monomial monomial : nonlinear_) {
      budget_.spend(1 + nonlinear_.size() / 4);
      for (const Atom factor : monomial->factors) {
        const std::vector<Atom> rest = *without(monomial, {factor});
        for (const Monomial other : nonlinear_) {
          for (const Atom twin : other->factors) {
            if (twin->id >= factor->id || point_.linear(twin) != point_.linear(factor)) continue;
            const bool alike = twin->kind == factor->kind && !twin->args.empty() &&
                               twin->function == factor->function &&
                               (twin->kind == logic::AtomKind::Apply || twin->kind == logic::AtomKind::Choice);
            if (!alike && without(other, {twin}) != rest) continue;
            multiply_signs(store_.term(factor) - store_.term(twin), product_of(store_, rest), kAnyNovelty);
          }
        }
      }
    }
  }

  // Two assertions about multiples of one stride may combine: splits on the order of the multiples.
  void compare_cofactors() {
    std::map<int, std::pair<Atom, std::vector<Term>>> multiples;
    for (const Formula inequality : near_) {
      for (const logic::Summand& summand : inequality->term->summands) {
        if (summand.monomial->factors.size() < 2) continue;
        for (const Atom factor : summand.monomial->factors) {
          std::vector<Term>& known =
              multiples.try_emplace(factor->id, factor, std::vector<Term>()).first->second.second;
          const Term q = cofactor(inequality->term, {factor});
          if (std::ranges::count(known, q) == 0 && std::ranges::count(known, -q) == 0) known.push_back(q);
        }
      }
    }
    // A remainder below 8 * S makes 8 a multiple worth comparing with.
    for (const Formula inequality : near_) {
      for (const auto& [monomial, coefficient] : inequality->term->summands) {
        const auto stride = multiples.find(monomial->factors[0]->id);
        if (degree(inequality->term) > 1 || stride == multiples.end() || abs(coefficient) < 2) continue;
        const Term radix = store_.constant(abs(coefficient));
        if (std::ranges::count(stride->second.second, radix) == 0) stride->second.second.push_back(radix);
      }
    }
    for (const auto& [id, entry] : multiples) {
      const auto& [stride, known] = entry;
      for (size_t i = 0; i < known.size(); ++i) {
        for (size_t j = 0; j < i; ++j) compare(known[i], known[j], store_.term(stride));
      }
    }
  }

  void multiply_assertions() {
    for (size_t i = 0; i < near_.size(); ++i) {
      budget_.spend(1 + i / 8);
      for (size_t j = 0; j <= i; ++j) {
        const std::vector<logic::Summand>& others = near_[j]->term->summands;
        if (std::ranges::all_of(others, [&](const logic::Summand& other) {
              return stays_present(near_[i]->term, other.monomial->factors);
            })) {
          consider(near_[i], near_[j], 0);
        }
      }
    }
  }

  // Pins a product down at this very point. It ends only if a factor has few values, so it comes last.
  void touch_the_point() {
    for (const Monomial monomial : nonlinear_) {
      const Atom smallest = *std::ranges::min_element(monomial->factors, {},
                                                      [&](Atom factor) { return Integer(abs(point_.linear(factor))); });
      const Term a = store_.term(smallest);
      const Term b = product_of(store_, *without(monomial, {smallest}));
      const Term from_a = a - point_.linear(a);
      const size_t before = lemmas_.size();
      for (const Formula p : signs(from_a)) {
        const int sign = sgn(point_.linear(b)) < 0 ? -1 : 1;
        consider(p, nonnegative(b * sign), kAnyNovelty);
      }
      if (lemmas_.size() == before) multiply_signs(from_a, b - point_.linear(b), kAnyNovelty);
    }
  }

  Valuation& point_;
  Budget& budget_;
  logic::Store& store_;
  std::vector<Formula> near_, limits_;
  std::vector<Monomial> nonlinear_;
  std::unordered_set<Monomial> present_;
  size_t max_degree_ = 2;
  std::set<std::pair<int, int>> settled_;
  std::vector<FactorPair> lemmas_;
};

}  // namespace

std::vector<logic::Step> quotient_lemmas(const std::vector<Atom>& atoms) {
  const auto is_division = [](Atom atom) {
    return (atom->kind == logic::AtomKind::Quotient || atom->kind == logic::AtomKind::Remainder) &&
           atom->args[1]->summands.size() == 1 && atom->args[1]->constant == 0;
  };
  std::vector<logic::Step> steps;
  for (const Atom coarse : atoms) {
    if (!is_division(coarse)) continue;
    const auto& [whole, whole_coefficient] = coarse->args[1]->summands[0];
    for (const Atom fine : atoms) {
      if (fine->kind != logic::AtomKind::Quotient || fine->args[0] != coarse->args[0] ||
          fine->args[1] == coarse->args[1])
        continue;
      const Term x = fine->args[1];
      if (!x.is_constant() && !is_division(fine)) continue;
      const Integer& coefficient = x.is_constant() ? x->constant : x->summands[0].coefficient;
      auto rest = x.is_constant() ? whole->factors : without(whole, x->summands[0].monomial->factors);
      if (!rest || coefficient < 1 || whole_coefficient % coefficient != 0) continue;
      const Term y = product_of(*x->store, std::move(*rest), whole_coefficient / coefficient);
      steps.push_back({.rule = logic::Rule::NestedQuotient, .terms = {coarse->args[0], x, y}});
    }
  }
  return steps;
}

std::vector<FactorPair> product_lemmas(const std::vector<Assertion>& assertions, Valuation& point, Budget& budget) {
  const bool linear =
      std::ranges::all_of(assertions, [](const Assertion& each) { return degree(each.inequality->term) < 2; });
  return linear ? std::vector<FactorPair>() : ProductFinder(assertions, point, budget).find();
}

}  // namespace kv::solver
