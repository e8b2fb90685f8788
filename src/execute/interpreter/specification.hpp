// Evaluates clauses, shapes and assertions, whose integers are exact.
#pragma once

#include <deque>
#include <span>

#include "execute/interpreter/domain.hpp"
#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

// An expression has no value.
struct Undefined {
  Property property = Property::Overflow;
  std::string message;
  ir::Span span;
  ir::SymbolId symbol = -1;
  std::vector<int64_t> cell;
};

struct StepsSpent {};

class Specification {
 public:
  // What an expression can see. Its functions may throw.
  class Scope {
   public:
    virtual ~Scope() = default;
    virtual std::span<const int64_t> extents(ir::SymbolId symbol) = 0;
    virtual Bits read(const ir::Expr& read, std::span<const int64_t> cell) = 0;  // the cell is inside the extents
    virtual int64_t position(ir::Op op, int axis) = 0;                           // ThreadIdx and its like
    virtual void iterate(int64_t steps) = 0;                                     // before each round of a `forall`
  };

  Specification(const ir::Kernel& kernel, Scope& scope, FloatDomain* floats = nullptr)
      : kernel_(kernel), scope_(scope), floats_(floats) {}

  // A bool is 0 or 1, and a float its bit pattern or its handle in the domain. Throws Undefined.
  Integer evaluate(const ir::Expr& expr);

  // Sets the variable of a `forall` whose body the caller evaluates.
  void bind(ir::SymbolId variable, const Integer& value) { bound_[variable] = value; }
  bool reads_old() const { return reads_old_; }  // for a Scope: the read stands inside `old`

 private:
  // Its newest result, with the values that the variables around it had.
  struct Fold {
    std::map<ir::SymbolId, Integer> variables;
    std::optional<Integer> result;
  };

  const Integer& value(const ir::Expr& expr, size_t depth);
  void read(const ir::Expr& expr, size_t depth);
  bool holds_for_all(const ir::Expr& expr, size_t depth);
  void fold(const ir::Expr& expr, size_t depth);
  void add_up(const ir::Expr& expr, size_t depth);
  void find_extreme(const ir::Expr& expr, size_t depth);
  void in_domain(const ir::Expr& expr, size_t depth);
  void exact(const ir::Expr& expr, const Integer& a, const Integer& b, Integer& result) const;
  void convert(const ir::Expr& expr, const Integer& a, Integer& result) const;
  void machine(const ir::Expr& expr, size_t depth);
  [[noreturn]] void undefined(const ir::Expr& expr, const Integer& a, const Integer& b) const;

  const ir::Kernel& kernel_;
  Scope& scope_;
  FloatDomain* floats_;
  std::map<const ir::Expr*, Fold> folds_;
  bool reads_old_ = false;
  std::deque<Integer> stack_;  // kept between expressions, so that a long `forall` allocates nothing
  std::vector<int64_t> indices_;
  std::map<ir::SymbolId, Integer> bound_;
  int64_t steps_ = 0;
};

int64_t saturated(const Integer& value);

// "As[0, 1]", or "A[0, 4 +: 4]"
std::string cell_text(const ir::Symbol& symbol, std::span<const int64_t> cell, int width = 1);
std::string outside_text(const ir::Symbol& symbol, std::span<const int64_t> cell, int width,
                         std::span<const int64_t> extents);

}  // namespace kv::interpreter
