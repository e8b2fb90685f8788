#include "prove/solver/simplex.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace kv::solver {

int Simplex::column_for(logic::Monomial monomial) {
  const auto [entry, is_new] = by_monomial_.try_emplace(monomial, static_cast<int>(variables_.size()));
  if (is_new) {
    variables_.push_back(
        {.term = monomial->store->sum(0, {{monomial, 1}}), .column = static_cast<int>(columns_.size())});
    columns_.push_back(entry->second);
    for (Row& row : rows_) row.entries.emplace_back();
  }
  return entry->second;
}

int Simplex::variable(logic::Term form) {
  if (form->summands.size() == 1) return column_for(form->summands[0].monomial);
  if (const auto found = by_form_.find(form.id()); found != by_form_.end()) return found->second;
  Combination definition;
  for (const auto& [monomial, coefficient] : form->summands) {
    definition.emplace_back(column_for(monomial), Wide(coefficient));
  }
  variables_.push_back({form, std::move(definition)});
  return by_form_[form.id()] = static_cast<int>(variables_.size()) - 1;
}

// Adds weight / row.denominator times the other row's basic variable.
void Simplex::add_multiple(Row& row, Wide weight, const Row& other) {
  Wide scale = 1;
  if (other.denominator != 1) {
    const Wide common = common_divisor(weight, other.denominator);
    scale = other.denominator / common;
    weight = weight / common;
    row.denominator = row.denominator * scale;
  }
  for (size_t j = 0; j < row.entries.size(); ++j) {
    Wide& entry = row.entries[j];
    if (scale != 1 && !entry.is_zero()) entry = entry * scale;
    if (!other.entries[j].is_zero()) entry = entry + weight * other.entries[j];
  }
}

void Simplex::tidy(Row& row) const {
  Wide common = row.denominator;
  for (size_t j = 0; j < row.entries.size() && common != 1; ++j) {
    if (!row.entries[j].is_zero()) common = common_divisor(common, row.entries[j]);
  }
  if (common != 1) row.denominator = row.denominator / common;
  row.numerator = 0;
  for (size_t j = 0; j < row.entries.size(); ++j) {
    if (row.entries[j].is_zero()) continue;
    if (common != 1) row.entries[j] = row.entries[j] / common;
    if (row.entries[j].is_big()) budget_.spend(4);
    row.numerator = row.numerator + row.entries[j] * variables_[columns_[j]].value;
  }
}

void Simplex::add_row(int variable) {
  Row row = {.basic = variable, .entries = std::vector<Wide>(columns_.size())};
  for (const auto& [part, coefficient] : variables_[variable].definition) {
    const Wide weight = coefficient * row.denominator;
    if (variables_[part].column >= 0) {
      row.entries[variables_[part].column] = row.entries[variables_[part].column] + weight;
    } else {
      add_multiple(row, weight, rows_[variables_[part].row]);
    }
  }
  budget_.spend(1 + columns_.size() / 32);
  tidy(row);
  variables_[variable].row = static_cast<int>(rows_.size());
  rows_.push_back(std::move(row));
}

void Simplex::drop_row(size_t index) {
  std::swap(rows_[index], rows_.back());
  variables_[rows_[index].basic].row = static_cast<int>(index);
  variables_[rows_.back().basic].row = -1;
  rows_.pop_back();
}

void Simplex::move_column(int column, const Wide& value) {
  Wide& current = variables_[columns_[column]].value;
  const Wide change = value - current;
  current = value;
  for (Row& row : rows_) {
    if (!row.entries[column].is_zero()) row.numerator = row.numerator + row.entries[column] * change;
  }
  ++version_;
}

bool Simplex::bound(int variable, bool upper, const Wide& value, int reason) {
  Variable& target = variables_[variable];
  const auto beyond = [&](const Wide& other) { return upper ? other > value : other < value; };
  Bound& own = target.bounds[upper ? 1 : 0];
  const Bound& opposite = target.bounds[upper ? 0 : 1];
  if (own && !beyond(own.value)) return true;
  if (opposite && beyond(opposite.value)) {
    conflict_ = {{reason, opposite.reason}, {1, 1}};
    return false;
  }
  undo_.push_back({variable, upper, own});
  own = {reason, value};
  feasible_ = false;
  if (target.column < 0 && target.row < 0) add_row(variable);
  if (target.column >= 0 && beyond(target.value)) move_column(target.column, value);
  return true;
}

void Simplex::retract(size_t mark) {
  for (; undo_.size() > mark; undo_.pop_back()) {
    variables_[undo_.back().variable].bounds[undo_.back().upper ? 1 : 0] = undo_.back().previous;
  }
}

// The leaving variable's value must be set already.
void Simplex::pivot(int row_index, int column) {
  Row& row = rows_[row_index];
  const int entering = columns_[column];
  const Wide sign = row.entries[column] > 0 ? 1 : -1;
  const Wide denominator = row.entries[column] * sign;
  for (Wide& entry : row.entries) entry = entry * -sign;
  row.entries[column] = row.denominator * sign;
  row.denominator = denominator;
  columns_[column] = row.basic;
  variables_[row.basic].column = column;
  variables_[row.basic].row = -1;
  variables_[entering].column = -1;
  variables_[entering].row = row_index;
  row.basic = entering;
  tidy(row);

  for (size_t i = rows_.size(); i-- > 0;) {
    Row& other = rows_[i];
    const Variable& basic = variables_[other.basic];
    if (other.basic == entering || other.entries[column].is_zero()) continue;
    if (!basic.definition.empty() && !basic.bounds[0] && !basic.bounds[1]) {
      drop_row(i);
      continue;
    }
    budget_.spend(1 + columns_.size() / 32);
    const Wide weight = std::exchange(other.entries[column], 0);
    add_multiple(other, weight, rows_[variables_[entering].row]);
    tidy(other);
  }
  ++version_;
}

// Prefers a column that is free to move far, and keeps the numbers small. Taking the lowest variable instead is
// Bland's rule, which cannot cycle.
int Simplex::entering_column(const Row& row, bool decrease, bool lowest_first) const {
  int best = -1;
  std::tuple<int, Wide, int> best_rank;
  for (size_t j = 0; j < row.entries.size(); ++j) {
    if (row.entries[j].is_zero()) continue;
    const Variable& candidate = variables_[columns_[j]];
    const Bound& limit = candidate.bounds[(row.entries[j] > 0) != decrease ? 1 : 0];
    if (limit && limit.value == candidate.value) continue;
    constexpr int kFar = 1 << 16;
    const int crowding = !limit ? 0 : magnitude(limit.value - candidate.value) > kFar ? 1 : 2;
    const std::tuple<int, Wide, int> rank = {lowest_first ? 0 : crowding,
                                             lowest_first ? Wide() : magnitude(row.entries[j]), columns_[j]};
    if (best < 0 || rank < best_rank) {
      best = static_cast<int>(j);
      best_rank = rank;
    }
  }
  return best;
}

void Simplex::explain(const Row& row, bool upper) {
  conflict_ = {{variables_[row.basic].bounds[upper ? 1 : 0].reason}, {row.denominator}};
  for (size_t j = 0; j < row.entries.size(); ++j) {
    if (row.entries[j].is_zero()) continue;
    conflict_.reasons.push_back(variables_[columns_[j]].bounds[(row.entries[j] > 0) != upper ? 1 : 0].reason);
    conflict_.weights.push_back(magnitude(row.entries[j]));
  }
}

bool Simplex::check() {
  for (size_t pivots = 0; !feasible_; ++pivots) {
    budget_.spend(1 + rows_.size() / 64);
    const Row* broken = nullptr;
    bool too_high = false;
    for (const Row& row : rows_) {
      if (broken != nullptr && broken->basic < row.basic) continue;
      const auto& [low, high] = variables_[row.basic].bounds;
      const bool above = high && row.numerator > high.value * row.denominator;
      if (above || (low && row.numerator < low.value * row.denominator)) {
        broken = &row;
        too_high = above;
      }
    }
    feasible_ = broken == nullptr;
    if (feasible_) break;
    const int column = entering_column(*broken, too_high, pivots > 2 * columns_.size() + 10);
    if (column < 0) {
      explain(*broken, too_high);
      return false;
    }
    Variable& leaving = variables_[broken->basic];
    leaving.value = leaving.bounds[too_high ? 1 : 0].value;
    pivot(leaving.row, column);
  }
  return true;
}

double Simplex::width(int variable) const {
  constexpr double kUnbounded = 1e12;
  const auto& [low, high] = variables_[variable].bounds;
  return low && high ? std::min(kUnbounded, static_cast<double>((high.value - low.value).real())) : kUnbounded;
}

// Columns are integers, so a row minus the integer parts of its entries is an integer too. Splitting on that sum is
// what a Gomory cut does. Where tiles make it range over few values, such as the difference of two block indices,
// a few splits settle it, while splits on a single variable would never end.
std::optional<logic::Formula> Simplex::split() const {
  const auto nearest = [](const Row& row, size_t j) {
    return (row.entries[j] + row.denominator / 2) / row.denominator;
  };
  const Row* best = nullptr;
  bool best_is_plain = false;
  double best_span = 0;
  for (const Row& row : rows_) {
    if (row.denominator == 1 || row.numerator / row.denominator * row.denominator == row.numerator) continue;
    double span = 0;
    for (size_t j = 0; j < row.entries.size(); ++j) {
      if (row.entries[j].is_zero()) continue;
      const Wide fraction = magnitude(row.entries[j] - nearest(row, j) * row.denominator);
      span += static_cast<double>(fraction.real() / row.denominator.real()) * width(columns_[j]);
    }
    const bool plain = width(row.basic) < span;
    if (plain) span = width(row.basic);
    if (best == nullptr || span < best_span) {
      best = &row;
      best_is_plain = plain;
      best_span = span;
    }
  }
  if (best == nullptr) return std::nullopt;
  constexpr double kFewValues = 64;
  if (splits_ == Splits::RowsAndDigits && best_span > kFewValues) {
    if (auto digit = split_on_digits(kFewValues)) return digit;
  }

  logic::Term sum = variables_[best->basic].term;
  Wide floor = best->numerator / best->denominator;
  for (size_t j = 0; j < best->entries.size() && !best_is_plain; ++j) {
    const Wide whole = best->entries[j].is_zero() ? Wide() : nearest(*best, j);
    if (whole.is_zero()) continue;
    sum = sum - variables_[columns_[j]].term * whole.integer();
    floor = floor - whole * variables_[columns_[j]].value;
  }
  const logic::Formula above = nonnegative(sum - (floor + 1).integer());
  return floor < 0 ? above : !above;  // towards 0 first, for small counterexamples
}

long double Simplex::estimate(int variable) const {
  const Variable& source = variables_[variable];
  if (source.column >= 0) return source.value.real();
  if (source.row >= 0) return rows_[source.row].numerator.real() / rows_[source.row].denominator.real();
  long double total = 0;
  for (const auto& [part, coefficient] : source.definition) total += coefficient.real() * estimate(part);
  return total;
}

std::optional<Integer> Simplex::value(logic::Monomial monomial) const {
  const auto found = by_monomial_.find(monomial);
  if (found == by_monomial_.end()) return std::nullopt;
  const Variable& source = variables_[found->second];
  if (source.column >= 0) return source.value.integer();
  return (rows_[source.row].numerator / rows_[source.row].denominator).integer();
}

}  // namespace kv::solver
