#include "checker/safety/admission.hpp"

#include <algorithm>
#include <cmath>

#include "checker/ir/query.hpp"
#include "checker/logic/terms.hpp"

namespace kv::checker {
namespace {

class ContractEvaluator {
 public:
  struct Undefined {};

  ContractEvaluator(const ir::Kernel& kernel, const ExampleLaunch& launch) : kernel_(kernel), launch_(launch) {}

  void check() {
    for (ir::SymbolId id = 0; id < static_cast<int>(kernel_.symbols.size()); ++id) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (symbol.space == ir::Space::Size) need(stored(id, {}) >= 1 && stored(id, {}) <= ir::kMaxSize);
    }
    check_preconditions(false);
    for (const ir::Symbol& symbol : kernel_.symbols) {
      if (symbol.space == ir::Space::Buffer) check_layout(symbol);
    }
    check_preconditions(true);
  }

 private:
  using Op = ir::Op;

  static void need(bool condition) {
    if (!condition) throw Undefined{};
  }

  void check_preconditions(bool on_contents) {
    for (const ir::Clause& clause : kernel_.preconditions) {
      if (ir::reads_buffer(kernel_, clause.condition) == on_contents) need(value(clause.condition) != 0);
    }
  }

  void check_layout(const ir::Symbol& buffer) {
    const auto bounded = [&](const ir::Expr& expr) {
      Integer number = value(expr);
      need(number >= 0 && number <= ir::kMaxBufferBytes);
      return number;
    };
    Integer elements = 1;
    Integer reach = 1;
    for (size_t i = 0; i < buffer.shape.size(); ++i) {
      const Integer extent = bounded(buffer.shape[i]);
      elements *= extent;
      if (!buffer.strides.empty()) reach += (extent - 1) * bounded(buffer.strides[i]);
    }
    need((buffer.strides.empty() || elements == 0 ? elements : reach) * bytes(buffer.type) <= ir::kMaxBufferBytes);
  }

  Integer stored(ir::SymbolId id, const std::vector<Integer>& indices) const {
    Integer result = launch_.fills.contains(id) ? launch_.fills.at(id) : 0;
    if (launch_.values.contains(id) && launch_.values.at(id).contains(indices))
      result = launch_.values.at(id).at(indices);
    need(result >= lowest(kernel_.symbols[id].type) && result <= highest(kernel_.symbols[id].type));
    return result;
  }

  Integer read(const ir::Expr& expr) {
    if (kernel_.symbols[expr.symbol].space == ir::Space::Bound) return bound_.at(expr.symbol);
    std::vector<Integer> indices;
    for (const ir::Expr& index : expr.args) {
      const Integer extent = value(kernel_.symbols[expr.symbol].shape[indices.size()]);
      indices.push_back(value(index));
      need(indices.back() >= 0 && indices.back() < extent);
    }
    return stored(expr.symbol, indices);
  }

  bool holds_for_all(const ir::Expr& expr) {
    const Integer end = value(expr.args[1]);
    for (Integer& variable = bound_[expr.symbol] = value(expr.args[0]); variable < end; ++variable) {
      if (value(expr.args[2]) == 0) return false;
    }
    return true;
  }

  // The operations that integers and floats have in common.
  template <class Number>
  static Number common(Op op, const Number& a, const Number& b) {
    using std::abs;
    if (op == Op::Negate) return -a;
    if (op == Op::Abs) return abs(a);
    if (op == Op::Add) return a + b;
    if (op == Op::Subtract) return a - b;
    if (op == Op::Multiply) return a * b;
    if (op == Op::Divide) return a / b;
    if (op == Op::Min) return std::min(a, b);
    if (op == Op::Max) return std::max(a, b);
    need(op >= Op::Equal && op <= Op::GreaterEqual);
    const std::array<bool, 6> outcomes = {a == b, a != b, (a < b), a <= b, (a > b), a >= b};
    return outcomes.at(static_cast<size_t>(op) - static_cast<size_t>(Op::Equal)) ? 1 : 0;
  }

  static Integer on_floats(const ir::Expr& expr, const Integer& a, const Integer& b) {
    const ir::Type from = expr.args[0].type;
    const auto real = [&](const Integer& bits) {
      return is_float(from) ? float_value(from, bits.get_ui()) : bits.get_d();
    };
    need(!std::isnan(real(a)) && !std::isnan(real(b)));
    const double result = expr.op == Op::Convert ? real(a) : common(expr.op, real(a), real(b));
    if (is_float(expr.type)) return float_bits(expr.type, result);
    need(expr.type == ir::Type::Bool || std::isfinite(result));
    return expr.type == ir::Type::Bool ? Integer(result != 0 ? 1 : 0) : Integer(result);
  }

  static Integer on_integers(const ir::Expr& expr, const Integer& a, const Integer& b) {
    const Op op = expr.op;
    if (op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide) need(b != 0);
    if (op == Op::ShiftLeft || op == Op::ShiftRight) need(b >= 0 && b <= 64);
    if (op == Op::Convert) return expr.type == ir::Type::Bool ? Integer(a != 0 ? 1 : 0) : a;
    if (op == Op::Remainder) return a % b;
    if (op == Op::CeilDivide) return -logic::floor_divide(-a, b);
    if (op == Op::ShiftLeft) return a << b.get_ui();
    if (op == Op::ShiftRight) return a >> b.get_ui();
    if (op == Op::BitNot) return ~a;
    if (op == Op::BitAnd) return a & b;
    if (op == Op::BitOr) return a | b;
    if (op == Op::BitXor) return a ^ b;
    if (op == Op::Not) return 1 - a;
    return common(op, a, b);
  }

  Integer value(const ir::Expr& expr) {
    constexpr int kMaxSteps = 1'000'000;
    constexpr size_t kMaxBits = 1024;
    need(++steps_ <= kMaxSteps);
    if (expr.op == Op::Constant) return expr.value;
    if (expr.op == Op::Read) return read(expr);
    if (expr.op == Op::Extent) return value(kernel_.symbols[expr.symbol].shape[expr.value.get_ui()]);
    if (expr.op == Op::Forall) return holds_for_all(expr) ? 1 : 0;
    need(!expr.args.empty());
    Integer a = value(expr.args[0]);
    if (expr.op == Op::Select) return value(expr.args[a != 0 ? 1 : 2]);
    if (expr.op == Op::And || expr.op == Op::Or) return (a != 0) == (expr.op == Op::Or) ? a : value(expr.args[1]);
    const Integer b = expr.args.size() > 1 ? value(expr.args[1]) : a;
    Integer result =
        is_float(expr.type) || is_float(expr.args[0].type) ? on_floats(expr, a, b) : on_integers(expr, a, b);
    need(expr.type == ir::Type::Exact ? mpz_sizeinbase(result.get_mpz_t(), 2) <= kMaxBits
                                      : result >= lowest(expr.type) && result <= highest(expr.type));
    return result;
  }

  const ir::Kernel& kernel_;
  const ExampleLaunch& launch_;
  std::map<ir::SymbolId, Integer> bound_;
  int steps_ = 0;
};

}  // namespace

bool admits(const ir::Kernel& kernel, const ExampleLaunch& launch) {
  try {
    ContractEvaluator(kernel, launch).check();
    return true;
  } catch (const ContractEvaluator::Undefined&) {
    return false;
  }
}

}  // namespace kv::checker
