#include "prove/safety/certificate_writer.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"
#include "checker/ir/names.hpp"

namespace kv::prover {

using logic::Formula;
using logic::Term;

namespace {

// Past 2^53, JSON readers in other languages round.
std::string number(const Integer& value) {
  constexpr size_t kExactBits = 53;
  return mpz_sizeinbase(value.get_mpz_t(), 2) <= kExactBits ? value.get_str() : '"' + value.get_str() + '"';
}

template <class Items, class Write>
std::string joined(const Items& items, Write write, std::string_view separator = ",") {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? separator : "").append(write(item));
  return text + "]";
}

std::string in_quotes(std::string_view word) { return '"' + std::string(word) + '"'; }

std::string function_text(const logic::Function& function) {
  std::vector<std::string> fields = {in_quotes(logic::kRoleNames.at(static_cast<size_t>(function.role)))};
  if (function.op != ir::Op::Constant) {
    fields.insert(fields.end(), {in_quotes(name(function.op)), in_quotes(name(function.type))});
    if (function.op == ir::Op::Convert) fields.push_back(in_quotes(ir::kTypeNames.at(function.index)));
    if (function.op == ir::Op::Math) fields.push_back(in_quotes(ir::math_functions().at(function.index).name));
  } else {
    fields.insert(fields.end(), {std::to_string(function.owner), std::to_string(function.index)});
    if (function.copy != logic::Copy::Own)
      fields.push_back(in_quotes(logic::kCopyNames.at(static_cast<size_t>(function.copy))));
    while (fields.back() == "0") fields.pop_back();
  }
  return joined(fields, std::identity());
}

std::string proof_text(const checker::Obligation::Key& key, const logic::Proof& steps, TermTableWriter& table) {
  return R"({"statement":)" + std::to_string(key.statement) + R"(,"property":)" + in_quotes(name(key.property)) +
         R"(,"ordinal":)" + std::to_string(key.ordinal) + R"(,"steps":)" + table.proof(steps) + "}";
}

std::string example_text(const checker::ExampleLaunch& example) {
  std::vector<std::string> entries;
  const auto add = [&](ir::SymbolId symbol, const std::string& place, const Integer& value) {
    entries.push_back(R"({"symbol":)" + std::to_string(symbol) + place + R"(,"value":)" + number(value) + "}");
  };
  for (const auto& [symbol, value] : example.fills) add(symbol, "", value);
  for (const auto& [symbol, cells] : example.values) {
    for (const auto& [indices, value] : cells) add(symbol, R"(,"at":)" + joined(indices, number), value);
  }
  return joined(entries, std::identity());
}

std::string hint_text(checker::StatementId loop, const checker::LoopHint& hint, TermTableWriter& table) {
  const std::string variables = joined(hint.variables, [&](const checker::LoopHint::Variable& variable) -> std::string {
    if (variable.closed_form) return std::to_string(table.term(variable.closed_form));
    return variable.uniform ? R"("uniform")" : R"("opaque")";
  });
  const std::string invariants =
      joined(hint.invariants, [&](Formula each) { return std::to_string(table.formula(each)); });
  return R"({"statement":)" + std::to_string(loop) + R"(,"variables":)" + variables + R"(,"uniform_exit":)" +
         (hint.uniform_exit ? "true" : "false") + R"(,"invariants":)" + invariants +
         (hint.measure ? R"(,"measure":)" + std::to_string(table.term(hint.measure)) : "") + "}";
}

std::string count_text(const checker::Count& count, TermTableWriter& table) {
  const std::string places = joined(count.places, [&](const auto& place) {
    return "[" + std::to_string(place.first) + "," + std::to_string(table.term(place.second)) + "]";
  });
  return R"({"total":)" + std::to_string(table.term(count.total)) + R"(,"places":)" + places + R"(,"complete":)" +
         (count.is_complete ? "true" : "false") + "}";
}

std::string pair_text(const std::pair<const int, int>& pair) {
  return "[" + std::to_string(pair.first) + "," + std::to_string(pair.second) + "]";
}

std::string hint_text(ir::SymbolId memory, const checker::MemoryHint& hint, TermTableWriter& table) {
  const std::string invariants =
      joined(hint.invariants, [&](Formula each) { return std::to_string(table.formula(each)); });
  const std::string counts = joined(hint.counts, [&](const checker::Count& each) { return count_text(each, table); });
  return R"({"symbol":)" + std::to_string(memory) + R"(,"followed":)" + (hint.is_followed ? "true" : "false") +
         R"(,"invariants":)" + invariants + R"(,"depth":)" + std::to_string(hint.depth) + R"(,"counts":)" + counts +
         R"(,"sections":)" + joined(hint.sections, pair_text) + "}";
}

std::string numbers(std::initializer_list<int64_t> all) { return joined(all, number); }

std::string crew_text(const checker::Crew& crew, TermTableWriter& table) {
  const std::string knows = joined(crew.knows, [&](const auto& lesson) {
    return pair_text({lesson.first, table.term(lesson.second)});
  });
  return R"({"threads":)" + numbers({crew.first, crew.last, crew.step}) + R"(,"ranks":)" +
         numbers({crew.from, crew.to}) + R"(,"at_home":)" + (crew.at_home ? "true" : "false") + R"(,"quota":)" +
         numbers({crew.steps, crew.arrivals, crew.bytes}) + R"(,"knows":)" + knows +
         (crew.runs_ahead ? R"(,"runs_ahead":true)" : "") + (crew.turn >= 0 ? R"(,"turn":)" + number(crew.turn) : "") +
         "}";
}

std::string pipeline_text(const checker::PipelineHints& hints, TermTableWriter& table) {
  const std::string rings = joined(hints.rings, [&](const checker::Ring& ring) {
    const int rounds = table.term(ring.rounds), rank = table.term(ring.rank);
    const std::string keeper = ring.keeper ? R"(,"keeper":)" + number(table.term(ring.keeper)) : "";
    const std::string turns =
        ring.turns > 1 ? R"(,"turns":)" + numbers({ring.turns, table.term(ring.turn_length)}) : "";
    return R"({"symbol":)" + number(ring.memory) + R"(,"cells":)" + numbers({ring.first, ring.stride, ring.length}) +
           R"(,"first_wait":)" + number(ring.first_wait) + R"(,"rounds":)" + number(rounds) + R"(,"rank":)" +
           number(rank) + keeper + turns + R"(,"crews":)" +
           joined(ring.crews, [&](const checker::Crew& crew) { return crew_text(crew, table); }) + "}";
  });
  const std::string teams = joined(hints.teams, [](const auto& team) {
    return numbers({team.first, team.second.first, team.second.count});
  });
  std::vector<std::string> skips;
  for (const auto& [statement, before_it] : hints.skips) {
    for (const checker::Skip& skip : before_it) {
      skips.push_back(R"({"statement":)" + number(statement) + R"(,"ring":)" + number(skip.ring) + R"(,"of_waits":)" +
                      (skip.of_waits ? "true" : "false") + R"(,"count":)" + number(table.term(skip.count)) + "}");
    }
  }
  const std::string series = joined(hints.series, [&](Term term) { return number(table.term(term)); });
  return R"({"rings":)" + rings + R"(,"teams":)" + teams + R"(,"team_statements":)" +
         joined(hints.team_statements, number) + R"(,"skips":)" + joined(skips, std::identity()) + R"(,"series":)" +
         series + "}";
}

}  // namespace

int TermTableWriter::append(const std::string& entry) {
  entries_.append(count_ > 0 ? "," : "").append(entry).append("]");
  return ++count_;
}

int TermTableWriter::atom(logic::Atom atom) {
  if (const auto found = numbers_.find(atom); found != numbers_.end()) return found->second;
  std::string entry = "[\"" + std::string(checker::kAtomNames.at(static_cast<size_t>(atom->kind))) + '"';
  if (atom->kind == logic::AtomKind::Apply) entry += "," + function_text(atom->function);
  if (atom->kind == logic::AtomKind::Choice) entry += "," + std::to_string(formula(atom->condition));
  for (const Term arg : atom->args) entry += "," + std::to_string(term(arg));
  return numbers_[atom] = append(entry);
}

std::string TermTableWriter::polynomial(std::string_view kind, Term term) {
  std::string entry = "[\"" + std::string(kind) + "\"," + number(term->constant);
  for (const auto& [monomial, coefficient] : term->summands) {
    entry += ",[" + number(coefficient);
    for (const logic::Atom factor : monomial->factors) entry += "," + std::to_string(atom(factor));
    entry += "]";
  }
  return entry;
}

int TermTableWriter::term(Term term) {
  if (term.as_atom() != nullptr) return atom(term.as_atom());
  if (const auto found = numbers_.find(term.operator->()); found != numbers_.end()) return found->second;
  const int position = append(polynomial("sum", term));
  return numbers_[term.operator->()] = position;
}

int TermTableWriter::formula(Formula formula) {
  if (formula.negated()) return -this->formula(!formula);
  if (const auto found = numbers_.find(formula.operator->()); found != numbers_.end()) return found->second;
  std::string entry = formula.is_inequality() ? polynomial("nonnegative", formula->term) : R"(["all")";
  for (const Formula part : formula->parts) entry += "," + std::to_string(this->formula(part));
  return numbers_[formula.operator->()] = append(entry);
}

std::string TermTableWriter::proof(const logic::Proof& steps) {
  return joined(steps, [&](const logic::Step& step) {
    std::vector<std::string> fields = {
        in_quotes(name(step.rule)), joined(step.formulas, [&](Formula each) { return std::to_string(formula(each)); }),
        joined(step.numbers, number), joined(step.terms, [&](Term each) { return std::to_string(term(each)); })};
    while (fields.back() == "[]") fields.pop_back();
    return joined(fields, std::identity());
  });
}

std::string write_certificate(const ir::Kernel& kernel, const checker::Evidence& evidence) {
  TermTableWriter table;
  const auto hint = [&](const auto& entry) { return hint_text(entry.first, entry.second, table); };
  const std::string hints = joined(evidence.hints, hint);
  const checker::ValueHints& values = evidence.values;
  const std::string memory = (values.memory.empty() ? "" : ",\n\"memory\":" + joined(values.memory, hint)) +
                             (values.follows_shuffles ? ",\n\"follows_shuffles\":true" : "");
  const std::string pipeline =
      values.pipeline.empty() ? "" : ",\n\"pipeline\":" + pipeline_text(values.pipeline, table);
  const std::string proofs = joined(
      evidence.proofs, [&](const auto& entry) { return proof_text(entry.first, entry.second, table); }, ",\n");
  return checker::certificate_head(checker::kCertificateFormat) + ",\n\"kernel\":" + ir::to_json(kernel).dump() +
         ",\n\"example\":" + example_text(evidence.example) + ",\n\"terms\":" + table.entries() +
         ",\n\"hints\":" + hints + memory + pipeline + ",\n\"proofs\":" + proofs + "}\n";
}

}  // namespace kv::prover
