// The one translation of terms and formulas to SMT, for questions to Z3 and for SMT-LIB text alike.
#pragma once

#include <z3++.h>

#include <functional>
#include <map>
#include <unordered_map>

#include "checker/logic/terms.hpp"

namespace kv::smt {

// SMT's integers have no `&` and `^`.
enum class Bits {
  Opaque,  // they are functions of which nothing is known
  Low,     // they are exact for thread and lane numbers, and wrong for large operands
};

class Translation {
 public:
  using Namer = std::function<std::string(const logic::Function&)>;

  explicit Translation(
      Bits bits, Namer namer = [](const logic::Function& function) { return name(function); })
      : bits_(bits), namer_(std::move(namer)) {}

  z3::context& context() { return context_; }
  z3::expr operator()(logic::Term term);
  z3::expr operator()(logic::Formula formula);
  z3::expr operator()(logic::Atom atom);

  // That an opaque `&` or `^` has its true value wherever its operands are small.
  z3::expr exact_if_small(logic::Atom atom);

  // A solver that stops after a counted amount of work, so that its answers repeat.
  z3::solver limited_solver();
  Integer value(const z3::model& model, logic::Term term);

 private:
  z3::expr summands(logic::Term term, int sign);
  z3::expr operation(logic::Atom atom, const z3::expr_vector& args);
  z3::expr application(const std::string& function, const z3::expr_vector& args);
  z3::expr low_bits(logic::AtomKind kind, const z3::expr& a, const z3::expr& b);

  Bits bits_;
  Namer namer_;
  z3::context context_;
  std::unordered_map<const logic::Node*, z3::expr> known_;
  std::map<std::string, unsigned> arities_;
};

inline bool is_bitwise(logic::Atom atom) {
  return atom->kind == logic::AtomKind::BitAnd || atom->kind == logic::AtomKind::BitXor;
}

}  // namespace kv::smt
