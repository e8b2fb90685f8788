#include "prove/ensures/prover.hpp"

#include <nlohmann/json.hpp>

#include "checker/ensures/check.hpp"
#include "checker/safety/certificate.hpp"
#include "prove/ensures/strategy.hpp"
#include "prove/safety/certificate_writer.hpp"

namespace kv::ensures_prover {
namespace {

// The search proves lemmas on paths that it abandons. Replaying the finished proofs shows which are needed.
std::string section_text(const checker::Model& model, const Lemmas& lemmas,
                         const std::vector<logic::Proof>& preliminaries, const std::vector<logic::Proof>& proofs) {
  prover::TermTableWriter table;
  std::unordered_set<int> written;
  std::string lemma_list;
  ensures::Theory theory(model, [&](Formula formula) {
    const logic::Proof* proof = lemmas.proof(formula);
    if (proof != nullptr && written.insert(formula.id()).second) {
      const std::string entry = R"({"impossible":)" + std::to_string(table.formula(formula)) + R"(,"proof":)";
      lemma_list += (lemma_list.empty() ? "" : ",\n") + entry + table.proof(*proof) + "}";
    }
    return proof != nullptr;
  });
  std::string preliminary_list, clause_list;
  for (const logic::Proof& proof : preliminaries) {
    ensures::replay_preliminary(theory, proof);
    preliminary_list += (preliminary_list.empty() ? "" : ",\n") + table.proof(proof);
  }
  for (size_t i = 0; i < proofs.size(); ++i) {
    ensures::replay(theory, i, proofs[i]);
    clause_list += (i == 0 ? "" : ",\n") + table.proof(proofs[i]);
  }
  return R"({"terms":)" + table.entries() + ",\n\"lemmas\":[" + lemma_list + "],\n\"preliminaries\":[" +
         preliminary_list + "],\n\"clauses\":[" + clause_list + "]}";
}

bool has_floats(const ir::Expr& expr) { return is_float(expr.type) || std::ranges::any_of(expr.args, has_floats); }

std::string with_section(const std::string& certificate, nlohmann::json document, const std::string& section) {
  const std::string rest = document.erase("ensures") > 0 ? document.dump() : certificate;
  return rest.substr(0, rest.rfind('}')) + ",\n\"ensures\":" + section + "}\n";
}

}  // namespace

Search search(const checker::Accepted& accepted, solver::Deadline deadline, const std::set<size_t>& on_machine) {
  Search result;
  const size_t count = accepted.kernel().postconditions.size();
  size_t clause = 0;
  const auto leave_the_rest = [&](const std::string& reason) {
    for (clause = clause < count ? clause : 0; clause < count; ++clause) result.open.push_back({clause, reason});
  };
  try {
    nlohmann::json document = checker::parse_document(accepted.certificate());
    const checker::Model& model = ensures::model_of(accepted);
    Lemmas lemmas(model, deadline);
    const ensures::Judge ask = [&](Formula each) { return lemmas.impossible(each); };
    ensures::Theory reals(model, ask), machine(model, ask, ensures::Floats::Machine);
    Strategy over_reals(reals, lemmas), over_machine_floats(machine, lemmas);
    if (std::ranges::any_of(accepted.kernel().postconditions, has_floats, &ir::Clause::condition))
      over_reals.prove_operands_finite();
    std::vector<logic::Proof> proofs;
    for (; clause < count; ++clause) {
      Strategy& strategy = on_machine.contains(clause) ? over_machine_floats : over_reals;
      if (std::optional<logic::Proof> proof = strategy.prove_clause(clause)) {
        proofs.push_back(std::move(*proof));
      } else {
        result.open.push_back({clause, strategy.obstacle()});
      }
    }
    if (!result.open.empty()) return result;
    const std::string section = section_text(model, lemmas, over_reals.preliminaries(proofs), proofs);
    result.certificate = with_section(accepted.certificate(), std::move(document), section);
  } catch (const solver::OutOfTime&) {
    result.timed_out = true;
    leave_the_rest("the time ran out");
  } catch (const solver::OutOfSteps&) {
    leave_the_rest("the search for a proof reached its step limit");
  } catch (const logic::BadStep& error) {
    leave_the_rest(error.what());
  } catch (const logic::TooLarge& error) {
    leave_the_rest(error.what());
  }
  return result;
}

}  // namespace kv::ensures_prover
