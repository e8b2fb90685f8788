#include "driver/pipeline/programs.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/rules.hpp"
#include "checker/safety/certificate.hpp"
#include "driver/pipeline/findings.hpp"

namespace kv::pipeline {
namespace {

// Each costs a search for a counterexample, and a mistake in a long chain tends to repeat.
constexpr int kMostFailingLaunches = 16;

class ProgramJudge {
 public:
  ProgramJudge(const program::Program& program, const Options& options)
      : program_(program), options_{options.deadline, options.only}, outcome_{describe(program)} {
    for (auto& [property, entry] : result().properties)
      entry.status = options_.checks(property) ? Standing::Proved : Standing::Assumed;
  }

  ProgramOutcome judge(const std::optional<std::string>& stored) && {
    if (stored && options_.only.empty() && reuse(*stored)) return std::move(outcome_);
    for (const program::Violation& violation : violations(program_)) report(violation);
    if (options_.checks(Property::Launch)) judge_launches(0, program_.launches.size());
    for (size_t i = 0; i < program_.kernels.size() && !outcome_.error; ++i) judge_kernel(i);
    if (outcome_.error) return std::move(outcome_);
    if (!result().findings.empty()) {
      conclude_from_findings();
    } else if (options_.only.empty()) {
      accept(program::check(checker::certificate_head(program::kCertificateFormat) +
                            ",\n\"program\":" + to_json(program_).dump() + ",\n\"kernels\":[\n" + kernels_ +
                            "],\n\"guarded\":" + nlohmann::json(guarded_).dump() + ",\n\"guards\":[\n" + guards_ +
                            "]}\n"));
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

  KernelResult& result() { return outcome_.result; }

  void accept(program::Accepted accepted) {
    for (const auto& [property, count] : accepted.obligation_counts())
      result().properties[property].obligations = count;
    result().verdict = Verdict::Proved;
    outcome_.accepted = std::move(accepted);
  }

  bool reuse(const std::string& certificate) try {
    program::Accepted accepted = program::check(certificate);
    if (accepted.program() != program_) return false;
    accept(std::move(accepted));
    return result().reused = true;
  } catch (const checker::Unreadable&) {
    return false;
  } catch (const checker::Rejected&) {
    return false;
  }

  // Keeps the part's certificate, and gives its findings.
  std::vector<Diagnostic> absorb(Outcome part, std::string& certificates) {
    outcome_.error = part.error;
    if (part.accepted) certificates += (certificates.empty() ? "" : ",") + part.accepted->certificate();
    return std::move(part.result.findings);
  }

  void judge_kernel(size_t index) {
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

  // One guard for all of them if that can be proved. Otherwise halving finds the launches that are to blame.
  void judge_launches(size_t first, size_t count) {
    if (outcome_.error || failing_launches_ == kMostFailingLaunches) return;
    if (count == 1) return judge_launch(first);
    if (prove_together(first, count)) return;
    judge_launches(first, count / 2);
    judge_launches(first + count / 2, count - count / 2);
  }

  bool prove_together(size_t first, size_t count) try {
    Outcome outcome = try_to_prove(program::guard(program_, first, count).kernel, {options_.deadline});
    if (!outcome.accepted) return false;
    absorb(std::move(outcome), guards_);
    guarded_.push_back(count);
    return true;
  } catch (const ir::InvalidKernel&) {
    return false;
  }

  void judge_launch(size_t index) {
    const program::Launch& launch = program_.launches[index];
    program::Guard guard;
    try {
      guard = program::guard(program_, index, 1);
    } catch (const ir::InvalidKernel&) {
      outcome_.error = {"this launch cannot be verified", launch.span,
                        "a buffer that a `requires` reads must be given in its own shape, and arguments must be small"};
      return;
    }
    guarded_.push_back(1);
    std::vector<Diagnostic> found = absorb(verify(guard.kernel, {options_.deadline}), guards_);
    for (Diagnostic& finding : found) {
      const ir::Span span = finding.span();
      if (std::cmp_equal(span.file, program_.frame.files.size())) {
        finding = about_claim(finding, launch, guard, span.line - 1);
      }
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

  Diagnostic about_claim(const Diagnostic& found, const program::Launch& launch, const program::Guard& guard,
                         size_t index) const {
    const program::Claim& claim = guard.claims.at(index);
    const std::string& callee = program_.kernels[launch.kernel].name;
    Diagnostic finding{.kind = Diagnostic::Kind::Unknown,
                       .code = Property::Launch,
                       .message = "could not show that " + claim.text,
                       .labels = {{launch.span, ""}}};
    if (claim.reads_result) {
      finding.notes.emplace_back("nothing is known of the values that an earlier launch wrote");
      finding.help = "let `" + callee + "` test the values itself";
      return finding;
    }
    const ir::Expr& condition = guard.kernel.body[index].values[0];
    if (condition.op != ir::Op::Or || condition.args[1].op != ir::Op::Constant) {
      finding.help = "if that is meant to hold, give the program `requires " + ir::text(guard.kernel, condition) + "`";
    }
    if (found.kind != Diagnostic::Kind::Refuted) return finding;
    finding.kind = found.kind;
    finding.message = "this launch can break the contract of `" + callee + "`";
    finding.labels[0].text = "it needs that " + claim.text;
    take_sizes(finding, found);
    if (found.code != Property::Assert) finding.notes.push_back(found.message);
    return finding;
  }

  static void take_sizes(Diagnostic& finding, const Diagnostic& replayed) {
    std::string values;
    for (const NamedInteger& size : finding.sizes = replayed.sizes) {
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
    const auto is_open = [](const Diagnostic& finding) { return finding.kind != Diagnostic::Kind::Refuted; };
    const bool refuted = !std::ranges::all_of(findings, is_open);
    result().verdict = refuted ? Verdict::Refuted : Verdict::Unknown;
    const bool unfinished = std::ranges::any_of(findings, [](const Diagnostic& finding) {
      return !finding.code.property();  // a timeout, say
    });
    for (auto& [property, entry] : result().properties) {
      if (entry.status == Standing::Proved) entry.status = unfinished ? Standing::Unknown : Standing::Conditional;
      for (const Diagnostic& finding : findings) {
        if (finding.code != property || entry.status == Standing::Refuted) continue;
        entry.status = is_open(finding) ? Standing::Unknown : Standing::Refuted;
      }
    }
    if (!refuted) return;
    std::ranges::copy_if(findings, std::back_inserter(result().unreported), is_open);
    std::erase_if(findings, is_open);
  }

  const program::Program& program_;
  Options options_;
  ProgramOutcome outcome_;
  std::string kernels_, guards_;  // their certificates, with commas between
  std::vector<size_t> guarded_;   // how many launches each guard is for
  int failing_launches_ = 0;
};

}  // namespace

ProgramOutcome verify(const program::Program& program, const Options& options) {
  return ProgramJudge(program, options).judge(options.stored_certificate);
}

ProgramOutcome verify_program_certificate(std::string certificate) {
  const program::Accepted accepted = program::check(std::move(certificate));
  return ProgramJudge(accepted.program(), {}).judge(accepted);
}

KernelResult describe(const program::Program& program) {
  KernelResult result = describe(program.frame);
  result.contract = contract_lines(program);
  return result;
}

}  // namespace kv::pipeline
