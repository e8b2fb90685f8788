// A step of a proof.
#pragma once

#include "checker/logic/terms.hpp"

namespace kv::logic {

enum class Rule {
  // Arithmetic: rules.hpp.
  Part,
  Whole,
  Farkas,
  Product,
  Definition,
  Congruence,
  NestedQuotient,
  XorMatch,
  XorHigh,
  Resolve,
  // Premises: checker/safety/premises.hpp.
  Goal,
  Facts,
  Axiom,
  Range,
  Unordered,
  Unwritten,
  UnwrittenSeries,
  Unfinished,
  Untimely,
  Reached,
  Met,
  Repeated,
  Content,
  Written,
  Overwritten,
  Ticket,
  Tickets,
  Turns,
  Ballot,
  Rank,
  Masked,
  Crossing,
  // Sums of real numbers: checker/ensures/goal.hpp.
  Drop,
  Restate,
  Split,
  Residues,
  Reindex,
  Replace,
  Sum,
  Previous,
  Telescope,
  Load,
  Equal,
  Alike,
  Merge,
  Summary,
  Recall,
  Same,
  Differences,
  Exponents,
  Reciprocal,
  AtMost,
  Extreme,
  Positive,
  Finite,
  Defined,
  Count,
  Cancel,
  Cases,
  Margin,
  Squeeze,
  Logarithm,
  Close,
};

// clang-format off
inline constexpr auto kRuleNames = std::to_array<std::string_view>({
    "part", "whole", "farkas", "product", "definition", "congruence", "nested_quotient", "xor_match", "xor_high",
    "resolve", "goal", "facts", "axiom", "range", "unordered", "unwritten", "unwritten_series", "unfinished",
    "untimely",
    "reached", "met", "repeated", "content", "written", "overwritten", "ticket", "tickets", "turns", "ballot", "rank",
    "masked", "crossing", "drop", "restate", "split", "residues", "reindex", "replace", "sum", "previous", "telescope",
    "load", "equal", "alike", "merge", "summary", "recall", "same", "differences", "exponents", "reciprocal", "at_most",
    "extreme", "positive", "finite", "defined", "count", "cancel", "cases", "margin", "squeeze", "logarithm",
    "close"});
// clang-format on
static_assert(kRuleNames.size() == static_cast<size_t>(Rule::Close) + 1);
inline std::string_view name(Rule rule) { return kRuleNames.at(static_cast<size_t>(rule)); }

struct BadStep : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Step {
  Rule rule = Rule::Goal;
  std::vector<Formula> formulas;
  std::vector<Integer> numbers;
  std::vector<Term> terms;

  // Operand `position` of `numbers`, as an index below `limit`. Both throw BadStep.
  size_t index(size_t position, size_t limit) const;
  void expect(size_t formula_count, size_t number_count, size_t term_count) const;
};
using Proof = std::vector<Step>;

}  // namespace kv::logic
