#include <algorithm>

#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

template <class Meaning, size_t kCount>
using NameTable = std::array<std::pair<std::string_view, Meaning>, kCount>;

constexpr NameTable<ir::Op, 7> kArithmeticCalls = {{{"min", ir::Op::Min},
                                                    {"max", ir::Op::Max},
                                                    {"abs", ir::Op::Abs},
                                                    {"ceil_div", ir::Op::CeilDivide},
                                                    {"wrapping_add", ir::Op::WrappingAdd},
                                                    {"wrapping_sub", ir::Op::WrappingSubtract},
                                                    {"wrapping_mul", ir::Op::WrappingMultiply}}};

constexpr NameTable<ir::Mode, 7> kWarpCalls = {{{"shuffle", ir::Mode::Shuffle},
                                                {"shuffle_up", ir::Mode::ShuffleUp},
                                                {"shuffle_down", ir::Mode::ShuffleDown},
                                                {"shuffle_xor", ir::Mode::ShuffleXor},
                                                {"ballot", ir::Mode::Ballot},
                                                {"any", ir::Mode::Any},
                                                {"all", ir::Mode::All}}};

constexpr NameTable<ir::Mode, 3> kBlockVotes = {
    {{"sync_any", ir::Mode::Any}, {"sync_all", ir::Mode::All}, {"sync_count", ir::Mode::Count}}};

template <class Meaning, size_t kCount>
std::optional<Meaning> meaning_of(const NameTable<Meaning, kCount>& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &std::pair<std::string_view, Meaning>::first);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::vector<std::string> Lowering::builtin_names() {
  std::vector<std::string> names = tensor_call_names();
  names.insert(names.end(), {"old", "grid_sync"});
  for (const auto& [name, op] : kArithmeticCalls) names.emplace_back(name);
  std::ranges::move(atomic_call_names(), std::back_inserter(names));
  std::ranges::move(pipeline_call_names(), std::back_inserter(names));
  for (const auto& [name, mode] : kWarpCalls) names.emplace_back(name);
  for (const auto& [name, mode] : kBlockVotes) names.emplace_back(name);
  for (const ir::MathFunction& function : ir::math_functions()) names.emplace_back(function.name);
  return names;
}

void Lowering::need_code(const syntax::Expr& call) const {
  if (!types_.exact()) return;
  fail(call.span, fmt::format("`{}` acts when it runs, so a specification or constant cannot use it", call.name.text));
}

std::optional<Value> Lowering::call(const syntax::Expr& expr, bool wants_value) {
  const std::string& name = expr.name.text;
  if (const std::optional<Item> item = scopes_.find_item(expr.name, true);
      item && item->as<syntax::Function>() != nullptr) {
    return inline_call(expr, *item->as<syntax::Function>());
  }
  if (std::ranges::count(atomic_call_names(), name) > 0) return atomic_call(expr, wants_value);
  if (std::ranges::count(pipeline_call_names(), name) > 0) return pipeline_call(expr, wants_value);
  if (tensor_call(expr)) return std::nullopt;
  if (name == "grid_sync") {
    need_code(expr);
    need_arity(expr, 0);
    out_.emit({.kind = ir::StmtKind::Sync, .mode = ir::Mode::Grid, .span = expr.span});
    return std::nullopt;
  }

  Value result;
  const std::vector<ir::MathFunction>& maths = ir::math_functions();
  if (const std::optional<ir::Op> op = meaning_of(kArithmeticCalls, name)) {
    result = arithmetic_call(expr, *op);
  } else if (const std::optional<ir::Mode> mode = meaning_of(kWarpCalls, name)) {
    result = warp_call(expr, *mode);
  } else if (const std::optional<ir::Mode> vote = meaning_of(kBlockVotes, name)) {
    result = block_vote(expr, *vote);
  } else if (const auto math = std::ranges::find(maths, name, &ir::MathFunction::name); math != maths.end()) {
    result = math_call(expr, math - maths.begin());
  } else if (name == "bitcast") {
    result = bitcast(expr);
  } else if (name == "old") {
    result = old(expr);
  } else if (const std::optional<ir::Type> type = scopes_.find_type(expr.name)) {
    need_arity(expr, 1);
    result = types_.cast(whole_value(expr.args[0]), *type, expr.span);
  } else if (name == "sum") {
    fail(expr.span, "`sum` needs a range", "write `sum(k in a..b: e)`");
  } else if (find(expr.name) != nullptr) {
    fail(expr.name.span, fmt::format("`{}` is not a function", name), "indices go in square brackets");
  } else {
    scopes_.fail_unknown(expr.name, builtin_names());
  }
  if (!wants_value) fail(expr.span, fmt::format("the result of `{}` is not used", name), "assign it to a variable");
  return result;
}

Value Lowering::arithmetic_call(const syntax::Expr& expr, ir::Op op) {
  need_arity(expr, op == ir::Op::Abs ? 1 : 2);
  std::vector<Value> operands = scalars(expr.args);
  types_.unify(operands, expr);
  const bool wraps = op == ir::Op::WrappingAdd || op == ir::Op::WrappingSubtract || op == ir::Op::WrappingMultiply;
  const bool integers = wraps || op == ir::Op::CeilDivide;
  if (integers ? !ir::is_integer(operands[0].type()) : operands[0].type() == ir::Type::Bool) {
    fail(expr.span, fmt::format("`{}` needs {}, and this is {}", expr.name.text, integers ? "integers" : "numbers",
                                type_text(operands[0])));
  }
  if (wraps && types_.exact()) {
    fail(expr.span, fmt::format("a specification computes in exact integers, so it cannot use `{}`", expr.name.text),
         "`u32(...)` wraps there too");
  }
  if (wraps) {
    for (Value& operand : operands) operand = {types_.settle(std::move(operand))};
  }
  return types_.combine(op, std::move(operands), expr.span);
}

// For the operations that depend on a width, which a specification's integers have lost.
ir::Expr Lowering::machine_operand(Value value) {
  const std::optional<ir::Type> type = value.flexible ? ir::Type::I32 : value.written;
  ir::Expr operand = types_.settle(std::move(value));
  if (operand.type != ir::Type::Exact) return operand;
  if (type && operand.op == ir::Op::Convert) {
    const ir::Type source = operand.args[0].type;
    if (ir::is_integer(source) && ir::bytes(source) == ir::bytes(*type)) return std::move(operand.args[0]);
    const bool widens = fits(ir::lowest(source), *type) && fits(ir::highest(source), *type);
    if (widens || ir::is_unsigned(*type)) return convert(std::move(operand), *type);
  }
  if (type && is_constant(operand) && fits(operand.value, *type)) return convert(std::move(operand), *type);
  fail(operand.span, "this needs an integer of known width, and a specification computes in exact integers",
       "convert it: `u32(...)` or `u64(...)`");
}

Value Lowering::math_call(const syntax::Expr& expr, size_t function) {
  using Signature = ir::MathFunction::Signature;
  const ir::MathFunction& math = ir::math_functions()[function];
  need_arity(expr, math.arity);
  std::vector<Value> operands = scalars(expr.args);
  types_.unify(operands, expr);
  Value result{{.op = ir::Op::Math, .value = static_cast<unsigned long>(function), .span = expr.span}};
  if (math.signature == Signature::BitCount) {
    result.expr.args.push_back(machine_operand(std::move(operands[0])));
    if (const ir::Type type = result.expr.args[0].type; !ir::is_integer(type) || ir::bytes(type) < 4) {
      fail(expr.span, fmt::format("`{}` needs an integer of 32 or 64 bits, and this is {}", math.name, ir::name(type)));
    }
    return types_.lifted(std::move(result.expr));
  }
  const bool flexible = operands[0].flexible;
  if (!flexible && !ir::is_float(operands[0].type())) {
    fail(expr.span, fmt::format("`{}` needs floats, and this is {}", math.name, type_text(operands[0])),
         "convert it: `f32(...)`");
  }
  const bool predicate = math.signature == Signature::Predicate;
  const ir::Type type = !flexible ? operands[0].type() : predicate ? ir::Type::F32 : ir::Type::F64;
  for (Value& operand : operands) result.expr.args.push_back(types_.coerce(std::move(operand), type));
  result.expr.type = predicate ? ir::Type::Bool : type;
  result.flexible = flexible && !predicate;
  return result;
}

// `bitcast<T>(x)` arrives as `bitcast(x, T)`.
Value Lowering::bitcast(const syntax::Expr& expr) {
  const auto type_at = [&](size_t i) {
    return expr.args.size() == 2 && expr.args[i].kind == syntax::ExprKind::Name ? scopes_.find_type(expr.args[i].name)
                                                                                : std::nullopt;
  };
  const size_t position = type_at(1) ? 1 : 0;
  const std::optional<ir::Type> type = type_at(position);
  if (!type) fail(expr.span, "`bitcast` needs a type and one value", "write `bitcast<u32>(x)`");
  Value given = scalar(expr.args[1 - position]);
  if (given.flexible && ir::is_integer(given.type()) && is_constant(given.expr) && given.expr.value >= 0) {
    const int size = ir::bytes(*type);
    const ir::Type bits = size == 8   ? ir::Type::U64
                          : size == 4 ? ir::Type::U32
                          : size == 2 ? ir::Type::U16
                                      : ir::Type::U8;
    given = {types_.coerce(std::move(given), bits)};
  }
  ir::Expr operand = machine_operand(std::move(given));
  if (ir::bytes(operand.type) != ir::bytes(*type) || operand.type == ir::Type::Bool || *type == ir::Type::Bool) {
    fail(expr.span, fmt::format("`bitcast` needs two number types of one width, and these are {} and {}",
                                ir::name(operand.type), ir::name(*type)));
  }
  if (!is_constant(operand)) return types_.lifted(make(ir::Op::Bitcast, *type, expr.span, std::move(operand)));
  const Integer count = Integer(1) << 8UL * ir::bytes(*type);
  const Integer pattern = (operand.value + count) % count;
  return types_.lifted(constant(*type, fits(pattern, *type) ? pattern : Integer(pattern - count), expr.span));
}

}  // namespace kv::frontend
