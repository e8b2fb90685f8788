// The weakest simple precondition under which a kernel is proved.
#pragma once

#include "driver/fixes/bench.hpp"
#include "driver/fixes/precondition.hpp"

namespace kv::fixes {

// The kernel with one more precondition, or with none if the text is empty. Nothing if that is not valid.
using WithCondition = std::function<std::optional<Variant>(const std::string& condition)>;

// Rather than about `ensures`, a limit of kverify's, or a construct that it cannot read.
inline bool is_about_safety(const Diagnostic& finding) {
  return finding.code.property().value_or(Property::Ensures) != Property::Ensures;
}

// Finds a strong conjunction that proves, then drops and relaxes its parts while the bench lasts. The result has been
// proved, and may ask nothing. It shuts out ordinary launches only by multiples: a bound would merely hide their fault.
std::optional<Precondition> weakest_precondition(const ir::Kernel& kernel, std::vector<Term> terms,
                                                 const std::vector<Diagnostic>& findings, const WithCondition& with,
                                                 Bench& bench);

}  // namespace kv::fixes
