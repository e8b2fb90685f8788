#include "driver/fixes/strong_start.hpp"

#include "passes/rewrite/build.hpp"
#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/screen.hpp"

namespace kv::fixes {
namespace {

constexpr int64_t kStrongBound = 1 << 10;  // it keeps a product of three below 2^31
constexpr int64_t kThreadsOfAWarp = 32;

// The values that the bounds of a term must let through.
std::vector<Integer> values_to_admit(const ir::Kernel& kernel, const Term& term,
                                     const std::vector<interpreter::Launch>& launches) {
  std::vector<Integer> values = term.fixed;
  for (const interpreter::Launch& launch : launches) {
    if (const auto value = interpreter::evaluate(kernel, launch, term.value)) values.push_back(*value);
  }
  return values;
}

Precondition::Bounds strong_bounds(const Term& term, const std::vector<Integer>& values) {
  Precondition::Bounds bounds{term.name};
  int64_t most = kStrongBound;
  if (term.kind == Term::Kind::BlockExtent) return bounds;
  if (term.kind == Term::Kind::Signed || term.kind == Term::Kind::Unsigned) bounds.least = 1;
  for (const Integer& value : values) {
    if (value < 1)
      bounds.least =
          value == 0 && bounds.least && term.kind == Term::Kind::Signed ? std::optional<int64_t>(0) : std::nullopt;
    while (most <= kHalfOfInts && value > most) most *= 2;
  }
  if (most <= kHalfOfInts) bounds.most = most;
  return bounds;
}

int64_t strong_multiple(const Term& term, int64_t round) {
  if (term.kind == Term::Kind::GridExtent) return 1;
  Integer multiple = term.kind == Term::Kind::BlockExtent ? kThreadsOfAWarp : round;
  for (const Integer& value : term.fixed) multiple = gcd(multiple, value);
  return multiple.get_si();
}

// The contract may admit no multiples of all tiles, as when the host keeps a kernel for small sizes.
int64_t admitted_tile(const ir::Kernel& kernel, const std::vector<Term>& terms) {
  const auto number = [](int64_t value) { return rewrite::constant(ir::Type::Exact, value, {}); };
  const int64_t whole = counterexample::round_value(counterexample::Features(kernel));
  for (int64_t tile = whole; tile % 2 == 0; tile /= 2) {
    ir::Kernel contract{
        .symbols = kernel.symbols, .preconditions = kernel.preconditions, .grid = kernel.grid, .block = kernel.block};
    interpreter::NamedValues wanted;
    for (const Term& term : terms) {
      const int64_t multiple = strong_multiple(term, tile);
      if (multiple == 1) continue;
      const ir::Expr rest = rewrite::make(ir::Op::Remainder, ir::Type::Exact, {}, term.value, number(multiple));
      contract.preconditions.push_back({rewrite::make(ir::Op::Greater, ir::Type::Bool, {}, term.value, number(0)), ""});
      contract.preconditions.push_back({rewrite::make(ir::Op::Equal, ir::Type::Bool, {}, rest, number(0)), ""});
      wanted.emplace_back(term.name, multiple);
    }
    if (counterexample::launch_near(contract, wanted)) return tile;
  }
  return whole;
}

}  // namespace

StrongStart::StrongStart(const ir::Kernel& kernel, const std::vector<Term>& terms,
                         const std::vector<Diagnostic>& findings) {
  for (const Diagnostic& finding : findings) {
    if (finding.kind != Diagnostic::Kind::Refuted || finding.is_unusual) continue;
    interpreter::NamedValues arguments;
    for (const NamedInteger& size : finding.sizes) arguments.emplace_back(size.name, Integer(size.value));
    if (auto launch = counterexample::launch_near(kernel, arguments)) failing.push_back(std::move(*launch));
  }
  std::vector<interpreter::Launch> admitted = failing;
  if (auto least = counterexample::launch_near(kernel, {})) admitted.push_back(std::move(*least));
  const int64_t tile = admitted_tile(kernel, terms);
  for (const Term& term : terms) {
    bounds.bounds.push_back(strong_bounds(term, values_to_admit(kernel, term, admitted)));
    with_multiples.bounds.emplace_back(bounds.bounds.back()).multiple = strong_multiple(term, tile);
  }
}

}  // namespace kv::fixes
