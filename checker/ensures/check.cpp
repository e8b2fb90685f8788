#include "checker/ensures/check.hpp"

#include <nlohmann/json.hpp>

#include "checker/safety/certificate.hpp"

namespace kv::ensures {
namespace {

// A step is followed by the proofs of the goals that it relies on, and `close` ends a goal.
void replay_goal(Goal goal, const logic::Proof& steps, size_t& next) {
  for (;;) {
    demand(next < steps.size(), "the proof ends too early");
    const logic::Step& step = steps[next++];
    if (step.rule == logic::Rule::Close) {
      step.expect(0, 0, 0);
      return goal.close();
    }
    for (Goal& relied_on : goal.apply(step)) replay_goal(std::move(relied_on), steps, next);
  }
}

// The steps from `next` on prove the goals, one after another.
void replay_all(std::vector<Goal> goals, const logic::Proof& steps, size_t next) {
  try {
    for (Goal& goal : goals) replay_goal(std::move(goal), steps, next);
  } catch (const logic::BadStep& error) {
    throw logic::BadStep("step " + std::to_string(std::max<size_t>(next, 1) - 1) + ": " + error.what());
  }
  demand(next == steps.size(), "steps follow the end of the proof");
}

void check_section(const checker::Accepted& accepted, const nlohmann::json& document,
                   const std::set<size_t>& on_machine) {
  const checker::Model& model = model_of(accepted);
  const nlohmann::json& section = document.at("ensures");
  const checker::TermTable table(section.at("terms"), *model.store);
  std::string place = "a lemma of `ensures`";
  try {
    demand(!model.orders_blocks() && !model.is_pipelined,
           "its rules take the order of accesses from the barriers of a block alone");
    std::unordered_set<int> impossible;
    for (const nlohmann::json& entry : section.at("lemmas").get_ref<const nlohmann::json::array_t&>()) {
      const checker::Obligation obligation = lemma(table.formula(entry.at("impossible")));
      checker::replay(model, obligation, table.proof(entry.at("proof")));
      impossible.insert(obligation.goal.id());
    }
    place = "ensures";
    const Judge is_lemma = [&](Formula formula) { return impossible.contains(formula.id()); };
    Theory reals(model, is_lemma), machine(model, is_lemma, Floats::Machine);
    if (section.contains("preliminaries")) {
      for (const nlohmann::json& entry : section.at("preliminaries").get_ref<const nlohmann::json::array_t&>())
        replay_preliminary(reals, table.proof(entry));
    }
    const std::vector<ir::Clause>& clauses = accepted.kernel().postconditions;
    demand(section.at("clauses").size() == clauses.size(), "each clause needs one proof");
    for (size_t i = 0; i < clauses.size(); ++i) {
      place = "ensures at line " + std::to_string(clauses[i].condition.span.line);
      replay(on_machine.contains(i) ? machine : reals, i, table.proof(section.at("clauses").at(i)));
    }
  } catch (const logic::BadStep& error) {
    throw checker::Rejected(place + ": " + error.what());
  }
}

}  // namespace

const checker::Model& model_of(const checker::Accepted& accepted) {
  constexpr size_t kMaxTermWork = 150'000'000;
  accepted.model()->store->allow(kMaxTermWork);
  return *accepted.model();
}

checker::Obligation lemma(Formula formula) {
  return {.form = checker::Obligation::Form::Lemma,
          .property = Property::Ensures,
          .goal = formula,
          .facts = formula->store->truth(true)};
}

void replay(Theory& theory, size_t clause, const logic::Proof& steps) {
  replay_all({Goal::of_clause(theory, clause)}, steps, 0);
}

void replay_preliminary(Theory& theory, const logic::Proof& steps) {
  demand(!steps.empty(), "the proof ends too early");
  if (steps[0].rule == logic::Rule::Summary) return replay_all({Goal::of_summary(theory, steps[0])}, steps, 1);
  demand(steps[0].rule == logic::Rule::Defined, "there is no such rule");
  steps[0].expect(0, 0, 0);
  replay_all(Goal::of_operands(theory), steps, 1);
  theory.values.admit_infinities();
}

std::set<size_t> all_clauses(const ir::Kernel& kernel) {
  std::set<size_t> all;
  while (all.size() < kernel.postconditions.size()) all.insert(all.size());
  return all;
}

bool check(const checker::Accepted& accepted, const std::set<size_t>& on_machine) {
  if (accepted.kernel().postconditions.empty()) return true;
  try {
    const nlohmann::json document = checker::parse_document(accepted.certificate());
    if (!document.contains("ensures")) return false;
    check_section(accepted, document, on_machine);
    return true;
  } catch (const nlohmann::json::exception& error) {
    throw checker::Unreadable(std::string("malformed certificate: ") + error.what());
  } catch (const std::out_of_range&) {
    throw checker::Unreadable("malformed certificate: a list is too short");
  } catch (const logic::TooLarge& error) {
    throw checker::Rejected(error.what());
  }
}

}  // namespace kv::ensures
