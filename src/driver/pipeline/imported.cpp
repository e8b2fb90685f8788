#include "driver/pipeline/imported.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/text.hpp"
#include "driver/pipeline/bound.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/launch_check.hpp"
#include "driver/pipeline/merge.hpp"
#include "language/imported/specifications.hpp"

namespace kv::pipeline {
namespace {

// Each has had a long search for a fault, and the verdict cannot become better.
constexpr int kMostOpenLaunches = 3;

std::vector<ir::Span> places_of(const lifted::Launch& launch) {
  std::vector<ir::Span> places = {launch.site};
  places.insert(places.end(), launch.callers.begin(), launch.callers.end());
  return places;
}

// Whether a launch could spoil a proof by passing pointers that overlap.
bool needs_buffers_apart(const lifted::Kernel& lifted) {
  int buffers = 0;
  bool is_written = false, is_passed = false;
  for (const auto& [id, origin] : lifted.origins) {
    const ir::Symbol& symbol = lifted.kernel.symbols[id];
    if (symbol.space != ir::Space::Buffer) continue;
    ++buffers;
    is_written = is_written || symbol.direction != ir::Direction::In;
    is_passed =
        is_passed || origin.kind == lifted::Origin::Kind::Argument || origin.kind == lifted::Origin::Kind::TensorMap;
  }
  return buffers > 1 && is_written && is_passed;
}

// What decides a verdict. Launches often differ only in the value of an argument that no index depends on.
struct Essence {
  explicit Essence(const imported::Bound& bound) : body(bound.kernel.body) {
    const ir::Kernel& kernel = bound.kernel;
    for (const ir::Symbol& symbol : kernel.symbols) lines.push_back(symbol.name + ir::type_text(kernel, symbol));
    for (const auto* extents : {&kernel.grid, &kernel.block}) {
      for (const ir::Expr& extent : *extents) lines.push_back(ir::text(kernel, extent));
    }
    for (const int64_t extent : kernel.cluster) lines.push_back(std::to_string(extent));
    std::set<ir::SymbolId> read = imported::used_symbols(body);
    for (const ir::Clause& clause : kernel.preconditions) {
      const ir::Expr& condition = clause.condition;
      const bool is_pin = condition.op == ir::Op::Equal && condition.args[1].op == ir::Op::Constant &&
                          imported::bare_symbol(condition.args[0]) >= 0 &&
                          !read.contains(imported::bare_symbol(condition.args[0]));
      if (!is_pin) lines.push_back(ir::text(kernel, condition));
      read.merge(imported::symbols_in(condition));
    }
    for (const ir::Clause& clause : kernel.postconditions) lines.push_back(ir::text(kernel, clause.condition));
    lines.insert(lines.end(), bound.unsized.begin(), bound.unsized.end());
  }
  bool operator==(const Essence&) const = default;

  std::vector<std::string> lines;
  std::vector<ir::Stmt> body;
};

class Verification {
 public:
  Verification(const imported::Kernel& kernel, const Options& options, bool wants_reason)
      : kernel_(kernel), generic_(kernel.lifted.kernel), options_(options), wants_reason_(wants_reason) {
    result() = describe(generic_);
    result().verdict = Verdict::Proved;
    result().contract.clear();
    for (auto& [property, entry] : result().properties) {
      entry.status = options.checks(property) ? PropertyResult::Status::Proved : PropertyResult::Status::Assumed;
    }
    result().notes = kernel.lifted.notes;
  }

  ImportedOutcome run() && {
    if (kernel_.lifted.obstacle) {
      add_finding(result(), *kernel_.lifted.obstacle);
    } else if (imported::states_launch(kernel_)) {
      under_contract();
    } else if (kernel_.lifted.launches.empty()) {
      without_launch();
    } else {
      for_each_launch();
    }
    factor_contracts(result());
    if (result().verdict != Verdict::Proved) outcome_.accepted.reset();
    result().reused = result().reused && outcome_.accepted;
    return std::move(outcome_);
  }

 private:
  KernelResult& result() { return outcome_.result; }

  void add(Outcome part, const imported::Bound& bound, const std::vector<ir::Span>& places) {
    const Verdict before = result().verdict;
    for (Diagnostic& finding : part.result.findings) finding.launch = places;
    for (Diagnostic& finding : part.result.unreported) finding.launch = places;
    const auto is_open = [](const Diagnostic& finding) { return finding.code != Cause::Contract; };
    if (std::ranges::any_of(part.result.findings, is_open)) ++open_launches_;
    // A certificate is for the contract, or for the one launch.
    if (judged_++ == 0) {
      outcome_.accepted = std::move(part.accepted);
      result().reused = part.result.reused;
    } else if (!has_contract_) {
      outcome_.accepted.reset();
    }
    merge_into(result(), std::move(part.result));
    if (result().verdict == before) return;
    outcome_.failing.reset();
    if (!bound.obstacle) outcome_.failing = bound;
  }

  void add(Diagnostic finding, const std::vector<ir::Span>& places) {
    const Verdict before = result().verdict;
    finding.launch = places;
    add_finding(result(), std::move(finding));
    if (result().verdict != before) outcome_.failing.reset();
  }

  bool has_seen_enough() {
    if (result().verdict == Verdict::Proved) return false;
    const bool is_late = options_.deadline && std::chrono::steady_clock::now() > *options_.deadline;
    const bool is_settled = result().verdict == Verdict::Refuted || open_launches_ >= kMostOpenLaunches;
    if (wants_reason_ && !is_late && (!is_settled || options_.visits_all_launches)) return false;
    for (const Property property : result().with_status(PropertyResult::Status::Proved)) {
      result().properties[property].status = PropertyResult::Status::Unknown;
    }
    return true;
  }

  void under_contract() {
    has_contract_ = true;
    const imported::Bound bound = imported::bind(kernel_);
    Outcome part = judge_bound(bound, kernel_.lifted, options_, wants_reason_);
    if (part.error) {
      const ir::Span& clause = part.error->span;
      if (bound.assertion_places.contains(clause) || kernel_.lifted.requirements.contains(clause)) {
        return add(never_holds(clause), {});
      }
      outcome_.error = part.error;
      result().verdict = Verdict::Unknown;
      return;
    }
    result().contract = part.result.contract;
    add(std::move(part), bound, {});
    if (bound.obstacle) return;
    if (auto finding = check_launch(kernel_, nullptr, options_).finding) add(std::move(*finding), {});
    if (!kernel_.options.grid.empty() || !kernel_.options.block.empty()) return;
    for (const lifted::Launch& launch : kernel_.lifted.launches) {
      if (has_seen_enough()) return;
      verify_launch(launch);
    }
    if (needs_buffers_apart(kernel_.lifted)) return add_unread_launches();
    for (const Label& place : kernel_.lifted.unread_launches) {
      result().notes.push_back({.kind = Diagnostic::Kind::Note,
                                .code = Cause::Contract,
                                .message = "this use of `" + generic_.name + "` is not checked against its contract",
                                .labels = {place}});
    }
  }

  void for_each_launch() {
    for (const lifted::Launch& launch : kernel_.lifted.launches) {
      if (has_seen_enough()) return;
      verify_launch(launch);
    }
    add_unread_launches();
    if (!result().launches.empty() || result().verdict != Verdict::Proved) {
      for (Diagnostic& note : failed_assertions_) {
        note.kind = Diagnostic::Kind::Note;
        result().notes.push_back(std::move(note));
      }
    } else if (!failed_assertions_.empty()) {
      add(failed_assertions_.front(), failed_assertions_.front().launch);
    } else {
      add({.kind = Diagnostic::Kind::Unknown,
           .code = Cause::Contract,
           .message = "no launch of `" + generic_.name + "` runs anything",
           .labels = {{kernel_.lifted.launches.front().site, ""}},
           .notes = {"each is never reached, or has a grid, a block or shared memory that CUDA refuses"}},
          {});
    }
  }

  void add_unread_launches() {
    if (kernel_.lifted.unread_launches.empty()) return;
    add({.kind = Diagnostic::Kind::Unknown,
         .code = Cause::Contract,
         .message = "`" + generic_.name + "` may be launched in a way that kverify cannot read",
         .labels = kernel_.lifted.unread_launches,
         .help = needs_buffers_apart(kernel_.lifted)
                     ? "if no buffer that it writes overlaps another, state the launch with --grid and --block"
                     : "state the launch above the kernel, as in `// kverify: grid(4) block(256)`, or with --grid and "
                       "--block"},
        {});
  }

  static Diagnostic never_holds(const ir::Span& assertion) {
    return {.kind = Diagnostic::Kind::Unknown,
            .code = Cause::Contract,
            .message = "the launch never meets this condition, which is assumed, so nothing is verified for it",
            .labels = {{assertion, ""}}};
  }

  void verify_launch(const lifted::Launch& launch) {
    const std::vector<ir::Span> places = places_of(launch);
    LaunchCheck check = check_launch(kernel_, &launch, options_);
    if (!check.runs) return;
    if (check.finding) {
      const bool is_fault = check.finding->kind == Diagnostic::Kind::Refuted;
      note_unfollowed(kernel_, launch, *check.finding);
      add(std::move(*check.finding), launch.callers.empty() ? std::vector<ir::Span>() : places);
      if (is_fault || has_contract_ || !wants_reason_) return;
    }
    if (has_contract_ && !check.choice.host_prevails && check.choice.are_apart) {
      return result().launches.push_back({places});
    }
    const imported::Bound bound = imported::bind(kernel_, check.choice);
    if (bound.obstacle) return add(*bound.obstacle, places);
    Essence essence(bound);
    if (std::ranges::find(verified_, essence) == verified_.end()) {
      Outcome part = judge_bound(bound, kernel_.lifted, options_, wants_reason_);
      if (part.error) return exclude(launch, bound, part.error->span);
      for (Diagnostic& finding : part.result.findings) note_unfollowed(kernel_, launch, finding);
      add(std::move(part), bound, places);
      verified_.push_back(std::move(essence));
    }
    result().launches.push_back({places, contract_of(bound)});
  }

  // No values meet the clauses up to that one.
  void exclude(const lifted::Launch& launch, const imported::Bound& bound, const ir::Span& clause) {
    if (bound.contract_places.contains(clause)) return add(broken_contract(launch.site, clause), {});
    if (!bound.assertion_places.contains(clause)) return;
    if (has_contract_) return add(never_holds(clause), places_of(launch));
    failed_assertions_.emplace_back(never_holds(clause)).launch = places_of(launch);
  }

  // A guessed launch may give a proof, which then says what it covers, but never a fault.
  bool is_proved_for(const std::vector<lifted::Launch>& guesses, bool are_in_host_code, const std::string& remark) {
    KernelResult proved = result();
    for (const lifted::Launch& launch : guesses) {
      const imported::Bound bound = imported::bind(kernel_, {.launch = &launch});
      Outcome part = judge_bound(bound, kernel_.lifted, options_, false);
      if (part.error || part.result.verdict != Verdict::Proved) return false;
      merge_into(proved, std::move(part.result));
      proved.launches.push_back({places_of(launch), contract_of(bound)});
    }
    if (proved.launches.empty()) return false;
    factor_contracts(proved);
    if (!are_in_host_code) proved.launches.clear();
    proved.notes.push_back(
        {.kind = Diagnostic::Kind::Note, .code = Cause::Contract, .message = remark, .labels = {{generic_.span, ""}}});
    result() = std::move(proved);
    return true;
  }

  void without_launch() {
    add_unread_launches();
    if (result().verdict != Verdict::Proved) return;
    const std::string unlaunched = "nothing launches `" + result().title() + "`, so it is verified for ";
    if (!options_.only.empty() && (is_proved_for({imported::any_launch(kernel_)}, false,
                                                 unlaunched + "every grid and block along the axes that it reads") ||
                                   is_proved_for(kernel_.sibling_launches, true,
                                                 unlaunched + "the launches of its instances with other types"))) {
      return;
    }
    const imported::Bound draft = imported::bind(kernel_);
    add(draft.obstacle ? *draft.obstacle : how_is_it_launched(draft), {});
  }

  Diagnostic how_is_it_launched(const imported::Bound& draft) const {
    std::string flags, items;
    for (const auto& [word, extents] :
         {std::pair("grid", draft.drafted_grid), std::pair("block", draft.drafted_block)}) {
      if (extents.empty()) continue;
      items += fmt::format(" {}({})", word, extents);
      flags += fmt::format("{}--{} ", flags.empty() ? "" : " ", word);
      std::ranges::remove_copy(extents, std::back_inserter(flags), ' ');
    }
    return {.kind = Diagnostic::Kind::Unknown,
            .code = Cause::Contract,
            .message = fmt::format("nothing says how `{}` is launched", generic_.name),
            .labels = {{generic_.span, ""}},
            .help = fmt::format("give its launch, as in `{}`, or above the kernel as in\n// kverify:{}{}", flags,
                                draft.missing_clauses, items)};
  }

  const imported::Kernel& kernel_;
  const ir::Kernel& generic_;
  const Options& options_;
  const bool wants_reason_;
  ImportedOutcome outcome_;
  std::vector<Essence> verified_;
  std::vector<Diagnostic> failed_assertions_;
  bool has_contract_ = false;  // with a grid and a block
  int judged_ = 0, open_launches_ = 0;
};

}  // namespace

ImportedOutcome verify(const imported::Kernel& kernel, const Options& options) {
  return Verification(kernel, options, true).run();
}

bool is_proved(const imported::Kernel& kernel, const Options& options) {
  return Verification(kernel, options, false).run().result.verdict == Verdict::Proved;
}

}  // namespace kv::pipeline
