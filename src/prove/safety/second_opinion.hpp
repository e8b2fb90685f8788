// What Z3 can add when the solver gives up: which premises matter, and whether the obligation looks true.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/smt/judgement.hpp"
#include "prove/solver/problem.hpp"

namespace kv::prover {

// Z3 is asked once, and not before an answer is needed.
class SecondOpinion {
 public:
  // `gathered` are the premises of the search that gave up. The model and the obligation must outlive this.
  SecondOpinion(const checker::Model& model, const checker::Obligation& obligation,
                std::vector<solver::Assumption> gathered)
      : model_(model), obligation_(obligation), premises_(std::move(gathered)) {}

  // The solver's proof from Z3's unsat core alone, if there is one. Throws solver::OutOfTime.
  std::optional<logic::Proof> proof(int64_t steps, const solver::Deadline& deadline);

  // A sentence for the user.
  std::string text(const solver::Deadline& deadline);

 private:
  struct Part {
    size_t premise = 0;
    logic::Formula formula;
  };

  const smt::Judgement& judgement();
  void add_ground_premises();
  logic::Proof from_whole_premises(const logic::Proof& from_parts) const;

  const checker::Model& model_;
  const checker::Obligation& obligation_;
  std::vector<solver::Assumption> premises_;
  std::vector<Part> parts_;  // a core is made of these, since `goal` and `facts` are long conjunctions
  std::optional<smt::Judgement> judgement_;
};

}  // namespace kv::prover
