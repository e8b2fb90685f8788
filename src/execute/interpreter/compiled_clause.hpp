// A `requires` with a `forall`, evaluated many rounds at a time in checked 64-bit integers. Where those overflow or
// anything is undefined, Specification decides, so the answer and the fault are always the exact ones.
#pragma once

#include "execute/interpreter/arithmetic.hpp"
#include "execute/interpreter/contract.hpp"
#include "execute/interpreter/specification.hpp"

namespace kv::interpreter {

class CompiledClause {
 public:
  // Whether it has a `forall`, and reads only dense buffers: a lazy one would see reads ahead of their turn.
  static bool suits(const ir::Kernel& kernel, const Launch& launch, const ir::Expr& condition);

  // `geometry` has the buffers that the condition reads.
  CompiledClause(const ir::Kernel& kernel, const Launch& launch, const Geometry& geometry, Specification::Scope& scope,
                 const ir::Expr& condition);

  // Throws as Specification::evaluate() does.
  bool holds() { return holds(root_); }

  // If it does not hold: the variables of the first round that fails, outermost first.
  const NamedValues& failing_round() const { return failing_round_; }

 private:
  static constexpr int kBatch = 512;

  struct Term {
    enum class Kind : uint8_t { Constant, Variable, Element, Compute, Choice, Forall, Inexact };
    Kind kind = Kind::Inexact;
    const ir::Expr* source = nullptr;
    std::vector<Term> args;
    Operation operation;
    bool is_quantified = false;  // it is a `forall`, or holds one
    std::vector<Bits> results = std::vector<Bits>(kBatch);
    std::array<Lanes, 2> ways;       // of a Choice: the rounds in which its condition is false, and true
    std::optional<ir::Expr> pinned;  // `source` inside a `forall` of one round for each variable in scope
  };

  Term compile(const ir::Expr& expr);
  Term compile_leaf(const ir::Expr& expr);
  Term compile_operation(const ir::Expr& expr);

  bool holds(Term& term);
  bool holds_for_all(Term& forall);
  bool batch_holds(Term& forall, int64_t first, size_t count);
  bool holds_exactly(Term& term);
  std::optional<int64_t> single_value(Term& term);

  Column evaluate(Term& term, std::span<const Lane> rounds);
  Column compute(Term& term, std::span<const Lane> rounds);
  Column choose(Term& term, std::span<const Lane> rounds);
  Column read_element(Term& term, std::span<const Lane> rounds);

  const ir::Kernel& kernel_;
  const Launch& launch_;
  const Geometry& geometry_;
  Specification::Scope& scope_;
  Specification exact_;
  Lanes all_rounds_;
  Term root_;
  std::vector<std::pair<ir::SymbolId, Column>> variables_;  // those in scope, outermost first
  bool inexact_ = false;                                    // the values since it was cleared mean nothing
  NamedValues failing_round_;
};

}  // namespace kv::interpreter
