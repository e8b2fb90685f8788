// The checker against proofs that are nearly right.
#include <nlohmann/json.hpp>
#include <random>

#include "checker/ensures/check.hpp"
#include "checker/safety/certificate.hpp"
#include "prove/ensures/lemmas.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace {

using kv::logic::Function;
using kv::logic::Role;
using kv::logic::Rule;
using kv::logic::Step;
using kv::logic::Store;
using kv::test::in_corpus;
using kv::test::in_file;
using kv::test::Subject;
using nlohmann::json;

struct NearMiss {
  Subject subject;
  Rule rule;
  std::function<void(Step&, Store&)> spoil;  // the first step with that rule
  std::string complaint;
};

// The solver judges the side conditions, so a step fails for being wrong, and not for want of a lemma.
std::string complaint_about(const NearMiss& miss) {
  const kv::checker::Accepted accepted = kv::checker::check(miss.subject.certificate());
  const json document = json::parse(accepted.certificate());
  const kv::checker::Model& model = kv::ensures::model_of(accepted);
  const kv::checker::TermTable table(document["ensures"]["terms"], *model.store);
  kv::logic::Proof steps = table.proof(document["ensures"]["clauses"][0]);
  kv::ensures_prover::Lemmas lemmas(model, {});
  lemmas.insist(true);
  kv::ensures::Theory theory(model, [&](auto formula) { return lemmas.impossible(formula); });
  kv::ensures::replay(theory, 0, steps);
  const auto step = std::ranges::find(steps, miss.rule, &Step::rule);
  if (step == steps.end()) return "the proof does not use the rule";
  miss.spoil(*step, *model.store);
  try {
    kv::ensures::replay(theory, 0, steps);
  } catch (const kv::logic::BadStep& error) {
    return error.what();
  }
  return "accepted";
}

void shift_last_argument(kv::logic::Term& application, Store& store) {
  std::vector<kv::logic::Term> args = application.as_atom()->args;
  args.back() = args.back() + 1;
  application = store.apply(application.as_atom()->function, args);
}

// "accepted", "safety alone", "rejected" or "unreadable".
std::string fate(const json& document) {
  try {
    return kv::ensures::check(kv::checker::check(document.dump())) ? "accepted" : "safety alone";
  } catch (const kv::checker::Rejected&) {
    return "rejected";
  } catch (const kv::checker::Unreadable&) {
    return "unreadable";
  }
}

void collect_numbers(json& value, std::vector<json*>& numbers) {
  if (value.is_number_integer()) numbers.push_back(&value);
  if (!value.is_structured()) return;
  for (json& inner : value) collect_numbers(inner, numbers);
}

}  // namespace

TEST_CASE("each rule for ensures rejects its near misses") {
  const Subject matmul = in_corpus("matmul"), saxpy = in_corpus("saxpy"), row_sum = in_corpus("row_sum");
  const Subject silu = in_file("elementwise", "silu"), leaky = in_file("elementwise", "leaky_in_place");
  const Subject argmax = in_file("ranges", "argmax");
  const auto as_rule = [](Rule rule) { return [rule](Step& step, Store&) { step.rule = rule; }; };
  const std::vector<NearMiss> misses = {
      {saxpy, Rule::Load, [](Step& step, Store&) { step.terms[5] = step.terms[5] + 1; }, "may not reach the load"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.numbers[1] = 0, step.terms.resize(2); }, "may intervene"},
      {saxpy, Rule::Load, [](Step& step, Store& store) { step.terms[8] = store.apply({Role::Rival}); }, "out of scope"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.terms.pop_back(); }, "too few terms"},
      {row_sum, Rule::Load, [](Step& step, Store&) { step.numbers[1] = 1, step.terms.resize(8); },
       "writes something else"},
      {in_file("products", "gram_in_memory"), Rule::Load, [](Step& step, Store&) { step.numbers.pop_back(); },
       "may intervene"},
      {matmul, Rule::Load, [](Step& step, Store&) { step.numbers.emplace_back(step.numbers[1] - 1); }, "is no update"},
      {saxpy, Rule::Load,
       [](Step& step, Store&) { step.rule = Rule::Drop, step.numbers.resize(1), step.terms.resize(1); },
       "the guard may hold"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.formulas[0] = !step.formulas[0]; }, "no such piece"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step = {Rule::Close}; }, "do not cancel"},
      {saxpy, Rule::Equal, [](Step& step, Store& store) { step.formulas[0] = store.truth(true); }, "may not execute"},
      {saxpy, Rule::Equal, [](Step& step, Store&) { step.terms[0] = step.terms[0].as_atom()->args[0]; },
       "a float is used as an integer"},
      {saxpy, Rule::Equal, [](Step& step, Store&) { step = {Rule::Close}; }, "do not cancel"},
      {matmul, Rule::Sum, as_rule(Rule::Telescope), "of the wrong kind"},
      {matmul, Rule::Telescope, as_rule(Rule::Sum), "of the wrong kind"},
      {matmul, Rule::Telescope, [](Step& step, Store& store) { shift_last_argument(step.terms[1], store); },
       "may not get that far"},
      {in_file("reductions", "differences"), Rule::Previous,
       [](Step& step, Store& store) { shift_last_argument(step.terms[1], store); }, "no factor of the piece"},
      {matmul, Rule::Reindex, [](Step& step, Store& store) { step.terms.back() = store.constant(0); },
       "would become one"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step.terms[1] = store.apply({Role::Summed, 1, 5});
       },
       "out of scope"},
      {matmul, Rule::Replace, [](Step& step, Store& store) { shift_last_argument(step.terms[2], store); },
       "indices may differ"},
      {matmul, Rule::Replace,
       [](Step& step, Store& store) { step.terms[2] = store.apply(Function::argument(0), {store.constant(0)}); },
       "functions differ"},
      {silu, Rule::Replace,
       [](Step& step, Store& store) {
         step.terms[2] = store.apply(Function::operation(Role::Real, kv::ir::Op::Abs, kv::ir::Type::F32),
                                     step.terms[2].as_atom()->args);
       },
       "functions differ"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step = {Rule::Restate, {step.formulas[0], store.truth(true)}, {step.numbers[0]}, {step.terms[0]}};
       },
       "may be weaker"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step = {Rule::Restate, {step.formulas[0], store.truth(false)}, {step.numbers[0]}, {step.terms[0]}};
       },
       "may be stronger"},
      {row_sum, Rule::Residues, [](Step& step, Store&) { step.numbers[2] = 0; }, "the modulus is 0"},
      {row_sum, Rule::Residues, [](Step& step, Store&) { step.numbers[1] = 1; }, "out of range"},
      {leaky, Rule::Split,
       [](Step& step, Store& store) {
         step.formulas[1] = nonnegative(store.apply({Role::Summed, 1}));
       },
       "out of scope"},
      {leaky, Rule::Alike, [](Step& step, Store&) { std::swap(step.terms[0], step.terms[1]); }, "functions differ"},
      {argmax, Rule::Range, [](Step& step, Store& store) { shift_last_argument(step.terms[0], store); },
       "do not cancel"},
      {argmax, Rule::Range, [](Step& step, Store& store) { step.terms[0] = store.apply(Function::argument(2)); },
       "needs a loaded or carried integer"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step = {.rule = Rule::Range, .terms = {step.terms[1]}}; },
       "needs a loaded or carried integer"},
  };
  for (const NearMiss& miss : misses) {
    const std::string complaint = complaint_about(miss);
    INFO(miss.subject.path << ' ' << name(miss.rule) << ": expected `" << miss.complaint << "`, got `" << complaint
                           << '`');
    CHECK(complaint.find(miss.complaint) != std::string::npos);
  }
}

TEST_CASE("no lemma of ensures can count the floats") {
  const kv::checker::Accepted accepted = kv::test::proved_text(
      "kernel k(a: f16, n: i8, in X: f16[1], out Y: f16[1]) ensures Y[0] == a * X[0] + f16(n) "
      "grid(1) block(1) { Y[0] = a * X[0] + f16(n); }");
  const kv::checker::Model& model = kv::ensures::model_of(accepted);
  const auto is_bounded = [&](const Function& function) {
    return model.arithmetic.declared(function).high < kv::logic::Interval::infinity();
  };
  CHECK(is_bounded(Function::argument(1)));
  CHECK(!is_bounded(Function::argument(0)));
  CHECK(!is_bounded(Function::argument(2)));
  CHECK(!is_bounded(Function::operation(Role::Operation, kv::ir::Op::Convert, kv::ir::Type::I8,
                                        static_cast<int>(kv::ir::Type::F16))));
  REQUIRE(!model.provenance->sources.empty());
  for (const auto& [function, source] : model.provenance->sources) CHECK(!is_bounded(function));
}

TEST_CASE("a proof of ensures needs each of its lemmas and steps") {
  for (const char* name : {"saxpy", "matmul"}) {
    const json whole = json::parse(in_corpus(name).certificate());
    REQUIRE(fate(whole) == "accepted");
    for (const char* list : {"/ensures/lemmas", "/ensures/clauses", "/ensures/clauses/0"}) {
      const json::json_pointer place(list);
      for (size_t i = 0; i < whole[place].size(); ++i) {
        json document = whole;
        document[place].erase(i);
        INFO(name << " without " << list << '/' << i);
        CHECK(fate(document) == "rejected");
      }
    }
    json document = whole;
    document["ensures"]["lemmas"][0]["proof"] = json::array();
    CHECK(fate(document) == "rejected");
    document["ensures"].erase("terms");
    CHECK(fate(document) == "unreadable");
    document.erase("ensures");
    CHECK(fate(document) == "safety alone");
  }
}

TEST_CASE("no mutation of a right kernel's proof proves its wrong twin") {
  const std::vector<std::pair<Subject, Subject>> twins = {
      {in_corpus("matmul"), in_corpus("matmul.fill_one")},
      {in_corpus("matmul"), in_corpus("matmul.transposed_tile")},
      {in_corpus("saxpy"), in_corpus("saxpy.skips")},
      {in_corpus("saxpy"), in_corpus("saxpy", "old(Y[i])", "Y[i]")},
      {in_corpus("row_sum"), in_corpus("row_sum", "var acc: f32 = 0.0", "var acc: f32 = 1.0")},
      {in_file("ranges", "argmax"), in_file("ranges", "argmax", "= best;", "= best + 1;")},
      {in_file("ranges", "last_positive"), in_file("ranges", "last_positive", "] = 0;", "] = -1;")}};
  std::mt19937 random(8);
  for (const auto& [right, wrong] : twins) {
    json grafted = json::parse(wrong.safe().certificate());
    grafted["ensures"] = json::parse(right.certificate())["ensures"];
    INFO(wrong.path << ' ' << wrong.to);
    CHECK(fate(grafted) == "rejected");
    for (int round = 0; round < 8; ++round) {
      json document = grafted;
      std::vector<json*> numbers;
      collect_numbers(document["ensures"][round % 2 == 0 ? "clauses" : "terms"], numbers);
      json& number = *numbers[random() % numbers.size()];
      number = number.get<int64_t>() + (random() % 2 == 0 ? 1 : -1);
      const std::string result = fate(document);
      CHECK((result == "rejected" || result == "unreadable"));
    }
  }
}
