#include "driver/pipeline/bound.hpp"

#include <algorithm>

#include "checker/ir/names.hpp"
#include "checker/ir/text.hpp"
#include "driver/pipeline/findings.hpp"

namespace kv::pipeline {
namespace {

using PropertyStatus = PropertyResult::Status;

// The properties that were asked for, and that cannot be judged.
std::set<Property> unjudgeable(const imported::Bound& bound, const Options& options) {
  std::set<Property> found;
  if (!bound.unsized.empty()) found = {Property::Bounds, Property::Coverage};
  // With no extents nothing limits the scalars, and nearly any index could overflow.
  if (!bound.unsized.empty() && options.only.empty()) found.insert(Property::Overflow);
  if (!bound.why_no_ensures.empty()) found.insert(Property::Ensures);
  std::erase_if(found, [&](Property property) { return !options.checks(property); });
  return found;
}

bool is_unsized(const ir::Symbol& symbol, const imported::Bound& bound) {
  return std::ranges::count(bound.unsized, symbol.name) > 0;
}

// An index outside an array that does have extents is a fault, whatever the others' are.
void add_certain_bounds_faults(const imported::Bound& bound, Options options, KernelResult& result) {
  options.only = {Property::Bounds};
  for (const Diagnostic& finding : verify(bound.kernel, options).result.findings) {
    if (finding.kind != Diagnostic::Kind::Refuted) continue;
    if (finding.symbol >= 0 && is_unsized(bound.kernel.symbols[finding.symbol], bound)) continue;
    result.verdict = Verdict::Refuted;
    result.properties[Property::Bounds].status = PropertyStatus::Refuted;
    std::ranges::move(result.findings, std::back_inserter(result.unreported));
    result.findings = {finding};
    return;
  }
}

Diagnostic why_unjudged(const imported::Bound& bound, const std::set<Property>& left_out) {
  Diagnostic finding{.kind = Diagnostic::Kind::Unknown, .code = Cause::Contract, .labels = {{bound.kernel.span, ""}}};
  if (left_out == std::set{Property::Ensures}) {
    finding.message = "`ensures` cannot be judged: " + bound.why_no_ensures;
    return finding;
  }
  finding.message = "bounds and coverage cannot be judged: nothing gives the extents of";
  for (const std::string& name : bound.unsized) {
    finding.message.append(&name == &bound.unsized.front() ? " `" : ", `").append(name).append("`");
  }
  finding.help = "check only what needs none, with `--only race,barrier`";
  if (!bound.missing_clauses.empty()) {
    finding.help += ", or state them above the kernel:\n// kverify:" + bound.missing_clauses;
  }
  return finding;
}

Outcome verify_in_part(const imported::Bound& bound, const Options& options, const std::set<Property>& left_out) {
  Options rest = options;
  rest.only.clear();
  for (const auto& [property, entry] : describe(bound.kernel).properties) {
    if (options.checks(property) && !left_out.contains(property)) rest.only.insert(property);
  }
  Outcome outcome = rest.only.empty() ? Outcome{describe(bound.kernel)} : verify(bound.kernel, rest);
  if (outcome.error) return outcome;
  KernelResult& result = outcome.result;
  if (left_out.contains(Property::Ensures)) result.properties[Property::Ensures] = {};
  for (auto& [property, entry] : result.properties) {
    if (entry.status == PropertyStatus::Proved) entry.status = PropertyStatus::Conditional;
    if (left_out.contains(property)) entry.status = PropertyStatus::Unknown;
    if (!options.checks(property)) entry.status = PropertyStatus::Assumed;
  }
  if (result.verdict == Verdict::Refuted) return outcome;
  result.verdict = Verdict::Unknown;
  result.findings.push_back(why_unjudged(bound, left_out));
  if (left_out.contains(Property::Bounds)) add_certain_bounds_faults(bound, options, result);
  return outcome;
}

// Why the replayed fault may be none in the CUDA kernel; empty if it is one.
std::string doubt_about(const Diagnostic& finding, const imported::Bound& bound) {
  if (finding.symbol >= 0 && bound.kernel.symbols[finding.symbol].name == bound.indirect) {
    return "the access is through a pointer kept in memory, and kverify does not know where such pointers point";
  }
  return bound.why_no_faults;
}

void doubt_faults(const imported::Bound& bound, KernelResult& result) {
  if (result.verdict != Verdict::Refuted) return;
  std::set<Property> certain;
  for (Diagnostic& finding : result.findings) {
    const std::optional<Property> property = finding.code.property();
    if (finding.kind != Diagnostic::Kind::Refuted || !property) continue;
    const std::string doubt = doubt_about(finding, bound);
    if (doubt.empty()) {
      certain.insert(*property);
    } else {
      finding.kind = Diagnostic::Kind::Unknown;
      finding.notes.push_back(doubt);
    }
  }
  for (const Property property : result.with_status(PropertyStatus::Refuted)) {
    if (!certain.contains(property)) result.properties[property].status = PropertyStatus::Unknown;
  }
  if (certain.empty()) result.verdict = Verdict::Unknown;
}

void reword(Diagnostic& finding, const std::vector<lifted::Remark>& remarks) {
  for (const lifted::Remark& remark : remarks) {
    if (finding.code != remark.property || finding.span() != remark.span) continue;
    finding.message = (finding.kind == Diagnostic::Kind::Refuted ? "" : "could not rule this out: ") + remark.message;
    finding.tile = {};
    return;
  }
}

}  // namespace

std::vector<std::string> contract_of(const imported::Bound& bound) {
  std::vector<std::string> lines = ir::contract_lines(bound.kernel);
  size_t line = 0;  // buffers come first
  for (const ir::Symbol& symbol : bound.kernel.symbols) {
    if (symbol.space != ir::Space::Buffer) continue;
    if (is_unsized(symbol, bound)) {
      lines[line] =
          std::string(name(symbol.direction)) + " " + symbol.name + ": " + std::string(name(symbol.type)) + "[?]";
    }
    ++line;
  }
  lines.insert(lines.end(), bound.terms.begin(), bound.terms.end());
  lines.emplace_back("no buffer that is written overlaps another");
  return lines;
}

KernelResult unverified(const ir::Kernel& kernel, Diagnostic finding, const Options& options) {
  KernelResult result = describe(kernel);
  result.contract.clear();
  result.findings = {std::move(finding)};
  for (auto& [property, entry] : result.properties) {
    if (!options.checks(property)) entry.status = PropertyStatus::Assumed;
  }
  return result;
}

Outcome judge_bound(const imported::Bound& bound, const lifted::Kernel& lifted, const Options& options,
                    bool wants_reason) {
  if (bound.obstacle) return {unverified(bound.kernel, *bound.obstacle, options)};
  const std::set<Property> left_out = unjudgeable(bound, options);
  if (!wants_reason) return left_out.empty() ? try_to_prove(bound.kernel, options) : Outcome{};
  Outcome outcome = left_out.empty() ? verify(bound.kernel, options) : verify_in_part(bound, options, left_out);
  if (outcome.error) return outcome;
  KernelResult& result = outcome.result;
  for (Diagnostic& finding : result.findings) reword(finding, lifted.remarks);
  doubt_faults(bound, result);
  if (bound.has_arbitrary_values) outcome.accepted.reset();
  result.contract = contract_of(bound);
  return outcome;
}

}  // namespace kv::pipeline
