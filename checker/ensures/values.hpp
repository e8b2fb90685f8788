// The model's values, read as real numbers. In the model a float is a token: a constant's bits, a choice between
// tokens, or an application. Here a token is expanded to a polynomial whose factors are applications.
#pragma once

#include "checker/logic/step.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::ensures {

using logic::Atom;
using logic::Formula;
using logic::Term;
using Rational = mpq_class;

// What a proof may know of floats.
enum class Floats {
  Real,     // they are real numbers
  Machine,  // no more than a proof of safety knows, so what it shows is true of the device
};

// A value of the kernel has no reading as a real number, so no other step would do better.
struct NotReal : logic::BadStep {
  using BadStep::BadStep;
};

// The coefficient times the product where the guard holds, and 0 elsewhere.
struct Part {
  Formula guard;
  Term product;  // 1, or a monomial of applications and of operations on integers
  Rational coefficient;
};
using Value = std::vector<Part>;  // their sum

Value operator+(Value left, const Value& right);
Value operator*(const Value& left, const Value& right);
Value operator*(Value value, const Rational& factor);
inline Value operator-(Value left, const Value& right) { return std::move(left) + right * Rational(-1); }

std::vector<Atom> factors(Term product);
Term without(Term product, Atom factor);

// A function of real numbers about which nothing else is known. Its operands are tokens of one type.
struct Call {
  logic::Function function;  // the same for all types of operands
  ir::Type operand_type = ir::Type::F32;

  bool compares(ir::Op relation) const { return function.role == logic::Role::Operation && function.op == relation; }
  bool commutes() const {
    return function.role == logic::Role::Real && (function.op == ir::Op::Min || function.op == ir::Op::Max);
  }
  bool is_reciprocal() const { return function.role == logic::Role::Real && function.op == ir::Op::Divide; }
  bool is_exponential() const;
  bool undoes(const Call& exponential) const;  // it is the logarithm of that base
  bool is_never_negative() const;
};

// Low is the side of -inf, from which a maximum starts, and High that of +inf and the minimum.
enum class Side { Low, High };
constexpr ir::Op extreme_of(Side side) { return side == Side::Low ? ir::Op::Max : ir::Op::Min; }
constexpr checker::Source::Kind fold_of(Side side) {
  return side == Side::Low ? checker::Source::Kind::Greatest : checker::Source::Kind::Least;
}
bool is_infinity(Term token, ir::Type type, Side side);

// Min or Max, for a choice between the two sides of its own comparison.
std::optional<ir::Op> extreme_chosen(Atom choice, ir::Type type);
// With calls for such choices. It comes before any substitution, which could make or spoil one.
Term settled(Term token, ir::Type type);

// A factor that reads a token as the leaves of the maxima, or the minima, that made it. Their infinity has none.
struct Measure {
  enum class Kind {
    Beyond,    // how many lie beyond a threshold, which may be any number
    Leaves,    // how many there are
    IsFinite,  // 1 if there is one, and otherwise 0
  };
  Kind kind = Kind::Beyond;
  Side side = Side::Low;
  Term token;
  ir::Type type = ir::Type::F32;

  Term of(Term other, ir::Type other_type) const;  // the factor that reads another token in this way
};

class Bitcasts;
class Infinities;

class Values {
 public:
  Values(const checker::Model& model, const Infinities& infinities, Bitcasts& bitcasts, Floats floats);

  // Every step that reads a float as a real number passes here. Throws NotReal if none may.
  void demand_reals() const;
  void admit_infinities() { are_operands_finite_ = true; }  // only for rule `defined`

  // Stops at inputs, calls, loads, sums and carried values. Throws logic::BadStep unless the term has the type.
  const Value& expand(Term term, ir::Type type);

  // As expand(), for a factor or an integer. Unlike a token, a factor may be a measure.
  const Value& read(Term term);

  static std::optional<Measure> measure(Atom atom);
  bool opens(const Measure& measure) const;  // its token is a load, a carried value or a maximum of the clause
  std::optional<ir::Type> float_type(Atom atom) const;  // empty for an integer
  const checker::Source* source(Atom atom) const;
  static std::optional<Call> call(Atom atom);
  bool has_range(Atom atom) const;  // it is an integer that was loaded, or that a loop carries

  // Takes the terms of a source to one of its applications.
  static logic::Substitution applied(const checker::Source& source, Atom atom);

 private:
  void demand_real(Term token);
  Value integer(Term term);
  Value real(Term token, ir::Type type);
  Value operation(const ir::Expr& expr, const std::vector<Term>& operands);
  Value measured(const Measure& measure);
  Value chosen(Atom choice, ir::Type type);
  Value chosen(Formula condition, const Value& then, const Value& otherwise) const;
  const Value& remembered(Term term, std::optional<ir::Type> type, const std::function<Value()>& compute);
  Value called(ir::Op op, ir::Type type, std::vector<Term> operands, int math_function = 0) const;
  Value factor(Term product, Rational coefficient = 1) const;

  const checker::Model& model_;
  const checker::Provenance& provenance_;
  const Infinities& infinities_;
  Bitcasts& bitcasts_;
  std::map<std::pair<int, std::optional<ir::Type>>, Value> expanded_;  // a measure has no type here
  const char* why_not_real_;                                           // null if floats may be read so
  bool are_operands_finite_;
  int depth_ = 0;
};

void demand(bool condition, const char* complaint);

}  // namespace kv::ensures
