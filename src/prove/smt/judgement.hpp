// Z3's word on whether some formulas can hold together. It proves nothing.
#pragma once

#include "checker/logic/terms.hpp"

namespace kv::smt {

enum class Answer { Satisfiable, Unsatisfiable, Unknown };

struct Judgement {
  Answer answer = Answer::Unknown;
  std::vector<size_t> core;  // if unsatisfiable: the positions of formulas that are so by themselves, in order
};

// Under a resource limit. Unknown also if the model gives a large `&` or `^` a wrong value.
Judgement judge(const std::vector<logic::Formula>& formulas);

}  // namespace kv::smt
