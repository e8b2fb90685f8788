// Clause learning over linear integer arithmetic, with each monomial as a variable. Every clause remembers the rule
// that gave it, so a refutation is a proof as it stands.
#pragma once

#include "checker/logic/rules.hpp"
#include "prove/solver/simplex.hpp"

namespace kv::solver {

// How far an inequality is from the obligation. Lemmas are drawn only from near ones, or they would never end.
enum class Origin { Premise, Unfolding, Factor, Product, Split };

struct Assertion {
  logic::Formula inequality;
  Origin origin;
};

class Refuter {
 public:
  explicit Refuter(Budget& budget, Splits splits = Splits::RowsAndDigits) : budget_(budget), simplex_(budget, splits) {}

  // Literal i of the clause gets origins[i], or the last of them.
  void add(logic::Step step, const logic::Clause& clause, std::initializer_list<Origin> origins);

  // True if the clauses contradict each other. Otherwise there is a point that meets them, which is integral unless
  // `max_splits` ran out. Throws OutOfSteps.
  bool refute(int max_splits);

  logic::Proof proof() const;
  std::vector<Assertion> assertions() const;
  const Simplex& point() const { return simplex_; }
  bool is_integral() const { return integral_; }

 private:
  using Literal = int;  // twice the variable, plus 1 if negated
  enum class Source { Given, Part, Whole, Farkas, Resolve };
  struct Clause {
    Source source;
    std::vector<Literal> literals;
    int step = -1;
    std::vector<Wide> weights;
    std::vector<int> cited;
  };
  struct Variable {
    logic::Formula formula;
    Origin origin;
    int form = -1;  // for an inequality, which says form >= least
    Wide least = 0;
    std::vector<Literal> parts;

    int8_t value = 0;
    int level = 0, reason = -1;
    double activity = 0;
    int64_t estimated_at = -1;
    bool estimate = false;
  };
  struct Level {
    size_t trail, bounds;
  };

  Literal literal(logic::Formula formula, Origin origin);
  logic::Formula formula(Literal literal) const;
  int value(Literal literal) const { return variables_[literal / 2].value * (literal % 2 == 0 ? 1 : -1); }
  int store(Clause clause);
  void assign(Literal literal, int reason);
  void examine(int clause);
  void propagate();
  void learn();
  void backtrack(size_t level);
  void decide(Literal literal);
  bool holds_at_point(Literal literal);
  bool is_open(int clause) const;
  bool justify();

  Budget& budget_;
  Simplex simplex_;
  std::vector<Variable> variables_;
  std::unordered_map<int, int> by_formula_;
  std::vector<Clause> clauses_;
  std::vector<logic::Step> steps_;
  std::vector<std::vector<int>> occurrences_;  // by literal
  std::vector<int> demands_;                   // the clauses that a decision may have to satisfy
  std::vector<Literal> trail_;
  std::vector<Level> levels_;
  size_t propagated_ = 0;
  int conflict_ = -1;
  int empty_clause_ = -1;
  double bump_ = 1;
  bool integral_ = false;
};

}  // namespace kv::solver
