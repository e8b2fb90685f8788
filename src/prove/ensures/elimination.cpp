#include "prove/ensures/elimination.hpp"

#include <algorithm>

namespace kv::ensures_prover {
namespace {

constexpr size_t kMostRows = 512;

// A sum of multiples of the facts and of minus the total, which comes last.
struct Row {
  LinearForm form, multiples;

  void add(const Row& other, const mpq_class& times) {
    add_multiple(form, other.form, times);
    add_multiple(multiples, other.multiples, times);
  }
};

mpq_class coefficient_of(const LinearForm& form, int unknown) { return form.contains(unknown) ? form.at(unknown) : 0; }

std::vector<Row> eliminated(const std::vector<Row>& rows, int unknown) {
  std::vector<Row> result;
  for (const Row& row : rows) {
    const mpq_class own = coefficient_of(row.form, unknown);
    if (own == 0) result.push_back(row);
    for (size_t i = 0; own > 0 && i < rows.size() && result.size() < kMostRows; ++i) {
      const mpq_class other = coefficient_of(rows[i].form, unknown);
      if (other < 0) result.emplace_back(row).add(rows[i], own / -other);
    }
  }
  return result;
}

}  // namespace

void add_multiple(LinearForm& form, const LinearForm& other, const mpq_class& times) {
  for (const auto& [unknown, coefficient] : other) {
    if ((form[unknown] += coefficient * times) == 0) form.erase(unknown);
  }
}

std::optional<std::vector<mpq_class>> multiples_below(const LinearForm& total, const std::vector<LinearForm>& facts) {
  const auto last = static_cast<int>(facts.size());
  std::vector<Row> rows(facts.size() + 1);
  for (int i = 0; i <= last; ++i)
    rows[i].add({i < last ? facts[i] : total, {{i, i < last ? 1 : -1}}}, i < last ? 1 : -1);
  const auto has_unknown = [](const Row& row) { return row.form.size() > row.form.count(kConstantTerm); };
  for (auto row = rows.begin(); (row = std::ranges::find_if(rows, has_unknown)) != rows.end();)
    rows = eliminated(rows, row->form.rbegin()->first);

  // Facts that contradict each other make up for any constant.
  const auto constant = [](const Row& row) { return coefficient_of(row.form, kConstantTerm); };
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.multiples.size(); });
  const auto absurd =
      std::ranges::find_if(rows, [&](const Row& row) { return !row.multiples.contains(last) && constant(row) < 0; });
  const auto found = std::ranges::find_if(rows, [&](const Row& row) {
    return row.multiples.contains(last) && (constant(row) <= 0 || absurd != rows.end());
  });
  if (found == rows.end()) return std::nullopt;
  if (constant(*found) > 0) found->add(*absurd, constant(*found) / -constant(*absurd));
  std::vector<mpq_class> multiples(facts.size());
  for (int i = 0; i < last; ++i) multiples[i] = coefficient_of(found->multiples, i) / found->multiples.at(last);
  return multiples;
}

}  // namespace kv::ensures_prover
