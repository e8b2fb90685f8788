// The search for the proof of one obligation.
#pragma once

#include "prove/safety/value_premises.hpp"
#include "prove/safety/witnesses.hpp"
#include "prove/solver/problem.hpp"

namespace kv::prover {

inline constexpr int64_t kStepsForAnObligation = 2'500'000;

// Whether a short search refutes it.
bool is_evident(const checker::Model& model, const checker::Obligation& obligation, int64_t steps,
                const solver::Deadline& deadline, Paths* paths = nullptr);

class Attempt final : private solver::Instantiator {
 public:
  // Without `paths`, no writer or chain is proposed.
  Attempt(const checker::Model& model, const checker::Obligation& obligation, int64_t steps, Paths* paths = nullptr);

  void ignore_values() { ignores_values_ = true; }  // of memory, atomics and ballots
  solver::Outcome run(const solver::Deadline& deadline);
  const solver::Problem& problem() const { return problem_; }

 private:
  using Binding = std::vector<logic::Term>;

  void notice(solver::Problem& problem, logic::Atom atom) override;
  logic::Interval range(logic::Term term) override { return arithmetic().range(term); }
  bool refine(solver::Problem& problem, solver::Valuation& point, bool speculate) override;

  logic::Arithmetic& arithmetic();
  Setting setting() { return {&model_, &obligation_, &arithmetic(), paths_, &values_.observers()}; }
  bool offer_axiom(size_t index, const Binding& values, solver::Valuation& point, bool speculate);
  bool refine_contract(size_t index, solver::Valuation& point, bool speculate);
  bool refine_exit(size_t index, solver::Valuation& point, bool speculate);
  bool refine_total(size_t index, solver::Valuation& point, bool speculate);
  bool refine_witnesses(Candidate& candidate, solver::Valuation& point, bool speculate);
  bool search_for_writer(solver::Valuation& point);
  std::vector<Binding> matches(const checker::Axiom& axiom);

  const checker::Model& model_;
  const checker::Obligation& obligation_;
  Paths* paths_;
  solver::Problem problem_;
  size_t axiom_count_;
  std::optional<logic::Arithmetic> arithmetic_;
  ValuePremises values_;
  bool ignores_values_ = false;
  bool has_values_ = false;  // some atom is of a kind that those premises speak of
  std::optional<Candidate> witnesses_;
  size_t observers_used_ = 0;  // by `witnesses_`
  std::vector<logic::Formula> witnesses_assumed_;
  std::map<std::vector<int>, logic::Formula> axiom_instances_;
  std::vector<int> instances_assumed_;  // by axiom
};

}  // namespace kv::prover
