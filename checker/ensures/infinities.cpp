#include "checker/ensures/infinities.hpp"

#include <algorithm>
#include <cmath>

#include "checker/ir/query.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Op;
using ir::Type;

namespace {

constexpr const char* kNoReals = "the kernel uses an infinity or a NaN, which is no real number";
constexpr std::array kSides = {Side::Low, Side::High};

struct Constants {
  bool has_infinity = false, has_nan = false;

  void operator()(const ir::Expr& root) {
    ir::walk(root, [&](const ir::Expr& expr) {
      if (expr.op != Op::Constant || !is_float(expr.type)) return;
      const double value = float_value(expr.type, expr.value.get_ui());
      has_infinity = has_infinity || std::isinf(value);
      has_nan = has_nan || std::isnan(value);
    });
  }
};

// A launch is admitted in floating point. A condition that only rounding makes true would contradict the reals.
bool rounds(const ir::Expr* admitting) {
  bool found = false;
  ir::walk(*admitting, [&](const ir::Expr& expr) {
    const bool exact = expr.op == Op::Constant || expr.op == Op::Read || expr.op == Op::Negate || expr.op == Op::Select;
    found = found || (!exact && is_float(expr.type));
  });
  return found;
}

// All that is evaluated to admit a launch.
std::vector<const ir::Expr*> admission_of(const ir::Kernel& kernel) {
  std::vector<const ir::Expr*> all;
  const auto add = [&](const auto& list) {
    for (const ir::Expr& each : list) all.push_back(&each);
  };
  for (const ir::Clause& clause : kernel.preconditions) all.push_back(&clause.condition);
  for (const ir::Symbol& symbol : kernel.symbols) {
    add(symbol.shape);
    add(symbol.strides);
  }
  add(kernel.grid);
  add(kernel.block);
  return all;
}

bool is_exponential(const Source& source) {
  return source.kind == Source::Kind::Operation && source.expr->op == Op::Math &&
         Call{logic::Function::operation(logic::Role::Real, Op::Math, Type::Exact,
                                         static_cast<int>(source.expr->value.get_si()))}
             .is_exponential();
}

}  // namespace

Infinities::Infinities(const checker::Model& model, const Memory& memory) : model_(model), memory_(memory) {
  const ir::Kernel& kernel = *model.kernel;
  Constants constants;
  const std::vector<const ir::Expr*> admission = admission_of(kernel);
  for (const ir::Expr* each : admission) constants(*each);
  if (std::ranges::any_of(admission, rounds))
    obstacle_ = "a `requires`, a shape or the launch computes with floats, and so depends on rounding";
  if (constants.has_infinity) obstacle_ = kNoReals;
  for (const ir::Clause& clause : kernel.postconditions) constants(clause.condition);
  ir::walk_operands(kernel.body, std::ref(constants));
  if (constants.has_nan) obstacle_ = kNoReals;
  if (!constants.has_infinity || obstacle_ != nullptr) return;

  for (const auto& [function, each] : model.provenance->sources) {
    if (each.kind != Source::Kind::Operation || each.expr->op != Op::Add) continue;
    const Formula first = is_plainly_lowest(settled(each.operands[0], each.type), each.type);
    sinking_[&each] = first || is_plainly_lowest(settled(each.operands[1], each.type), each.type);
  }
  spread();
  for (const auto& [function, each] : model.provenance->sources) {
    if (const Term found = is_exponential(each) ? find_mask(each, 0, model.store->truth(true)) : Term())
      masks_[&each] = found;
  }
  for (const auto& [function, each] : model.provenance->sources) find_operands(each, memory.happens(each));
  for (const Source& each : model.provenance->saturations) {
    const Term token = settled(each.operands[0], each.type);
    for (const Side side : kSides) {
      if (may_be(token, each.type, side)) operands_.push_back({token, each.type, side, memory.happens(each)});
    }
  }
}

const Source* Infinities::source(Atom atom) const {
  const auto found = model_.provenance->sources.find(atom->function);
  return atom->kind == logic::AtomKind::Apply && found != model_.provenance->sources.end() ? &found->second : nullptr;
}

Formula Infinities::sinks(const Source& source) const {
  return sinking_.contains(&source) ? sinking_.at(&source) : model_.store->truth(false);
}

// Where choices lead to the constant -inf, or to an earlier sum that sinks.
Formula Infinities::is_plainly_lowest(Term token, Type type) {
  if (token.is_constant()) return model_.store->truth(is_infinity(token, type, Side::Low));
  const std::pair key(token.id(), type);
  if (const auto found = plainly_lowest_.find(key); found != plainly_lowest_.end()) return found->second;
  const Atom atom = token.as_atom();
  Formula result = model_.store->truth(false);
  if (const Source* known = source(atom)) {
    result = Values::applied(*known, atom)(sinks(*known));
  } else if (atom->kind == logic::AtomKind::Choice) {
    const Formula then = is_plainly_lowest(atom->args[0], type);
    result = select(atom->condition, then, is_plainly_lowest(atom->args[1], type));
  }
  return plainly_lowest_[key] = result;
}

// For a settled token of the model. A value that the model does not record may be anything.
bool Infinities::may_be(Term token, Type type, Side side) {
  if (token.is_constant()) return is_infinity(token, type, side);
  const std::tuple key(token.id(), type, side);
  if (const auto found = answers_.find(key); found != answers_.end()) return found->second;
  model_.store->spend(1);
  const Atom atom = token.as_atom();
  const auto operands = [&](Type of) {
    return std::ranges::count_if(atom->args, [&](Term operand) { return may_be(operand, of, side); });
  };
  bool result = !atom->has_role(logic::Role::Argument);
  if (const Source* known = source(atom)) {
    result = reaches(*known, side);
  } else if (atom->kind == logic::AtomKind::Choice) {
    result = operands(type) > 0;
  } else if (atom->has_role(logic::Role::Operation)) {
    const bool saturates = is_byte_float(static_cast<Type>(atom->function.index));  // so its operand must be finite
    result = is_float(atom->function.type) && operands(atom->function.type) > 0 && !saturates;
  } else if (atom->has_role(logic::Role::Real)) {
    // It is no source, so no goal could speak of its operands.
    const auto count = operands(type);
    if (count > 0 && atom->function.op != extreme_of(side)) obstacle_ = kNoReals;
    result = count == 2;
  }
  return answers_[key] = result;
}

// The first write to a local array declares it. A later write than the load comes round to it only within that scope.
bool Infinities::is_stored(const Source& load, Side side) const {
  model_.store->spend(memory_.writes().size() / 8);
  const Write* declaration = nullptr;
  for (const Write& write : memory_.writes()) {
    if (write.symbol != load.symbol) continue;
    if (declaration == nullptr) declaration = &write;
    const auto shared = std::ranges::mismatch(write.moment.loops, load.moment.loops).in1 - write.moment.loops.begin();
    const bool may_reach = !memory_.is_local(load.symbol) || write.position < memory_.position(load) ||
                           shared > std::ssize(declaration->moment.loops);
    if (may_reach && stored_.contains({&write, side})) return true;
  }
  return false;
}

bool Infinities::passes_on(const Source& source, Side side) {
  const auto operand = [&](size_t position) {
    return may_be(settled(source.operands[position], source.type), source.type, side);
  };
  switch (source.kind) {
    case Source::Kind::Operation:
      if (side == Side::Low && !sinks(source).is_false()) return true;
      return source.expr->op == extreme_of(side) && operand(0) && operand(1);
    case Source::Kind::Copy: return operand(0);
    case Source::Kind::Load: return is_stored(source, side);
    case Source::Kind::Carried: return operand(0) || operand(1);
    case Source::Kind::Sum:
    case Source::Kind::Greatest:
    case Source::Kind::Least: break;
  }
  return source.kind == fold_of(side) && operand(1);
}

void Infinities::spread() {
  for (bool grew = true; grew;) {
    const size_t known = reached_.size() + stored_.size();
    answers_.clear();
    model_.store->spend(memory_.writes().size() + model_.provenance->sources.size());
    for (const Side side : kSides) {
      for (const Write& write : memory_.writes()) {
        const Type type = model_.kernel->symbols[write.symbol].type;
        if (is_float(type) && (!write.value || may_be(write.value, type, side))) stored_.insert({&write, side});
      }
      for (const auto& [function, each] : model_.provenance->sources) {
        if (is_float(each.type) && passes_on(each, side)) reached_.insert({&each, side});
      }
    }
    grew = reached_.size() + stored_.size() > known;
  }
  std::set<ir::SymbolId> infinite;
  for (const auto& [write, side] : stored_) infinite.insert(write->symbol);
  for (const Write& write : memory_.writes()) {
    if (write.atomic && infinite.contains(write.symbol)) obstacle_ = kNoReals;
  }
}

// Where it is a positive constant, a product of such, or a value that a comparison shows to be positive.
Formula Infinities::is_positive(Term token, Type type) const {
  logic::Store& store = *model_.store;
  store.spend(1);
  if (token.is_constant()) return store.truth(float_value(type, token->constant.get_ui()) > 0);
  const auto is_set = [&](Term operand) {
    const auto less = logic::Function::operation(logic::Role::Operation, Op::Less, type);
    return nonnegative(store.apply(less, {store.constant(0), operand}) - 1);
  };
  const Source* known = source(token.as_atom());
  if (known == nullptr || known->kind != Source::Kind::Operation || known->expr->op != Op::Multiply)
    return is_set(token);
  Formula both = store.truth(true);
  for (const Term factor : Values::applied(*known, token.as_atom())(known->operands))
    both = both && (factor.is_constant() ? is_positive(factor, type) : is_set(factor));
  return both;
}

// A difference or product that is written as an operand has no other use. -inf passes through those where `passes`.
Term Infinities::find_mask(const Source& user, size_t position, Formula passes) {
  const Term token = settled(user.operands[position], user.type);
  if (may_be(token, user.type, Side::Low)) {
    excused_[{&user, position}] = passes;
    return token;
  }
  const Op op = user.expr->args[position].op;
  if (op != Op::Subtract && op != Op::Multiply) return {};
  const Source& inner = *source(token.as_atom());
  for (size_t i = 0; i < (op == Op::Multiply ? 2 : 1); ++i) {
    const Term mask =
        find_mask(inner, i, op == Op::Multiply ? passes && is_positive(inner.operands[1 - i], inner.type) : passes);
    if (!mask) continue;
    masked_.insert(&inner);
    return mask;
  }
  return {};
}

void Infinities::find_operands(const Source& source, Formula happens) {
  if (!is_float(source.type) || source.kind == Source::Kind::Load) return;
  const bool computes = source.kind == Source::Kind::Operation;
  const bool folds = source.kind != Source::Kind::Copy && source.kind != Source::Kind::Carried && !computes;
  for (const Side side : kSides) {
    const bool is_extreme = computes ? source.expr->op == extreme_of(side) : source.kind == fold_of(side);
    for (size_t i = folds ? 1 : 0; i < (folds ? 2 : source.operands.size()); ++i) {
      const Term token = settled(source.operands[i], source.type);
      if (!may_be(token, source.type, side) || is_extreme || !(computes || folds)) continue;
      const Formula excused = excused_.contains({&source, i}) ? excused_.at({&source, i}) : sinks(source);
      if (side == Side::High || !excused.is_true())
        operands_.push_back({token, source.type, side, side == Side::Low ? happens && !excused : happens});
    }
  }
}

}  // namespace kv::ensures
