// Mutants of a kernel keep its clause. None may be both proved and seen to be wrong.
#pragma once

#include <functional>

#include "checker/ensures/check.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "kernels/mutator.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace kv::test {

struct MutantCounts {
  int proved = 0, wrong = 0;

  void judge(const std::string& text, uint64_t seeds, const std::function<bool(const ir::Kernel&)>& is_seen_wrong) {
    const size_t start = text.find("  ensures ");
    const std::string clause = text.substr(start, text.find('\n', start) + 1 - start);
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      std::string mutant = mutate(text, seed);
      if (mutant.find("grid") == std::string::npos) continue;
      mutant.insert(mutant.find("grid"), clause);
      const frontend::Compilation compilation = pipeline::load("mutant.kv", mutant, {});
      if (!compilation.errors.empty()) continue;
      const ir::Kernel& kernel = compilation.kernels.at(0);
      const prover::Search safety = prover::search(kernel, {.stop_at_first = true});
      if (!safety.certificate) continue;
      const bool is_proved = ensures_prover::search(checker::check(*safety.certificate)).certificate.has_value();
      const bool is_wrong = is_seen_wrong(kernel);
      INFO(mutant);
      CHECK_FALSE((is_proved && is_wrong));
      proved += is_proved ? 1 : 0;
      wrong += is_wrong ? 1 : 0;
    }
  }
};

}  // namespace kv::test
