#include "driver/fixes/cuda.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "checker/ir/query.hpp"
#include "driver/fixes/cuda_contract.hpp"
#include "driver/fixes/cuda_sites.hpp"
#include "driver/fixes/weakest.hpp"

namespace kv::fixes {
namespace {

constexpr size_t kMostAddedBarriers = 3, kSitesForARace = 4;
constexpr int kMostBarrierTrials = 24, kMostImports = 2, kMostSearchesBesideBarriers = 2, kMostOthersChecked = 16;

bool wants_a_barrier(Property property) { return property == Property::Race || property == Property::Ready; }

// The barriers tried so far, and the two accesses that are still not ordered.
struct Unordered {
  std::vector<AddedBarrier> added;
  std::optional<ir::Span> earlier;
  ir::Span later;
};

// Lines of the comment, under which a kernel is proved.
struct Additions {
  std::string extents;
  Precondition precondition;

  std::vector<std::string> items() const {
    std::vector<std::string> all;
    if (!extents.empty()) all.push_back(extents);
    if (!precondition.text().empty()) all.push_back("requires " + precondition.text());
    return all;
  }
};

class CudaFixer {
 public:
  CudaFixer(const CudaSubject& subject, const imported::Bound& failing, const KernelResult& result)
      : subject_(subject), failing_(failing), findings_(result.findings), bench_(result, subject.options) {}

  std::optional<Fix> find() {
    if (!failing_.unsized.empty() &&
        (subject_.options.checks(Property::Bounds) || subject_.options.checks(Property::Coverage))) {
      const std::optional<std::string> extents = missing_extents(subject_.kernel, failing_, subject_.options);
      if (!extents) return std::nullopt;
      extents_ = *extents;
    }
    if (std::optional<Fix> fix = add_barriers()) return fix;
    if (std::optional<Fix> fix = mark_unbounded()) return fix;
    const std::optional<Additions> additions = additions_for(subject_.kernel, findings_);
    if (!additions || additions->items().empty()) return std::nullopt;
    return with_comment({.kind = extents_.empty() ? Fix::Kind::Requires : Fix::Kind::Extents}, *additions);
  }

 private:
  // It is replayed under the launch that failed, and proved under all.
  std::optional<Variant> variant_of(const imported::Kernel& kernel, const std::string& condition) const try {
    std::string items = extents_;
    if (!condition.empty()) items += (items.empty() ? "requires " : ", requires ") + condition;
    auto stated = std::make_shared<imported::Kernel>(items.empty() ? kernel : imported::with_items(kernel, items));
    const auto replayed = [stated, this] {
      imported::Bound bound = imported::bind(*stated, failing_.choice);
      if (bound.obstacle) return failing_.kernel;
      return std::move(bound.kernel);
    };
    return Variant{replayed, [stated, this] { return pipeline::is_proved(*stated, subject_.options); }};
  } catch (const InputError&) {
    return std::nullopt;
  }

  std::optional<Additions> additions_for(const imported::Kernel& kernel, const std::vector<Diagnostic>& findings) {
    const auto with = [&](const std::string& condition) { return variant_of(kernel, condition); };
    const auto found =
        weakest_precondition(failing_.kernel, terms_of(subject_.kernel, failing_), findings, with, bench_);
    if (!found) return std::nullopt;
    return Additions{extents_, *found};
  }

  std::optional<Fix> with_comment(Fix fix, const Additions& additions) const {
    if (additions.items().empty()) return fix;
    const std::optional<TextEdit> edit = comment_edit(subject_.sources, subject_.kernel, additions.items());
    if (!edit) return std::nullopt;
    fix.edits.push_back(*edit);
    fix.precondition = additions.precondition.text();
    std::vector<std::string> parts;
    if (!additions.extents.empty()) parts.push_back("`" + additions.extents + "`");
    if (!fix.precondition.empty()) parts.push_back(additions.precondition.wording());
    parts.front().insert(1, "// kverify: ");
    fix.description += fmt::format("{} {}", fix.description.empty() ? "add" : ", and", fmt::join(parts, " and "));
    return fix;
  }

  // A loop that was seen to hang has a fault, which the mark would only hide.
  std::optional<Fix> mark_unbounded() const {
    const auto may_not_end = [](const Diagnostic& finding) {
      return finding.kind == Diagnostic::Kind::Unknown && finding.code == Property::Termination;
    };
    if (!std::ranges::all_of(findings_, may_not_end) ||
        !pipeline::is_proved(imported::with_items(subject_.kernel, "unbounded"), subject_.options))
      return std::nullopt;
    const std::optional<TextEdit> edit = comment_edit(subject_.sources, subject_.kernel, {"unbounded"});
    if (!edit) return std::nullopt;
    return Fix{"add `// kverify: unbounded`, so that the kernel's `while` loops are not claimed to end", {*edit}};
  }

  // Breadth first, so that one barrier comes before two. Each replay tells which race is left.
  std::optional<Fix> add_barriers() {
    const auto race = std::ranges::find_if(findings_, [](const Diagnostic& finding) {
      return finding.kind == Diagnostic::Kind::Refuted && !finding.is_unusual && !finding.threads.empty() &&
             wants_a_barrier(finding.code.property().value_or(Property::Ensures)) &&
             finding.threads.front().block == finding.threads.back().block;
    });
    if (race == findings_.end() || !subject_.options.checks(Property::Barrier)) return std::nullopt;
    CudaSites sites(subject_.kernel.lifted.kernel, subject_.sources);
    std::deque<Unordered> waiting = {
        {{}, race->labels.size() > 1 ? std::optional(race->labels.back().span) : std::nullopt, race->span()}};
    std::vector<std::vector<AddedBarrier>> partial;  // they order the accesses, and leave a fault of another kind
    std::set<std::set<AddedBarrier>> tried;
    for (; !waiting.empty(); waiting.pop_front()) {
      const Unordered& state = waiting.front();
      std::vector<const CudaSite*> cuts = sites.cuts(state.earlier, state.later, state.added);
      cuts.resize(std::min(cuts.size(), state.added.empty() ? 2 * kSitesForARace : kSitesForARace));
      for (const CudaSite* site : cuts) {
        std::vector<AddedBarrier> added = state.added;
        added.push_back({site});
        if (!tried.emplace(added.begin(), added.end()).second || std::ssize(tried) > kMostBarrierTrials) continue;
        if (std::optional<Fix> fix = try_barriers(sites, std::move(added), waiting, partial)) return fix;
      }
    }
    partial.resize(std::min<size_t>(partial.size(), kMostSearchesBesideBarriers));
    for (const std::vector<AddedBarrier>& added : partial) {
      const std::optional<Additions> additions = additions_for(with_barriers(sites, added), {});
      if (!additions) continue;
      if (std::optional<Fix> fix = confirmed(sites, added, *additions)) return fix;
    }
    return std::nullopt;
  }

  imported::Kernel with_barriers(const CudaSites& sites, const std::vector<AddedBarrier>& added) const {
    imported::Kernel kernel = subject_.kernel;
    kernel.lifted.kernel.body = sites.body_with(added);
    return kernel;
  }

  std::optional<Fix> try_barriers(const CudaSites& sites, std::vector<AddedBarrier> added,
                                  std::deque<Unordered>& waiting, std::vector<std::vector<AddedBarrier>>& partial) {
    const std::optional<Variant> variant =
        bench_.can_replay() ? variant_of(with_barriers(sites, added), "") : std::nullopt;
    if (!variant) return std::nullopt;
    const std::optional<counterexample::Counterexample> found = bench_.screen(*variant).found;
    if (!found && partial.empty() && bench_.proves(*variant)) return confirmed(sites, added, {extents_, {}});
    if (!found || !found->oddity.empty()) {
      partial.push_back(std::move(added));
      return std::nullopt;
    }
    const interpreter::Fault& fault = found->fault;
    if (fault.property == Property::Barrier && fault.span == subject_.kernel.lifted.kernel.span) {
      // Not all of the block comes here, but all of a warp may.
      if (std::exchange(added.back().is_for_warp, true)) return std::nullopt;
      return try_barriers(sites, std::move(added), waiting, partial);
    }
    const Unordered& before = waiting.front();
    const std::optional<ir::Span> earlier =
        fault.parties.size() > 1 ? std::optional(fault.parties.back().event.span) : std::nullopt;
    if (!wants_a_barrier(fault.property) || fault.parties.empty() ||
        fault.parties.front().block != fault.parties.back().block) {
      partial.push_back(std::move(added));
    } else if (added.size() < kMostAddedBarriers &&
               !(added.back().is_for_warp && earlier == before.earlier && fault.span == before.later)) {
      waiting.push_back({std::move(added), earlier, fault.span});
    }
    return std::nullopt;
  }

  // The places in the lifted kernel were only inferred, so the edited text is compiled and proved too.
  std::optional<Fix> confirmed(const CudaSites& sites, const std::vector<AddedBarrier>& added,
                               const Additions& additions) {
    std::optional<Fix> fix = with_comment(sites.edit(added), additions);
    if (!fix || imports_++ >= kMostImports) return std::nullopt;
    std::map<int, std::vector<TextEdit>> by_file;
    for (const TextEdit& edit : fix->edits) by_file[edit.span.file].push_back(edit);
    std::map<std::string, std::string> edited;
    for (const auto& [file, edits] : by_file)
      edited[subject_.sources[file].path] = apply_edits(subject_.sources[file], edits);
    const imported::Import import = subject_.import(edited);
    const ir::Kernel& old = subject_.kernel.lifted.kernel;
    const auto same = std::ranges::find_if(import.kernels, [&](const imported::Kernel& each) {
      return each.lifted.kernel.name == old.name && each.lifted.kernel.settings == old.settings;
    });
    if (same == import.kernels.end() || !pipeline::is_proved(*same, subject_.options)) return std::nullopt;
    std::set<std::string> functions;
    for (const AddedBarrier& barrier : added) functions.insert(barrier.site->statement->body_of_function().function);
    return spares_others(import, *same, functions) ? fix : std::nullopt;
  }

  // A barrier in a helper or a template is in other kernels too, all of whose threads must reach it.
  bool spares_others(const imported::Import& import, const imported::Kernel& mended,
                     const std::set<std::string>& functions) const {
    CudaText text(import.sources);
    const auto is_edited = [&](const ir::Span& span) {
      const CudaStatement* statement = text.innermost(span);
      return statement != nullptr && functions.contains(statement->body_of_function().function);
    };
    int checked = 0;
    for (const imported::Kernel& other : import.kernels) {
      bool has_barrier = false;
      ir::walk(other.lifted.kernel.body, [&](const ir::Stmt& stmt) {
        has_barrier = has_barrier || ((stmt.kind == ir::StmtKind::Sync || stmt.kind == ir::StmtKind::WarpSync) &&
                                      is_edited(stmt.span));
      });
      if (&other == &mended || !has_barrier || ++checked > kMostOthersChecked) continue;
      const KernelResult result =
          pipeline::verify(other, {.deadline = subject_.options.deadline, .only = {Property::Barrier}}).result;
      const auto diverges = [&](const Diagnostic& finding) {
        return finding.code == Property::Barrier && is_edited(finding.span());
      };
      if (std::ranges::any_of(result.findings, diverges)) return false;
    }
    return true;
  }

  const CudaSubject& subject_;
  const imported::Bound& failing_;
  const std::vector<Diagnostic>& findings_;
  Bench bench_;
  std::string extents_;  // that each variant states
  int imports_ = 0;
};

}  // namespace

void suggest(const CudaSubject& subject, pipeline::ImportedOutcome& outcome) {
  std::vector<Diagnostic>& findings = outcome.result.findings;
  if (findings.empty()) return;
  // The kernel keeps to its contract, and the host does so too but for unusual values, such as an empty batch.
  if (!outcome.failing && findings.front().is_unusual && imported::states_launch(subject.kernel)) {
    outcome.failing = imported::bind(subject.kernel);
  }
  if (!outcome.failing || outcome.failing->obstacle) return;
  const auto can_be_answered = [&](const Diagnostic& finding) {
    return is_about_safety(finding) || (finding.code == Cause::Contract && !outcome.failing->unsized.empty());
  };
  if (!std::ranges::all_of(findings, can_be_answered) || !outcome.failing->drafted_grid.empty() ||
      !outcome.failing->drafted_block.empty())
    return;
  if (std::optional<Fix> fix = CudaFixer(subject, *outcome.failing, outcome.result).find())
    findings.front().fixes.push_back(std::move(*fix));
}

}  // namespace kv::fixes
