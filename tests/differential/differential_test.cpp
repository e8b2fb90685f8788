// The prover against the interpreter, on kernels that nobody has looked at. docs/testing.md says how to run more.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <unordered_set>

#include "checker/ir/asynchronous.hpp"
#include "checker/safety/check.hpp"
#include "execute/interpreter/contract.hpp"
#include "kernels/behaviour.hpp"
#include "kernels/generator.hpp"
#include "kernels/idioms.hpp"
#include "kernels/mutator.hpp"
#include "kernels/sources.hpp"
#include "refute/counterexample/explain.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

// A proved kernel gets a short search, for there are many. An unknown one gets a second, longer than `verify` makes.
constexpr double kEffortOnProved = 0.03, kEffortOnUnknown = 3;
// In percent, of the kernels in which either search finds a fault.
constexpr double kLeastRefuted = 98;

// For long runs: a kernel that is not proved cannot be proved falsely, and its search is most of the cost.
bool judges_proofs_only() { return setting("KVERIFY_PROOFS_ONLY", 0) != 0; }

class Campaign {
 public:
  explicit Campaign(std::string kind) : kind_(std::move(kind)) {}

  bool is_new(const std::string& source) { return seen_.insert(std::hash<std::string>()(source)).second; }

  void judge(uint64_t seed, const std::string& source, const ir::Kernel& kernel) {
    INFO(kind_ << " seed " << seed << "\n" << source);
    std::string verdict = "error";
    CHECK_NOTHROW(verdict = verdict_of(kernel));
    CHECK(verdict != "unsound");
    ++counts[verdict];
    ++total;
    const char* folder = std::getenv("KVERIFY_KEEP");
    if (folder != nullptr && verdict != "proved" && verdict != "refuted" && verdict != "no_launch") {
      std::ofstream(std::filesystem::path(folder) / fmt::format("{}_{}_{}.kv", verdict, kind_, seed)) << source;
    }
    if (total % 500 == 0) print();
  }

  double share(const char* verdict) { return 100.0 * counts[verdict] / total; }
  double share_of_faulty_refuted() { return 100.0 * counts["refuted"] / (counts["refuted"] + counts["missed"]); }

  void check_shares(double least_proved) {
    CHECK(share("proved") > least_proved);
    if (judges_proofs_only()) return;
    CHECK(share("refuted") > 20);
    CHECK(share_of_faulty_refuted() >= kLeastRefuted);
  }

  void print() {
    fmt::print(
        "{} {}: {:.1f}% proved, {:.1f}% refuted, {:.1f}% unknown, {:.1f}% with no launch; {} unsound, {} errors; "
        "{:.1f}% of the faulty ones refuted\n",
        total, kind_, share("proved"), share("refuted"), share("unknown") + share("missed"), share("no_launch"),
        counts["unsound"], counts["error"], share_of_faulty_refuted());
    std::fflush(stdout);
  }

  std::map<std::string, int> counts;
  int total = 0;

 private:
  // The prover runs to its first open obligation, and to its end only if the search needs its guesses.
  static std::string verdict_of(const ir::Kernel& kernel) {
    const auto faulty = [&](const std::vector<prover::OpenObligation>& open, double effort) {
      return !counterexample::explain(kernel, open, {.effort = effort}).counterexamples.empty();
    };
    const prover::Search search = prover::search(kernel, {.stop_at_first = true});
    if (search.unsatisfiable) {
      // A clause can be at fault itself, although no launch meets them all.
      auto found = counterexample::explain(kernel, {}, {.effort = kEffortOnProved}).counterexamples;
      const auto is_admitted = [&](auto& each) { return interpreter::admit(kernel, each.launch, {}).runnable(); };
      return std::ranges::any_of(found, is_admitted) ? "unsound" : "no_launch";
    }
    if (search.certificate) {
      checker::check(*search.certificate);
      if (ir::is_pipelined(kernel) && !fault_of_pipeline(kernel).empty()) return "unsound";
      return faulty({}, kEffortOnProved) ? "unsound" : "proved";
    }
    if (judges_proofs_only()) return "unknown";
    if (faulty({}, kEffortOnProved) || faulty(prover::search(kernel).open, 1)) return "refuted";
    return faulty({}, kEffortOnUnknown) ? "missed" : "unknown";
  }

  std::string kind_;
  std::unordered_set<size_t> seen_;
};

void judge_generated(const std::string& kind, std::string (*generator)(uint64_t)) {
  Campaign campaign(kind);
  const auto count = static_cast<int>(setting("KVERIFY_KERNELS", 150));
  for (uint64_t seed = setting("KVERIFY_SEED", 0); campaign.total < count; ++seed) {
    const std::string source = generator(seed);
    if (campaign.is_new(source)) campaign.judge(seed, source, lower(source));
  }
  campaign.print();
  campaign.check_shares(20);
}

TEST_CASE("no generated kernel is both proved and faulty", "[generated]") { judge_generated("generated", generate); }

TEST_CASE("no kernel of idioms is both proved and faulty", "[idioms]") {
  judge_generated("idioms", generate_from_idioms);
}

TEST_CASE("no pipeline is both proved and faulty", "[pipelines]") { judge_generated("pipelines", generate_pipeline); }

Campaign judge_mutants(const std::string& kind, const std::function<std::string(uint64_t)>& parent,
                       double least_proved = 10) {
  Campaign campaign(kind);
  const auto count = static_cast<int>(setting("KVERIFY_KERNELS", 150));
  for (uint64_t seed = setting("KVERIFY_SEED", 0); campaign.total < count; ++seed) {
    const std::string source = mutate(parent(seed), seed);
    if (!campaign.is_new(source)) continue;
    ir::Kernel kernel;
    try {
      kernel = lower(source);
    } catch (const std::invalid_argument&) {
      continue;  // the edit made an input error
    }
    campaign.judge(seed, source, kernel);
  }
  campaign.print();
  campaign.check_shares(least_proved);
  return campaign;
}

TEST_CASE("no mutant of a corpus kernel is both proved and faulty", "[mutants]") {
  std::vector<const CorpusFile*> parents;
  for (const CorpusFile& file : corpus()) {
    if (file.expected.empty() || file.path.find("/traps/") != std::string::npos) parents.push_back(&file);
  }
  Campaign campaign = judge_mutants("mutants", [&](uint64_t seed) { return parents[seed % parents.size()]->text; });
  // Even if every unknown one were faulty.
  if (!judges_proofs_only())
    CHECK(campaign.counts["refuted"] >= 19 * (campaign.counts["unknown"] + campaign.counts["missed"]));
}

TEST_CASE("no mutant of a generated kernel is both proved and faulty", "[hybrids]") {
  judge_mutants("hybrids", generate);
}

TEST_CASE("no mutant of a kernel of idioms is both proved and faulty", "[steered]") {
  judge_mutants("steered", generate_from_idioms);
}

TEST_CASE("no mutant of a pipeline is both proved and faulty", "[rings]") {
  // Nearly every change to a ring breaks it, so few mutants can be proved.
  std::vector<Variant> parents = pipeline_variants();
  std::erase_if(parents, [](const Variant& each) { return each.fault.has_value(); });
  judge_mutants(
      "rings", [&](uint64_t seed) { return parents[seed % parents.size()].source; }, 5);
}

}  // namespace
}  // namespace kv::test
