#include "checker/safety/certificate.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checker/ir/names.hpp"
#include "checker/safety/check.hpp"

namespace kv::checker {

using nlohmann::json;

namespace {

void expect(bool condition, const char* complaint) {
  if (!condition) throw Unreadable(complaint);
}

const json::array_t& list(const json& value) { return value.get_ref<const json::array_t&>(); }

// A JSON integer, or a string of digits for one that JSON readers would round.
Integer integer(const json& value) {
  constexpr size_t kMaxDigits = 300;
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  const auto& digits = value.get_ref<const std::string&>();
  Integer result;
  expect(digits.size() <= kMaxDigits && result.set_str(digits, 10) == 0, "a number is malformed or too long");
  return result;
}

int small_integer(const json& value) {
  const Integer number = integer(value);
  expect(abs(number) <= std::numeric_limits<int>::max(), "an index is too large");
  return static_cast<int>(number.get_si());
}

template <class Read>
auto each(const json& values, Read read, size_t skipped = 0) {
  std::vector<decltype(read(values))> results;
  for (size_t i = skipped; i < list(values).size(); ++i) results.push_back(read(values[i]));
  return results;
}

template <class Enum, size_t N>
Enum enumerator(const json& value, const std::array<std::string_view, N>& names, const char* complaint) {
  const auto found = std::ranges::find(names, value.get_ref<const std::string&>());
  expect(found != names.end(), complaint);
  return static_cast<Enum>(found - names.begin());
}

// [role, owner, index, copy], without the defaults at its end; or [role, op, type], and what `op` needs besides.
Function function(const json& fields) {
  constexpr const char* kUnknown = "unknown function";
  Function result = {enumerator<Role>(list(fields).at(0), logic::kRoleNames, kUnknown)};
  expect(fields.size() <= 4, kUnknown);
  if (result.role != Role::Operation && result.role != Role::Real) {
    if (fields.size() > 1) result.owner = small_integer(fields[1]);
    if (fields.size() > 2) result.index = small_integer(fields[2]);
    if (fields.size() > 3) result.copy = enumerator<logic::Copy>(fields[3], logic::kCopyNames, kUnknown);
    expect(result.owner >= 0 && result.index >= 0, kUnknown);
    return result;
  }
  result.op = enumerator<ir::Op>(fields.at(1), ir::kOpNames, kUnknown);
  result.type = enumerator<ir::Type>(fields.at(2), ir::kTypeNames, kUnknown);
  expect(result.op != ir::Op::Constant, kUnknown);
  if (result.op == ir::Op::Convert) result.index = enumerator<int>(fields.at(3), ir::kTypeNames, kUnknown);
  if (result.op == ir::Op::Math) {
    const std::vector<ir::MathFunction>& known = ir::math_functions();
    const auto found = std::ranges::find(known, fields.at(3).get<std::string>(), &ir::MathFunction::name);
    expect(found != known.end(), kUnknown);
    result.index = static_cast<int>(found - known.begin());
  }
  return result;
}

MemoryHint memory_hint(const json& entry, const TermTable& table) {
  const auto count = [&](const json& fields) {
    Count read = {.total = table.term(fields.at("total")), .is_complete = fields.at("complete").get<bool>()};
    for (const json& place : list(fields.at("places")))
      expect(read.places.emplace(small_integer(place.at(0)), table.term(place.at(1))).second,
             "an addition has two places");
    return read;
  };
  const int depth = small_integer(entry.at("depth"));
  expect(depth >= 0, "a depth is negative");
  MemoryHint hint = {entry.at("followed").get<bool>(),
                     each(entry.at("invariants"), [&](const json& reference) { return table.formula(reference); }),
                     each(entry.at("counts"), count), static_cast<size_t>(depth)};
  for (const json& pair : list(entry.at("sections")))
    expect(hint.sections.emplace(small_integer(pair.at(0)), small_integer(pair.at(1))).second, "a section is repeated");
  return hint;
}

PipelineHints pipeline_hints(const json& entry, const TermTable& table) {
  const auto crew = [&](const json& fields) {
    const auto at = [&](const char* key, size_t position) { return small_integer(fields.at(key).at(position)); };
    Crew read = {at("threads", 0), at("threads", 1), at("threads", 2),
                 at("ranks", 0),   at("ranks", 1),   fields.at("at_home").get<bool>(),
                 at("quota", 0),   at("quota", 1),   at("quota", 2)};
    for (const json& pair : list(fields.at("knows")))
      expect(read.knows.emplace(small_integer(pair.at(0)), table.term(pair.at(1))).second, "a lesson is repeated");
    read.runs_ahead = fields.value("runs_ahead", false);
    if (fields.contains("turn")) read.turn = small_integer(fields.at("turn"));
    return read;
  };
  PipelineHints hints = {each(entry.at("rings"), [&](const json& fields) {
    const auto cells = [&](size_t position) { return small_integer(fields.at("cells").at(position)); };
    const bool has_turns = fields.contains("turns");
    return Ring{small_integer(fields.at("symbol")),
                cells(0),
                cells(1),
                cells(2),
                small_integer(fields.at("first_wait")),
                table.term(fields.at("rounds")),
                table.term(fields.at("rank")),
                fields.contains("keeper") ? table.term(fields.at("keeper")) : Term(),
                each(fields.at("crews"), crew),
                has_turns ? small_integer(fields.at("turns").at(0)) : 1,
                has_turns ? table.term(fields.at("turns").at(1)) : Term()};
  })};
  for (const json& team : list(entry.at("teams"))) {
    expect(
        hints.teams.emplace(small_integer(team.at(0)), NamedTeam{small_integer(team.at(1)), small_integer(team.at(2))})
            .second,
        "a barrier has two teams");
  }
  for (const json& statement : list(entry.at("team_statements")))
    hints.team_statements.insert(small_integer(statement));
  for (const json& skip : list(entry.at("skips"))) {
    hints.skips[small_integer(skip.at("statement"))].push_back(
        {small_integer(skip.at("ring")), skip.at("of_waits").get<bool>(), table.term(skip.at("count"))});
  }
  hints.series = each(entry.at("series"), [&](const json& reference) { return table.term(reference); });
  return hints;
}

// The JSON library frees and compares nested values by recursion, so depth is limited before it sees them.
void check_nesting(std::string_view text) {
  constexpr int kMaxNesting = 2000;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (in_string && letter == '\\') ++i;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == '[' || letter == '{') expect(++depth <= kMaxNesting, "the JSON is nested too deeply");
    if (letter == ']' || letter == '}') --depth;
  }
}

}  // namespace

json parse_document(std::string_view text) {
  expect(text.size() <= kMaxCertificateBytes, "the file is larger than 64 MiB");
  check_nesting(text);
  return json::parse(text);
}

void require_known_ir(const json& document) {
  const int version = small_integer(document.at("version"));
  if (version < 1 || version > kIrVersion) {
    throw Unreadable("it is of version " + std::to_string(version) + ", and this release reads versions 1 to " +
                     std::to_string(kIrVersion));
  }
}

void require_current_rules(const json& document) {
  const int rules = document.contains("rules") ? small_integer(document.at("rules")) : 1;
  if (rules != kRulesVersion) {
    throw Stale("its proofs follow version " + std::to_string(rules) +
                " of the rules, and this checker knows version " + std::to_string(kRulesVersion) +
                "; `kverify verify FILE.kcert --cert-dir DIR` renews it");
  }
}

std::string certificate_head(std::string_view format) {
  return R"({"format":")" + std::string(format) + R"(","version":)" + std::to_string(kIrVersion) + R"(,"rules":)" +
         std::to_string(kRulesVersion);
}

TermTable::TermTable(const json& entries, logic::Store& store) {
  for (const json& fields : list(entries)) entries_.push_back(build(fields, store));
}

const TermTable::Entry& TermTable::entry(const json& reference) const {
  const auto position = static_cast<size_t>(std::abs(small_integer(reference)));
  expect(position >= 1 && position <= entries_.size(), "a reference to a term is out of range");
  return entries_[position - 1];
}

Term TermTable::term(const json& reference) const {
  const Term found = entry(reference).term;
  expect(found && small_integer(reference) > 0, "a term is expected");
  return found;
}

Formula TermTable::formula(const json& reference) const {
  const std::optional<Formula> found = entry(reference).formula;
  expect(found.has_value(), "a formula is expected");
  return small_integer(reference) < 0 ? !*found : *found;
}

TermTable::Entry TermTable::build(const json& fields, logic::Store& store) const {
  const auto& kind = list(fields).at(0).get_ref<const std::string&>();
  const auto a_term = [&](const json& reference) { return term(reference); };
  if (kind == "all")
    return {{},
            store.all(each(
                fields, [&](const json& part) { return formula(part); }, 1))};
  if (kind == "sum" || kind == "nonnegative") {
    // After the constant, each summand is a coefficient and the atoms that it multiplies.
    const auto summand = [&](const json& product) {
      const auto atoms = each(
          product, [&](const json& factor) { return term(factor).as_atom(); }, 1);
      expect(!atoms.empty() && std::ranges::count(atoms, nullptr) == 0, "a product needs atoms");
      return logic::Summand{store.monomial(atoms), integer(product[0])};
    };
    const Term sum = store.sum(integer(fields.at(1)), each(fields, summand, 2));
    return kind == "sum" ? Entry{sum} : Entry{{}, nonnegative(sum)};
  }
  const auto atom = enumerator<logic::AtomKind>(fields[0], kAtomNames, "unknown kind of term");
  if (atom == logic::AtomKind::Apply) return {store.apply(function(fields.at(1)), each(fields, a_term, 2))};
  expect(fields.size() == (atom == logic::AtomKind::Choice ? 4 : 3), "a term has the wrong number of operands");
  if (atom == logic::AtomKind::Choice) return {store.choice(formula(fields[1]), term(fields[2]), term(fields[3]))};
  return {store.operation(atom, term(fields[1]), term(fields[2]))};
}

logic::Proof TermTable::proof(const json& steps) const {
  return each(steps, [&](const json& fields) {
    logic::Step step = {enumerator<logic::Rule>(list(fields).at(0), logic::kRuleNames, "unknown rule")};
    expect(fields.size() <= 4, "a step has too many fields");
    if (fields.size() > 1) step.formulas = each(fields[1], [&](const json& reference) { return formula(reference); });
    if (fields.size() > 2) step.numbers = each(fields[2], integer);
    if (fields.size() > 3) step.terms = each(fields[3], [&](const json& reference) { return term(reference); });
    return step;
  });
}

Evidence read_evidence(const json& document, logic::Store& store) {
  const TermTable table(document.at("terms"), store);
  Evidence evidence;
  for (const json& entry : list(document.at("example"))) {
    const int symbol = small_integer(entry.at("symbol"));
    Integer& value = entry.contains("at") ? evidence.example.values[symbol][each(entry["at"], integer)]
                                          : evidence.example.fills[symbol];
    value = integer(entry.at("value"));
  }
  for (const json& entry : list(document.at("hints"))) {
    const auto [place, is_new] = evidence.hints.try_emplace(small_integer(entry.at("statement")));
    expect(is_new, "a loop has two hints");
    LoopHint& hint = place->second;
    hint.variables = each(entry.at("variables"), [&](const json& variable) {
      if (variable == "uniform" || variable == "opaque") return LoopHint::Variable{{}, variable == "uniform"};
      return LoopHint::Variable{table.term(variable)};
    });
    hint.uniform_exit = entry.at("uniform_exit").get<bool>();
    hint.invariants = each(entry.at("invariants"), [&](const json& reference) { return table.formula(reference); });
    if (entry.contains("measure")) hint.measure = table.term(entry["measure"]);
  }
  evidence.values.follows_shuffles = document.value("follows_shuffles", false);
  if (document.contains("pipeline")) evidence.values.pipeline = pipeline_hints(document["pipeline"], table);
  const json none = json::array();
  for (const json& entry : list(document.contains("memory") ? document["memory"] : none)) {
    expect(evidence.values.memory.emplace(small_integer(entry.at("symbol")), memory_hint(entry, table)).second,
           "some memory has two hints");
  }
  for (const json& entry : list(document.at("proofs"))) {
    const Obligation::Key key = {small_integer(entry.at("statement")),
                                 enumerator<Property>(entry.at("property"), kPropertyNames, "unknown property"),
                                 small_integer(entry.at("ordinal"))};
    expect(evidence.proofs.emplace(key, table.proof(entry.at("steps"))).second, "an obligation has two proofs");
  }
  return evidence;
}

}  // namespace kv::checker
