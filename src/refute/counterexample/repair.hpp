// Changes a trial as little as it can to meet the contract. These are heuristics: only a run confirms the result.
#pragma once

#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

class Repairer {
 public:
  Repairer(const ir::Kernel& kernel, const Features& features);

  // Meets the clauses that read no buffer, without changing the argument `pinned`.
  bool fit_arguments(Trial& trial, ir::SymbolId pinned = -1);

  // Meets the other clauses, within about `max_steps`.
  bool fit_contents(Trial& trial, int64_t max_steps);

  int64_t take_steps() { return std::exchange(steps_, 0); }

 private:
  // How far the clauses on contents get before one fails.
  struct Progress {
    int clause = 0;  // past the last one if none fails
    int64_t reads = 0;
    std::vector<std::pair<ir::SymbolId, int64_t>> last_cells;  // newest first

    bool beats(const Progress& other) const { return std::tie(clause, reads) > std::tie(other.clause, other.reads); }
  };

  size_t first_failure(const Trial& trial);
  bool fit_one_by_one(Trial& trial, ir::SymbolId pinned);
  bool fit_in_pairs(Trial& trial, ir::SymbolId pinned);
  std::vector<Bits> replacements(const Trial& trial, const ir::Expr& condition, ir::SymbolId id) const;
  Progress probe(const Trial& trial, int64_t max_steps);
  bool advance(Trial& trial, Progress& progress, int64_t end);

  const ir::Kernel& kernel_;
  const Features& features_;
  std::vector<ir::Expr> conditions_;  // the conjuncts of the clauses on arguments, and that extents are not negative
  int64_t steps_ = 0;
};

}  // namespace kv::counterexample
