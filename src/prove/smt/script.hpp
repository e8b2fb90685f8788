// The obligations of an accepted proof as SMT-LIB 2.6, for any solver to confirm: `--emit smt2`.
#pragma once

#include <string>

#include "checker/program/check.hpp"

namespace kv::smt {

// Each obligation that has a proof is one `check-sat` that must answer `unsat`, after an `echo` of its name.
std::string script(const checker::Accepted& accepted);
std::string script(const program::Accepted& accepted);

}  // namespace kv::smt
