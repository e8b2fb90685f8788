// Linear inequalities over monomials, by the general simplex method of Dutertre and de Moura. A conflict comes with
// its weights, ready for rule `farkas`.
#pragma once

#include <unordered_map>

#include "checker/logic/terms.hpp"
#include "prove/solver/wide.hpp"

namespace kv::solver {

// Splits on digits tell two indices apart. Where a writer must be found, they only distract.
enum class Splits { Rows, RowsAndDigits };

class Simplex {
 public:
  struct Conflict {
    std::vector<int> reasons;
    std::vector<Wide> weights;
  };

  Simplex(Budget& budget, Splits splits) : budget_(budget), splits_(splits) {}

  // The variable that equals a sum with no constant.
  int variable(logic::Term form);

  // False if the bound contradicts the opposite one; conflict() then says how.
  bool bound(int variable, bool upper, const Wide& value, int reason);
  bool check();
  const Conflict& conflict() const { return conflict_; }

  size_t mark() const { return undo_.size(); }
  void retract(size_t mark);

  // After check(): an inequality such that both it and its negation exclude the current point, if that has fractions.
  std::optional<logic::Formula> split() const;

  long double estimate(int variable) const;
  std::optional<Integer> value(logic::Monomial monomial) const;  // rounded down
  int64_t version() const { return version_; }                   // changes whenever the point moves

 private:
  struct Bound {
    int reason = -1;  // -1 where there is no bound
    Wide value = 0;
    explicit operator bool() const { return reason >= 0; }
  };
  using Combination = std::vector<std::pair<int, Wide>>;
  // A sum with no bounds may have neither a row nor a column: it is put back when it is needed.
  struct Variable {
    logic::Term term;
    Combination definition;  // empty for a monomial
    std::array<Bound, 2> bounds;
    int row = -1, column = -1;
    Wide value = 0;  // of a column
  };
  // denominator * basic = sum of entries times columns, which now comes to `numerator`.
  struct Row {
    int basic = -1;
    Wide denominator = 1, numerator = 0;
    std::vector<Wide> entries;
  };
  struct Undo {
    int variable;
    bool upper;
    Bound previous;
  };

  struct Range {
    double low = 0, high = 0;
  };

  int column_for(logic::Monomial monomial);
  void add_row(int variable);
  void drop_row(size_t index);
  void move_column(int column, const Wide& value);
  void pivot(int row, int column);
  void tidy(Row& row) const;
  static void add_multiple(Row& row, Wide weight, const Row& other);
  int entering_column(const Row& row, bool decrease, bool lowest_first) const;
  void explain(const Row& row, bool upper);
  double width(int variable) const;

  // digits.cpp
  std::vector<Range> implied_ranges() const;
  std::optional<Integer> floor_of_fraction(const Combination& sum) const;
  // On a sum that takes fewer than `widest` values, if there is one that the point gives a fraction.
  std::optional<logic::Formula> split_on_digits(double widest) const;

  Budget& budget_;
  Splits splits_;
  std::vector<Variable> variables_;
  std::vector<Row> rows_;
  std::vector<int> columns_;
  std::unordered_map<logic::Monomial, int> by_monomial_;
  std::unordered_map<int, int> by_form_;
  std::vector<Undo> undo_;
  Conflict conflict_;
  int64_t version_ = 0;
  bool feasible_ = true;
};

}  // namespace kv::solver
