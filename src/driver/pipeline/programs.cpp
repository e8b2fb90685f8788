#include "driver/pipeline/programs.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/facts.hpp"
#include "checker/program/guard.hpp"
#include "checker/program/rules.hpp"
#include "checker/safety/certificate.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/program_ensures.hpp"
#include "driver/pipeline/program_facts.hpp"
#include "refute/counterexample/programs.hpp"

namespace kv::pipeline {
namespace {

// Each costs a search for a counterexample, and a mistake in a long chain tends to repeat.
constexpr int kMostFailingLaunches = 16;

class ProgramJudge {
 public:
  ProgramJudge(const program::Program& program, const Options& options)
      : facts_{program}, options_{options.deadline, options.only}, outcome_{describe(program)} {
    for (auto& [property, entry] : result().properties)
      entry.status = options_.checks(property) ? Standing::Proved : Standing::Assumed;
  }

  ProgramOutcome judge(const std::optional<std::string>& stored) && {
    if (stored && options_.only.empty() && reuse(*stored)) return std::move(outcome_);
    facts_ = prove_facts(program_, options_);
    for (const program::Violation& violation : violations(program_)) report(violation);
    if (options_.checks(Property::Launch)) judge_all_launches();
    for (size_t i = 0; i < program_.kernels.size() && !outcome_.error; ++i) judge_kernel(i);
    if (outcome_.error) return std::move(outcome_);
    if (!result().findings.empty()) {
      conclude_from_findings();
    } else if (options_.only.empty()) {
      accept(program::check(certificate()));
    } else {
      result().verdict = Verdict::Proved;
    }
    return std::move(outcome_);
  }

  ProgramOutcome judge(const program::Accepted& accepted) && {
    accept(accepted);
    return std::move(outcome_);
  }

 private:
  using Standing = PropertyResult::Status;

  static bool is_open(const Diagnostic& finding) { return finding.kind != Diagnostic::Kind::Refuted; }

  KernelResult& result() { return outcome_.result; }

  std::string certificate() const {
    const std::string lent = std::ranges::max(lenders_) == 0 ? "" : ",\n\"lenders\":" + nlohmann::json(lenders_).dump();
    return checker::certificate_head(program::kCertificateFormat) + ",\n\"program\":" + to_json(program_).dump() +
           ",\n\"kernels\":[\n" + kernels_ + "],\n\"guarded\":" + nlohmann::json(guarded_).dump() + lent +
           ",\n\"guards\":[\n" + guards_ + "]}\n";
  }

  void accept(program::Accepted accepted) {
    for (const auto& [property, count] : accepted.obligation_counts())
      result().properties[property].obligations = count;
    result().verdict = Verdict::Proved;
    outcome_.accepted = std::move(accepted);
  }

  bool reuse(const std::string& certificate) try {
    program::Accepted accepted = program::check(certificate);
    if (without_facts(accepted.program()) != without_facts(program_)) return false;
    accept(std::move(accepted));
    return result().reused = true;
  } catch (const checker::Unreadable&) {
    return false;
  } catch (const checker::Rejected&) {
    return false;
  }

  static void append(std::string& certificates, const std::string& certificate) {
    certificates += (certificates.empty() ? "" : ",") + certificate;
  }

  // Keeps the part's certificate, and gives its findings.
  std::vector<Diagnostic> absorb(Outcome part, std::string& certificates) {
    outcome_.error = part.error;
    if (part.accepted) append(certificates, part.accepted->certificate());
    return std::move(part.result.findings);
  }

  void judge_kernel(size_t index) {
    if (facts_.certificates.contains(index)) return append(kernels_, facts_.certificates.at(index));
    const ir::Kernel& kernel = program_.kernels[index];
    const auto launch = std::ranges::find(program_.launches, index, &program::Launch::kernel);
    Outcome part = verify(kernel, options_);
    std::ranges::move(part.result.unreported, std::back_inserter(result().unreported));
    for (Diagnostic& finding : absorb(std::move(part), kernels_)) {
      if (launch != program_.launches.end()) {
        finding.notes.push_back("in `" + describe(kernel).title() + "`, which `" + program_.frame.name +
                                "` launches on line " + std::to_string(launch->span.line));
      }
      result().findings.push_back(std::move(finding));
    }
  }

  // A guard assumes only the facts of the launches before its run, so one that needs a later fact starts a new run.
  void judge_all_launches() {
    size_t first = 0;
    for (size_t i = 1; i < program_.launches.size(); ++i) {
      const std::set<size_t> lenders = program::lenders(program_, i, 1, 1);
      if (lenders.lower_bound(first) == lenders.end()) continue;
      judge_launches(first, i - first);
      first = i;
    }
    judge_launches(first, program_.launches.size() - first);
  }

  // One guard for all of them if that can be proved. Otherwise halving finds the launches that are to blame.
  void judge_launches(size_t first, size_t count) {
    if (outcome_.error || failing_launches_ == kMostFailingLaunches) return;
    if (prove_together(first, count)) return;
    if (count == 1) return judge_launch(first);
    judge_launches(first, count / 2);
    judge_launches(first + count / 2, count - count / 2);
  }

  bool prove_together(size_t first, size_t count) try {
    for (const size_t most : kLenderLimits) {
      const program::Guard guard = program::guard(program_, first, count, most);
      if (const checker::Accepted* proof = proof_of(guard.kernel)) {
        append(guards_, proof->certificate());
        guarded_.push_back(count);
        lenders_.push_back(guard.lenders.size());
        return true;
      }
      if (guard.lenders.size() < most) break;
    }
    return false;
  } catch (const ir::InvalidKernel&) {
    return false;
  }

  // Launches that repeat have guards that repeat.
  const checker::Accepted* proof_of(const ir::Kernel& guard) {
    const auto known = std::ranges::find(proved_guards_, guard, &checker::Accepted::kernel);
    if (known != proved_guards_.end()) return &*known;
    Outcome outcome = try_to_prove(guard, {options_.deadline});
    return outcome.accepted ? &proved_guards_.emplace_back(std::move(*outcome.accepted)) : nullptr;
  }

  void judge_launch(size_t index) {
    const program::Launch& launch = program_.launches[index];
    program::Guard guard;
    try {
      guard = program::guard(program_, index, 1, kLenderLimits.back());
    } catch (const ir::InvalidKernel&) {
      outcome_.error = {"this launch cannot be verified", launch.span,
                        "its arguments and its kernel's contract are too large"};
      return;
    }
    guarded_.push_back(1);
    lenders_.push_back(guard.lenders.size());
    std::vector<Diagnostic> found = absorb(verify(guard.kernel, {options_.deadline}), guards_);
    // No call gets this far, because of a launch that has been reported.
    if (outcome_.error && !guard.lenders.empty()) {
      outcome_.error.reset();
      found = {open_launch(launch, "this launch is ever made")};
    }
    for (Diagnostic& finding : found) {
      const ir::Span span = finding.span();
      if (std::cmp_equal(span.file, program_.frame.files.size())) {
        finding = about_claim(finding, launch, guard, span.line - 1);
      } else if (!guard.lenders.empty() && span == program_.frame.span && finding.code.property()) {
        finding = open_launch(launch, "the `ensures` of the earlier launches is defined in the program's terms");
      }
    }
    const auto reads_results = [](const program::Claim& claim) { return !claim.writers.empty(); };
    if (!found.empty() && std::ranges::all_of(found, is_open) && std::ranges::any_of(guard.claims, reads_results)) {
      if (std::optional<Diagnostic> breach = replayed_breach(index)) found = {std::move(*breach)};
    }
    for (Diagnostic& finding : found) {
      // A fault in the program's own contract shows in every guard.
      const auto repeats = [&](const Diagnostic& other) {
        return other.span() == finding.span() && other.message == finding.message;
      };
      if (std::ranges::none_of(result().findings, repeats)) result().findings.push_back(std::move(finding));
    }
    if (!found.empty() && ++failing_launches_ == kMostFailingLaunches && index + 1 < program_.launches.size()) {
      result().findings.back().notes.push_back("the launches after line " + std::to_string(launch.span.line) +
                                               " were not examined");
    }
  }

  // A fault of the guard says nothing if it rests on made-up results, so the launches before this one are run.
  std::optional<Diagnostic> replayed_breach(size_t index) const {
    const std::optional<interpreter::Fault> fault = counterexample::find_breach(program_, index, options_.deadline);
    if (!fault) return std::nullopt;
    Diagnostic finding = describe(program_.frame, *fault);
    finding.message = can_break(program_.launches[index]);
    return finding;
  }

  std::string can_break(const program::Launch& launch) const {
    return "this launch can break the contract of `" + program_.kernels[launch.kernel].name + "`";
  }

  static Diagnostic open_launch(const program::Launch& launch, const std::string& claim) {
    return {.kind = Diagnostic::Kind::Unknown,
            .code = Property::Launch,
            .message = "could not show that " + claim,
            .labels = {{launch.span, ""}}};
  }

  // Says what is missing from each launch that has a part in the results.
  void explain_results(Diagnostic& finding, const program::Claim& claim, const program::Guard& guard) const {
    if (claim.reads_floats) {
      finding.notes.emplace_back(
          "nothing is known of the floats that an earlier launch wrote: `ensures` reads them as real numbers, and "
          "`requires` as the device's");
      return;
    }
    std::set<size_t> involved = guard.lenders, kernels;
    involved.insert(claim.writers.begin(), claim.writers.end());
    for (const size_t index : involved) {
      const program::Launch& writer = program_.launches[index];
      if (!kernels.insert(writer.kernel).second) continue;
      const std::string subject =
          "`" + program_.kernels[writer.kernel].name + "`, launched on line " + std::to_string(writer.span.line);
      if (facts_.losses.contains(writer.kernel)) {
        std::ranges::copy(facts_.losses.at(writer.kernel), std::back_inserter(finding.notes));
      } else if (guard.lenders.contains(index)) {
        finding.notes.push_back("it does not follow from the `ensures` of " + subject);
      } else {
        finding.notes.push_back(subject + ", writes these values and has no `ensures` about integers");
      }
    }
    finding.help = "give the kernel that writes the values an `ensures` that implies it, or " + finding.help;
  }

  Diagnostic about_claim(const Diagnostic& found, const program::Launch& launch, const program::Guard& guard,
                         size_t index) const {
    const program::Claim& claim = guard.claims.at(index);
    const std::string& callee = program_.kernels[launch.kernel].name;
    Diagnostic finding = open_launch(launch, claim.text);
    if (!claim.writers.empty()) {
      finding.help = "let `" + callee + "` test the values itself";
      explain_results(finding, claim, guard);
      finding.notes.emplace_back("no call that was replayed showed a fault");
      return finding;
    }
    const ir::Expr& condition = guard.kernel.body[index].values[0];
    if (condition.op != ir::Op::Or || condition.args[1].op != ir::Op::Constant) {
      finding.help = "if that is meant to hold, give the program `requires " + ir::text(guard.kernel, condition) + "`";
    }
    if (found.kind != Diagnostic::Kind::Refuted) return finding;
    finding.kind = found.kind;
    finding.message = can_break(launch);
    finding.labels[0].text = "it needs that " + claim.text;
    take_sizes(finding, found);
    if (found.code != Property::Assert) finding.notes.push_back(found.message);
    return finding;
  }

  // A guard may have an argument of its own.
  void take_sizes(Diagnostic& finding, const Diagnostic& replayed) const {
    std::string values;
    for (const NamedInteger& size : replayed.sizes) {
      if (std::ranges::count(program_.frame.symbols, size.name, &ir::Symbol::name) == 0) continue;
      finding.sizes.push_back(size);
      values += (values.empty() ? "replayed with " : ", ") + size.name + " = " + size.value;
    }
    if (!values.empty()) finding.notes.push_back(values);
  }

  // The fault shows in any admitted call in which the buffer has an element, so one is searched for.
  void report(const program::Violation& violation) {
    if (!options_.checks(violation.property)) return;
    ir::Kernel probe = program_.frame;
    ir::Expr is_empty{.type = ir::Type::Bool};
    for (const ir::Expr& extent : probe.symbols[violation.buffer].shape) {
      is_empty = {
          ir::Op::Or, ir::Type::Bool, {is_empty, {ir::Op::Equal, ir::Type::Bool, {extent, {.type = ir::Type::Exact}}}}};
    }
    for (ir::Symbol& symbol : probe.symbols) symbol.direction = ir::Direction::In;
    probe.postconditions.clear();
    probe.body = {{.kind = ir::StmtKind::Assert, .values = {is_empty}, .span = violation.span}};
    const KernelResult call = verify(probe, {options_.deadline}).result;

    Diagnostic finding{.kind = call.verdict == Verdict::Refuted ? Diagnostic::Kind::Refuted : Diagnostic::Kind::Unknown,
                       .code = violation.property,
                       .message = violation.message,
                       .labels = {{violation.span, ""}}};
    if (call.verdict == Verdict::Refuted) take_sizes(finding, call.findings.front());
    if (violation.property == Property::Race) finding.help = "give the kernel another `buffer` to write";
    result().findings.push_back(std::move(finding));
  }

  void conclude_from_findings() {
    std::vector<Diagnostic>& findings = result().findings;
    const bool refuted = !std::ranges::all_of(findings, is_open);
    result().verdict = refuted ? Verdict::Refuted : Verdict::Unknown;
    const bool unfinished = std::ranges::any_of(findings, [](const Diagnostic& finding) {
      return !finding.code.property();  // a timeout, say
    });
    for (auto& [property, entry] : result().properties) {
      if (entry.status == Standing::Proved)
        entry.status = unfinished || property == Property::Ensures ? Standing::Unknown : Standing::Conditional;
      for (const Diagnostic& finding : findings) {
        if (finding.code != property || entry.status == Standing::Refuted) continue;
        entry.status = is_open(finding) ? Standing::Unknown : Standing::Refuted;
      }
    }
    if (!refuted) return;
    std::ranges::copy_if(findings, std::back_inserter(result().unreported), is_open);
    std::erase_if(findings, is_open);
  }

  ProgramFacts facts_;
  const program::Program& program_ = facts_.program;
  Options options_;
  ProgramOutcome outcome_;
  std::string kernels_, guards_;  // their certificates, with commas between
  std::vector<size_t> guarded_;   // how many launches each guard is for
  std::vector<size_t> lenders_;   // how many lend it their facts
  std::vector<checker::Accepted> proved_guards_;
  int failing_launches_ = 0;
};

}  // namespace

ProgramOutcome verify(const program::Program& program, const Options& options) {
  return judge_ensures(program, ProgramJudge(program, options).judge(options.stored_certificate), options);
}

ProgramOutcome verify_program_certificate(std::string certificate) {
  const program::Accepted accepted = program::check(std::move(certificate));
  return judge_certified_ensures(accepted, ProgramJudge(accepted.program(), {}).judge(accepted));
}

KernelResult describe(const program::Program& program) {
  KernelResult result = describe(program.frame);
  result.contract = contract_lines(program);
  return result;
}

}  // namespace kv::pipeline
