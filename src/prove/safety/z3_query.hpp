// Z3, for the non-linear and quantified questions: launches that meet a contract, or that may show a fault.
#pragma once

#include <memory>

#include "checker/logic/arithmetic.hpp"

namespace kv::prover {

class Z3Query {
 public:
  enum class Answer { Satisfiable, Unsatisfiable, Unknown };

  // `ranges` gives the declared range of each function.
  explicit Z3Query(const logic::Arithmetic& ranges);
  ~Z3Query();
  Z3Query(const Z3Query&) = delete;
  Z3Query& operator=(const Z3Query&) = delete;

  void assume(logic::Formula formula, const std::vector<logic::Term>& for_all = {});

  // Under a resource limit, with `extra` assumed for this call only.
  Answer check(logic::Formula extra);

  // In the model of the last satisfiable check.
  Integer value(logic::Term term);

 private:
  struct Translation;
  std::unique_ptr<Translation> translation_;
};

}  // namespace kv::prover
