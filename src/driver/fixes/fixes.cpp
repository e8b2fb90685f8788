#include "driver/fixes/fixes.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "driver/fixes/candidates.hpp"
#include "driver/fixes/probe.hpp"
#include "driver/fixes/weakest.hpp"
#include "driver/pipeline/load.hpp"
#include "language/syntax/parse.hpp"

namespace kv::fixes {
namespace {

// The budget of one kernel. A big kernel or file gets fewer tries, each being slower.
constexpr int kMostProofs = 4;
constexpr int kObligationsToProve = 600;
constexpr int kMostCompilations = 40;
constexpr size_t kBytesToCompile = 100'000;

using Generator = void (*)(const Outline&, const Diagnostic&, Candidates&);

// One fix is offered from each inner list.
std::vector<std::vector<Generator>> generators(Property property) {
  switch (property) {
    case Property::Race: return {{order_engines, hoist_barriers, wait_for_more, add_barriers, order_updates}};
    case Property::Ready: return {{fill_skipped_cells, hoist_barriers, wait_for_more, add_barriers, require_multiples}};
    case Property::Barrier: return {{hoist_barriers, require_multiples}};
    case Property::Bounds:
      return {{fill_loads, require_valid_contents, guard_access, require_bounds, require_multiples}};
    case Property::Overflow: return {{widen_to_i64}, {require_small_buffers, require_bounds}};
    case Property::Launch: return {{require_launch_limits, require_bounds}};
    case Property::Coverage: return {{round_grid_up, require_multiples, require_bounds}};
    case Property::Alignment: return {{require_multiples}};
    case Property::Assert: return {{require_bounds, require_multiples}};
    case Property::Allocated: return {{wait_for_more, wait_before_the_end}};
    case Property::Termination: return {{mark_unbounded}};
    case Property::Ensures: break;
  }
  return {};
}

// Calls `use` unless the kernel has no source in the kernel language.
void with_outline(const Subject& subject, const std::function<void(const Outline&)>& use) {
  if (subject.sources.empty()) return;
  std::vector<InputError> errors;
  const std::optional<syntax::File> tree = syntax::parse(subject.sources.front().text, 0, errors);
  if (!tree) return;
  for (const syntax::Kernel& kernel : tree->kernels) {
    if (kernel.signature.name.text == subject.kernel.name)
      use(Outline(subject.sources.front(), *tree, kernel, subject.kernel));
  }
}

// A vote gives a value, and the proof cannot tell that it went missing.
int count_votes(const ir::Kernel& kernel) {
  int votes = 0;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    const ir::Effects effects = ir::effects(kernel, stmt);
    if (effects.orders && effects.result == ir::Result::Vote) ++votes;
  });
  return votes;
}

frontend::Compilation compile(const Subject& subject, std::string text) {
  frontend::Options configuration = subject.configuration;
  configuration.only = subject.kernel.name;
  return pipeline::load(subject.sources.front().path, std::move(text), configuration);
}

class Trials {
 public:
  Trials(const Subject& subject, int compilations, int proofs)
      : subject_(subject), compilations_(compilations), proofs_(proofs) {}

  bool exhausted() const {
    const auto& deadline = subject_.options.deadline;
    return compilations_ <= 0 || proofs_ <= 0 || (deadline && std::chrono::steady_clock::now() > *deadline);
  }

  bool proves(const Edits& edits, std::vector<Arguments> probes) {
    const SourceFile& source = subject_.sources.front();
    std::string text = apply_edits(source, edits);
    if (exhausted() || text == source.text || !tried_.insert(text).second) return false;
    --compilations_;
    const frontend::Compilation edited = compile(subject_, std::move(text));
    if (edited.kernels.size() != 1 || count_votes(edited.kernels.front()) != count_votes(subject_.kernel)) return false;
    if (subject_.options.only.empty() && faults(edited.kernels.front(), std::move(probes))) return false;
    --proofs_;
    return pipeline::is_proved(edited.kernels.front(), subject_.options);
  }

 private:
  static bool faults(const ir::Kernel& kernel, std::vector<Arguments> probes) {
    for (const int size : {3, 37, 128}) {
      Arguments& arguments = probes.emplace_back();
      for (const ir::Symbol& symbol : kernel.symbols) {
        if (symbol.space == ir::Space::Size) arguments[symbol.name] = size;
      }
    }
    const interpreter::Interpreter compiled(kernel);
    return std::ranges::any_of(
        probes, [&](const Arguments& arguments) { return probe(compiled, arguments) == interpreter::Status::Faulted; });
  }

  const Subject& subject_;
  int compilations_, proofs_;
  std::set<std::string> tried_;
};

std::optional<Fix> first_proved(const std::vector<Generator>& kinds, const Outline& outline, const Diagnostic& finding,
                                const std::vector<Arguments>& faulty_launches, Trials& trials) {
  for (const Generator generate : kinds) {
    if (trials.exhausted()) break;
    Candidates candidates;
    generate(outline, finding, candidates);
    for (Candidate& candidate : candidates) {
      std::vector<Arguments> probes = faulty_launches;
      if (candidate.probe) probes.push_back(*candidate.probe);
      if (trials.proves(candidate.fix.edits, std::move(probes))) return std::move(candidate.fix);
    }
  }
  return std::nullopt;
}

std::optional<Fix> weakest_requires(const Subject& subject, const Outline& outline, const KernelResult& result) {
  std::vector<Term> terms;
  for (ir::SymbolId id = 0; id < std::ssize(subject.kernel.symbols); ++id) {
    if (auto term = term_for(subject.kernel, id, subject.kernel.symbols[id].name)) terms.push_back(std::move(*term));
  }
  const auto with = [&](const std::string& condition) -> std::optional<Variant> {
    if (condition.empty()) return std::nullopt;
    const frontend::Compilation edited =
        compile(subject, apply_edits(subject.sources.front(), outline.add_clause("requires " + condition)));
    if (edited.kernels.size() != 1) return std::nullopt;
    const auto kernel = std::make_shared<const ir::Kernel>(edited.kernels.front());
    return Variant{[kernel] { return *kernel; },
                   [kernel, &subject] { return pipeline::is_proved(*kernel, subject.options); }};
  };
  Bench bench(result, subject.options);
  const std::optional<Precondition> found = weakest_precondition(subject.kernel, terms, result.findings, with, bench);
  if (!found) return std::nullopt;
  return Fix{"add " + found->wording(), outline.add_clause("requires " + found->text()), Fix::Kind::Requires,
             found->text()};
}

// Gives the finding that it answers, if any.
Diagnostic* suggest_edits(const Subject& subject, const Outline& outline, KernelResult& result) {
  int obligations = 1;
  for (const auto& [property, entry] : result.properties) obligations += entry.obligations;
  const auto affordable = static_cast<int>(kBytesToCompile / subject.sources.front().text.size());
  Trials trials(subject, std::clamp(affordable, 4, kMostCompilations),
                std::clamp(kObligationsToProve / obligations, 1, kMostProofs));
  std::vector<Arguments> faulty_launches;
  for (const Diagnostic& finding : result.findings) {
    if (finding.kind == Diagnostic::Kind::Refuted) faulty_launches.push_back(arguments_of(finding));
  }
  for (Diagnostic& finding : result.findings) {
    const std::optional<Property> property = finding.code.property();
    if (!property || finding.labels.empty()) continue;
    for (const std::vector<Generator>& kinds : generators(*property)) {
      if (auto fix = first_proved(kinds, outline, finding, faulty_launches, trials)) finding.fixes.push_back(*fix);
    }
    if (!finding.fixes.empty()) return &finding;
  }
  return nullptr;
}

}  // namespace

void suggest(const Subject& subject, KernelResult& result) {
  with_outline(subject, [&](const Outline& outline) {
    Diagnostic* answered = suggest_edits(subject, outline, result);
    const bool is_done = answered && (!answered->is_unusual || answered->fixes.back().kind == Fix::Kind::Requires);
    if (is_done || result.findings.empty() || !std::ranges::all_of(result.findings, is_about_safety)) return;
    if (auto fix = weakest_requires(subject, outline, result)) {
      (answered ? *answered : result.findings.front()).fixes.push_back(std::move(*fix));
    }
  });
}

std::vector<Diagnostic> removable_barriers(const Subject& subject) {
  std::vector<Diagnostic> notes;
  if (!subject.options.only.empty()) return notes;  // a barrier may serve a property that was not checked
  with_outline(subject, [&](const Outline& outline) {
    const auto count = static_cast<int>(outline.statements().size());
    Trials trials(subject, count, count);
    Edits removed;  // of two barriers in a row either can go, but not both
    for (const auto& statement : outline.statements()) {
      const bool is_phase = statement->is(syntax::StmtKind::Phase);
      const bool is_barrier =
          is_phase || statement->is(syntax::StmtKind::Sync) || statement->is(syntax::StmtKind::WarpSync);
      if (!is_barrier || statement->in_helper) continue;  // another kernel may need a helper's barrier
      const ir::Span& span = statement->syntax->span;
      const Edits edits =
          is_phase ? outline.replace(outline.begin(span), outline.end(span), "") : outline.remove(*statement);
      if (!trials.proves(removed + edits, {})) continue;
      removed = removed + edits;
      notes.push_back({.kind = Diagnostic::Kind::Note,
                       .code = Cause::RemovableBarrier,
                       .message = is_phase ? "no property needs the barrier that ends this phase"
                                           : "no property needs this barrier",
                       .labels = {{span, ""}},
                       .fixes = {{is_phase ? "make it a plain block" : "remove it", edits}}});
    }
  });
  return notes;
}

}  // namespace kv::fixes
