#include "driver/pipeline/imported.hpp"

#include <algorithm>

#include "checker/ir/names.hpp"
#include "driver/pipeline/findings.hpp"

namespace kv::pipeline {
namespace {

using PropertyStatus = PropertyResult::Status;

bool is_wanted(const Options& options, Property property) {
  return options.only.empty() || options.only.contains(property);
}

// The properties that were asked for, and that cannot be judged.
std::set<Property> unjudgeable(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, const Options& options) {
  std::set<Property> found;
  if (!caveats.unsized.empty()) found = {Property::Bounds, Property::Coverage};
  // With no extents nothing limits the scalars, and nearly any index could overflow.
  if (!caveats.unsized.empty() && options.only.empty()) found.insert(Property::Overflow);
  if (caveats.has_arbitrary_values && !kernel.postconditions.empty()) found.insert(Property::Ensures);
  std::erase_if(found, [&](Property property) { return !is_wanted(options, property); });
  return found;
}

bool is_unsized(const ir::Symbol& symbol, const cuda_import::Caveats& caveats) {
  return std::ranges::count(caveats.unsized, symbol.name) > 0;
}

// An index outside an array that does have extents is a fault, whatever the others' are.
void add_certain_bounds_faults(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, Options options,
                               KernelResult& result) {
  options.only = {Property::Bounds};
  for (const Diagnostic& finding : verify(kernel, options).result.findings) {
    if (finding.kind != Diagnostic::Kind::Refuted) continue;
    if (finding.symbol >= 0 && is_unsized(kernel.symbols[finding.symbol], caveats)) continue;
    result.verdict = Verdict::Refuted;
    result.properties[Property::Bounds].status = PropertyStatus::Refuted;
    std::ranges::move(result.findings, std::back_inserter(result.unreported));
    result.findings = {finding};
    return;
  }
}

Diagnostic why_unjudged(const ir::Kernel& kernel, const cuda_import::Caveats& caveats) {
  Diagnostic finding{.kind = Diagnostic::Kind::Unknown, .code = Cause::Contract, .labels = {{kernel.span, ""}}};
  if (caveats.unsized.empty()) {
    finding.message = "`ensures` cannot be judged: `" + kernel.name + "` reads a texture, a clock or a random number";
    return finding;
  }
  finding.message = "bounds and coverage cannot be judged: nothing gives the extents of";
  for (const std::string& name : caveats.unsized) {
    finding.message.append(&name == &caveats.unsized.front() ? " `" : ", `").append(name).append("`");
  }
  finding.help =
      "check only what needs none, with `--only race,barrier`, or state them above the kernel:\n// kverify:" +
      caveats.missing_clauses;
  return finding;
}

Outcome verify_in_part(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, const Options& options,
                       const std::set<Property>& left_out) {
  Options rest = options;
  rest.only.clear();
  for (const auto& [property, entry] : describe(kernel).properties) {
    if (is_wanted(options, property) && !left_out.contains(property)) rest.only.insert(property);
  }
  Outcome outcome = rest.only.empty() ? Outcome{describe(kernel)} : verify(kernel, rest);
  if (outcome.error) return outcome;
  KernelResult& result = outcome.result;
  for (auto& [property, entry] : result.properties) {
    if (entry.status == PropertyStatus::Proved) entry.status = PropertyStatus::Conditional;
    if (left_out.contains(property)) entry.status = PropertyStatus::Unknown;
    if (!is_wanted(options, property)) entry.status = PropertyStatus::Assumed;
  }
  if (result.verdict == Verdict::Refuted) return outcome;
  result.verdict = Verdict::Unknown;
  result.findings.push_back(why_unjudged(kernel, caveats));
  if (left_out.contains(Property::Bounds)) add_certain_bounds_faults(kernel, caveats, options, result);
  return outcome;
}

// The replay knows no order but that of barriers.
void doubt_races(KernelResult& result) {
  for (Diagnostic& finding : result.findings) {
    if (finding.kind != Diagnostic::Kind::Refuted || finding.code != Property::Race) continue;
    finding.kind = Diagnostic::Kind::Unknown;
    finding.notes.emplace_back("the kernel has fences and atomics, which may order the two; kverify cannot tell");
    result.properties[Property::Race].status = PropertyStatus::Unknown;
  }
  if (result.verdict == Verdict::Refuted && result.with_status(PropertyStatus::Refuted).empty()) {
    result.verdict = Verdict::Unknown;
  }
}

void describe_contract(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, KernelResult& result) {
  if (result.contract.empty()) return;
  size_t line = 0;  // buffers come first
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space != ir::Space::Buffer) continue;
    if (is_unsized(symbol, caveats)) {
      result.contract[line] =
          std::string(name(symbol.direction)) + " " + symbol.name + ": " + std::string(name(symbol.type)) + "[?]";
    }
    ++line;
  }
  result.contract.emplace_back("no buffer that is written overlaps another");
}

}  // namespace

Outcome verify_imported(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, const Options& options) {
  Outcome outcome;
  KernelResult& result = outcome.result;
  if (caveats.obstacle) {
    result = describe(kernel);
    result.contract.clear();
    result.findings = {*caveats.obstacle};
    for (auto& [property, entry] : result.properties) {
      if (!is_wanted(options, property)) entry.status = PropertyStatus::Assumed;
    }
  } else {
    const std::set<Property> left_out = unjudgeable(kernel, caveats, options);
    outcome = left_out.empty() ? verify(kernel, options) : verify_in_part(kernel, caveats, options, left_out);
    if (caveats.orders_by_fences) doubt_races(result);
    if (caveats.has_arbitrary_values) outcome.accepted.reset();
    describe_contract(kernel, caveats, result);
  }
  result.notes = caveats.notes;
  return outcome;
}

}  // namespace kv::pipeline
