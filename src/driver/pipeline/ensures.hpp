// The second layer: what a safe kernel computes. It runs only after safety, so it cannot weaken safety.
#pragma once

#include "driver/pipeline/pipeline.hpp"

namespace kv::pipeline {

// Both take an outcome in which every safety property holds, and give the final one.
Outcome judge_ensures(const ir::Kernel& kernel, Outcome outcome, const Options& options, bool wants_reason);

// Goes by the outcome's certificate alone. Throws checker::Unreadable or checker::Rejected.
Outcome judge_certified_ensures(const checker::Accepted& accepted, Outcome outcome);

// Enters the status of the clauses, and lowers the verdict unless they are proved.
void record_ensures(const ir::Kernel& kernel, KernelResult& result, PropertyResult::Status status);
Diagnostic open_clause(const ir::Clause& clause, std::string reason, std::string help);

}  // namespace kv::pipeline
