#include "driver/pipeline/launch_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/validate.hpp"
#include "language/imported/claims.hpp"

namespace kv::pipeline {
namespace {

using imported::Claim;

// Each claim is an assertion in a kernel of one thread, so that the prover and the replay judge it like any other.
class LaunchChecker {
 public:
  LaunchChecker(const imported::Kernel& kernel, const lifted::Launch* launch, const Options& options)
      : claims_(imported::claims_on(kernel, launch)),
        site_(launch != nullptr ? launch->site : kernel.lifted.kernel.span),
        options_(options),
        for_assertions_{.deadline = options.deadline, .only = {Property::Assert}},
        check_{.choice = {.launch = launch, .are_apart = true}} {}

  LaunchCheck run() {
    const bool has_contract = claims_.premises.preconditions.size() > claims_.host_clauses;
    if (claims_.claims.empty() && (!has_contract || check_.choice.launch == nullptr)) return check_;
    ir::Kernel all = claims_.premises;
    for (const Claim& claim : claims_.claims) all.body.push_back(assertion(claim.condition));
    ir::validate(all);
    const Outcome together = try_to_prove(all, for_assertions_);
    if (together.error) {
      check_.runs = claims_.contract_places.contains(together.error->span);
      if (check_.runs) report_breach(together.error->span);
    } else if (together.result.verdict != Verdict::Proved) {
      check_.choice.host_prevails = claims_.claims.empty();  // it is open whether the launch can meet the contract
      for (const Claim& claim : claims_.claims) {
        if (!check_.finding || check_.finding->kind != Diagnostic::Kind::Refuted) judge(claim);
      }
    }
    return check_;
  }

 private:
  ir::Stmt assertion(const ir::Expr& condition) const {
    return {.kind = ir::StmtKind::Assert, .values = {condition}, .span = site_};
  }

  void add_values(const std::vector<NamedInteger>& values, Diagnostic& finding) const {
    finding.sizes = values;
    std::vector<std::string> parts;
    parts.reserve(values.size());
    for (const NamedInteger& each : values) parts.push_back(each.name + " = " + each.value);
    if (!parts.empty()) finding.notes.push_back(fmt::format("with {}", fmt::join(parts, ", ")));
  }

  void report_breach(const ir::Span& clause) {
    Diagnostic& finding = check_.finding.emplace(broken_contract(site_, clause));
    ir::Kernel reached = claims_.premises;
    reached.preconditions.resize(claims_.host_clauses);
    reached.body = {assertion({.type = ir::Type::Bool})};
    const KernelResult result = verify(reached, for_assertions_).result;
    if (result.verdict != Verdict::Refuted) return;
    std::vector<NamedInteger> values = result.findings.front().sizes;
    std::erase_if(values, [&](const NamedInteger& each) { return std::ranges::count(result.sizes, each.name) > 0; });
    add_values(values, finding);
    if (options_.checks(Property::Launch)) finding.kind = Diagnostic::Kind::Refuted;
  }

  void add_shown(const Claim& claim, Diagnostic& finding) const try {
    ir::Evaluator evaluator(claims_.premises, [&](ir::SymbolId id, const std::vector<Integer>&) {
      const auto found = std::ranges::find(finding.sizes, claims_.premises.symbols[id].name, &NamedInteger::name);
      if (found == finding.sizes.end()) throw ir::Evaluator::Undefined{};
      return Integer(found->value);
    });
    std::vector<std::string> parts;
    parts.reserve(claim.shown.size());
    for (const auto& [words, value] : claim.shown) parts.push_back(words + " is " + evaluator.value(value).get_str());
    finding.labels.front().text = fmt::to_string(fmt::join(parts, ", and "));
  } catch (const ir::Evaluator::Undefined&) {
    return;
  }

  void judge(const Claim& claim) {
    ir::Kernel kernel = claims_.premises;
    kernel.body = {assertion(claim.condition)};
    const bool can_refute = claim.is_exact && options_.checks(claim.property);
    const KernelResult result =
        (can_refute ? verify(kernel, for_assertions_) : try_to_prove(kernel, for_assertions_)).result;
    if (result.verdict == Verdict::Proved) return;
    Diagnostic finding{.kind = Diagnostic::Kind::Unknown,
                       .code = claim.property,
                       .message = "could not rule out that " + claim.fault,
                       .labels = {{site_, ""}}};
    if (claim.place.span.line > 0) finding.labels.push_back(claim.place);
    if (result.verdict == Verdict::Refuted) {
      finding.kind = Diagnostic::Kind::Refuted;
      finding.message = claim.fault;
      finding.is_unusual = result.findings.front().is_unusual;
      add_values(result.findings.front().sizes, finding);
      add_shown(claim, finding);
      check_.finding = std::move(finding);
    } else if (claim.kind == Claim::Kind::Shape) {
      check_.choice.host_prevails = true;
    } else if (claim.kind == Claim::Kind::Apart) {
      check_.choice.are_apart = false;
    } else if (!check_.finding) {
      check_.finding = std::move(finding);
    }
  }

  const imported::Claims claims_;
  const ir::Span site_;
  const Options& options_;
  const Options for_assertions_;
  LaunchCheck check_;
};

}  // namespace

LaunchCheck check_launch(const imported::Kernel& kernel, const lifted::Launch* launch, const Options& options) {
  return LaunchChecker(kernel, launch, options).run();
}

void note_unfollowed(const imported::Kernel& kernel, const lifted::Launch& launch, Diagnostic& finding) {
  if (finding.kind != Diagnostic::Kind::Refuted || launch.unfollowed.empty()) return;
  const std::set<std::string> unfollowed = imported::unfollowed_values(kernel, launch);
  std::vector<std::string> names;
  for (const NamedInteger& each : finding.sizes) {
    if (unfollowed.contains(each.name)) names.push_back(each.name);
  }
  if (names.empty()) return;
  finding.notes.push_back(
      fmt::format("kverify does not follow exactly how the host computes `{}`, so check that it can give {}",
                  fmt::join(names, "`, `"), names.size() == 1 ? "this value" : "these values"));
}

Diagnostic broken_contract(const ir::Span& site, const ir::Span& clause) {
  return {.kind = Diagnostic::Kind::Unknown,
          .code = Property::Launch,
          .message = "this launch breaks the kernel's contract",
          .labels = {{site, ""}, {clause, "it never meets this"}}};
}

}  // namespace kv::pipeline
