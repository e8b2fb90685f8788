#include "checker/ensures/values.hpp"

#include <algorithm>
#include <cmath>

#include "checker/ir/query.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Op;
using ir::Type;
using logic::AtomKind;

namespace {

constexpr size_t kMaxParts = 4096;
constexpr size_t kMaxCoefficientBits = 8192;
constexpr int kMaxExpansionDepth = 1500;
constexpr std::string_view kRealCall = "$real ";  // then as the model's own calls: function, dot, type

std::optional<Type> float_named(std::string_view text) {
  for (const Type type : {Type::F16, Type::BF16, Type::F32, Type::F64}) {
    if (name(type) == text) return type;
  }
  return std::nullopt;
}

// The model writes `$less.f32` for a comparison, and `$f32.i32` for a conversion to f32.
std::optional<std::pair<std::string, Type>> pure_function(Atom atom) {
  const size_t dot = atom->name.find('.');
  if (!atom->name.starts_with('$') || dot == std::string::npos) return std::nullopt;
  const auto type = std::ranges::find(ir::kTypeNames, atom->name.substr(dot + 1));
  if (type == ir::kTypeNames.end()) return std::nullopt;
  return std::pair(atom->name.substr(1, dot - 1), static_cast<Type>(type - ir::kTypeNames.begin()));
}

Value collected(Value parts) {
  if (parts.size() > 2 * kMaxParts) throw logic::TooLarge("a value has too many cases");
  const auto key = [](const Part& part) { return std::pair(part.product.id(), part.guard.id()); };
  std::ranges::sort(parts, {}, key);
  Value result;
  for (Part& part : parts) {
    part.product->store->spend(1);
    if (mpz_sizeinbase(part.coefficient.get_num_mpz_t(), 2) + mpz_sizeinbase(part.coefficient.get_den_mpz_t(), 2) >
        kMaxCoefficientBits) {
      throw logic::TooLarge("a coefficient has too many digits");
    }
    if (!result.empty() && key(result.back()) == key(part)) {
      result.back().coefficient += part.coefficient;
    } else {
      result.push_back(std::move(part));
    }
  }
  std::erase_if(result, [](const Part& part) { return part.coefficient == 0 || part.guard.is_false(); });
  return result;
}

void demand_finite(const ir::Expr& root) {
  ir::walk(root, [](const ir::Expr& expr) {
    demand(
        expr.op != Op::Constant || !is_float(expr.type) || std::isfinite(float_value(expr.type, expr.value.get_ui())),
        "the kernel uses an infinity or a NaN, which is no real number");
  });
}

// A launch is admitted in floating point. A precondition that only rounding makes true would contradict the reals.
void demand_no_rounding(const ir::Expr& root) {
  ir::walk(root, [](const ir::Expr& expr) {
    const bool exact = expr.op == Op::Constant || expr.op == Op::Read || expr.op == Op::Negate || expr.op == Op::Select;
    demand(exact || !is_float(expr.type), "a `requires` computes with floats, and so depends on rounding");
  });
}

}  // namespace

void demand(bool condition, const char* complaint) {
  if (!condition) throw logic::BadStep(complaint);
}

Value operator+(Value left, const Value& right) {
  left.insert(left.end(), right.begin(), right.end());
  return collected(std::move(left));
}

Value operator*(const Value& left, const Value& right) {
  if (left.size() * right.size() > kMaxParts) throw logic::TooLarge("a product has too many cases");
  Value result;
  for (const Part& a : left) {
    for (const Part& b : right)
      result.push_back({a.guard && b.guard, a.product * b.product, a.coefficient * b.coefficient});
  }
  return collected(std::move(result));
}

Value operator*(Value value, const Rational& factor) {
  for (Part& part : value) part.coefficient *= factor;
  return collected(std::move(value));
}

std::vector<Atom> factors(Term product) {
  return product.is_constant() ? std::vector<Atom>() : product->summands[0].monomial->factors;
}

Term without(Term product, Atom factor) {
  std::vector<Atom> rest = factors(product);
  const auto found = std::ranges::find(rest, factor);
  demand(found != rest.end(), "that is no factor of the piece");
  rest.erase(found);
  logic::Store& store = *product->store;
  return rest.empty() ? store.constant(1) : store.sum(0, {{store.monomial(std::move(rest)), 1}});
}

Values::Values(const checker::Model& model, const checker::Provenance& provenance)
    : model_(model), provenance_(provenance) {
  for (const ir::Clause& clause : model.kernel->postconditions) demand_finite(clause.condition);
  for (const ir::Clause& clause : model.kernel->preconditions) {
    demand_finite(clause.condition);
    demand_no_rounding(clause.condition);
  }
  ir::walk(model.kernel->body, [](const ir::Stmt& stmt) {
    std::ranges::for_each(stmt.values, demand_finite);
    if (stmt.target) std::ranges::for_each(stmt.target->indices, demand_finite);
    for (const ir::Place& source : stmt.sources) std::ranges::for_each(source.indices, demand_finite);
  });
}

const Source* Values::source(Atom atom) const {
  const auto found = provenance_.sources.find(atom->name);
  if (found == provenance_.sources.end()) return nullptr;
  demand(atom->args.size() == found->second.application.as_atom()->args.size(), "wrong number of arguments");
  return &found->second;
}

logic::Substitution Values::applied(const Source& source, Atom atom) {
  logic::Substitution substitution;
  for (size_t i = 0; i < atom->args.size(); ++i)
    substitution.bind(source.application.as_atom()->args[i], atom->args[i]);
  return substitution;
}

std::optional<Call> Values::call(Atom atom) {
  const auto function = pure_function(atom);
  if (!function || !is_float(function->second) || float_named(function->first)) return std::nullopt;
  return Call{function->first, function->second};
}

std::optional<Type> Values::float_type(Atom atom) const {
  Type type = Type::Exact;
  if (const Source* known = source(atom)) {
    type = known->type;
  } else if (const auto function = pure_function(atom)) {
    type = atom->name.starts_with(kRealCall) ? function->second : float_named(function->first).value_or(type);
  } else if (atom->name.starts_with('$')) {
    for (ir::SymbolId id = 0; id < std::ssize(model_.kernel->symbols); ++id) {
      const ir::Symbol& symbol = model_.kernel->symbols[id];
      if (symbol.space <= ir::Space::Buffer && atom->name == checker::argument_name(id)) type = symbol.type;
    }
  }
  return is_float(type) ? std::optional(type) : std::nullopt;
}

Value Values::factor(Term product, Rational coefficient) const {
  return collected({{model_.store->truth(true), product, std::move(coefficient)}});
}

Value Values::called(std::string_view function, Type type, std::vector<Term> operands) const {
  return factor(
      model_.store->apply(std::string(kRealCall).append(function).append(".").append(name(type)), std::move(operands)));
}

const Value& Values::expand(Term term, Type type) {
  const std::pair key(term.id(), is_float(type) ? type : Type::Exact);
  if (const auto found = expanded_.find(key); found != expanded_.end()) return found->second;
  if (++depth_ > kMaxExpansionDepth) throw logic::TooLarge("a value comes from too long a chain of operations");
  const std::unique_ptr<int, void (*)(int*)> level(&depth_, [](int* depth) { --*depth; });
  Value value = is_float(type) ? real(term, type) : integer(term);
  return expanded_[key] = std::move(value);
}

Value Values::integer(Term term) {
  if (const Atom atom = term.as_atom()) {
    demand(!float_type(atom), "a float is used as an integer");
    return atom->kind == AtomKind::Choice ? chosen(atom, Type::Exact) : factor(term);
  }
  const Term one = model_.store->constant(1);
  Value total = factor(one, term->constant);
  for (const auto& [monomial, coefficient] : term->summands) {
    Value product = factor(one, coefficient);
    for (const Atom atom : monomial->factors) product = product * expand(model_.store->term(atom), Type::Exact);
    total = std::move(total) + product;
  }
  return total;
}

// What the arms have in common needs no condition, which keeps a run of guarded additions short.
Value Values::chosen(Atom choice, Type type) {
  const Value& then = expand(choice->args[0], type);
  const Value& otherwise = expand(choice->args[1], type);
  Value result;
  const auto add = [&](const Value& arm, const Value& other, Formula condition, bool keep_common) {
    model_.store->spend(arm.size() * other.size() / 16);
    for (const Part& part : arm) {
      const bool common = std::ranges::any_of(other, [&](const Part& each) {
        return each.guard == part.guard && each.product == part.product && each.coefficient == part.coefficient;
      });
      if (!common) result.push_back({condition && part.guard, part.product, part.coefficient});
      if (common && keep_common) result.push_back(part);
    }
  };
  add(then, otherwise, choice->condition, true);
  add(otherwise, then, !choice->condition, false);
  return collected(std::move(result));
}

Value Values::real(Term token, Type type) {
  if (token.is_constant()) {
    demand(token->constant >= 0 && token->constant <= highest(type), "those are not the bits of a float");
    const double number = float_value(type, token->constant.get_ui());
    demand(std::isfinite(number), "an infinity or a NaN is no real number");
    return factor(model_.store->constant(1), number);
  }
  const Atom atom = token.as_atom();
  demand(atom != nullptr, "an integer is used as a float");
  if (atom->kind == AtomKind::Choice) {
    // A choice between the two sides of its own comparison is their minimum or maximum.
    for (const bool holds : {true, false}) {
      for (const char* relation : {"$less.", "$at_most."}) {
        for (const size_t low : {0U, 1U}) {
          const Term compared =
              model_.store->apply(relation + std::string(name(type)), {atom->args[low], atom->args[1 - low]});
          if (nonnegative(compared - 1) != (holds ? atom->condition : !atom->condition)) continue;
          return called(holds == (low == 0) ? "min" : "max", type, atom->args);
        }
      }
    }
    return chosen(atom, type);
  }
  const auto function = pure_function(atom);
  const Source* known = source(atom);
  const bool is_opaque = atom->name.starts_with("value") && known == nullptr;  // such as the result of a bitcast
  if (is_opaque) throw NotReal("it depends on a bitcast, an atomic's result or a tensor-core operation");
  demand(float_type(atom) == type, "that is not a float of this type");
  if (function && !atom->name.starts_with(kRealCall)) {
    demand(atom->args.size() == 1, "wrong number of arguments");
    return expand(atom->args[0], function->second);  // a conversion
  }
  if (known == nullptr || (known->kind != Source::Kind::Operation && known->kind != Source::Kind::Copy)) {
    return factor(token);
  }
  const std::vector<Term> operands = applied(*known, atom)(known->operands);
  return known->kind == Source::Kind::Copy ? expand(operands[0], type) : operation(*known->expr, operands);
}

Value Values::operation(const ir::Expr& expr, const std::vector<Term>& operands) {
  const auto operand = [&](size_t position) -> const Value& { return expand(operands[position], expr.type); };
  if (expr.op == Op::Negate) return operand(0) * Rational(-1);
  if (expr.op == Op::Add) return operand(0) + operand(1);
  if (expr.op == Op::Subtract) return operand(0) - operand(1);
  if (expr.op == Op::Multiply) return operand(0) * operand(1);
  if (expr.op == Op::Divide) {
    const Value& divisor = operand(1);
    if (divisor.empty()) throw NotReal("it depends on a division by 0, which gives no real number");
    if (divisor.size() == 1 && divisor[0].guard.is_true() && divisor[0].product.is_constant()) {
      return operand(0) * Rational(1 / divisor[0].coefficient);
    }
    return operand(0) * called("reciprocal", expr.type, {operands[1]});
  }
  if (expr.op == Op::Abs) return called("abs", expr.type, operands);
  if (expr.op == Op::Min || expr.op == Op::Max) return called(expr.op == Op::Min ? "min" : "max", expr.type, operands);
  demand(expr.op == Op::Math, "that operation has no meaning on real numbers");
  const std::string_view function = ir::math_functions()[expr.value.get_ui()].name;
  return function == "fma" ? operand(0) * operand(1) + operand(2) : called(function, expr.type, operands);
}

}  // namespace kv::ensures
