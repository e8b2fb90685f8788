#include "driver/pipeline/merge.hpp"

#include <algorithm>
#include <utility>

namespace kv::pipeline {
namespace {

int gravity(PropertyResult::Status status) {
  using enum PropertyResult::Status;
  constexpr std::array kOrder = {Proved, Conditional, Unknown, Refuted, Assumed};
  return static_cast<int>(std::ranges::find(kOrder, status) - kOrder.begin());
}

bool says_the_same(const Diagnostic& one, const Diagnostic& other) {
  return one.kind == other.kind && one.code == other.code &&
         std::ranges::equal(one.labels, other.labels, {}, &Label::span, &Label::span) &&
         (one.code.property() || one.message == other.message);
}

// A part may have several at one place, and a baseline counts them.
void add_new(std::vector<Diagnostic>& known, std::vector<Diagnostic> found) {
  std::erase_if(found, [&](const Diagnostic& each) {
    return std::ranges::any_of(known, [&](const Diagnostic& other) { return says_the_same(each, other); });
  });
  std::ranges::move(found, std::back_inserter(known));
}

}  // namespace

void merge_into(KernelResult& whole, KernelResult part) {
  for (const auto& [property, entry] : part.properties) {
    const auto [known, is_new] = whole.properties.try_emplace(property, entry);
    if (is_new) continue;
    known->second.obligations += entry.obligations;
    if (gravity(entry.status) > gravity(known->second.status)) known->second.status = entry.status;
  }
  if (part.verdict == Verdict::Refuted && whole.verdict != Verdict::Refuted) {
    add_new(whole.unreported, std::exchange(whole.findings, {}));
  }
  if (whole.verdict != Verdict::Refuted && part.verdict != Verdict::Proved) whole.verdict = part.verdict;
  add_new(part.verdict == whole.verdict ? whole.findings : whole.unreported, std::move(part.findings));
  add_new(whole.unreported, std::move(part.unreported));
  add_new(whole.notes, std::move(part.notes));
  if (whole.sizes.empty()) whole.sizes = std::move(part.sizes);
}

void add_finding(KernelResult& whole, Diagnostic finding) {
  using enum PropertyResult::Status;
  const bool is_fault = finding.kind == Diagnostic::Kind::Refuted;
  KernelResult part{.verdict = is_fault ? Verdict::Refuted : Verdict::Unknown};
  // The proofs say nothing of a launch that they may not cover.
  const std::optional<Property> property = finding.code.property();
  const bool has_status = property && whole.properties[*property].status != Assumed;
  for (const auto& entry : whole.properties) part.properties[entry.first].status = has_status ? Conditional : Unknown;
  if (has_status) part.properties[*property].status = is_fault ? Refuted : Unknown;
  part.findings.push_back(std::move(finding));
  merge_into(whole, std::move(part));
}

void factor_contracts(KernelResult& whole) {
  const auto has = [](const std::vector<std::string>& lines, const std::string& line) {
    return std::ranges::count(lines, line) > 0;
  };
  if (whole.contract.empty() && !whole.launches.empty()) {
    whole.contract = whole.launches.front().contract;
    for (const LaunchResult& launch : whole.launches) {
      std::erase_if(whole.contract, [&](const std::string& line) { return !has(launch.contract, line); });
    }
  }
  for (LaunchResult& launch : whole.launches) {
    std::erase_if(launch.contract, [&](const std::string& line) { return has(whole.contract, line); });
  }
}

}  // namespace kv::pipeline
