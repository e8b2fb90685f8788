#include "checker/ensures/values.hpp"

#include <algorithm>

#include "checker/ensures/bitcasts.hpp"
#include "checker/ensures/infinities.hpp"
#include "checker/ir/query.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Op;
using ir::Type;
using logic::AtomKind;
using logic::Function;
using logic::Role;

namespace {

constexpr size_t kMaxParts = 4096;
constexpr size_t kMaxCoefficientBits = 8192;
constexpr int kMaxExpansionDepth = 1500;

// The float type that the atom converts to, if it is such a conversion.
std::optional<Type> converted_to_float(Atom atom) {
  const bool converts = atom->has_role(Role::Operation) && atom->function.op == Op::Convert;
  const auto type = static_cast<Type>(atom->function.index);
  return converts && is_float(type) ? std::optional(type) : std::nullopt;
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

bool is_ring_operation(Op op) { return op == Op::Negate || op == Op::Add || op == Op::Subtract || op == Op::Multiply; }

int math_index(std::string_view name) {
  const std::vector<ir::MathFunction>& all = ir::math_functions();
  return static_cast<int>(std::ranges::find(all, name, &ir::MathFunction::name) - all.begin());
}

bool is_one_of(const Function& function, std::initializer_list<std::string_view> names) {
  return function.role == Role::Real && function.op == Op::Math &&
         std::ranges::count(names, ir::math_functions().at(function.index).name) > 0;
}

}  // namespace

void demand(bool condition, const char* complaint) {
  if (!condition) throw logic::BadStep(complaint);
}

bool Call::is_exponential() const { return is_one_of(function, {"exp", "exp2", "exp10"}); }

bool Call::undoes(const Call& exponential) const {
  const auto are = [&](std::string_view own, std::string_view other) {
    return is_one_of(function, {own}) && is_one_of(exponential.function, {other});
  };
  return are("log", "exp") || are("log2", "exp2") || are("log10", "exp10");
}

bool Call::is_never_negative() const {
  return is_exponential() || is_one_of(function, {"sqrt"}) || (function.role == Role::Real && function.op == Op::Abs);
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

Values::Values(const checker::Model& model, const Infinities& infinities, Bitcasts& bitcasts, Floats floats)
    : model_(model),
      provenance_(*model.provenance),
      infinities_(infinities),
      bitcasts_(bitcasts),
      why_not_real_(floats == Floats::Real ? infinities.obstacle()
                                           : "it depends on floats, which the device does not treat as real numbers"),
      are_operands_finite_(infinities.operands().empty()) {}

void Values::demand_reals() const {
  if (why_not_real_ != nullptr) throw NotReal(why_not_real_);
  if (!are_operands_finite_) throw NotReal("an operation may meet an infinity, which is no real number");
}

void Values::demand_real(Term token) {
  demand_reals();
  if (bitcasts_.reach(token)) throw NotReal("it depends on a bitcast, which may give no real number");
}

const Source* Values::source(Atom atom) const {
  if (atom->kind != AtomKind::Apply) return nullptr;
  const auto found = provenance_.sources.find(atom->function);
  if (found == provenance_.sources.end()) return nullptr;
  demand(atom->args.size() == found->second.application.as_atom()->args.size(), "wrong number of arguments");
  return &found->second;
}

bool Values::has_range(Atom atom) const {
  const Source* known = source(atom);
  return known != nullptr && !is_float(known->type) &&
         (known->kind == Source::Kind::Load || known->kind == Source::Kind::Carried);
}

logic::Substitution Values::applied(const Source& source, Atom atom) {
  logic::Substitution substitution;
  for (size_t i = 0; i < atom->args.size(); ++i)
    substitution.bind(source.application.as_atom()->args[i], atom->args[i]);
  return substitution;
}

std::optional<Call> Values::call(Atom atom) {
  const bool is_call = atom->has_role(Role::Real) || (atom->has_role(Role::Operation) && !converted_to_float(atom));
  if (!is_call || !is_float(atom->function.type)) return std::nullopt;
  Call result = {atom->function, atom->function.type};
  result.function.type = Type::Exact;
  return result;
}

std::optional<Type> Values::float_type(Atom atom) const {
  const std::vector<ir::Symbol>& symbols = model_.kernel->symbols;
  const int owner = atom->function.owner;
  Type type = converted_to_float(atom).value_or(Type::Exact);
  if (const Source* known = source(atom)) {
    type = known->type;
  } else if (const std::optional<Measure> measured = measure(atom)) {
    type = measured->type;
  } else if (atom->has_role(Role::Real)) {
    type = atom->function.type;
  } else if (atom->applies(Function::argument(owner)) && owner < std::ssize(symbols)) {
    if (symbols[owner].space <= ir::Space::Buffer) type = symbols[owner].type;
  }
  return is_float(type) ? std::optional(type) : std::nullopt;
}

Value Values::factor(Term product, Rational coefficient) const {
  return collected({{model_.store->truth(true), product, std::move(coefficient)}});
}

Value Values::called(Op op, Type type, std::vector<Term> operands, int math_function) const {
  return factor(model_.store->apply(Function::operation(Role::Real, op, type, math_function), std::move(operands)));
}

const Value& Values::remembered(Term term, std::optional<Type> type, const std::function<Value()>& compute) {
  const std::pair key(term.id(), type);
  if (const auto found = expanded_.find(key); found != expanded_.end()) return found->second;
  const std::unique_ptr<int, void (*)(int*)> level(&++depth_, [](int* depth) { --*depth; });
  if (depth_ > kMaxExpansionDepth) throw logic::TooLarge("a value comes from too long a chain of operations");
  Value value = compute();
  return expanded_[key] = std::move(value);
}

const Value& Values::expand(Term term, Type type) {
  if (!is_float(type)) return remembered(term, Type::Exact, [&] { return integer(term); });
  return remembered(term, type, [&] { return real(term, type); });
}

const Value& Values::read(Term term) {
  const Atom atom = term.as_atom();
  if (atom == nullptr) return expand(term, Type::Exact);
  const std::optional<Measure> reading = measure(atom);
  if (reading) return remembered(term, std::nullopt, [&] { return measured(*reading); });
  return expand(term, float_type(atom).value_or(Type::Exact));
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

Value Values::chosen(Atom choice, Type type) {
  const Value& then = expand(choice->args[0], type);
  return chosen(choice->condition, then, expand(choice->args[1], type));
}

// What the arms have in common needs no condition, which keeps a run of guarded additions short.
Value Values::chosen(Formula condition, const Value& then, const Value& otherwise) const {
  Value result;
  const auto add = [&](const Value& arm, const Value& other, Formula taken, bool keep_common) {
    model_.store->spend(arm.size() * other.size() / 16);
    for (const Part& part : arm) {
      const bool common = std::ranges::any_of(other, [&](const Part& each) {
        return each.guard == part.guard && each.product == part.product && each.coefficient == part.coefficient;
      });
      if (!common) result.push_back({taken && part.guard, part.product, part.coefficient});
      if (common && keep_common) result.push_back(part);
    }
  };
  add(then, otherwise, condition, true);
  add(otherwise, then, !condition, false);
  return collected(std::move(result));
}

Value Values::real(Term token, Type type) {
  demand_real(token);
  if (token.is_constant()) {
    // Each infinity is read as one more unknown number, which is the extreme of nothing.
    if (is_infinity(token, type, Side::Low)) return called(Op::Greatest, Type::F32, {});
    if (is_infinity(token, type, Side::High)) return called(Op::Least, Type::F32, {});
    return factor(model_.store->constant(1), float_value(type, token->constant.get_ui()));
  }
  const Atom atom = token.as_atom();
  demand(atom != nullptr, "an integer is used as a float");
  if (atom->kind == AtomKind::Choice) {
    const std::optional<Op> extreme = extreme_chosen(atom, type);
    return extreme ? called(*extreme, type, atom->args) : chosen(atom, type);
  }
  const Source* known = source(atom);
  const bool is_opaque = atom->has_role(Role::Value) && known == nullptr;
  if (is_opaque) throw NotReal("it depends on an atomic's result or the elements of a fragment");
  demand(float_type(atom) == type && !measure(atom), "that is not a float of this type");
  if (converted_to_float(atom)) {
    demand(atom->args.size() == 1, "wrong number of arguments");
    return expand(atom->args[0], atom->function.type);
  }
  if (const Op op = atom->function.op; atom->has_role(Role::Real) && is_ring_operation(op)) {
    demand(atom->args.size() == (op == Op::Negate ? 1 : 2), "wrong number of arguments");
    return operation({op, type}, atom->args);
  }
  if (known == nullptr || (known->kind != Source::Kind::Operation && known->kind != Source::Kind::Copy)) {
    return factor(token);
  }
  logic::Substitution at = applied(*known, atom);
  const std::vector<Term> operands = at(known->operands);
  if (known->kind == Source::Kind::Copy) return expand(operands[0], type);
  const Value result = operation(*known->expr, operands);
  if (const Formula sinks = infinities_.sinks(*known); !sinks.is_false())
    return chosen(at(sinks), called(Op::Greatest, Type::F32, {}), result);
  const Term mask = infinities_.mask(*known);
  return mask ? result * read(Measure{Measure::Kind::IsFinite, Side::Low}.of(at(mask), type)) : result;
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
    return operand(0) * called(Op::Divide, expr.type, {operands[1]});
  }
  if (expr.op == Op::Abs || expr.op == Op::Min || expr.op == Op::Max) return called(expr.op, expr.type, operands);
  demand(expr.op == Op::Math, "that operation has no meaning on real numbers");
  const auto function = static_cast<int>(expr.value.get_si());
  if (function == math_index("fma")) return operand(0) * operand(1) + operand(2);
  if (function == math_index("rsqrt")) {
    const Function root = Function::operation(Role::Real, Op::Math, expr.type, math_index("sqrt"));
    return called(Op::Divide, expr.type, {model_.store->apply(root, operands)});
  }
  return called(Op::Math, expr.type, operands, function);
}

}  // namespace kv::ensures
