// Each rule about memory, atomics, loops and pipelines proves an idiom, and stops at its slips.
#include "kernels/idioms.hpp"

#include <algorithm>

#include "driver/pipeline/pipeline.hpp"
#include "kernels/sources.hpp"
#include "prove/safety/prover.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

void expect_verdicts(const std::vector<Variant>& variants) {
  CHECK(variants.size() > 100);
  for (const Variant& variant : variants) {
    const KernelResult result = pipeline::verify(lower(variant.source)).result;
    std::string findings;
    for (const Diagnostic& finding : result.findings) findings += name(finding.code) + ": " + finding.message + "\n";
    INFO(variant.idiom << "\n" << variant.source << findings);
    const auto is_expected = [&](const Diagnostic& finding) {
      return (finding.kind == Diagnostic::Kind::Refuted) == variant.is_replayed &&
             finding.code.property() == variant.fault;
    };
    CHECK(result.verdict == (!variant.fault        ? Verdict::Proved
                             : variant.is_replayed ? Verdict::Refuted
                                                   : Verdict::Unknown));
    if (!variant.fault) continue;
    CHECK(std::ranges::any_of(result.findings, is_expected));
    // `verify` stops at a fault that it sees early, which would hide a false proof.
    CHECK_FALSE(prover::search(lower(variant.source), {.stop_at_first = true}).certificate);
  }
}

TEST_CASE("each right form of an idiom is proved, and each slip is refuted") { expect_verdicts(idiom_variants()); }

TEST_CASE("each right form of a pipeline is proved, and no slip is", "[pipelines]") {
  expect_verdicts(pipeline_variants());
}

}  // namespace
}  // namespace kv::test
