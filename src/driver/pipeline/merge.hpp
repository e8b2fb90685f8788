// One result from those of a kernel's contract and launches.
#pragma once

#include "base/diagnostics/results.hpp"

namespace kv::pipeline {

// Refuted beats unknown, which beats proved. The contract and the launches of `whole` stay as they are.
void merge_into(KernelResult& whole, KernelResult part);

// The same for a finding that no verification gave.
void add_finding(KernelResult& whole, Diagnostic finding);

// Moves the lines that the contracts of all launches have to the kernel's, if it has none, and drops those it has.
void factor_contracts(KernelResult& whole);

}  // namespace kv::pipeline
