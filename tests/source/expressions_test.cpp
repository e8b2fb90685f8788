// Random expressions, made as IR: the front end never leaves so many literals side by side.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "checker/ir/validate.hpp"
#include "kernels/behaviour.hpp"
#include "kernels/sources.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/source.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

using ir::Op;
using ir::Type;

constexpr int kMachineTypes = static_cast<int>(Type::E4M3);  // 8-bit floats are only stored

// Symbol t is a scalar of the type t.
class RandomExpressions {
 public:
  RandomExpressions(uint64_t seed, bool exact) : random_(seed), exact_(exact) {}

  Type any_type() {
    const auto type = static_cast<Type>(below(kMachineTypes));
    return exact_ && ir::is_integer(type) ? Type::Exact : type;
  }

  ir::Expr of(Type type, int depth) {
    if (depth == 0 || below(6) == 0) return leaf(type);
    const auto part = [&](Type its) { return of(its, depth - 1); };
    const auto one_of = [&](Op first, Op last) {
      return static_cast<Op>(static_cast<int>(first) + below(static_cast<int>(last) - static_cast<int>(first) + 1));
    };
    const int form = below(8);
    if (form == 0) return {Op::Select, type, {part(Type::Bool), part(type), part(type)}};
    if (form == 1) return lifted({Op::Convert, type == Type::Exact ? machine_integer() : type, {part(any_type())}});
    if (type == Type::Bool) {
      if (form == 2) return {Op::Not, type, {part(type)}};
      const Type compared = any_type();
      const Op op = compared != Type::Bool ? one_of(Op::Equal, Op::GreaterEqual)
                    : form < 5             ? one_of(Op::Equal, Op::NotEqual)
                                           : one_of(Op::And, Op::Or);
      return {op, type, {part(compared), part(compared)}};
    }
    if (form == 2) return bitcast(type, depth);
    if (form == 3 && ir::is_float(type)) return math(type, depth);
    const Op op = one_of(Op::Negate, ir::is_float(type) ? Op::Max : Op::ShiftRight);
    if (op == Op::Negate || op == Op::Abs || op == Op::BitNot) return {op, type, {part(type)}};
    if (op >= Op::ShiftLeft) return {op, type, {part(type), part(exact_ ? type : machine_integer())}};
    const bool wraps = op >= Op::WrappingAdd && op <= Op::WrappingMultiply;
    return {wraps && exact_ ? Op::Add : op, type, {part(type), part(type)}};
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }
  Type machine_integer() { return static_cast<Type>(1 + below(8)); }

  ir::Expr lifted(ir::Expr expr) const {
    return exact_ && ir::is_integer(expr.type) ? ir::Expr{Op::Convert, Type::Exact, {std::move(expr)}} : expr;
  }

  ir::Expr leaf(Type wanted) {
    const Type type = wanted == Type::Exact ? machine_integer() : wanted;
    if (below(3) == 0) return lifted({.op = Op::Read, .type = type, .symbol = static_cast<int>(type)});
    if (ir::is_float(type)) {
      constexpr std::array kFloats = {0.0,     -0.0, 1.0,     -2.5,     0.1,      1e-7,
                                      65504.0, 1e20, 1.0 / 3, 0x1p-149, HUGE_VAL, double{NAN}};
      return rewrite::float_constant(type, kFloats.at(below(kFloats.size())), {});
    }
    const std::array<Integer, 4> edges = {ir::lowest(type), ir::highest(type), ir::highest(type) / 2,
                                          ir::lowest(type) / 100};
    return lifted(
        rewrite::constant(type, type == Type::Bool || below(3) == 0 ? edges.at(below(4)) : Integer(below(8)), {}));
  }

  // From an integer, or to one from a leaf, so that the bits of no computed NaN show.
  ir::Expr bitcast(Type wanted, int depth) {
    const Type type = wanted == Type::Exact ? machine_integer() : wanted;
    Type from = Type::Bool;
    while (from == Type::Bool || ir::bytes(from) != ir::bytes(type)) from = static_cast<Type>(below(kMachineTypes));
    ir::Expr operand = ir::is_float(from) ? leaf(from)
                       : exact_           ? ir::Expr{Op::Convert, from, {of(Type::Exact, depth - 1)}}
                                          : of(from, depth - 1);
    return lifted({Op::Bitcast, type, {std::move(operand)}});
  }

  ir::Expr math(Type type, int depth) {
    const auto& all = ir::math_functions();
    const auto found = std::ranges::find(all, below(2) == 0 ? "sqrt" : "fma", &ir::MathFunction::name);
    ir::Expr call{.op = Op::Math, .type = type, .value = found - all.begin()};
    for (int i = 0; i < found->arity; ++i) call.args.push_back(of(type, depth - 1));
    return call;
  }

  std::mt19937_64 random_;
  bool exact_;
};

// It asserts the value, or stores it by way of a variable.
ir::Kernel kernel_around(ir::Expr value, bool asserts) {
  const ir::Expr one = rewrite::constant(Type::Exact, 1, {});
  ir::Kernel kernel{.name = "k", .grid = {one, one, one}, .block = {one, one, one}};
  for (int type = 0; type < kMachineTypes; ++type) {
    kernel.symbols.push_back({fmt::format("a{}", ir::kTypeNames.at(type)), ir::Space::Scalar, static_cast<Type>(type)});
  }
  if (asserts) {
    kernel.body = {{.kind = ir::StmtKind::Assert, .values = {std::move(value)}}};
    return kernel;
  }
  const Type type = value.type;
  const ir::Place local{kMachineTypes}, cell{kMachineTypes + 1, {rewrite::constant(Type::I32, 0, {})}};
  kernel.symbols.push_back({"x", ir::Space::Local, type});
  kernel.symbols.push_back({"Y", ir::Space::Buffer, type, {one}, {}, ir::Direction::Out});
  kernel.body = {{.kind = ir::StmtKind::Declare, .target = local, .values = {std::move(value)}},
                 {.kind = ir::StmtKind::Move, .target = cell, .sources = {local}}};
  return kernel;
}

TEST_CASE("the text of an expression keeps its type, value and faults") {
  const bool asserts = GENERATE(false, true);
  const uint64_t first = setting("KVERIFY_SEED", 0), count = 20 * setting("KVERIFY_KERNELS", 100);
  std::map<std::string, uint64_t> endings;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    RandomExpressions random(seed, asserts);
    const ir::Kernel kernel =
        kernel_around(random.of(asserts ? Type::Bool : random.any_type(), 2 + static_cast<int>(seed % 3)), asserts);
    ir::validate(kernel);
    const std::string text = source::text(kernel);
    INFO("seed " << seed << "\n" << text);
    ir::Kernel again;
    REQUIRE_NOTHROW(again = lower(text));
    const Behaviour wanted = behaviour(kernel, small_inputs(seed));
    REQUIRE_THAT(difference(behaviour(again, small_inputs(seed)), wanted), Catch::Matchers::Equals(""));
    ++endings[wanted.ending];
  }
  CHECK(endings["finished"] > count / 4);
  CHECK(endings["overflow"] > count / 100);
}

}  // namespace
}  // namespace kv::test
