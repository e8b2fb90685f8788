// Z3, for the non-linear and quantified questions: launches that meet a contract, or that may show a fault.
#pragma once

#include <memory>

#include "checker/logic/arithmetic.hpp"
#include "prove/smt/judgement.hpp"

namespace kv::smt {

// Only the low bits of `&` and `^` are computed. A model that leans on the others fails its replay.
class Z3Query {
 public:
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
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kv::smt
