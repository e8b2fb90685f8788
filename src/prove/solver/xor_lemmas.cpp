#include "prove/solver/xor_lemmas.hpp"

#include <algorithm>

namespace kv::solver {

using logic::Term;

namespace {

constexpr size_t kOrders = 6;

std::array<Integer, 3> values_of(Term atom, size_t order, Valuation& point) {
  const std::array<Term, 3> triple = logic::xor_triple(atom, order);
  return {point.linear(triple[0]), point.linear(triple[1]), point.linear(triple[2])};
}

// The width is that of the operand's whole range where it is known, so that one lemma serves for every point.
void add_high_bits(std::vector<logic::Step>& steps, Term atom, Valuation& point,
                   const std::function<logic::Interval(Term)>& range) {
  constexpr size_t kMaxBits = 32;
  for (const size_t order : {0U, 2U}) {
    const auto [small, first, second] = values_of(atom, order, point);
    const Integer high = range(logic::xor_triple(atom, order)[0]).high;
    size_t bits = mpz_sizeinbase(high.get_mpz_t(), 2);
    if (bits >= kMaxBits) bits = mpz_sizeinbase(small.get_mpz_t(), 2);
    if (small < 0 || bits > kMaxBits || (small >> bits) != 0 || (first >> bits) == (second >> bits)) continue;
    steps.push_back({logic::Rule::XorHigh, {}, {order, bits}, {atom}});
  }
}

// Up to order, a pair has three places for the odd one out on the left, and six arrangements on the right.
void add_matches(std::vector<logic::Step>& steps, Term left, Term right, Valuation& point) {
  for (const size_t left_order : {0U, 1U, 3U}) {
    const std::array<Integer, 3> a = values_of(left, left_order, point);
    for (size_t right_order = 0; right_order < kOrders; ++right_order) {
      const std::array<Integer, 3> b = values_of(right, right_order, point);
      if (a[0] == b[0] && a[1] == b[1] && a[2] != b[2]) {
        steps.push_back({logic::Rule::XorMatch, {}, {left_order, right_order}, {left, right}});
      }
    }
  }
}

}  // namespace

std::vector<logic::Step> xor_lemmas(const std::vector<logic::Atom>& atoms, Valuation& point,
                                    const std::function<logic::Interval(Term)>& range) {
  std::vector<Term> xors;
  for (const logic::Atom atom : atoms) {
    if (atom->kind == logic::AtomKind::BitXor) xors.push_back(atom->store->term(atom));
  }
  std::vector<logic::Step> steps;
  for (size_t i = 0; i < xors.size(); ++i) {
    add_high_bits(steps, xors[i], point, range);
    for (size_t j = 0; j < i; ++j) add_matches(steps, xors[j], xors[i], point);
  }
  return steps;
}

}  // namespace kv::solver
