// What the contract and CUDA's limits say of a launch that runs.
#include <algorithm>

#include "passes/simplify/ranges.hpp"

namespace kv::simplify {
namespace {

// The machine integer that a part of a specification reads, if that is all it does.
const Expr* argument_read(const Expr& expr) {
  const bool converts = expr.op == Op::Convert && expr.type == Type::Exact && ir::is_integer(expr.args[0].type);
  return converts && expr.args[0].op == Op::Read && expr.args[0].args.empty() ? &expr.args[0] : nullptr;
}

}  // namespace

// With `n % 4 == 0`, the term of n becomes 4 times a new atom.
void Ranges::assume_multiple(const Expr& remainder) {
  const Expr* argument = argument_read(remainder.args[0]);
  const Expr& divisor = remainder.args[1];
  if (argument == nullptr || !is_constant(divisor) || divisor.value < 2) return;
  const Term old = known_[argument->symbol].term;
  if (old->summands.size() != 1 || exact_quotient(old, divisor.value)) return;
  const Integer factor = lcm(divisor.value, gcd(old->summands[0].coefficient, old->constant));
  const Interval range = facts_.range(old);
  set(argument->symbol, {facts_.unknown({range.low / factor, range.high / factor}) * factor});
}

// With `n == 4 * m`, the term of n becomes that of the other side.
void Ranges::assume_equalities(const Expr& condition) {
  if (condition.op == Op::And) {
    for (const Expr& part : condition.args) assume_equalities(part);
  }
  if (condition.op != Op::Equal) return;
  if (condition.args[0].op == Op::Remainder && is_constant(condition.args[1], 0)) assume_multiple(condition.args[0]);
  const size_t side = argument_read(condition.args[0]) != nullptr ? 0 : 1;
  const Expr* argument = argument_read(condition.args[side]);
  const Expr& other = condition.args[1 - side];
  if (argument == nullptr || reads(other, argument->symbol)) return;
  Known known = {value(other).term};
  if (const Expr* twin = argument_read(other)) known.copied = known_[twin->symbol].copied.value_or(*twin);
  facts_.learn(known.term, facts_.range(known_[argument->symbol].term));
  set(argument->symbol, std::move(known));
}

void Ranges::assume_launch() {
  for (SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    if (kernel_.symbols[id].space == ir::Space::Size) forget(id, {kernel_.symbols[id].least_size(), ir::kMaxSize});
    if (kernel_.symbols[id].space == ir::Space::Scalar) forget(id);
  }
  // A clause says more once the signs of its parts are known.
  constexpr int kReadings = 3;
  for (int reading = 0; reading < kReadings; ++reading) {
    for (const ir::Clause& clause : kernel_.preconditions) {
      facts_.learn(value(clause.condition).truth);
      assume_equalities(clause.condition);
    }
    const auto limit = [&](Op op, size_t axis, const Expr& extent, int64_t most) {
      const Term term = coordinates_[{op, axis}] = value(extent).term;
      facts_.learn(term, {1, most});
      return term;
    };
    Term threads = facts_.constant(1);
    for (size_t axis = 0; axis < 3; ++axis) {
      const Term extent = limit(Op::BlockDim, axis, kernel_.block[axis], ir::kMaxBlock[axis]);
      threads = exact_result(facts_, Op::Multiply, threads, extent);
    }
    facts_.learn(threads, {1, ir::kMaxThreads});
    for (const Term count : {threads, coordinates_.at({Op::BlockDim, 0})}) {
      const Term rest = exact_result(facts_, Op::Remainder, count, facts_.constant(ir::kWarpSize));
      has_whole_warps_ = has_whole_warps_ || facts_.is_evident(is_zero(rest));
    }
    for (size_t axis = 0; axis < 3; ++axis) limit(Op::GridDim, axis, kernel_.grid[axis], ir::kMaxGrid[axis]);
  }
  for (const auto& [index, count] : {std::pair(Op::BlockIdx, Op::GridDim), std::pair(Op::ThreadIdx, Op::BlockDim)}) {
    for (size_t axis = 0; axis < 3; ++axis) {
      const Term extent = coordinates_.at({count, axis});
      const Integer last = std::clamp<Integer>(facts_.range(extent).high, 1, ir::kMaxGrid[0]) - 1;
      const Term coordinate = coordinates_[{index, axis}] = last == 0 ? facts_.constant(0) : facts_.unknown({0, last});
      facts_.learn(less(coordinate, extent));
    }
  }
}

}  // namespace kv::simplify
