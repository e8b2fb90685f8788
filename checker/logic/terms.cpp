#include "checker/logic/terms.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace kv::logic {
namespace {

constexpr size_t kMaxSummands = 2048;
constexpr size_t kMaxDegree = 16;
constexpr size_t kMaxLimbs = 1024 / GMP_NUMB_BITS;
constexpr int kMaxDepth = 3000;

void mix(size_t& hash, size_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL + (hash >> 29); }

void mix(size_t& hash, const Integer& value) {
  if (mpz_size(value.get_mpz_t()) > kMaxLimbs) throw TooLarge("a number has more than 1024 bits");
  for (size_t i = 0; i < mpz_size(value.get_mpz_t()); ++i) {
    mix(hash, mpz_getlimbn(value.get_mpz_t(), static_cast<mp_size_t>(i)));
  }
  mix(hash, static_cast<size_t>(sgn(value)));
}

void include(Node& parent, const Node& child) {
  mix(parent.hash, static_cast<size_t>(child.id) + 1);
  parent.depth = std::max(parent.depth, child.depth + 1);
}

void include(Node& parent, Formula child) {
  include(parent, *child.operator->());
  mix(parent.hash, child.negated() ? 1U : 2U);
}

bool same(const AtomNode& a, const AtomNode& b) {
  return a.kind == b.kind && a.function == b.function && a.condition == b.condition && a.args == b.args;
}
bool same(const MonomialNode& a, const MonomialNode& b) { return a.factors == b.factors; }
bool same(const TermNode& a, const TermNode& b) { return a.constant == b.constant && a.summands == b.summands; }
bool same(const FormulaNode& a, const FormulaNode& b) { return a.term == b.term && a.parts == b.parts; }

template <class Kind>
class Pool {
 public:
  const Kind* intern(Store& store, Kind node) {
    if (const auto found = index_.find(&node); found != index_.end()) return *found;
    if (node.depth > kMaxDepth) throw TooLarge("a term is nested too deeply");
    constexpr size_t kNodeCost = 8;
    store.spend(kNodeCost);
    node.store = &store;
    node.id = static_cast<int>(nodes_.size());
    return *index_.insert(&nodes_.emplace_back(std::move(node))).first;
  }

 private:
  struct ByContent {
    size_t operator()(const Kind* node) const { return node->hash; }
    bool operator()(const Kind* a, const Kind* b) const { return a->hash == b->hash && same(*a, *b); }
  };
  std::deque<Kind> nodes_;
  std::unordered_set<const Kind*, ByContent, ByContent> index_;
};

Term add_scaled(Term left, Term right, int sign) {
  std::vector<Summand> summands;
  summands.reserve(left->summands.size() + right->summands.size());
  summands.insert(summands.end(), left->summands.begin(), left->summands.end());
  for (const auto& [monomial, coefficient] : right->summands) summands.push_back({monomial, coefficient * sign});
  return left->store->sum(left->constant + right->constant * sign, std::move(summands));
}

}  // namespace

struct Store::Pools {
  Pool<AtomNode> atoms;
  Pool<MonomialNode> monomials;
  Pool<TermNode> terms;
  Pool<FormulaNode> formulas;
};

Store::Store(size_t max_work) : pools_(std::make_unique<Pools>()), work_left_(max_work) {
  true_ = {pools_->formulas.intern(*this, {}), false};
}
Store::~Store() = default;

void Store::spend(size_t work) {
  if (work > work_left_) throw TooLarge("the terms take too many steps to build");
  work_left_ -= work;
}

Atom Term::as_atom() const {
  if (node_->constant != 0 || node_->summands.size() != 1) return nullptr;
  const auto& [monomial, coefficient] = node_->summands[0];
  return coefficient == 1 && monomial->factors.size() == 1 ? monomial->factors[0] : nullptr;
}

Term Formula::nonnegative_term() const { return negated_ ? -node_->term - 1 : node_->term; }

Monomial Store::monomial(std::vector<Atom> factors) {
  if (factors.size() > kMaxDegree) throw TooLarge("a polynomial has a degree above 16");
  std::ranges::sort(factors, {}, &AtomNode::id);
  MonomialNode node;
  for (const Atom factor : factors) include(node, *factor);
  node.factors = std::move(factors);
  return pools_->monomials.intern(*this, std::move(node));
}

Term Store::sum(Integer constant, std::vector<Summand> summands) {
  spend(summands.size() + 1);
  std::ranges::sort(summands, {}, [](const Summand& summand) { return summand.monomial->id; });
  size_t kept = 0;
  for (Summand& summand : summands) {
    if (kept > 0 && summands[kept - 1].monomial == summand.monomial) {
      summands[kept - 1].coefficient += summand.coefficient;
    } else {
      std::swap(summands[kept++], summand);
    }
  }
  summands.resize(kept);
  std::erase_if(summands, [](const Summand& summand) { return summand.coefficient == 0; });
  if (summands.size() > kMaxSummands) throw TooLarge("a polynomial has more than 2048 summands");

  TermNode node;
  mix(node.hash, constant);
  for (const auto& [monomial, coefficient] : summands) {
    include(node, *monomial);
    mix(node.hash, coefficient);
  }
  node.constant = std::move(constant);
  node.summands = std::move(summands);
  return Term(pools_->terms.intern(*this, std::move(node)));
}

Term Store::atom_term(AtomNode node) {
  spend(node.args.size());
  node.hash = node.function.hash() + static_cast<size_t>(node.kind);
  if (node.kind == AtomKind::Choice) include(node, node.condition);
  for (const Term arg : node.args) include(node, *arg.operator->());
  return term(pools_->atoms.intern(*this, std::move(node)));
}

Term Store::apply(const Function& function, std::vector<Term> args) {
  return atom_term({{}, AtomKind::Apply, function, {}, std::move(args)});
}

Term Store::choice(Formula condition, Term then, Term otherwise) {
  if (condition.negated()) return choice(!condition, otherwise, then);
  if (condition.is_true() || then == otherwise) return then;
  return atom_term({{}, AtomKind::Choice, {}, condition, {then, otherwise}});
}

// A constant mask picks runs of bits, and each run is a quotient's remainder.
Term Store::masked(Term value, const Integer& mask) {
  if (mask < 0) return value - masked(value, ~mask);
  Term result = constant(0);
  constexpr mp_bitcnt_t kNone = ~mp_bitcnt_t{0};
  for (mp_bitcnt_t low = mpz_scan1(mask.get_mpz_t(), 0); low != kNone;) {
    const mp_bitcnt_t high = mpz_scan0(mask.get_mpz_t(), low);
    const Term weight = constant(Integer(1) << low);
    result = result + weight * remainder(quotient(value, weight), constant(Integer(1) << (high - low)));
    low = mpz_scan1(mask.get_mpz_t(), high);
  }
  return result;
}

Term Store::operation(AtomKind kind, Term left, Term right) {
  const bool division = kind == AtomKind::Quotient || kind == AtomKind::Remainder;
  if (!division && left.is_constant()) std::swap(left, right);
  if (right.is_constant()) {
    const Integer& b = right->constant;
    if (division && (b == 1 || (b > 1 && left.is_constant()))) {
      const Term whole = b == 1 ? left : constant(floor_divide(left->constant, b));
      return kind == AtomKind::Quotient ? whole : left - whole * right;
    }
    if (division && b > 1) {
      // a = b * whole + rest gives a div b = whole + rest div b, and a mod b = rest mod b.
      std::vector<Summand> multiples;
      for (const auto& [monomial, coefficient] : left->summands) {
        if (coefficient % b == 0) multiples.push_back({monomial, coefficient / b});
      }
      const Term whole = sum(floor_divide(left->constant, b), std::move(multiples));
      if (whole != constant(0)) {
        const Term of_rest = operation(kind, left - whole * b, right);
        return kind == AtomKind::Quotient ? whole + of_rest : of_rest;
      }
    }
    if (kind == AtomKind::BitAnd) return masked(left, b);
    if (kind == AtomKind::BitXor && left.is_constant()) return constant(left->constant ^ b);
    if (kind == AtomKind::BitXor && b == 0) return left;
  }
  return atom_term({{}, kind, {}, {}, {left, right}});
}

// Over the integers, g * p + c >= 0 is p + floor(c / g) >= 0, and not (p >= 0) is -p - 1 >= 0.
Formula Store::nonnegative(Term term) {
  if (term.is_constant()) return truth(term->constant >= 0);
  Integer divisor = 0;
  for (const Summand& summand : term->summands) divisor = gcd(divisor, summand.coefficient);
  const bool flipped = term->summands[0].coefficient < 0;
  if (divisor != 1 || flipped) {
    const Integer rounded = floor_divide(term->constant, divisor);
    if (flipped) divisor = -divisor;
    std::vector<Summand> summands = term->summands;
    for (Summand& summand : summands) summand.coefficient /= divisor;
    term = sum(flipped ? Integer(-rounded - 1) : rounded, std::move(summands));
  }
  FormulaNode node;
  node.term = term;
  include(node, *term.operator->());
  return {pools_->formulas.intern(*this, std::move(node)), flipped};
}

Formula Store::all(const std::vector<Formula>& parts) {
  FormulaNode node;
  std::vector<Formula>& flat = node.parts;
  for (const Formula part : parts) {
    if (part.is_conjunction()) {
      flat.insert(flat.end(), part->parts.begin(), part->parts.end());
    } else {
      flat.push_back(part);
    }
  }
  spend(flat.size() / 4 + 1);
  std::sort(flat.begin(), flat.end());
  flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
  const auto present = [&](Formula part) { return std::binary_search(flat.begin(), flat.end(), part); };
  for (const Formula part : flat) {
    if (part.negated() && (part.is_inequality() ? present(!part) : std::ranges::all_of(part->parts, present))) {
      return truth(false);
    }
    include(node, part);
  }
  if (flat.size() == 1) return flat[0];
  return {pools_->formulas.intern(*this, std::move(node)), false};
}

Formula Store::any(std::vector<Formula> parts) {
  for (Formula& part : parts) part = !part;
  return !all(parts);
}

Term operator+(Term left, Term right) { return add_scaled(left, right, 1); }
Term operator-(Term left, Term right) { return add_scaled(left, right, -1); }

Term operator+(Term left, const Integer& right) {
  return right == 0 ? left : left->store->sum(left->constant + right, left->summands);
}

Term operator*(Term left, const Integer& right) {
  if (right == 1) return left;
  std::vector<Summand> summands = left->summands;
  for (Summand& summand : summands) summand.coefficient *= right;
  return left->store->sum(left->constant * right, std::move(summands));
}

Term operator*(Term left, Term right) {
  if (right.is_constant()) return left * right->constant;
  if (left.is_constant()) return right * left->constant;
  if (left->summands.size() * right->summands.size() > kMaxSummands) throw TooLarge("a product is too long");
  Store& store = *left->store;
  std::vector<Summand> summands;
  for (const Summand& a : left->summands) {
    summands.push_back({a.monomial, a.coefficient * right->constant});
    for (const Summand& b : right->summands) {
      std::vector<Atom> factors = a.monomial->factors;
      factors.insert(factors.end(), b.monomial->factors.begin(), b.monomial->factors.end());
      summands.push_back({store.monomial(std::move(factors)), a.coefficient * b.coefficient});
    }
  }
  for (const Summand& b : right->summands) summands.push_back({b.monomial, b.coefficient * left->constant});
  return store.sum(left->constant * right->constant, std::move(summands));
}

size_t degree(Term term) {
  size_t highest = 0;
  for (const Summand& summand : term->summands) highest = std::max(highest, summand.monomial->factors.size());
  return highest;
}

Integer floor_divide(const Integer& a, const Integer& b) {
  Integer result;
  mpz_fdiv_q(result.get_mpz_t(), a.get_mpz_t(), b.get_mpz_t());
  return result;
}

}  // namespace kv::logic
