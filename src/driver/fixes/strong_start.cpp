#include "driver/fixes/strong_start.hpp"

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
  const int64_t tile = counterexample::round_value(counterexample::Features(kernel));
  for (const Term& term : terms) {
    bounds.bounds.push_back(strong_bounds(term, values_to_admit(kernel, term, admitted)));
    with_multiples.bounds.emplace_back(bounds.bounds.back()).multiple = strong_multiple(term, tile);
  }
}

}  // namespace kv::fixes
