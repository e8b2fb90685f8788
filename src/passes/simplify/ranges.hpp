// Runs the kernel once for a symbolic thread, and rewrites each node by what is known there.
#pragma once

#include <map>
#include <memory>

#include "passes/simplify/nodes.hpp"
#include "passes/simplify/numbers.hpp"

namespace kv::simplify {

// An expression and what it stands for. An integer has the right value, but may have another type than the original.
struct Value {
  Expr expr;
  Term term;      // of a bool or float, it only tells values apart
  Formula truth;  // of a bool
  // Of a result that may have wrapped: one that cannot, and is congruent to it in the width of `expr`.
  std::shared_ptr<const Value> unwrapped;
};

class Ranges {
 public:
  Ranges(ir::Kernel& kernel, const Faults& faults);
  void run();

 private:
  // The contents of a scalar.
  struct Known {
    Term term;  // null outside its scope
    Formula truth;
    std::optional<Expr> copied;  // the leaf that it was set to
  };

  // Forgets the facts, and undoes the assignments, of its life.
  class Trial {
   public:
    explicit Trial(Ranges& owner) : owner_(owner), scope_(owner.facts_), size_(owner.overwritten_.size()) {}
    Trial(const Trial&) = delete;
    ~Trial();
    std::set<SymbolId> assigned() const;

   private:
    Ranges& owner_;
    Facts::Scope scope_;
    size_t size_;
  };

  enum class Effort { Ranges, Search };

  // launch.cpp
  void assume_launch();
  void assume_equalities(const Expr& condition);
  void assume_multiple(const Expr& remainder);

  // expressions.cpp
  Value value(const Expr& old);
  Value evaluated(const Expr& old);
  Value unknown(Expr expr);
  Value boolean(Expr expr, Formula truth);
  Value read(const Expr& old);
  Value comparison(const Expr& old);
  Value junction(const Expr& old);
  Value selection(const Expr& old);
  Value other_operation(const Expr& old);

  // integers.cpp
  Interval range(const Value& value);
  bool fits(const Value& value, Type type, Effort effort);
  std::optional<Type> signed_type(std::initializer_list<const Value*> values, Term result, Type original);
  Type common_type(std::initializer_list<const Value*> values, Type original);
  Value integer_operation(const Expr& old);
  Value checked_operation(const Expr& old, Op op, const Value& a, const Value& b, bool is_defined);
  Value wrapping_operation(const Expr& old, Op op, const Value& a, const Value& b, bool is_defined);
  std::optional<Value> plain_operation(const Expr& old, Op op, const Value& a, const Value& b, Term result,
                                       bool is_defined);
  std::optional<Value> congruent(const Value& value, Type type);
  bool assume_defined(const Expr& old, const Value& a, const Value& b);
  Value integer_conversion(const Expr& old);

  // ranges.cpp. Those that give a bool tell whether control can go on.
  bool list(const List& old, List& out);
  bool statement(const Stmt& old, List& out);
  bool branch(const Stmt& old, List& out);
  void assignment(const Stmt& old, SymbolId id, List& out);
  void instruction(const Stmt& old, List& out);
  void set(SymbolId id, Known known);
  void forget(SymbolId id, const Interval& interval = {});
  void retype_variables();

  // loops.cpp
  struct Carried;
  struct Loop;
  void loop(const Stmt& old, List& out);
  void enter_head(Loop& loop);
  std::optional<Value> enter_body(const Loop& loop);
  void rehearse(Loop& loop, const std::function<void(Carried&)>& at_end);
  void find_invariants(Loop& loop);
  bool approaches(const Loop& loop, Term difference);
  std::optional<Value> step_of(const Loop& loop, Term amount);
  std::optional<List> counted(Loop& loop);

  ir::Kernel& kernel_;
  const Faults& faults_;
  Facts facts_;
  std::vector<Known> known_;
  std::vector<std::pair<SymbolId, Known>> overwritten_;
  std::map<std::pair<Op, size_t>, Term> coordinates_;
  std::set<SymbolId> fixed_types_;   // variables and counters that must keep theirs
  std::map<SymbolId, Type> widest_;  // of the values that an integer variable is set to
  bool has_whole_warps_ = false, is_rehearsal_ = false;
};

}  // namespace kv::simplify
